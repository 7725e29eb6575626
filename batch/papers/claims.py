"""A paper's claim, with what the runs say about it."""

from typing import NamedTuple

HOLDS, FAILS, UNDECIDED = "holds", "fails", "too few replicates to tell"


class Claim(NamedTuple):
    figure: str
    claim: str
    verdict: str
    evidence: str


def verdict(holds: object) -> str:
    return HOLDS if holds else FAILS
