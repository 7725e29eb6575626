"""XGBoost's and LightGBM's own model files, which their libraries score."""

import json
import re
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.data.models.wrapped import WrappedModel, level_places, library, numbers


class XGBoostModel(WrappedModel):
    """From JSON or UBJSON."""

    def __init__(self, content: bytes) -> None:
        xgboost = library("xgboost", "an XGBoost model")
        # XGBoost reads on past the end of a file that is cut short, until memory runs out.
        if re.match(rb'\{\s*"', content):
            json.loads(content)
            self.file_name = "model.json"
        elif re.search(rb"(?s)\x07version\[.{10,45}\}\Z", content[-60:]):
            self.file_name = "model.ubj"
        else:
            raise ValueError("it is cut short")
        self._booster = booster = xgboost.Booster(model_file=bytearray(content))
        super().__init__(content, booster.num_features(), booster.feature_names)
        learner = json.loads(booster.save_config())["learner"]
        self._objective, shape = learner["objective"]["name"], learner["learner_model_param"]
        outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
        expected = {"binary:logistic": 1, "reg:logistic": 1, "binary:logitraw": 1, "multi:softprob": 2}
        if expected.get(self._objective) != outputs:
            raise _no_classifier("XGBoost", self._objective, "binary:logistic")
        self._linear = learner["gradient_booster"]["name"] == "gblinear"
        # After early stopping an XGBClassifier predicts with its best trees, and a Booster with all.
        best = booster.attr("best_iteration") if booster.attr("scikit_learn") else None
        self._trees = (0, 0 if best is None or self._linear else int(best) + 1)
        categories = [place for place, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        self.categorical_inputs_ = self._names(categories)
        self._levels = dict.fromkeys(categories) | (_stored_levels(booster) if categories else {})
        if None in self._levels.values():
            warnings.warn(
                "The XGBoost model does not hold the names of its categories, so the table must give each "
                "as the code 0, 1, 2... that it had in fitting. XGBoost stores the names from version 3.1.",
                stacklevel=2,
            )

    def _probability(self, columns: list[pd.Series]) -> Column:
        values = np.column_stack([self._coded(*pair) for pair in enumerate(columns)])
        if self._linear:
            matrix = library("xgboost", "an XGBoost model").DMatrix(values)
            answers = self._booster.predict(matrix, validate_features=False)
        else:
            answers = self._booster.inplace_predict(
                values, iteration_range=self._trees, validate_features=False
            )
        answers = answers.reshape(len(values), -1)[:, -1]
        return expit(answers.astype(float)) if self._objective == "binary:logitraw" else answers

    def _coded(self, place: int, column: pd.Series) -> Column:
        if (levels := self._levels.get(place)) is not None:
            return level_places(column, _levels(levels, column), strict=True)
        if place in self._levels and isinstance(column.dtype, pd.CategoricalDtype):
            return level_places(column, list(column.cat.categories), strict=True)
        return numbers(column)


def _stored_levels(booster: Any) -> dict[int, dict[str, Any]]:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = model.get("gbtree", model)["model"].get("cats", {}).get("enc", ())
    return {place: each for place, each in enumerate(stored) if each["values"]}


def _levels(stored: dict[str, Any], column: pd.Series) -> list[Any]:
    if "offsets" not in stored:
        return stored["values"]
    joined, spans = bytes(each % 256 for each in stored["values"]), list(pairwise(stored["offsets"]))
    levels = [joined[start:end].decode(errors="replace") for start, end in spans]
    if joined.isascii() or set(levels) >= (seen := set(map(str, column.dropna().unique()))):
        return levels
    # XGBoost 3.2 measures names in letters but keeps that many bytes, so the last ones are cut short.
    text = joined.decode(errors="ignore")
    parts = [(text[start:end], end - start) for start, end in spans]
    whole = {part for part, length in parts if len(part) == length}
    names: list[Any] = [part if part in whole else None for part, _ in parts]
    for name in seen - whole:
        fits = [i for i, (part, length) in enumerate(parts) if len(name) == length and name.startswith(part)]
        if len(fits) != 1 or names[fits[0]] is not None:
            raise ValueError(
                f"{name!r} in {column.name!r} is not among its categories, of which XGBoost stores only part "
                "when they have letters beyond ASCII; give the XGBClassifier itself, or fit it on ASCII names"
            )
        names[fits[0]] = name
    return names


class LightGBMModel(WrappedModel):
    """From the text that `Booster.save_model` writes."""

    file_name = "model.txt"

    def __init__(self, content: bytes) -> None:
        lightgbm = library("lightgbm", "a LightGBM model")
        # LightGBM finds its trees by their stated sizes, and ends the process if they are not there.
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        if "\nend of trees" not in text:
            raise ValueError("it is cut short")
        text = re.sub(r"(?m)^tree_sizes=.*\n", "", text, count=1)
        self._booster = booster = lightgbm.Booster(model_str=text)
        names = booster.feature_name()
        made_up = names == [f"Column_{place}" for place in range(len(names))]
        super().__init__(content, len(names), None if made_up else names)
        objective = _entry(text, "objective=").partition(" ")[0] or "custom"
        expected = {"binary": 1, "cross_entropy": 1, "multiclass": 2}
        if expected.get(objective) != booster.num_model_per_iteration():
            raise _no_classifier("LightGBM", objective, "binary")
        ranges = _entry(text, "feature_infos=").split()
        listed = re.fullmatch(r"([\d,]+)\]", _entry(text, "[categorical_feature: "))
        self._categories = {place for place, each in enumerate(ranges) if each[0] != "[" and each != "none"}
        self._categories |= set(map(int, listed[1].split(","))) if listed else set()
        self._levels = booster.pandas_categorical or []
        self.categorical_inputs_ = self._names(sorted(self._categories))

    def _probability(self, columns: list[pd.Series]) -> Column:
        levels = self._levels_by_place(columns)
        values = [
            level_places(column, levels[place], strict=False) if place in levels else numbers(column)
            for place, column in enumerate(columns)
        ]
        return self._booster.predict(np.column_stack(values)).reshape(len(values[0]), -1)[:, -1]

    def _levels_by_place(self, columns: list[pd.Series]) -> dict[int, list[Any]]:
        """The file lists the levels of pandas' categories in order, but not which columns had them.

        An ordered one is not among the model's own categories, and a column of bare codes has no levels.
        """
        if not self._levels:
            return {}
        text = {place for place, column in enumerate(columns) if column.dtype.kind not in "iufb"}
        for places in (text, text | self._categories):
            if len(places) == len(self._levels):
                return dict(zip(sorted(places), self._levels, strict=True))
        raise ValueError(
            f"it was fitted with {len(self._levels)} columns of pandas' category type, and its file does not "
            "say which; give those columns that type, in a DataFrame or a Parquet file"
        )


def _entry(text: str, start: str) -> str:
    found = re.search(f"(?m)^{re.escape(start)}(.*)", text)
    return found[1] if found else ""


def _no_classifier(kind: str, objective: str, wanted: str) -> InputError:
    return InputError(
        f"The {kind} model, with the objective {objective}, does not give the probability of one of two "
        f"classes. Fit it with the objective {wanted}."
    )
