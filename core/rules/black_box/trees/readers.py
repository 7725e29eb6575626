"""Finding the trees inside a fitted model, and reading each library's into one form."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gameable.core.arrays import Column, Matrix
from gameable.core.rules.black_box.boosters import booster_of, listed_codes, xgboost_trees
from gameable.core.rules.black_box.layout import coded
from gameable.core.rules.black_box.trees.catboost import read_catboost
from gameable.core.rules.black_box.trees.nodes import Reading, Tree, as_float32

_LIGHTGBM_ZERO = float(np.float32(1e-35))  # it takes anything up to this size for 0
_SKLEARN = {"DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"}
# Where a calibration, a tuned threshold, a search or a frozen estimator keeps the model that it scores with.
_HOLDERS = {
    "FrozenEstimator": "estimator",
    "TunedThresholdClassifierCV": "estimator_",
    "FixedThresholdClassifier": "estimator_",
    "BaseSearchCV": "best_estimator_",
}


def tree_reader(model: Any, before: Sequence[Any] = ()) -> Callable[[], Reading] | None:
    """What reads the model's trees, if it has any. `before` are the transformers on the way to it.

    Constants, scales and the link to a probability are left out, as only the order of the sums matters.
    """
    kinds = {each.__name__ for each in type(model).__mro__}
    if "Pipeline" in kinds:
        *steps, last = (step for _, step in model.steps)
        return tree_reader(last, [*before, *(step for step in steps if hasattr(step, "transform"))])
    if held := kinds & _HOLDERS.keys():
        return tree_reader(getattr(model, _HOLDERS[held.pop()], None) or model.estimator, before)
    if "CalibratedClassifierCV" in kinds:
        first, *others = model.calibrated_classifiers_
        return None if others else tree_reader(first.estimator, before)
    read: Callable[[Any], Reading]
    if kinds & _SKLEARN or "GradientBoostingClassifier" in kinds:
        read = _read_sklearn
    elif "HistGradientBoostingClassifier" in kinds:
        read = _read_histogram_boosting
    elif found := booster_of(model):
        read = partial(_BOOSTERS[found[0]], found[1])
    else:
        return None
    return partial(_behind, before, read, model)


def _behind(transformers: Sequence[Any], read: Callable[[Any], Reading], model: Any) -> Reading:
    trees, columns = read(model)

    def transformed(table: Any) -> Matrix:
        for each in transformers:
            table = each.transform(table)
        return columns(table)

    return Reading(trees, transformed)


def _read_sklearn(model: Any) -> Reading:
    """A tree, a forest or gradient boosting. The last entry of a leaf is its value, or class 1's share."""
    members = np.ravel(model.estimators_) if hasattr(model, "estimators_") else [model]
    trees = [
        Tree(
            tree.children_left,
            tree.children_right,
            tree.value[:, 0, -1],
            tree.feature,
            as_float32(tree.threshold),
            tree.missing_go_to_left,
        )
        for tree in (each.tree_ for each in members)
    ]
    return Reading(trees, coded)


def _read_histogram_boosting(model: Any) -> Reading:
    trees = []
    for (predictor,) in model._predictors:
        nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
        categorical = np.flatnonzero(nodes["is_categorical"])
        trees.append(
            Tree(
                np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
                nodes["right"],
                nodes["value"],
                nodes["feature_idx"],
                nodes["num_threshold"],
                nodes["missing_go_to_left"],
                {node: _set_bits(bitsets[nodes["bitset_idx"][node]]) for node in categorical},
            )
        )
    return Reading(trees, lambda table: coded(model._preprocess_X(table, reset=False)))


def _set_bits(words: Column) -> Column:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def _read_xgboost(booster: Any, model: Any) -> Reading:
    stored = xgboost_trees(booster)
    best = getattr(model, "best_iteration", None)
    count = len(stored["trees"]) if best is None else stored["iteration_indptr"][best + 1]
    # With a tree for each of two classes, the first class's counts against.
    weights = np.where(np.equal(stored["tree_info"], max(stored["tree_info"])), 1.0, -1.0)
    weights *= stored["weight_drop"]
    missing = getattr(model, "missing", np.nan)

    def columns(table: Any) -> Matrix:
        numbers = coded(table)
        if sparse.issparse(table):  # a cell that is not stored is blank
            table, absent = table.tocoo(), np.ones(numbers.shape, dtype=bool)
            absent[table.row, table.col] = False
            numbers[absent] = np.nan
        numbers[numbers.astype(np.float32) == np.float32(missing)] = np.nan
        return numbers

    return Reading(list(map(_xgboost_tree, stored["trees"][:count], weights)), columns)


def _xgboost_tree(tree: dict[str, Any], weight: float) -> Tree:
    """A number goes left if it is below the threshold, and a listed category goes right."""
    left, right, listed = tree["left_children"], tree["right_children"], np.array(tree["split_type"]) == 1
    numbers = np.array(tree["split_conditions"], dtype=np.float32)
    return Tree(
        np.where(listed, right, left),
        np.where(listed, left, right),
        numbers.astype(float) * weight,
        np.array(tree["split_indices"]),
        as_float32(np.nextafter(numbers, np.float32(-np.inf))),
        np.array(tree["default_left"], dtype=bool) != listed,
        listed_codes(tree),
    )


def _read_lightgbm(booster: Any, model: Any) -> Reading:
    blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")[1:]
    signs = [-1.0, 1.0][-booster.num_model_per_iteration() :]
    trees, zero_is_blank = [], np.zeros(booster.num_feature(), dtype=bool)
    for number, block in enumerate(blocks):
        lines = (line.partition("=") for line in block.splitlines())
        entries = {key: np.array(text.split(), dtype=float) for key, _, text in lines}
        trees.append(_lightgbm_tree(entries, signs[number % len(signs)]))
        kinds = entries["decision_type"].astype(int)
        zero_is_blank[entries["split_feature"][kinds & 13 == 4].astype(int)] = True

    def columns(table: Any) -> Matrix:
        numbers = coded(table)
        numbers[zero_is_blank & (np.abs(numbers) <= _LIGHTGBM_ZERO)] = np.nan
        return numbers

    return Reading(trees, columns)


def _lightgbm_tree(entries: Mapping[str, Column], sign: float) -> Tree:
    """Its leaves are numbered apart, as ~leaf. The bits of a decision type: categorical, blanks go left, and
    two for what is blank. If nothing is, a blank counts as 0.
    """
    threshold = entries["threshold"]
    kinds = entries["decision_type"].astype(int)
    leaves = entries["leaf_value"]
    left, right = (
        np.where(side < 0, len(threshold) - side - 1, side)
        for side in (entries["left_child"], entries["right_child"])
    )
    levels = {}
    for node in np.flatnonzero(kinds & 1):
        start, end = entries["cat_boundaries"][int(threshold[node]) :][:2].astype(int)
        levels[node] = _set_bits(entries["cat_threshold"][start:end])
    blank_left = np.where(kinds & 12, kinds & 2, threshold >= 0) * (kinds & 1 == 0)
    threshold = np.where(threshold == -_LIGHTGBM_ZERO, np.nextafter(threshold, -1), threshold)
    splits = left, right, np.zeros(len(left)), entries["split_feature"], threshold, blank_left
    left, right, value, column, threshold, blank_left = (
        np.append(each, np.full(len(leaves), -1)) for each in splits
    )
    value[-len(leaves) :] = sign * leaves
    return Tree(left, right, value, column, threshold, blank_left, levels)


_BOOSTERS = {"xgboost": _read_xgboost, "lightgbm": _read_lightgbm, "catboost": read_catboost}
