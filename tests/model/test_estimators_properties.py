"""Whatever the model, the limits and the people: moves are feasible, and the user's model decides."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from estimator_cases import assert_decided_by, loans, run, unfitted

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
KINDS = ["logistic", "forest", "boosting", "lightgbm"]


def random_features(table, rng):
    features = {"town": {"categorical": True}}
    for name, column in table.select_dtypes("number").items():
        feature = {
            "change": str(rng.choice(["both", "improve", "fake", "none"], p=[0.4, 0.2, 0.2, 0.2])),
            "direction": str(rng.choice(["any", "up", "down"], p=[0.6, 0.2, 0.2])),
            "integer": name in ("cards", "age"),
        }
        bounds = {"min": float(column.min()), "max": float(column.max())}
        features[name] = feature | {side: bound for side, bound in bounds.items() if rng.random() < 0.7}
    features["monthly income"] |= {"change": "both", "direction": "up"}  # so that someone moves
    return features


def assert_feasible(result, table, features):
    for name in table.select_dtypes("number"):
        feature, given = features[name], table[name].to_numpy(dtype=float)
        start, real, reported = (
            result.people[f"{each}_{name}"].to_numpy(dtype=float) for each in ("start", "real", "reported")
        )
        np.testing.assert_array_equal(start, given)
        if feature["change"] in ("fake", "none"):
            np.testing.assert_array_equal(real, start)
        if feature["change"] in ("improve", "none"):
            np.testing.assert_array_equal(reported, real)
        for before, after in ((start, real), (real, reported)):
            np.testing.assert_array_equal(np.isnan(after), np.isnan(given))
            assert not (after < feature.get("min", -np.inf)).any()
            assert not (after > feature.get("max", np.inf)).any()
            assert not (feature["direction"] == "up" and (after < before).any())
            assert not (feature["direction"] == "down" and (after > before).any())
            assert not (feature["integer"] and (after % 1 > 0).any())


@pytest.mark.parametrize("seed", range(16))
def test_no_move_breaks_a_limit_and_the_users_model_decides(seed):
    rng, kind = np.random.default_rng(seed), KINDS[seed % 4]
    table, repaid = loans(seed, 150, missing=rng.choice([0.0, 0.15]))
    good = int(rng.integers(2))
    outcomes = repaid if good else 1 - repaid
    model, features = unfitted(kind).fit(table, outcomes), random_features(table, rng)
    settings = {
        "cutoff": float(rng.choice([0.5, 0.5, 0.35, 0.7])),
        "imitator_share": 0.4,
        "imitation": rng.uniform(0.2, 1),
        "benefit": rng.uniform(2, 10),
        "feedback_noise": float(rng.choice([0.0, 0.2])),
        "margin": float(rng.choice([0.0, 0.1])),
        "norm": str(rng.choice(["l1", "l2"])),
        "cost_power": int(rng.integers(1, 3)),
        "know_decision": bool(rng.random() < 0.7),
        "rounds": int(rng.choice([1, 3])),
    }
    if kind != "logistic" and seed % 8 < 4:
        settings["explanation"] = "counterfactual"
    else:
        settings["perceiver_share"] = 0.3
    result = run(table, outcomes, model, good, features=features, **settings)

    moved = result.people["reported_monthly income"] > table["monthly income"]
    assert moved[result.people.role == "imitator"].any()
    assert_feasible(result, table, features)
    assert_decided_by(model, result, table, good, settings["cutoff"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("file", "separator", "label", "good"),
    [
        ("taiwan_default.csv.gz", ",", "default payment next month", 0),
        ("SouthGermanCredit.asc", " ", "kredit", 1),
    ],
)
def test_real_credit_tables(kind, file, separator, label, good):
    if not (DATA / file).exists():
        pytest.skip(f"{file} is not in ../shared/data")
    table = pd.read_csv(DATA / file, sep=separator, nrows=1000).drop(columns="ID", errors="ignore")
    outcomes = table.pop(label)
    model = unfitted(kind).fit(table, outcomes)
    result = run(table, outcomes, model, good, imitator_share=0.3)
    assert result.metrics.movers.item() > 0
    assert_decided_by(model, result, table, good)
