"""What `gameable audit` costs, as a multiple of `gameable run --out` on the same table, as whole processes.

The table is the Taiwan credit data if it is in ../shared/data, and otherwise a made-up one of its size.
Name another learner, such as `forest`, to time that instead, which takes minutes; and then any number of
repeats in place of five.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gameable

TAIWAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "taiwan_default.csv.gz"
TARGET = 4


def scenario(folder: Path) -> dict[str, object]:
    if TAIWAN.exists():
        return {"data": TAIWAN, "label": "default payment next month", "favorable": 0, "group": "SEX"}
    people = gameable.run("lending", n_people=30_000, budget=0).people
    people.filter(regex="^start_|^group$|^qualified$").to_csv(folder / "made-up.csv", index=False)
    return {"data": folder / "made-up.csv", "label": "qualified", "favorable": True, "group": "group"}


def timed(command: list[str], settings: dict[str, object]) -> tuple[float, float]:
    """Seconds of CPU and on the clock, from starting Python to the written folder."""
    program = [sys.executable, "-P", "-c", "from gameable.cli import main; main()", *command]
    program += [f"--set={name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        cpu, clock = sum(os.times()[2:4]), time.perf_counter()
        subprocess.run([*program, "--out", folder], check=True, stdout=subprocess.DEVNULL)
        return sum(os.times()[2:4]) - cpu, time.perf_counter() - clock


def main(learner: str = "logistic", repeats: str = "5") -> int:
    with tempfile.TemporaryDirectory() as folder:
        settings = scenario(Path(folder)) | {"learner": learner}
        table = settings.pop("data")
        commands = ["run", f"--set=data={table}"], ["audit", str(table)]
        pairs = [[timed(command, settings) for command in commands] for _ in range(int(repeats))]
    print(f"{Path(str(table)).name}, 30,000 rows, {learner}; medians of {repeats} taken in turn")
    for place, measure in enumerate(("CPU", "Clock")):
        run, audit = (statistics.median(pair[which][place] for pair in pairs) for which in (0, 1))
        print(f"{measure}: one run {run:.1f} s, the audit {audit:.1f} s, or {audit / run:.1f} runs")
    print(f"The target for a logistic rule is {TARGET} runs on the clock.")
    return int(learner == "logistic" and audit > TARGET * run)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
