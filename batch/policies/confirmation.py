"""Running a search's winner again on seeds that had no part in choosing it, beside the current policy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Array, ratio

CONFIDENCE = 0.95


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval(values: Array) -> Interval:
    """Student's interval for the mean of the runs that have a value."""
    from scipy.special import stdtrit

    values = values[~np.isnan(values)]
    count, mean = len(values), float(values.mean()) if len(values) else np.nan
    if count < 2:
        return Interval(mean, np.nan, np.nan)
    half = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * values.std(ddof=1) / np.sqrt(count))
    return Interval(mean, mean - half, mean + half)


def compared(winner: pd.DataFrame, current: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A row per metric. Both tables hold the last round of the same replicates, so changes are paired."""
    rows = []
    for metric in metrics:
        new, old = _values(winner, metric), _values(current, metric)
        row: dict[str, object] = {"metric": metric}
        for name, values in (("winner", new), ("current", old), ("change", new - old)):
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), interval(values), strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def _values(runs: pd.DataFrame, metric: str) -> Array:
    if metric != "improvement_share":
        return runs[metric].to_numpy(dtype=float)
    # A ratio of sums, as in a sweep's summary: these values have its mean and, to first order, its error.
    improved = _values(runs, "delta_tp")
    gained = improved + _values(runs, "delta_fp")
    share = ratio(np.nansum(improved), np.nansum(gained))
    return share + ratio(improved - share * gained, np.nanmean(gained))
