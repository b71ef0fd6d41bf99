"""One value, as a notebook's `data` parameter holds it, to a data frame."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mixedbook.data.datasets import dataset_info, dataset_names, load_dataset
from mixedbook.data.files import existing_file, read_table
from mixedbook.data.options import read_options
from mixedbook.errors import InputError, unknown_name

Source = str | PathLike[str] | Mapping[str, Any]


def split_source(source: Source) -> tuple[str, dict[str, Any]]:
    """The name or path, and the options that it carries."""
    if isinstance(source, Mapping) and "path" in source:
        path, options = split_source(source["path"])
        return path, options | {name: source[name] for name in source if name != "path"}
    if not isinstance(source, str | PathLike) or not str(source).strip():
        raise InputError(f"The data must be a bundled name or a path, not {source!r:.60}.")
    carried = re.fullmatch(r"(.+?)\?(\w+=.*)", str(source))
    if not carried or Path(source).expanduser().exists():
        return str(source), {}
    options = {}
    for pair in re.split(r"&(?=\w+=)", carried[2]):
        name, _, value = pair.partition("=")
        is_list = name in {"missing", "keep"}
        options[name] = [*options.get(name, []), value] if is_list else value
    return carried[1], options


def data_file(source: Source) -> Path:
    """The file behind a bundled name or a path with options. Checks both, and reads nothing."""
    path, options = split_source(source)
    read_options(options)
    if path in dataset_names():
        return dataset_info(path).path
    if re.fullmatch(r"\w+", path) and not Path(path).exists():
        raise unknown_name("data set or file", path, dataset_names())
    return existing_file(path)


def load(source: Source | pd.DataFrame, **options: Any) -> pd.DataFrame:
    """A bundled data set by name, or a file by path.

    A path may carry options of `read_table`: "trial.xlsx?sheet=Week 2&missing=-99", or
    {"path": "trial.xlsx", "sheet": "Week 2"}. A frame is returned as it is.
    """
    if isinstance(source, pd.DataFrame):
        return source
    path, carried = split_source(source)
    carried |= {name: value for name, value in options.items() if value is not None}
    if path in dataset_names() and not carried:
        return load_dataset(path)
    return read_table(data_file(path), **carried)
