"""Numbers from outside the code: twelve solved responses, Example 1, and Prelec's weights."""

from decimal import Decimal, localcontext
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pytest
from scorecards import respond

import gameable
from gameable.core.beliefs.bias import prelec_weights


class Case(NamedTuple):
    """A response to the threshold 10 with a budget of 2, cross-checked with SLSQP."""

    weights: tuple
    start: tuple
    perceived: tuple
    rational_end: tuple
    biased_end: tuple
    region: int
    rational_accepted: bool
    biased_accepted: bool
    gamma: float = 0.5
    budget_on: str = "distance"


SKEWED = 0.6235160783, 0.3764839217
# fmt: off
CASES = [
    Case((0.8, 0.2), (7, 17), SKEWED, (8.1764705882, 17.2941176471), (7, 17), 1, True, False),
    Case((0.8, 0.2), (6, 15), SKEWED, (6, 15), (6.7188715595, 15.4340603128), 2, False, False),
    Case((0.8, 0.2), (8, 11), SKEWED,
         (9.6470588235, 11.4117647059), (9.0231632232, 11.6177940173), 3, True, False),
    Case((0.8, 0.2), (10, 8), SKEWED,
         (10.4705882353, 8.1176470588), (10.8849699246, 8.5343518145), 4, True, True),
    Case((0.8, 0.2), (12, 5), SKEWED, (12, 5), (12.7467766259, 5.4509096118), 5, True, True),
    Case((0.8, 0.2), (11, 4), SKEWED, (11.4705882353, 4.1176470588), (11, 4), 6, True, False),
    Case((0.8, 0.2), (12, 12), SKEWED, (12, 12), (12, 12), 0, True, True),
    Case((0.8, 0.2), (5, 5), SKEWED, (5, 5), (5, 5), 0, False, False),
    Case((0.2, 0.8), (9.5, 9), SKEWED[::-1],
         (9.7647058824, 10.0588235294), (10.0760729159, 9.9540665739), 3, True, False),
    Case((0.5, 0.5), (10, 8), (0.5, 0.5), (11, 9), (11, 9), 4, True, True),
    Case((0.5, 0, 0.5), (9, 3, 9), (0.5, 0, 0.5), (10, 3, 10), (10, 3, 10), 4, True, True, gamma=1),
    Case((0.8, 0.2), (7.8, 8.5), SKEWED, (7.8, 8.5), (10.0759404474, 9.8742307779), 2, False, True,
         budget_on="score"),
]
# fmt: on


@pytest.mark.parametrize("case", CASES)
def test_a_solved_case(case):
    rational, biased = respond(
        [case.start] * 2, case.weights, 10, prelec_gamma=case.gamma, budget=2, budget_on=case.budget_on
    )
    assert prelec_weights(np.array(case.weights), case.gamma) == pytest.approx(case.perceived, abs=1e-8)
    assert rational.end[0] == pytest.approx(case.rational_end, abs=1e-8)
    assert biased.end[0] == pytest.approx(case.biased_end, abs=1e-8)
    assert (rational.accepted[0], biased.accepted[0]) == (case.rational_accepted, case.biased_accepted)
    assert biased.region[0] == case.region


@pytest.mark.parametrize(
    ("preset", "rule", "before", "rational", "biased"),
    [
        ("bias-harms", (0.182057, 33.09568), (14139, 5947), (18379, 10052), (15300, 7213)),
        ("bias-helps", (0.291504, 37.59072), (17779, 2387), (19680, 5415), (18607, 3332)),
    ],
)
def test_example_1_has_the_published_counts(preset, rule, before, rational, biased):
    for share, after in ((0, rational), (1, biased)):
        result = gameable.run(preset, perceiver_share=share)
        counts = result.metrics.iloc[0]
        assert (counts.tp_before, counts.fp_before, counts.tp, counts.fp) == (*before, *after)
        assert counts.institution_utility == after[0] - after[1]
        assert tuple(result.rules.iloc[0][["weight_x1", "threshold"]]) == pytest.approx(rule, abs=1e-5)


def test_milder_bias_reverses_the_harm_of_example_1():
    assert gameable.run("bias-harms", prelec_gamma=0.5).metrics.institution_utility[0] == 8410


def _precise_prelec(weights, gamma):
    """The definition as it is written, with 80 digits."""
    with localcontext(prec=80):
        order = sorted(range(len(weights)), key=lambda place: -abs(weights[place]))
        running = list(accumulate(abs(Decimal(weights[place])) for place in order))
        curve = [(-((running[-1] / each).ln() ** Decimal(gamma))).exp() for each in running]
        perceived = np.zeros(len(weights))
        perceived[order] = [float((high - low) * running[-1]) for low, high in pairwise([0, *curve])]
    sizes = np.abs(weights)
    return np.array([perceived[sizes == each].mean() for each in sizes]) * np.sign(weights)


@pytest.mark.parametrize("gamma", [0.05, 0.3, 0.5, 1, 2, 10])
def test_prelec_weights_equal_a_high_precision_computation(gamma):
    random = np.random.default_rng(1)
    for _ in range(60):
        count = random.integers(1, 9)
        weights = random.normal(size=count) * 10.0 ** random.integers(-12, 3, count)
        weights[1:] *= random.random(count - 1) > 0.2
        if count > 2 and random.random() < 0.3:
            weights[2] = -weights[0]
        expected = _precise_prelec(weights.tolist(), gamma)
        assert prelec_weights(weights, gamma) == pytest.approx(expected, abs=1e-13 * np.abs(weights).sum())
        assert not prelec_weights(weights, gamma)[weights == 0].any()
