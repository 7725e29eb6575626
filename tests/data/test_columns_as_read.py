"""Columns that cannot be typed, words for no value, and the cells that a user's model has met."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from gameable.core.errors import InputError
from gameable.data.tables.reading import read_table_bytes, table_from_frame
from gameable.data.tables.stored import read_stored_table, store_table

RATES = "id,rate,town\n1,Exempt,east\n2,6.5,Exempt\n3,7.25,west\n4,8,east\n"


def read(text, *words):
    return read_table_bytes(text.encode(), "people", words)


def stored(table, folder):
    assert store_table(table, folder / "data.parquet")
    return read_stored_table(folder / "data.parquet")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "Exempt", "3"], "line 3.*'Exempt'.*missing_values"),
        (["$1", "€2", "$3"], "mixes units"),
        (["1.5", "2,5", "3.5"], "another decimal mark"),
        (["1", "inf", "3"], "infinite"),
    ],
)
def test_a_column_is_refused_only_if_it_is_used(cells, cause, tmp_path):
    table = read("a;b\n" + "".join(f"7;{cell}\n" for cell in cells))
    assert table.frame.to_dict("list") == {"a": [7, 7, 7], "b": cells}
    table.require(["a"])
    assert not table.select(["a"]).refusals
    for each in (table, stored(table, tmp_path)):
        with pytest.raises(InputError, match=cause):
            each.require(["a", "b"])


def test_twin_columns():
    table = read("a,b,a,b,c\n1,2,1,3,x\n4,5,4,6,y\n")
    assert table.frame.to_dict("list") == {"a": [1, 4], "b": [2, 5], "b.1": [3, 6], "c": ["x", "y"]}
    assert list(table.refusals) == ["b", "b.1"]
    assert "copy of the first" in table.notes[0]


@pytest.mark.parametrize(
    "reader",
    [
        lambda words: read(RATES, *words),
        lambda words: read(RATES).with_missing(words),
        lambda words: table_from_frame(pd.read_csv(io.StringIO(RATES)), words),
        lambda words: read_table_bytes(pd.read_csv(io.StringIO(RATES)).to_parquet(), "people", words),
    ],
    ids=["csv", "afterwards", "frame", "parquet"],
)
def test_words_and_numbers_for_no_value(reader):
    table = reader([" exempt", 4])
    assert_frame_equal(table.frame.fillna(np.nan), pd.read_csv(io.StringIO(RATES), na_values=["Exempt", 4]))
    assert not table.refusals
    assert "'Exempt' as missing" in " ".join(table.notes)
    assert {name: list(each) for name, each in table.as_written.items()} == {
        "town": ["east", "Exempt", "west", "east"]
    }


@pytest.mark.parametrize("kind", [object, "string", "category", pd.ArrowDtype(pa.string())])
def test_a_word_for_no_value_in_any_kind_of_text(kind):
    frame = pd.DataFrame({"rate": ["1.5", "Exempt", None]}, index=[7, 7, 2], dtype=kind)
    expected = pd.Series([1.5, np.nan, np.nan], [7, 7, 2], name="rate")
    assert_series_equal(table_from_frame(frame, "Exempt").frame.rate, expected)
    assert frame.rate.iloc[1] == "Exempt"


def test_a_word_for_no_value_among_decimal_commas():
    assert read("a;b\n1,5;x\nkeine;y\n2,25;z\n", "keine").frame.a.dropna().tolist() == [1.5, 2.25]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_words_that_are_named_later_leave_the_files_decimal_mark(separator):
    text = "rate;income\n1,5;1.234\n2,25;keine\n3,5;2.345\n".replace(";", separator)
    for table in (read(text, "keine"), read(text).with_missing(["keine"])):
        assert table.frame.income.dropna().tolist() == [1234, 2345]


@pytest.mark.parametrize(
    "cells",
    [
        [" east", "west ", "east"],
        ["?", "n/a", "west"],
        [" NA", " ", "x"],
        ["Ko\u0308ln", "a", "b"],
        [" True", "False", ""],
    ],
)
def test_tidied_text_is_kept_as_pandas_reads_it(cells, tmp_path):
    text = "id,town,clean\n" + "".join(f" {row},{cell},x\n\n" for row, cell in enumerate(cells))
    table = read(text)
    for each in (table, stored(table, tmp_path)):
        assert list(each.as_written) == ["town"]
        assert_series_equal(each.as_written["town"], pd.read_csv(io.StringIO(text)).town)
        assert each.frame.town.equals(table.frame.town)


@pytest.mark.parametrize("ordered", [False, True])
def test_parquet_categories_stay_categories(ordered, tmp_path):
    frame = pd.DataFrame(
        {"grade": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered), "text": [*"xyz"]}
    )
    table = read_table_bytes(frame.to_parquet(), "people")
    assert_frame_equal(table.frame, frame)
    assert_series_equal(stored(table, tmp_path).frame.grade, frame.grade)


@pytest.mark.parametrize(
    "kind",
    [
        "string[python]",
        "string[pyarrow]",
        *map(pd.ArrowDtype, [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]),
    ],
)
def test_every_kind_of_text_is_stored(kind, tmp_path):
    frame = pd.DataFrame({"n": [1, None, 3], "yes": [True, None, False]}).convert_dtypes(
        dtype_backend="pyarrow"
    )
    frame["town"] = pd.Series(["a", None, "b"], dtype=kind)
    assert_frame_equal(stored(table_from_frame(frame), tmp_path).frame, frame, check_column_type=False)
