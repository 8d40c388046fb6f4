"""The values of numpy, pandas and their like, as Python's own.

Neither library is imported: a tool that returns such a value has loaded it already.
"""

import sys
from typing import Any

_CONVERTERS = ("to_dicts", "to_pylist", "tolist", "to_list")
_FINER_THAN_PYTHONS = ("ns", "ps", "fs", "as")


def is_missing(value: object) -> bool:
    """Say whether `value` is pandas' mark for a missing one. `NaT` passes for a datetime, but has no date."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is getattr(pandas, "NaT", None) or value is getattr(pandas, "NA", None))


def unpacked(value: Any) -> Any:
    """Convert one level of a table, an array or a scalar. Any other value is given back."""
    if _is(value, "pandas", "DataFrame"):
        return _records(value)
    if _is(value, "pandas", "Series"):
        return _labelled(value)
    if _is(value, "pandas", "Period", "Interval") or _is_column_type(value):
        return str(value)
    if _is(value, "numpy", "ndarray", "generic"):
        return _from_numpy(value)
    for name in _CONVERTERS:
        if hasattr(type(value), name):
            return getattr(value, name)()
    return value


def _is(value: object, module: str, *class_names: str) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in class_names)


def _is_column_type(value: object) -> bool:
    return _is(value, "numpy", "dtype") or _is(value, "pandas.api.extensions", "ExtensionDtype")


def _has_labels(index: Any) -> bool:
    """Tell labels from the positions 0, 1, 2... that pandas gives by default."""
    if any(name is not None for name in index.names):
        return True
    return len(index) > 0 and not (index.dtype.kind in "iu" and index.tolist() == list(range(len(index))))


def _labelled(series: Any) -> Any:
    index = series.index
    if not _has_labels(index):
        return series.tolist()
    if index.nlevels == 1 and index.is_unique:
        return dict(zip(index.tolist(), series.tolist(), strict=True))
    # These labels can't be the keys of one object.
    return _records(series.to_frame("value" if series.name is None else series.name))


def _records(frame: Any) -> list[dict[Any, Any]]:
    if not frame.columns.is_unique:
        raise ValueError("two columns of a table have the same name")
    columns = {name: column.tolist() for name, column in frame.items()}
    labels: dict[Any, list[Any]] = {}
    if _has_labels(frame.index):
        for level, name in enumerate(frame.index.names):
            label = "index" if name is None else name
            while label in columns or label in labels:
                label = f"{label}_"
            labels[label] = frame.index.get_level_values(level).tolist()
    columns = labels | columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _from_numpy(value: Any) -> Any:
    if value.dtype.kind not in "mMV" and value.dtype.char not in "gG":
        return value.tolist()
    # For times, records and long floats, `tolist` gives integers, bare tuples and the same long floats.
    if value.ndim:
        return list(value)
    if value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if value.dtype.kind in "mM":
        return _time(value)
    return {"g": float, "G": complex}.get(value.dtype.char, bytes)(value)


def _time(value: Any) -> Any:
    unit, _ = sys.modules["numpy"].datetime_data(value.dtype)
    converted = (value.astype(f"{value.dtype.kind}8[us]") if unit in _FINER_THAN_PYTHONS else value).item()
    # Python has no type for the year 20000, or for a span of months.
    return str(value) if isinstance(converted, int) else converted
