"""Every ordinary way of saving a table reads like the clean file."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gameable.data.tables.reading import read_table, read_table_bytes

CLEAN = """\
id,annual income,debt,city,owner,repaid
11,52000,1200.5,Köln,True,yes
12,900,-30.25,New York,False,no
13,1250000,,"Paris, TX",True,yes
14,48100,0.125,,False,no
15,7300,15000.75,Köln,True,yes
"""
FRAME = pd.read_csv(io.StringIO(CLEAN))
LINES = CLEAN.splitlines(keepends=True)
REAL_DATA = Path(__file__).parents[3] / "shared" / "data"


def saved(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def formatted(style, **options):
    columns = {name: FRAME[name].map(style, na_action="ignore") for name in ("annual income", "debt")}
    return saved(FRAME.assign(**columns), **options)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(frame=FRAME, cover=None, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        if cover is not None:
            cover.to_excel(writer, sheet_name="About", index=False)
        frame.to_excel(writer, **{"index": False, **options})
    return buffer.getvalue()


def read(content):
    return read_table_bytes(content.encode() if isinstance(content, str) else content, "people")


SAME_WITHOUT_NOTES = {
    "clean": CLEAN,
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "pipes": saved(sep="|"),
    "spaces": saved(sep=" "),
    "separator hint": "sep=;\n" + saved(sep=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "spaces around quotes": saved(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "blank lines around": "\n\n" + CLEAN + "\n\n",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": saved(sep="\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip from macOS": zipped({"a/people.csv": CLEAN, "__MACOSX/a/._people.csv": "x"}),
    "xlsx": workbook(),
    "zipped xlsx": zipped({"people.xlsx": workbook()}),
    "parquet": FRAME.to_parquet(),
}
SAME_WITH_NOTE = {
    "windows-1252": (CLEAN.encode("cp1252"), "Windows-1252"),
    "separate accents": (unicodedata.normalize("NFD", CLEAN), "accents"),
    "decimal comma": (saved(sep=";", decimal=","), "decimal mark"),
    "quoted decimal comma": (saved(decimal=","), "decimal mark"),
    "decimal comma between spaces": (saved(sep=" ", decimal=","), "decimal mark"),
    "thousands commas": (formatted("{:,}".format), "comma as a thousands mark"),
    "thousands points": (formatted(german, sep=";"), "point as a thousands mark"),
    "thousands spaces": (formatted(lambda x: f"{x:,}".replace(",", "\u202f")), "formatted"),
    "thousands apostrophes": (formatted(lambda x: f"{x:,}".replace(",", "'")), "formatted"),
    "currency": (formatted("${:,}".format), "$ sign"),
    "currency after": (formatted(lambda x: f"{german(x)} €", sep=";"), "€ sign"),
    "negatives in brackets": (CLEAN.replace("-30.25", "(30.25)"), "formatted"),
    "typeset minus": (CLEAN.replace("-30.25", "−30.25"), "formatted"),
    "title rows": ("Loans, by applicant\nExported on 1 May\n\n" + CLEAN, "2 title rows"),
    "padded title rows": ("Loans,,,,,\nYear,2024,,,,\n,,,,,\n" + CLEAN, "2 title rows"),
    "wide comment on top": ("# a, b, c, d, e, f\n" + CLEAN, "title row"),
    "two tiers of names": (",X1,X2,X3,X4,Y\n" + CLEAN, "title row"),
    "unit row": ("".join([LINES[0], ",EUR,[EUR],-,,\n", *LINES[1:]]), "unit row"),
    "empty rows": ("".join([*LINES[:2], "\n", ",,,,,\n", "  \n", *LINES[2:]]), "3 empty rows"),
    "comment row": ("".join([*LINES[:3], "# page 2\n", *LINES[3:]]), "comment"),
    "repeated header": ("".join([*LINES[:3], LINES[0], *LINES[3:]]), "repeated header"),
    "section line": ("".join([*LINES[:3], "\nOlder loans follow\n", *LINES[3:]]), "heading"),
    "padded section lines": (
        "".join([LINES[0], "New,,,,,\n", *LINES[1:3], "Old,,,,,\n", *LINES[3:]]),
        "2 headings",
    ),
    "section with its own names": ("".join([*LINES[:3], "Old\n", LINES[0], *LINES[3:]]), "heading"),
    "section line between spaces": (saved(sep=" ").replace("\n14", "\n\nOlder loans\n14"), "heading"),
    "subtotal": ("".join([*LINES[:3], "Subtotal,52900,1170.25,,,\n", *LINES[3:]]), "subtotal"),
    "total row": (CLEAN + "Total,1358300,16171.125,,,\n", "total"),
    "closing remark": (CLEAN + "\nSource: the bank\n", "remark"),
    "spaces in names": (CLEAN.replace("debt,city", " debt\u00a0,city "), "'debt', 'city'"),
    "spaces in cells": (CLEAN.replace("yes", " yes ").replace("900", " 900"), "stray spaces"),
    "trailing separators": (CLEAN.replace("\n", ",\n"), "empty column"),
    "unnamed index": (saved(index=True), "unnamed index"),
    "index saved twice": (saved(pd.read_csv(io.StringIO(saved(index=True))), index=True), "unnamed index"),
    "row names from R": (saved(index=True, index_label=False, sep=" "), "unnamed index"),
    "zip with a readme": (zipped({"README.txt": "Hello", "people.csv": CLEAN}), "'people.csv'"),
    "xlsx with an index": (workbook(index=True), "unnamed index"),
    "xlsx away from the corner": (workbook(startrow=3, startcol=2), "2 empty columns"),
    "xlsx with a cover": (workbook(cover=pd.DataFrame({"Loans": ["2024"]})), "not 'About'"),
    "xlsx with numbers as text": (
        workbook(pd.read_csv(io.StringIO(formatted(german)), dtype=str)),
        "thousands mark",
    ),
    "parquet with lists": (FRAME.assign(tags=[[1]] * 5).to_parquet(), "lists or records in 'tags'"),
    "parquet with an index": (FRAME.set_axis([4, 9, 2, 7, 1]).to_parquet(), "unnamed index"),
    **{f"missing as {mark}": (saved(na_rep=mark), "as missing") for mark in ("NA", "null", "?", "#N/A")},
    **{
        f"missing number as {mark}": (CLEAN.replace("0000,,", f"0000,{mark},"), f"{mark!r} as missing")
        for mark in ("-", ".", "Unknown", "NAN")
    },
}


@pytest.mark.parametrize("kind", SAME_WITHOUT_NOTES)
def test_another_container_needs_no_decision(kind):
    table = read(SAME_WITHOUT_NOTES[kind])
    assert_frame_equal(table.frame.fillna(np.nan), FRAME, check_exact=True)
    assert table.notes == ()


@pytest.mark.parametrize("kind", SAME_WITH_NOTE)
def test_a_variation_reads_like_the_clean_file_and_is_noted(kind):
    content, noted = SAME_WITH_NOTE[kind]
    table = read(content)
    assert_frame_equal(table.frame.fillna(np.nan), FRAME, check_exact=True)
    assert noted in " ".join(table.notes)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,2.0\n3,4.0\n",
        "a,b\n1e3,+2\n2e3,-4\n",
        "a,b\nTrue,\n,1\nFalse,\n",
        "a,b\n1,\n2,\n",
        "a,b\n9007199254740993,18446744073709551615\n1,2\n",
        "a,b\n1.234,x\n2.500,y\n7,z\n",
        "a,b\n0x10,1_000\n0x11,2_000\n",
        "a,b\n2024-01-31,36 months\n2024-02-01,60 months\n",
        "a,b\n0,none\n1,unknown\n2,-\n3+,None\n",
        "a\n1\n2\n",
        "0,1,2\n5,6,7\n8,9,3\n",
        "region,2019,2021\nnorth,6,7\nsouth,9,3\n",
        'a,b\n"two\nlines",1\n"say ""hi""",2\n',
        "first name,last name\nAnn Marie,Lee\nBo,Van Dam\n",
        "<script>,=1+1,$x_{$\n1,2,3\n",
        "a,b,c,d\n" + "2024-01-01 10:00,1\n2024-01-01 10:00,1,2\n2024-01-01 10:00,1,2,3\n" * 9,
    ],
)
def test_clean_csv_reads_as_in_pandas(text):
    assert_frame_equal(read(text).frame, pd.read_csv(io.StringIO(text)), check_exact=True)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_floats_round_trip_exactly(options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-300, 300, (500, 2)), columns=[*"ab"]
    )
    assert_frame_equal(read(saved(frame, **options)).frame, frame, check_exact=True)


def test_aligned_columns():
    table = read("  age   income\n   31    900.5\n    7  12000.0\n")
    assert table.frame.to_dict("list") == {"age": [31, 7], "income": [900.5, 12000.0]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a;b\n1.234;0,5\n2.345;1\n", [1234, 2345]),
        ("a;b\n1.234;0.5\n2.345;1\n", [1.234, 2.345]),
        ("a;b\n1,234;0,5\n2,345;1\n", [1.234, 2.345]),
        ("a;b\n1.200;x\n950;y\n", [1200, 950]),
        ('a,b\n"1,234",x\n"12,34,567",y\n', [1234, 1234567]),
        ("a,b\n1.1%,x\n50 %,y\n", [0.011, 0.5]),
        ("a,b\n007,x\n010,y\n", [7, 10]),
    ],
)
def test_number_formats(text, values):
    assert read(text).frame["a"].tolist() == values


def test_a_workbooks_own_numbers_are_never_thousands():
    frame = pd.DataFrame({"a": [1.234, 2.345], "b": ["0,5", "1,5"]})
    assert read(workbook(frame)).frame.to_dict("list") == {"a": [1.234, 2.345], "b": [0.5, 1.5]}


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+"],
        [*map(str, range(60)), *(f"PC {number}" for number in range(20))],
        ["123456789012345678901", "123456789012345678902"],
    ],
)
def test_numbers_kept_as_text_are_noted(cells):
    table = read("a,b\n" + "".join(f"{cell},x\n" for cell in cells))
    assert table.frame["a"].tolist() == cells
    assert "as text" in table.notes[0]


@pytest.mark.parametrize("row", ["Bo,5", "Bo", "Bo Lee"])
def test_rows_without_their_empty_last_cells(row):
    table = read(f"a,b,c\nAl,2,3\n{row}\nCy,7,8\n")
    assert table.frame["c"].isna().tolist() == [False, True, False]
    assert "line 3" in table.notes[0]


def test_a_person_with_only_a_first_cell_is_no_heading():
    assert len(read("repaid,a,b,c\nyes,1,2,3\nno,4,5,6\nyes,,,\nno,7,8,9\n").frame) == 4


def test_an_unnamed_column_of_data_is_kept():
    table = read("a,,c\n1,5,x\n2,5,y\n")
    assert list(table.frame) == ["a", "Unnamed: 1", "c"]
    assert "no name" in table.notes[0]


@pytest.mark.parametrize("kind", ["clean", "parquet", "xlsx"])
def test_the_frame_can_be_changed_in_place(kind):
    frame = read(SAME_WITHOUT_NOTES[kind]).frame
    frame.loc[0, ["id", "debt"]] = 1
    assert frame.loc[0, "debt"] == 1


def test_the_content_tells_the_format(tmp_path):
    (tmp_path / "people.csv").write_bytes(workbook())
    assert_frame_equal(read_table(tmp_path / "people.csv").frame, FRAME)


@pytest.mark.parametrize(
    ("name", "separator"), [("taiwan_default.csv.gz", ","), ("SouthGermanCredit.asc", " ")]
)
def test_real_credit_data(name, separator):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"{name} is not distributed with the project")
    table = read_table(REAL_DATA / name)
    assert_frame_equal(table.frame, pd.read_csv(REAL_DATA / name, sep=separator), check_exact=True)
    assert table.notes == ()
