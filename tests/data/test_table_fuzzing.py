"""Whatever the reader is given, it gives a table or an InputError."""

import gzip
import io
import zipfile

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from gameable.core.errors import InputError
from gameable.data.tables.reading import read_table_bytes

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

FRAME = pd.DataFrame({"a": [1, 2, 3], "b": [0.5, None, 2.5], "c": ["x", "y", None]})
CELLS = st.sampled_from(
    [
        *("", " ", "a", "b c", "é", "NA", "-", "?", "True", "Total", "# x", '"', '"x,y"', "\n", "\r", "\0"),
        *("0", "1", "-2", "+3", "007", "1.5", "1,5", "1.234", "1,234", "1 000", "1e5", "1e999", "inf", "."),
        *("5%", "1e2%", "$4", "(4)", "4-", "--4", "9" * 25, "nan", "٣", "3+", ",5", "5,", "Unnamed: 0"),
    ]
)
GRIDS = st.integers(1, 4).flatmap(lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width)))
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), min_size=1, max_size=3)


def workbook():
    buffer = io.BytesIO()
    FRAME.to_excel(buffer, index=False)
    return buffer.getvalue()


WORKBOOK = workbook()


def edited(content, edits):
    changed = bytearray(content)
    for position, byte in edits:
        changed[position % len(changed)] = byte
    return bytes(changed)


def assert_reads_or_refuses(content):
    try:
        table = read_table_bytes(content, "people")
    except InputError as error:
        outcome_is_sound = str(error).startswith("people")
    else:
        outcome_is_sound = not table.frame.empty and table.frame.columns.is_unique
    assert outcome_is_sound


@quick
@given(st.binary(max_size=60) | st.text(' \t\n,;"1a.-', max_size=40).map(str.encode))
def test_any_bytes(content):
    assert_reads_or_refuses(content)


@quick
@given(GRIDS, st.sampled_from(",;\t| "), st.booleans())
def test_any_grid_of_awkward_cells(rows, separator, named):
    header = [[*"wxyz"[: len(rows[0])]]] if named and rows else []
    assert_reads_or_refuses("\n".join(separator.join(row) for row in header + rows).encode())


@quick
@given(st.sampled_from([FRAME.to_parquet(), WORKBOOK, gzip.compress(b"a,b\n1,2\n", mtime=0)]), EDITS)
def test_damaged_binary_files(content, edits):
    assert_reads_or_refuses(edited(content, edits))


@quick
@given(EDITS)
def test_damaged_sheets(edits):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(WORKBOOK)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, edited(source.read(name), edits) if "sheet1" in name else source.read(name))
    assert_reads_or_refuses(buffer.getvalue())


@quick
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.floats(allow_infinity=False),
            st.sampled_from(["x", "a b", "a,b", "a;b", "a|b", 'a "b"', "a\nb", "a\tb"]),
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t|"),
)
def test_what_pandas_saves_comes_back(rows, separator):
    frame = pd.DataFrame([*rows, (1, 0.5, "x")], columns=["whole number", "real", "text"])
    content = frame.to_csv(index=False, sep=separator).encode()
    assert_frame_equal(read_table_bytes(content, "people").frame, frame, check_exact=True)
