"""Asking a rule about one person, with one or two of their features set to other values."""

from dataclasses import replace

import numpy as np

from gameable.core.arrays import Array
from gameable.core.population import People
from gameable.core.rules import Rule


def mesh(across: Array, up: Array) -> Array:
    """Every pair, as rows, with `across` running fastest."""
    return np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)


def copies(person: People, columns: list[int], points: Array) -> People:
    """Honest copies of `person` as reported, who have the `points`, in the user's units, in `columns`."""
    schema = person.source.schema
    real = np.repeat(person.reported, len(points), axis=1)
    real[0][:, columns] = (points - schema.center[columns]) / schema.unit[columns]
    return replace(person.only(np.zeros(len(points), dtype=int)), real=real, fake=np.zeros_like(person.real))


def lead(rule: Rule, person: People, columns: list[int], points: Array, seen: Array) -> Array:
    """Positive where the `copies` are accepted. `seen` has a row of those columns for each real person."""
    if rule.linear is not None:
        probes = copies(person, columns, points)
        return -rule.linear.explain(probes).shortfall(probes.real)[0]
    # A user's model may fail on values that nobody could have.
    points = np.where(person.source.schema.limits.step[columns] > 0, np.rint(points), points)
    probes = copies(person, columns, np.clip(points, np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)))
    return rule.accepts(probes, probes.real)[0] - 0.5
