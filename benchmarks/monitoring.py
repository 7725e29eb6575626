"""False alarms, power, coverage and cost of `gameable.monitor`, on applicants made without the model.

Name parts to run only those: scorecards, models, needed, inspections, cost.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gameable
from gameable.batch.monitoring.step import Leads, applications_needed, find_step

INSPECTIONS = Path(__file__).resolve().parents[2] / "shared" / "data" / "nyc_inspection_scores.csv"
ROWS = 5000
FIELDS = ["income", "savings", "tenure", "debt"]
WEIGHTS = np.array([0.7, 0.5, 0.3, -0.4])
POINTS = np.array([3.0, 2.0, 1.0, -2.0])
Score = Callable[[np.ndarray], np.ndarray]


def applicants(random: np.random.Generator, rows: int, drift: bool = False) -> np.ndarray:
    """Correlated fields, of which debt is skewed. With `drift`, each has a new mean and spread."""
    values = 0.9 * random.normal(size=(rows, 4)) + 0.4 * random.normal(size=(rows, 1))
    if drift:
        values = values * random.uniform(0.85, 1.2, 4) + random.uniform(-0.25, 0.25, 4)
    values[:, 3] = 2 * np.expm1(values[:, 3] / 2)
    return values


def table(random: np.random.Generator, values: np.ndarray) -> pd.DataFrame:
    repaid = values @ WEIGHTS + random.logistic(size=len(values)) / 2 > 0
    return pd.DataFrame(values, columns=FIELDS).assign(repaid=repaid.astype(int))


def gamed(
    random: np.random.Generator, values: np.ndarray, lead: Score, share: float, step: float, margin: float = 0
) -> tuple[np.ndarray, int]:
    """A `share` of people, mostly those nearest, raise income by steps until accepted; and how many are."""
    values, short = values.copy(), -lead(values)
    rejected = np.flatnonzero(short > 0)
    willing = short[rejected] / random.lognormal(0, 0.7, len(rejected))
    movers = waiting = rejected[np.argsort(willing)[: round(share * len(values))]]
    for _ in range(round(3 / step)):
        if waiting.size:
            values[waiting, 0] += step
            waiting = waiting[lead(values[waiting]) < 0]
    values[movers, 0] += margin * random.exponential(size=len(movers))
    return values, int((lead(values[movers]) >= 0).sum()) if movers.size else 0


def scorecard_trial(
    seed: int, share: float, lumpy: bool = False, margin: float = 0, noise: float = 0
) -> tuple[Any, int]:
    """With `noise`, those who move miss their aim by a normal error in income, so many fall short."""
    random = np.random.default_rng(seed)
    weights, threshold = (POINTS, random.integers(-3, 3)) if lumpy else (WEIGHTS, random.uniform(-0.8, 0.8))
    earlier, later = (applicants(random, ROWS, drift) for drift in (False, True))
    if lumpy:
        earlier, later = np.rint(earlier), np.rint(later)
    honest = later
    later, crossed = gamed(
        random, honest, lambda values: values @ weights - threshold, share, 1 if lumpy else 0.01, margin
    )
    if noise:
        moved = later[:, 0] != honest[:, 0]
        later[moved, 0] += random.normal(0, noise, moved.sum())
        crossed = int((later[moved] @ weights >= threshold).sum())
    seen = gameable.monitor(
        data=table(random, earlier),
        label="repaid",
        features={name: {} for name in FIELDS},
        weights=weights.tolist(),
        threshold=float(threshold),
        later=pd.DataFrame(later, columns=FIELDS),
    )
    return seen, crossed


def model_trials(seed: int, learner: str, shares: list[float]) -> list[tuple[Any, int]]:
    """Later tables against one earlier table, which the model was fitted to."""
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

    from gameable.batch.later import first_rule, read_later
    from gameable.batch.monitoring.monitor import compare
    from gameable.batch.monitoring.scores import earlier_scored
    from gameable.model.scenario import prepare

    random = np.random.default_rng(seed)
    earlier, cutoff = table(random, applicants(random, ROWS)), random.uniform(0.35, 0.7)
    model = (
        HistGradientBoostingClassifier(max_iter=50, max_depth=3, random_state=0)
        if learner == "boosting"
        else RandomForestClassifier(40, min_samples_leaf=1 if learner == "deep forest" else 5, random_state=0)
    ).fit(earlier[FIELDS], earlier["repaid"])
    setup = prepare(None, {"data": earlier, "label": "repaid", "learner": model, "cutoff": cutoff})
    rule = first_rule(setup, 0)
    before = earlier_scored(setup, rule, 0)

    def lead(values: np.ndarray) -> np.ndarray:
        return model.predict_proba(pd.DataFrame(values, columns=FIELDS))[:, 1] - cutoff

    trials = []
    for share in shares:
        later, crossed = gamed(random, applicants(random, ROWS, drift=True), lead, share, 0.1)
        read = read_later(pd.DataFrame(later, columns=FIELDS), setup, rule)
        trials.append((compare(setup, rule, before, read), crossed))
    return trials


def show(title: str, trials: list[tuple[Any, int]]) -> None:
    alarms, psi, covered, half, value, truth, undecided = np.mean(
        [
            (
                seen.alarm is True,
                seen.psi > 0.1,
                seen.crossed.low <= crossed <= seen.crossed.high,
                np.nan_to_num(seen.crossed.high - seen.crossed.low) / 2,
                np.nan_to_num(seen.crossed.value),
                crossed,
                seen.alarm is None,
            )
            for seen, crossed in trials
        ],
        axis=0,
    )
    print(
        f"{title}: {len(trials)} trials, alarm {alarms:.1%}, undecided {undecided:.1%}, PSI > 0.1 {psi:.1%}; "
        f"{truth:.0f} crossed, estimated {value:.0f} ± {half:.0f}, covered {covered:.1%}",
        flush=True,
    )


def scorecards(trials: int = 100) -> None:
    for name, lumpy in (("Smooth", False), ("Lumpy", True)):
        for share in (0, 0.01, 0.03, 0.15):
            seeds = range({0: 2 * trials, 0.03: trials}.get(share, trials // 2))
            show(f"{name}, {share:.0%} cross", [scorecard_trial(seed, share, lumpy) for seed in seeds])
    show("Smooth, 3% overshoot", [scorecard_trial(seed, 0.03, margin=0.2) for seed in range(trials // 2)])
    for share, noise in ((0.06, 0.05), (0.3, 0.05), (0.3, 0.4)):
        noisy = [scorecard_trial(seed, share, noise=noise) for seed in range(trials // 2)]
        show(f"Smooth, {share:.0%} aim with noise {noise}", noisy)


def models(fits: int = 5) -> None:
    shares = [0.0] * 20 + [0.03] * 4
    for learner in ("forest", "deep forest", "boosting"):
        trials = [model_trials(seed, learner, shares) for seed in range(fits)]
        for share in (0.0, 0.03):
            chosen = [each for fit in trials for each, own in zip(fit, shares, strict=True) if own == share]
            show(f"{learner.capitalize()}, {share:.0%} cross", chosen)


def power_at_needed(share: float, trials: int, rows: int = 20_000) -> tuple[int | None, float]:
    """The applications said to be needed, and how often fresh tables of that size raise the alarm."""
    random = np.random.default_rng(0)

    def before_and_after(count: int) -> tuple[np.ndarray, np.ndarray]:
        values = applicants(random, count)
        return values @ WEIGHTS, gamed(random, values, lambda each: each @ WEIGHTS, share, 0.02)[0] @ WEIGHTS

    needed = applications_needed(*before_and_after(rows))
    if needed is None:
        return None, 0.0
    before, after = before_and_after(400_000)
    fresh = (Leads.of(random.choice(before, rows), random.choice(after, needed)) for _ in range(trials))
    return needed, float(np.mean([find_step(each).alarm is True for each in fresh]))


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
    for cutoff in np.arange(5.5, 46):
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
    parts: list[Callable[[], None]] = [scorecards, models, needed, inspections, cost]
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
