"""The report as one HTML file that needs nothing else."""

import html
import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import uharfbuzz as harfbuzz
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from mixedbook.display import fonts
from mixedbook.report.blocks import Block
from mixedbook.report.document import Document
from mixedbook.report.panels import panels

TEMPLATES = Path(__file__).with_name("templates")
# Browsers swap a letter in maths for its italic form, and draw these signs unasked.
_IMPLIED_BY_MATHS = {0x210E, 0x221A, 0x2212, *range(0x1D434, 0x1D468), *range(0x1D6E2, 0x1D71C)}
_FONTS_GO_HERE = "/* fonts */"


def render(document: Document) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=_text, python=_python, svg=_svg, panels=panels)
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    page = environment.get_template("report.html").render(
        document=document,
        script=Markup(script),
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return page.replace(_FONTS_GO_HERE, "\n".join(_font_faces(page)), 1).encode()


def _text(text: Any) -> str:
    return Markup(text["html"]) if isinstance(text, dict) else str(text)


def _python(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)).rstrip())


def _svg(figure: Block) -> Markup:
    """Inline, so that it is set in the page's fonts. Ids must then be unique on the page."""
    prefix = f"f{figure['number'].replace('.', '_')}"

    def localise(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", tag[0])

    svg = re.sub("<[^>]*>", localise, figure["svg"])
    described = f'<svg role="img" aria-label="{html.escape(figure["alt"])}"'
    return Markup(described + svg.removeprefix("<svg"))


def _font_faces(page: str) -> Iterator[str]:
    """Each face, cut down to the characters on the page."""
    used = set(map(ord, set(html.unescape(page))))
    for face in fonts.FACES + fonts.FALLBACKS:
        wanted = fonts.uncovered(used, fonts.FACES) if face in fonts.FALLBACKS else used
        font = fonts.load(face)
        if wanted.isdisjoint(font.unicodes):
            continue
        request = harfbuzz.SubsetInput()
        request.unicode_set.update(wanted | _IMPLIED_BY_MATHS)
        request.flags = harfbuzz.SubsetFlags.NO_HINTING
        for feature in (b"tnum", b"lnum", b"ssty"):
            request.layout_feature_tag_set.add(int.from_bytes(feature))
        content = b64encode(harfbuzz.subset(font, request).blob.data).decode()
        yield (
            f'@font-face{{font-family:"{face.family}";font-weight:{face.weight};'
            f"font-style:{face.style};src:url(data:font/{face.path.suffix[1:]};base64,{content})}}"
        )
