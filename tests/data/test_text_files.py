"""Reading bytes, text and TOML, and writing CSV."""

import csv
import io

import pandas as pd
import pytest

from gameable.core.errors import InputError
from gameable.data.files import decode, read_bytes
from gameable.data.folders import csv_text, write_csv
from gameable.data.toml_files import read_toml


@pytest.mark.parametrize(
    ("name", "cause"), [("peple.csv", "Did you mean 'people.csv'"), (".", "folder"), ("people.csv", "limit")]
)
def test_files_that_cannot_be_read(name, cause, tmp_path):
    (tmp_path / "people.csv").write_bytes(b"12345")
    with pytest.raises(InputError, match=cause):
        read_bytes(tmp_path / name, limit=4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings_and_line_endings(encoding):
    assert decode("Köln €\r\nb\rc".encode(encoding), "file")[0] == "Köln €\nb\nc"


def test_mixed_encodings_are_not_passed_off_as_utf_8():
    assert decode("Köln\n".encode() + "Köln".encode("cp1252"), "file") == ("KÃ¶ln\nKöln", "Windows-1252")


@pytest.mark.parametrize(
    "content", [b"a,b\n1,\x002\n", "a,b".encode("utf-16")[:-1], "a,b".encode("utf-16-le")]
)
def test_damaged_text_is_refused(content):
    with pytest.raises(InputError, match="damaged"):
        decode(content, "file")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("“repaid”", "repaid"),
        ("‘repaid’", "repaid"),
        ("True", True),
        ("\u00a0−1.5", -1.5),
        (r'"C:\new\table.csv"', r"C:\new\table.csv"),
        (r'"C:\\new\\table.csv"', r"C:\new\table.csv"),
        (r'"tables\new.csv"', r"tables\new.csv"),
        (r'"a\tb"', "a\tb"),
        ('"True “so” − 1"  # it’s “fine”', "True “so” − 1"),
    ],
)
def test_toml_slips_with_one_meaning(written, value, tmp_path):
    (tmp_path / "s.toml").write_bytes(f"key = {written}\r\n".encode("utf-8-sig"))
    assert read_toml(tmp_path / "s.toml") == {"key": value}


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("b = 0,5", "decimal point"),
        ("b = 50%", "fraction"),
        ("b = repaid", "double quotes"),
        ("b =", "Give a value"),
        ("a = 2", "set twice"),
        ("b: 2", "name = value"),
    ],
)
def test_toml_errors_name_the_line_and_the_remedy(line, hint, tmp_path):
    (tmp_path / "s.toml").write_text(f"a = 1\n{line}\n")
    with pytest.raises(InputError, match=f"line 2.*{hint}"):
        read_toml(tmp_path / "s.toml")


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1"])
def test_formulas_stay_text_in_names_and_cells(formula):
    frame = pd.DataFrame({formula: pd.Categorical([formula])})
    assert list(csv.reader(io.StringIO(csv_text(frame)))) == [[f"'{formula}"]] * 2
    assert frame.iloc[0, 0] == formula


def test_numbers_and_plain_text_are_written_as_they_are(tmp_path):
    write_csv(pd.DataFrame({"a": [-0.1, None], "b": ["-2", "<script>é"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode() == "a,b\n-0.1,-2\n,<script>é\n"
