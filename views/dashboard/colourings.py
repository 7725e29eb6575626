"""The ways to colour people. Each gives everyone a code, and each code a label and a colour."""

from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Array
from gameable.core.record import Round
from gameable.core.response.beliefs import REGIONS
from gameable.model.model import StrategicModel
from gameable.views import style
from gameable.views.slices import MOVE_KINDS, move_kinds
from gameable.views.text import ROLE_TITLES

_COLOURED_GROUPS = 7


class Colouring(NamedTuple):
    codes: Array
    entries: list[tuple[str, str]]

    @property
    def first_is_background(self) -> bool:
        return self.entries[0][1] == style.SILVER

    def legend(self) -> list[dict[str, Any]]:
        """Counted over everyone, drawn or not."""
        counts = np.bincount(self.codes, minlength=len(self.entries)).tolist()
        return [
            {"label": label, "colour": colour, "count": count}
            for (label, colour), count in zip(self.entries, counts, strict=True)
        ]


def on_offer(record: Round) -> list[str]:
    """The first is the most telling here."""
    p, source = record.parameters, record.people.source
    names = ["action", "outcome", "role", *(["group"] if source.groups else [])]
    if p.has_role("perceiver") and record.rule.linear is not None and len(source.schema.names) > 1:
        names.insert(0 if p.perceiver_share == 1 else len(names), "region")
    return names


def by_outcome(qualified: Array) -> Colouring:
    return Colouring(qualified[0].astype(int), [("Not qualified", style.ORANGE), ("Qualified", style.BLUE)])


def colouring(name: str, model: StrategicModel) -> Colouring:
    """How people look after the latest round."""
    record, people = model.history.latest, model.history.latest.people
    if name == "outcome":
        return by_outcome(people.qualified)
    if name == "role":
        roles = np.array([list(ROLE_TITLES).index(each.role) for each in model.setup.mix.classes])
        entries = [(title, style.ROLE_COLOURS[role]) for role, title in ROLE_TITLES.items()]
        return Colouring(roles[record.kinds[0]], entries)
    if name == "group":
        labels = [style.label(group) for group in people.source.groups[:_COLOURED_GROUPS]]
        entries = [*zip(labels, style.SERIES, strict=False), ("Other groups", style.SILVER)]
        return Colouring(np.minimum(np.ravel(people.arrivals.group), _COLOURED_GROUPS), entries)
    if name == "region":
        entries = [
            (f"{code}. {REGIONS[code].capitalize()}", style.REGION_COLOURS[code]) for code in REGIONS if code
        ]
        entries.insert(0, ("Unaffected by bias", style.SILVER))
        return Colouring(model.people["region"].to_numpy(dtype=int, na_value=0), entries)
    return Colouring(move_kinds(people), MOVE_KINDS)
