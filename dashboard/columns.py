"""A table's input columns: what was guessed of each, and the visitor's corrections."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.dashboard.limits import checked_number
from gameable.dashboard.wording import worded
from gameable.data.tables.inference import Inference, observed_range, one_hot_sets
from gameable.data.tables.inputs import fitted_to_column
from gameable.views.style import label
from gameable.views.text import CHANGE_TITLES

CHANGES = {**CHANGE_TITLES, "formula": "Follows its formula", "out": "Not an input"}
DIRECTIONS = {"any": "Up or down", "up": "Only up", "down": "Only down"}
BLANKS = {
    "fixed": "Stay as they are",
    "fill": "May be filled",
    "withhold": "May be withheld",
    "both": "Filled or withheld",
}
_STILL = ("none", "formula", "out")
LIMITS = {"min": "lowest", "max": "highest"}
CHECKS = {"check_rate": "share checked", "catch_rate": "catch rate", "check_cost": "price of a check"}

# The keys of a feature that the visitor has set, by column. An empty entry confirms a guess.
Edits = Mapping[Any, Mapping[str, Any]]


@dataclass(eq=False)
class Column:
    """What was guessed of a column, with the visitor's corrections laid over it."""

    name: Any
    cells: pd.Series
    inference: Inference
    own: Mapping[str, Any]  # the corrections
    one_hot: list[Any]  # any set that it is a member of, which stands for one category and is edited as one
    optional: bool  # or else the visitor's own rule reads it

    def __post_init__(self) -> None:
        inferred = self.inference.features.get(self.name)
        self.guess = guess = inferred or fitted_to_column(Feature(change="none"), self.cells)
        self.guessed_change = "out" if inferred is None else "formula" if guess.formula else guess.change
        is_category = self.own.get("categorical") or guess.categorical or self.one_hot
        self.changes = ["none", "fake"] if is_category else list(CHANGE_TITLES)  # those on offer
        if self.own.get("formula") or guess.formula:
            self.changes.insert(0, "formula")
        if self.optional:
            self.changes.append("out")
        self.change = self.own["change"] if self.own.get("change") in self.changes else self.guessed_change
        self.has_limits = self.change not in _STILL and not is_category

    @cached_property
    def has_blanks(self) -> bool:
        blank = self.cells.isna() | self.cells.isin(self.guess.missing_codes)
        return self.change not in ("formula", "out") and bool(blank.any())

    @property
    def can_be_checked(self) -> bool:
        """A one-hot set is left out, as each of its members would be charged for."""
        blank = self.own.get("blank", "fixed") != "fixed" and self.has_blanks
        return not self.one_hot and (self.change in ("both", "fake") or blank)

    @property
    def feature(self) -> dict[str, Any]:
        """Its entry in `features`. It moves within the values seen, unless the visitor says otherwise."""
        applies = {
            **dict.fromkeys((*LIMITS, "direction"), self.has_limits),
            **dict.fromkeys(CHECKS, self.can_be_checked),
            "blank": self.has_blanks,
            "change": False,
        }
        own = {key: value for key, value in self.own.items() if applies.get(key, True)}
        keys = self.guess.model_dump(exclude_unset=True)
        if self.change in ("formula", "out"):
            return keys | own
        if self.guessed_change in _STILL and (self.has_limits or own.get("blank") in ("fill", "both")):
            keys |= observed_range(self.cells, self.guess.model_copy(update={"formula": None}))
        keys |= own | {"change": self.change}
        keys.pop("formula", None)
        return keys

    def checked(self, key: Any, value: Any) -> Any:
        """The value for one of its controls, from what the browser sent."""
        name = label(self.name)
        choices = {
            "change": self.changes,
            "direction": DIRECTIONS,
            "blank": BLANKS if self.has_blanks else (),
        }
        if key in LIMITS and self.has_limits:
            title = f"The {LIMITS[key]} value of {name}"
            value = None if value in ("", None) else checked_number(value, title)
        elif key in CHECKS and self.can_be_checked:
            value = _check_figure(name, key, value)
        elif value not in list(choices.get(key, ())):
            raise InputError("There is no such choice.")
        low, high = map(replace(self, own={**self.own, key: value}).feature.get, LIMITS)
        if low is not None and high is not None and low > high:
            raise InputError(
                f"The lowest value of {name}, {_text(low)}, is above its highest, {_text(high)}."
            )
        return value

    def row(self, *, guessed: bool) -> dict[str, Any]:
        guess, inference = self.guess, self.inference
        now = guess.model_dump() | self.feature
        reason = inference.reasons.get(self.name) or inference.left_out.get(self.name)
        as_guessed = all(now[key] == getattr(guess, key) for key in (*LIMITS, "direction"))
        if reason and not (as_guessed and self.change == self.guessed_change):
            span = (
                "" if None in (guess.min, guess.max) else f", from {_text(guess.min)} to {_text(guess.max)}"
            )
            reason = f"Set by you. The guess was “{CHANGES[self.guessed_change]}”{span}."
        standing = "" if self.change == "out" else "confirmed"
        if guessed:
            standing = "doubtful" if self.name in inference.doubtful else "guess"
        limits = {end: _text(now[end]) for end in LIMITS} | {"direction": now["direction"]}
        return {
            "name": label(self.name),
            "reason": worded(reason or "Set by you."),
            "standing": standing,
            "change": self.change,
            "options": [[key, CHANGES[key]] for key in self.changes],
            "limits": limits if self.has_limits else None,
            "blank": now["blank"] if self.has_blanks else None,
            "checks": {key: _text(now[key]) for key in CHECKS} if self.can_be_checked else None,
        }


class Columns(dict[Any, Column]):
    """By name, the columns that could be inputs. Those that were not guessed to be come last."""

    def __init__(
        self,
        frame: pd.DataFrame,
        inference: Inference,
        edits: Edits,
        taken: Collection[Any],
        *,
        optional: bool,
    ) -> None:
        """The `taken` columns have another part, such as the outcome."""
        guesses, self.inference, self.edits = inference.features, inference, edits
        others = [name for name in frame if optional and name not in (*guesses, *taken)]
        sets = {name: members for members in one_hot_sets(frame, guesses) for name in members}
        for name in (*guesses, *others):
            self[name] = Column(
                name, frame[name], inference, edits.get(name, {}), sets.get(name, []), optional
            )
        # In the table's order, unless a scenario lists them in another. A model may go by position.
        self.inputs = [name for name in self if self[name].change != "out"]
        if set(others) & set(self.inputs):
            self.inputs = [name for name in frame if name in self.inputs]
        self.guessed = [
            name for name in self.inputs if name in inference.reasons and not self._is_confirmed(name)
        ]

    def edited(self, name: Any, key: Any, value: Any) -> Edits:
        value, alike = self[name].checked(key, value), self[name].one_hot or [name]
        return {**self.edits, **{each: {**self[each].own, key: value} for each in alike}}

    def confirmed(self, names: Collection[Any]) -> Edits:
        return {**self.edits, **{name: {} for name in names if not self._is_confirmed(name)}}

    def features(self) -> dict[Any, dict[str, Any]]:
        """As the parameter of that name takes them."""
        kept = {name: self[name].feature for name in self.inputs}
        if all(self[name].change in _STILL and kept[name].get("blank", "fixed") == "fixed" for name in kept):
            raise InputError("Nobody could respond. Let people improve or fake at least one column.")
        return kept

    def stated(self) -> Edits:
        """All that is no guess, as edits, so that it outlasts a new table or model."""
        stated = dict(self.edits)
        for name, column in self.items():
            if column.change == "out":
                stated[name] = {"change": "out"}
            elif name in self.inference.features and name not in self.inference.reasons:
                guess = column.guess
                keys = {"min": guess.min, "max": guess.max, "change": column.guessed_change}
                stated[name] = {**guess.model_dump(exclude_unset=True), **keys, **column.own}
        return stated

    def _is_confirmed(self, name: Any) -> bool:
        """To have left a column out says nothing of it once a model reads it."""
        return name in self.edits and self[name].own.get("change") in (None, self[name].change)


def _check_figure(name: str, key: str, value: Any) -> float:
    if value in ("", None):
        return float(Feature.model_fields[key].default)
    title, is_price = f"The {CHECKS[key]} for {name}", key == "check_cost"
    figure = checked_number(value, title)
    if figure < 0 or (figure > 1 and not is_price):
        raise InputError(f"{title} must be {'0 or more' if is_price else 'from 0 to 1'}.")
    return figure


def _text(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.10g}"
