"""Reading a Parquet file with the types that it stores."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gameable.data import table_limits
from gameable.data.formats.archives import refusing_damage
from gameable.data.formats.grids import listed, tidy_names


def read_parquet(content: bytes, source: str, notes: list[str]) -> tuple[list[str], list[pd.Series]]:
    """The column names and the columns."""
    with refusing_damage(source, "Parquet file"):
        metadata = pq.read_metadata(pa.BufferReader(content))
        # The sizes of single columns are not consulted: on a damaged file, pyarrow aborts the process there.
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        table_limits.check_shape(sum(abs(group.num_rows) for group in groups), metadata.num_columns, source)
        table_limits.check_unpacked_size(sum(group.total_byte_size for group in groups), source)
        schema = metadata.schema.to_arrow_schema()
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        if nested := [name for name in schema.names if name not in flat]:
            notes.append(f"Left out the lists or records in {listed(nested)}.")
        # A long text that is stored once may fill every row, so texts are measured before they are spread.
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=flat).read(flat if nested else None)
        table_limits.check_unpacked_size(sum(map(_spread_size, table.columns)), source)
        table.validate(full=True)
        names = tidy_names(table.column_names, notes)
        if decimals := [field.name for field in table.schema if pa.types.is_decimal(field.type)]:
            notes.append(f"Read fixed-point decimals as floating-point numbers in {listed(decimals)}.")
        return names, [_series(column) for column in table.columns]


def _spread_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return column.nbytes
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(each).as_py() or 0 for each in lengths)


def _series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # By way of text, it is the nearest float.
    return column.to_pandas().copy()
