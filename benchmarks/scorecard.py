"""The exact way into a points table, against the search that serves any model and against optbinning.

The card has 12 features of 8 bins, and half of 100,000 applicants are rejected. Times are CPU times of the
explanation and the response, for each rejected person. The other solvers get a sample of those people.
"""

import importlib.util
import resource
import sys
import time
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from gameable.core.moves.costs import Costs
from gameable.core.people.population import People
from gameable.core.rules.card.rule import PointsRule
from gameable.core.rules.learners import learn
from gameable.core.rules.training import Training
from gameable.data.models.cards.reading import as_scorecard
from gameable.model.scenario import prepare

NAMES, BINS = [f"x{place}" for place in range(12)], 8
SAMPLE, FEW = 400, 10


def applicants(count: int) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """A table, a card that tells its outcomes apart, and the median score."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 10, (count, len(NAMES))), columns=NAMES)
    rows, total = [], np.zeros(count)
    for name in NAMES:
        edges = norm.ppf((np.arange(1, BINS) + random.uniform(-0.4, 0.4, BINS - 1)) / BINS, 50, 10).round(1)
        points = random.integers(1, 10, BINS).cumsum()[:: random.choice([1, -1])]
        bins = [f"[{low}, {high})" for low, high in pairwise([-np.inf, *edges, np.inf])]
        rows += [(name, *each) for each in zip(bins, points, strict=True)]
        total += points[np.digitize(table[name], edges)]
    table["good"] = total + random.logistic(0, 20, count) > np.median(total)
    return table, pd.DataFrame(rows, columns=["feature", "bin", "points"]), float(np.median(total))


def ready(table: pd.DataFrame, **settings: Any) -> tuple[Any, People, Costs]:
    """The rule, the people whom it rejects, and their costs."""
    setup = prepare(None, {"data": table, "label": "good", "favorable": True, "features": NAMES, **settings})
    people = People.arriving(setup.source, setup.source.draw(0, len(table)))
    rule = learn(Training(people), setup.parameters)
    return (
        rule,
        people.only(np.flatnonzero(~rule.accepts(people, people.real))),
        Costs.from_parameters(setup.parameters),
    )


class CardClassifier:
    """A rule's card as a fitted classifier of tables, for the search that serves any model."""

    classes_ = np.array([False, True])

    def __init__(self, rule: PointsRule) -> None:
        self.rule, self.feature_names_in_ = rule, np.array(NAMES, dtype=object)

    def decision_function(self, table: pd.DataFrame) -> np.ndarray:
        tally = self.rule.tally
        points = sum(column.of_cells(table[name]) for name, column in tally.columns.items())
        return np.asarray(tally.base + points - self.rule.threshold) / self.rule.steepness

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self.decision_function(table) >= 0


def respond(rule: Any, people: People, costs: Costs) -> tuple[float, np.ndarray]:
    """Seconds a person, and each one's loss: infinite without a move that gets them in."""
    start = time.process_time()
    way = rule.boundary(people, np.ones((1, people.count), dtype=bool))
    move = way.best_move(way.shortfall(people.real), costs, people.position)
    seconds = (time.process_time() - start) / people.count
    works = rule.accepts(people, people.real + move.improve + move.fake)
    return seconds, np.where(works, people.position.loss(move, costs), np.inf)[0]


def against_the_search(count: int) -> bool:
    table, card, threshold = applicants(count)
    rule, rejected, costs = ready(table, learner=as_scorecard(card), threshold=threshold)
    respond(rule, rejected.only(np.arange(10)), costs)
    exact, losses = respond(rule, rejected, costs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    black_box = ready(table, learner=CardClassifier(rule), favorable_class=True)[0]
    respond(black_box, rejected.only(np.arange(SAMPLE, SAMPLE + 10)), costs)
    searched, theirs = respond(black_box, rejected.only(np.arange(SAMPLE)), costs)
    ours, both = losses[:SAMPLE], np.isfinite(theirs)
    costlier = int((ours > theirs * (1 + 1e-6)).sum())
    print(f"Exact, {rejected.count:,} rejected: {exact * 1e6:.0f} µs a person, {peak:.2f} GB at the peak")
    print(f"Search, {SAMPLE} of them: {searched * 1e6:.0f} µs a person, {searched / exact:.1f} times as long")
    print(f"It gets {both.sum()} in, ours {np.isfinite(ours).sum()}. Ours costs more for {costlier}.")
    print(f"Where it gets them in, its loss is {theirs[both].sum() / ours[both].sum() - 1:.1%} greater.")
    return searched > 10 * exact and not costlier and peak < 1.5


def against_optbinning() -> None:
    """Its solver measures a move in weights of evidence, so ours is compared on our own cost only."""
    from optbinning import BinningProcess, Scorecard
    from optbinning.scorecard import Counterfactual
    from sklearn.linear_model import LogisticRegression

    table = applicants(10_000)[0]
    process = BinningProcess(NAMES, max_n_prebins=BINS, min_prebin_size=0.1)
    model = Scorecard(process, LogisticRegression()).fit(table[NAMES], table.good.astype(int))
    rule, rejected, costs = ready(table, learner=as_scorecard(model))
    exact, ours = respond(rule, rejected, costs.effort_only())
    solver, unit = Counterfactual(model).fit(table[NAMES]), rejected.source.schema.unit
    seconds, theirs = 0.0, []
    for values in rejected.values(rejected.real)[0, :FEW]:
        start = time.process_time()
        query = pd.DataFrame([values], columns=NAMES)
        solver.generate(query, y=1, outcome_type="binary", n_cf=1, max_changes=len(NAMES))
        seconds += (time.process_time() - start) / FEW
        bins = solver.display(show_only_changes=True).iloc[0][NAMES]
        ends = np.array([(-np.inf, np.inf) if each == "-" else each[1:-1].split(",") for each in bins], float)
        theirs.append(costs.fake_cost * np.linalg.norm((np.clip(values, *ends.T) - values) / unit))
    print(f"optbinning's solver, {FEW} people: {seconds * 1e3:.0f} ms a person, against {exact * 1e3:.2f} ms")
    dearer = np.array(theirs) / ours[:FEW]
    print(f"Its moves take {dearer.min():.2f} to {dearer.max():.2f} times the effort of the exact ones.")


def main(count: str = "100000") -> None:
    warnings.simplefilter("ignore")
    met = against_the_search(int(count))
    if importlib.util.find_spec("optbinning"):
        against_optbinning()
    sys.exit(0 if met else "A target is missed: 10 times as fast, never costlier, and under 1.5 GB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
