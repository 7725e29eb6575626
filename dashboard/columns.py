"""A table's input columns: what was guessed of each, and the visitor's corrections."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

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
_CATEGORY_CHANGES = ("none", "fake")
_STILL = ("none", "formula", "out")
_LIMITS = {"min": "lowest", "max": "highest"}
_CHECKS = {"check_rate": "share checked", "catch_rate": "catch rate", "check_cost": "price of a check"}

_EDITABLE = (*_LIMITS, *_CHECKS, "direction", "blank")

# The keys of a feature that the visitor has set, by column. An empty entry confirms a guess.
Edits = Mapping[Any, Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Columns:
    frame: pd.DataFrame
    guesses: Inference
    edits: Edits = field(default_factory=dict)
    named_by_rule: bool = False  # the visitor's own rule says which columns are inputs
    taken: Collection[Any] = ()  # columns with another part, such as the outcome

    @cached_property
    def names(self) -> list[Any]:
        """The columns that could be inputs. Those that were left out come last."""
        return list(self._guessed_features)

    @cached_property
    def inputs(self) -> list[Any]:
        """In the table's order, unless a scenario lists them in another. A model may go by position."""
        chosen = [name for name in self.names if self._change(name) != "out"]
        added = any(name not in self.guesses.features for name in chosen)
        return [name for name in self.frame if name in chosen] if added else chosen

    def edited(self, name: Any, key: Any, value: Any) -> Self:
        if key in _LIMITS and self._has_limits(name):
            title = f"The {_LIMITS[key]} value of {label(name)}"
            value = None if value in ("", None) else checked_number(value, title)
        elif key in _CHECKS and self._can_be_checked(name):
            value = _check_figure(name, key, value)
        elif value not in self._choices(name).get(key, []):
            raise InputError("There is no such choice.")
        alike = self._one_hot.get(name, [name])
        edits = {each: {**self.edits.get(each, {}), key: value} for each in alike}
        columns = replace(self, edits={**self.edits, **edits})
        low, high = (columns._keys(name).get(end) for end in _LIMITS)
        if low is not None and high is not None and low > high:
            raise InputError(
                f"The lowest value of {label(name)}, {_text(low)}, is above its highest, {_text(high)}."
            )
        return columns

    def confirmed(self, names: Collection[Any]) -> Self:
        return replace(
            self, edits={**self.edits, **{name: {} for name in names if not self._is_confirmed(name)}}
        )

    @cached_property
    def guessed(self) -> list[Any]:
        return [name for name in self.inputs if name in self.guesses.reasons and not self._is_confirmed(name)]

    @property
    def left_out(self) -> list[Any]:
        return [name for name in self.guesses.features if name not in self.inputs]

    def features(self) -> dict[Any, dict[str, Any]]:
        """As the parameter of that name takes them."""
        kept = {name: self._keys(name) for name in self.inputs}
        if all(
            self._change(name) in _STILL and keys.get("blank", "fixed") == "fixed"
            for name, keys in kept.items()
        ):
            raise InputError("Nobody could respond. Let people improve or fake at least one column.")
        return kept

    def stated(self) -> Edits:
        """All that is no guess, as edits, so that it outlasts a new table or model."""
        features = self._guessed_features
        own = (name for name in self.guesses.features if name not in self.guesses.reasons)
        whole = {
            name: features[name].model_dump(exclude_unset=True)
            | {end: getattr(features[name], end) for end in _LIMITS}
            | {"change": _change_of(features[name])}
            for name in own
        }
        return {name: {**whole.get(name, {}), **self.edits.get(name, {})} for name in {**whole, **self.edits}}

    def rows(self) -> list[dict[str, Any]]:
        return [self._row(name, guess) for name, guess in self._guessed_features.items()]

    @cached_property
    def _guessed_features(self) -> dict[Any, Feature]:
        taken = [*self.guesses.features, *self.taken]
        others = [] if self.named_by_rule else [name for name in self.frame if name not in taken]
        fixed = Feature(change="none")
        return self.guesses.features | {name: fitted_to_column(fixed, self.frame[name]) for name in others}

    def _is_confirmed(self, name: Any) -> bool:
        """To have left a column out says nothing of it once a model reads it."""
        overruled = self.edits.get(name, {}).get("change") not in (None, self._change(name))
        return name in self.edits and not overruled

    @cached_property
    def _one_hot(self) -> dict[Any, list[Any]]:
        """Each member's set, which stands for one category and is edited as one."""
        return {name: each for each in one_hot_sets(self.frame, self.guesses.features) for name in each}

    def _is_category(self, name: Any) -> bool:
        stated = self.edits.get(name, {}).get("categorical")
        return stated or self._guessed_features[name].categorical or name in self._one_hot

    def _choices(self, name: Any) -> dict[str, list[str]]:
        return {
            "change": self._changes(name),
            "direction": list(DIRECTIONS),
            "blank": list(BLANKS) if self._has_blanks(name) else [],
        }

    def _changes(self, name: Any) -> list[str]:
        formula = self.edits.get(name, {}).get("formula") or self._guessed_features[name].formula
        follows = ["formula"] if formula else []
        own = _CATEGORY_CHANGES if self._is_category(name) else CHANGE_TITLES
        return [*follows, *own, *([] if self.named_by_rule else ["out"])]

    def _change(self, name: Any) -> str:
        chosen = self.edits.get(name, {}).get("change")
        return chosen if chosen in self._changes(name) else self._guessed_change(name)

    def _guessed_change(self, name: Any) -> str:
        return _change_of(self.guesses.features[name]) if name in self.guesses.features else "out"

    def _has_limits(self, name: Any) -> bool:
        return self._change(name) not in _STILL and not self._is_category(name)

    def _has_blanks(self, name: Any) -> bool:
        column, codes = self.frame[name], self._guessed_features[name].missing_codes
        return self._change(name) not in ("formula", "out") and bool(
            (column.isna() | column.isin(codes)).any()
        )

    def _can_be_checked(self, name: Any) -> bool:
        """A one-hot set is left out, as each of its members would be charged for."""
        blank = self.edits.get(name, {}).get("blank", "fixed") != "fixed" and self._has_blanks(name)
        return name not in self._one_hot and (self._change(name) in ("both", "fake") or blank)

    def _keys(self, name: Any) -> dict[str, Any]:
        """A column that can move stays within the values seen, unless the visitor says otherwise."""
        guess, change = self._guessed_features[name], self._change(name)
        own = self.edits.get(name, {})
        keys = guess.model_dump(exclude_unset=True)
        keys |= {key: value for key, value in own.items() if key not in (*_EDITABLE, "change")}
        if change in ("formula", "out"):
            return keys
        keys.pop("formula", None)
        editable = [*(_CHECKS if self._can_be_checked(name) else ()), *(["blank"] * self._has_blanks(name))]
        if self._has_limits(name):
            editable += [*_LIMITS, "direction"]
        edits = {key: value for key, value in own.items() if key in editable}
        if _change_of(guess) in _STILL and (self._has_limits(name) or edits.get("blank") in ("fill", "both")):
            keys |= observed_range(self.frame[name], guess.model_copy(update={"formula": None}))
        return keys | edits | {"change": change}

    def _row(self, name: Any, guess: Feature) -> dict[str, Any]:
        keys, change = self._keys(name), self._change(name)
        now = guess.model_dump() | keys
        as_guessed = change == self._guessed_change(name) and all(
            now[key] == getattr(guess, key) for key in (*_LIMITS, "direction")
        )
        span = "" if None in (guess.min, guess.max) else f", from {_text(guess.min)} to {_text(guess.max)}"
        bounds = {end: _text(now[end]) for end in _LIMITS} | {"direction": now["direction"]}
        standing = "doubtful" if name in self.guesses.doubtful else "guess"
        reason = self.guesses.reasons.get(name) or self.guesses.left_out.get(name)
        if reason and not as_guessed:
            reason = f"Set by you. The guess was “{CHANGES[self._guessed_change(name)]}”{span}."
        return {
            "name": label(name),
            "reason": worded(reason or "Set by you."),
            "standing": standing if name in self.guessed else "" if change == "out" else "confirmed",
            "change": change,
            "options": [[key, CHANGES[key]] for key in self._changes(name)],
            "limits": bounds if self._has_limits(name) else None,
            "blank": now["blank"] if self._has_blanks(name) else None,
            "checks": {key: _text(now[key]) for key in _CHECKS} if self._can_be_checked(name) else None,
        }


def _change_of(guess: Feature) -> str:
    return "formula" if guess.formula else guess.change


def _check_figure(name: Any, key: str, value: Any) -> float:
    if value in ("", None):
        return float(Feature.model_fields[key].default)
    title, is_price = f"The {_CHECKS[key]} for {label(name)}", key == "check_cost"
    figure = checked_number(value, title)
    if figure < 0 or (figure > 1 and not is_price):
        raise InputError(f"{title} must be {'0 or more' if is_price else 'from 0 to 1'}.")
    return figure


def _text(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.10g}"
