"""A million people against a bare fit and projection, and how time and memory grow.

Name any of people, features, rounds, network, peers, million, whole_steps and doubt to run only those.
"""

import gc
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import gameable

ALL_BEHAVIOURS: dict[str, Any] = {"imitator_share": 0.3, "perceiver_share": 0.3}
MILLION = 1_000_000


class Cost(NamedTuple):
    seconds: float
    peak: float  # MB, of the whole process
    added: float  # MB, above the imports and a small first run

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak:,.0f} MB"


def table(people: int, features: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    values = random.normal(size=(people, features))
    score = values @ random.normal(size=features) * np.sqrt(10 / features)
    frame = pd.DataFrame(values, columns=[f"x{number}" for number in range(features)])
    return frame.assign(repaid=(score + random.logistic(size=people) > 0).astype(int))


def bare(frame: pd.DataFrame) -> None:
    """Fit, move the rejected to the boundary, and decide again."""
    values = frame.drop(columns="repaid").to_numpy()
    model = LogisticRegression().fit(values, frame["repaid"])
    weights, shortfall = model.coef_[0], np.maximum(-model.decision_function(values), 0)
    model.predict(values + np.outer(shortfall / (weights @ weights), weights))


def simulate(frame: pd.DataFrame, **settings: Any) -> pd.DataFrame:
    """From the raw table to the metrics, with the features' limits inferred."""
    return gameable.run(data=frame, label="repaid", favorable=1, **ALL_BEHAVIOURS, **settings).metrics


def measured(
    job: Callable[..., object], people: int, features: int = 10, repeats: int = 3, **settings: Any
) -> Cost:
    """The quickest of some repeats, in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, job, people, features, repeats, settings).result()


def _measure(job: Callable[..., object], people: int, features: int, repeats: int, settings: Any) -> Cost:
    job(table(200, features), **settings)
    floor, frame, times = _peak(), table(people, features), []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        job(frame, **settings)
        times.append(time.perf_counter() - start)
    return Cost(min(times), _peak(), _peak() - floor)


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def compare(title: str, small: Cost, large: Cost) -> None:
    time_ratio, memory_ratio = large.seconds / small.seconds, large.added / max(small.added, 1)
    print(f"{title}: {time_ratio:.1f}× the time, {memory_ratio:.1f}× the added memory ({small} → {large})")


def in_turn(title: str, baseline: Callable[[], object], job: Callable[[], object]) -> None:
    """The medians of five timings of each, taken in turn after a first one that warms both."""
    times = np.array([[timeit(each, number=1) for each in (baseline, job)] for _ in range(6)])
    first, second = np.median(times[1:], axis=0)
    print(f"{title}: {second / first:.1f}× the time ({first:.3g} s → {second:.3g} s)")


def million() -> None:
    frame = table(MILLION, 10)
    in_turn("A million people, bare → gameable", partial(bare, frame), partial(simulate, frame))


def people() -> None:
    large = measured(simulate, MILLION, repeats=1)
    print(f"Peak memory: {measured(bare, MILLION, repeats=1).peak:,.0f} MB → {large.peak:,.0f} MB")
    compare("100,000 → 1,000,000 people", measured(simulate, MILLION // 10), large)


def features() -> None:
    for title, job in (("gameable", simulate), ("bare", bare)):
        compare(f"10 → 100 features, {title}", measured(job, 100_000), measured(job, 100_000, 100))


def rounds() -> None:
    busy: dict[str, Any] = {"turnover": 0.2, "retrain_every": 1, "repeats": 1}
    compare("10 → 100 rounds", *(measured(simulate, 30_000, rounds=count, **busy) for count in (10, 100)))


def network() -> None:
    for kind, homophily in (("small-world", 0.0), ("scale-free", 0.8)):
        tied: dict[str, Any] = {"network": kind, "homophily": homophily, "rounds": 20, "repeats": 1}
        costs = (measured(simulate, count, **tied) for count in (10_000, 100_000))
        compare(f"10,000 → 100,000 people, {kind}, degree 10, homophily {homophily}, 20 rounds", *costs)


def whole_steps() -> None:
    random = np.random.default_rng(0)
    whole = pd.DataFrame(random.integers(25, size=(2000, 40)))
    good = (whole - 12) @ random.normal(size=40) / 25 + random.logistic(size=2000) > 0
    runs = (
        partial(gameable.run, data=each.add_prefix("x").assign(repaid=good), label="repaid", favorable=True)
        for each in (whole + random.uniform(-0.5, 0.5, whole.shape), whole)
    )
    in_turn("2,000 rows of 40 columns, continuous → whole numbers", *runs)


def doubt() -> None:
    plain = partial(simulate, table(MILLION, 10))
    in_turn("A million people, plain → caution", plain, partial(plain, caution=0.05))
    in_turn("A million people, plain → places", plain, partial(plain, capacity=MILLION // 2))


def peers() -> None:
    costs = (measured(learn_from_peers, count) for count in (10_000, 100_000))
    compare("10,000 → 100,000 people who learn from 20 peers", *costs)


def learn_from_peers(frame: pd.DataFrame) -> None:
    gameable.run(data=frame, label="repaid", favorable=1, explanation="peers")


if __name__ == "__main__":
    # Those that measure memory come first, since a new process inherits this one's peak.
    for part in (people, features, rounds, network, peers, million, whole_steps, doubt):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
