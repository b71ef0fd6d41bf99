import csv
import io
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from report_support import AWKWARD, Page, pdf_text

from mixedbook.display import formats, style
from mixedbook.display.figures import figure
from mixedbook.display.output import MIME_TYPE
from mixedbook.display.tables import table
from mixedbook.display.templates import text


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: outputs.append(bundle))
    return outputs


def squeezed(words):
    return re.sub(r"[\s\u200b\xad]", "", unicodedata.normalize("NFKC", words))


@pytest.mark.parametrize("label", AWKWARD)
def test_users_text_stays_text_in_html(gallery, label):
    page = Page(gallery / "report.html")
    assert f"Prose ⟦{label}⟧, emphasis ⟦{label}⟧, code ⟦{label}⟧." in page.text["p"]
    assert f"⟦{label}⟧" in page.text["code"]
    for element in ("p", "td", "mtext", "text"):
        assert label in page.text[element]
    assert len(page.text["script"]) == 1


@pytest.mark.parametrize("label", AWKWARD)
def test_users_text_stays_text_in_pdf(gallery, label):
    printed = squeezed(pdf_text(gallery / "report.pdf"))
    assert squeezed(f"Prose ⟦{label}⟧, emphasis ⟦{label}⟧, code ⟦{label}⟧.") in printed
    # Those three, two in maths, a paragraph, a caption, a cell and a tick.
    assert printed.count(squeezed(label)) >= 9


def test_pdf_has_bookmarks_and_only_the_bundled_fonts(gallery):
    reader = PdfReader(gallery / "report.pdf")
    titles = [entry.title for entry in reader.outline if not isinstance(entry, list)]
    assert titles == ["1 A gallery", "2 A card", "A Checks and provenance"]
    used = [font for page in reader.pages for font in page["/Resources"]["/Font"].values()]
    families = {re.split("[+-]", font["/BaseFont"])[1] for font in used}
    bundled = {"SourceSerif4", "SourceSans3", "SourceCodePro", "STIXTwoMath", "NotoSansCJKjp"}
    assert families == bundled


def test_card_has_two_landscape_pages(gallery):
    pages = PdfReader(gallery / "report.pdf").pages
    assert sum(page.mediabox.width > page.mediabox.height for page in pages) == 2


def test_page_numbers_its_references_and_shows_code_without_book_calls(gallery):
    page = Page(gallery / "report.html")
    links = [link.replace("\u00a0", " ") for link in page.text["a"]]
    assert {"Figure 1.1", "Table 2.1", "Equation 1.1", "Section 1.2", "Chapter 2"} < set(links)
    code = "".join(page.text["details"])
    assert "mean = table[response].mean()" in code
    assert "book.figure" not in code
    assert "for label in labels" not in code


def test_wide_table_is_split_and_loses_no_column(gallery):
    heads = [head for head in Page(gallery / "report.html").text["thead"] if "column" in head]
    assert len(heads) == 2
    assert "".join(heads) == "".join(f"column {i}" for i in range(16))


@pytest.mark.parametrize(
    ("value", "spec", "expected"),
    [
        (10.467, "", "10.5"),
        (-0.05724, "", "−0.0572"),
        (9.996, "", "10.0"),
        (1968, "", "1968"),
        (np.int64(12345), "", "12,345"),
        (3.8e-27, "", "3.80 × 10⁻²⁷"),
        (-0.0004, ".2f", "0.00"),
        (0.0391, "p", "0.039"),
        (4.02e-10, "p", "4.0 × 10⁻¹⁰"),
        (0.0, "p", "< 10⁻³⁰⁰"),
        (float("nan"), ".1f", "—"),
        (-np.inf, "", "−∞"),
    ],
)
def test_number_formats(value, spec, expected):
    assert formats.number(value, spec).replace("\u00a0", " ") == expected


def test_template_takes_keywords_then_variables_and_keeps_markup_apart():
    fit = {"Days": 10.467}  # noqa: F841
    filled = text("*{{fit[Days]:.2f}}* {{names}} {{mark}}", names=["*a*", "b"], mark=text("`c`"))
    assert filled.parts == ("*", "10.47", "* ", "*a*", " and ", "b", " `c`")
    assert filled._repr_markdown_() == "*10.47* &#42;a&#42; and b `c`"


def test_table_shares_decimals_within_a_column_and_across_an_interval(shown):
    columns = {
        "estimate": [251.405, 1.467],
        "lower": [237.0, 0.72],
        "n": [3, 20],
        "ok": [True, None],
    }
    table("t", pd.DataFrame(columns, index=["a", "b"]), "Caption")
    cells = [column["cells"] for column in shown[0][MIME_TYPE]["columns"]]
    assert cells == [["a", "b"], ["251.41", "1.47"], ["237.00", "0.72"], ["3", "20"], ["yes", "—"]]


def test_csv_keeps_precision_and_holds_no_formula(shown):
    levels = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "-1", "a=b"]
    table("t", pd.DataFrame({"=x": pd.Categorical(levels), "y": -1 / 3}), "", max_rows=2)
    header, *rows = csv.reader(io.StringIO(shown[0][MIME_TYPE]["csv"]))
    assert header == ["'=x", "y"]
    assert [row[0] for row in rows] == [f"'{level}" for level in levels[:6]] + levels[6:]
    assert float(rows[0][1]) == -1 / 3


@pytest.mark.parametrize(("points", "is_picture"), [(200, False), (200_000, True)])
def test_only_dense_layers_are_rasterised(shown, points, is_picture):
    drawing, axes = style.subplots()
    axes.scatter(*np.random.default_rng(0).normal(size=(2, points)), s=2)
    axes.set(xlabel="$x_1$ costs $")
    figure("f", drawing, "Caption", alt="A cloud")
    svg = shown[0]["image/svg+xml"]
    assert ("<image" in svg) == is_picture
    assert ">$x_1$ costs $</text>" in svg
    assert len(svg) < 150_000
