"""Building on the model: state, updates, an Institution's own decisions, and playing a round."""

import copy
import pickle
from dataclasses import replace

import mesa
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import Pipeline

import gameable
from gameable import FirstMover, InputError, Institution, Move, StrategicModel
from gameable.core.rounds.metrics import measure
from gameable.model.play import play, play_rounds
from gameable.model.scenario import prepare

pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")


class Counting(FirstMover):
    states = {"age": 0, "earned": 0.0}  # noqa: RUF012

    def __init__(self, model):
        super().__init__(model)
        self.undeclared, self.arrived_with = 0, self.start.copy()
        self.rounds_seen = [[] for _ in np.ravel(self.person)]

    def step(self):
        self.age += 1
        self.undeclared += 1
        for each in self.rounds_seen:
            each.append(self.model.round)
        self.earned += self.payoff
        if self.model.round > 1:
            assert not np.any(self.move.moves & (self.age == 1))

    def may_act(self, belief):
        assert np.all(self.undeclared == self.age)
        assert [len(each) for each in self.rounds_seen] == np.ravel(self.age).tolist()
        assert np.all(self.arrived_with == self.start)
        return super().may_act(belief) & (self.age >= 2)


class CountingCohort(Counting):
    vectorized = True


def played(steps=None, kind=StrategicModel, **parameters):
    model = kind(rng=3, **parameters)
    for _ in range(steps or model.rounds):
        model.step()
    return model


@pytest.mark.parametrize("kind", [Counting, CountingCohort])
@pytest.mark.parametrize("share", [1, 0.6])
def test_states_follow_each_person_from_their_arrival(kind, share):
    model = played(agent_classes={kind: share}, n_people=30, rounds=5, turnover=0.3, track_people=True)
    rounds = model.history.people_by_round.query("agent != 'FirstMover'")
    stays = rounds.groupby(["person", "start_x"])  # a newcomer has another feature

    assert stays.ngroups > rounds.person.nunique()
    assert rounds.age.tolist() == (stays.cumcount() + 1).tolist()
    assert rounds.earned.tolist() == pytest.approx((stays.payoff.cumsum() - rounds.payoff).tolist())
    assert model.people.age.isna().equals(model.people.agent == "FirstMover")
    assert model.agents_by_type[kind].get("age") == model.people.age.dropna().tolist()


def test_states_work_in_a_block():
    settings = {"agent_classes": {CountingCohort: 0.7}, "rounds": 3, "turnover": 0.3}
    setup = prepare(None, settings)
    block = [measure(record).overall["welfare"] for record in play_rounds(setup, [3, 4])]

    for run, seed in enumerate([3, 4]):
        assert [each[run] for each in block] == gameable.run(**settings, seed=seed).metrics.welfare.tolist()


def test_the_model_can_set_the_state_of_one_person_of_a_cohort():
    model = played(1, agent_classes=CountingCohort, n_people=5, rounds=2)
    model.individuals()[2].earned = -model.people.payoff[2] - 0.5
    model.step()

    assert model.people.earned[2] == -0.5


@pytest.mark.parametrize(("name", "words"), [("payoff", "already has an attribute"), ("cost", "a column")])
def test_a_state_cannot_take_a_name_in_use(name, words):
    with pytest.raises(InputError, match=words):
        StrategicModel(agent_classes=type("Mine", (FirstMover,), {"states": {name: 0}}))


def test_neighbours_are_the_graphs_and_their_payoffs_the_last_rounds():
    import networkx

    class Envious(FirstMover):
        states = {"best": 0.0}  # noqa: RUF012

        def step(self):
            everyone = self.model.individuals()
            self.best = max(everyone[each].payoff for each in self.neighbours)

    model = played(1, agent_classes=Envious, n_people=12, rounds=2, network=networkx.cycle_graph(12))
    payoff = model.people.payoff.to_numpy()
    model.step()

    assert model.people.best.tolist() == np.maximum(np.roll(payoff, 1), np.roll(payoff, -1)).tolist()
    assert StrategicModel(n_people=4).individuals()[1].neighbours.tolist() == [0, 2, 3]


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_rehearsal_starts_from_a_copy_of_the_state_and_sees_the_models_attributes(vectorized):
    rehearsed = []

    class Diarist(Counting):
        def __init__(self, model):
            super().__init__(model)
            self.diary = []

        def step(self):
            super().step()
            self.diary.append(self.model.round)
            self.model.steps_taken.append(self.model.motto())
            assert self.diary == list(range(1, self.model.round + 1))
            assert np.all(self.start[..., 0] == self.model.starts[self.person])
            if self.model.round == 2:
                assert np.all(self.payoff == self.model.people.payoff.to_numpy()[self.person])
                assert not self.move.moves.any()  # they waited in round 1
            rehearsed.append(self.model is not model)

    class Market(StrategicModel):
        def __init__(self, **parameters):
            super().__init__(**parameters)
            self.steps_taken, self.starts = [], self.crowd.people.real[0, :, 0]

        def motto(self):
            return self.round

    Diarist.vectorized = vectorized
    model = Market(
        agent_classes=Diarist, n_people=16, rounds=2, retrain_every=1, anticipate="actual", holdout=0.25
    )
    model.run_model()

    assert any(rehearsed)
    assert model.people.age.eq(2).all()
    assert len(model.steps_taken) == (2 if vectorized else 32)


@pytest.mark.parametrize("classes", [None, Counting, CountingCohort])
@pytest.mark.parametrize(
    "changes",
    [
        {"detection": 0.1, "enforce": True},
        {"threshold_shift": 0.2},
        {"cutoff": 0.8},
        {"capacity": 9},
        {"cost_spread": 1.0, "honest_share": 0.5},
        {"groups.B.benefit": 0.1},
        {"explanation": "peers", "network": "random"},
    ],
)
def test_an_update_gives_the_rounds_of_a_model_that_began_with_it(changes, classes):
    """Nobody responds in round 1, so that both models reach round 2 with the same people."""
    settings = {"setup": "lending", "n_people": 40, "rounds": 2, "agent_classes": classes}
    updated = played(1, **settings, responsive_share=0)
    direct = played(1, **settings, **changes, responsive_share=0)
    unchanged = copy.deepcopy(updated)
    updated.update(**changes)
    for model in (updated, direct, unchanged):
        model.responsive_share = 1
        model.step()

    pd.testing.assert_frame_equal(
        *(each.people.drop(columns="earned", errors="ignore") for each in (updated, direct))
    )
    assert not updated.people.equals(unchanged.people)


def test_an_update_within_a_round_waits_for_the_next_and_reaches_an_agents_own_costs():
    class Cheap(FirstMover):
        def __init__(self, model):
            super().__init__(model)
            self.costs = replace(self.costs, fake_cost=0.1)

    class Regulated(Institution):
        def step(self):
            self.model.benefit = 0

    model = played(agent_classes=[Cheap, Regulated], rounds=2, feedback_noise=0.3, n_people=40)

    assert (model.history.metrics.movers > 0).tolist() == [True, False]


@pytest.mark.parametrize(
    "changes",
    [{"n_people": 7}, {"preset": "lending"}, {"imitator_share": 0.5}, {"detection": -1}, {"detecton": 1}],
)
def test_a_refused_update_changes_nothing(changes):
    model = played(1, rounds=2)
    before = model.parameters
    with pytest.raises(InputError):
        model.update(benefit=0, **changes)

    assert model.parameters is before


def test_a_finished_model_can_be_given_more_rounds_and_pickled():
    model = played(agent_classes=CountingCohort)
    model.rounds = 3
    model = pickle.loads(pickle.dumps(model))
    model.run_model()

    assert model.people.age.eq(3).all()
    assert model.history.course.verdict == "fixed"


class PassingOn(Institution):
    def classify(self, people, features):
        return super().classify(people, features)[0].tolist()

    def explain(self, people):
        return super().explain(people).raised(0)

    def detect(self, risk, crowd):
        return super().detect(risk, crowd)


@pytest.mark.parametrize(
    "settings",
    [
        {"capacity": 30, "enforce": True, "feedback_noise": 0, "rounds": 3},
        {"lottery": 0.1, "enforce": True},
        {"lottery": 0.1, "capacity": 30, "explanation": "counterfactual"},
        {"anticipate": "actual", "enforce": True},
    ],
)
def test_an_institution_that_passes_everything_on_changes_nothing(settings):
    own, usual = (gameable.run(agent_classes=each, **settings) for each in (PassingOn, None))

    pd.testing.assert_frame_equal(own.metrics, usual.metrics, check_exact=True)
    pd.testing.assert_frame_equal(own.people, usual.people, check_exact=True)


def test_an_institution_sees_groups_and_can_fill_its_places_by_its_own_measure():
    class Favouring(Institution):
        def learn(self, training):
            assert set(training.people.group[0]) == {"A", "B"}
            return super().learn(training)

        def classify(self, people, features):
            bonus = 100 * (people.group == "B")[..., None] * self.rule.weights
            return super().classify(people, features + bonus)

    people = gameable.run("lending", n_people=100, capacity=20, holdout=0.2, agent_classes=Favouring).people

    assert people[people.accepted].group.tolist() == 20 * ["B"]


def test_limited_places_are_not_ignored_by_an_institution_that_decides_alone():
    class Alone(Institution):
        def classify(self, people, features):
            return features[..., 0] > 0

    with pytest.raises(InputError, match="decides alone"):
        gameable.run(capacity=5, agent_classes=Alone)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("carried_out", "keeps"),
    [
        (lambda move: Move(move.improve, move.fake), True),
        (lambda move: replace(move, improve=0.0), True),
        (lambda move: Move(move.improve), False),
        (lambda move: replace(move, switches=()), False),
    ],
)
@pytest.mark.parametrize("method", ["plan", "advance"])
def test_a_move_with_a_fake_keeps_its_false_categories(method, carried_out, keeps, vectorized):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"age": random.normal(size=40), "home": random.choice(["own", "rent"], 40)})
    table["good"] = table.age + 3 * (table.home == "own") + random.logistic(size=40) > 1.5
    settings = {
        "data": table,
        "label": "good",
        "favorable": True,
        "features": {"age": "none", "home": "fake"},
    }

    def own(self, given):
        return carried_out(getattr(FirstMover, method)(self, given))

    kind = type("Mine", (FirstMover,), {method: own, "vectorized": vectorized})
    usual, mine = (gameable.run(**settings, detection=0, agent_classes=each).people for each in (None, kind))

    assert usual.reported_home.ne(usual.real_home).any()
    assert mine.reported_home.equals(usual.reported_home if keeps else usual.real_home)


class Reporting(StrategicModel):
    def __init__(self, factor=2, **parameters):
        super().__init__(agent_classes=Counting, n_people=4, rounds=2, **parameters)
        self.factor = factor
        self.datacollector.model_reporters["factor"] = "factor"
        self.datacollector.agent_reporters["scaled"] = lambda agent: agent.age * agent.model.factor


def test_reporters_added_to_the_stock_collector_are_kept_for_every_round():
    model = played(1, Reporting)
    model.update(factor=10)
    model.step()

    assert model.datacollector.get_agent_vars_dataframe().scaled.tolist() == 4 * [2] + 4 * [20]
    assert model.datacollector.get_model_vars_dataframe().factor.tolist() == [2, 10]


def test_batch_run_takes_a_subclass():
    rows = mesa.batch_run(Reporting, {"factor": [1, 3], "seed": [0]}, display_progress=False)

    assert [row["scaled"] for row in rows] == 4 * [2] + 4 * [6]


def test_play_gives_a_models_round_and_takes_a_rule_and_people():
    setup = prepare("lending", {"n_people": 60, "feedback_noise": 0, "threshold_shift": 0.1})
    whole = played(setup=setup).history.latest
    some = whole.first.people.arrivals.only(list(range(20)))
    part = play(setup, 3, rule=whole.rule, arrivals=some)

    assert np.array_equal(play(setup, 3).people.reported, whole.people.reported)
    assert part.rule is whole.rule
    assert np.array_equal(part.people.reported, whole.people.reported[:, :20])


def test_a_rehearsal_leaves_no_trace_in_the_models_other_agents_records_or_tables():
    class Complainer(FirstMover):
        vectorized = True

        def step(self):
            self.model.offices[0].complaints += 1
            self.model.agents_by_type[Office][0].letters.append(self.model.round)
            self.model.log["rounds"].append(self.model.round)
            self.model.datacollector.add_table_row("events", {"round": self.model.round})

    class Office(mesa.Agent):
        def __init__(self, model):
            super().__init__(model)
            self.complaints, self.letters = 0, []

    model = StrategicModel(agent_classes=Complainer, anticipate="actual", retrain_every=1, rounds=2, rng=1)
    model.offices, model.log = [Office(model)], {"rounds": []}
    model.datacollector.tables["events"] = {"round": []}
    model.run_model()

    assert model.offices[0].complaints == 2
    assert model.offices[0].letters == model.log["rounds"] == [1, 2]
    assert model.datacollector.tables["events"] == {"round": [1, 2]}


@pytest.mark.parametrize("name", ["estimator", "card", "cutoff", "numbers"])
def test_a_rule_of_your_own_may_use_everyday_names_for_its_attributes(name):
    class Bar(gameable.Rule):
        steepness = 1.0

        def __init__(self, height):
            setattr(self, name, height)

        def score(self, cases):
            return cases.values[:, 0] - getattr(self, name)

        def explain(self, people):
            return gameable.LinearRule.in_own_units([1], getattr(self, name), people).explain(people)

        def shifted(self, distance):
            return Bar(getattr(self, name) + distance)

    class Bank(Institution):
        def learn(self, training):
            return Bar(0.5)

    assert not hasattr(gameable.Rule, name)  # a dataclass would take it for its field's default
    own = gameable.run(agent_classes=Bank, n_people=50, seed=0).metrics
    given = gameable.run(weights=[1], threshold=0.5, n_people=50, seed=0).metrics
    pd.testing.assert_frame_equal(own[["delta_tp", "delta_fp"]], given[["delta_tp", "delta_fp"]])


def test_a_pipeline_without_steps_is_refused_in_words():
    with pytest.raises(InputError, match="Pipeline"):
        gameable.run(learner=Pipeline([]), n_people=50)
