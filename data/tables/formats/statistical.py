"""Tables from statistical packages: Stata, SAS and Weka's ARFF, through the readers of pandas and SciPy."""

import io
import math
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from gameable.data.files import decode
from gameable.data.tables import limits as table_limits
from gameable.data.tables.columns import quoted_list
from gameable.data.tables.formats.binary import refusing_damage
from gameable.data.tables.formats.numbers import Column

# What pandas makes of a zero in a SAS transport file.
_TRANSPORT_ZERO = 16.0**-65


def read_statistical(content: bytes, source: str, notes: list[str]) -> list[Column] | None:
    """The columns, or None if the file is in none of these formats."""
    for mark, (kind, reader) in _READERS.items():
        if re.match(mark, content):
            with refusing_damage(source, kind):
                return reader(content, source, notes)
    return None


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
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": ("Stata file", _stata),
    rb"\x00{12}\xc2\xea\x81\x60": ("SAS file", _sas),
    rb"HEADER RECORD\*{7}LIBRARY": ("SAS transport file", _sas_transport),
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s": ("ARFF file", _arff),
}
