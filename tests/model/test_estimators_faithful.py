"""The user is told whenever the simulated model is not quite theirs."""

import warnings

import numpy as np
import pytest
from estimator_cases import loans, run
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline

from gameable import InputError
from gameable.core.rules.black_box.copies import fitted_copy

TABLE, REPAID = loans()
INPUTS = TABLE[["debt", "cards"]]


def warned(model, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run(INPUTS, REPAID, model, **settings)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(("rows", "weights"), [(300, np.where(REPAID, 1, 8)), (40, None)])
def test_a_refit_that_changes_decisions_counts_them(rows, weights):
    model = LogisticRegression().fit(INPUTS[:rows], REPAID[:rows], sample_weight=weights)
    changed = (model.predict(INPUTS) != LogisticRegression().fit(INPUTS, REPAID).predict(INPUTS)).sum()
    assert f"changes {changed} of 300 decisions" in warned(model, rounds=2, retrain_every=1)
    assert not warned(model)


def test_a_faithful_refit_raises_no_alarm():
    assert not warned(LogisticRegression().fit(INPUTS, REPAID), rounds=2, retrain_every=1)


@pytest.mark.parametrize("around", [lambda model: model, make_pipeline])
def test_a_frozen_model_is_not_said_to_be_retrained(around):
    model = around(FrozenEstimator(LogisticRegression().fit(INPUTS, REPAID)))
    assert "FrozenEstimator, which retraining leaves" in warned(model, rounds=2, retrain_every=1)


@pytest.mark.parametrize("splitter", [StratifiedKFold(2, shuffle=True), ShuffleSplit(2)])
def test_a_shuffling_splitter_is_seeded_in_the_copy_only(splitter):
    model = make_pipeline(CalibratedClassifierCV(LogisticRegression(), cv=splitter))
    first, second = (fitted_copy(model, INPUTS, REPAID).predict_proba(INPUTS) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert splitter.random_state is None


class Drawn(LogisticRegression):
    def predict(self, table):
        return (np.random.default_rng(0).random(len(table)) < self.predict_proba(table)[:, 1]).astype(int)


@pytest.mark.parametrize("model", [Drawn(), Drawn().fit(INPUTS, REPAID)], ids=["unfitted", "fitted"])
def test_a_model_that_answers_at_random_is_refused(model):
    with pytest.raises(InputError, match="answers at random"):
        run(INPUTS, REPAID, model, benefit=0)
