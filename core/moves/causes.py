"""Features that follow others: when a parent really changes, so does the follower, by its formula."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Matrix, PerFeature, PerPerson, Vector
from gameable.core.features import Feature
from gameable.core.moves.formulas import Formula, Formulas


@dataclass(frozen=True, eq=False)
class Causes:
    """Vectors run over the numeric features."""

    links: Formulas  # of the followers, and of the derived features, through which a change also passes
    followers: Vector
    parents: Vector  # the features that some follower rests on, directly or through others
    effects: Matrix | None  # if all links are linear: row j is what a real unit of j leads to, in coordinates
    unit: Vector
    low: Vector  # the limits of parents and followers, in the user's units
    high: Vector

    @property
    def unhindered(self) -> bool:
        """Whether every link is linear, and no limit can stop a parent or a follower."""
        return self.effects is not None and not np.isfinite([self.low, self.high]).any()

    def passed_freely(self, change: PerFeature) -> PerFeature:
        """As `passed_on`, where the links are `unhindered` and nothing is blank."""
        assert self.effects is not None
        whole = np.array(change)
        for parent, follower in np.argwhere(self.effects != np.eye(len(self.effects))):
            whole[..., follower] += self.effects[parent, follower] * change[..., parent]
        return whole

    def passed_on(self, change: PerFeature, before: PerFeature, rows: PerPerson | None) -> PerFeature:
        """A real `change` in coordinates, with what it adds to the followers, from the values `before`.

        Nothing passes through a blank. A follower is NaN if the change leaves its formula without a value.
        """
        after = before + change * self.unit
        whole = np.array(np.broadcast_to(change, after.shape))
        for name, formula in self.links.by_name.items():
            place = self.links.places[name]
            old, new = (formula.value(self.links.reader(each, rows)) for each in (before, after))
            start, own = before[..., place], after[..., place]
            gain = np.where(np.isnan(old + start), 0.0, new - old)
            if np.isfinite([self.low[place], self.high[place]]).any():
                limits = np.fmin(self.low[place], start), np.fmax(self.high[place], start)
                gain = np.where(gain == 0, 0.0, np.clip(own + gain, *limits) - own)
            after[..., place] += gain
            if self.followers[place]:
                whole[..., place] += gain / self.unit[place]
        return whole

    def reached_from(self, changing: Vector) -> Vector:
        """The followers that rest on any of the `changing` features."""
        return self.followers & [
            changing[list(self.links.ancestors(each))].any() for each in self.links.places
        ]


def causes_of(features: Mapping[Any, Feature], frame: pd.DataFrame | None, unit: Vector) -> Causes | None:
    numeric = {name: each for name, each in features.items() if not each.categorical}
    followers = np.array([bool(each.follows) for each in numeric.values()])
    if not followers.any():
        return None
    texts = {name: text for name, each in numeric.items() if (text := each.follows or each.formula)}
    links = Formulas.linked(texts, features, frame)
    ancestors = set().union(*(links.ancestors(name) for name, each in numeric.items() if each.follows))
    parents = np.isin(np.arange(len(numeric)), list(ancestors))
    limited = (parents | followers) & [not each.formula for each in numeric.values()]
    low, high = np.where(
        limited, np.array([each.bounds for each in numeric.values()]).T, [[-np.inf], [np.inf]]
    )
    linear = len(texts) == followers.sum() and not links.constants
    linear = linear and all(_is_linear(each.tree) for each in links.by_name.values())
    return Causes(links, followers, parents, _effects(links, unit) if linear else None, unit, low, high)


def _effects(links: Formulas, unit: Vector) -> Matrix:
    effects = np.diag(unit)
    for name, formula in links.by_name.items():
        effects[:, links.places[name]] += _rise(formula, links, effects)
    return effects / unit


def _rise(formula: Formula, links: Formulas, changes: Matrix) -> Vector:
    return formula.value(links.reader(changes, None)) - formula.value(links.reader(0 * changes, None))


def _is_linear(node: ast.expr) -> bool:
    def is_number(part: ast.expr) -> bool:
        return not any(isinstance(each, ast.Name) for each in ast.walk(part))

    if isinstance(node, ast.UnaryOp):
        return _is_linear(node.operand)
    if not isinstance(node, ast.BinOp) or is_number(node):
        return not isinstance(node, ast.Call)
    keeps_linear = {
        ast.Add: True,
        ast.Sub: True,
        ast.Mult: is_number(node.left) or is_number(node.right),
        ast.Div: is_number(node.right),
    }
    return keeps_linear.get(type(node.op), False) and _is_linear(node.left) and _is_linear(node.right)
