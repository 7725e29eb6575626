"""What thresholds by group cost for a million people, as a multiple of the same round without them."""

import time
import timeit
from typing import Any

import gameable

# A fixed rule makes the plain round as cheap as it can be.
PLAIN: dict[str, Any] = {"n_people": 1_000_000, "label_noise": 0.1, "weights": [1], "threshold": 0.5}
PLAIN["groups"] = {"A": {}, "B": {}}
KINDS = ("free", "demographic_parity", "equal_opportunity")
CASES: dict[str, dict[str, Any]] = {
    "plain": {},
    "a group's own shift": {"groups.B.threshold_shift": 0.1},
    **{kind: {"group_thresholds": kind} for kind in KINDS},
    "one threshold, anticipating": {"anticipate": "actual"},
    **{f"{kind}, anticipating": {"group_thresholds": kind, "anticipate": "actual"} for kind in KINDS},
}


def seconds(settings: dict[str, Any]) -> float:
    """The least CPU time of several runs in a row. The first pays for memory that another case gave back."""
    return min(
        timeit.repeat(lambda: gameable.run(**PLAIN, **settings), "gc.enable()", time.process_time, 4, 1)
    )


def main() -> None:
    repeats = [{name: seconds(settings) for name, settings in CASES.items()} for _ in range(2)]
    least = {name: min(each[name] for each in repeats) for name in CASES}
    for name, taken in least.items():
        print(f"{name:35}{taken:6.2f} CPU seconds{taken / least['plain']:6.2f} times")


if __name__ == "__main__":
    main()
