"""How far the cautious go in whole steps, against trying every move."""

from itertools import product

import numpy as np
import pytest
from response_cases import limits_of
from scipy.stats import norm

from gameable.core.beliefs.belief import Belief
from gameable.core.beliefs.caution import cautious_move
from gameable.core.moves.costs import Costs
from gameable.core.moves.position import Position

PEOPLE, REACH = 60, 14


@pytest.mark.parametrize("seed", range(12))
def test_the_cautious_in_whole_steps_do_as_well_as_enumeration(seed):
    random = np.random.default_rng(seed)
    step, weights = random.uniform(0.2, 1, 3) * [0.03, 0.1, 0.3][seed % 3], random.uniform(0.3, 1, 3)
    space = limits_of(
        3, improvable=[True, False, False], fakeable=[False, True, True], step=step, high=REACH * step
    )
    costs = Costs(improve_cost=2.0, fake_cost=1.0, penalty=1.0, budget=0.3 if seed % 4 == 3 else None)
    doubt, gap = 0.1, random.uniform(-0.1, 0.6, PEOPLE)
    blur, position = doubt * np.linalg.norm(weights), Position(np.zeros((PEOPLE, 3)), space)

    def utility(improve, fake, gap):
        improved, faked = np.linalg.norm(improve, axis=-1), np.linalg.norm(fake, axis=-1)
        risk = np.minimum(faked, 1) ** 2
        value = norm.cdf(((improve + fake) @ weights - gap) / blur) * (1 - risk) - risk - 2 * improved - faked
        return np.where(improved + faked <= (costs.budget or np.inf) + 1e-9, value, -np.inf)

    move = cautious_move(Belief(weights, gap), gap, np.ones(PEOPLE, bool), doubt, costs, position)
    every = np.array(list(product(range(REACH + 1), repeat=3))) * step
    best = utility(every * space.improvable, every * space.fakeable, gap[:, None]).max(axis=1)
    missed = best - utility(move.improve, move.fake, gap)

    assert move.moves.any()
    np.testing.assert_allclose(move.total / step, np.rint(move.total / step), atol=1e-6)
    assert missed.min() > -1e-9
    assert missed.max() < 0.02
    assert missed.mean() < 0.003
