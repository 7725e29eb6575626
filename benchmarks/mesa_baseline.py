"""The S1 experiment in plain Mesa: an agent per person and a scikit-learn fit per run."""

import random
import time

import mesa
import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

PEOPLE, BENEFIT, IMPROVE_COST, FAKE_COST, PENALTY = 100, 1.0, 3.0, 1.5, 4.5
DETECTIONS = np.linspace(0.2, 1, 50)[:49]
NOISES = np.linspace(0.01, 0.5, 50)[:49]


class Person(mesa.Agent):
    def __init__(self, model: "Lending") -> None:
        super().__init__(model)
        self.real = self.reported = self.random.random()

    @property
    def qualified(self) -> bool:
        return self.real >= 0.5

    @property
    def accepted(self) -> bool:
        return self.reported >= self.model.threshold

    def step(self) -> None:
        if self.accepted:
            return
        detection = self.model.detection
        gap = self.model.threshold + self.random.gauss(0, self.model.noise) - self.real
        if gap <= 0:
            return
        balance = detection * (IMPROVE_COST - FAKE_COST) / (BENEFIT + PENALTY)
        fake = min(gap, balance ** (detection / (1 - detection)))
        risk = min(1.0, fake ** (1 / detection))
        if (1 - risk) * BENEFIT - IMPROVE_COST * (gap - fake) - FAKE_COST * fake - risk * PENALTY > 0:
            self.real += gap - fake
            self.reported += gap


class Lending(mesa.Model):
    def __init__(self, detection: float, noise: float, rng: int) -> None:
        super().__init__(rng=rng)
        self.detection, self.noise = detection, noise
        Person.create_agents(self, PEOPLE)
        self.datacollector = mesa.DataCollector({"delta_tp": "delta_tp", "delta_fp": "delta_fp"})

    def step(self) -> None:
        people = list(self.agents)
        features = np.array([[person.reported] for person in people])
        fit = LogisticRegression().fit(features, np.array([person.qualified for person in people]))
        self.threshold = float(-fit.intercept_[0] / fit.coef_[0, 0])
        tp_before, fp_before = self.positives()
        self.agents.do("step")
        tp, fp = self.positives()
        self.delta_tp, self.delta_fp = tp - tp_before, fp - fp_before
        self.datacollector.collect(self)

    def positives(self) -> tuple[int, int]:
        outcomes = [person.qualified for person in self.agents if person.accepted]
        return sum(outcomes), len(outcomes) - sum(outcomes)


@threadpool_limits.wrap(limits=1)  # idle threads would spin, and count as CPU time
def sample(runs: int) -> tuple[float, np.ndarray]:
    """The CPU seconds per run, and each run's (ΔTP, ΔFP), over cells drawn at random."""
    cells, deltas = random.Random(0), []
    Lending(0.5, 0.1, rng=0).step()  # so that first-use costs are left out
    began = time.process_time()
    for seed in range(runs):
        model = Lending(float(cells.choice(DETECTIONS)), float(cells.choice(NOISES)), rng=seed)
        model.step()
        deltas.append((model.delta_tp, model.delta_fp))
    return (time.process_time() - began) / runs, np.array(deltas)


if __name__ == "__main__":
    seconds, deltas = sample(1000)
    print(f"{seconds * 1e3:.2f} ms a run; mean ΔTP and ΔFP {deltas.mean(axis=0).round(2).tolist()}")
