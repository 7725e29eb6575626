"""Applicants who learn from refusals and from their neighbours, and a regulator who cracks down mid-run.

Sweep it with `python examples/learning_applicants.py`.
Watch it with `python -m solara run examples.learning_applicants`.
"""

from dataclasses import replace
from typing import Any

import solara
from mesa.visualization import Slider, SolaraViz, make_plot_component

import gameable


class Learner(gameable.FirstMover):
    """Aims higher after each refusal, and stops faking on seeing a neighbour lose heavily."""

    states = {"refusals": 0, "wary": False}  # noqa: RUF012

    def step(self) -> None:
        self.refusals += not self.accepted_before
        everyone = self.model.individuals()
        if any(everyone[neighbour].payoff < -0.5 for neighbour in self.neighbours):
            self.wary = True
            self.costs = replace(self.costs, fake_cost=1e9)

    def plan(self, belief: gameable.Belief) -> gameable.Move:
        return super().plan(belief.raised(0.02 * (self.refusals - 1)))


class Market(gameable.StrategicModel):
    """After round `crackdown`, a regulator makes fakes easier to detect."""

    def __init__(self, crackdown: int = 4, **kwargs: Any) -> None:
        people = {"agent_classes": Learner, "n_people": 150, "network": "small-world", "turnover": 0.3}
        lender = {"feedback_noise": 0.05, "detection": 0.3, "penalty": 0.5, "enforce": True}
        super().__init__(**{"rounds": 8, **people, **lender, **kwargs})
        self.crackdown = crackdown
        self.datacollector.model_reporters["wary"] = lambda model: model.people.wary.sum()

    def step(self) -> None:
        super().step()
        if self.round == self.crackdown:
            self.update(detection=1)


@solara.component
def Page() -> None:
    SolaraViz(
        solara.use_memo(Market, []),
        components=[make_plot_component(["fakers", "improvers", "wary"])],
        model_params={"crackdown": Slider("Crackdown after round", 4, 1, 8)},
    )


def main() -> None:
    swept = gameable.sweep(Market, vary={"crackdown": [2, 8]}, replicates=3, workers=1)
    print(swept.runs.groupby(["crackdown", "round"])[["fakers", "improvers", "wary"]].mean().round(1))


if __name__ == "__main__":
    main()
