"""Whether calibration finds the truth, on applicants who are simulated here without the model.

All truths share one earlier table, and so one bank of simulations and one regression: those that `calibrate`
makes for the first later table. Each truth has its own people's traits, drift and any closer looks.

    python benchmarks/calibration.py [speed] [paired] [unpaired] [card] [--rows N] [--truths N]
"""

import argparse
import itertools
import math
import resource
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

import gameable
from gameable.batch.calibration.inference import LEVEL, SIMULATIONS
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.study import Study
from gameable.model.scenario import prepare

FIELDS, WEIGHTS, THRESHOLD, STRICTER = (
    ["income", "savings", "history"],
    np.array([0.6, 0.48, 0.64]),
    -0.1,
    0.2,
)
FIT = {
    "fake_cost": (1, 20),
    "cost_spread": (0, 1.2),
    "feedback_noise": (0, 0.1),
    "responsive_share": (0.2, 1),
}
MOVABLE = WEIGHTS * [1, 1, 0]
SPREAD, DRIFT = 0.4, 0.02
CORNER = {"cost_spread": 0.0, "feedback_noise": 0.0, "responsive_share": 1.0}
EDGES, POINTS, PASS_MARK = np.array([-0.6, -0.35, -0.15, 0.0, 0.15, 0.35, 0.6]), np.array([10, 8, 11]), 100
OTHER_PROCESSES = ("everyone leaps", "the furthest move", "a fixed field moves", "a wide overshoot")


def applicants(count: int, random: np.random.Generator) -> pd.DataFrame:
    values = random.normal(0, SPREAD, (count, 3))
    repaid = random.random(count) < expit(5 * (values @ WEIGHTS - THRESHOLD))
    return pd.DataFrame(values, columns=FIELDS).assign(id=np.arange(count), repaid=repaid)


def scenario(earlier: pd.DataFrame) -> dict[str, Any]:
    return {
        "data": earlier,
        "label": "repaid",
        "favorable": True,
        "features": dict(zip(FIELDS, ("fake", "fake", "none"), strict=True)),
        "weights": dict(zip(FIELDS, WEIGHTS, strict=True)),
        "threshold": THRESHOLD,
        "standardize": False,
        "detection": 0,
    }


def a_truth(random: np.random.Generator) -> dict[str, float]:
    truth = {name: random.uniform(*ends) for name, ends in FIT.items()}
    return truth | {"fake_cost": math.exp(random.uniform(*np.log(FIT["fake_cost"])))}


def responded(values: np.ndarray, truth: dict[str, float], random: np.random.Generator) -> np.ndarray:
    """The rejected go straight to the line that they believe in, if that costs less than a benefit of 1."""
    count, gap = len(values), THRESHOLD - values @ WEIGHTS
    believed = gap + truth["feedback_noise"] * random.normal(size=count)
    cost = truth["fake_cost"] * np.exp(truth["cost_spread"] * random.normal(size=count))
    pays = cost * believed / np.linalg.norm(MOVABLE) < 1
    moves = (gap > 0) & (believed > 0) & pays & (random.random(count) < truth["responsive_share"])
    return raised(values, moves * believed)


def raised(values: np.ndarray, score: np.ndarray, along: np.ndarray = MOVABLE) -> np.ndarray:
    return values + np.outer(score, along / (along @ WEIGHTS))


def otherwise(values: np.ndarray, process: str, random: np.random.Generator) -> np.ndarray:
    gap, some = THRESHOLD - values @ WEIGHTS, random.random(len(values)) < 0.5
    near = some & (gap > 0) & (gap < 0.2)
    if process == "everyone leaps":
        return raised(values, 0.5 * some * (gap > 0))
    if process == "the furthest move":
        return raised(values, gap * some * (gap > 0.3))
    if process == "a fixed field moves":
        return raised(values, gap * near, WEIGHTS - MOVABLE)
    return raised(values, near * (gap + random.normal(0.25, 0.03, len(gap))))


def shortest_on_card(values: np.ndarray, pass_mark: float) -> tuple[np.ndarray, np.ndarray]:
    """The nearest report that earns the pass mark, and its distance, by trying every pair of bins."""
    best, distance = values.copy(), np.full(len(values), np.inf)
    for floors in itertools.product([-np.inf, *(EDGES + 1e-9)], repeat=2):
        told = np.maximum(values, [*floors, -np.inf])
        length = np.linalg.norm(told - values, axis=1)
        better = (np.searchsorted(EDGES, told, "right") @ POINTS >= pass_mark) & (length < distance)
        best[better], distance[better] = told[better], length[better]
    return best, distance


def responded_to_card(values: np.ndarray, truth: dict[str, float], random: np.random.Generator) -> np.ndarray:
    told, distance = shortest_on_card(values, PASS_MARK)
    cost = truth["fake_cost"] * np.exp(truth["cost_spread"] * random.normal(size=len(values)))
    moves = (cost * distance < 1) & (random.random(len(values)) < truth["responsive_share"])
    return np.where(moves[:, None], told, values)


def card_scenario(earlier: pd.DataFrame) -> dict[str, Any]:
    bins = [f"[{low}, {high})" for low, high in itertools.pairwise([-np.inf, *EDGES, np.inf])]
    rows = [
        (name, text, place * each)
        for name, each in zip(FIELDS, POINTS, strict=True)
        for place, text in enumerate(bins)
    ]
    card = pd.DataFrame(rows, columns=["feature", "bin", "points"])
    return scenario(earlier) | {"weights": None, "learner": card, "threshold": PASS_MARK}


def later_table(
    earlier: pd.DataFrame,
    truth: Any,
    random: np.random.Generator,
    *,
    paired: bool,
    drift_first: bool = False,
    respond: Callable = responded,
) -> pd.DataFrame:
    """`truth` is a setting, or one of the other processes."""
    respond = otherwise if isinstance(truth, str) else respond
    values, drift = earlier[FIELDS].to_numpy(), random.normal(DRIFT / 4, DRIFT, (len(earlier), 3))
    if not paired:
        others = random.normal(random.uniform(-0.02, 0.02), SPREAD * random.uniform(0.95, 1.05), values.shape)
        return pd.DataFrame(respond(others, truth, random), columns=FIELDS)
    later = respond(values + drift, truth, random) if drift_first else respond(values, truth, random) + drift
    return pd.DataFrame(later, columns=FIELDS).assign(id=earlier["id"])


def crossing(earlier: pd.DataFrame) -> Callable[[Any], float]:
    """How many would cross a stricter threshold under a setting, in closed form but for the noise."""
    gaps = np.sort(THRESHOLD + STRICTER - earlier[FIELDS].to_numpy() @ WEIGHTS)
    gaps, every = gaps[gaps > 0], max(len(earlier) // 1000, 1)

    def count(settings: Any) -> float:
        overshoots = settings["feedback_noise"] * _HALF_NORMAL
        lengths = (gaps[every // 2 :: every, None] + overshoots) / np.linalg.norm(MOVABLE)
        return len(gaps) * moving(lengths, settings) / 2

    return count


def crossing_card(earlier: pd.DataFrame) -> Callable[[Any], float]:
    distance = shortest_on_card(earlier[FIELDS].to_numpy(), PASS_MARK + 15)[1]
    return lambda settings: (distance > 0).sum() * moving(distance[distance > 0], settings)


def moving(lengths: np.ndarray, settings: Any) -> float:
    """The share who would make moves of these lengths."""
    pays = ndtr(-np.log(settings["fake_cost"] * lengths) / max(settings["cost_spread"], 1e-9))
    return settings["responsive_share"] * pays.mean()


_HALF_NORMAL = ndtri(0.5 + (np.arange(10) + 0.5) / 20)


class Lender(NamedTuple):
    scenario: Callable
    fit: dict[str, tuple[float, float]]
    respond: Callable
    crossing: Callable


LINEAR = Lender(scenario, FIT, responded, crossing)
CARD = Lender(
    card_scenario,
    {name: FIT[name] for name in FIT if name != "feedback_noise"},
    responded_to_card,
    crossing_card,
)


def trials(
    rows: int,
    truths: int,
    simulations: int,
    *,
    paired: bool,
    lender: Lender = LINEAR,
    repeats: int = 5,
    seed: int = 1,
) -> dict[str, Any]:
    """Each other process is tried `repeats` times; the ranges' corner, and no response, twice as often.

    With IDs, figures drift before the response in every other trial.
    """
    random = np.random.default_rng(seed)
    earlier = applicants(rows, random)
    setup, forecast = prepare(None, lender.scenario(earlier)), lender.crossing(earlier)

    def study(truth: Any, trial: int = 0) -> Study:
        later = later_table(
            earlier, truth, random, paired=paired, drift_first=trial % 2 == 1, respond=lender.respond
        )
        return Study(setup, later, {"id": "id" if paired else None, "fit": lender.fit}, seed)

    first, simulator = study(a_truth(random)), Simulator(workers=1)
    bank = first.regression(simulations, simulator)

    def calibrated(truth: Any, trial: int = 0) -> tuple[np.ndarray, bool]:
        """The draws' places, and whether the table is not explained."""
        observed = first.comparison.figures(study(truth, trial).comparison.observed)
        regression = first.closest(bank, observed, simulator)
        return regression.draws(observed), regression.p_value(observed) < LEVEL

    def holds(places: np.ndarray, truth: dict[str, float]) -> dict[str, bool]:
        low, high = first.settings(places).quantile([0.05, 0.95]).to_dict("records")
        return {name: low[name] <= truth[name] <= high[name] for name in lender.fit}

    covered, widths, errors, flagged = [], [], [], []
    for trial in range(truths):
        truth = a_truth(random)
        places, unexplained = calibrated(truth, trial)
        covered.append(holds(places, truth))
        widths.append(np.subtract(*np.quantile(places, [0.95, 0.05], axis=0)))
        median = np.median([forecast(draw) for draw in first.settings(places)[::6].to_dict("records")])
        errors.append(abs(median / forecast(truth) - 1))
        flagged.append(unexplained)
    others = {each: sum(calibrated(each)[1] for _ in range(repeats)) for each in OTHER_PROCESSES}
    corners, unmoved = [], []
    for trial in range(2 * repeats):
        truth = a_truth(random) | CORNER
        places, unexplained = calibrated(truth, trial)
        corners.append({"explained": not unexplained, **holds(places, truth)})
        unmoved.append(not study(truth | {"responsive_share": 0}).anybody_moved())
    return {
        "covered": pd.DataFrame(covered).mean().to_dict(),
        "median width, as a share of the range": dict(
            zip(lender.fit, np.median(widths, axis=0).round(2).tolist(), strict=True)
        ),
        "forecast's median error": round(float(np.median(errors)), 3),
        "forecast's error at the ninth decile": round(float(np.quantile(errors, 0.9)), 3),
        "wrongly not explained": float(np.mean(flagged)),
        "other processes not explained": others,
        "in the corner, explained and covered": pd.DataFrame(corners).mean().to_dict(),
        "said that nobody moved, where nobody did": f"{sum(unmoved)} of {len(unmoved)}",
    }


def speed(rows: int, simulations: int) -> None:
    """A calibration under a linear rule against one run of it, and one under a card against that."""
    random = np.random.default_rng(0)
    earlier, truth = applicants(rows, random), a_truth(random)
    gameable.run(**scenario(earlier))  # imports are not what is measured
    began = time.process_time()
    for seed in range(50):
        changed: dict[str, Any] = scenario(earlier) | a_truth(random)
        gameable.run(**changed, seed=seed)
    one_run = (time.process_time() - began) / 50

    def seconds(lender: Lender, savings: str, count: int = simulations) -> float:
        later = later_table(earlier, truth, random, paired=True, respond=lender.respond)
        settings = lender.scenario(earlier) | {"features.savings.change": savings}
        began = time.process_time()
        gameable.calibrate(later=later, id="id", fit=lender.fit, simulations=count, workers=1, **settings)
        return time.process_time() - began

    seconds(LINEAR, "fake", 200)
    for savings in ("fake", "both"):
        linear, card = seconds(LINEAR, savings), seconds(CARD, savings)
        print(
            f"Savings: {savings}. Linear: {linear:.1f} s of CPU, or {linear / one_run:,.0f} runs. "
            f"Card: {card / linear:.1f} times that"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"Peak memory: {peak:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["speed", "paired", "unpaired", "card"])
    for name, usual in {"rows": 20_000, "truths": 100, "simulations": SIMULATIONS, "repeats": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    asked = parser.parse_args()
    for part in asked.parts:
        print(f"\n{part.capitalize()}, {asked.rows:,} rows a table", flush=True)
        if part == "speed":
            speed(asked.rows, asked.simulations)
            continue
        sizes, lender = (asked.rows, asked.truths, asked.simulations), CARD if part == "card" else LINEAR
        for name, figure in trials(
            *sizes, paired=part != "unpaired", lender=lender, repeats=asked.repeats
        ).items():
            print(f"{name}: {figure}")


if __name__ == "__main__":
    main()
