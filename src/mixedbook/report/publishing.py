"""Putting a finished report in its folder, without harm to what is there."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from mixedbook.errors import InputError

REPORTS = Path("reports")
EXAMPLE = REPORTS / "example"
# The checksum of each file that we wrote: one that the user has since edited is theirs.
MANIFEST = ".mixedbook.json"


def is_in_clone(out: Path, folder: Path) -> bool:
    """Whether `out` is `folder` of a clone of this project, which need not be the one installed."""
    out = out.resolve()
    if out.parts[-len(folder.parts) :] != folder.parts:
        return False
    return (out.parents[len(folder.parts) - 1] / "src" / "mixedbook").is_dir()


def check_folder(folder: Path, option: str) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        fault = "is read-only" if nearest.is_dir() else "is not a folder"
        raise InputError(f"Cannot write to {folder}: {nearest} {fault}. Choose another {option}.")


def check_writable(out: Path, names: Iterable[str]) -> None:
    """Refuse now what `publish` would refuse."""
    check_folder(out, "--out")
    with _locked(out):
        _to_set_aside(out, names)


def publish(out: Path, files: dict[str, bytes], *, ignored_by_git: bool) -> None:
    """Replace the previous report in `out` by `files`, all of them or none."""
    checksums = {name: sha256(content).hexdigest() for name, content in sorted(files.items())}
    if not out.exists():
        _create(out, ignored_by_git)
    with _locked(out), _uninterrupted():
        previous = _manifest(out)
        new = {name: files[name] for name in files if _checksum(out / name) != checksums[name]}
        if not new and checksums == previous:
            return
        theirs = _to_set_aside(out, new)
        new[MANIFEST] = json.dumps(checksums, indent=1).encode() + b"\n"
        with staged(out) as staging:
            for name, content in new.items():
                (staging / name).write_bytes(content)
            if theirs:
                _set_aside(out, theirs)
        for path in [path for path in out.iterdir() if path.name in previous.keys() - files]:
            if _checksum(path) == previous[path.name]:
                path.unlink()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written."""
    with TemporaryDirectory(prefix=".staging-", dir=folder) as name:
        yield Path(name)
        for path in sorted(Path(name).iterdir(), reverse=True):
            path.replace(folder / path.name)


def _create(folder: Path, ignored_by_git: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if ignored_by_git:
        (folder / ".gitignore").write_bytes(b"# A report can hold rows of your data.\n*\n")


def _to_set_aside(out: Path, names: Iterable[str]) -> list[str]:
    """The files among `names` that are not as we wrote them.

    Git changes those in a tracked folder behind our back, so there they are no reason to stop.
    """
    written = _manifest(out)
    present = (name for name in names if os.path.lexists(out / name))
    theirs = [name for name in present if _checksum(out / name) != written.get(name)]
    if theirs and not (is_in_clone(out, REPORTS) or is_in_clone(out, EXAMPLE)):
        why = "has been edited" if theirs[0] in written else "was not written by mixedbook"
        raise InputError(
            f"Will not overwrite {out / theirs[0]}: it {why}. Move it, or choose another --out."
        )
    return theirs


def _set_aside(out: Path, names: list[str]) -> None:
    number = 1
    while os.path.lexists(folder := out / f"replaced-{number}"):
        number += 1
    _create(folder, ignored_by_git=True)
    for name in names:
        (out / name).rename(folder / name)
    print(f"Changed since the last build, so kept in {folder}: {', '.join(names)}", file=sys.stderr)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two builds at once take turns. The lock is on the folder itself, so it leaves no file."""
    if sys.platform == "win32" or not folder.is_dir():
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network drives have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C for the moment in which the folder has files of two reports."""
    in_main = threading.current_thread() is threading.main_thread()
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if in_main else ())
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _manifest(out: Path) -> dict[str, str]:
    try:
        return dict(json.loads((out / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):  # then no file is known to be ours
        return {}


def _checksum(path: Path) -> str:
    is_plain_file = path.is_file() and not path.is_symlink()
    return sha256(path.read_bytes()).hexdigest() if is_plain_file else ""
