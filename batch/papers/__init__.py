"""The figures of the two papers and of the field, and their claims with what the runs say about them."""

from typing import NamedTuple

HOLDS, FAILS, UNDECIDED = "holds", "fails", "too few replicates to tell"


class Claim(NamedTuple):
    """A row of `Reproduction.claims`, less its figure."""

    claim: str
    verdict: str
    evidence: str
    # For results of the field alone:
    measured: float | None = None
    expected: float | None = None
    against: str | None = None


def verdict(holds: object) -> str:
    return HOLDS if holds else FAILS


def verdict_above_zero(low: float, high: float) -> str:
    """On the claim that a quantity is positive, from the ends of its interval."""
    return HOLDS if low > 0 else FAILS if high < 0 else UNDECIDED
