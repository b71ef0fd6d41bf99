"""Markdown to HTML and typst, by pandoc, with values inserted only after it has been parsed."""

import html
import json
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pypandoc import get_pandoc_path

from mixedbook.display.templates import SLOT, number_as_tex
from mixedbook.report.blocks import as_text
from mixedbook.report.document import Document, Part
from mixedbook.report.execution import BuildError

_MARKDOWN = "-".join(
    [
        "markdown+lists_without_preceding_blankline",
        *("raw_html", "raw_tex", "raw_attribute", "native_divs", "native_spans", "latex_macros"),
        *("citations", "footnotes", "inline_notes", "subscript", "superscript", "fancy_lists"),
        *("example_lists", "yaml_metadata_block", "pandoc_title_block", "auto_identifiers"),
        *("simple_tables", "multiline_tables", "implicit_figures"),
    ]
)
_SEPARATOR = "\ue002"
_SLOT_IN_MATHS = re.compile("(?:\ue000|&#57344;)m(\\d+)(?:\ue001|&#57345;)")
# pandoc's maths lacks TeX's spacing: none before "(" in Var(y), a little around "log" in y log p.
_HTML_REPAIRS = {
    r"(?s)<annotation .*?</annotation>": "",
    r"<mrow>(<mi [^>]*>\w+</mi>)<mo>&#8289;</mo></mrow>": r"\1",
    r'<mi mathvariant="normal">(?=\w\w+<)': '<mi class="function">',
    # A browser would break the line between a formula and its comma.
    r'\(?<math display="inline"(?:(?!</math>).)*</math>[,.;:)]+': r"<span class=nb>\g<0></span>",
}
_TYPST_REPAIRS = {
    r'(upright\([\w" ]+\)|"[A-Za-z]+") \\\(': r"\1\\(",
    # It rounds the widths of \! and \; down to whole ems.
    r"#h\(-1em\)": "#h(-0.17em)",
    r"#h\(0em\)": "#h(0.28em)",
}


def typeset_text(document: Document) -> None:
    """Give each text of the document its "html" and its "typst". One pass serves them all."""
    texts: list[tuple[dict[str, Any], bool]] = []
    sources: list[str] = []
    values: list[str] = []

    def collect(node: Any, part: Part, is_paragraphs: bool) -> None:
        if isinstance(node, dict) and "parts" in node:
            texts.append((node, is_paragraphs))
            sources.append(document.link_references(as_text(node).with_slots(values), part))
        elif isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                collect(child, part, is_paragraphs)

    for part in document.parts:
        for block in part.blocks:
            if block["kind"] not in ("record", "reference", "departure"):
                for key, node in block.items():
                    collect(node, part, key == "text" and block["kind"] != "equation")

    parsed = _pandoc(f"\n\n{_SEPARATOR}\n\n".join(sources), "-f", _MARKDOWN, "-t", "json")
    tree = json.dumps(json.loads(parsed, object_hook=lambda node: _with_values(node, values)))
    with ThreadPoolExecutor() as pool:
        as_html = pool.submit(_pandoc, tree, "-f", "json", "-t", "html", "--mathml")
        as_typst = pool.submit(_pandoc, tree, "-f", "json", "-t", "typst")
    pieces = (
        _mended(as_html.result(), _HTML_REPAIRS).split(f"<p>{_SEPARATOR}</p>"),
        _mended(as_typst.result(), _TYPST_REPAIRS).split(_SEPARATOR),
    )
    if len(pieces[0]) != len(texts):
        raise BuildError("A code fence or a pair of dollar signs is not closed in some prose.")

    def insert(piece: str, slot: re.Pattern[str], escape: Callable[[str], str]) -> str:
        return slot.sub(lambda match: escape(values[int(match[1])]), piece)

    for (node, is_paragraphs), page, typst in zip(texts, *pieces, strict=True):
        page = page.strip() if is_paragraphs else re.sub("</?p>", "", page).strip()
        node["html"] = insert(insert(page, _SLOT_IN_MATHS, html.escape), SLOT, html.escape)
        typst = insert(typst.strip(), _SLOT_IN_MATHS, lambda value: typst_string(value)[1:-1])
        node["typst"] = insert(typst, SLOT, lambda value: f"#{typst_string(value)};")


def typst_string(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _mended(output: str, repairs: dict[str, str]) -> str:
    for pattern, replacement in repairs.items():
        output = re.sub(pattern, replacement, output)
    return output


def _with_values(node: dict[str, Any], values: list[str]) -> dict[str, Any]:
    """Fill the slots in code and maths; pandoc quotes those. Slots in running text stay."""
    if node.get("t") in ("Code", "CodeBlock"):
        node["c"][1] = SLOT.sub(lambda match: values[int(match[1])], node["c"][1])
    elif node.get("t") == "Math":
        node["c"][1] = _tex_with_values(node["c"][1], values)
    elif node.get("t") == "Link" and SLOT.search(node["c"][2][0]):
        raise BuildError("The target of a link cannot be a computed value.")
    return node


def _tex_with_values(tex: str, values: list[str]) -> str:
    def insert(match: re.Match[str]) -> str:
        marker = f"\ue000m{match[1]}\ue001"
        if re.search(r"\\text(?:rm|it|bf|tt)?\{[^{}]*$", tex[: match.start()]):
            return marker
        return number_as_tex(values[int(match[1])]) or rf"{{\text{{{marker}}}}}"

    return SLOT.sub(insert, tex)


def _pandoc(source: str, *options: str) -> str:
    command = [get_pandoc_path(), *options, "--wrap=none", "--columns=9999", "--fail-if-warnings"]
    command += ["--syntax-highlighting=none", "--sandbox"]
    finished = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if finished.returncode:
        raise BuildError(f"Some prose could not be typeset:\n{finished.stderr.strip()}")
    return finished.stdout
