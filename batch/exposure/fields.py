"""Which fields open the door: who gets in through one alone, without it, or by its box or blank."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gameable.batch.exposure.search import SWITCH_KINDS, LieSearch, Reports
from gameable.core.arrays import Column
from gameable.core.exposure.reach import ROUNDING
from gameable.core.moves.space import ActionSpace
from gameable.core.moves.switches import AS_IS


class FieldLies(NamedTuple):
    """Who, of the declined, is admitted at `lie_size` with one switch."""

    alone: Column
    if_verified: Column
    proved: bool  # that nobody is missing from either


def same_field(name: Any, space: ActionSpace) -> tuple[Any, ...]:
    """The columns of a one-hot set are one field."""
    return next((each.names for each in space.switches if name in each.names), (name,))


def field_lies(
    search: LieSearch, best: Reports, size: float, advance: Callable[[], None]
) -> dict[Any, FieldLies]:
    """Only those who are admitted with every field open are searched again, and only up to that `size`."""
    admitted, space, found = best.size <= size + ROUNDING, search.space, {}
    complete = bool((admitted == (best.at_least <= size + ROUNDING)).all())
    search = replace(search, most=size, any_will_do=True)
    by_field: dict[tuple[Any, ...], FieldLies] = {}
    for name in search.fields:
        if (own := same_field(name, space)) not in by_field:
            others = [each for each in search.fields if each not in own]
            # A lie in hand settles the question for those whom it fits.
            alone = _admitted(replace(search, fields=own), admitted, ~_uses(others, search, best))
            without = _admitted(replace(search, fields=others), admitted, ~_uses(own, search, best))
            by_field[own] = FieldLies(alone[0], without[0], complete and alone[1] and without[1])
        found[name] = by_field[own]
        advance()
    return found


def open_doors(search: LieSearch, best: Reports) -> dict[tuple[Any, str], Column]:
    """For each field and kind of switch, who gets in by that alone, with every number true."""
    doors, nobody = {}, np.zeros(len(best.size), dtype=bool)
    for switch in search.space.switches:
        for kind in SWITCH_KINDS if switch.names[0] in search.fields else ():
            only = replace(search, fields=switch.names, kinds=[kind], most=0.0, any_will_do=True)
            if (admitted := _admitted(only, best.size == 0, nobody)[0]).any():
                doors[switch.names[0], kind] = admitted
    return doors


def _admitted(search: LieSearch, among: Column, known: Column) -> tuple[Column, bool]:
    """Who, `among` some people, has a lie, and whether the others are proved to have none."""
    admitted, asked = among & known, among & ~known
    lies = search.take(asked).smallest()[1]
    admitted[asked] = np.isfinite(lies.size)
    return admitted, bool((admitted[asked] | (lies.at_least > search.most + ROUNDING)).all())


def _uses(names: Collection[Any], search: LieSearch, lies: Reports) -> Column:
    """Whose lie touches any of these inputs."""
    space = search.space
    places = [place for place, name in enumerate(space.names) if name in names]
    switches = [number for number, each in enumerate(space.switches) if each.names[0] in names]
    moved = np.abs(lies.values - search.cases.values)[:, places] > 0
    return moved.any(axis=-1) | (lies.switches[:, switches] != AS_IS).any(axis=-1)
