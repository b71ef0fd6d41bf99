"""The bundled data sets, and where each comes from."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from mixedbook.errors import unknown_name

_FOLDER = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    title: str
    source: str
    citation: str
    licence: str
    changes: str  # how this copy differs from the source
    columns: dict[str, str]  # name -> meaning
    path: Path


@cache
def _catalogue() -> dict[str, DatasetInfo]:
    entries = tomllib.loads((_FOLDER / "sources.toml").read_text(encoding="utf-8"))
    return {
        name: DatasetInfo(name=name, path=_FOLDER / f"{name}.csv", **entry)
        for name, entry in entries.items()
    }


def dataset_names() -> list[str]:
    return list(_catalogue())


def dataset_info(name: str) -> DatasetInfo:
    """The source, citation, licence and columns of a bundled data set."""
    if name not in dataset_names():
        raise unknown_name("data set", name, dataset_names())
    return _catalogue()[name]


def load_dataset(name: str) -> pd.DataFrame:
    """A bundled data set, as a new data frame."""
    return pd.read_csv(dataset_info(name).path)
