"""A visitor's table and model, through their choices to a scenario."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, DEFAULTS
from gameable.core.rules.black_box.adapter import SAVED_WITH, other_version
from gameable.core.rules.card.scorecard import Scorecard
from gameable.core.validation import validated
from gameable.dashboard import limits
from gameable.dashboard.columns import Columns
from gameable.dashboard.controls import UPLOAD, Scenario
from gameable.dashboard.limits import checked_number, menu, option_at
from gameable.dashboard.outcomes import Candidates, evident_good
from gameable.dashboard.session import worded
from gameable.data.tables.columns import plain, several, value_key
from gameable.data.tables.inference import is_numeric
from gameable.data.tables.reading import Table
from gameable.model.scenario import Setup, prepare
from gameable.views.style import label
from gameable.views.text import counted

_PREVIEW_ROWS = 5
_FIGURES = ("threshold", "cutoff", "tp_gain", "fp_loss")
_WORDS = ("currency", "missing_values")
_OF_A_MODEL = ("learner", "threshold", "cutoff", "favorable_class")
_OF_INFERENCE = ("label", "favorable", "unfavorable", "group", "exclude", "missing_values", "learner")
_SIDES = ("favorable", "unfavorable")


@dataclass(frozen=True, eq=False)
class Upload:
    """A table and the choices made so far. The browser names columns and values by their places."""

    name: str
    table: Table
    candidates: Candidates
    settings: Mapping[str, Any] = field(default_factory=dict)  # parameters; each side is a list
    edits: Mapping[Any, Mapping[str, Any]] = field(default_factory=dict)
    model_name: str = ""
    _inferred: Setup | None = None  # kept while only later choices change

    @classmethod
    def of(cls, name: str, table: Table) -> Self:
        upload = cls(name, table, Candidates.of(name, table.frame))
        evident = [each for each in upload.candidates.outcomes if evident_good(table.frame[each]) is not None]
        return upload._labelled(evident[0]) if len(evident) == 1 else upload

    def with_model(self, name: str, model: Any) -> Self:
        """None goes back to a rule that is fitted here."""
        return replace(self._with(**dict.fromkeys(_OF_A_MODEL) | {"learner": model}), model_name=name)

    def chosen(self, what: Any, place: Any, value: Any = None) -> Self:
        """`what` is a menu, a box that takes a `value`, an action, or a feature's key."""
        if what == "label":
            return self._labelled(option_at(list(self.candidates.outcomes), place))
        if what == "favorable":
            return self._with(favorable=[option_at(self._outcomes, place)])
        if what == "side":
            return self._sided(option_at(self._outcomes, place), value)
        if what in ("group", "amount", "favorable_class"):
            return self._with(**{what: None if place is None else option_at(self._options(what), place)})
        if what in _FIGURES or what in _WORDS:
            return self._typed(what, value)
        if what == "no_model":
            return self.with_model("", None)
        if what == "unread":
            unread = option_at(list(self.table.frame.columns), place)
            return self._with(exclude=[*self.settings.get("exclude", ()), unread])
        return replace(self._with(), edits=self._edited(what, place, value).edits)

    def scenario(self, seed: int) -> Scenario:
        return Scenario(UPLOAD, self.name, self.setup, seed)

    @property
    def labelled(self) -> bool:
        needed = _SIDES if self.settings.get("label") in self.candidates.undecided else _SIDES[:1]
        return all(side in self.settings for side in needed)

    @property
    def refusals(self) -> Mapping[Any, str]:
        """Why each column that cannot be read cannot."""
        return self._read.refusals

    @cached_property
    def inferred(self) -> Setup:
        """The table as the command line would take it, with nothing corrected."""
        if not self.labelled:
            raise InputError("Choose the outcome column and its good value first.")
        settings = {name: value for name, value in self.settings.items() if name in _OF_INFERENCE}
        if isinstance(settings.get("learner"), Scorecard):
            settings["threshold"] = 0  # one is needed, but has no bearing on the columns
        return self._inferred or prepare(None, {"data": self.table, **settings})

    @cached_property
    def columns(self) -> Columns:
        dataset = self.inferred.dataset
        assert dataset.table is not None
        assert dataset.inference is not None
        return Columns(dataset.table.frame, dataset.inference, self.edits, "learner" in self.settings)

    @cached_property
    def setup(self) -> Setup:
        columns = self.columns
        features = columns.features()
        if isinstance(self.settings.get("learner"), Scorecard) and "threshold" not in self.settings:
            raise InputError("Give the points table's cutoff: the least total that is accepted.")
        settings = {"data": self.table, **self.settings}
        settings |= {"features": features, "guessed": columns.guessed}
        if columns.left_out:
            settings["exclude"] = [*self.settings.get("exclude", ()), *columns.left_out]
        most = min(limits.PEOPLE, limits.VALUES // len(features))
        if not self.inferred.parameters.surely_linear:
            most = min(most, limits.PEOPLE_UNDER_TREES)
        if len(columns.frame) > most:
            settings["n_people"] = most
        return prepare(None, settings)

    def form(self) -> dict[str, Any]:
        frame, candidates, chosen = self.table.frame, self.candidates, self.settings.get
        column = chosen("label")
        sides = [[label(each), self._side_of(each)] for each in self._outcomes]
        return {
            "name": self.name,
            "shape": f"{counted(len(frame), 'row')}, {counted(frame.shape[1], 'column')}",
            "header": [label(each) for each in frame.columns],
            "preview": [
                [_cell(each) for each in row] for row in frame.head(_PREVIEW_ROWS).itertuples(index=False)
            ],
            "notes": list(self.table.notes),
            "label": menu(list(candidates.outcomes), column, candidates.title),
            "unfit": [f"{label(each)} ({why})" for each, why in candidates.unfit.items()],
            "near_misses": candidates.near_misses if column is None else [],
            "favorable": menu(self._outcomes, next(iter(chosen("favorable", ())), None)),
            "sides": sides if column in candidates.undecided else [],
            **{
                name: menu(self._options(name), chosen(name))
                for name in ("group", "amount", "favorable_class")
            },
            "typed": {name: _cell(chosen(name, DEFAULTS[name]), 10) for name in (*_FIGURES, *_WORDS)},
            "model": self._model_form(),
            **self._column_rows(),
        }

    def _with(self, **changes: Any) -> Self:
        """A change to None unsets."""
        settings = {name: value for name, value in {**self.settings, **changes}.items() if value is not None}
        kept = None if any(name in _OF_INFERENCE for name in changes) else vars(self).get("inferred")
        edits = self.edits
        if "label" in changes or "learner" in changes:  # the guesses that were confirmed are other ones now
            edits = {name: keys for name, keys in edits.items() if keys}
        return replace(self, settings=settings, edits=edits, _inferred=kept)

    def _labelled(self, column: Any) -> Self:
        good = evident_good(self.table.frame[column])
        freed = {name: None for name in ("group", "amount") if self.settings.get(name) == column}
        return self._with(label=column, favorable=None if good is None else [good], unfavorable=None, **freed)

    def _sided(self, outcome: Any, side: Any) -> Self:
        sides = {each: [old for old in self.settings.get(each, ()) if old != outcome] for each in _SIDES}
        if side in _SIDES:
            sides[side].append(outcome)
        return self._with(**{each: values or None for each, values in sides.items()})

    def _side_of(self, outcome: Any) -> str:
        named = (side for side in _SIDES if value_key(outcome) in map(value_key, self.settings.get(side, ())))
        return next(named, "")

    def _typed(self, name: str, text: Any) -> Self:
        value: Any = ("" if text is None else str(text)).strip() or None
        if value is not None and name in _FIGURES:
            value = checked_number(value, "The cutoff" if name == "threshold" else ABOUT[name].title)
        if name == "missing_values":  # a column that could not be read may be readable now
            return self._with(missing_values=value, exclude=None)
        if value is not None and name != "threshold":
            validated({name: value})
        return self._with(**{name: value})

    def _edited(self, what: Any, place: Any, value: Any) -> Columns:
        columns = self.columns
        if what == "confirm_all":  # a suspected leak needs a word of its own
            leaks = {each.columns[0] for each in self.setup.leaks}
            return columns.confirmed([name for name in columns.guessed if name not in leaks])
        name = option_at(list(columns.guesses.features), place)
        return columns.confirmed([name]) if what == "confirm" else columns.edited(name, what, value)

    @property
    def _outcomes(self) -> list[Any]:
        return self.candidates.outcomes.get(self.settings.get("label"), [])

    def _options(self, name: str) -> list[Any]:
        if name == "favorable_class":
            return [plain(each) for each in getattr(self.settings.get("learner"), "classes_", ())]
        numeric = (each for each, cells in self._read.frame.items() if is_numeric(cells))
        columns = self.candidates.groupings if name == "group" else numeric
        return [each for each in columns if each != self.settings.get("label")]

    @cached_property
    def _read(self) -> Table:
        return self.table.with_missing(several(self.settings.get("missing_values")))

    def _model_form(self) -> dict[str, Any]:
        model = self.settings.get("learner")
        points = isinstance(model, Scorecard)
        if model is None:
            about = "A logistic regression is fitted to the table, unless you give your own model."
        elif isinstance(model, Scorecard):
            fields = counted(len({each.feature for each in model.bins}), "field")
            about = f"A points table of {fields} and {counted(len(model.bins), 'bin')}."
        else:
            version = getattr(model, SAVED_WITH, None)
            about = f"{type(model).__name__}, used as it is. {other_version(version) if version else ''}"
        probable = model is None or hasattr(model, "predict_proba")
        cutoff = "threshold" if points else "cutoff" if probable else None
        return {"name": self.model_name, "about": about.strip(), "cutoff": cutoff}

    def _column_rows(self) -> dict[str, Any]:
        try:
            columns = self.columns
        except InputError:  # the checks say why
            return {"inputs": [], "left_out": []}
        named = self.settings["label"], self.settings.get("group")
        return {
            "inputs": columns.rows(),
            "left_out": [
                [label(name), "It cannot be read." if name in self.refusals else worded(InputError(why))]
                for name, why in columns.guesses.left_out.items()
                if name not in named
            ],
        }


def _cell(value: Any, digits: int = 6) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.{digits}g}" if isinstance(value, float) else label(value)
