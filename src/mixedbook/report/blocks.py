"""An executed notebook as a list of blocks: prose, code, tables, figures and records."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

from mixedbook.display.output import MIME_TYPE, block
from mixedbook.display.templates import SLOT, Text, printable
from mixedbook.report.execution import BuildError, without_colours

Block = dict[str, Any]

_SETUP_TAGS = {"parameters", "injected-parameters"}
_IMPORT = ast.Import | ast.ImportFrom
_FENCE_OR_HEADING = re.compile(r"^```.*?^```|^(#{1,4}) +([^\n]+)$", re.MULTILINE | re.DOTALL)


def read_blocks(name: str, executed: bytes) -> list[Block]:
    blocks: list[Block] = []
    for index, cell in enumerate(json.loads(executed)["cells"]):
        tags = set(cell["metadata"].get("tags", []))
        if cell["cell_type"] == "markdown":
            blocks += _split_at_headings(Text((cell["source"],)))
        elif cell["cell_type"] == "code":
            if "prose" not in tags and (code := _without_book_calls(cell["source"])):
                is_setup = bool(tags & _SETUP_TAGS) or _only_imports(code)
                _append_code(blocks, printable(code), is_setup)
            blocks += _outputs(cell["outputs"], f"{name}, cell {index + 1}")
    return blocks


def of_kind(blocks: list[Block], kind: str) -> list[Block]:
    return [block for block in blocks if block["kind"] == kind]


def as_text(encoded: Any) -> Text:
    """The `Text` for what a block holds."""
    return Text(tuple(encoded["parts"]) if isinstance(encoded, dict) else ("", encoded, ""))


def imports(blocks: list[Block]) -> list[str]:
    """The statements of the cells that only import, each on one line."""
    trees = [ast.parse(code["source"]) for code in of_kind(blocks, "code") if code["setup"]]
    return [ast.unparse(line) for tree in trees for line in tree.body if isinstance(line, _IMPORT)]


def _only_imports(source: str) -> bool:
    try:
        return all(isinstance(line, _IMPORT) for line in ast.parse(source).body)
    except SyntaxError:  # IPython's own syntax
        return False


def _append_code(blocks: list[Block], code: str, is_setup: bool) -> None:
    if blocks and blocks[-1]["kind"] == "code" and blocks[-1]["setup"] == is_setup:
        blocks[-1]["source"] += f"\n\n{code}"
    else:
        blocks.append(block("code", source=code, setup=is_setup))


def _without_book_calls(source: str) -> str:
    """The reader sees what those calls show, and need not read it twice."""
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # IPython's own syntax
        return source
    hidden = {
        line
        for statement in statements
        if isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("book.")
        for line in range(statement.lineno, (statement.end_lineno or 0) + 1)
    }
    lines = (line for number, line in enumerate(source.split("\n"), 1) if number not in hidden)
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(lines)).strip()


def _outputs(outputs: list[dict[str, Any]], place: str) -> Iterator[Block]:
    image = ""
    for output in outputs:
        data = output.get("data", {})
        if emitted := data.get(MIME_TYPE):
            if emitted["kind"] == "image":
                image = data["image/svg+xml"]
            elif emitted["kind"] == "prose":
                yield from _split_at_headings(as_text(emitted["text"]))
            else:
                yield emitted | ({"svg": image} if emitted["kind"] == "figure" else {})
        elif any(mime.startswith("image/") for mime in data):
            raise BuildError(f"{place} shows a plot without a caption. Pass it to book.figure.")
        elif printed := output.get("text", data.get("text/plain", "")).rstrip():
            yield block("output", source=printable(without_colours(printed)))


def _split_at_headings(text: Text) -> Iterator[Block]:
    values: list[str] = []
    markup, start = text.with_slots(values), 0

    def restored(piece: str) -> Text:
        parts = SLOT.split(piece)
        return Text(tuple(values[int(p)] if i % 2 else p for i, p in enumerate(parts)))

    for match in (match for match in _FENCE_OR_HEADING.finditer(markup) if match[1]):
        if markup[start : match.start()].strip():
            yield block("prose", text=restored(markup[start : match.start()]))
        yield block("heading", level=len(match[1]), title=restored(match[2].strip()))
        start = match.end()
    if markup[start:].strip():
        yield block("prose", text=restored(markup[start:]))
