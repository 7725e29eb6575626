"""The action space: all that can be done to the inputs, how long a move is and what it leads to."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Matrix, PerFeature, PerPerson, Term, Vector
from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.moves.causes import Causes, causes_of
from gameable.core.moves.costs import Costs
from gameable.core.moves.formulas import Formulas
from gameable.core.moves.knockouts import Knockout
from gameable.core.moves.move import Move
from gameable.core.moves.switches import AS_IS, Switch, switches_of

_WHOLE_ERROR, _SIZE_ERROR = 1e-6, 1e-14  # rounding error in a step: its least, and per unit of the value


@dataclass(frozen=True, eq=False)
class ActionSpace:
    """Vectors run over the numeric features, `names`, and are in model coordinates."""

    improvable: Vector
    fakeable: Vector  # by degree; `fakeable_inputs` also has those that are switched
    can_rise: Vector
    can_fall: Vector
    low: Vector  # -inf where there is no limit
    high: Vector  # +inf where there is no limit
    step: Vector  # one whole unit of an integer feature; 0 for a continuous one
    fake_scale: Vector | None = None  # the length of faking one coordinate, where that is not always 1
    caught: Vector | None = None  # the chance that a check finds a fake, where there are any checks
    switches: tuple[Switch, ...] = ()
    formulas: Formulas | None = None
    causes: Causes | None = None
    knockouts: tuple[Knockout, ...] = ()
    features: Mapping[Any, Feature] = field(default_factory=dict)  # every input, in the user's units
    names: tuple[Any, ...] = ()
    center: Term = 0.0  # a value in the user's units is center + unit × its coordinate
    unit: Term = 1.0

    @classmethod
    def from_features(
        cls,
        features: Mapping[Any, Feature],
        values: Matrix,
        scales: tuple[Vector, Vector, Vector],
        frame: pd.DataFrame | None,
        one_hot: Sequence[Collection[Any]],
        knockouts: Sequence[str],
    ) -> Self:
        """`values` are the numeric features of a sample, and `scales` their centre, unit and spread."""
        center, unit, spread = scales
        names = tuple(name for name, each in features.items() if not each.categorical)
        numeric = [features[name] for name in names]
        switches = () if frame is None else switches_of(features, frame, values, one_hot)
        formulas = Formulas.from_features(features, frame, values, spread)
        by_degree = np.array([not each.formula for each in numeric])
        by_degree[[place for switch in switches if switch.changes for place in switch.places]] = False
        fakeable = by_degree & [each.change in ("both", "fake") and not each.hidden for each in numeric]
        fake_unit = [each.fake_unit or own for each, own in zip(numeric, unit, strict=True)]
        fake_scale = np.where(fakeable, unit / fake_unit, 1.0)
        caught = fakeable * [each.caught for each in numeric]
        low, high = np.array([each.bounds for each in numeric]).T
        space = cls(
            improvable=by_degree & [each.change in ("both", "improve") for each in numeric],
            fakeable=fakeable,
            can_rise=np.array([each.direction != "down" for each in numeric]),
            can_fall=np.array([each.direction != "up" for each in numeric]),
            low=(low - center) / unit,
            high=(high - center) / unit,
            step=np.array([each.whole_step for each in numeric]) / unit,
            fake_scale=None if (fake_scale == 1).all() else fake_scale,
            caught=caught if caught.any() else None,
            switches=switches,
            formulas=formulas,
            causes=causes_of(features, frame, unit),
            knockouts=tuple(Knockout.parsed(text, features, frame) for text in knockouts),
            features=dict(features),
            names=names,
            center=center,
            unit=unit,
        )
        space._keep_hidden()
        return space

    def _keep_hidden(self) -> None:
        """Refuses whatever would show the lender a hidden column."""
        if self.hidden.all():
            raise InputError("Every numeric feature is hidden, so the rule has nothing to score.")
        for knockout in self.knockouts:
            refuse_hidden(knockout.reads, self.features, f"The knock-out {knockout.condition!r:.80} reads")
        for name, formula in self.formulas.by_name.items() if self.formulas else ():
            if not self.features[name].hidden:
                advice = f"Give {name!r} that formula as `follows` instead."
                refuse_hidden(
                    formula.parents.values(), self.features, f"The formula of {name!r} reads", advice
                )

    # What the rule sees

    @cached_property
    def hidden(self) -> Vector:
        return np.array([self.features[name].hidden for name in self.names], dtype=bool)

    @property
    def as_seen(self) -> Self:
        """How a report can change as the rule sees it: followers move, and hidden columns do not."""
        following = self.causes.reached_from(self.improvable) if self.causes else False
        return replace(
            self,
            improvable=(self.improvable | following) & ~self.hidden,
            can_rise=self.can_rise | following,
            can_fall=self.can_fall | following,
            causes=None,
        )

    @property
    def changeable(self) -> Vector:
        """The features whose reports can come to differ from the table's, by a move or by a decision."""
        affected = np.array([self.features[name].has_consequences for name in self.names])
        following = self.causes.reached_from(affected) if self.causes else False
        return self.as_seen.movable | affected | following

    def with_derived(self, changing: Vector) -> Vector:
        """The features that are `changing`, and those whose formulas read any of them."""
        changing = np.array(changing)
        if formulas := self.formulas:
            parents = (list(formulas.ancestors(name)) for name in formulas.by_name)
            changing[formulas.derived] = [changing[each].any() for each in parents]
        return changing

    # What can be done

    @property
    def movable(self) -> Vector:
        return self.improvable | self.fakeable

    @property
    def fakeable_inputs(self) -> list[Any]:
        """Every input that can be lied about, by degree or by a switch, in the inputs' order."""
        open_to_lies = {name for name, can in zip(self.names, self.fakeable, strict=True) if can}
        open_to_lies |= {name for each in self.switches for name in each.names}
        return [name for name in self.features if name in open_to_lies]

    @property
    def can_change(self) -> bool:
        return bool(self.movable.any() or self.switches)

    @property
    def binding(self) -> bool:
        """Whether a bound or a whole-number step can get in a move's way."""
        return bool((self.movable & (np.isfinite(self.low) | np.isfinite(self.high) | (self.step > 0))).any())

    @property
    def unrestricted(self) -> bool:
        """Whether every feature can be improved and faked, in both directions."""
        return bool((self.improvable & self.fakeable & self.can_rise & self.can_fall).all())

    @property
    def by_length_alone(self) -> bool:
        """Whether only the lengths of a move's two parts, in the same units, say what it costs and brings."""
        extras = self.switches or self.formulas or self.causes or self.knockouts
        return self.fake_scale is None and self.caught is None and not extras

    @property
    def plain(self) -> bool:
        """Whether the inputs use nothing that the fast paths do not know."""
        return self.by_length_alone and all(
            each.disclose and not each.check_rate for each in self.features.values()
        )

    @property
    def other_columns(self) -> list[Any]:
        """The table's columns that formulas and knock-outs read, and that are no inputs."""
        read = [
            *(self.formulas.constants if self.formulas else ()),
            *(self.causes.links.constants if self.causes else ()),
            *(name for each in self.knockouts for name in each.reads),
        ]
        return [name for name in dict.fromkeys(read) if name not in self.features]

    def without_fakes(self) -> Self:
        return replace(self, fakeable=np.zeros_like(self.fakeable), caught=None)

    def without_checks(self) -> Self:
        return replace(self, caught=None, switches=tuple(replace(each, caught=0.0) for each in self.switches))

    def on_table(self, frame: pd.DataFrame) -> Self:
        """For judging the rows of another table, whose columns the knock-outs then read."""
        return replace(self, knockouts=tuple(each.on_table(frame) for each in self.knockouts))

    # How long a move is, and how likely to be found

    def scaled(self, fake: PerFeature) -> PerFeature:
        """A fake in the units that its cost and detection go by."""
        return fake if self.fake_scale is None else fake * self.fake_scale

    def lengths(self, move: Move, costs: Costs) -> tuple[PerPerson, PerPerson]:
        """How much is improved and how much is faked. A switch is one more coordinate of the fake."""
        norm = costs.norm
        faked = norm.length(self.scaled(move.fake))
        if move.switches is not None:
            faked = norm.joined(
                faked, norm.length((move.switches != AS_IS) * [each.length for each in self.switches])
            )
        elif costs.settled_fake is not None:
            faked = norm.joined(faked, np.asarray(costs.settled_fake))
        return norm.length(move.improve), faked

    def replaced_inputs(self, move: Move) -> dict[Any, PerPerson]:
        """The length of the lie in each input that can be switched; a one-hot set's is under its first."""
        told = np.full((1, 1, len(self.switches)), AS_IS) if move.switches is None else move.switches
        return {
            each.names[0]: (told[..., place] != AS_IS) * each.length
            for place, each in enumerate(self.switches)
        }

    @property
    def check_price(self) -> float:
        """The expected cost of the checks on one application."""
        return sum(each.check_rate * each.check_cost for each in self.features.values())

    def unchecked(self, move: Move) -> Term:
        """The chance that no check finds any of a move's fakes."""
        chance: Term = 1.0
        if self.caught is not None:
            chance = np.where(move.fake != 0, 1 - self.caught, 1.0).prod(axis=-1)
        if move.switches is not None:
            missed = [1 - each.caught for each in self.switches]
            chance = chance * np.where(move.switches != AS_IS, missed, 1.0).prod(axis=-1)
        return chance

    def found_by_checks(self, move: Move, luck: Callable[[Any], PerPerson]) -> PerPerson | None:
        """Whose fake a check finds, given each input's uniform `luck`. None if nothing is checked."""
        lies = []
        if self.caught is not None:
            lies += [
                (self.names[j], self.caught[j], move.fake[..., j] != 0) for j in np.flatnonzero(self.caught)
            ]
        if move.switches is not None:
            lies += [
                (each.names[0], each.caught, move.switches[..., j] != AS_IS)
                for j, each in enumerate(self.switches)
            ]
        found = [lied & (luck(name) < chance) for name, chance, lied in lies if chance]
        return np.logical_or.reduce(found) if found else None

    # What a move leads to, in the user's units

    def moved(self, values: PerFeature, change: PerFeature) -> PerFeature:
        """`values` after a `change` in coordinates, free of the rounding error that converting adds.

        What did not move is unchanged to the last bit, whole steps stay whole, and bounds hold exactly.
        """
        steps = change * self.unit
        numeric = [self.features[name] for name in self.names]
        step = np.array([each.whole_step for each in numeric])
        if step.any():
            size = np.where(step > 0, step, 1.0)
            whole = np.rint(steps / size) * size
            near = np.abs(steps - whole) < _WHOLE_ERROR * size + _SIZE_ERROR * np.abs(values)
            steps = np.where((step > 0) & near, whole, steps)
        moved = values + steps
        low, high = np.array([each.bounds for each in numeric]).T
        if np.isfinite([low, high]).any():
            np.clip(moved, np.minimum(low, values), np.maximum(high, values), out=moved)
        return moved

    def reported(
        self,
        values: PerFeature,
        before: PerFeature,
        rows: PerPerson | None,
        switches: PerFeature | None = None,
    ) -> PerFeature:
        """`values` with any `switches` made, and derived features following what differs from `before`."""
        if switches is not None:
            values = np.array(values)
            for place, switch in enumerate(self.switches):
                switch.write(values, switches[..., place])
        return values if self.formulas is None else self.formulas.followed(values, before, rows)

    def set_places(self, move: Move) -> tuple[list[int], list[int]]:
        """The coordinates that are set and not moved: those of derived features, and of any switches."""
        switched = [] if move.switches is None else [j for each in self.switches for j in each.places]
        return [] if self.formulas is None else self.formulas.derived, switched

    def category_rows(
        self, rows: PerPerson | None, switches: PerFeature | None, earlier: Mapping[Any, PerPerson]
    ) -> dict[Any, PerPerson]:
        """For each category that may be false, a row of the table with the reported value; -1 for a blank."""
        taken = dict(earlier)
        for place, switch in enumerate(self.switches):
            if switches is not None and not switch.places:
                name, told = switch.names[0], switches[..., place]
                other = np.nan_to_num(told, nan=-1, neginf=0)
                taken[name] = np.where(told == AS_IS, taken.get(name, rows), other).astype(int)  # type: ignore[arg-type]
        return taken

    def failed_knockouts(
        self, values: PerFeature, rows: PerPerson | None, category_rows: Mapping[Any, PerPerson]
    ) -> PerFeature:
        """(..., knock-outs): which of them decline each report."""
        return np.stack([each.applies(values, rows, category_rows) for each in self.knockouts], axis=-1)


def refuse_hidden(
    read: Iterable[Any],
    features: Mapping[Any, Feature],
    reader: str,
    advice: str = "Remove one or the other.",
) -> None:
    for name in read:
        if name in features and features[name].hidden:
            raise InputError(f"{reader} {name!r}, which is hidden from the rule. {advice}")


def in_whole_steps(
    amount: PerFeature, step: Vector, rounding: Callable[[PerFeature], PerFeature]
) -> PerFeature:
    """`amount`, with `rounding` applied to the number of steps of each integer feature."""
    integer = step > 0
    if not integer.any():
        return amount
    unit = np.where(integer, step, 1.0)
    return np.where(integer, rounding(amount / unit) * unit, amount)
