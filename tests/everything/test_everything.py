"""Everything with everything: a drawn scenario is refused clearly, or runs with its invariants intact.

For a long run, set GAMEABLE_SCENARIOS to a number of scenarios, or to a range such as 1000:2000.
"""

import os

import numpy as np
import pandas as pd
import pytest
from scenario_draws import OF_PEOPLE, OF_THE_RUN, draw_scenario

import gameable
from gameable import InputError
from gameable.core.parameters import ABOUT
from gameable.model.scenario import prepare

pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning", "error::RuntimeWarning")

SCENARIOS = range(*map(int, os.environ.get("GAMEABLE_SCENARIOS", "32").split(":")))
# A refusal for any other cause is a fault.
FAIR_REFUSALS = ("takes numeric features only", "is above max", "unit must be above 0", "has nobody with the")
LEAST_SHARE_RUN = 0.9
RAN = {}  # by scenario's number, so that the floor need not run any again
MAY_BE_EMPTY = ["improvement_share", "acceptance_rate", "tpr", "fpr"]
NO_MEAN = "^(?!mean_)"  # that of a feature is empty where everyone's is blank
SUMMED = ["tp", "fp", "tn", "fn", "movers", "improvers", "fakers", "caught", "gamed", "shut_out"]


def attempt(number):
    """The scenario's result, or None if it is fairly refused."""
    try:
        result = gameable.run(seed=number, **draw_scenario(number))
    except InputError as error:
        if not any(words in str(error) for words in FAIR_REFUSALS):
            raise
        result = None
    RAN[number] = result is not None
    return result


@pytest.mark.parametrize("number", SCENARIOS)
def test_a_drawn_scenario(number, tmp_path):
    settings, result = draw_scenario(number), attempt(number)
    if result is None:
        pytest.skip("The drawn scenario is refused, with a fair reason.")
    check_counts(result)
    check_constraints(result)
    check_idle_settings_are_idle(settings, result)
    check_engines(settings, result)
    check_replay(settings, result, tmp_path)


def test_nearly_all_drawn_scenarios_really_run():
    ran = [RAN[number] if number in RAN else attempt(number) is not None for number in SCENARIOS]

    assert sum(ran) >= int(LEAST_SHARE_RUN * len(SCENARIOS))


def test_the_draws_reach_every_parameter():
    drawn = {name for number in range(200) for name in draw_scenario(number)}

    assert {*OF_PEOPLE, "threshold_shift"} == {name for name, about in ABOUT.items() if about.per_group}
    # These say how to read a model or a table, and are tested with the readers.
    of_readers = {"favorable_class", "unfavorable", "exclude", "missing_values", "guessed"}
    of_exposure = {"liar_share", "liar_risk", "lie_size"}  # no run reads these
    assert set(ABOUT) - drawn == of_readers | of_exposure


def check_counts(result):
    metrics, people = result.metrics, result.people
    last, weight = metrics.iloc[-1], people.get("weight", pd.Series(1, people.index))
    count = weight.sum()
    assert metrics["round"].tolist() == list(range(1, result.parameters.rounds + 1))
    assert np.isfinite(metrics.drop(columns="improvement_share").filter(regex=NO_MEAN)).all(axis=None)
    assert metrics.improvement_share.isna().equals(metrics.delta_tp + metrics.delta_fp == 0)
    for when in ("_before", ""):
        counts = metrics[[name + when for name in ("tp", "fp", "tn", "fn")]]
        accepted, qualified = people["accepted" + when], people["qualified" + when]
        assert (counts.sum(axis=1) == count).all()
        assert counts.iloc[-1, :2].tolist() == [
            weight[accepted & each].sum() for each in (qualified, ~qualified)
        ]
    assert last.movers == weight[people.action != "stayed"].sum()
    assert last.welfare == pytest.approx(people.payoff @ weight)
    assert ((metrics.caught <= metrics.fakers) & (metrics.gamed <= metrics.tp + metrics.fp)).all()
    assert (metrics.social_burden >= 0).all()
    assert metrics.recourse_reliability.between(0, 1).all()
    if result.parameters.capacity and not result.parameters.knockouts:
        assert (
            metrics.tp + metrics.fp == np.minimum(result.parameters.capacity, count - metrics.caught)
        ).all()
    if len(result.groups) and result.groups.tp.notna().all():  # a group of a few rows has no figures
        totals = result.groups.groupby("round")[SUMMED].sum()
        pd.testing.assert_frame_equal(totals, metrics.set_index("round")[SUMMED], check_dtype=False)
        occupied = result.groups[result.groups.people > 0]
        assert occupied.drop(columns=MAY_BE_EMPTY).filter(regex=NO_MEAN).notna().all(axis=None)


def check_constraints(result):
    people = result.people
    for name, feature in result.parameters.features.items():
        start, real, reported = (people[f"{stage}_{name}"] for stage in ("start", "real", "reported"))
        if feature.formula:
            check_formula(result, name)
            continue
        filled, withheld = start.isna() & reported.notna(), start.notna() & reported.isna()
        assert start.isna().equals(real.isna())
        assert feature.blank in ("fill", "both") or not filled.any()
        assert feature.blank in ("withhold", "both") or not withheld.any()
        assert start.isin(feature.missing_codes).equals(reported.isin(feature.missing_codes))
        moved_otherwise = feature.follows or feature.has_consequences
        if feature.change in ("fake", "none") and not moved_otherwise:
            assert real.equals(start)
        stated = start.notna() & reported.notna()
        if feature.change in ("improve", "none") or feature.hidden:
            assert (reported == real)[stated].all()
        if feature.categorical or name == "phone":
            assert reported.dropna().isin(result.model.setup.source.table[name]).all()
            continue
        assert feature.min is None or (reported[filled] >= feature.min).all()
        assert feature.max is None or (reported[filled] <= feature.max).all()
        for values in (real[stated], reported[stated], people.get(f"after_{name}", real)[stated]):
            first = start[stated]
            assert np.isfinite(values).all()
            assert feature.min is None or (values >= np.minimum(first, feature.min)).all()
            assert feature.max is None or (values <= np.maximum(first, feature.max)).all()
            if moved_otherwise:  # directions and steps are those of moves
                continue
            assert feature.direction != "up" or (values >= first).all()
            assert feature.direction != "down" or (values <= first).all()
            if feature.whole_step:
                steps = ((values - first) / feature.whole_step).to_numpy()
                assert steps == pytest.approx(steps.round())
    for group, members in people.groupby("group") if "group" in people else [(None, people)]:
        own = result.parameters.for_group(group)
        if own.budget == 0:
            assert (members.action == "stayed").all()
        if own.budget is not None and own.budget_on == "cost":
            assert (members.cost[~members.caught] <= own.budget * (1 + 1e-9)).all()
        if own.know_decision:
            assert (members.action[members.accepted_before] == "stayed").all()


def check_formula(result, name):
    people = result.people
    price = result.model.setup.source.frame.price.to_numpy()[people.get("row", people.person)]
    for stage in ("real", "reported"):
        np.testing.assert_allclose(people[f"{stage}_{name}"], price / people[f"{stage}_income"], rtol=1e-12)


def check_idle_settings_are_idle(settings, result):
    idle = [
        name for name in prepare(None, settings).idle if name in {*OF_PEOPLE, *OF_THE_RUN} - {"agent_classes"}
    ]
    # Without a share that is idle, the preset's own could clash with a group's.
    if idle and not ("perceiver_share" in idle and "groups" in settings):
        without = gameable.run(seed=result.seed, **{name: settings[name] for name in settings.keys() - idle})
        pd.testing.assert_frame_equal(without.metrics, result.metrics, check_exact=True)


def check_engines(settings, result):
    rest = {name: value for name, value in settings.items() if name != "detection"}
    vary = {"detection": [result.parameters.detection, 0.77]}
    fast, mesa = (
        gameable.sweep(vary=vary, replicates=2, seed=result.seed, engine=engine, workers=1, **rest).runs
        for engine in ("fast", "mesa")
    )
    pd.testing.assert_frame_equal(fast, mesa, check_exact=True)
    first = fast[(fast.detection != 0.77) & (fast.replicate == 0)].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        first[result.metrics.columns], result.metrics, check_exact=True, check_dtype=False
    )


def check_replay(settings, result, folder):
    from gameable.model.saving import write_scenario

    write_scenario(result.model.setup, result.seed, folder)
    unstored = {name: settings[name] for name in ("agent_classes", "cost", "outcome") if name in settings}
    replay = gameable.run(folder / "scenario.toml", **unstored)
    pd.testing.assert_frame_equal(replay.metrics, result.metrics, check_exact=True)
    pd.testing.assert_frame_equal(replay.people, result.people, check_exact=True)
