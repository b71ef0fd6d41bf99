"""Finished work, kept under a digest of everything that it depends on."""

import json
import platform
import sys
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from platformdirs import user_cache_path

from mixedbook.report.jobs import Job
from mixedbook.report.notebooks import CHECKOUT, FOLDER, PACKAGE
from mixedbook.report.publishing import staged

DEFAULT_FOLDER = CHECKOUT / "build" / "cache" if CHECKOUT else user_cache_path("mixedbook")
_ENTRIES_PER_NAME = 8


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str, key: str) -> dict[str, bytes] | None:
        entry = self.folder / name / f"{key}.zip"
        try:
            with ZipFile(entry) as archive:
                files = {member: archive.read(member) for member in archive.namelist()}
        except (FileNotFoundError, BadZipFile):
            return None
        entry.touch()
        return files

    def put(self, name: str, key: str, files: dict[str, bytes]) -> None:
        folder = self._subfolder(name)
        with staged(folder) as staging, ZipFile(staging / f"{key}.zip", "w") as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        by_last_use = sorted(folder.glob("*.zip"), key=lambda entry: entry.stat().st_mtime)
        for entry in by_last_use[:-_ENTRIES_PER_NAME]:
            entry.unlink(missing_ok=True)

    def keep_failed(self, name: str, content: bytes) -> Path:
        path = self._subfolder("failed") / name
        path.write_bytes(content)
        return path

    def _subfolder(self, name: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds users' rows
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name


def digest(*things: Any) -> str:
    return sha256(json.dumps(things, default=str).encode()).hexdigest()[:24]


def job_key(job: Job) -> str:
    checksums = {name: file.checksum for name, file in job.files.items()}
    return digest(job.notebook.stem, job.notebook.source, job.changed, checksums, software_key())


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
