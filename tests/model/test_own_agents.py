"""Users' subclasses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import BehavioralPerceiver, FirstMover, Imitator, InputError, Institution, Move


class SameFirstMover(FirstMover):
    pass


class SameImitator(Imitator):
    pass


class SamePerceiver(BehavioralPerceiver):
    pass


class SameInstitution(Institution):
    pass


class Honest(FirstMover):
    def plan(self, belief):
        move = super().plan(belief)
        if move.fake.any():
            return Move(improve=move.improve + move.fake)
        return move


class HonestCohort(FirstMover):
    vectorized = True

    def plan(self, belief):
        move = super().plan(belief)
        return Move(improve=move.improve + move.fake)


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "transparency", "label_noise": 0.1, "enforce": True, "network": "small-world"},
        {"preset": "lending", "budget": 0.2, "groups": {"B": {"norm": "l1", "cost_power": 2}}},
        {"preset": "lending", "know_decision": False, "turnover": 0.3, "retrain_every": 1},
    ],
)
@pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")
def test_subclasses_that_override_nothing_change_nothing(settings):
    settings = {**settings, "n_people": 60, "imitator_share": 0.3, "perceiver_share": 0.3, "rounds": 2}
    cohorts = gameable.run(**settings)
    one_by_one = gameable.run(
        agent_classes=[SameFirstMover, SameImitator, SamePerceiver, SameInstitution], **settings
    )

    assert len(one_by_one.model.crowd.actors) == 60
    pd.testing.assert_frame_equal(one_by_one.metrics, cohorts.metrics, check_exact=True)
    pd.testing.assert_frame_equal(one_by_one.people.drop(columns="agent"), cohorts.people, check_exact=True)


def test_an_override_in_plain_python_changes_the_result_and_equals_its_vectorized_twin():
    usual, honest, cohort = (
        gameable.run(agent_classes=each).metrics for each in (None, Honest, HonestCohort)
    )

    assert usual.fakers[0] > 0
    assert (honest.fakers[0], honest.improvers[0]) == (0, usual.movers[0])
    pd.testing.assert_frame_equal(honest, cohort)


def test_a_class_can_take_part_of_a_role():
    people = gameable.run(agent_classes={Honest: 0.25, SameFirstMover: 0.5}, imitator_share=0.2).people

    assert people.agent.value_counts().to_dict() == {
        "SameFirstMover": 40,
        "Honest": 20,
        "FirstMover": 20,
        "Imitator": 20,
    }


def test_an_agent_keeps_its_own_state_and_is_the_one_that_mesa_lists():
    class Counting(FirstMover):
        def __init__(self, model):
            super().__init__(model)
            self.first_seen_at, self.refusals = float(self.real[0]), 0

        def step(self):
            self.refusals += not self.accepted_before

    result = gameable.run(agent_classes=Counting, rounds=3, feedback_noise=0.2)
    agents = result.model.agents_by_type[Counting]

    assert agents.get("first_seen_at") == result.people.start_x.tolist()
    assert sum(agents.get("refusals")) == (result.metrics.tn_before + result.metrics.fn_before).sum()


def test_a_made_up_move_is_held_to_the_limits():
    class Wild(FirstMover):
        def plan(self, belief):
            return Move(improve=self.rng.normal(0, 5, 5), fake=self.rng.normal(0, 5, 5))

    people = gameable.run("lending", n_people=100, agent_classes=Wild).people

    assert (people.action != "stayed").equals(~people.accepted_before)
    assert people.reported_debt_ratio.between(0, 1).all()
    assert people.reported_years_employed.equals(people.start_years_employed)
    assert people.reported_on_time_share.equals(people.real_on_time_share)
    assert (people.real_on_time_share >= people.start_on_time_share).all()


def test_an_institution_can_be_replaced():
    class Suspicious(Institution):
        def detect(self, risk, crowd):
            return risk > 0

    metrics = gameable.run(agent_classes=Suspicious, enforce=True).metrics.iloc[0]

    assert metrics.caught == metrics.fakers > 0
    assert metrics.gamed == 0


@pytest.mark.parametrize(
    ("returned", "error", "words"),
    [
        (0.1, TypeError, "gameable.Move"),
        (Move(np.ones(3)), ValueError, "one number"),
        (Move(np.nan), ValueError, "finite"),
    ],
)
def test_a_malformed_move_names_its_method(returned, error, words):
    class Broken(FirstMover):
        def plan(self, belief):
            return returned

    with pytest.raises(error, match=rf"Broken\.plan.*{words}"):
        gameable.run(agent_classes=Broken)


@pytest.mark.parametrize(
    "classes", ["Honest", dict, [Honest, SameFirstMover], {Honest: 2}, [Institution, SameInstitution]]
)
def test_unusable_classes_are_refused(classes):
    with pytest.raises(InputError, match=r"agent_classes|share of Honest"):
        gameable.run(agent_classes=classes)


@pytest.mark.parametrize(
    ("base", "method", "body", "words"),
    [
        (FirstMover, "__init__", lambda self, model: None, r"must call super\(\).__init__"),
        (FirstMover, "__init__", lambda self, model, greed: None, "class attributes"),
        (FirstMover, "advance", lambda self: None, r"advance\(self, move\)"),
        (FirstMover, "advance", lambda self, move: None, "returned nothing"),
        (FirstMover, "perceive", lambda self: None, "Mine.perceive must return a gameable.Belief"),
        (FirstMover, "weigh", lambda self, weights: weights * np.nan, "Mine.weigh are not finite"),
        (FirstMover, "may_act", lambda self, belief: None, "Mine.may_act must be one bool"),
        (FirstMover, "step", lambda self: self.real.fill(1), "read-only"),
        (Institution, "learn", lambda self, training: None, "Mine.learn must return a rule"),
        (Institution, "classify", lambda self, people, features: features, "True or False"),
        (Institution, "explain", lambda self, people: None, "Mine.explain must return a gameable.Belief"),
    ],
)
def test_a_mistake_in_a_subclass_is_named(base, method, body, words):
    with pytest.raises((TypeError, ValueError), match=words):
        gameable.run(n_people=10, agent_classes=type("Mine", (base,), {method: body}))


def test_weighing_in_place_leaves_the_rule_alone():
    class Doubling(FirstMover):
        def weigh(self, weights):
            weights *= 2
            return weights

    assert gameable.run(agent_classes=Doubling).rules.equals(gameable.run().rules)


def test_an_agent_is_charged_by_its_own_costs():
    class Cheap(FirstMover):
        def __init__(self, model):
            super().__init__(model)
            self.costs = replace(self.costs, fake_cost=0.1, benefit=2.0)

    own, usual = gameable.run(agent_classes=Cheap), gameable.run(fake_cost=0.1, benefit=2)

    pd.testing.assert_frame_equal(own.metrics, usual.metrics)


def test_an_institutions_step_comes_between_training_and_deciding():
    class Tightening(Institution):
        def step(self):
            self.rule = self.rule.shifted(0.1)

    assert gameable.run(agent_classes=Tightening).metrics.equals(gameable.run(threshold_shift=0.1).metrics)


@pytest.mark.parametrize("leap", [-150.0, -1000.0, 400.0])
def test_a_wild_value_stays_wild_when_everyone_has_moved_far(leap):
    class Leaper(gameable.FirstMover):
        vectorized = True

        def may_act(self, belief):
            return True

        def plan(self, belief):
            return gameable.Move(fake=np.array([leap, 0.0]))

    random = np.random.default_rng(3)
    table = pd.DataFrame(random.normal(size=(3000, 2)), columns=["x", "z"])
    table["good"] = 2 * table.x + table.z + random.logistic(size=3000) > 0
    table.loc[:2, "x"] = -20_000
    table.loc[:2, "good"] = True
    settings = {"features": {"x": "fake", "z": "none"}, "detection": 0, "rounds": 2, "retrain_every": 1}
    result = gameable.run(data=table, label="good", favorable=True, agent_classes=Leaper, **settings)

    # A shift of everyone's report changes only the intercept.
    assert result.rules.weight_x[1] == pytest.approx(result.rules.weight_x[0], rel=0.02)
