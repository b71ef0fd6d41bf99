"""What is installed: for the cache, the appendix and the workers of a cluster."""

import json
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

from mixedbook.report.notebooks import FOLDER, PACKAGE


def digest(*things: Any) -> str:
    return sha256(json.dumps(things, default=str).encode()).hexdigest()[:24]


def versions() -> dict[str, str]:
    """Of the package and its direct dependencies."""
    needed = (line for line in requires("mixedbook") or [] if "extra ==" not in line)
    names = ["mixedbook", *(re.split(r"[^\w.-]", line)[0] for line in needed)]
    return {name: version(name) for name in names}


@cache
def software_key() -> str:
    """Changes with the package, Python or any installed distribution."""
    installed = {info.name for entry in sys.path if entry for info in _distributions(Path(entry))}
    return digest(package_key(), sys.version, platform.machine(), sorted(installed))


@cache
def package_key() -> str:
    files = (
        path
        for path in sorted(PACKAGE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and FOLDER not in path.parents
    )
    return digest([sha256(path.read_bytes()).hexdigest() for path in files])


def _distributions(folder: Path) -> Iterable[Path]:
    # The folder names hold the versions, which is much quicker than reading the metadata.
    return folder.glob("*.*-info")
