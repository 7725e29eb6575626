import numpy as np
import pandas as pd
import pytest

from gameable.core.errors import InputError
from gameable.data.tables.columns import find_column, find_value
from gameable.data.tables.labels import read_labels


@pytest.mark.parametrize(
    ("columns", "typed", "found"),
    [(["Net  Income"], " net income", "Net  Income"), (["a", "A"], "A", "A"), ([0, 1], "1", 1)],
)
def test_find_column(columns, typed, found):
    assert find_column(columns, typed, "label") == found


@pytest.mark.parametrize(("typed", "cause"), [("repayd", "Did you mean 'repaid'"), ("aGe", "'age' or 'AGE'")])
def test_unknown_or_ambiguous_column(typed, cause):
    with pytest.raises(InputError, match=cause):
        find_column(["repaid", "age", "AGE"], typed, "label")


@pytest.mark.parametrize(
    ("values", "typed", "found"),
    [([1.0, 2.0, np.nan], "2", 2), (["F", "M"], "f ", "F"), ([True, False], "0", False)],
)
def test_find_value(values, typed, found):
    assert find_value(values, typed, "group") == found


def test_absent_value():
    with pytest.raises(InputError, match="does not occur"):
        find_value(["F", "M"], "X", "group")


@pytest.mark.parametrize(
    ("name", "values", "favorable"),
    [
        ("default", [0, 1], "0"),
        ("y", [1.0, 2.0], 1),
        ("y", [True, False], "true"),
        ("y", ["No", "Yes"], " no"),
        ("risk", ["good", "bad"], None),
        ("status", ["Fully Paid", "Charged Off"], None),
        ("Repaid?", ["yes", "no"], None),
        ("is_repaid", [1, 0], None),
    ],
)
def test_the_good_outcome(name, values, favorable):
    labels = read_labels(pd.Series(values, name=name), favorable)
    assert labels.qualified.tolist() == [True, False]
    assert labels.favorable == values[0]
    assert bool(labels.notes) == (favorable is None)


def test_spellings_are_merged_with_a_note():
    labels = read_labels(pd.Series(["Yes", "no", "yes "]), "yes")
    assert labels.qualified.tolist() == [True, False, True]
    assert "several spellings" in labels.notes[0]


@pytest.mark.parametrize(
    ("name", "values", "favorable", "cause"),
    [
        ("kredit", [0, 1], None, "--favorable"),
        ("default", ["yes", "no"], None, "--favorable"),
        ("repaid", [1, 2], None, "--favorable"),
        ("y", [0, 1], 2, "favorable value is 2"),
        ("y", [1, 1, None], 1, "stands for the other outcome"),
        ("y", [1, 1], 1, "holds only"),
        ("y", [0, 1, 2], 1, "3 different values"),
        ("y", [[0], [1]], 1, "lists"),
    ],
)
def test_labels_are_never_guessed(name, values, favorable, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(pd.Series(values, name=name), favorable)
