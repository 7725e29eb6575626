"""False alarms, power, coverage and cost of `gameable.monitor`, on applicants made without the model.

Name parts to run only those: business, power, intervals, needed, inspections, cost.
"""

import sys
import time
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gameable
from gameable.batch.monitoring.monitor import Monitoring
from gameable.batch.monitoring.scores import Scores
from gameable.batch.monitoring.step import applications_needed, find_step
from gameable.model.scenario import Setup, prepare

INSPECTIONS = Path(__file__).resolve().parents[2] / "shared" / "data" / "nyc_inspection_scores.csv"
ROWS = 5000
FIELDS = ["income", "savings", "tenure", "debt"]
FEATURES = {"income": "fake", "savings": "fake", "tenure": "none", "debt": "none"}
WEIGHTS = np.array([0.7, 0.5, 0.3, -0.4])
POINTS = np.array([3.0, 2.0, 1.0, -2.0])
EDGES = np.array([-1.5, -0.5, 0.5, 1.5])
RULES = ("smooth", "card", "whole numbers", "boosting")
Random = np.random.Generator
Score = Callable[[np.ndarray], np.ndarray]


def applicants(random: Random, rows: int, drift: bool = False) -> np.ndarray:
    """Correlated fields, of which debt is skewed. With `drift`, each has a new mean and spread."""
    values = 0.9 * random.normal(size=(rows, 4)) + 0.4 * random.normal(size=(rows, 1))
    if drift:
        values = values * random.uniform(0.85, 1.2, 4) + random.uniform(-0.25, 0.25, 4)
    values[:, 3] = 2 * np.expm1(values[:, 3] / 2)
    return values


def table(random: Random, values: np.ndarray) -> pd.DataFrame:
    repaid = np.nan_to_num(values) @ WEIGHTS + random.logistic(size=len(values)) / 2 > 0
    return pd.DataFrame(values, columns=FIELDS).assign(repaid=repaid.astype(int))


class Lender(NamedTuple):
    settings: dict[str, Any]
    score: Score  # less the cutoff, in about standard deviations
    step: float = 0.05  # by which people raise their income; 1 where all figures are whole numbers

    def applicants(self, random: Random, drift: bool = False) -> np.ndarray:
        values = applicants(random, ROWS, drift)
        return np.rint(values) if self.step == 1 else values


@cache
def lender(rule: str, variant: int) -> Lender:
    """One of three cutoffs. The card has five bins a field, and its score about 30 values."""
    cutoff = variant - 1
    if rule == "smooth":
        return Lender(
            {"weights": WEIGHTS.tolist(), "threshold": cutoff / 2}, lambda x: x @ WEIGHTS - cutoff / 2
        )
    if rule == "whole numbers":
        return Lender(
            {"weights": POINTS.tolist(), "threshold": 2 * cutoff}, lambda x: (x @ POINTS - 2 * cutoff) / 4, 1
        )
    if rule == "card":
        bins = [f"[{low}, {high})" for low, high in pairwise([-np.inf, *EDGES, np.inf])]
        rows = [
            (name, span, points * place)
            for name, points in zip(FIELDS, POINTS, strict=True)
            for span, place in (*zip(bins, range(-2, 3), strict=True), ("Missing", 0))
        ]
        settings = {
            "learner": pd.DataFrame(rows, columns=["feature", "bin", "points"]),
            "threshold": 2 * cutoff,
        }
        return Lender(
            settings, lambda x: ((np.searchsorted(EDGES, x, "right") - 2) @ POINTS - 2 * cutoff) / 4
        )
    from sklearn.ensemble import HistGradientBoostingClassifier

    random = np.random.default_rng(1000 + variant)
    past = table(random, applicants(random, ROWS))
    model = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.2, max_depth=3, random_state=0)
    model.fit(past[FIELDS], past["repaid"])
    settings = {"learner": model, "cutoff": 1 / (1 + np.exp(-cutoff)), "data": past}
    return Lender(
        settings, lambda x: (model.decision_function(pd.DataFrame(x, columns=FIELDS)) - cutoff) / 2, 0.1
    )


def gamed(
    random: Random, values: np.ndarray, score: Score, share: float, step: float, noise: float = 0
) -> tuple[np.ndarray, int]:
    """A `share` of people, mostly those nearest, raise income by steps until accepted; and how many are.

    With `noise`, they miss their aim by a normal error, so many fall short.
    """
    values, short = values.copy(), -score(values)
    declined = np.flatnonzero(short > 0)
    willing = short[declined] / random.lognormal(0, 0.7, len(declined))
    movers = waiting = declined[np.argsort(willing)[: round(share * len(values))]]
    for _ in range(round(3 / step)):
        if waiting.size:
            values[waiting, 0] += step
            waiting = waiting[score(values[waiting]) < 0]
    values[movers, 0] += noise * random.normal(size=len(movers))
    return values, int((score(values[movers]) >= 0).sum()) if movers.size else 0


def kept(chance: Callable[[np.ndarray], Any]) -> Callable[..., np.ndarray]:
    return lambda values, score, luck: values[luck < chance(score)]


def recorded(change: Callable[[np.ndarray], Any], share: float) -> Callable[..., np.ndarray]:
    """Income is recorded otherwise for a share of people."""
    return lambda values, _, luck: np.c_[
        np.where(luck < share, change(values[:, 0]), values[:, 0]), values[:, 1:]
    ]


def again(values: np.ndarray, score: np.ndarray, luck: np.ndarray, change: float = 0) -> np.ndarray:
    back = values[(score >= 0) & (luck < 0.4)]
    return np.r_[values, back + change * np.random.default_rng(len(back)).normal(size=back.shape)]


ALL = kept(lambda score: 1)
# What happens to the earlier table and to the later one, given their scores and each row's luck.
BUSINESS: dict[str, tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]] = {
    "drift alone": (ALL, ALL),
    "fewer overrides": (kept(lambda s: np.where(s < 0, 0.3, 1)), kept(lambda s: np.where(s < 0, 0.15, 1))),
    "a raised cutoff": (kept(lambda s: np.where(s < -0.5, 0.2, 1)), kept(lambda s: np.where(s < 0, 0.2, 1))),
    "the referred drop out": (ALL, kept(lambda s: np.where((s < 0) & (s >= -0.3), 0.6, 1))),
    "a rough check before applying": (ALL, kept(lambda s: 0.3 + 0.7 / (1 + np.exp(-8 * (s + 0.2))))),
    "the best go elsewhere": (ALL, kept(lambda s: np.where(s > 1, 0.6, 1))),
    "marketing to the middle": (ALL, kept(lambda s: 0.6 + 0.4 * np.exp(-(s**2) / 2))),
    "accepted loans only": (ALL, kept(lambda s: s >= 0)),
    "repeat customers": (ALL, again),
    "repeat customers with new figures": (ALL, lambda values, score, luck: again(values, score, luck, 0.02)),
    "more blanks": (recorded(lambda x: np.nan, 0.02), recorded(lambda x: np.nan, 0.3)),
    "more rounding": (ALL, recorded(lambda x: np.rint(2 * x) / 2, 0.3)),
    "a new code": (ALL, recorded(lambda x: -999, 0.1)),
}
NEEDS_FRACTIONS = ("repeat customers with new figures", "more rounding")


class Trials:
    """Later tables of one kind of business. A few share each earlier table, as preparing one is slow."""

    def __init__(self, rule: str, business: str = "drift alone", sharing: int = 1) -> None:
        self.rule, self.business, self.sharing = rule, business, sharing
        self._setup = cache(self._new_setup)

    def _new_setup(self, number: int) -> Setup:
        random, own = np.random.default_rng([number, 1]), lender(self.rule, number % 3)
        values = own.applicants(random)
        earlier = table(random, BUSINESS[self.business][0](values, own.score(values), random.random(ROWS)))
        tables = {"test_data" if "data" in own.settings else "data": earlier}
        return prepare(
            None, {"label": "repaid", "favorable": 1, "features": FEATURES, **tables, **own.settings}
        )

    def lender(self, seed: int) -> Lender:
        return lender(self.rule, seed // self.sharing % 3)

    def compare(self, seed: int, later: pd.DataFrame, verified: dict[str, str] | None = None) -> Monitoring:
        return gameable.monitor(self._setup(seed // self.sharing), later=later, verified=verified)

    def later(self, seed: int, share: float = 0, noise: float = 0) -> tuple[pd.DataFrame, int]:
        """A later table, and how many in it crossed."""
        random, own = np.random.default_rng([seed, 2]), self.lender(seed)
        values, crossed = gamed(random, own.applicants(random, True), own.score, share, own.step, noise)
        later = BUSINESS[self.business][1](values, own.score(values), random.random(ROWS))
        return pd.DataFrame(later, columns=FIELDS), crossed

    def run(self, seed: int, share: float = 0, noise: float = 0) -> tuple[Monitoring, int]:
        later, crossed = self.later(seed, share, noise)
        return self.compare(seed, later), crossed

    def false_alarm(self, seed: int) -> bool:
        return bool(self.run(seed)[0].alarm)


def business(trials: int = 100, names: Iterable[str] = BUSINESS) -> None:
    for name in names:
        rules = [rule for rule in RULES if not (rule == "whole numbers" and name in NEEDS_FRACTIONS)]
        alarms = {rule: sum(map(Trials(rule, name, sharing=4).false_alarm, range(trials))) for rule in rules}
        print(f"False alarms in {trials} trials, {name}: {alarms}", flush=True)


def show(title: str, trials: list[tuple[Monitoring, int]]) -> None:
    alarms = [(each.response, crossed) for each, crossed in trials if each.alarm]
    truth, value, low, high, covered, selection = np.mean(
        [
            (crossed, *each.crossed, each.crossed.low <= crossed <= each.crossed.high, each.selection)
            for each, crossed in alarms
        ]
        or np.full((1, 6), np.nan),
        axis=0,
    )
    print(
        f"{title}: found in {len(alarms) / len(trials):.0%} of {len(trials)}; {truth:.0f} crossed, estimated "
        f"{value:.0f} ({low:.0f} to {high:.0f}), covered {covered:.0%}; selection reported {selection:.0%}",
        flush=True,
    )


def power(trials: int = 50) -> None:
    for rule in RULES:
        for name in ("drift alone", "fewer overrides", "the referred drop out"):
            made = Trials(rule, name, sharing=2)
            show(f"{rule}, 3% cross, {name}", [made.run(seed, 0.03) for seed in range(trials)])
    made = Trials("smooth", sharing=2)
    for share, noise in ((0.01, 0), (0.06, 0.05), (0.3, 0.4)):
        show(
            f"smooth, {share:.0%} aim with noise {noise}",
            [made.run(seed, share, noise) for seed in range(trials // 2)],
        )


def padded_trial(made: Trials, seed: int, uneven: bool = False) -> dict[str, bool]:
    """Some add to their income, whatever their score, while tenure shifts. Which intervals hold the truth."""
    random, own = np.random.default_rng([seed, 3]), made.lender(seed)
    true = applicants(random, 3 * ROWS)
    true = true[random.random(len(true)) < 1 / (1 + np.exp(-0.3 * true[:, 2]))][:ROWS]
    lies = random.random(ROWS) < random.uniform(0.05, 0.5)
    stated = true + np.outer(lies * random.uniform(0.3, 1.2, ROWS), [1, 0, 0, 0])
    score, declined = own.score(stated), own.score(true) < 0
    checked = random.random(ROWS) < (np.where((score >= 0) & (score < 0.5), 0.4, 0.05) if uneven else 0.1)
    later = pd.DataFrame(stated, columns=FIELDS).assign(checked=np.where(checked, true[:, 0], np.nan))
    found = made.compare(seed, later, {"income": "checked"})
    row, decisive = found.verified.loc["income"], declined & (score >= 0)
    truths = {
        "misstated": lies.mean(),
        "typical_size": np.median(((stated - true)[:, 0] / np.abs(true[:, 0]))[lies]),
        "decisive": decisive.mean(),
    }
    return {
        "admitted_by_drift": found.admitted_by_drift.low <= decisive.sum() <= found.admitted_by_drift.high,
        **{name: row[f"{name}_low"] <= truth <= row[f"{name}_high"] for name, truth in truths.items()},
        "liar_share": found.liar_share.low <= lies[declined].mean() <= found.liar_share.high,
    }


def intervals(trials: int = 50) -> None:
    for rule in ("smooth", "card", "boosting"):
        made = Trials(rule)
        covered = pd.DataFrame(
            [padded_trial(made, seed, uneven=bool(seed % 2)) for seed in range(trials)]
        ).mean()
        print(
            f"{rule}, {trials} trials, half of them checked unevenly, covered: {covered.round(2).to_dict()}",
            flush=True,
        )


def power_at_needed(share: float, trials: int, rows: int = 20_000) -> tuple[int | None, float]:
    """The applications said to be needed, and how often fresh tables of that size show a step."""
    random = np.random.default_rng(0)

    def before_and_after(count: int) -> tuple[np.ndarray, np.ndarray]:
        values = applicants(random, count)
        return values @ WEIGHTS, gamed(random, values, lambda each: each @ WEIGHTS, share, 0.02)[0] @ WEIGHTS

    needed = applications_needed(*before_and_after(rows))
    if needed is None:
        return None, 0.0
    before, after = before_and_after(400_000)
    fresh = (Scores.sorted(random.choice(before, rows), random.choice(after, needed)) for _ in range(trials))
    return needed, float(np.mean([find_step(each).found for each in fresh]))


def needed() -> None:
    for share in (0.01, 0.03, 0.1):
        rows, power = power_at_needed(share, 500)
        print(f"{share:.0%} cross: {rows} applications are said to be needed, and find it in {power:.0%}")


def inspections_at(cutoff: float) -> Any:
    """Re-inspections against first inspections, as if a score below `cutoff` were accepted."""
    counts = pd.read_csv(INSPECTIONS)
    first, second = (
        pd.DataFrame({"score": np.repeat(counts["score"].to_numpy(), counts[name])})
        for name in ("initial", "reinspection")
    )
    first["good"] = (first["score"] <= 13).astype(int)
    return gameable.monitor(data=first, label="good", weights={"score": -1}, threshold=-cutoff, later=second)


def inspections() -> None:
    if not INSPECTIONS.exists():
        print("The inspection scores are not in ../shared/data.")
        return
    for cutoff in np.arange(7.5, 42, 2):
        seen = inspections_at(cutoff)
        crossed = "{:,.0f} ({:,.0f} to {:,.0f})".format(*seen.crossed)
        print(f"Inspections at {cutoff}: alarm {seen.alarm}, p = {seen.p_value:.2g}, crossed {crossed}")


def cost(rows: int = 1_000_000) -> None:
    random = np.random.default_rng(0)
    earlier = table(random, applicants(random, rows)).assign(region=random.integers(4, size=rows))
    values = gamed(random, applicants(random, rows, drift=True), lambda each: each @ WEIGHTS, 0.03, 0.02)[0]
    later = table(random, values).assign(region=earlier["region"])
    settings: dict[str, Any] = {"data": earlier, "label": "repaid", "group": "region"}

    def seconds(command: Callable[[], Any]) -> float:
        times = []
        for _ in range(3):
            start = time.process_time()
            command()
            times.append(time.process_time() - start)
        return min(times)

    run = seconds(lambda: gameable.run(**settings))
    monitor = seconds(lambda: gameable.monitor(later=later, **settings))
    print(f"{rows:,} rows: a run {run:.2f} s of CPU, monitoring {monitor:.2f} s, or {monitor / run:.2f} runs")


if __name__ == "__main__":
    parts: list[Callable[[], None]] = [business, power, intervals, needed, inspections, cost]
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with threadpool_limits(1):
                part()
