"""How far the heat maps are from those that Barsotti et al. published, as root mean square error.

The published values are files such as S1A.csv, read off the paper's figures. A panel without a file is
compared with the independent NumPy model of the tests instead, on every fourth value of each axis.
Given `field`, or names of its results, it prints their CPU time and verdicts.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gameable
from gameable.batch.papers.barsotti import PANELS
from gameable.batch.papers.field import FIELD
from gameable.batch.papers.reproduce import chosen_names

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "papers"))
from bare_barsotti import bare_panel, most_rmse  # noqa: E402


def compare(name: str, panel: pd.DataFrame, published: Path, replicates: int) -> bool:
    across, up, metric = panel.columns
    if published.exists():
        source, theirs = "published", pd.read_csv(published)
    else:
        cells = panel[
            panel[across].isin(panel[across].unique()[::4]) & panel[up].isin(panel[up].unique()[::4])
        ]
        source, theirs = "bare NumPy", cells.assign(**{metric: bare_panel(name, cells, replicates)})
    both = theirs.merge(panel, on=[across, up], suffixes=("_theirs", ""))
    if len(both) < len(theirs):
        raise SystemExit(f"{published} has cells that are not on the axes of {name}.")
    errors = both[metric] - both[f"{metric}_theirs"]
    rmse = np.sqrt(np.mean(errors.to_numpy() ** 2))
    met = rmse <= most_rmse(name)
    target = f"at most {most_rmse(name)}: {'met' if met else 'MISSED'}"
    print(f"{name:<4}against {source:<11}RMSE {rmse:.3f} ({target}), mean error {errors.mean():+.3f}")
    return met


def time_the_field(names: list[str]) -> None:
    for name in names:
        start = time.process_time()
        verdicts = gameable.reproduce(name).claims.verdict.value_counts().to_dict()
        print(f"{name:<10}{time.process_time() - start:5.1f} s of CPU, without pictures; {verdicts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="*", default=list(PANELS))
    parser.add_argument("--published", type=Path, default=ROOT.parent / "shared" / "published")
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    names = chosen_names(options.panels)
    time_the_field([name for name in names if name in FIELD])
    if not (chosen := [name for name in names if name in PANELS]):
        return
    start = time.perf_counter()
    panels = gameable.reproduce(chosen, replicates=options.replicates, workers=options.workers).panels
    print(f"{options.replicates:,} replicates in {time.perf_counter() - start:.0f} s")
    met = [
        compare(name, panel, options.published / f"{name}.csv", options.replicates)
        for name, panel in panels.items()
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
