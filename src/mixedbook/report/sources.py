"""Where a notebook's data comes from. The data layer loads pandas, so it is imported late."""

import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from mixedbook.report.jobs import Job


class Source(NamedTuple):
    name: str
    credit: str
    checksum: str


def is_bundled(name: str) -> bool:
    from mixedbook.data.datasets import dataset_names

    return name in dataset_names()


def locate(data: Any) -> tuple[Path | None, dict[str, Any]]:
    """The user's file behind a `book.Data` value (None if it is bundled), and its options."""
    from mixedbook.data.loading import data_file, split_source

    file, (path, options) = data_file(data), split_source(data)
    return None if is_bundled(path) else file.absolute(), options


def sources_of(job: "Job") -> Iterator[Source]:
    """The files given to a notebook, and the bundled data that it is given or loads by name."""
    from mixedbook.data.datasets import dataset_info

    for file in job.files.values():
        credit = f"Supplied for this run, {len(file.content):,} bytes."
        yield Source(file.origin.name, credit, file.checksum)
    given = [job.values[name] for name, p in job.notebook.parameters.items() if p.is_data]
    names = [value["path"] if isinstance(value, dict) else value for value in given if value]
    # Beside a data parameter, a bare name is more often a default or a test than a load.
    named = r'\bload(?:_dataset)?\("(\w+)"\)' if given else r'"(\w+)"'
    names += re.findall(named, job.notebook.source)
    for info in map(dataset_info, filter(is_bundled, names)):
        sentences = [
            info.title,
            info.citation,
            f"Source: {info.source}",
            f"Licence: {info.licence}",
        ]
        credit = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences)
        yield Source(info.name, credit, sha256(info.path.read_bytes()).hexdigest())
