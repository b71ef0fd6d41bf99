"""Summary rows among the data, row numbers in errors, and the less common formats."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mixedbook as mb

CLEAN = {"g": ["a", "a", "b", "b"], "y": [2, 3, 2, 6]}


@pytest.fixture
def read(tmp_path):
    def saved(text, **options):
        (tmp_path / "trial.csv").write_text(text.replace("/", "\n") + "\n")
        return mb.read_table(tmp_path / "trial.csv", **options)

    return saved


@pytest.mark.parametrize(
    "rows",
    [
        "a,2/a,3/Subtotal,5/b,2/b,6/Subtotal,8/Grand total,13",
        "a,2/a,3/a Total,5/b,2/b,6/b Total,8/Grand Total,13",
        "a,2/a,3/Average a,2.5/b,2/b,6/Average b,4",
        "a,2/a,3/b,2/b,6/N,4/Mean,3.25/SD,1.9",
        "a,2/a,3/b,2/b,6/,13",
    ],
)
def test_totals_are_skipped_and_reported(read, rows):
    table = read(f"g,y/{rows}")
    assert table.to_dict("list") == CLEAN
    assert "totals or averages" in mb.reading_notes(table)[0]


@pytest.mark.parametrize("rows", ["Total,5/b,2/b,6/Total,8", "Mean,2.5/b,2/b,6/Mean,4"])
def test_a_total_that_may_be_a_category_is_asked_about(read, rows):
    with pytest.raises(mb.InputError, match=r"row 4, marked .*totals=skip"):
        read(f"g,y/a,2/a,3/{rows}")
    assert read(f"g,y/a,2/a,3/{rows}", totals="skip").to_dict("list") == CLEAN
    assert len(read(f"g,y/a,2/a,3/{rows}", totals="keep")) == 6


@pytest.mark.parametrize(
    "text",
    [
        "resection,y/none,2/none,3/subtotal,5/none,2/total,6/none,1/none,4/subtotal,9",
        "id,rating/1,poor/2,good/3,average",
        "state,y/ND,2/NE,3/SD,5",
        "g,y/a,2/a,3/b,2/,6",
    ],
)
def test_labels_that_only_sound_like_totals_are_data(read, text):
    assert len(read(text)) == text.count("/")


def test_an_error_names_the_files_row_only_while_the_index_is_the_files(read):
    table = read("id,x,y/3,9,1/0,7,-1/1,8,2/2,6,3")
    for same in (table, table.sort_values("x"), table[table["x"] < 9]):
        with pytest.raises(mb.InputError, match=r"row 3 of trial\.csv"):
            mb.glm("y ~ x", same, "poisson")
    for other in (table.sort_values("id", ignore_index=True), table.set_index("id")):
        with pytest.raises(mb.InputError, match=r"row 0 \(by index\)"):
            mb.glm("y ~ x", other, "poisson")


def test_an_opendocument_sheet(tmp_path):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        shown = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{shown}</table:table-cell>"

    rows = [list(CLEAN), *zip(*CLEAN.values(), strict=True)]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with ZipFile(tmp_path / "trial.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="One">{body}</table:table>'
        book.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    assert mb.read_table(tmp_path / "trial.ods").to_dict("list") == CLEAN


@pytest.mark.parametrize("suffix", ["parquet", "feather", "arrow"])
def test_only_a_chosen_order_of_levels_survives_in_arrow_files(tmp_path, suffix):
    path, labels = tmp_path / f"trial.{suffix}", ["z", "b", "z", "b"]
    for dtype, name in ((pl.Categorical, "g[z]"), (pl.Enum(["z", "b"]), "g[b]")):
        table = pl.DataFrame({"g": pl.Series(labels, dtype=dtype), "y": CLEAN["y"]})
        (table.write_parquet if suffix == "parquet" else table.write_ipc)(path)
        assert mb.glm("y ~ g", mb.read_table(path)).params.index[1] == name


def test_statas_short_floats_are_the_numbers_that_were_typed(tmp_path):
    typed = [5.1, np.nan, 0.07]
    pd.DataFrame({"x": np.float32(typed)}).to_stata(tmp_path / "trial.dta", write_index=False)
    np.testing.assert_array_equal(mb.read_table(tmp_path / "trial.dta")["x"], typed)
