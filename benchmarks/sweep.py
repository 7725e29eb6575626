"""The S1 sweep through the `gameable` command, against a plain Mesa model and bare NumPy.

The command and the floor are timed as whole processes. The baseline is a sample on one core, scaled up.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import mesa_baseline
import pandas as pd
import psutil

REPLICATES, REPEATS, BASELINE_RUNS = 200, 3, 1500
AXES = {"detection": mesa_baseline.DETECTIONS, "feedback_noise": mesa_baseline.NOISES}
RUNS = 49 * 49 * REPLICATES


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # resident memory summed over the processes, so pages that they share count for each
    printed: str


def timed(command: list[str]) -> Timing:
    before, began, peak = os.times(), time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            with suppress(subprocess.TimeoutExpired):
                printed, errors = process.communicate(timeout=0.1)
                break
    seconds, after = time.perf_counter() - began, os.times()
    if process.returncode:
        sys.exit(errors)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Timing(seconds, cpu, peak, printed)


def sweep(replicates: int, *options: str) -> tuple[Timing, list[float]]:
    """The timing, and the mean ΔTP and ΔFP over all cells."""
    command = [str(Path(sys.executable).with_name("gameable")), "sweep", "--replicates", str(replicates)]
    for name, values in AXES.items():
        command += ["--vary", f"{name}={values[0]}:{values[-1]}:{len(values)}"]
    with tempfile.TemporaryDirectory() as folder:
        timing = timed([*command, *options, "--out", folder])
        return timing, pd.read_csv(Path(folder) / "summary.csv")[["delta_tp", "delta_fp"]].mean().tolist()


def main() -> None:
    per_run, deltas = mesa_baseline.sample(BASELINE_RUNS)
    baseline = per_run * RUNS
    floor = min(
        timed([sys.executable, str(Path(__file__).with_name("numpy_floor.py"))]) for _ in range(REPEATS)
    )
    usual, means = sorted(sweep(REPLICATES) for _ in range(REPEATS))[REPEATS // 2]
    alone, _ = sweep(REPLICATES, "--workers", "1")
    tenfold, _ = sweep(10 * REPLICATES)

    print(f"{RUNS:,} runs of 100 people, {os.cpu_count()} cores")
    print(f"{'':34}{'seconds':>9}{'CPU':>9}{'peak MB':>9}{'speed-up':>10}")
    print(f"{f'Plain Mesa, {per_run * 1e3:.2f} ms a run':34}{baseline:9.0f}{baseline:9.0f}{'':9}{1:9}x")
    for name, timing, work in (
        ("Bare NumPy, two metrics", floor, 1),
        (f"gameable sweep, median of {REPEATS}", usual, 1),
        ("gameable sweep --workers 1", alone, 1),
        ("gameable sweep, ten times the runs", tenfold, 10),
    ):
        figures = f"{timing.seconds:9.2f}{timing.cpu_seconds:9.2f}{timing.peak_bytes / 1e6:9.0f}"
        print(f"{name:34}{figures}{work * baseline / timing.seconds:9.0f}x")
    print(f"\nTen times the runs take {tenfold.seconds / usual.seconds:.1f} times as long.")
    print("Mean ΔTP and ΔFP, to show that all three compute the same model:")
    for name, pair in (("Mesa", deltas.mean(axis=0)), ("NumPy", floor.printed.split()), ("gameable", means)):
        print(f"  {name:10}{float(pair[0]):6.2f}{float(pair[1]):6.2f}")


if __name__ == "__main__":
    main()
