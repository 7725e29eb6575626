"""Running a search's winner again on seeds that had no part in choosing it, beside the current policy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gameable.batch.intervals import mean
from gameable.core.arrays import Array, ratio


def compared(winner: pd.DataFrame, current: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A row per metric. Both tables hold the last round of the same replicates, so changes are paired."""
    rows = []
    for metric in metrics:
        new, old = _values(winner, metric), _values(current, metric)
        row: dict[str, object] = {"metric": metric}
        for name, values in (("winner", new), ("current", old), ("change", new - old)):
            row |= mean(values).columns(name)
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
