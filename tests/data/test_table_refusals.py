"""What is ambiguous, damaged or too large is refused with its cause."""

import gzip
import io
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gameable.core.errors import InputError
from gameable.data.tables import limits as table_limits
from gameable.data.tables.reading import read_table_bytes, table_from_frame

NUMBERS = b"a,b\n" + b"".join(b"%d,x\n" % number for number in range(100))


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.csv", content)
    return buffer.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for cells in sheets:
        sheet = book.create_sheet()
        for address, value in cells.items():
            sheet[address] = value
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def use_all(table):
    table.require(table.frame)


SHEET = {"A1": "a", "B1": "b", "A2": 1, "B2": 2}
REFUSED = {
    "empty": (b" \n\n", "is empty"),
    "only names": (b"a,b\n", "no rows"),
    "no names": (b"id,sum\n1,5,x,1\n2,7,y,1\n", "no column names"),
    "duplicate names": (b"a,a \n1,2\n", "duplicate column names: 'a'"),
    "stray text": (NUMBERS + b"12O,x\n", "line 102: the column 'a' holds '12O'"),
    "stray text in a short table": (b"a,b\n1,x\nabout 2,y\n3,z\n", "line 3.*'about 2'"),
    "frequent unknown marker": (NUMBERS + b"withheld,x\n" * 40, "'withheld'.*40 such cells"),
    "infinity": (b"a,b\n1,2\n-inf,3\n", "line 3.*infinite"),
    "overflow": (b"a,b\n1,2\n1e999,3\n", "infinite"),
    "infinity in parquet": (pd.DataFrame({"a": [1, np.inf]}).to_parquet(), "row 2.*infinite"),
    "point of unknown meaning": (b"a;b\n1.234;x\n2.345;y\n", "line 2.*decimals or groups thousands"),
    "comma of unknown meaning": (b"a\tb\n1,234\tx\n2,345\ty\n", "decimals or groups thousands"),
    "two decimal marks": (b"a;b\n1.5;x\n2,5;y\n3.5;z\n", "line 3.*another decimal mark"),
    "two currencies": ("a,b\n$1,x\n€2,y\n".encode(), "mixes units"),
    "some percentages": (b"a,b\n5%,x\n0.1,y\n", "mixes units"),
    "long row": (NUMBERS + b"1,200,x\n", "line 102 has 3 cells"),
    "unquoted decimal commas": (b"id,b\n1,2,5\n2,3,5\n", "line 2 has 3 cells"),
    "short row among full ones": (b"a,b,c\n1,2,\n3,4\n5,6,7\n", "line 3 has fewer cells"),
    "short row between spaces": (b"a b c\n1 2 3\n4 5\n6 7 8\n", "line 3 has 2 cells"),
    "unclosed quote": (b'a,b\n1,"x\n2,y\n3,z\n', "line 2.*quotation mark"),
    "json": (b'[{"a": 1}]', "JSON"),
    "pickle": (pickle.dumps([1]), "pickle"),
    "xls": (b"\xd0\xcf\x11\xe0" + bytes(50), "damaged or unsupported workbook"),
    "locked workbook": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
    "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "an image"),
    "photo": (b"\xff\xd8\xff\xe0a\xc3\xa9b", "an image"),
    "pdf": (b"%PDF-1.7\n%\xe2\xe3\na\xc3\xa9b", "a PDF"),
    "spss": (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
    "r": (gzip.compress(b"RDX3\nX\n"), "R data"),
    "cut sas": (bytes(12) + b"\xc2\xea\x81\x60" + bytes(300), "SAS file"),
    "cut stata": (b"<stata_dta><header>", "Stata"),
    "arff with free text": (b"@relation a\n@attribute b string\n@data\nx\n", "ARFF"),
    "short row that shifts a cell": (
        b"a,b,c\n1,2,x\n3,y\n5,6,x\n7,8,y\n",
        "line 3 has fewer cells.*'y' under 'b'",
    ),
    "stray zero byte": (b"a,b\n1,\0\n2,3\n", "not a text file"),
    "cut gzip": (gzip.compress(NUMBERS)[:-9], "damaged"),
    "cut xlsx": (workbook(SHEET)[:-99], "damaged"),
    "cut parquet": (pd.DataFrame({"a": [1]}).to_parquet()[:-9], "damaged"),
    "empty zip": (zipped(), "empty archive"),
    "two tables in a zip": (zipped(train=NUMBERS, test=NUMBERS), "'train.csv', 'test.csv'"),
    "nested archives": (gzip.compress(zipped(a=zipped(b=zipped(c=NUMBERS)))), "within archives"),
    "two tables in a workbook": (workbook(SHEET, SHEET), "several sheets"),
    "formula without a result": (workbook({**SHEET, "B2": "=A2+1"}), "cell B2.*formula"),
    "cell in the far corner": (workbook({**SHEET, "XFD1048576": 1}), "limit of 2,000"),
    "vast sheet": (workbook({**SHEET, "ZZ1048576": 1}), "limit of 2 GB"),
    "too many columns": (b"a," * 2000 + b"a\n" + b"1," * 2000 + b"1\n", "limit of 2,000"),
    "too many rows": (b"a\n" + b"1\n" * 5_001_000, "limit of 5,000,000 rows"),
    "endless line": (b"a," * 3_000_000, "limit"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusal_names_the_file_and_the_cause(kind):
    content, cause = REFUSED[kind]
    with pytest.raises(InputError, match=f"^people.*{cause}"):
        use_all(read_table_bytes(content, "people"))


@pytest.mark.parametrize(
    "pack",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: zipped(a=text),
        lambda text: workbook({f"A{row}": f"{row}{text[:9000]}" for row in range(1, 50)}),
        lambda text: pd.DataFrame({"a": [text[:1000]] * 1000}).to_parquet(),
    ],
    ids=["gzip", "zip", "xlsx", "parquet"],
)
def test_unpacked_size_is_limited(pack, monkeypatch):
    content = pack("a,b\n" * 100_000)
    monkeypatch.setattr(table_limits, "MAX_BYTES", 100_000)
    assert len(content) < 100_000
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_table_bytes(content, "people")


def test_the_row_limit_is_exact(monkeypatch):
    monkeypatch.setattr(table_limits, "MAX_ROWS", 100)
    assert len(read_table_bytes(NUMBERS, "people").frame) == 100
    with pytest.raises(InputError, match="limit of 100 rows"):
        read_table_bytes(NUMBERS + b"1,x\n", "people")


def test_parquet_keeps_text_and_notes_decimals():
    content = pd.DataFrame({"code": ["01", "02"], "sum": [Decimal("0.10"), Decimal("2.35")]}).to_parquet()
    table = read_table_bytes(content, "people")
    assert table.frame.to_dict("list") == {"code": ["01", "02"], "sum": [0.1, 2.35]}
    assert "'sum'" in table.notes[0]


def test_a_frame_is_taken_as_it_is_and_never_changed():
    frame = pd.DataFrame({" a ": ["1", "NA"], 7: pd.array([1, None], dtype="Float64")}, index=[5, 5])
    before = frame.copy()
    table = table_from_frame(frame)
    assert_frame_equal(table.frame, before)
    table.frame.iloc[0, 1] = 9
    assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pd.DataFrame(), "no columns"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "duplicate"),
        (pd.DataFrame(np.zeros((1, 2001))), "limit"),
        (pd.DataFrame({"a": [np.inf]}), "infinite"),
        (pd.DataFrame({"a": [[1, 2], None]}), "lists or records"),
        ([[1]], "not list"),
    ],
)
def test_unusable_frames(frame, cause):
    with pytest.raises(InputError, match=cause):
        use_all(table_from_frame(frame))
