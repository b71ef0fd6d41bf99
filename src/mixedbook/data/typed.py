"""Files that know their columns' types: Parquet, Feather, Stata, SPSS and SAS."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mixedbook.data.options import Options

_ARROW = (".parquet", ".pq", ".feather", ".arrow")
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
        frame = _read_arrow(path, suffix)
        return frame.reset_index(drop=not any(frame.index.names)), []
    import pyreadstat

    encoding = {"encoding": options.encoding} if options.encoding else {}
    read = getattr(pyreadstat, _READSTAT[suffix])
    frame, meta = read(str(path), dates_as_pandas_datetime=True, **encoding)
    labelled = []
    for name in frame:
        if meta.readstat_variable_types.get(name) == "float" and frame[name].dtype == float:
            # Stata's default type has seven digits: 5.1 is 5.1, not 5.099999904.
            single = pa.array(frame[name].to_numpy("float32"))
            frame[name] = single.cast(pa.string()).cast(pa.float64()).to_numpy().copy()
        labels = {} if options.values == "codes" else meta.variable_value_labels.get(name, {})
        if (categories := _labelled(frame[name], labels)) is not None:
            frame[name] = categories
            labelled.append(name)
        elif frame[name].dtype == float and _are_whole(frame[name]):
            frame[name] = frame[name].astype("int64")  # these formats store ids as floats
    return frame, [f"The value labels of {', '.join(labelled)} are the categories."] * bool(
        labelled
    )


def _read_arrow(path: Path, suffix: str) -> pd.DataFrame:
    from pyarrow import feather, parquet

    table = (parquet if suffix in {".parquet", ".pq"} else feather).read_table(path)
    # polars lists a Categorical's levels as they happen to appear, which is no chosen order.
    unordered = [
        field.name
        for field in table.schema
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    ]
    return table.to_pandas().astype(dict.fromkeys(unordered, "str"))


def _are_whole(values: pd.Series) -> bool:
    return bool(((values % 1 == 0) & (values.abs() < 2**53)).all())


def _labelled(codes: pd.Series, labels: dict[Any, str]) -> pd.Categorical | None:
    """Categories in the order of their codes, if each code has a label of its own."""
    used = sorted(codes.dropna().unique()) if labels else []
    names = [labels[code].strip() for code in used if code in labels]
    if not used or len(set(names)) < len(used):
        return None
    return pd.Categorical(codes, used).rename_categories(names)
