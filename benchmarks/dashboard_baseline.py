"""The baseline of benchmarks/dashboard.py: the same model in Mesa's stock page and matplotlib component."""

from typing import Any

import solara
from mesa.space import ContinuousSpace
from mesa.visualization import SolaraViz, make_space_component
from mesa.visualization.components import AgentPortrayalStyle

from gameable import StrategicModel
from gameable.dashboard.hosting import keep_to_this_machine
from gameable.views.style import BLUE, GREY

keep_to_this_machine()


class PlacedModel(StrategicModel):
    """Puts each person at their real and reported feature, which is all that the stock component draws."""

    def __init__(self) -> None:
        super().__init__("transparency", n_people=1000, turnover=0.5, rounds=200, rng=0)
        self.space = ContinuousSpace(1.5, 1.5, torus=False)
        self.placed = self.individuals()
        for agent in self.placed:
            self.space.place_agent(agent, (0, 0))
        self.step()

    def step(self) -> None:
        super().step()
        people = self.history.latest.people
        places = zip(people.real.ravel().tolist(), people.reported.ravel().tolist(), strict=True)
        for agent, place in zip(self.placed, places, strict=True):
            self.space.move_agent(agent, place)
        self.colours = [BLUE if accepted else GREY for accepted in self.history.latest.final.accepted[0]]


def portrayal(agent: Any) -> AgentPortrayalStyle:
    return AgentPortrayalStyle(color=agent.model.colours[agent.person], size=12)


@solara.component
def Page() -> None:
    SolaraViz(solara.use_memo(PlacedModel, []), components=[make_space_component(portrayal)])
