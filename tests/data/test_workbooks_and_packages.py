"""Merged cells and formulas in workbooks, and the files of statistical packages."""

import io
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gameable.core.errors import InputError
from gameable.data.tables.reading import read_table_bytes

FRAME = pd.DataFrame(
    {"town": ["east", "east", "west"], "debt": [0.0, 1.5, np.nan], "repaid": ["yes", "no", np.nan]}
)


def read(content):
    return read_table_bytes(content, "people")


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def assert_is_frame(table):
    assert_frame_equal(table.frame.fillna(np.nan), FRAME, check_exact=True)


def test_merged_cells_hold_their_value_but_headings_do_not_spread():
    book = openpyxl.Workbook()
    rows = [["Loans"], ["town", "Figures"], [None, "debt", "income"], ["east", 1, 2], [None, 3]]
    for row in [*rows, ["Older loans:"], ["west", 5, 6], [None, None, 7]]:
        book.active.append(row)
    for cells in ("A1:C1", "A2:A3", "B2:C2", "A4:A5", "B5:C5", "A6:C6", "A7:A8"):
        book.active.merge_cells(cells)
    table = read(written(book.save))
    assert table.frame.fillna(-1).to_dict("list") == {
        "town": ["east", "east", "west", "west"],
        "debt": [1, 3, 5, -1],
        "income": [2, 3, 6, 7],
    }
    assert "merged" in " ".join(table.notes)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_never_calculated_refuse_only_their_column(engine):
    pytest.importorskip(engine)
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine=engine) as writer:
        pd.DataFrame({"About": ["=1+1"]}).to_excel(writer, sheet_name="About", index=False)
        rows = [[1, 0, "=A2"], [2, 0, "=A3"], ["Total", "=SUM(B2:B3)", None]]
        pd.DataFrame(rows, columns=[*"abc"]).to_excel(writer, index=False)
    table = read(buffer.getvalue())
    assert table.frame[["a", "b"]].to_dict("list") == {"a": [1, 2], "b": [0, 0]}
    assert list(table.refusals) == ["c"]
    assert "cell C2 in the column 'c' holds a formula" in table.refusals["c"]


def test_formulas_with_stored_results_may_be_zero():
    buffer = io.BytesIO()
    with pytest.importorskip("xlsxwriter").Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row in (1, 2):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}-1", None, row - 1)
    assert read(buffer.getvalue()).frame.b.tolist() == [0, 1]


def test_xls():
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("Loans")
    for row, cells in enumerate([[*FRAME], [None, 0, "yes"], [None, 1.5, "no"], ["west"]]):
        for column, cell in enumerate(cells):
            if cell is not None:
                sheet.write(row, column, cell)
    sheet.write_merge(1, 2, 0, 0, "east")
    assert_is_frame(read(written(book.save)))


def ods(*rows, repeated=1):
    def cell(value):
        if value is None:
            return "<table:covered-table-cell/>"
        if isinstance(value, str):
            span = ' table:number-rows-spanned="2" table:number-columns-spanned="0"' * (value == "east")
            text = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string"{span}>{text}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    start = f'<table:table-row table:number-rows-repeated="{repeated}">'
    body = "".join(f"{start}{''.join(map(cell, row))}</table:table-row>" for row in rows)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Loans">{body}</table:table>')
    return buffer.getvalue()


def test_ods():
    assert_is_frame(read(ods([*FRAME], ["east", 0, "yes"], [None, 1.5, "no"], ["west"])))
    with pytest.raises(InputError, match="limit"):
        read(ods([1, 2], repeated=10**9))


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata(version):
    table = read(written(FRAME.to_stata, write_index=False, version=version))
    assert_is_frame(table)
    assert table.as_written["repaid"].tolist() == ["yes", "no", ""]


def test_stata_value_labels_are_used_where_every_value_has_one():
    frame = pd.DataFrame({"sex": [1, 2, 1], "income": [5, 99, 7]})
    labels = {"sex": {1: "m", 2: "f"}, "income": {99: "refused"}}
    table = read(written(frame.to_stata, write_index=False, value_labels=labels))
    assert table.frame.to_dict("list") == {"sex": ["m", "f", "m"], "income": [5, 99, 7]}


def test_sas_transport_keeps_its_zeros_and_its_last_row():
    def header(kind, numbers="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{numbers}  ".encode()

    def padded(content):
        return content + b" " * (-len(content) % 80)

    date = b"01JAN24:00:00:00"
    system = b"9.4     Linux   " + b" " * 24 + date + padded(date)
    names = [
        struct.pack(
            ">hhhh8s40s8shhh2s8shhl52s",
            kind,
            0,
            8,
            at + 1,
            name.encode().ljust(8),
            *(b"", b"", 0, 0, 0, b"", b"", 0, 0),
            8 * at,
            b"",
        )
        for at, (name, kind) in enumerate(zip(FRAME, (2, 1, 2), strict=True))
    ]
    rows = [
        b"east    ",
        bytes(8),
        b"yes     east    \x41\x18",
        bytes(6),
        b"no      west    .",
        bytes(7),
        b" " * 8,
    ]
    parts = [
        header("LIBRARY") + b"SAS     SAS     SASLIB  " + system,
        header("MEMBER", "000000000000000001600000000140")
        + header("DSCRPTR")
        + b"SAS     LOANS   SASDATA "
        + system,
        header("NAMESTR", "0000000003" + "0" * 20) + padded(b"".join(names)),
        header("OBS") + padded(b"".join(rows)),
    ]
    assert_is_frame(read(b"".join(parts)))


def test_arff():
    names = "% Loans\n@RELATION loans\n@attribute town {east,west}\n@attribute debt real\n"
    names += "@attribute repaid {yes,no}\n"
    assert_is_frame(read(f"{names}@data\neast,0,yes\neast,1.5,no\nwest,?,?\n".encode()))


@pytest.mark.parametrize("remark", ["|held out", "Loans", "# exported, 2024"])
def test_a_remark_above_a_table_without_names(remark):
    table = read(f"{remark}\n1,5,x\n2,7,y\n3,9,y\n".encode())
    assert table.frame.to_dict("list") == {"column_1": [1, 2, 3], "column_2": [5, 7, 9], "column_3": [*"xyy"]}
    assert "1 title row" in table.notes[1]
