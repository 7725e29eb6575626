"""Each person's part in a run's totals, from which intervals are made.

People and their luck are drawn independently, so the spread between people covers both the sampling of
applicants and the noise of a run. Runs with the same people and seeds are compared by subtracting ledgers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from gameable.batch import intervals
from gameable.batch.intervals import Estimate
from gameable.core import counting
from gameable.core.arrays import Column, Matrix, PerPerson
from gameable.core.parameters import Parameters
from gameable.core.privacy import FEWEST_SHOWN
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.metrics import PersonOutcomes
from gameable.core.rounds.payoffs import amounts, checks_cost, utility
from gameable.core.rounds.record import Round

_OF_OUTCOMES = {"tp", "fp", "tn", "fn", "utility", "loss"}  # words in the names of columns that rest on them


@dataclass(frozen=True, eq=False)
class Ledger:
    """A column's total is the metric of the same name. One that ends in `_before` is of the first decision.

    Each column has a row for each draw of behaviour. Estimates are means over those, and cover their spread.
    """

    columns: Mapping[str, Matrix]  # (draws, people)
    weight: Column | None
    group: Column | None  # each person's place among the source's groups
    applicants: float  # how many the people stand for; totals are scaled to this
    private: bool = False  # whether they are the rows of a user's table, and not made up

    @property
    def rows(self) -> int:
        return self["accepted"].shape[-1]

    def __getitem__(self, name: str) -> Matrix:
        return self.columns[name]

    def __sub__(self, other: Self) -> Self:
        return replace(self, columns={name: each - other[name] for name, each in self.columns.items()})

    def only(self, chosen: Column) -> Self:
        """The `chosen` people, standing for as many applicants as all did."""
        weight, group = (None if each is None else each[chosen] for each in (self.weight, self.group))
        columns = {name: each[:, chosen] for name, each in self.columns.items()}
        return replace(self, columns=columns, weight=weight, group=group)

    def without_outcomes(self) -> Self:
        """With NaN in every column that tells good loans from bad, and so in every estimate from one."""
        blank = np.full(self["accepted"].shape, np.nan)
        barred = {name: blank for name in self.columns if _OF_OUTCOMES & set(name.split("_"))}
        return replace(self, columns={**self.columns, **barred})

    def too_few(self, who: str | Matrix) -> bool:
        """Whether a figure of these people could show what became of one of them."""
        among = self[who] if isinstance(who, str) else np.atleast_2d(who)
        return self.private and 0 < int(among.any(axis=0).sum()) < FEWEST_SHOWN

    def over(self, *who: str) -> Self:
        """The ledger for figures of these people alone: without outcomes, if any of them are `too_few`."""
        return self.without_outcomes() if any(map(self.too_few, who)) else self

    def by_group(self) -> Iterator[tuple[int, Self]]:
        """Each group that anyone is in, standing for its share of the applicants."""
        for code in () if self.group is None else np.unique(self.group).tolist():
            members = self.only(self.group == code)
            if size := members._weight_in_all():
                yield code, replace(members, applicants=size * (self.applicants / self._weight_in_all()))

    def total(self, values: str | Matrix) -> Estimate:
        return self._estimate(partial(intervals.total, people=self.applicants), values)

    def count(self, values: str | Matrix) -> Estimate:
        """How many applicants a column of yes and no applies to."""
        found = self._estimate(partial(intervals.count, people=self.applicants), values)
        return found.within(0.0, self.applicants)

    def rate(self, hits: str | Matrix, among: str | Matrix | None = None) -> Estimate:
        """The share of `hits` among some people, or among all."""
        among = np.ones_like(self["accepted"]) if among is None else among
        return self._estimate(intervals.rate, hits, among).within(0.0, 1.0)

    def bad_rate(self, when: str = "") -> Estimate:
        """Among the accepted. `when` is "_before" for the first decision."""
        return self.over(f"accepted{when}").rate(f"fp{when}", f"accepted{when}")

    def _estimate(self, estimate: Callable[..., Estimate], *values: str | Matrix) -> Estimate:
        columns = (self[each] if isinstance(each, str) else each for each in values)
        by_draw = np.array([estimate(*each, weight=self.weight) for each in zip(*columns, strict=True)])
        return intervals.across_draws(Estimate(*by_draw.mean(axis=0).tolist()), by_draw)

    def _weight_in_all(self) -> float:
        return self.rows if self.weight is None else float(self.weight.sum())


def combined(by_draw: Sequence[Sequence[Ledger]]) -> Ledger:
    """A row for each draw, which holds each person's mean over that draw's runs."""
    first = by_draw[0][0]
    columns = {
        name: np.concatenate([sum(run[name] for run in runs) / len(runs) for runs in by_draw])
        for name in first.columns
    }
    return replace(first, columns=columns)


def ledger_of(rounds: Iterator[Round]) -> Ledger:
    """Of one run. "Before" is the first round's first decision, and payoffs are means over the rounds."""
    record = next(rounds)
    before = _decided(record.first, record.parameters)
    improves, payoff, effort = record.response.improves, record.payoffs.person, record.payoffs.cost
    for record in rounds:
        improves = improves | record.response.improves
        payoff, effort = payoff + record.payoffs.person, effort + record.payoffs.cost
    people, accepted, good = record.people, record.final.accepted, record.people.qualified
    after = _decided(record.final, record.parameters)
    gamed = PersonOutcomes.from_round(record, with_burden=False).gamed
    fakes = people.faking if people.lying is None else people.lying
    # Were the features mere signs of the outcome, improving them would change nobody's.
    not_causal = _decided(record.final, record.parameters, good=people.arrivals.qualified)
    columns = {
        **{f"{name}_before": column for name, column in before.items()},
        **after,
        "delta_tp": 1.0 * after["tp"] - before["tp"],
        "delta_fp": 1.0 * after["fp"] - before["fp"],
        "delta_utility": after["institution_utility"] - before["institution_utility"],
        "utility_not_causal": not_causal["institution_utility"],
        "passed": record.final.passed,  # only these are checked
        "caught": record.caught,
        "movers": improves | fakes,
        "improvers": improves,
        "fakers": fakes,
        "in_vain": (improves | fakes) & ~accepted,
        "gamed": gamed,
        "gamed_tp": gamed & good,
        "gamed_fp": gamed & ~good,
        "honest": accepted & ~gamed & ~before["accepted"],
        "honest_fp": accepted & ~gamed & ~good,
        "welfare": payoff / record.number,
        "effort": effort / record.number,
    }
    cells = np.array(np.broadcast_arrays(*columns.values()), dtype=float)
    weight, group = (None if each is None else each[0] for each in (people.weight, people.arrivals.group))
    applicants = counting.total(np.ones(people.count, dtype=bool), weight).item()
    private = people.source.table is not None
    return Ledger(dict(zip(columns, cells, strict=True)), weight, group, applicants, private)


def _decided(decision: Decision, p: Parameters, good: PerPerson | None = None) -> dict[str, PerPerson]:
    """The columns of one decision. `good` takes the place of the people's own outcomes."""
    accepted, good = decision.accepted, decision.people.qualified if good is None else good
    amount, checks = amounts(decision.people, p), checks_cost(decision)
    lent = accepted * (1.0 if amount is None else amount)
    return {
        "accepted": accepted,
        "tp": accepted & good,
        "fp": accepted & ~good,
        "tn": ~accepted & ~good,
        "fn": ~accepted & good,
        "institution_utility": utility(lent * good, lent * ~good, p, 0.0 if checks is None else checks),
        "loss": -utility(0, lent * ~good, p),
    }
