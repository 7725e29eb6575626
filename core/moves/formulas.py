"""Figures that follow from others, such as `Amount / Price`. A formula is parsed, never run as code."""

import ast
import graphlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson
from gameable.core.errors import InputError, first_few, near_name_hint
from gameable.core.features import Feature

_LONGEST = 500  # characters
_DEEPEST = 100  # operations within one another
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.USub: "negative"}
_FUNCTIONS = ("log", "min", "max")
_ARITHMETIC: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_ARITHMETIC |= {"**": np.power, "negative": np.negative, "log": np.log, "min": np.minimum, "max": np.maximum}
_GRAMMAR = (
    "A formula has numbers, columns, + - * / **, brackets, log, min and max, and nothing else. "
    "Write a name that has spaces or signs in `backticks`."
)
# A table's own figures are often rounded, and a few may be wrong.
_MISMATCH, _MOST_MISMATCHED = 0.05, 0.1

Value = TypeVar("Value")


@dataclass(frozen=True)
class Formula:
    """One expression. `parents` maps each name in its `tree` to a column."""

    tree: ast.expr
    parents: Mapping[str, Any]

    @classmethod
    def parsed(cls, text: str, columns: list[Any], where: str, *, constant: bool = False) -> Self:
        """`where` begins an error's message. Only a `constant` may name no column."""
        if len(text) > _LONGEST:
            raise InputError(f"{where} is longer than the limit of {_LONGEST} characters.")
        quoted = {f"quoted_{place}_": name for place, name in enumerate(re.findall("`([^`]*)`", text))}
        stand_ins = iter(quoted)
        try:
            tree = ast.parse(re.sub("`[^`]*`", lambda _: next(stand_ins), text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            raise InputError(f"{where}, {text!r}, cannot be read. {_GRAMMAR}") from None
        if _depth(tree) > _DEEPEST:
            raise InputError(f"{where} has more than {_DEEPEST} operations within one another. Simplify it.")
        by_text = {str(each): each for each in columns}
        parents = {}
        for name in _names(tree, f"{where}, {text!r}, is not plain arithmetic. {_GRAMMAR}"):
            written = quoted.get(name, name)
            if written not in by_text:
                raise InputError(
                    f"{where} names {written!r}, which is no column. {near_name_hint(written, by_text)}"
                )
            parents[name] = by_text[written]
        if not (parents or constant):
            raise InputError(f"{where}, {text!r}, names no column.")
        return cls(tree, parents)

    @property
    def column(self) -> Any:
        """The column, if the formula is nothing but one."""
        return self.parents[self.tree.id] if isinstance(self.tree, ast.Name) else None

    def value(self, column: Callable[[Any], PerPerson]) -> PerPerson:
        """NaN where a parent is missing or the result is not finite."""
        with np.errstate(all="ignore"):
            values = self.folded(np.asarray, column, lambda name, *operands: _ARITHMETIC[name](*operands))
        return np.where(np.isfinite(values), values, np.nan)

    def folded(
        self, number: Callable[[float], Value], column: Callable[[Any], Value], apply: Callable[..., Value]
    ) -> Value:
        """The result in any kind of arithmetic. `apply` gets an operation's name and one or two operands."""

        def result(node: Any) -> Value:
            if isinstance(node, ast.Constant):
                return number(float(str(node.value)))
            if isinstance(node, ast.Name):
                return column(self.parents[node.id])
            name = getattr(node.func, "id", "") if isinstance(node, ast.Call) else _SIGNS.get(type(node.op))
            first, *rest = map(result, _operands(node))
            if rest:
                return reduce(partial(apply, name), rest, first)
            return first if name is None else apply(name, first)  # a leading + does nothing

        return result(self.tree)


def _operands(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def _names(node: ast.expr, refusal: str) -> list[str]:
    """The names in a tree, which is refused if it holds anything but the grammar."""
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        return []
    arithmetic = isinstance(node, ast.BinOp | ast.UnaryOp) and type(node.op) in (*_SIGNS, ast.UAdd)
    called = isinstance(node, ast.Call) and not node.keywords and getattr(node.func, "id", None)
    if not (arithmetic or (called in _FUNCTIONS and _takes(called, len(_operands(node))))):
        raise InputError(refusal)
    return [name for operand in _operands(node) for name in _names(operand, refusal)]


def _takes(function: Any, count: int) -> bool:
    return count == 1 if function == "log" else count > 1


@dataclass(frozen=True, eq=False)
class Formulas:
    """A scenario's derived features, each after those that it rests on."""

    by_name: Mapping[Any, Formula]
    places: Mapping[Any, int]  # of the numeric features
    constants: Mapping[Any, Column]  # parents that are no inputs, by row of the table

    @classmethod
    def from_features(
        cls, features: Mapping[Any, Feature], frame: pd.DataFrame | None, values: Matrix, spread: Column
    ) -> Self | None:
        """`values` are the numeric features of `frame`, the whole table, or of a sample if there is none."""
        texts = {name: each.formula for name, each in features.items() if each.formula}
        if not texts:
            return None
        made = cls.linked(texts, features, frame)
        made._check(values, spread)
        return made

    @classmethod
    def linked(
        cls, texts: Mapping[Any, str], features: Mapping[Any, Feature], frame: pd.DataFrame | None
    ) -> Self:
        """From the formula of each feature in `texts`."""
        names = tuple(name for name, each in features.items() if not each.categorical)
        columns = list(names if frame is None else frame.columns)
        formulas = {
            name: Formula.parsed(text, columns, f"The formula of {name!r}") for name, text in texts.items()
        }
        for name, formula in formulas.items():
            meant_to_change = features[name].follows or features[name].change != "none"
            if meant_to_change and features.keys().isdisjoint(formula.parents.values()):
                raise InputError(
                    f"{name!r} follows {first_few(map(repr, formula.parents.values()))}, but none of those "
                    "is an input, so it could never change. List them in `features`, or remove the formula."
                )
        needs = {name: each.parents.values() for name, each in formulas.items()}
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            circle = " → ".join(map(repr, error.args[1]))
            raise InputError(f"The formulas are circular: {circle}. Remove one of them.") from None
        constants = {}
        for name in (name for name in order if name not in names and frame is not None):
            if frame is None or frame[name].dtype.kind not in "iufb":
                raise InputError(f"A formula names {name!r}, which does not hold numbers.")
            constants[name] = frame[name].to_numpy(dtype=float, na_value=np.nan)
        places = {name: place for place, name in enumerate(names)}
        return cls({name: formulas[name] for name in order if name in formulas}, places, constants)

    @property
    def derived(self) -> list[int]:
        return [self.places[name] for name in self.by_name]

    def ancestors(self, name: Any) -> set[int]:
        """The places of the features that this one follows, directly or through others."""
        return self._ancestors.get(name, set())

    @cached_property
    def _ancestors(self) -> dict[Any, set[int]]:
        found: dict[Any, set[int]] = {}
        for name, formula in self.by_name.items():
            parents = formula.parents.values()
            own = {self.places[each] for each in parents if each in self.places}
            found[name] = own.union(*(found.get(each, ()) for each in parents))
        return found

    def followed(self, values: PerFeature, before: PerFeature, rows: PerPerson | None) -> PerFeature:
        """`values`, in the user's units, with each figure recomputed where a parent differs from `before`.

        A figure that was blank though it could have been computed stays blank.
        """
        values = np.array(values)
        for name, formula in self.by_name.items():
            old, new = (formula.value(self.reader(each, rows)) for each in (before, values))
            place = self.places[name]
            as_it_was = (old == new) | (np.isnan(old) & np.isnan(new))
            left_blank = np.isnan(before[..., place]) & ~np.isnan(old)
            values[..., place] = np.where(as_it_was | left_blank, before[..., place], new)
        return values

    def _check(self, values: PerFeature, spread: Column) -> None:
        """Refuses a formula that the table's own figures, `values`, do not follow."""
        for name, formula in self.by_name.items():
            place = self.places[name]
            computed = formula.value(self.reader(values, np.arange(len(values))))
            if np.isnan(computed).all():
                raise InputError(
                    f"The formula of {name!r} has no value in any row, as when it takes the log of a "
                    "negative number or divides by 0. Correct it."
                )
            errors = np.abs(computed - values[:, place])
            allowed = _MISMATCH * np.maximum(spread[place], np.abs(values[:, place]))
            wrong = np.count_nonzero(errors > allowed)
            if wrong > _MOST_MISMATCHED * np.count_nonzero(np.isfinite(errors)):
                raise InputError(
                    f"The formula of {name!r} does not give that column's values in {wrong:,} of "
                    f"{len(values):,} rows. Check it, and its scale: a percentage needs 100 *."
                )

    def reader(self, values: PerFeature, rows: PerPerson | None) -> Callable[[Any], PerPerson]:
        return lambda name: (
            values[..., self.places[name]] if name in self.places else self.constants[name][rows]
        )
