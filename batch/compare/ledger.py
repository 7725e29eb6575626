"""Each person's part in a run's totals, from which intervals are made.

People and their luck are drawn independently, so the spread between people covers both the sampling of
applicants and the noise of a run. Runs with the same people and seeds are compared by subtracting ledgers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gameable.batch import intervals
from gameable.batch.intervals import Estimate
from gameable.core import counting
from gameable.core.arrays import Column, Matrix
from gameable.core.parameters import Parameters
from gameable.core.rounds.metrics import Metrics, PersonOutcomes, tally
from gameable.core.rounds.payoffs import utility
from gameable.core.rounds.record import Round

_SUMS = (
    *(
        f"{name}{when}"
        for name in ("tp", "fp", "tn", "fn", "institution_utility")
        for when in ("_before", "")
    ),
    *("delta_tp", "delta_fp", "movers", "improvers", "fakers", "caught", "gamed", "gamed_fp", "welfare"),
)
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

    def by_group(self) -> Iterator[tuple[int, Self]]:
        """Each group that anyone is in, standing for its share of the applicants."""
        for code in () if self.group is None else np.unique(self.group).tolist():
            members = self.only(self.group == code)
            if size := members._weight_in_all():
                yield code, replace(members, applicants=size * (self.applicants / self._weight_in_all()))

    def total(self, values: str | Matrix) -> Estimate:
        return self._estimate(lambda each: intervals.total(each, self.applicants, self.weight), values)

    def count(self, values: str | Matrix) -> Estimate:
        """How many applicants a column of yes and no applies to."""
        found = self._estimate(lambda each: intervals.count(each, self.applicants, self.weight), values)
        return found.within(0.0, self.applicants)

    def rate(self, hits: str | Matrix, among: str | Matrix | None = None) -> Estimate:
        """The share of `hits` among some people, or among all."""
        among = np.ones_like(self["accepted"]) if among is None else among
        return self._estimate(partial(intervals.rate, weight=self.weight), hits, among).within(0.0, 1.0)

    def _estimate(self, estimate: Callable[..., Estimate], *values: str | Matrix) -> Estimate:
        columns = (self[each] if isinstance(each, str) else each for each in values)
        by_draw = np.array([estimate(*each) for each in zip(*columns, strict=True)])
        return intervals.across_draws(Estimate(*by_draw.mean(axis=0).tolist()), by_draw)

    def _weight_in_all(self) -> float:
        return self.rows if self.weight is None else float(self.weight.sum())


def combined(by_draw: Sequence[Sequence[Ledger]]) -> Ledger:
    """A row for each draw, which holds each person's mean over that draw's runs."""
    first = by_draw[0][0]
    if len(by_draw) == len(by_draw[0]) == 1:
        return first
    columns = {
        name: np.concatenate([sum(run[name] for run in runs) / len(runs) for runs in by_draw])
        for name in first.columns
    }
    return replace(first, columns=columns)


def ledger_of(rounds: Iterator[Round]) -> Ledger:
    """Of one run. "Before" is the first round's first decision, and payoffs are means over the rounds."""
    record = next(rounds)
    first = last = PersonOutcomes.from_round(record, with_burden=False)
    payoff, effort = first.payoff, record.payoffs.cost
    improves = first.improves
    for record in rounds:
        improves = improves | record.response.improves
        payoff, effort = payoff + record.payoffs.person, effort + record.payoffs.cost
    if record.number > 1:
        last = PersonOutcomes.from_round(record, with_burden=False)
    people, arrivals = record.people, record.people.arrivals
    outcomes = replace(
        last,
        accepted_before=first.accepted_before,
        qualified_before=first.qualified_before,
        improves=improves,
        fakes=people.faking if people.lying is None else people.lying,
        amount_before=first.amount_before,
        checks_cost_before=first.checks_cost_before,
        payoff=payoff / record.number,
    )
    columns = _tallied(outcomes, record.parameters, arrivals.qualified[0]) | {
        "passed": record.final.passed[0],  # only these are checked
        "effort": effort[0] / record.number,
    }
    cells = np.array(np.broadcast_arrays(*columns.values()), dtype=float)[:, None]
    weight, group = (None if each is None else each[0] for each in (people.weight, arrivals.group))
    applicants = counting.total(np.ones(people.count, dtype=bool), weight).item()
    return Ledger(dict(zip(columns, cells, strict=True)), weight, group, applicants)


def _tallied(outcomes: PersonOutcomes, parameters: Parameters, arrived_qualified: Column) -> Metrics:
    # Each person is tallied as a run of their own, without their weight.
    shape = 1, len(arrived_qualified)
    turned: dict[str, Any] = {
        field.name: None if each is None or field.name == "weight" else np.broadcast_to(each, shape).T
        for field in fields(PersonOutcomes)
        for each in [getattr(outcomes, field.name)]
    }
    own = tally(PersonOutcomes(**turned), parameters)
    accepted = own["tp"] + own["fp"]
    asked_before, asked = (
        1 if each is None else each[0] for each in (outcomes.amount_before, outcomes.amount)
    )
    lent, rejected_before = accepted * asked, own["tn_before"] + own["fn_before"]
    return {name: own[name] for name in _SUMS} | {
        "accepted_before": own["tp_before"] + own["fp_before"],
        "accepted": accepted,
        "loss_before": -utility(0, own["fp_before"] * asked_before, parameters),
        "loss": -utility(0, own["fp"] * asked, parameters),
        "honest": rejected_before * (accepted - own["gamed"]),
        "honest_fp": own["fp"] - own["gamed_fp"],
        "gamed_tp": own["gamed"] - own["gamed_fp"],
        "in_vain": own["movers"] * (1 - accepted),
        "delta_utility": own["institution_utility"] - own["institution_utility_before"],
        # Were the features mere signs of the outcome, improving them would change nobody's.
        "utility_not_causal": utility(
            lent * arrived_qualified, lent * ~arrived_qualified, parameters, own["checks_cost"]
        ),
    }
