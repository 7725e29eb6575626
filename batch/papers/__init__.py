"""The figures of the two papers and of the field, and their claims with what the runs say about them."""

from typing import NamedTuple

HOLDS, FAILS, UNDECIDED = "holds", "fails", "too few replicates to tell"


class Claim(NamedTuple):
    """A row of `Reproduction.claims`."""

    figure: str
    claim: str
    verdict: str
    evidence: str


def verdict(holds: object) -> str:
    return HOLDS if holds else FAILS
