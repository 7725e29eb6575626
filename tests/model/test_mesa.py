"""The model as a Mesa user meets it."""

import gc
import inspect
import pickle
import weakref
from dataclasses import replace

import mesa
import pandas as pd
import pytest

import gameable
from gameable import BehavioralPerceiver, FirstMover, Imitator, Individual, Institution, StrategicModel


def stock_batch_run(seeds, processes=1, **parameters):
    options = {"number_processes": processes, "display_progress": False, "data_collection_period": 1}
    if "rng" in inspect.signature(mesa.batch_run).parameters:
        rows = mesa.batch_run(StrategicModel, parameters, rng=seeds, **options)
    else:
        rows = mesa.batch_run(StrategicModel, {**parameters, "rng": seeds}, **options)
    return pd.DataFrame(rows).sort_values(["RunId", "Step"], ignore_index=True)


def test_batch_run_gives_the_single_runs_on_one_process_and_on_two():
    one, two = (stock_batch_run([1, 2, 3], processes, detection=[0.3, 0.8], rounds=2) for processes in (1, 2))

    pd.testing.assert_frame_equal(one, two)
    assert len(one) == 12
    assert one.welfare.nunique() == 12
    for (seed, detection), rows in one.groupby(["rng", "detection"]):
        single = gameable.run(seed=int(seed), detection=detection, rounds=2).metrics
        pd.testing.assert_frame_equal(rows[single.columns].reset_index(drop=True), single)


def test_a_seed_among_the_parameters_holds_on_every_mesa():
    rows = mesa.batch_run(StrategicModel, {"seed": [4, 5]}, display_progress=False)

    assert [row["welfare"] for row in rows] == [gameable.run(seed=seed).metrics.welfare[0] for seed in (4, 5)]


def test_batch_run_pairs_each_round_with_its_own_people():
    rows = stock_batch_run([1], rounds=3, track_people=True, n_people=30, feedback_noise=0.2)
    by_round = rows.groupby("round")

    assert by_round.size().tolist() == [30, 30, 30]
    assert by_round.payoff.sum().tolist() == pytest.approx(by_round.welfare.first().tolist())


def test_there_is_an_agent_for_each_person_and_one_institution():
    model = StrategicModel("lending", n_people=50, imitator_share=0.2, perceiver_share=0.3, rng=1)
    model.run_model()
    counts = {kind: len(agents) for kind, agents in model.agents_by_type.items()}
    individuals = list(model.agents.select(lambda agent: isinstance(agent, Individual)))

    assert isinstance(model, mesa.Model)
    assert counts == {Institution: 1, FirstMover: 25, Imitator: 10, BehavioralPerceiver: 15}
    assert [agent.unique_id for agent in model.agents] == list(range(1, 52))
    assert mesa.Agent(model).unique_id == 52
    for name in ("person", "role", "group", "accepted", "qualified", "accepted_before"):
        assert [getattr(agent, name) for agent in individuals] == model.people[name].tolist()
    for agent in individuals:
        assert agent.reported == pytest.approx(agent.start + agent.move.improve + agent.move.fake)


@pytest.mark.parametrize(("track", "steps"), [(False, [3]), (True, [1, 2, 3])])
def test_agent_reporters_keep_every_round_only_on_request(track, steps):
    model = StrategicModel(rounds=3, track_people=track, rng=1)
    model.run_model()
    records = model.datacollector.get_agent_vars_dataframe()

    assert records.index.unique("Step").tolist() == steps
    last = records.xs(3).reset_index(drop=True)
    pd.testing.assert_frame_equal(last, model.people[last.columns], check_dtype=False)


def test_a_collector_of_the_users_own_works():
    model = StrategicModel(n_people=10, rng=1)
    collector = mesa.DataCollector(
        agent_reporters={"role": "role"}, agenttype_reporters={FirstMover: {"in": "accepted"}}
    )
    model.step()
    collector.collect(model)

    assert collector.get_agent_vars_dataframe().role.tolist() == ["institution"] + 10 * ["first_mover"]
    assert collector.get_agenttype_vars_dataframe(FirstMover)["in"].tolist() == model.people.accepted.tolist()


def test_a_seed_settles_a_run_and_no_seed_draws_one_that_replays():
    def played(**seed):
        model = StrategicModel("lending", n_people=80, imitator_share=0.3, enforce=True, **seed)
        model.run_model()
        return model

    fresh = played()
    pd.testing.assert_frame_equal(played(rng=fresh.seed).people, fresh.people)
    assert not played().people.equals(fresh.people)


def test_a_finished_model_can_be_freed():
    model = StrategicModel(rng=1)
    model.run_model()
    assert len(model.agents) == 101
    reference = weakref.ref(model)
    del model
    gc.collect()

    assert reference() is None


def test_a_subclass_may_write_its_own_step():
    class Spelt(StrategicModel):
        def step(self):
            self.train()
            self.classify()
            self.adapt()
            self.reclassify()
            self.datacollector.collect(self)

    model = Spelt(rounds=3, retrain_every=1, rng=0)
    model.run_model()

    assert model.datacollector.get_model_vars_dataframe().equals(
        gameable.run(rounds=3, retrain_every=1).metrics
    )


def test_a_step_that_plays_nothing_does_not_hang():
    with pytest.raises(gameable.InputError, match="played no round"):
        type("Still", (StrategicModel,), {"step": lambda self: None})().run_model()


def test_people_cannot_be_added_or_removed_unnoticed():
    model = StrategicModel(n_people=5, rng=0)

    with pytest.raises(gameable.InputError, match="agent_classes=FirstMover"):
        FirstMover(model)
    with pytest.warns(UserWarning, match="still applies"):
        list(model.agents)[-1].remove()


def test_a_sweep_can_be_pickled():
    sweep = gameable.sweep(vary={"detection": [0.3, 0.7]}, replicates=2)

    assert pickle.loads(pickle.dumps(sweep)).runs.equals(sweep.runs)


def test_predict_agrees_with_the_simulation_on_exact_landers_categories_and_holes():
    table = gameable.run("lending", n_people=200).people.filter(regex="^start_|^group$|^qualified_before$")
    table = table.assign(start_savings=table.start_savings.mask(table.index % 9 == 0))
    result = gameable.run(data=table, label="qualified_before", favorable=True, feedback_noise=0)
    people, institution = result.people[::-1], result.model.institution

    assert result.metrics.movers[0] > 20
    assert institution.predict(people).tolist() == people.accepted.tolist()
    assert institution.predict(table).tolist() == result.people.accepted_before.tolist()
    with pytest.raises(gameable.InputError, match="combination of categories"):
        institution.predict(table.assign(group="C"))


def test_the_collector_takes_mesas_usual_idioms():
    class Usual(StrategicModel):
        def __init__(self, **parameters):
            super().__init__(n_people=5, rounds=2, **parameters)
            self.datacollector.model_reporters = {"steps": "steps"}
            self.datacollector.agenttype_reporters[FirstMover] = {"in": "accepted"}
            self.datacollector.collect(self)

    result = gameable.run(Usual)
    records = result.model.datacollector.get_agenttype_vars_dataframe(FirstMover)

    assert result.metrics.to_dict("list") == {"steps": [1, 2]}
    assert records["in"].xs(2).tolist() == result.people.accepted.tolist()


def test_a_newcomer_takes_the_leavers_cell():
    from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

    model = StrategicModel(agent_classes=type("Placed", (FirstMover, CellAgent), {}), rounds=2, turnover=1)
    cell = OrthogonalMooreGrid((2, 2), random=model.random)[0, 1]
    agent = model.individuals()[0]
    agent.cell = cell
    model.run_model()

    assert agent.cell is cell
    assert cell.agents == [agent]


def test_an_agent_of_a_cohort_shows_the_cohorts_state_and_cannot_leave_it_unnoticed():
    class Tired(FirstMover):
        vectorized = True

        def __init__(self, model):
            super().__init__(model)
            self.age, self.stamina = 0, self.rng.random(self.cohort_shape)

        def step(self):
            self.age += 1
            self.costs = replace(self.costs, benefit=self.stamina)

    watched, unwatched = (StrategicModel(agent_classes=Tired, rounds=2, turnover=0.5, rng=1) for _ in "ab")
    agents = watched.agents_by_type[Tired]
    watched.run_model()
    unwatched.run_model()

    assert watched.people.equals(unwatched.people)
    assert set(agents.get("age")) == {1, 2}
    assert [agent.costs.benefit for agent in agents] == watched.crowd.actors[0].stamina[0].tolist()
    with pytest.raises(gameable.InputError, match="one of a cohort"):
        agents.set("costs", watched.individuals()[0].costs)
