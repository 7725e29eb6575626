"""A run on a large CSV, beside `pandas.read_csv` followed by the same run.

Each is measured in a process of its own, after a small run has loaded the libraries. Needs Linux.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import gameable
from gameable.data.tables.reading import read_table

ROWS, MANY_ROWS, COLUMNS = 400_000, 1_000_000, 50
MAX_RATIO = 1.5
MEMORY_CAP = 5_000_000_000


def write_table(path: Path, rows: int) -> None:
    """Decimals, whole numbers, two categories and a label."""
    random = np.random.default_rng(0)
    columns: dict[str, Any] = {f"x{each}": random.normal(size=rows).round(4) for each in range(COLUMNS - 13)}
    columns |= {f"amount{each}": random.integers(100_000, size=rows) for each in range(10)}
    columns |= {name: random.choice(["north", "south", "west"], rows) for name in ("home", "branch")}
    columns["repaid"] = (columns["x0"] + columns["x1"] + random.normal(size=rows) > 0).astype(int)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measured_run(path: Path, with_pandas: bool) -> tuple[float, float]:
    """CPU seconds, and the peak of resident memory in GB."""
    gameable.run(data=pd.read_csv(path, nrows=500), label="repaid", favorable=1)
    start = time.process_time()
    gameable.run(data=pd.read_csv(path) if with_pandas else path, label="repaid", favorable=1)
    return time.process_time() - start, peak_memory()


def capped_read(path: Path) -> tuple[float, float]:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    start = time.process_time()
    assert read_table(path).frame.shape == (MANY_ROWS, COLUMNS)
    return time.process_time() - start, peak_memory()


def peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "applicants.csv"
        in_new_process(write_table, path, ROWS)
        baseline, own = (in_new_process(measured_run, path, with_pandas) for with_pandas in (True, False))
        ratios = np.divide(own, baseline)
        print(f"{ROWS:,} x {COLUMNS}, {path.stat().st_size / 1e6:.0f} MB (target: at most {MAX_RATIO}x)")
        print(f"  pandas.read_csv, then the run  {baseline[0]:.1f} s, {baseline[1]:.2f} GB")
        print(f"  the run on the file            {own[0]:.1f} s, {own[1]:.2f} GB")
        print(f"  {ratios[0]:.2f}x the time, {ratios[1]:.2f}x the memory", flush=True)
        in_new_process(write_table, path, MANY_ROWS)
        seconds, memory = in_new_process(capped_read, path)
        print(
            f"{MANY_ROWS:,} x {COLUMNS} under a {MEMORY_CAP / 1e9:g} GB cap: {seconds:.1f} s, {memory:.2f} GB"
        )
    return int(ratios.max() > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
