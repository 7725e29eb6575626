"""The response to a points table that scores ratios, against trying every report."""

import numpy as np
import pytest
from ratio_cards import cost_ratios, drawn_case

import gameable


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("monotone", "share"), [(True, 0.95), (False, 0.9)])
def test_movers_get_in_and_nearly_all_pay_the_least(whole, monotone, share):
    ratios = np.hstack([cost_ratios(*drawn_case(seed, whole=whole, monotone=monotone)) for seed in range(6)])
    assert len(ratios) > 200
    assert np.mean(ratios < 1.01) > share
    assert np.isfinite(ratios).mean() > 0.99
    assert not whole or min(ratios) == pytest.approx(1)


@pytest.mark.parametrize(
    "more",
    [
        {"features.savings.follows": "0.2 * income", "features.income.change": "both"},
        {"knockouts": ["dti > 0.6"]},
        {"features.income.check_rate": 0.05, "budget": 0.4},
        {"explanation": "reasons", "reasons": 2},
    ],
)
def test_nobody_who_is_shown_the_card_moves_in_vain(more):
    settings = drawn_case(0, whole=False, monotone=True)[0]
    people = gameable.run(**settings, **more).people
    assert (people.cost > 0).sum() > 10
    assert (people.accepted | people.caught)[people.cost > 0].all()


def test_a_persons_move_does_not_depend_on_the_others(monkeypatch):
    settings = drawn_case(2, whole=False, monotone=False)[0]
    together = gameable.run(**settings, seed=0).people
    monkeypatch.setattr("gameable.core.solvers.derived_bins._AT_ONCE", 3)
    assert gameable.run(**settings, seed=0).people.equals(together)
