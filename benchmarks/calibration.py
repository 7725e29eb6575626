"""Whether calibration finds the truth, on applicants who are simulated here without the model.

All truths share one earlier table, and so one bank of simulations and one regression: those that `calibrate`
makes for the first later table. Each truth has its own people's traits, drift and any closer looks.
"""

import math
import resource
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

import gameable
from gameable.batch.calibration.calibrate import SIMULATIONS, Study
from gameable.batch.calibration.inference import LEVEL
from gameable.batch.calibration.simulator import Simulator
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


def later_table(
    earlier: pd.DataFrame, truth: Any, random: np.random.Generator, *, paired: bool, drift_first: bool = False
) -> pd.DataFrame:
    """`truth` is a setting, or one of the other processes."""
    respond = otherwise if isinstance(truth, str) else responded
    values, drift = earlier[FIELDS].to_numpy(), random.normal(DRIFT / 4, DRIFT, (len(earlier), 3))
    if not paired:
        others = random.normal(random.uniform(-0.02, 0.02), SPREAD * random.uniform(0.95, 1.05), values.shape)
        return pd.DataFrame(respond(others, truth, random), columns=FIELDS)
    later = respond(values + drift, truth, random) if drift_first else respond(values, truth, random) + drift
    return pd.DataFrame(later, columns=FIELDS).assign(id=earlier["id"])


def crossing(earlier: pd.DataFrame, settings: Any) -> float:
    """How many would cross a stricter threshold, in closed form but for a sum over the noise."""
    gaps = np.sort(THRESHOLD + STRICTER - earlier[FIELDS].to_numpy() @ WEIGHTS)
    gaps, every = gaps[gaps > 0], max(len(earlier) // 1000, 1)
    overshoots = settings["feedback_noise"] * _HALF_NORMAL
    costs = settings["fake_cost"] * (gaps[every // 2 :: every, None] + overshoots) / np.linalg.norm(MOVABLE)
    pays = ndtr(-np.log(costs) / max(settings["cost_spread"], 1e-9))
    return settings["responsive_share"] * len(gaps) * pays.mean() / 2


_HALF_NORMAL = ndtri(0.5 + (np.arange(10) + 0.5) / 20)


def trials(
    rows: int, truths: int, simulations: int, *, paired: bool, repeats: int = 5, seed: int = 1
) -> dict[str, Any]:
    """Each other process is tried `repeats` times, and the corner of the ranges twice as often."""
    random = np.random.default_rng(seed)
    earlier = applicants(rows, random)
    setup = prepare(None, scenario(earlier))

    def study(truth: Any, drift_first: bool = False) -> Study:
        later = later_table(earlier, truth, random, paired=paired, drift_first=drift_first)
        return Study.of(setup, later, seed, id="id" if paired else None, fit=FIT)

    first, simulator = study(a_truth(random)), Simulator(workers=1)
    bank = first.regression(simulations, simulator)

    def calibrated(truth: Any, drift_first: bool = False) -> tuple[np.ndarray, bool]:
        """The draws' places, and whether the table is not explained."""
        figures = first.comparison.summaries(*study(truth, drift_first).comparison.observed)
        observed = np.concatenate(list(figures.values()))
        regression = first.closest(bank, observed, simulator)
        return regression.draws(observed), regression.p_value(observed) < LEVEL

    def holds(places: np.ndarray, truth: dict[str, float]) -> dict[str, bool]:
        low, high = first.settings(places).quantile([0.05, 0.95]).to_dict("records")
        return {name: low[name] <= truth[name] <= high[name] for name in FIT}

    covered, widths, errors, flagged = [], [], [], []
    for trial in range(truths):
        truth = a_truth(random)
        places, unexplained = calibrated(truth, drift_first=trial % 2 == 1)
        draws = first.settings(places)
        covered.append(holds(places, truth))
        widths.append(np.subtract(*np.quantile(places, [0.95, 0.05], axis=0)))
        forecast = np.median([crossing(earlier, draw) for draw in draws[::6].to_dict("records")])
        errors.append(abs(forecast / crossing(earlier, truth) - 1))
        flagged.append(unexplained)
    others = {each: sum(calibrated(each)[1] for _ in range(repeats)) for each in OTHER_PROCESSES}
    corners = []
    for trial in range(2 * repeats):
        truth = a_truth(random) | CORNER
        places, unexplained = calibrated(truth, drift_first=trial % 2 == 1)
        corners.append({"explained": not unexplained, **holds(places, truth)})
    return {
        "covered": pd.DataFrame(covered).mean().to_dict(),
        "median width, as a share of the range": dict(
            zip(FIT, np.median(widths, axis=0).round(2).tolist(), strict=True)
        ),
        "forecast's median error": round(float(np.median(errors)), 3),
        "forecast's error at the ninth decile": round(float(np.quantile(errors, 0.9)), 3),
        "wrongly not explained": float(np.mean(flagged)),
        "other processes not explained": others,
        "in the corner, explained and covered": pd.DataFrame(corners).mean().to_dict(),
    }


def speed(rows: int) -> None:
    random = np.random.default_rng(0)
    earlier, truth = applicants(rows, random), a_truth(random)
    later, settings = later_table(earlier, truth, random, paired=True), scenario(earlier)
    gameable.run(**settings)  # imports are not what is measured
    began = time.process_time()
    for seed in range(50):
        changed: dict[str, Any] = settings | a_truth(random)
        gameable.run(**changed, seed=seed)
    one_run = (time.process_time() - began) / 50
    began = time.process_time()
    result = gameable.calibrate(later=later, id="id", fit=FIT, seed=1, workers=1, **settings)
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"Truth: {truth}\n{result}")
    print(f"Calibration: {seconds:.0f} s of CPU, or {seconds / one_run:,.0f} runs; {peak:.2f} GB")


def main(*parts: str) -> None:
    """The parts are `speed`, `paired` and `unpaired`; by default all."""
    for part in parts or ("speed", "paired", "unpaired"):
        print(f"\n{part.capitalize()}, 20,000 rows a table")
        if part == "speed":
            speed(20_000)
        else:
            for name, figure in trials(20_000, 100, SIMULATIONS, paired=part == "paired").items():
                print(f"{name}: {figure}")


if __name__ == "__main__":
    main(*sys.argv[1:])
