"""What users' agents write while they are rehearsed never reaches the real run."""

from types import SimpleNamespace
from typing import ClassVar

import mesa
import pandas as pd
import pytest
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

from gameable import FirstMover, StrategicModel


def anticipating(agent, **settings):
    return StrategicModel(agent_classes=agent, anticipate="actual", n_people=8, rng=1, **settings)


def test_a_rehearsal_writes_to_copies_of_any_object_of_the_model(tmp_path):
    seen = set()

    class Visitor(FirstMover):
        states: ClassVar = {"greeted": 0}

        def step(self):
            model = self.model
            seen.add(model.visits.at[self.person, "count"])
            model.visits.at[self.person, "count"] += 1
            model.notes["ledger"].total += 1
            model.wallets[self] += 1
            model.grid.move_agent(self, (self.pos[0] + 1, 0))
            model.waiting.remove(self)
            model.first.greeted += 1

    model = anticipating(Visitor)
    people = model.individuals()
    model.visits, model.wallets = pd.DataFrame({"count": [0] * 8}), dict.fromkeys(people, 0)
    model.waiting, model.first = model.agents.select(agent_type=Visitor), people[0]
    model.grid = mesa.space.MultiGrid(50, 1, torus=False)
    for agent in people:
        model.grid.place_agent(agent, (0, 0))
    with (tmp_path / "log").open("w") as log:
        model.notes = {"log": log, "ledger": SimpleNamespace(total=0)}
        model.step()

    assert seen == {0}  # nor does one rehearsal see another's
    assert model.visits["count"].tolist() == [*model.wallets.values()] == [1] * 8
    assert model.notes["ledger"].total == model.first.greeted == 8
    assert model.grid[1, 0] == people
    assert not model.waiting


def test_a_rehearsal_moves_people_on_a_copy_of_a_space_of_cells():
    seen = set()

    class Walker(FirstMover, CellAgent):
        def step(self):
            seen.add((self.cell.coordinate, self in self.cell.agents, self.cell.rent))
            self.cell = self.cell.connections[1, 0]

    model = anticipating(Walker)
    model.grid = OrthogonalMooreGrid((3, 2), random=model.random)
    model.grid.create_property_layer("rent", 2.0)
    for agent in model.individuals():
        agent.cell = model.grid[1, 1]
    model.step()

    assert seen == {((1, 1), True, 2.0)}
    assert model.grid[2, 1].agents == model.individuals()


@pytest.mark.parametrize("in_cohort", [False, True])
def test_a_rehearsal_does_not_write_to_those_who_are_left_out_of_it(in_cohort):
    class Gossip(FirstMover):
        vectorized = in_cohort
        states: ClassVar = {"heard": 0}

        def __init__(self, model):
            super().__init__(model)
            self.letters = [[] for _ in self.person] if in_cohort else []

        def step(self):
            for other in self.model.individuals():
                other.heard += 1
                other.letters.append(1)

    plain = StrategicModel(agent_classes=Gossip, n_people=8, rng=1)
    for model in (plain, tuned := anticipating(Gossip, holdout=0.5)):
        model.step()
    assert tuned.people.heard.equals(plain.people.heard)
    assert [each.letters for each in tuned.individuals()] == [each.letters for each in plain.individuals()]


def test_agents_that_are_first_made_in_a_rehearsal_settle_in_its_own_space():
    class Settler(FirstMover):
        def __init__(self, model):
            super().__init__(model)
            model.grid.place_agent(self, (int(self.accepted_before), 0))

    model = anticipating(Settler)
    model.grid = mesa.space.MultiGrid(2, 1, torus=False)
    model.step()
    assert [agent.person for agent in model.grid[1, 0]] == model.people.query(
        "accepted_before"
    ).person.tolist()
    assert len(model.grid[0, 0]) + len(model.grid[1, 0]) == 8
