"""What the tests of the pipeline share."""

import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

from pypdf import PdfReader

ROOT = Path(__file__).parents[2]
CHAPTERS = Path(__file__).with_name("chapters")
COMMAND = str(Path(sys.executable).with_name("mixedbook"))
AWKWARD = [
    "a|b *x* <script>alert(1)</script> #let $x$",
    "=1+1",
    "Ελληνικά Кириллица 中文名称",
    "back`tick` \\ \"double\" 'single' -- ...",
    "[link](x) @fig-rows {{x}} &amp; // /* ~",
    "1. item",
    "$\\frac{$ } _a_ ^ %",
]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def succeed(*command, **options):
    finished = run(*command, **options)
    assert finished.returncode == 0, (
        f"{command}\n{finished.stdout[-3000:]}{finished.stderr[-3000:]}"
    )
    return finished


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def pdf_text(path):
    return "\n".join(page.extract_text() for page in PdfReader(path).pages)


def copy_of_project(folder):
    """The project's files as a fresh clone has them, with edits not yet committed."""
    ignored = shutil.ignore_patterns(".git", ".venv", "build", "dist", "__pycache__", ".*_cache")
    return shutil.copytree(ROOT, folder, ignore=ignored)


def outside_make():
    """The environment, less what an enclosing `make test` put there."""
    inherited = ("MAKE", "MFLAGS", "ARGS", "PARAMS", "PYTEST_", "MIXEDBOOK_ENV", "VIRTUAL_ENV")
    return {name: value for name, value in os.environ.items() if not name.startswith(inherited)}


class Page(HTMLParser):
    """The text inside each kind of element, and every start tag."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self._open = [], {}, []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag not in ("meta", "link", "br", "col"):
            self._open.append(tag)
            self.text.setdefault(tag, []).append("")

    def handle_endtag(self, tag):
        if self._open[-1] == tag:
            self._open.pop()

    def handle_data(self, data):
        for tag in set(self._open):
            self.text[tag][-1] += data
