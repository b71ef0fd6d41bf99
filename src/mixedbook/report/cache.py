"""Finished work, kept under a digest of everything that it depends on."""

import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from platformdirs import user_cache_path

from mixedbook.report.jobs import Job
from mixedbook.report.notebooks import CHECKOUT
from mixedbook.report.publishing import check_folder, staged
from mixedbook.report.software import digest, software_key

DEFAULT_FOLDER = (
    CHECKOUT / "build" / "cache"
    if CHECKOUT and os.access(CHECKOUT, os.W_OK)
    else user_cache_path("mixedbook")
)
_ENTRIES_PER_NAME = 8


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser()
        check_folder(self.folder, "--cache")

    def get(self, name: str, key: str) -> dict[str, bytes] | None:
        entry = self.folder / name / f"{key}.zip"
        try:
            with ZipFile(entry) as archive:
                files = {member: archive.read(member) for member in archive.namelist()}
            os.utime(entry)
        except (FileNotFoundError, BadZipFile):
            return None
        return files

    def put(self, name: str, key: str, files: dict[str, bytes]) -> None:
        folder = self._subfolder(name)
        with staged(folder) as staging, ZipFile(staging / f"{key}.zip", "w") as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        with suppress(FileNotFoundError):  # another build is pruning too
            by_last_use = sorted(folder.glob("*.zip"), key=lambda entry: entry.stat().st_mtime)
            for entry in by_last_use[:-_ENTRIES_PER_NAME]:
                entry.unlink()

    def keep_failed(self, name: str, content: bytes) -> Path:
        path = self._subfolder("failed") / name
        path.write_bytes(content)
        return path

    def _subfolder(self, name: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds users' rows
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name


def job_key(job: Job) -> str:
    checksums = {name: file.checksum for name, file in job.files.items()}
    return digest(job.notebook.stem, job.notebook.source, job.changed, checksums, software_key())
