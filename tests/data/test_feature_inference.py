import numpy as np
import pandas as pd
import pytest

from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.data.tables.inference import infer_features

ROWS = np.arange(40)
AMOUNTS = ROWS * 37 % 101 + 18


def inferred(name, values):
    return infer_features(pd.DataFrame({name: values, "debt": ROWS / 3, "repaid": ROWS % 2}), "repaid")


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", ROWS + 1, "numbers the rows"),
        ("customerID", AMOUNTS, "identifier"),
        ("Unnamed: 0", AMOUNTS, "unnamed index"),
        ("name", [f"person {row}" for row in ROWS], "free text"),
        ("opened", pd.date_range("2024-01-01", periods=40), "dates"),
        ("opened", ["31/01/2024", "01/02/2024"] * 20, "dates"),
        ("country", "DE", "one value"),
        ("remark", np.nan, "empty"),
        ("tags", [[row] for row in ROWS], "lists"),
    ],
)
def test_columns_that_are_not_inputs(name, values, reason):
    assert reason in inferred(name, values).left_out[name]


@pytest.mark.parametrize(
    ("name", "values", "categorical"),
    [
        ("AGE_YEARS", AMOUNTS, False),
        ("alter", AMOUNTS, False),
        ("owner", ROWS % 2, False),
        ("purpose", ROWS % 4 + 1, False),
        ("city", ["a", "b"] * 20, True),
        ("owner", ROWS % 2 == 0, True),
    ],
)
def test_fixed_columns(name, values, categorical):
    feature = inferred(name, values).features[name]
    assert (feature.change, feature.categorical) == ("none", categorical)


@pytest.mark.parametrize("name", ["mortgage", "number of loans", "amount paid"])
def test_quantities_move_within_their_range(name):
    values = np.where(ROWS == 5, np.nan, AMOUNTS)
    expected = Feature(min=np.nanmin(values), max=np.nanmax(values), integer=True)
    assert inferred(name, values).features[name] == expected


def test_the_label_and_the_group_are_left_out():
    frame = pd.DataFrame({"debt": ROWS / 3, "region": ROWS % 3, "repaid": ROWS % 2})
    inference = infer_features(frame, "repaid", ["region"])
    assert list(inference.features) == list(inference.reasons) == ["debt"]
    assert list(inference.left_out) == ["region", "repaid"]


def test_a_table_without_inputs():
    with pytest.raises(InputError, match="No column can serve"):
        infer_features(pd.DataFrame({"id": ROWS, "repaid": ROWS % 2}), "repaid")
