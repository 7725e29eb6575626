"""Each applicant's smallest lie: in numbers alone, and with one false category, flag or blank."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gameable.core.arrays import Column, Matrix, chunks
from gameable.core.counting import quantile
from gameable.core.exposure.reach import LARGEST, ROUNDING, Lies, Reach
from gameable.core.moves.space import ActionSpace
from gameable.core.moves.switches import AS_IS, Switch
from gameable.core.people.frames import Cases
from gameable.core.rounds.lies import is_blank, one_switch, options_of, tried_options
from gameable.core.rules.black_box.lies import probed_lies
from gameable.core.rules.rule import Rule
from gameable.core.solvers.movers import least_per_row

FILL, WITHHOLD, CHANGE = SWITCH_KINDS = ("fill a blank", "leave blank", "give another value")

_CELLS, _FEWEST = 2**16, 256  # people × features in one part of a search, which bounds its memory
_SMALLER = 1e-9  # a switch must save this much of the size to be worth making


class Reports(NamedTuple):
    """As `Lies`, with the switch that each person makes."""

    values: Matrix
    size: Column
    at_least: Column
    switches: Matrix  # (people, switches), as in a `Move`

    def cases(self, real: Cases) -> Cases:
        categories = real.source.schema.space.category_rows(real.rows, self.switches, {})
        return replace(real, values=self.values, category_rows=categories)

    def take(self, rows: Column | slice) -> "Reports":
        return Reports._make(each[rows] for each in self)


class _Option(NamedTuple):
    """Something that each person could put in one switch's field."""

    number: int  # of the switch
    told: Column  # `AS_IS` for those who cannot
    fill_range: tuple[float, float] | None = None  # a blank number may take any value in it


def lie_bases(values: Matrix, everyone: Matrix, weight: Column | None, space: ActionSpace) -> Matrix:
    """What a change in each of `values` is a share of. It is 0 only in a column of nothing but zeros."""
    bases = np.empty(values.shape)
    for place, name in enumerate(space.names):
        sizes = np.abs(everyone[:, place])
        counted = sizes > 0 if weight is None else (sizes > 0) & (weight > 0)
        weights = None if weight is None else weight[counted]
        floor = quantile(sizes[counted], 0.25, weights) if counted.any() else 0.0
        bases[:, place] = space.features[name].lie_base or np.fmax(np.abs(values[:, place]), floor)
    return bases


@dataclass(frozen=True, eq=False)
class LieSearch:
    """Some applicants before a rule, and the lies that are open to them."""

    rule: Rule
    cases: Cases
    base: Matrix
    fields: Collection[Any]  # the inputs that can be faked
    favourites: Matrix  # (people, switches): the value that serves each person best as they stand
    most: float = LARGEST
    kinds: Collection[str] = SWITCH_KINDS
    any_will_do: bool = False  # the question is only who has a lie of at most that size

    @classmethod
    def starting(cls, rule: Rule, cases: Cases, base: Matrix, fields: Collection[Any]) -> Self:
        switches = cases.source.schema.space.switches
        favourites = np.full((len(cases), len(switches)), AS_IS)
        for number, switch in enumerate(switches):
            if switch.names[0] in fields and _is_choice(switch):
                favourites[:, number] = _favourites(rule, cases, number)
        return cls(rule, cases, base, fields, favourites)

    @property
    def space(self) -> ActionSpace:
        return self.cases.source.schema.space

    def take(self, rows: Column | slice) -> Self:
        return replace(
            self, cases=self.cases.take(rows), base=self.base[rows], favourites=self.favourites[rows]
        )

    def parts(self) -> list[slice]:
        return list(chunks(len(self.cases), max(_CELLS // self.base.shape[-1], _FEWEST)))

    def smallest(self, advance: Callable[[], None] = lambda: None) -> tuple[Reports, Reports]:
        """The smallest lies without a switch, and with at most one. `advance` is called after each part."""
        numbers, best = self._no_lies(), self._no_lies()
        for part in self.parts():
            some = self.take(part)
            lies, exact = some._solved(some._reach(some.cases, some.base))
            for each in (numbers, best):
                each.values[part], each.size[part], each.at_least[part] = lies
            for option in some._options(exhaustive=exact):
                some._try(option, best.take(part))
            advance()
        return numbers, best._replace(at_least=np.minimum(best.at_least, best.size))

    def _no_lies(self) -> Reports:
        size, at_least = np.full((2, len(self.cases)), np.inf)
        return Reports(self.cases.values.copy(), size, at_least, np.full(self.favourites.shape, AS_IS))

    def _reach(self, cases: Cases, base: Matrix, replaced: Collection[int] = ()) -> Reach:
        open_to_lies = [
            name in self.fields and place not in replaced for place, name in enumerate(self.space.names)
        ]
        fakeable = self.space.fakeable & open_to_lies & (base > 0)
        most = self.most + ROUNDING * (self.most > 0)
        reach = Reach.within_limits(cases, np.where(base > 0, base, 1.0), fakeable).up_to(most)
        return replace(reach, enough=most * self.any_will_do)

    def _solved(self, reach: Reach) -> tuple[Lies, bool]:
        """The lies, each one accepted by the rule itself, and whether the rule has an exact search."""
        exact = self.rule.smallest_lies(reach)
        lies = probed_lies(self.rule, reach) if exact is None else exact
        found = np.flatnonzero(np.isfinite(lies.size))
        refused = found[~self._approved(reach, found, lies.values[found])]
        lies.values[refused], lies.size[refused] = reach.cases.values[refused], np.inf
        for place in () if self.any_will_do else np.flatnonzero(reach.room.any(axis=0)).tolist():
            self._drop_if_needless(place, reach, lies)
        return lies._replace(at_least=np.minimum(lies.at_least, lies.size)), exact is not None

    def _drop_if_needless(self, place: int, reach: Reach, lies: Lies) -> None:
        real = reach.cases.values[:, place]
        rows = np.flatnonzero(np.abs(lies.values[:, place] - real) > 0)
        truer = lies.values[rows]
        truer[:, place] = real[rows]
        approved = self._approved(reach, rows, truer)
        rows, own = rows[approved], reach.take(rows[approved])
        lies.values[rows] = own.report(truer[approved]).values
        lies.size[rows] = np.minimum(lies.size[rows], own.size_of(lies.values[rows]))

    def _approved(self, reach: Reach, rows: Column, values: Matrix) -> Column:
        if not rows.size:
            return np.zeros(0, dtype=bool)
        report = (own := reach.take(rows)).report(values)
        approved = own.barred(report) == 0
        if approved.any():
            approved[approved] = self.rule.approves(report.take(approved))
        return approved

    def _options(self, *, exhaustive: bool) -> Iterator[_Option]:
        """Favourites come first, as a small lie that is found early leaves little to search."""
        read = {name for each in self.space.knockouts for name in each.reads}
        for number, switch in enumerate(self.space.switches):
            if switch.names[0] not in self.fields:
                continue
            blank, favourite = is_blank(self.cases, switch), self.favourites[:, number]
            wanted = np.where(blank, FILL in self.kinds, CHANGE in self.kinds)
            if _is_choice(switch):
                yield _Option(number, np.where(wanted, favourite, AS_IS))
                # In a sum, the category that scores best does so whatever the numbers are.
                settled = self.rule.additive and not switch.places and switch.names[0] not in read
                for value in switch.options if exhaustive and not settled else ():
                    may = wanted & switch.permitted(value, self.cases.values, blank) & (favourite != value)
                    yield _Option(number, np.where(may, value, AS_IS))
            elif switch.fills:
                usual = switch.options[len(switch.options) // 2]
                values = options_of(switch, self.rule, self.space)
                yield _Option(number, np.where(wanted & blank, usual, AS_IS), (values[0], values[-1]))
            if switch.withholds and WITHHOLD in self.kinds:
                yield _Option(number, np.where(blank, AS_IS, np.nan))

    def _try(self, option: _Option, best: Reports) -> None:
        """Searches the numbers under one option, and keeps any smaller lies in `best`."""
        unsettled = np.isinf(best.size) if self.any_will_do else best.size > 0
        rows = np.flatnonzero((option.told != AS_IS) & unsettled)
        if not rows.size:
            return
        switches = one_switch(self.cases, option.number, option.told[rows])
        real, places = self.cases.take(rows), self.space.switches[option.number].places
        cases = real.changed(real.values, switches)
        reach = self._reach(cases, self.base[rows], places).up_to(np.maximum(best.size[rows] - _SMALLER, 0.0))
        if option.fill_range is not None:
            reach.base[:, places], (reach.low[:, places], reach.high[:, places]) = np.inf, option.fill_range
            reach.on_steps(reach.low, reach.high)
        lies = self._solved(reach)[0]
        best.at_least[rows] = np.minimum(best.at_least[rows], lies.at_least)
        won = lies.size < best.size[rows]
        best.values[rows[won]], best.size[rows[won]] = lies.values[won], lies.size[won]
        best.switches[rows[won]] = switches[won]


def _favourites(rule: Rule, cases: Cases, number: int) -> Column:
    """The value of one switch that leaves each person the fewest knock-outs, and then the highest score."""
    options, favourites = cases.source.schema.space.switches[number].options, np.full(len(cases), AS_IS)
    for who, what, scores, failed in tried_options(rule, cases, np.arange(len(cases)), number, options):
        best = least_per_row(who, 1, failed.sum(axis=-1), -scores)
        favourites[who[best]] = what[best]
    return favourites


def _is_choice(switch: Switch) -> bool:
    """Whether its values are categories or flags, and not numbers from a range."""
    return len(switch.places) != 1 or bool(np.isin(switch.options, (0, 1)).all())
