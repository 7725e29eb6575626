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

from gameable.core.arrays import plain
from gameable.data.files import read_bytes
from gameable.data.tables import limits as table_limits
from gameable.data.tables.formats.binary import refusing_damage
from gameable.data.tables.formats.typed import read_typed
from gameable.data.tables.reading import Table, table_from_frame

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
    written = {name: each.reset_index(drop=True) for name, each in table.as_written.items() if name in frame}
    try:
        pairs = [*frame.items(), *written.items()]
        arrays, columns = zip(*(_stored(name, column) for name, column in pairs), strict=True)
        record = {
            "columns": columns[: frame.shape[1]],
            "as_written": columns[frame.shape[1] :],
            "notes": table.notes,
            "refusals": [[tagged(name), text] for name, text in table.refusals.items() if name in frame],
        }
        names = [*map(str, frame.columns), *(f"{name} (as written)" for name in written)]
        pq.write_table(pa.table(list(arrays), names=names, metadata={_RECORD: json.dumps(record)}), path)
        copy = read_stored_table(path)
        copies = [*copy.frame.items(), *copy.as_written.items()]
        same = all(new.equals(old) for (_, new), (_, old) in zip(copies, pairs, strict=True))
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
    columns = read_typed(content, str(path), []) or []
    with refusing_damage(str(path), "copy of a table"):
        record = json.loads(pq.read_metadata(pa.BufferReader(content)).metadata[_RECORD])
        records = [*record["columns"], *record.get("as_written", ())]
        restored = [_restored(column.values, each) for column, each in zip(columns, records, strict=True)]
        names, width = [untagged(each["name"]) for each in records], len(record["columns"])
        heading = pd.Index(names[:width], object, tupleize_cols=False)
        table = table_from_frame(pd.concat(restored[:width], axis=1).set_axis(heading, axis="columns"))
        refusals = {untagged(name): str(text) for name, text in record.get("refusals", ())}
        written = {
            name: each.rename(name) for name, each in zip(names[width:], restored[width:], strict=True)
        }
        return Table(table.frame, tuple(map(str, record["notes"])), {**table.refusals, **refusals}, written)


def _stored(name: Any, column: pd.Series) -> tuple[pa.Array, dict[str, Any]]:
    record: dict[str, Any] = {"name": tagged(name), **_type_record(column.dtype)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        record |= {"categories": [tagged(each) for each in categories], "ordered": column.cat.ordered}
        record |= _type_record(categories.dtype)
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
    kind = _recorded_type(record)
    if "categories" not in record:
        if isinstance(kind, pd.ArrowDtype):
            cells = pa.array(column, from_pandas=True).cast(kind.pyarrow_dtype)
            return pd.Series(cells, dtype=kind)
        return column.astype(kind)
    categories = pd.Index(list(map(untagged, record["categories"])), kind, tupleize_cols=False)
    return column.astype(pd.CategoricalDtype(categories, record["ordered"]))


def _type_record(kind: Any) -> dict[str, str]:
    """A type's name alone does not tell Arrow's text from pandas' own, nor where that is held."""
    if isinstance(kind, pd.ArrowDtype):
        return {
            "type": str(kind),
            "arrow": pa.schema([("", kind.pyarrow_dtype)]).serialize().to_pybytes().hex(),
        }
    return {"type": f"string[{kind.storage}]" if str(kind) == "string" else str(kind)}


def _recorded_type(record: dict[str, Any]) -> Any:
    if "arrow" in record:
        return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(record["arrow"]))).types[0])
    kind = pd.api.types.pandas_dtype(record["type"])
    # What pandas 3 calls str is object in pandas 2.
    return np.dtype(object) if isinstance(kind, np.dtype) and kind.kind in "SUV" else kind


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
