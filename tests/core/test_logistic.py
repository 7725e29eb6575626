"""The built-in logistic fit is scikit-learn's default one."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gameable.core.logistic import fit_logistic


@pytest.mark.parametrize(("rows", "features"), [(2, 1), (100, 1), (500, 8), (40_000, 3)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_it_equals_scikit_learn(rows, features, form):
    random = np.random.default_rng(rows)
    inputs = random.normal(size=(rows, features))
    score = inputs @ random.normal(size=features) + random.logistic(size=rows) * (rows > 100)
    good = score > np.quantile(score, 0.3)
    expected = LogisticRegression().fit(inputs, good)

    weights, intercept = fit_logistic(form(inputs), good)

    assert [*weights, intercept] == pytest.approx([*expected.coef_[0], *expected.intercept_], abs=1e-9)


def test_huge_scores_do_not_overflow():
    with np.errstate(over="raise", invalid="raise"):
        weights, intercept = fit_logistic(np.array([[-1e6], [-1.0], [1.0], [1e6]]), np.arange(4) > 1)

    assert weights[0] > 0
    assert abs(intercept) < weights[0]
