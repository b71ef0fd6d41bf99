"""The report as a PDF, through typst. The design is in templates/report.typ."""

import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typst

from mixedbook.display import fonts
from mixedbook.report.blocks import Block
from mixedbook.report.document import Document, Part
from mixedbook.report.execution import BuildError
from mixedbook.report.markup import typst_string
from mixedbook.report.panels import panels

_TEMPLATE = Path(__file__).with_name("templates") / "report.typ"
_ROWS_KEPT_TOGETHER = 18
_NO_SUSPECTS = b"/Suspects false"


def render(document: Document) -> bytes:
    opening = _call(
        "show: report.with",
        title=typst_string(document.title),
        book=_boolean(document.is_book),
    )
    stacks = {"serif": fonts.SERIF, "sans": fonts.SANS, "mono": fonts.MONO, "maths": fonts.MATHS}
    definitions = [
        f"#let {name} = {_array(map(typst_string, fonts.families(family)))}"
        for name, family in stacks.items()
    ]
    body = [_part(part, document) for part in document.parts]
    source = "\n\n".join([*definitions, _TEMPLATE.read_text(encoding="utf-8"), opening, *body])
    missing = fonts.uncovered(set(map(ord, set(source))), fonts.FACES + fonts.FALLBACKS)
    if missing:
        shown = " ".join(map(chr, sorted(missing)[:10]))
        print(f"No bundled font has {shown}; the PDF relies on your system's.", file=sys.stderr)
    with TemporaryDirectory() as empty:
        available = typst.Fonts(
            include_system_fonts=bool(missing),
            include_embedded_fonts=False,
            font_paths=sorted({str(face.path.parent) for face in fonts.FACES + fonts.FALLBACKS}),
        )
        try:
            pdf = bytes(typst.compile(source.encode(), root=empty, font_paths=available))  # type: ignore[type-var]
        except typst.TypstError as error:
            raise BuildError(f"The PDF could not be typeset: {error.diagnostic:.1500}") from None
    # The entry only states the default, but poppler takes it for an error. Offsets must not move.
    return pdf.replace(_NO_SUSPECTS, b" " * len(_NO_SUSPECTS), 1)


def _part(part: Part, document: Document) -> str:
    content = "\n\n".join(_blocks(part, document))
    if part.compact:
        return _call("card", f"[\n{content}\n]", landscape=_boolean(part.compact["landscape"]))
    return content + ("\n\n#contents()" if part.name == "front" else "")


def _blocks(part: Part, document: Document) -> Iterator[str]:
    shows_code = document.is_book and not part.compact
    parameters = document.parts[-1].labels.get(f"tbl-parameters-{part.name}")
    for block, following in pairwise([*part.blocks, {}]):
        number = typst_string(block.get("number", ""))
        label = f" <{block['anchor']}>" if "anchor" in block else ""
        match block["kind"]:
            case "heading" if block is document.parts[0].heading:
                yield _call("title-block", _text(block["title"])) + label
            case "heading":
                level = str(block["level"] - (not document.is_book))
                yield _call("section", level, number, _text(block["title"])) + label
            case "prose":
                yield _with_lead_ins_kept(
                    block["text"]["typst"], following.get("kind") == "equation"
                )
            case "code" if shows_code and block["setup"] and parameters:
                yield _call(
                    "setup", f"<{parameters['anchor']}>", typst_string(parameters["number"])
                )
            case "code" if shows_code:
                yield _call("listing", typst_string(block["source"]))
            case "output":
                yield _call("printed", typst_string(block["source"]))
            case "equation":
                yield _call("numbered-equation", number, _text(block["text"])) + label
            case "callout":
                tone = typst_string(block["tone"])
                yield _call("callout", tone, _text(block["title"]), _text(block["text"]))
            case "summary":
                yield _call(
                    "summary", _text(block["marker"]), _text(block["title"]), _text(block["text"])
                )
            case "figure":
                picture = typst_string(block["svg"]), typst_string(block["alt"])
                caption = _text(block["caption"])
                plot = _call("plot", number, *picture, f"{min(block['width'], 1):.1%}", caption)
                # An article's sections are too short for a figure to float within its own.
                floating = _call("floating", f"<{part.name}>", f"[{plot}{label}]")
                yield floating if document.is_book else plot + label
            case "table":
                yield _table(block, number, split=not part.compact) + label
            case "page_break":
                yield "#pagebreak(weak: true)"


def _with_lead_ins_kept(prose: str, before_equation: bool) -> str:
    """No page break, and so no figure, comes between a paragraph and its equation or list."""
    if "```" in prose:  # a blank line there ends no paragraph
        return prose
    sequel = r"\n\n(?:\$ |[-+] )" + (r"|\Z" if before_equation else "")
    paragraph = rf"(?:\A|(?<=\n\n))(?![-+/$] )[^\s\]#].*(?={sequel})"
    return re.sub(paragraph, r"#block(sticky: true, width: 100%)[\g<0> ]", prose)


def _table(table: Block, number: str, split: bool) -> str:
    def panel(columns: list[dict[str, Any]]) -> str:
        return _array(
            f"(header: {_text(column['header'])}, numeric: {_boolean(column['numeric'])}, "
            f"cells: {_array(map(_text, column['cells']))})"
            for column in columns
        )

    groups = panels(table) if split else [table["columns"]]
    is_long = len(groups) * len(table["columns"][0]["cells"]) > _ROWS_KEPT_TOGETHER
    return _call(
        "data-table",
        number,
        _text(table["caption"]),
        _array(map(panel, groups)),
        note=_text(table["note"]) if table["note"] else "none",
        breakable=_boolean(is_long or not split),
    )


def _call(function: str, *arguments: str, **named: str) -> str:
    return f"#{function}({', '.join([*arguments, *(f'{k}: {v}' for k, v in named.items())])})"


def _text(text: Any) -> str:
    return f"[{text['typst']}]" if isinstance(text, dict) else typst_string(text)


def _array(items: Any) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


def _boolean(value: object) -> str:
    return "true" if value else "false"
