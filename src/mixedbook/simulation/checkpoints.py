"""Finished batches on disk, so that a stopped run can carry on.

A job has a folder named by a digest of its description, its code and its first results, so it
never meets another job's work. A batch is one NumPy archive, read without unpickling.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import CodeType, FunctionType
from typing import Any
from zipfile import BadZipFile

import joblib
import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.fitting.threads import quietly
from mixedbook.simulation.jobs import Job, Results

FORMAT = 1
_SAMPLE = 3  # replicates that are run again to recognise a job


class Checkpoint:
    def __init__(self, root: str | PathLike, job: Job, seed: int) -> None:
        with quietly():
            sample = job(seed, 0, min(_SAMPLE, job.batch_size))
        self.names = list(sample)
        software = version("mixedbook"), np.__version__
        identity = software, int(seed), job.batch_size, _essence([job.describe(), sample], set())
        self.folder = Path(root).expanduser() / f"v{FORMAT}-{joblib.hash(repr(identity), 'sha1')}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{root} cannot be a checkpoint folder: {error.strerror}.") from None

    def load(self, batches: Iterable[tuple[int, int]]) -> dict[tuple[int, int], Results]:
        """Those that were saved. A damaged one is left to be run again."""
        found = {}
        for batch in batches:
            try:
                with self._path(batch).open("rb") as file:
                    archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
                    found[batch] = {name: archive[name] for name in self.names}
            except (OSError, ValueError, KeyError, EOFError, BadZipFile):
                continue
        return found

    def save(self, batch: tuple[int, int], results: Results) -> None:
        with NamedTemporaryFile(dir=self.folder, suffix=".partial", delete=False) as file:
            np.savez(file, allow_pickle=False, **results)
        Path(file.name).replace(self._path(batch))

    def _path(self, batch: tuple[int, int]) -> Path:
        return self.folder / f"{batch[0]}+{batch[1]}.npz"


def _essence(value: Any, seen: set[FunctionType]) -> Any:
    """What a value amounts to, in a form that is the same in every process."""
    if isinstance(value, Mapping):
        return [(str(key), _essence(item, seen)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_essence(item, seen) for item in value]
    if isinstance(value, frozenset | set):
        return sorted(repr(_essence(item, seen)) for item in value)
    if isinstance(value, partial):
        return _essence([value.func, value.args, value.keywords], seen)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _essence(value.co_consts, seen)
    if isinstance(value, FunctionType):
        return None if value in seen else _essence(_ingredients(value), seen | {value})
    if isinstance(value, pd.DataFrame | pd.Series):
        return _essence(pd.util.hash_pandas_object(value.astype(str)).to_numpy(), seen)
    if isinstance(value, np.ndarray):
        return joblib.hash(np.ascontiguousarray(value), "sha1")
    is_plain = isinstance(value, str | bytes | int | float | np.generic | None)
    return repr(value) if is_plain else type(value).__qualname__


def _ingredients(function: FunctionType) -> list[Any]:
    """Its code, and the values and neighbouring functions that it reads."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    read = [function.__globals__.get(name) for name in _names(function.__code__)]
    own = [
        value
        for value in read
        if not isinstance(value, FunctionType) or value.__module__ == function.__module__
    ]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, own]


def _names(code: CodeType) -> list[str]:
    inner = [name for one in code.co_consts if isinstance(one, CodeType) for name in _names(one)]
    return [*code.co_names, *inner]
