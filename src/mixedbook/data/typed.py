"""Files that know their columns' types: Parquet, Feather, Stata, SPSS and SAS."""

from pathlib import Path
from typing import Any

import pandas as pd

from mixedbook.data.options import Options

_ARROW = {".parquet": pd.read_parquet, ".pq": pd.read_parquet, ".feather": pd.read_feather}
_READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
TYPED_SUFFIXES = (*_ARROW, *_READSTAT)


def read_typed(path: Path, options: Options) -> tuple[pd.DataFrame, list[str]]:
    suffix = path.suffix.lower()
    if suffix in _ARROW:
        frame = _ARROW[suffix](path)
        return frame.reset_index(drop=not any(frame.index.names)), []
    import pyreadstat

    encoding = {"encoding": options.encoding} if options.encoding else {}
    read = getattr(pyreadstat, _READSTAT[suffix])
    frame, meta = read(str(path), dates_as_pandas_datetime=True, **encoding)
    labelled = []
    for name in frame:
        labels = {} if options.values == "codes" else meta.variable_value_labels.get(name, {})
        if (categories := _labelled(frame[name], labels)) is not None:
            frame[name] = categories
            labelled.append(name)
        elif frame[name].dtype == float and _are_whole(frame[name]):
            frame[name] = frame[name].astype("int64")  # these formats store ids as floats
    return frame, [f"Read the value labels of {', '.join(labelled)} as categories."] * bool(
        labelled
    )


def _are_whole(values: pd.Series) -> bool:
    return bool(((values % 1 == 0) & (values.abs() < 2**53)).all())


def _labelled(codes: pd.Series, labels: dict[Any, str]) -> pd.Categorical | None:
    """Categories in the order of their codes, if each code has a label of its own."""
    used = sorted(codes.dropna().unique()) if labels else []
    names = [labels[code].strip() for code in used if code in labels]
    if not used or len(set(names)) < len(used):
        return None
    return pd.Categorical(codes, used).rename_categories(names)
