"""How a fitted XGBoost, LightGBM or CatBoost model takes each of its columns.

`columns` are the table's, in the model's order. One is None if it is absent or is transformed on its way.
"""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.rules.black_box.layout import (
    ColumnType,
    as_levels,
    as_text,
    holds_text,
    levels_in,
    numbers,
)

Columns = Sequence[pd.Series | None]

_NUMBERS = ColumnType("numbers")
# XGBoost refuses levels in another type than it met. These are its numbers for the narrow ones.
_XGBOOST_INTEGERS = {9: np.int8, 10: np.uint8, 11: np.int16, 13: np.int32}
_SAMPLE = 2000
_NEVER_SEEN = "\0"
_USED = 1.0  # of CatBoost's importances, which add up to 100


def class_names(model: object) -> set[tuple[str, str]]:
    """The library and the name of each class that it is an instance of. Nothing needs to be imported."""
    return {(each.__module__.partition(".")[0], each.__name__) for each in type(model).__mro__}


def booster_of(model: Any) -> tuple[str, Any] | None:
    """The library's name and its own object, for a fitted classifier or a wrapped file."""
    own = getattr(model, "__dict__", {})
    booster = own.get("_Booster", own.get("booster", model))
    kinds = class_names(booster)
    if ("catboost", "CatBoost") in kinds:
        return ("catboost", booster) if booster.is_fitted() else None
    return next(((name, booster) for name in ("xgboost", "lightgbm") if (name, "Booster") in kinds), None)


def booster_names(library: str, booster: Any) -> list[Any]:
    if library == "xgboost":
        return booster.feature_names or list(range(booster.num_features()))
    return booster.feature_name() if library == "lightgbm" else booster.feature_names_


def booster_types(library: str, booster: Any, columns: Columns) -> list[ColumnType]:
    return {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost}[library](booster, columns)


def _xgboost(booster: Any, columns: Columns) -> list[ColumnType]:
    kinds = booster.feature_types or ["q"] * len(columns)
    types = [ColumnType("codes") if kind == "c" else _NUMBERS for kind in kinds]
    given = {place: each for place, each in enumerate(columns) if kinds[place] == "c" and each is not None}
    model = xgboost_trees(booster) if given else {}
    stored = model.get("cats", {}).get("enc")
    for place, column in given.items():
        if stored and stored[place]["values"]:
            types[place] = ColumnType("category", _xgboost_levels(stored[place], column))
        elif isinstance(column.dtype, pd.CategoricalDtype):
            # With no names stored, XGBoost reads a category's position.
            types[place] = ColumnType("category", levels_in(column))
        else:
            splits = (
                codes
                for tree in model["trees"]
                for node, codes in listed_codes(tree).items()
                if tree["split_indices"][node] == place
            )
            types[place] = ColumnType("codes", tuple(sorted(set().union(*splits))))
    return types


def xgboost_trees(booster: Any) -> dict[str, Any]:
    """XGBoost's own record of them. Under DART, it gains the `weight_drop` of each."""
    whole = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return {"weight_drop": whole.get("weight_drop", 1.0)} | whole.get("gbtree", whole)["model"]


def listed_codes(tree: dict[str, Any]) -> dict[int, list[int]]:
    """For each node of an XGBoost tree that splits on categories, those that go right."""
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    return {node: tree["categories"][start : start + size] for node, start, size in spans}


def _xgboost_levels(stored: dict[str, Any], column: pd.Series) -> tuple[Any, ...]:
    if "offsets" not in stored:
        return tuple(map(_XGBOOST_INTEGERS.get(stored["type"], int), stored["values"]))
    joined, spans = bytes(each % 256 for each in stored["values"]), list(pairwise(stored["offsets"]))
    levels = tuple(joined[start:end].decode(errors="replace") for start, end in spans)
    if joined.isascii() or set(levels) >= (seen := set(map(str, column.dropna().unique()))):
        return levels
    # XGBoost 3.2 measures names in letters but keeps that many bytes, so the last ones are cut short.
    text = joined.decode(errors="ignore")
    parts = [(text[start:end], end - start) for start, end in spans]
    whole = {part for part, length in parts if len(part) == length}
    names = {place: part for place, (part, _) in enumerate(parts) if part in whole}
    for name in sorted(seen - whole):
        fits = [i for i, (part, length) in enumerate(parts) if len(name) == length and name.startswith(part)]
        if len(fits) != 1 or fits[0] in names:
            raise InputError(
                f"{name!r} in {column.name!r} is not among the model's categories, of which XGBoost "
                "stores only part when they have letters beyond ASCII. Fit the model on ASCII names."
            )
        names[fits[0]] = name
    # A level that is cut short, and that no row has, only holds its place.
    return tuple(names.get(i, part.ljust(length, chr(1 + i))) for i, (part, length) in enumerate(parts))


def _lightgbm(booster: Any, columns: Columns) -> list[ColumnType]:
    described = booster.dump_model(num_iteration=1)["feature_infos"]
    ranges = [described.get(name) for name in booster.feature_name()]  # None for a constant
    listed = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    types = []
    for place, each in enumerate(ranges):
        known = tuple(code for code in each["values"] if code >= 0) if each else ()
        types.append(ColumnType("codes", known) if known or place in list(listed) else _NUMBERS)
    lists = booster.pandas_categorical or []
    present = [each for each in columns if each is not None]
    if lists and len(present) < len(columns):
        text = [each is not None and holds_text(each) for each in columns]
        return [
            ColumnType("cells") if each.form == "codes" or text[i] else each for i, each in enumerate(types)
        ]
    for place, levels in zip(_places_of_levels(lists, present, ranges, types), lists, strict=True):
        types[place] = ColumnType("category" if types[place].form == "codes" else "ordered", tuple(levels))
    return types


def _places_of_levels(
    lists: list[list[Any]], columns: Sequence[pd.Series], ranges: list[Any], types: list[ColumnType]
) -> tuple[int, ...]:
    """LightGBM keeps the levels of pandas' categories in order, but not which columns had them.

    An ordered category is not among the model's own, and one of bare codes has no levels. So each list goes
    to the column whose cells it explains better than the numbers that the model has met there.
    """
    cells = [each.dropna().drop_duplicates().head(_SAMPLE).tolist() for each in columns] if lists else []

    def gain(levels: list[Any], place: int) -> float | None:
        met = ranges[place] or {"min_value": 0, "max_value": 0}
        low, high, own = met["min_value"], met["max_value"], cells[place]
        if low < -1 or high >= max(len(levels), 1) or low % 1 or high % 1:
            return None
        known = set(levels)
        as_level = sum(each in known for each in as_levels(own, levels))
        as_number = sum(isinstance(each, int | float) and low <= each <= high for each in own)
        text, typed = holds_text(columns[place]), types[place].form == "codes"
        return (as_level - as_number) / max(len(own), 1) + 0.1 * text + 0.01 * typed

    def best(side: int) -> tuple[int, ...] | None:
        """Among equally good choices, the one furthest to a `side`."""
        found: dict[int, tuple[float, int, tuple[int, ...]]] = {0: (0.0, 0, ())}
        for place in range(len(cells)):
            for count in sorted(found.keys() - {len(lists)}, reverse=True):
                if (more := gains[count][place]) is not None:
                    total, lean, places = found[count]
                    option = round(total + more, 9), lean + side * place, (*places, place)
                    found[count + 1] = max(found.get(count + 1, option), option)
        return found[len(lists)][2] if len(lists) in found else None

    gains = [[gain(levels, place) for place in range(len(cells))] for levels in lists]
    left, right = best(-1), best(1)
    if left is None or right is None:
        raise InputError("The LightGBM model lists categories that fit none of its columns. Save it again.")
    for levels, one, other in zip(lists, left, right, strict=True):
        if one != other and levels != list(range(len(levels))):
            raise InputError(
                f"The LightGBM model has the levels {levels!r:.80}, and does not say whether they are "
                f"those of {columns[one].name!r} or of {columns[other].name!r}. Give the right one pandas' "
                "category type, in a DataFrame."
            )
    return left


def _catboost(booster: Any, columns: Columns) -> list[ColumnType]:
    """CatBoost keeps only hashes of its levels, so it is asked which spelling of the cells it knows."""
    places = booster.get_cat_feature_indices()
    types = [ColumnType("cells") if place in places else _NUMBERS for place in range(len(columns))]
    present = [each for each in columns if each is not None]
    if not places or len(present) < len(columns):
        return types
    if blank := [present[place].name for place in places if present[place].hasnans]:
        raise InputError(
            f"CatBoost takes no blank in a category, and {blank[0]!r} has some. Fill them with the word that "
            "the model was fitted on."
        )
    rows = np.random.default_rng(0).permutation(len(present[0]))[:_SAMPLE]
    sample = np.empty((len(rows), len(present)), dtype=object)
    for place, column in enumerate(present):
        some = column.iloc[rows]
        sample[:, place] = [*map(as_text, some.tolist())] if place in places else numbers(some)

    def scores(place: int, cells: Any) -> np.ndarray:
        changed = sample.copy()
        changed[:, place] = cells
        return booster.predict(changed, prediction_type="RawFormulaVal")

    importances = booster.get_feature_importance()
    for place in places:
        at, cells = pd.factorize(present[place])
        unknown = scores(place, _NEVER_SEEN)
        known = {
            each: (scores(place, np.array(each, dtype=object)[at[rows]]) != unknown).sum()
            for each in _spellings(cells.tolist())
        }
        if not any(known.values()) and importances[place] >= _USED and len(cells) > 1:
            raise none_known(present[place], ())
        types[place] = ColumnType("cells", max(known, key=known.__getitem__))
    return types


def _spellings(cells: list[Any]) -> list[tuple[str, ...]]:
    """What a column may have held as text before it was read as numbers: 7, 7.0 or 007, and True or 1."""
    plain = tuple(map(as_text, cells))
    if not all(isinstance(each, int | float) for each in cells):
        return [plain]
    digits = [as_text(float(each)) for each in cells]
    padded = (tuple(each.zfill(width) for each in digits) for width in range(max(map(len, digits)) + 3))
    return list(dict.fromkeys([plain, *padded, tuple(str(float(each)) for each in cells)]))


def none_known(column: pd.Series, levels: Sequence[Any]) -> InputError:
    cells = column.dropna().drop_duplicates().head(4).tolist()
    fitted = f" It was fitted on {list(levels[:4])!r:.120}." if levels else ""
    return InputError(
        f"The model knows none of the values in {column.name!r}, such as {cells!r:.120}.{fitted} "
        "Write the column as it was when the model was fitted."
    )
