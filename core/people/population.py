"""People as arrays: the source that they come from, their state, and how they arrive and leave."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from gameable.core.arrays import (
    Column,
    Gathered,
    Index,
    PerFeature,
    PerPerson,
    in_any_cell,
    in_threads,
    of_run,
    per_feature,
)
from gameable.core.errors import InputError
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.switches import AS_IS
from gameable.core.parameters import DEFAULTS, Parameters
from gameable.core.people.schema import Schema
from gameable.core.streams import Streams, generator

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Arrivals:
    """People as they arrive. Arrays are (runs, people[, features]); 1 run stands for all where alike."""

    values: PerFeature  # numeric features in the user's units, NaN where missing
    start: PerFeature  # the same in model coordinates
    qualified: PerPerson
    group: PerPerson | None = None  # an index into the source's `groups`
    rows: PerPerson | None = None  # the row of the source's table
    missing: PerFeature | None = None
    known: PerPerson | None = None  # whose outcome the table records; None for everyone's
    weight: PerPerson | None = None  # how many applicants each person stands for; None for one each
    chance: PerPerson | None = None  # that the unknown outcomes were drawn from; NaN if there is none

    def mapped(self, function: Callable[..., np.ndarray], *others: Self) -> Self:
        """With `function` applied to each array that there is, and to its like in the `others`."""
        arrays = {name: each for name, each in vars(self).items() if each is not None}
        return replace(
            self,
            **{name: function(each, *(vars(one)[name] for one in others)) for name, each in arrays.items()},
        )

    @classmethod
    def stacked(cls, runs: Sequence[Self]) -> Self:
        return runs[0].mapped(lambda *each: np.concatenate(each), *runs[1:]) if runs[1:] else runs[0]

    def replaced(self, leaving: PerPerson, newcomers: Self) -> Self:
        """These people, with newcomers in the places of those who are `leaving`. A place keeps its weight."""

        def chosen(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.where(per_feature(leaving) if old.ndim == 3 else leaving, new, old)

        return self.mapped(chosen, replace(newcomers, weight=self.weight))

    def with_drawn_outcomes(self, source: "Source", luck: PerPerson) -> Self:
        assert self.known is not None and self.rows is not None  # noqa: PT018
        chance, unknown = np.zeros(self.known.shape), ~self.known
        if unknown.any():
            chance[unknown] = source.chance(self.start[unknown], self.rows[unknown])
        return replace(self, qualified=np.where(unknown, luck < chance, self.qualified), chance=chance)

    def only(self, chosen: Column | list[int]) -> Self:
        """The people of a single run who are `chosen`, by a mask or by number."""
        return self.mapped(lambda each: each[:, chosen])


class Source(Protocol):
    """Where people come from, and what decides their outcomes."""

    schema: Schema
    groups: tuple[Any, ...]  # the groups' names; empty if there are none
    size: int  # the number of people unless `n_people` says otherwise
    table: "pd.DataFrame | None"  # the input columns, if people are rows of a table
    frame: "pd.DataFrame | None"  # that table whole. Sources that share it have the same rows
    fresh_luck: bool  # outcomes are drawn anew each round, instead of resting on a fixed luck

    def __hash__(self) -> int:
        """By identity: a source is part of the key of what its runs share."""

    def draw(self, seed: int, count: int) -> Arrivals:
        """The first people of one run."""

    def newcomers(self, random: np.random.Generator, count: int, group: Column | None) -> Arrivals:
        """People to fill places in one run, each of the `group` that the place belongs to."""

    def chance(self, real: PerFeature, rows: PerPerson | None, group: PerPerson | None = None) -> PerPerson:
        """The probability of the good outcome with these real features. Any `rows` also say the `group`."""


@dataclass(frozen=True, eq=False)
class People:
    """Everyone's state at one moment. A change makes a new `People`, so earlier moments stay valid."""

    source: Source
    arrivals: Arrivals
    real: PerFeature
    fake: PerFeature  # the report is this much above the real features
    qualified: PerPerson
    traits: Mapping[str, PerPerson]  # drawn on arrival, and kept for as long as the person stays
    switches: PerFeature | None = None  # (runs, people, switches): lies that are no matter of degree
    lying: PerPerson | None = None  # whose standing fake is a false report, and no mere sliver of their move

    @classmethod
    def arriving(
        cls, source: Source, arrivals: Arrivals, traits: Mapping[str, PerPerson] | None = None
    ) -> Self:
        """An outcome that is unknown is drawn from its chance, with the person's luck among the `traits`."""
        if arrivals.known is not None and traits:
            arrivals = arrivals.with_drawn_outcomes(source, traits["luck"])
        no_fake = np.zeros((1, 1, arrivals.start.shape[-1]))
        return cls(source, arrivals, arrivals.start, no_fake, arrivals.qualified, traits or {})

    @property
    def count(self) -> int:
        return self.real.shape[-2]

    @property
    def weight(self) -> PerPerson | None:
        """How many applicants each person stands for; None for one each. `core.counting` sums by it."""
        return self.arrivals.weight

    @property
    def group(self) -> PerPerson | None:
        """The name of each person's group; None where there are no groups."""
        codes, names = self.arrivals.group, self.source.groups
        if codes is None:
            return None
        return np.array(names, dtype=None if len(set(map(type, names))) == 1 else object)[codes]

    @property
    def outcome_known(self) -> PerPerson:
        """Whose outcome is on record. That of the others is drawn from their `chance`."""
        known = self.arrivals.known
        return np.ones((1, self.count), dtype=bool) if known is None else known

    @cached_property
    def chance(self) -> PerPerson:
        """Each person's chance of the good outcome, with their real features."""
        return self.source.chance(self.real, self.arrivals.rows, self.arrivals.group)

    @property
    def expected_outcome(self) -> PerPerson:
        """1 or 0 where the outcome is known, and its `chance` elsewhere."""
        known = self.arrivals.known
        return self.qualified.astype(float) if known is None else np.where(known, self.qualified, self.chance)

    @cached_property
    def reported(self) -> PerFeature:
        return self.real if self.honest else self.real + self.fake

    @cached_property
    def honest(self) -> bool:
        """Whether everyone reports their real features."""
        return self.switches is None and not self.fake.any()

    @property
    def lie(self) -> Move:
        """What stands between the real features and the report."""
        return Move(np.zeros(self.real.shape[-1]), self.fake, self.switches)

    @property
    def faking(self) -> PerPerson:
        """Whose report is not the truth."""
        return self.lie.moves

    @cached_property
    def position(self) -> Position:
        space, rows = self.source.schema.space, self.arrivals.rows
        exact = space.knockouts or space.causes
        by_row = None if rows is None or not (space.formulas or exact) else per_feature(rows)
        values = np.ascontiguousarray(self.values(self.real)) if exact else None
        return Position(self.real, space, self.arrivals.missing, by_row, values=values)

    @cached_property
    def reports_knocked_out(self) -> PerPerson:
        return self.knocked_out(self.reported)

    def knocked_out(self, features: PerFeature) -> PerPerson:
        """Whom a knock-out declines when they have these `features`."""
        space, rows = self.source.schema.space, self.arrivals.rows
        if not space.knockouts:
            return np.zeros((1, 1), dtype=bool)
        categories = space.category_rows(rows, self.switches_with(features), {})
        return np.asarray(space.failed_knockouts(self.values(features), rows, categories).any(axis=-1))

    def position_of(self, index: Index) -> Position:
        return self.position.select(index.vectors)

    def switches_with(self, features: PerFeature) -> PerFeature | None:
        """Switches belong to a report, so they go with any `features` but the real and the first ones."""
        return None if features is self.real or features is self.arrivals.start else self.switches

    def values(self, features: PerFeature) -> PerFeature:
        """`features`, such as `real` or `reported`, in the user's units."""
        arrivals, schema = self.arrivals, self.source.schema
        if features is arrivals.start:
            return arrivals.values
        moved = schema.space.moved(arrivals.values, features - arrivals.start)
        return schema.space.reported(moved, arrivals.values, arrivals.rows, self.switches_with(features))

    def only(self, chosen: Column | list[int]) -> Self:
        """The people of a single run who are `chosen`, by a mask or by number."""
        arrivals = self.arrivals.only(chosen)
        return replace(
            self,
            arrivals=arrivals,
            real=arrivals.start if self.real is self.arrivals.start else self.real[:, chosen],
            fake=self.fake[:, :1] if self.honest else self.fake[:, chosen],
            qualified=self.qualified[:, chosen],
            traits={name: each[:, chosen] for name, each in self.traits.items()},
            switches=None if self.switches is None else self.switches[:, chosen],
            lying=None if self.lying is None else self.lying[:, chosen],
        )

    def without_hidden(self) -> Self:
        """These people as a rule is shown them: everyone has the same value in a hidden column."""
        space, arrivals = self.source.schema.space, self.arrivals
        if not (hidden := space.hidden).any():
            return self
        start = np.where(hidden, 0.0, arrivals.start)
        missing = None if arrivals.missing is None else arrivals.missing & ~hidden
        shown = replace(
            arrivals, values=np.where(hidden, space.center, arrivals.values), start=start, missing=missing
        )
        real = start if self.real is arrivals.start else np.where(hidden, 0.0, self.real)
        return replace(self, arrivals=shown, real=real, fake=np.where(hidden, 0.0, self.fake))

    def of_run(self, run: int) -> Self:
        arrivals = self.arrivals.mapped(lambda each: of_run(each, run))
        real = arrivals.start if self.real is self.arrivals.start else of_run(self.real, run)
        fake, qualified = of_run(self.fake, run), of_run(self.qualified, run)
        lying = None if self.lying is None else of_run(self.lying, run)
        traits = {name: of_run(each, run) for name, each in self.traits.items()}
        return type(self)(self.source, arrivals, real, fake, qualified, traits, self.switches, lying)

    def replaced(self, leaving: PerPerson, newcomers: Self) -> Self:
        """These people, with newcomers in the places of those who are `leaving`."""
        return replace(
            self.without_fakes(leaving),
            arrivals=self.arrivals.replaced(leaving, newcomers.arrivals),
            real=np.where(per_feature(leaving), newcomers.real, self.real),
            qualified=np.where(leaving, newcomers.qualified, self.qualified),
            traits={
                name: np.where(leaving, newcomers.traits.get(name, np.nan), old)
                for name, old in self.traits.items()
            },
        )

    def without_fakes(self, chosen: PerPerson) -> Self:
        """These people, once those who are `chosen` have withdrawn their fakes."""
        lie, lying = self.lie.where(~chosen), None if self.lying is None else self.lying & ~chosen
        return replace(self, fake=lie.fake, switches=lie.switches, lying=lying)

    def after(self, move: Move, improves: PerPerson, moves: PerPerson, lying: PerPerson) -> Self:
        """These people after a `move`, of which the masks say who. Whoever stays keeps any earlier fake."""
        real = self.real + self.position.real_change(move.improve) if improves.any() else self.real
        if not self.honest:
            move = move.where(moves, self.lie)
            lying = np.where(moves, lying, self.faking if self.lying is None else self.lying)
        switches = None if move.switches is None or (move.switches == AS_IS).all() else move.switches
        return replace(self, real=real, fake=move.fake, switches=switches, lying=lying)._followed()

    def gaining(self, gains: PerFeature) -> Self:
        """These people once their real features have gained so much, in the user's units, at no cost."""
        position = self.position
        change = position.real_change(position.within_limits(gains / position.space.unit))
        gained = replace(self, real=self.real + np.where(np.isnan(change), 0.0, change))
        if not self.honest:  # a fake that stands may no longer fit
            gained = replace(gained, fake=gained.position.within_limits(self.fake))
        return gained._followed()

    def with_new_luck(self, luck: PerPerson) -> Self:
        """These people with outcomes drawn anew. The one that they arrived with no longer counts."""
        return replace(self, qualified=luck < self.chance, traits={**self.traits, "new_luck": luck})

    def _followed(self) -> Self:
        """With the coordinates that are set and not moved: those of switches and of derived features."""
        schema = self.source.schema
        derived, switched = schema.space.set_places(self.lie)
        if not (derived or switched):
            return self
        real = self.real
        if derived and real is not self.arrivals.start:
            real = np.array(real)
            real[..., derived] = schema.coordinates(self.values(self.real))[..., derived]
        told, true = (schema.coordinates(self.values(each)) for each in (self.real + self.fake, self.real))
        fake = np.array(np.broadcast_to(self.fake, told.shape))
        fake[..., derived + switched] = (told - true)[..., derived + switched]
        return replace(self, real=real, fake=fake)

    def with_outcomes(self, fresh_luck: PerPerson | None) -> Self:
        """These people with the outcomes that their real features now lead to."""
        arrivals = self.arrivals
        if arrivals.chance is not None and np.isnan(arrivals.chance).any():
            raise InputError(
                "Some outcomes are unknown, and nothing says how likely they are to be good: the rule gives "
                "no probability, and the table has no good and bad outcomes to fit one to. Name a column of "
                "outcomes with `label`, or one of chances with `outcome`."
            )
        if fresh_luck is not None:
            return replace(self, qualified=fresh_luck < self.chance)
        if (luck := self.traits.get("new_luck")) is None:
            return replace(self, qualified=self._by_first_luck())
        qualified, newcomers = luck < self.chance, np.isnan(luck)
        if newcomers.any():
            qualified = np.where(newcomers, self._by_first_luck(), qualified)
        return replace(self, qualified=qualified)

    def _by_first_luck(self) -> PerPerson:
        arrivals = self.arrivals
        if self.real is arrivals.start:
            return arrivals.qualified
        changes = self.real != arrivals.start
        improved = np.einsum("...f->...", changes)  # several times faster than `any`
        shape = np.broadcast_shapes(improved.shape[-2:], self.traits["luck"].shape)
        anywhere = np.broadcast_to(in_any_cell(improved), shape)
        pieces = Index.pieces(anywhere, self.real.shape[-1])
        # The first piece also fits any outcome model, which the others then share.
        lucky = [*map(self._lucky, pieces[:1]), *in_threads(self._lucky, pieces[1:], self.real.size)]
        outcomes = Gathered.from_parts(zip(pieces, lucky, strict=True), shape, bool)
        return (improved & outcomes) | (~improved & arrivals.qualified)

    def _lucky(self, index: Index) -> PerPerson:
        """Luck agrees with the observed outcome: below the first chance if qualified, above it if not."""
        arrivals, luck = self.arrivals, index.values(self.traits["luck"])
        rows, group = (
            None if each is None else index.values(each) for each in (arrivals.rows, arrivals.group)
        )
        first = self.source.chance(index.vectors(arrivals.start), rows, group)
        agreeing = np.where(index.values(arrivals.qualified), luck * first, first + luck * (1 - first))
        luck = agreeing if arrivals.known is None else np.where(index.values(arrivals.known), agreeing, luck)
        return luck < self.source.chance(index.vectors(self.real), rows, group)


def draw_seed(source: Source, parameters: Parameters, seed: int) -> int:
    """The seed that a run's first people are drawn with. Runs that share it have the same people."""
    if source.table is not None and parameters.n_people == source.size:
        return 0
    return seed if parameters.population_seed is None else parameters.population_seed


def first_people(source: Source, parameters: Parameters, streams: Streams) -> People:
    seeds = tuple(draw_seed(source, parameters, seed) for seed in streams.seeds)
    seeds = seeds[:1] if len(set(seeds)) == 1 else seeds
    arrivals = streams.cache.get(
        ("people", source, streams.people, seeds),
        lambda: Arrivals.stacked([source.draw(seed, streams.people) for seed in seeds]),
    )
    return People.arriving(source, arrivals, traits_of(source, parameters, streams, 0))


def with_newcomers(
    people: People, leaving: PerPerson, parameters: Parameters, streams: Streams, round_number: int
) -> People:
    """Each leaver's place, with its role, group and ties, goes to a newcomer."""
    source, groups = people.source, people.arrivals.group
    newcomers = [
        source.newcomers(
            generator(seed, "newcomers", round_number),
            people.count,
            None if groups is None else of_run(groups, run)[0],
        )
        for run, seed in enumerate(streams.seeds)
    ]
    arriving = People.arriving(
        source, Arrivals.stacked(newcomers), traits_of(source, parameters, streams, round_number)
    )
    return people.replaced(leaving, arriving)


def traits_of(
    source: Source, parameters: Parameters, streams: Streams, round_number: int
) -> dict[str, PerPerson]:
    """What is drawn once for each person who arrives in this round, where it matters."""

    def in_use(name: str) -> bool:
        return any(np.any(getattr(each, name) != DEFAULTS[name]) for each in parameters.variants())

    draws = {
        "luck": (streams.uniform, not source.fresh_luck),  # settles their outcomes
        "cost": (streams.normal, in_use("cost_spread")),
        "responsiveness": (streams.uniform, in_use("responsive_share")),
        "honesty": (streams.uniform, in_use("honest_share")),
    }
    return {name: draw(name, round_number) for name, (draw, needed) in draws.items() if needed}
