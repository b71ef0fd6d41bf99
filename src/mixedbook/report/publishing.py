"""Putting a finished report in its folder, without harm to what is there."""

import json
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from mixedbook.errors import InputError

# The checksum of each file that we wrote: one that the user has since edited is theirs.
MANIFEST = ".mixedbook.json"


def check_writable(out: Path, names: Iterable[str]) -> None:
    """Refuse if writing `names` in `out` would replace a file that is not ours."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {out}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {out}: {nearest} is read-only. Choose another --out.")
    written = _manifest(out)
    for name in names:
        path = out / name
        if (path.exists() or path.is_symlink()) and _checksum(path) != written.get(name):
            why = "has been edited" if name in written else "was not written by mixedbook"
            raise InputError(
                f"Will not overwrite {path}: it {why}. Move it, or choose another --out."
            )


def publish(out: Path, files: dict[str, bytes], *, ignored_by_git: bool) -> None:
    """Replace the previous report in `out` by `files`, all of them or none."""
    check_writable(out, files)
    previous = _manifest(out)
    checksums = {name: sha256(content).hexdigest() for name, content in sorted(files.items())}
    if checksums == previous and all((out / name).exists() for name in files):
        return
    extras = {MANIFEST: json.dumps(checksums, indent=1).encode() + b"\n"}
    if ignored_by_git and not out.exists():
        extras[".gitignore"] = b"# A report can hold rows of your data.\n*\n"
    out.mkdir(parents=True, exist_ok=True)
    with _uninterrupted():
        with staged(out) as staging:
            for name, content in (files | extras).items():
                (staging / name).write_bytes(content)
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
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise InputError(f"{out / MANIFEST} is damaged. Choose another --out.") from None


def _checksum(path: Path) -> str:
    is_plain_file = path.is_file() and not path.is_symlink()
    return sha256(path.read_bytes()).hexdigest() if is_plain_file else ""
