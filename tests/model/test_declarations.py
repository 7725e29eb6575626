"""What each parameter declares is true: its stage, on which cache keys rest, and its fast paths."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import gameable
from gameable.batch.run import simulate
from gameable.core.parameters import ABOUT
from gameable.model.scenario import layered, prepare

pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")

SEED = 3


def applicants(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(80, 2)), columns=["x1", "x2"])
    merit = 2 * table.x1 + table.x2
    return table.assign(
        repaid=np.where(merit + random.logistic(size=80) > 0, "yes", "no"),
        renewed=np.where(merit + random.logistic(size=80) > 1, "yes", "no"),
        side=random.choice(["A", "B"], 80),
        region=random.choice(["A", "B"], 80),
        size=random.exponential(size=80),
    )


class Idler(gameable.FirstMover):
    vectorized = True

    def plan(self, belief):
        return gameable.Move()


TABLE = {
    "data": applicants(0),
    "label": "repaid",
    "favorable": "yes",
    "group": "side",
    "features": {"x1": {}, "x2": {}},
}
INFERRED = {
    "data": applicants(0)[["x1", "x2", "side", "repaid"]]
    .assign(
        status=lambda table: table.repaid.mask(table.index < 9, "open"),
        owns=["house", "flat", "unsaid", "car"] * 20,
    )
    .drop(columns="repaid"),
    "label": "status",
    "favorable": "yes",
    "unfavorable": ["no", "open"],
}
FITTED = LogisticRegression().fit(TABLE["data"][["x1", "x2"]], TABLE["data"].repaid)
MIXED = {"imitator_share": 0.3, "perceiver_share": 0.3, "budget": 0.3}
# The best threshold against these people has a closed form, and against those of `MIXED` it is rehearsed.
FAKERS = TABLE | {
    "features": {"x1": "fake", "x2": "fake"},
    "feedback_noise": 0,
    "perceiver_share": 0.5,
    "budget": 0.3,
}
SCENARIOS = {
    "preset": {"n_people": 60, "groups": {"A": {}, "B": {}}, "imitator_share": 0.3, "enforce": True},
    "table": TABLE | MIXED | {"n_people": 60, "rounds": 2, "retrain_every": 1},
    "scorecard": TABLE | MIXED | {"weights": [2, 1], "threshold": 0.5},
    "fitted model": TABLE | {"learner": FITTED, "favorable_class": "yes"},
    "curved rule": TABLE | {"learner": GaussianNB()},
    "reasons": TABLE | {"explanation": "reasons"},
    "peers": TABLE | {"explanation": "peers"},
    "inferred": INFERRED,
    "network": TABLE | MIXED | {"network": "random"},
    "rational": FAKERS | {"anticipate": "rational"},
    "actual": FAKERS | {"anticipate": "actual"},
    "rehearsed": TABLE | MIXED | {"anticipate": "actual", "network": "random"},
}
_OF_PEERS = [name for name, about in ABOUT.items() if about.stage in ("mix", "network")]
# To save time, some scenarios are varied only in what they are there for.
ONLY = {
    "scorecard": ["weights", "threshold", "learner"],
    "fitted model": ["favorable_class", "cutoff"],
    "curved rule": ["explanation"],
    "inferred": ["unfavorable", "exclude", "missing_values"],
    "reasons": ["reasons"],
    "peers": ["peers", "network"],
    "network": [*_OF_PEERS, "data", "label", "group", "groups", "n_people"],
    "rehearsed": ["imitation", "groups.B.imitation", "network", "network_degree", "homophily"],
}
# Another value for every parameter. It must change the result of at least one scenario.
VALUES = {
    "preset": "lending",
    "n_people": 50,
    "data": applicants(1),
    "label": "renewed",
    "favorable": "no",
    "group": "region",
    "features": {"x1": "fake", "x2": "none"},
    "standardize": False,
    "label_noise": 0.2,
    "population_seed": 11,
    "imitator_share": 0.45,
    "perceiver_share": 0.1,
    "imitation": 0.95,
    "prelec_gamma": 2.0,
    "benefit": 0.3,
    "improve_cost": 9.0,
    "cost_ratio": 1.8,
    "fake_cost": 6.0,
    "penalty": 40.0,
    "norm": "l1",
    "cost_power": 2,
    "budget": 0.1,
    "budget_on": "cost",
    "margin": 0.1,
    "know_decision": False,
    "network": "scale-free",
    "network_degree": 2,
    "homophily": 1.0,
    "groups": {"A": {}, "B": {"benefit": 0.2}},
    "agent_classes": Idler,
    "feedback_noise": 0.2,
    "detection": 0.9,
    "detection_scale": 0.2,
    "enforce": True,
    "learner": "svm",
    "favorable_class": "no",
    "weights": [1, 2],
    "threshold": 1.5,
    "cutoff": 0.7,
    "threshold_shift": 0.1,
    "group_thresholds": "free",
    "anticipate": "rational",
    "explanation": "counterfactual",
    "tp_gain": 5.0,
    "fp_loss": 5.0,
    "holdout": 0.4,
    "rounds": 3,
    "retrain_every": 0,
    "turnover": 0.5,
    "selective_labels": True,
    "track_people": True,
    "test_data": applicants(1),
    "outcome": lambda real: real.iloc[:, 0] > 0.7,
    "cost_spread": 1.5,
    "responsive_share": 0.3,
    "honest_share": 0.7,
    "cost": lambda real, improve, fake: (9 * improve**2 + fake**2).sum(axis=1),
    "caution": 0.1,
    "reasons": 1,
    "peers": 3,
    "lottery": 0.2,
    "capacity": 10,
    "amount": "size",
    "currency": "€",
    "accepted_leave": True,
    "unfavorable": "no",
    "exclude": "x2",
    "missing_values": ["unsaid", "car"],
    "guessed": "x1",
    "knockouts": ["x1 < 0.5"],
    "sample_weight": "size",
    "lie_size": 0.5,
    "liar_share": 0.1,
    "liar_risk": 2,
}
OF_WORDS_ALONE = ("currency", "guessed")
SLOW = ("cost", "caution", "groups.B.caution", "lottery")
PER_GROUP = [f"groups.B.{name}" for name, about in ABOUT.items() if about.per_group]


def change_of(name):
    return {name: VALUES[name.removeprefix("groups.B.")]}


def tables(result):
    tracked = (
        result.model.datacollector.get_agent_vars_dataframe() if result.parameters.track_people else None
    )
    return result.metrics, result.people, result.groups, result.rules, pd.DataFrame(tracked)


def same(these, those):
    return all(one.equals(other) for one, other in zip(these, those, strict=True))


@cache
def warmed(scenario):
    """A setup whose cache holds all that a run shares, and the tables of that run."""
    setup = prepare(None, SCENARIOS[scenario])
    return setup, tables(simulate(setup, SEED))


def test_every_parameter_has_another_value():
    assert set(VALUES) == set(ABOUT), "List a value in VALUES for each parameter."


@pytest.mark.parametrize("name", [*ABOUT, *PER_GROUP])
def test_a_varied_run_on_a_shared_cache_is_a_fresh_run(name):
    change, changed = change_of(name), []
    for scenario in (each for each in SCENARIOS if name in ONLY.get(each, [name])):
        if name in SLOW and "anticipate" in SCENARIOS[scenario] and scenario != "rational":
            continue
        setup, before = warmed(scenario)
        try:
            fresh = prepare(None, layered(SCENARIOS[scenario], change))
        except gameable.InputError:
            continue  # such as a table's column for a preset
        if name in fresh.idle:
            continue
        shared, expected = setup.varied(change), tables(simulate(fresh, SEED))

        assert shared.cache is setup.cache is not fresh.cache
        assert same(tables(simulate(shared, SEED)), expected), scenario
        changed.append(not same(expected, before))
    if name in ABOUT and not ABOUT[name].simulated:
        assert not any(changed)
    else:
        assert any(changed) or name in OF_WORDS_ALONE, "The value changes nothing, so a stale result passes."


@pytest.mark.parametrize("scenario", ["preset", "table", "network", "actual"])
def test_other_runs_and_seeds_leave_the_cache_sound(scenario):
    setup, before = warmed(scenario)
    simulate(setup.varied({"rounds": 2, "turnover": 0.5, "enforce": True}), SEED)
    other_seed = tables(simulate(setup, SEED + 1))

    assert same(other_seed, tables(gameable.run(seed=SEED + 1, **SCENARIOS[scenario])))
    assert same(tables(simulate(setup, SEED)), before)


@pytest.mark.parametrize(
    "name", [name for name, about in ABOUT.items() if about.simulated and (about.stacks or about.broadcasts)]
)
def test_a_block_of_seeds_or_cells_gives_the_rows_of_single_runs(name):
    # Cells share a block only without retraining.
    on_scorecard = ABOUT[name].broadcasts or name in ("weights", "threshold")
    settings = SCENARIOS["scorecard" if on_scorecard else "table"] | {"enforce": True}
    values = [VALUES[name], VALUES[name] / 2] if ABOUT[name].broadcasts else [VALUES[name]]
    rest = {key: value for key, value in settings.items() if key != name}
    fast, slow = (
        gameable.sweep(vary={name: values}, replicates=2, engine=engine, workers=1, **rest).runs
        for engine in ("fast", "mesa")
    )

    assert prepare(None, settings | change_of(name)).parameters.stacks
    pd.testing.assert_frame_equal(fast, slow, check_exact=True)


# Imitators and a user's agents are always rehearsed, whatever is declared.
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, about in ABOUT.items()
        if about.closed_form is True and name not in ("imitator_share", "agent_classes", "anticipate")
    ],
)
def test_where_a_closed_form_is_declared_no_threshold_beats_the_one_found(name):
    settings = FAKERS | {"weights": [2, 1], "threshold": 0} | change_of(name)
    found = gameable.run(seed=SEED, anticipate="actual", **settings)
    scan = {"threshold_shift": np.linspace(-1, 1.5, 200)}
    tried = gameable.sweep(vary=scan, replicates=1, seed=SEED, workers=1, **settings).runs.institution_utility

    assert found.parameters.closed_form
    assert found.metrics.institution_utility.item() >= tried.max() > max(tried.iloc[[0, -1]])


@pytest.mark.parametrize("name", ["feedback_noise", "groups.B.feedback_noise", "enforce"])
def test_chance_in_the_response_rules_out_the_closed_form(name):
    assert not warmed("actual")[0].varied(change_of(name)).parameters.closed_form
