"""Each equation alone, on numbers that can be checked on paper."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import gameable
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.beliefs.bias import prelec_weights, regions
from gameable.core.features import Feature
from gameable.core.moves.costs import Costs
from gameable.core.moves.imitation import Peers, blend, peers_of
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.parameters import Parameters
from gameable.core.people.schema import Schema
from gameable.core.rounds.metrics import gaps
from gameable.core.rounds.payoffs import gain, utility

pytestmark = pytest.mark.filterwarnings("error")


def schema_of(*features):
    """Raw units, with a median of 2 and a spread of 4 in every feature."""
    sample = np.tile(np.arange(5.0)[:, None], len(features))
    return Schema.from_features(
        dict(enumerate(Feature(**each) for each in features)), sample, standardize=False
    )


def cut_back(features, real, improve, fake, weights=None, missing=None, **costs):
    """What `feasible` leaves of one person's move, as improvement and then fake."""
    real, improve, fake = (np.array([each], dtype=float) for each in (real, improve, fake))
    position = Position(real, schema_of(*features).space, missing and np.array([missing]))
    weights = np.array(weights or [1] * len(features), dtype=float)
    return np.ravel(list(position.clipped(Move(improve, fake), weights, Costs(**costs)))).tolist()


def test_what_loans_are_worth_to_the_lender():
    stakes = Parameters(tp_gain=2, fp_loss=5)

    assert utility(7, 3, stakes) == 2 * 7 - 5 * 3
    people = gameable.run(n_people=3).model.history.latest.people
    assert gain(np.array([0, 0.25, 1]), people, stakes).tolist() == [-5, 0.25 * 2 - 0.75 * 5, 2]


def test_unset_costs_follow_from_the_cost_of_improving():
    derived = Costs.from_parameters(Parameters(improve_cost=4, cost_ratio=0.25))
    stated = {"benefit": 7, "improve_cost": 4, "fake_cost": 0, "penalty": 0, "detection": 0.7}
    stated |= {"detection_scale": 3, "budget": 2, "budget_on": "cost", "cost_power": 2}
    given = Costs.from_parameters(Parameters(**stated, norm="l1"))

    assert (derived.fake_cost, derived.penalty) == (0.25 * 4, 1.25 * 4)
    assert {name: getattr(given, name) for name in stated} == stated
    assert [each.norm.length(np.array([3.0, -4])) for each in (derived, given)] == [5, 7]


@pytest.mark.parametrize(("power", "effort"), [(1, 5 * 3 + 2 * 4), (2, 5 * 9 + 2 * 16)])
def test_effort_loss_and_what_a_budget_counts(power, effort):
    costs = Costs(benefit=7, improve_cost=5, fake_cost=2, penalty=9, detection_scale=8, cost_power=power)
    improved, faked = np.array([3.0]), np.array([4.0])
    spent = {on: replace(costs, budget_on=on).spent(3, 4, 11) for on in ("distance", "cost", "score")}

    assert costs.loss(improved, faked) == pytest.approx(effort + (4 / 8) ** 2 * (7 + 9))
    assert spent == {"distance": 7, "cost": effort, "score": 11}
    for on, spend in spent.items():
        budgets = np.array([spend * 0.999, spend])
        assert replace(costs, budget_on=on, budget=budgets).affordable(3, 4, 11).tolist() == [False, True]
    unafraid = replace(costs, budget=0.1).effort_only()
    assert unafraid.loss(improved, faked) == effort
    assert unafraid.affordable(3, 4, 11)


def test_the_chance_of_detection():
    faked, detection = np.array([0, 1, 4, 9.0]), np.array([[0], [0.5], [1], [2]])
    expected = [[0, 0, 0, 0], [0, 1 / 16, 1, 1], [0, 1 / 4, 1, 1], [0, 1 / 2, 1, 1]]

    assert Costs(detection=detection, detection_scale=4).risk(faked) == pytest.approx(np.array(expected))
    for each, row in zip(detection.ravel(), expected, strict=True):
        assert Costs(detection=each, detection_scale=4).risk(faked).tolist() == pytest.approx(row)


def test_selecting_people_reaches_every_term_that_differs_between_them():
    chosen = Costs(benefit=np.array([1.0, 2, 3]), budget=np.array([4.0, 5, 6])).select(lambda term: term[1])

    assert (chosen.benefit, chosen.budget, chosen.improve_cost) == (2, 5, 3)


def test_each_row_of_weights_is_misjudged_by_itself():
    half, three_quarters = (math.exp(-math.sqrt(-math.log(share))) for share in (0.5, 0.75))
    expected = [
        [4 * three_quarters, -4 * (1 - three_quarters), 0],
        [
            6 * (1 - math.exp(-math.sqrt(math.log(1.2)))),
            6 * half,
            6 * (math.exp(-math.sqrt(math.log(1.2))) - half),
        ],
    ]

    assert prelec_weights(np.array([[3.0, -1, 0], [1, 3, 2]]), 0.5) == pytest.approx(np.array(expected))


def test_a_budget_forgives_rounding_only_and_none_allows_nothing():
    assert Costs(budget=0.3).covers(np.array([0.1 + 0.2, 0.3 + 1e-9])).tolist() == [True, False]
    assert not Costs(budget=0.0).covers(0.0)
    assert Costs().covers(1e300)


def test_a_margin_is_a_distance_and_a_tolerance_is_a_share_of_the_scores_size():
    belief = Belief(np.array([3.0, -4]), -10.0)

    assert belief.shortfall(np.array([1.0, 5])) == -10 - (3 - 20)
    assert belief.raised(2).threshold == -10 + 2 * 5
    assert tolerance(belief, schema_of({}, {})) / 1e-10 == pytest.approx(10 + (3 + 4) * (2 + 4))


@pytest.mark.parametrize(
    ("margin", "expected"),
    [
        (0.0, {(12, 12): 0, (0, 0): 0, (9, 12): 1, (0, 9): 2, (9, 9): 3, (12, 9): 5, (9, 0): 6}),
        # Aiming at 10.5, nobody sets out from 8.2.
        (0.5, {(8.2, 8.2): 0, (8.2, 9): 2, (9, 8.2): 6}),
    ],
)
def test_the_regions_of_someone_who_looks_at_the_wrong_feature(margin, expected):
    """The first feature must reach 10, but they believe that the second must. They can go 2."""
    schema = schema_of({"change": "fake"}, {"change": "fake"})
    truth, biased = Belief(np.array([1.0, 0]), 10.0), Belief(np.array([0, 1.0]), 10.0)
    position = Position(np.array(list(expected), dtype=float), schema.space)
    costs = Costs(benefit=100, detection=0, budget=2)

    assert regions(truth, biased, costs, position, schema, margin).tolist() == list(expected.values())


def test_landing_on_the_line_overshoots_and_a_margin_can_turn_a_miss_into_that():
    schema, truth = schema_of({"change": "fake"}), Belief(np.array([1.0]), 10.0)
    given = Costs(benefit=100, detection=0), Position(np.array([[9.0]]), schema.space), schema

    assert regions(truth, truth, *given).tolist() == [4]
    assert regions(truth, truth._replace(threshold=9.7), *given).tolist() == [3]
    assert regions(truth, truth._replace(threshold=9.7), *given, 0.5).tolist() == [4]


def test_a_move_keeps_only_what_each_feature_permits():
    features = [{"change": "improve"}, {"change": "fake"}, {"change": "none"}, {"direction": "up"}]
    features += [{"direction": "up"}, {"direction": "down"}]
    improve, fake = [1, 1, 1, 0.5, -1, -1], [2, 2, 2, -2, 0.5, 2]

    assert cut_back(features, [0] * 6, improve, fake) == [1, 0, 0, 0.5, 0, -1, 0, 2, 0, 0, 0.5, 0]
    assert cut_back([{}, {}], [0, 0], [1, 1], [2, 2], missing=[True, False]) == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("feature", "real", "move", "left"),
    [
        ({"max": 10}, 7, (2, 2), (2, 1)),
        ({"max": 10}, 7, (5, 2), (3, 0)),
        ({"min": 5}, 7, (-1, -4), (-1, -1)),
        ({"max": 10}, 12, (1, 1), (0, 0)),  # already beyond the bound
        ({"integer": True}, 7, (1.4, 1.4), (1, 2)),  # the report moves by 2.8, so by 3
        ({"integer": True, "max": 9.9}, 7, (0, 5), (0, 2)),
        ({"integer": True, "unit": 4}, 1, (0.3, 0.3), (0.25, 0.25)),  # a step is a quarter of a unit
        ({"integer": True, "unit": 10, "max": 3}, 0, (0, 1), (0, 0.3)),  # 0.3 / 0.1 is just below 3
        ({"integer": True}, 1e13, (0.4, 0.4), (0, 1)),
    ],
)
def test_a_move_stops_at_bounds_and_whole_steps(feature, real, move, left):
    assert cut_back([feature], [real], move[:1], move[1:]) == pytest.approx(left)


@pytest.mark.parametrize(
    ("costs", "factor"),
    [
        ({"budget": 3}, 3 / (5 + 10)),
        ({"budget": 3, "cost_power": 2}, 3 / (5 + 10)),
        ({"budget": 3, "budget_on": "cost"}, 3 / (3 * 5 + 1.5 * 10)),
        ({"budget": 9, "budget_on": "cost", "cost_power": 2}, math.sqrt(9 / (3 * 25 + 1.5 * 100))),
        ({"budget": 3, "budget_on": "score"}, 3 / ((3 * 9 - 1 * 12) / (3 + 1))),
        ({"budget": 15}, 1),
        ({"budget": 0}, 0),
        ({"budget": 0, "budget_on": "cost", "improve_cost": 0, "fake_cost": 0}, 0),  # not even a free move
    ],
)
def test_a_move_shrinks_onto_the_budget(costs, factor):
    left = cut_back([{}, {}], [0, 0], [3, 4], [6, 8], [3, -1], **costs)

    assert left == pytest.approx([factor * each for each in (3, 4, 6, 8)])


def test_a_budget_buys_whole_steps_only():
    whole = {"integer": True}

    assert cut_back([whole], [0], [0], [10], budget=3.9) == [0, 3]
    assert cut_back([whole], [0], [0], [49], budget=1) == [0, 1]  # 49 × (1 / 49) is just below 1
    assert cut_back([whole], [0], [1], [2], budget=3.9) == [1, 2]
    # Half of (4, −1) is (2, 0) in whole steps, which gains 1 and so is over the budget again.
    assert cut_back([{}, whole], [0, 0], [0, 0], [4, -1], budget=0.75, budget_on="score") == [0, 0, 0, 0]


def test_imitators_blend_with_the_mean_plan_of_the_pool_that_they_see():
    plans = Move(np.array([[[2.0], [4], [0], [0]]]), np.array([[[1.0], [0], [0], [0]]]))
    in_pool = np.array([[True, True, True, False]])
    sees = csr_array(np.array([[0, 1, 0, 1], [1, 0, 1, 0], [0, 0, 0, 1], [1, 1, 0, 0.0]]))
    everyone, near = peers_of(plans, in_pool), peers_of(plans, in_pool, sees)

    assert np.ravel(list(everyone.plan)).tolist() == [6 / 3, 1 / 3]
    assert np.reshape(list(near.plan), (2, 4)).tolist() == [[4, 1, 0, 3], [0, 0.5, 0, 0.5]]
    assert near.present.tolist() == [[True, True, False, True]]
    for present, expected in ((True, [0.75 * 8 + 0.25 * 4, 0.75 * 4 + 0.25 * 12]), (False, [8, 4])):
        peers = Peers(Move(4.0, 12.0), np.array([present]))
        assert np.ravel(list(blend(Move(8.0, 4.0), peers, 0.25))).tolist() == expected


def test_a_gap_leaves_out_the_groups_that_it_does_not_apply_to():
    names = "acceptance_rate", "tpr", "fpr", "social_burden", "tp_before", "fn_before", "shut_out"
    rows = [
        (0.5, 0.25, np.nan, 3.0, 1, 0, 0),
        (0.75, np.nan, np.nan, 0.0, 0, 2, 2),  # all of its qualified are shut out
        (0.125, 1.0, np.nan, 7.0, 2, 2, 1),
    ]
    found = gaps([dict(zip(names, np.array(row)[:, None], strict=True)) for row in rows])

    assert {name: each.item() for name, each in found.items()} == {
        "acceptance_gap": 0.75 - 0.125,
        "tpr_gap": 1 - 0.25,
        "fpr_gap": 0,
        "burden_gap": 7 - 3,
    }
