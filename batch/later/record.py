"""Which later table a result is about, and when it was read."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from gameable.core.errors import InputError
from gameable.data.files import read_bytes
from gameable.data.tables import limits
from gameable.data.tables.columns import several
from gameable.data.tables.reading import Table, read_table_bytes
from gameable.model.sources import load_table


class Record(NamedTuple):
    name: str | None  # of the file, without its folder; None for a DataFrame
    sha256: str  # of the file's bytes, or of a DataFrame's cells
    date: str  # when it was read, in ISO 8601 and UTC

    @property
    def sentence(self) -> str:
        name = self.name or "a DataFrame"
        return f"The later table is {name} (SHA-256 {self.sha256[:12]}), read on {self.date[:10]}."


class Recorded(NamedTuple):
    """A table that is already loaded, such as an upload, with its file's name and hash."""

    table: Table
    name: str | None
    sha256: str


LaterSource: TypeAlias = pd.DataFrame | Table | Recorded | str | Path


def load_recorded(later: LaterSource | None, missing_values: object) -> tuple[Table, Record]:
    if later is None:
        raise InputError("Give the later table, as a DataFrame or a file's path.")
    now = datetime.now(UTC).isoformat(timespec="seconds")
    if isinstance(later, Recorded):
        return load_table(later.table, missing_values), Record(later.name, later.sha256, now)
    if isinstance(later, str | Path):
        content = read_bytes(later, limits.MAX_BYTES)
        table = read_table_bytes(content, str(later), several(missing_values))
        return table, Record(Path(later).name, hashlib.sha256(content).hexdigest(), now)
    table = load_table(later, missing_values)
    digest = hashlib.sha256(repr(list(table.frame.columns)).encode())
    for _, column in table.frame.items():
        cells = column.astype(str) if column.dtype == object else column  # a cell may be a list
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return table, Record(None, digest.hexdigest(), now)
