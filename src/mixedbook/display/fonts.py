"""The typefaces of the report. None comes from the system, so every machine sets it alike."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import category


class Face(NamedTuple):
    family: str
    path: Path
    weight: int = 400
    style: str = "normal"


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec and spec.origin, f"{name} is not installed"
    return Path(spec.origin).parent


SERIF, SANS, MONO, MATHS = "Source Serif 4", "Source Sans 3", "Source Code Pro", "STIX Two Math"
_BUNDLED = Path(__file__).with_name("typefaces")

FACES = [
    Face(SERIF, _BUNDLED / "SourceSerif4-Regular.otf"),
    Face(SERIF, _BUNDLED / "SourceSerif4-It.otf", style="italic"),
    Face(SERIF, _BUNDLED / "SourceSerif4-Semibold.otf", 600),
    Face(SANS, _BUNDLED / "SourceSans3-Regular.otf"),
    Face(SANS, _BUNDLED / "SourceSans3-It.otf", style="italic"),
    Face(SANS, _BUNDLED / "SourceSans3-Semibold.otf", 600),
    Face(MONO, _BUNDLED / "SourceCodePro-Regular.otf"),
    Face(MATHS, _BUNDLED / "STIXTwoMath-Regular.ttf"),
]
# For characters that the faces above lack. The Noto font covers Chinese and Korean too.
FALLBACKS = [
    Face(
        "Noto Sans CJK JP",
        _package_folder("noto_cjk_sans_jp_regular") / "NotoSansCJKjp-Regular.otf",
    ),
    Face("DejaVu Sans", _package_folder("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"),
]


def families(first: str) -> list[str]:
    """`first`, then the families to try for a character that it lacks."""
    return list(dict.fromkeys([first, SANS, MATHS, *(face.family for face in FALLBACKS)]))


def load(face: Face) -> Any:
    import uharfbuzz as harfbuzz

    return harfbuzz.Face(harfbuzz.Blob.from_file_path(str(face.path)))


def uncovered(characters: set[int], faces: list[Face]) -> set[int]:
    """The printed characters that no upright regular face among `faces` has."""
    regular = (face for face in faces if (face.weight, face.style) == (400, "normal"))
    missing = characters.difference(*(load(face).unicodes for face in regular))
    return {code for code in missing if category(chr(code))[0] not in "CZ"}
