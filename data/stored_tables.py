"""The copy of a table in a result folder: ordinary Parquet, with a record of what reading it would tidy.

Names, types and the order of categories come back exactly, because a user's model may depend on them.
Those that JSON and TOML cannot hold are tagged with their kind.
"""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gameable.data import table_limits
from gameable.data.columns import plain
from gameable.data.files import read_bytes
from gameable.data.formats.binary import read_parquet, refusing_damage
from gameable.data.tables import Table, table_from_frame

_RECORD = b"gameable"
_MISSING = {"None": None, "NA": pd.NA, "NaT": pd.NaT}
_READERS: dict[str, Callable[[Any], Any]] = {
    "missing": _MISSING.__getitem__,
    "tuple": lambda parts: tuple(map(untagged, parts)),
    "interval": lambda parts: pd.Interval(*map(untagged, parts)),
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "decimal": Decimal,
}


def store_table(table: Table, path: Path) -> bool:
    """Write the table if it reads back the same, and say whether it did."""
    frame = table.frame.reset_index(drop=True)
    try:
        arrays, columns = zip(*(_stored(name, column) for name, column in frame.items()), strict=True)
        record = json.dumps({"columns": columns, "notes": table.notes})
        names = [str(name) for name in frame.columns]
        pq.write_table(pa.table(list(arrays), names=names, metadata={_RECORD: record}), path)
        copy = read_stored_table(path).frame
        same = all(copy.iloc[:, place].equals(frame.iloc[:, place]) for place in range(len(names)))
    except (TypeError, ValueError, OverflowError, pa.ArrowException):
        same = False
    if not same:
        path.unlink(missing_ok=True)
    return same


def is_stored_table(path: Path) -> bool:
    try:
        return path.is_file() and _RECORD in (pq.read_metadata(path).metadata or {})
    except (OSError, ValueError, pa.ArrowException):
        return False  # `read_table` words what is wrong with it


def read_stored_table(path: Path) -> Table:
    content = read_bytes(path, table_limits.MAX_BYTES)
    _, columns = read_parquet(content, str(path), [])
    with refusing_damage(str(path), "copy of a table"):
        record = json.loads(pq.read_metadata(pa.BufferReader(content)).metadata[_RECORD])
        restored = [_restored(*pair) for pair in zip(columns, record["columns"], strict=True)]
        names = pd.Index([untagged(each["name"]) for each in record["columns"]], object, tupleize_cols=False)
        frame = pd.concat(restored, axis=1).set_axis(names, axis="columns")
        return Table(table_from_frame(frame).frame, tuple(map(str, record["notes"])))


def _stored(name: Any, column: pd.Series) -> tuple[pa.Array, dict[str, Any]]:
    record: dict[str, Any] = {"name": tagged(name), "type": str(column.dtype)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        record |= {"categories": [tagged(each) for each in categories], "ordered": column.cat.ordered}
        record["type"] = str(categories.dtype)
        column = column.astype(object)
    if column.dtype != object:
        return pa.array(column, from_pandas=True), record
    if pd.api.types.infer_dtype(column, skipna=False) == "string":
        return pa.array(column, pa.large_string()), record
    # Parquet holds one type per column, and one kind of missing cell.
    return pa.array([json.dumps(tagged(cell)) for cell in column], pa.large_string()), {
        **record,
        "json": True,
    }


def _restored(column: pd.Series, record: dict[str, Any]) -> pd.Series:
    if record.get("json"):
        codes, texts = pd.factorize(column)
        cells = np.fromiter((untagged(json.loads(text)) for text in texts), dtype=object)
        column = pd.Series(cells[codes], dtype=object)
    kind = pd.api.types.pandas_dtype(record["type"])
    if isinstance(kind, np.dtype) and kind.kind in "SUV":
        kind = np.dtype(object)  # what pandas 3 calls str, in pandas 2
    if "categories" not in record:
        return column.astype(kind)
    categories = pd.Index(list(map(untagged, record["categories"])), kind, tupleize_cols=False)
    return column.astype(pd.CategoricalDtype(categories, record["ordered"]))


def tagged(value: Any) -> Any:
    """Text, numbers and booleans as they are, others as {kind: content}, and TypeError for the rest."""
    value = plain(value)
    if type(value) in (str, int, float, bool):
        return value
    if missing := next((name for name, each in _MISSING.items() if value is each), None):
        return {"missing": missing}
    if isinstance(value, tuple):
        return {"tuple": [tagged(part) for part in value]}
    if isinstance(value, pd.Interval):
        return {"interval": [tagged(value.left), tagged(value.right), value.closed]}
    if isinstance(value, datetime.date):
        return {"timestamp" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    raise TypeError(f"A {type(value).__name__} cannot be stored.")


def untagged(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((kind, content),) = stored.items()
    return _READERS[kind](content)
