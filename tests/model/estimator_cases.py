"""Tables, models and checks that the tests of users' own classifiers share."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gameable


def loans(seed=0, count=300, missing=0.0):
    """Inputs, and 1 for those who repaid."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "monthly income": rng.lognormal(8, 0.4, count),
            "town": rng.choice(["North", "South", "West"], count),
            "debt": rng.beta(4, 6, count),
            "cards": rng.poisson(3, count),
            "age": rng.integers(18, 70, count),
        }
    )
    merit = table["monthly income"] / 900 - 8 * table.debt + 0.4 * table.cards + (table.town == "West")
    repaid = (merit + rng.logistic(size=count) > 1.8).astype(int)
    for name in ("town", "debt", "cards") if missing else ():
        table[name] = table[name].mask(rng.random(count) < missing)
    return table, repaid


def encoded(classifier):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    )
    return make_pipeline(encoder, classifier)


def unfitted(kind):
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier

        return encoded(LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1))
    return encoded(
        {
            "logistic": LogisticRegression(),
            "forest": RandomForestClassifier(10, min_samples_leaf=3, random_state=0),
            "boosting": HistGradientBoostingClassifier(max_iter=20, random_state=0),
        }[kind]
    )


def run(table, outcomes, learner, favorable=1, **settings):
    data = table.assign(outcome=outcomes)
    return gameable.run(data=data, label="outcome", favorable=favorable, learner=learner, seed=1, **settings)


def stage(result, name, table):
    """`table`, with its numbers as they are at the stage `start`, `real` or `reported`."""
    numeric = table.select_dtypes("number").columns
    return table.assign(**{column: result.people[f"{name}_{column}"].to_numpy() for column in numeric})


def assert_decided_by(model, result, table, good=1, cutoff=0.5):
    def verdicts(inputs):
        if cutoff == 0.5:
            return model.predict(inputs) == good
        return model.predict_proba(inputs)[:, list(model.classes_).index(good)] >= cutoff

    np.testing.assert_array_equal(result.people.accepted, verdicts(stage(result, "reported", table)))
    if len(result.metrics) == 1:
        np.testing.assert_array_equal(result.people.accepted_before, verdicts(table))
        gamed = result.people.accepted & ~verdicts(stage(result, "real", table))
        sliver = result.people.action == "improved"  # a fake under 1% of the move is no false report
        assert result.metrics.gamed.item() == (gamed & ~sliver).sum()
