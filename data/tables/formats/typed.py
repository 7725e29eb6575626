"""Formats that state their columns' types: Parquet, Stata, SAS and Weka's ARFF."""

import io
import math
import re
from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gameable.data.files import decode
from gameable.data.tables import limits as table_limits
from gameable.data.tables.columns import quoted_list
from gameable.data.tables.formats.binary import refusing_damage
from gameable.data.tables.formats.column_types import Column
from gameable.data.tables.formats.grids import tidy_names

# What pandas makes of a zero in a SAS transport file.
_TRANSPORT_ZERO = 16.0**-65


def read_typed(content: bytes, source: str, notes: list[str]) -> list[Column] | None:
    """The columns, or None if the file is in none of these formats."""
    for mark, (kind, reader) in _READERS.items():
        if re.match(mark, content):
            with refusing_damage(source, kind):
                return reader(content, source, notes)
    return None


def _parquet(content: bytes, source: str, notes: list[str]) -> list[Column]:
    metadata = pq.read_metadata(pa.BufferReader(content))
    # The sizes of single columns are not consulted: on a damaged file, pyarrow aborts the process there.
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    table_limits.check_shape(sum(abs(group.num_rows) for group in groups), metadata.num_columns, source)
    table_limits.check_unpacked_size(sum(group.total_byte_size for group in groups), source)
    schema = metadata.schema.to_arrow_schema()
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    if nested := [name for name in schema.names if name not in flat]:
        notes.append(f"Left out the lists or records in {quoted_list(nested)}.")
    categories = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    plain = [name for name in flat if name not in categories]
    # A long text that is stored once may fill every row, so texts are measured before they are spread.
    table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=plain).read(flat if nested else None)
    table_limits.check_unpacked_size(sum(map(_spread_size, table.columns)), source)
    table.validate(full=True)
    names = tidy_names(table.column_names, notes)
    if decimals := [field.name for field in table.schema if pa.types.is_decimal(field.type)]:
        notes.append(f"Read fixed-point decimals as floating-point numbers in {quoted_list(decimals)}.")
    triples = zip(names, table.column_names, table.columns, strict=True)
    return [Column(name, _series(cells, as_category=own in categories)) for name, own, cells in triples]


def _spread_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return column.nbytes
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(each).as_py() or 0 for each in lengths)


def _series(column: pa.ChunkedArray, *, as_category: bool) -> pd.Series:
    if pa.types.is_dictionary(column.type) and not as_category:
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # By way of text, it is the nearest float.
    return column.to_pandas().copy()


def _stata(content: bytes, source: str, notes: list[str]) -> list[Column]:
    with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        labels = reader.value_labels().values()
    repeats = any(len(set(each.values())) < len(each) for each in labels)
    numbers = pd.read_stata(io.BytesIO(content), convert_categoricals=False, preserve_dtypes=False)
    labelled = pd.read_stata(io.BytesIO(content)) if labels and not repeats else numbers
    if repeats:
        notes.append("Read the codes and not their value labels, because some codes share a label.")
    columns = []
    for name, column in labelled.items():
        if not isinstance(column.dtype, pd.CategoricalDtype):
            columns.append(_column(name, numbers[name]))
        elif all(isinstance(each, str) for each in column.cat.categories):
            columns.append(Column(name, column))
        else:
            notes.append(f"Read the numbers in {quoted_list([name])}, as only some have a value label.")
            columns.append(Column(name, numbers[name]))
    return columns


def _sas(content: bytes, source: str, notes: list[str]) -> list[Column]:
    reader: Any = pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding="infer", iterator=True)
    with reader:
        table_limits.check_shape(reader.row_count, reader.column_count, source)
        table_limits.check_unpacked_size(reader.row_count * reader.row_length, source)
        return [_column(*pair) for pair in reader.read().items()]


def _sas_transport(content: bytes, source: str, notes: list[str]) -> list[Column]:
    if content.count(b"HEADER RECORD*******MEMBER  HEADER RECORD") > 1:
        raise ValueError("it holds several tables")
    reader: Any = pd.read_sas(io.BytesIO(content), format="xport", encoding="latin-1", iterator=True)
    with reader:
        # pandas takes blank text in the last rows for the padding that ends the file, and loses those rows.
        reader.nobs = math.ceil((len(content.rstrip(b" ")) - reader.record_start) / reader.record_length)
        frame = reader.read()
    return [_column(name, column.mask(column == _TRANSPORT_ZERO, 0.0)) for name, column in frame.items()]


def _arff(content: bytes, source: str, notes: list[str]) -> list[Column]:
    from scipy.io.arff import loadarff

    rows, _ = loadarff(io.StringIO(decode(content, source)[0]))
    cells = {name: rows[name] for name in rows.dtype.names}
    return [
        _column(name, pd.Series(each.astype(str) if each.dtype.kind == "S" else each), blank="?")
        for name, each in cells.items()
    ]


def _column(name: Any, values: pd.Series, blank: str = "") -> Column:
    """With the text that stands for no value in this format as missing."""
    if values.dtype.kind == "O" and (missing := values == blank).any():
        return Column(name, values.mask(missing), as_written=values)
    return Column(name, values)


_READERS: dict[bytes, tuple[str, Callable[[bytes, str, list[str]], list[Column]]]] = {
    rb"PAR1(\x15|(?s:.*)PAR1\Z)": ("Parquet file", _parquet),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": ("Stata file", _stata),
    rb"\x00{12}\xc2\xea\x81\x60": ("SAS file", _sas),
    rb"HEADER RECORD\*{7}LIBRARY": ("SAS transport file", _sas_transport),
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s": ("ARFF file", _arff),
}
