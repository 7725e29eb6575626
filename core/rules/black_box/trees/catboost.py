"""CatBoost's trees. Beside numbers, they split on statistics of categories, which CatBoost calls CTRs.

A CTR may combine categories with whether some numbers pass their borders. Such a split becomes splits on
those numbers, followed by one on a column that holds the CTR for that outcome.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix
from gameable.core.rules.black_box.trees.nodes import Reading, Tree, as_float32

_HASH_FACTOR = np.uint64(0x4906BA494954CB65)


def read_catboost(booster: Any, model: Any) -> Reading:
    reader = _Reader(booster)
    return Reading([reader.tree(each) for each in reader.stored_trees], reader.columns)


def _dumped(model: Any, pool: Any = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


class _Reader:
    """The columns are the model's own, with each category as its hash, and then the CTRs that are used."""

    def __init__(self, model: Any) -> None:
        self._model, stored = model, _dumped(model)
        self.stored_trees = stored.get("oblivious_trees") or stored["trees"]
        features, self._counts = stored["features_info"], stored.get("ctr_data", {})
        self._numbers = features.get("float_features", [])
        categories = features.get("categorical_features", [])
        self._categories = [each["flat_feature_index"] for each in categories]
        self._width, self._ctrs = len(self._numbers) + len(categories), features.get("ctrs", [])
        # Splits are numbered through the numbers' borders, the one-hot values and the CTRs' borders.
        plain = self._numbers + categories
        others = sum(len(each.get("borders") or each.get("values") or ()) for each in plain)
        self._ctr_of = [-1] * others + [i for i, ctr in enumerate(self._ctrs) for _ in ctr["borders"]]
        self._ctr_columns: dict[tuple[int, tuple[bool, ...]], int] = {}
        self._hashes: dict[str, int] = {}
        self._nodes: list[tuple[float, ...]] = []
        self._levels: dict[int, Column] = {}

    def tree(self, stored: Mapping[str, Any]) -> Tree:
        """Nodes are listed after their children, and then turned round."""
        self._nodes, self._levels = [], {}
        if "leaf_values" in stored:
            level = [self._leaf(value) for value in stored["leaf_values"]]
            for split in stored["splits"] or ():
                level = [self._split(split, *pair) for pair in zip(level[::2], level[1::2], strict=True)]
        else:
            self._branch(stored)
        left, right, value, column, threshold, blank_left = np.array(self._nodes[::-1]).T
        last = len(left) - 1
        levels = {last - node: codes for node, codes in self._levels.items()}
        left = np.where(left < 0, -1, last - left)
        return Tree(left, last - right, value, column, as_float32(threshold), blank_left, levels)

    def _branch(self, node: Mapping[str, Any]) -> int:
        if "split" not in node:
            return self._leaf(node["value"])
        return self._split(node["split"], self._branch(node["left"]), self._branch(node["right"]))

    def _leaf(self, value: float) -> int:
        return self._node(-1, -1, value, 0, 0.0, False)

    def _node(self, *fields: float) -> int:
        self._nodes.append(fields)
        return len(self._nodes) - 1

    def _split(self, split: Mapping[str, Any], no: int, yes: int, passed: tuple[bool, ...] = ()) -> int:
        """`passed` says which of a CTR's borders the numbers have passed on the way here."""
        if "float_feature_index" in split:
            number = self._numbers[split["float_feature_index"]]
            blank_left = number["nan_value_treatment"] != "AsTrue"
            return self._node(no, yes, 0.0, number["flat_feature_index"], split["border"], blank_left)
        if "cat_feature_index" in split:
            self._levels[len(self._nodes)] = np.array([split["value"] % 2**32])
            return self._node(yes, no, 0.0, self._categories[split["cat_feature_index"]], 0.0, False)
        ctr = self._ctr_of[split["split_index"]]
        borders = [each for each in self._ctrs[ctr]["elements"] if "border" in each]
        if len(passed) < len(borders):
            below, above = (self._split(split, no, yes, (*passed, side)) for side in (False, True))
            return self._split(borders[len(passed)], below, above)
        column = self._ctr_columns.setdefault((ctr, passed), self._width + len(self._ctr_columns))
        return self._node(no, yes, 0.0, column, split["border"], True)

    def columns(self, table: Any) -> Matrix:
        table = pd.DataFrame(table)
        columns = np.empty((len(table), self._width + len(self._ctr_columns)))
        for place in (each["flat_feature_index"] for each in self._numbers):
            columns[:, place] = table.iloc[:, place].to_numpy(dtype=float, na_value=np.nan)
        if self._categories:
            columns[:, self._categories] = hashes = self._hashed(table)
            kinds, kind = np.unique(hashes.astype(np.uint32).view(np.int32), axis=0, return_inverse=True)
            ctrs = np.array([self._ctr(*each, kinds) for each in self._ctr_columns]).reshape(-1, len(kinds))
            columns[:, self._width :] = np.ascontiguousarray(ctrs.T)[kind]
        return columns

    def _hashed(self, table: pd.DataFrame) -> Matrix:
        """CatBoost tells a category's hash only in a dump, so a dump is made for each new one."""
        from catboost import Pool

        codes, levels = pd.factorize(table.iloc[:, self._categories].astype(str).to_numpy().ravel())
        if not self._hashes.keys() >= set(levels):
            pool = Pool(table, cat_features=self._categories)
            listed = _dumped(self._model, pool)["features_info"]["cat_features_hash"]
            self._hashes |= {each["value"]: each["hash"] % 2**32 for each in listed}
        return np.array([self._hashes[each] for each in levels])[codes].reshape(len(table), -1)

    def _ctr(self, number: int, passed: tuple[bool, ...], hashes: Matrix) -> Column:
        """A smoothed share: of good outcomes in a combination, or of the rows that have it."""
        ctr, sides, key = self._ctrs[number], iter(passed), np.zeros(len(hashes), dtype=np.uint64)
        for element in ctr["elements"]:
            # Whether a number passes its border, or a category's hash, or whether that is a certain one.
            part = np.array([next(sides)]) if "border" in element else hashes[:, element["cat_feature_index"]]
            part = part == element["value"] if "value" in element else part
            key = _HASH_FACTOR * (key + _HASH_FACTOR * part.astype(np.uint64))
        table = self._counts[ctr["identifier"]]
        if "keys" not in table:
            rows = np.array(table["hash_map"], dtype=object).reshape(-1, table["hash_stride"])
            rows = np.vstack([rows, np.zeros(rows.shape[1], dtype=int)]).astype(np.uint64)
            rows = rows[rows[:, 0].argsort()]
            table["keys"], table["counts"] = rows[:, 0].copy(), rows[:, 1:].astype(np.float32)
        found = np.searchsorted(table["keys"], key, "right") - 1
        counts = table["counts"][found] * (table["keys"][found] == key)[:, None]
        total = table["counter_denominator"] if ctr["ctr_type"] == "Counter" else counts.sum(axis=1)
        share = (counts[:, -1] + ctr["prior_numerator"]) / (total + ctr["prior_denomerator"])
        return (share + ctr["shift"]) * ctr["scale"]
