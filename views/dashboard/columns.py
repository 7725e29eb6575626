"""A table's input columns: what was guessed of each, and the visitor's corrections."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.schema import Feature
from gameable.data.inference import Inference, one_hot_sets
from gameable.views.dashboard.limits import checked_number
from gameable.views.style import label
from gameable.views.text import CHANGE_TITLES

CHANGES = {**CHANGE_TITLES, "out": "Not an input"}
DIRECTIONS = {"any": "Up or down", "up": "Only up", "down": "Only down"}
_CATEGORY_CHANGES = ("none", "fake", "out")
_STILL = ("none", "out")
_LIMITS = {"min": "lowest", "max": "highest"}


@dataclass(frozen=True, eq=False)
class Columns:
    """`edits` holds the feature keys that the visitor has set, by column."""

    frame: pd.DataFrame
    guesses: Inference
    edits: Mapping[Any, Mapping[str, Any]] = field(default_factory=dict)

    def edited(self, name: Any, key: Any, value: Any) -> Self:
        if key in _LIMITS and self._has_limits(name):
            title = f"The {_LIMITS[key]} value of {label(name)}"
            value = None if value in ("", None) else checked_number(value, title)
        elif value not in {"change": self._changes(name), "direction": list(DIRECTIONS)}.get(key, []):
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

    def features(self) -> dict[Any, dict[str, Any]]:
        """As the parameter of that name takes them."""
        every = {name: self._keys(name) for name in self.guesses.features}
        if all(keys["change"] in _STILL for keys in every.values()):
            raise InputError("Nobody could respond. Let people improve or fake at least one column.")
        return {name: keys for name, keys in every.items() if keys["change"] != "out"}

    def rows(self) -> list[dict[str, Any]]:
        return [self._row(name, guess) for name, guess in self.guesses.features.items()]

    @cached_property
    def _one_hot(self) -> dict[Any, list[Any]]:
        """Each member's set, which stands for one category and is edited as one."""
        return {name: each for each in one_hot_sets(self.frame, self.guesses.features) for name in each}

    def _is_category(self, name: Any) -> bool:
        return self.guesses.features[name].categorical or name in self._one_hot

    def _changes(self, name: Any) -> list[str]:
        return list(_CATEGORY_CHANGES if self._is_category(name) else CHANGES)

    def _change(self, name: Any) -> str:
        chosen, guess = self.edits.get(name, {}).get("change"), self.guesses.features[name].change
        return chosen if chosen in self._changes(name) else guess

    def _has_limits(self, name: Any) -> bool:
        return self._change(name) not in _STILL and not self._is_category(name)

    def _keys(self, name: Any) -> dict[str, Any]:
        """A column that can move stays within the values seen, unless the visitor says otherwise."""
        guess = self.guesses.features[name]
        keys = guess.model_dump(exclude_unset=True)
        if self._has_limits(name):
            if guess.change == "none":
                seen = self.frame[name][~self.frame[name].isin(guess.missing_codes)]
                keys |= {"min": float(seen.min()), "max": float(seen.max())}
            keys |= self.edits.get(name, {})
        return keys | {"change": self._change(name)}

    def _row(self, name: Any, guess: Feature) -> dict[str, Any]:
        keys, change = self._keys(name), self._change(name)
        guessed = guess.model_dump()
        as_guessed = all(guessed[key] == value for key, value in keys.items())
        span = "" if None in (guess.min, guess.max) else f", from {_text(guess.min)} to {_text(guess.max)}"
        bounds = {end: _text(keys.get(end)) for end in _LIMITS} | {"direction": keys.get("direction", "any")}
        return {
            "name": label(name),
            "reason": self.guesses.reasons[name]
            if as_guessed
            else f"Set by you. The guess was “{CHANGES[guess.change]}”{span}.",
            "change": change,
            "options": [[key, CHANGES[key]] for key in self._changes(name)],
            "limits": bounds if self._has_limits(name) else None,
        }


def _text(limit: float | None) -> str:
    return "" if limit is None else f"{limit:.10g}"
