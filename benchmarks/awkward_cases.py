"""Ordinary scenarios on which a naive search takes far too long, each against its plain twin."""

import time
import tracemalloc
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

import gameable

_CARD_COLUMNS = ["feature", "bin", "points"]


def scenario(rows: int, levels: int = 0, scale: float = 1.0, **each: Any) -> dict[str, Any]:
    """Six figures: two can be faked, three improved or faked, and one is fixed. `levels` adds a category."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 10, (rows, 6)), columns=list("abcdef"))
    merit = (table.sum(axis=1) - 300) / 12
    table = table * scale
    changes = dict(zip(table, ["fake", "both", "both", "fake", "both", "none"], strict=True))
    features = {name: {"change": change, **each} for name, change in changes.items()}
    table = table.round() if each.get("integer") else table
    if levels:
        job = random.integers(levels, size=rows)
        table["job"], features["job"] = [f"job {code}" for code in job], {"change": "fake"}
        merit += random.normal(0, 0.7, levels)[job]
    table["good"] = merit + random.logistic(size=rows) > 0
    return {"data": table, "features": features, "label": "good", "favorable": True}


def with_card(bins: int) -> dict[str, Any]:
    edges = list(enumerate(pairwise([-np.inf, *np.linspace(25, 75, bins - 1), np.inf])))
    rows = [
        (name, f"[{low}, {high})", 100 * at / (bins - 1)) for name in "abcdef" for at, (low, high) in edges
    ]
    card = pd.DataFrame(rows, columns=_CARD_COLUMNS)
    return scenario(3000) | {"learner": card, "threshold": 300}


def with_ratios(*, derived: bool) -> dict[str, Any]:
    """A card that also scores two ratios, which follow their four parents or are figures of their own."""
    settings = with_card(5)
    edges = list(enumerate(pairwise([-np.inf, 0.8, 0.95, 1.05, 1.2, np.inf])))
    for name, formula in {"first": "a / b", "second": "c / d"}.items():
        settings["data"][name] = settings["data"].eval(formula)
        settings["features"][name] = {"formula": formula} if derived else {"change": "fake"}
        rows = [(name, f"[{low}, {high})", 25 * at) for at, (low, high) in edges]
        settings["learner"] = pd.concat([settings["learner"], pd.DataFrame(rows, columns=_CARD_COLUMNS)])
    return settings | {"threshold": 400}


def with_formulas(count: int) -> dict[str, Any]:
    settings, names = scenario(200), ["a", "f"]
    for place in range(count):
        formula = f"({names[-2]} + {names[-1]}) / 2"
        names.append(f"mean_{place}")
        settings["data"][names[-1]] = settings["data"].eval(formula)
        settings["features"][names[-1]] = {"formula": formula}
    return settings


def seconds(settings: dict[str, Any]) -> float:
    start = time.process_time()
    gameable.run(**settings)
    return time.process_time() - start


def compare(title: str, settings: dict[str, Any], plain: dict[str, Any]) -> None:
    baseline = min(seconds(plain) for _ in range(2))
    taken = seconds(settings)
    print(f"{title}: {taken:.2f} s of CPU, {taken / baseline:.1f} times its twin")


def main() -> None:
    whole = scenario(1000, levels=5, integer=True)
    compare("Caution, with whole numbers and a category", whole | {"caution": 0.1}, whole)
    compare("A card of 60 bins a feature, against 30", with_card(60), with_card(30))
    compare("A card with two derived ratios", with_ratios(derived=True), with_ratios(derived=False))
    compare("40 chained formulas, against 20", with_formulas(40), with_formulas(20))
    money = {"rows": 50_000, "scale": 1000}
    compare("Money in whole units, against continuous", scenario(**money, integer=True), scenario(**money))
    many_levels = scenario(10_000, levels=1000)
    tracemalloc.start()
    gameable.run(**many_levels)
    print(f"10,000 rows, with a category of 1,000 levels: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
