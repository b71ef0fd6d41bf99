import csv
import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import mixedbook as mb
from mixedbook.formula import build_design

CLEAN = pd.DataFrame(
    {
        "id": [1, 1, 2, 2, 3, 3],
        "arm": ["café", "café", "None", "None", "late, tired", "late, tired"],
        "pain": [5.25, -4.5, 6.125, np.nan, 1234.5, 0.75],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="trial.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return mb.read_table(tmp_path / name, **options)

    return write_and_read


SAVED = {
    "plain": CSV,
    "european": EUROPEAN,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bom": CSV.encode("utf-8-sig"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "old mac": CSV.replace("\n", "\r"),
    "titles": "Pain trial, 2024\nExported by the clinic\n\n" + EUROPEAN,
    "padded titles": "Pain trial,,\nSite:,Oslo,\n,,\n" + CSV,
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": CSV.replace("\n", "\n\n,,\n"),
    "padding": EUROPEAN.replace(";", " ;\xa0"),
    "space before quotes": CLEAN.to_csv(index=False, sep=";", quoting=1).replace(";", ", "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL, na_rep="NA"),
    "total and note": CSV + "Total,,1242.125\n\nSource: the clinic\n",
    "units": CSV.replace("pain\n", "pain\n,,(mm)\n"),
    "joined": CSV.replace("3,", "id,arm,pain\n3,", 1),
    "full-width digits": CSV.replace("5.25", "５．２５"),
    "short row": CSV.replace("None,\n", "None\n"),
    "thousands": EUROPEAN.replace("1234", "1.234"),
    "spaced thousands": EUROPEAN.replace("1234", "1\u202f234").replace("-", "−"),
    **{mark: CLEAN.to_csv(index=False, na_rep=mark) for mark in ("NA", ".", "n/a", "#N/A", "-")},
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert_frame_equal(read(SAVED[form]), CLEAN)


def test_compressed_and_r_written_files_are_read(read):
    assert_frame_equal(read(gzip.compress(CSV.encode()), "trial.csv.gz"), CLEAN)
    data = read('"y" "g"\n"1" 2.5 "a b"\n"2" NA "c"\n', "trial.txt")
    assert (list(data), data.g.tolist()) == (["column_1", "y", "g"], ["a b", "c"])


WRITERS = {
    "parquet": lambda path: CLEAN.to_parquet(path),
    "xlsx": lambda path: CLEAN.to_excel(path, index=False, startrow=2, startcol=1),
    "dta": lambda path: CLEAN.to_stata(path, write_index=False, version=118),
    "sav": lambda path: pyreadstat.write_sav(CLEAN, path),
    "xpt": lambda path: pyreadstat.write_xport(CLEAN, path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_other_formats_read_as_the_clean_file(tmp_path, suffix):
    WRITERS[suffix](tmp_path / f"trial.{suffix}")
    assert_frame_equal(mb.read_table(tmp_path / f"trial.{suffix}"), CLEAN)


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat", "rds"])
def test_a_damaged_file_gets_a_clear_error(read, suffix):
    with pytest.raises(mb.InputError, match=f"trial.{suffix}"):
        read(CSV, f"trial.{suffix}")


def test_value_labels_become_categories_in_the_order_of_their_codes(tmp_path):
    labels = {"sex": {1: "Male", 2: "Female"}, "score": {1: "worst"}}
    data = pd.DataFrame({"sex": [2.0, 1, 2], "score": [1.0, 4, -99]})
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels)
    found = mb.read_table(tmp_path / "a.sav", missing=-99)
    assert list(found.sex.cat.categories) == ["Male", "Female"]
    assert found.score.fillna(0).tolist() == [1, 4, 0]
    assert mb.read_table(tmp_path / "a.sav", values="codes").sex.tolist() == [2, 1, 2]


def test_a_workbook_with_several_tables_needs_a_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        CLEAN[:3].to_excel(book, sheet_name="Pilot", index=False)
        CLEAN.to_excel(book, sheet_name="Week 2", index=False)
    with pytest.raises(mb.InputError, match="'Pilot', 'Week 2'.*sheet"):
        mb.read_table(path)
    with pytest.raises(mb.InputError, match="Did you mean 'Week 2'"):
        mb.read_table(path, "week2")
    for source in (f"{path}?sheet=Week 2", f"{path}?sheet=2&missing=x", {"path": path, "sheet": 2}):
        assert_frame_equal(mb.load(source), CLEAN)
        assert mb.data_file(source) == path


def test_merged_ids_fill_their_rows_and_stored_numbers_are_never_in_doubt(tmp_path):
    book = openpyxl.Workbook()
    for row in [["id", "y", "z"], ["a", 1.234, "2,5"], [None, 5.678, "3,5"], ["b", 9.125, "4"]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    found = mb.read_table(tmp_path / "a.xlsx").to_dict("list")
    assert found == {"id": list("aab"), "y": [1.234, 5.678, 9.125], "z": [2.5, 3.5, 4]}


@pytest.mark.parametrize(
    ("content", "message", "options", "x"),
    [
        ('y,x\n1,5\n2,"1,234"\n', "'1,234' in column 'x', row 3", {"decimal": "."}, [5, 1234]),
        ("y;x\n1;5\n2;1,234\n", "1234 or 1.234.*decimal", {"decimal": ","}, [5, 1.234]),
        ("y;x\n1,5;5\n2;1.234\n", "ambiguous", {"decimal": ","}, [5, 1234]),
        ("x,y,x\n1,2,3\n", "columns 1 and 3.*duplicates", {"duplicates": "number"}, [1]),
        ("y,x\n1,Москва\n".encode("cp1251"), "encoding", {"encoding": "cp1251"}, ["Москва"]),
    ],
)
def test_an_ambiguity_is_named_with_the_option_that_settles_it(read, content, message, options, x):
    with pytest.raises(mb.InputError, match=message):
        read(content)
    assert read(content, **options).x.tolist() == x


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("y,x\n", {}, "no data"),
        ("1,2.5\n3,4.5\n", {}, "not column names"),
        ("y,x\n1,2\n3,4,5\n6,7\n", {}, "row 3 has 3 cells"),
        ("y,x\n1,5,2\n3,4,5\n", {}, "has 3 cells"),
        ('y,x\n1,a\n2,"b\n3,c\n', {}, "row 3 has a quotation mark"),
        (CSV, {"decimel": ","}, "Did you mean 'decimal'"),
        (CSV, {"header": 0}, "from 1"),
        (CSV, {"sheet": "a"}, "only a workbook"),
    ],
)
def test_a_broken_file_or_option_is_refused(read, content, options, message):
    with pytest.raises(mb.InputError, match=message):
        read(content, **options)


def test_a_missing_file_gets_the_nearest_name(read, tmp_path):
    read(CSV)
    with pytest.raises(mb.InputError, match="no file.*'trial.csv'"):
        mb.load(tmp_path / "trail.csv")


@pytest.mark.parametrize(
    "ids", [("007", "7"), ("1.1", "1.10"), ("None", "1"), ("1e1", "10"), ("9" * 20, "9" * 19 + "8")]
)
def test_distinct_ids_stay_distinct(read, ids):
    data = read("y,g\n" + "".join(f"{k},{ids[k % 2]}\n" for k in range(6)))
    assert set(build_design("y ~ (1 | g)", data).factors[0].levels) == set(ids)


def test_measurements_spelt_in_two_ways_are_numbers(read):
    data = read("y,x\n1.1,01\n1.10,2\n2,2\n3,3\n")
    design = build_design("y ~ x", data[1:])
    assert (design.y.tolist(), design.X[1].tolist()) == ([1.1, 2, 3], [2, 2, 3])
    assert design.frame.dtypes.tolist() == [float, float]


def test_a_bare_na_is_missing_unless_kept_and_a_quoted_one_is_a_label(read):
    content = "y,g\n1,NA\n2,NA\n3,1\n4,1\n5,2\n"
    assert mb.reading_notes(read(content)) == ["Counted as missing in 'g': 2 'NA'."]
    assert build_design("y ~ (1 | g)", read(content, keep="NA")).factors[0].n_levels == 3
    assert read('"y","g"\n1,"NA"\n2,"DE"\n3,NA\n').g.fillna("gap").tolist() == ["NA", "DE", "gap"]


def test_male_beside_male_is_refused_where_used_and_can_be_settled(read):
    content = "y,sex\n1,Male\n2,Female\n3,male\n4,Male\n"
    for right in ("sex", "(1 | sex)"):
        with pytest.raises(mb.InputError, match="'male' in row 4 of trial.csv.*case=merge"):
            build_design(f"y ~ {right}", read(content))
    assert build_design("y ~ sex", read(content, case="merge")).levels["sex"] == ["Female", "Male"]
    assert len(build_design("y ~ sex", read(content, case="keep")).names) == 3


def test_an_error_names_the_row_that_a_spreadsheet_shows(read):
    data = read("Title\n\ny;x\n1;1,5\n2;2,5\n\n3;3,5\n4;lost\n5;4,5\n")
    with pytest.raises(mb.InputError, match="'lost' in row 8 of trial.csv.*missing=lost"):
        build_design("y ~ x", data[data.y > 1])
    assert "Skipped 2 rows above the column names." in mb.reading_notes(data)
    assert json.loads(json.dumps(data.attrs)) == data.attrs


def test_dates_and_booleans_get_their_types(read):
    content = (
        "a,b,c,d\n2024-02-01,01/02/2024,01/02/2024,TRUE\n2024-03-04,13/02/2024,04/03/2024,false\n"
    )
    data = read(content)
    assert [dtype.kind for dtype in data.dtypes] == ["M", "M", "O", "b"]
    assert data.a[0] == data.b[0]
    assert read(content, dates="%d/%m/%Y").c.tolist() == data.a.tolist()
