"""A fitted optbinning Scorecard as a points table, with its exact edges."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.rules.card.scorecard import Bin, Interval, Scorecard


def optbinning_scorecard(model: Any) -> Scorecard:
    if not getattr(model, "_is_fitted", False):
        raise InputError("The optbinning Scorecard is not fitted. Call its fit(X, y) first.")
    table, process = model.table(), model.binning_process_
    found: list[tuple[Bin, Any]] = []
    for name in process.get_support(names=True):
        found += _optbinning_bins(str(name), process.get_binned_variable(name), table[table.Variable == name])
    bins, base = tuple(each for each, _ in found), float(np.ravel(model.intercept_)[0])
    if not hasattr(model.estimator_, "classes_"):
        return Scorecard(bins, base)
    # Its points may be rounded, so `predict` is read from the model: one cell of each bin, among blanks.
    probes = {}
    for name in process.variable_names:
        cells = [cell if each.feature == str(name) else np.nan for each, cell in found]
        kind = float if process.get_binned_variable(name).dtype == "numerical" else object
        probes[name] = pd.Series([*cells, np.nan], dtype=kind)
    *log_odds, blank = np.ravel(model.decision_function(pd.DataFrame(probes))).tolist()
    bins = tuple(each._replace(log_odds=own - blank) for each, own in zip(bins, log_odds, strict=True))
    return Scorecard(bins, base, blank)


def _optbinning_bins(name: str, binning: Any, rows: pd.DataFrame) -> Iterator[tuple[Bin, Any]]:
    """Each bin, with a cell that falls in it. The rows are ordinary bins, then codes, then Missing."""
    codes, numerical = binning.special_codes, binning.dtype == "numerical"
    groups = list(codes.values()) if isinstance(codes, dict) else [[] if codes is None else codes]
    specials = [list(each) if pd.api.types.is_list_like(each) else [each] for each in groups]
    points = rows.Points.astype(float).tolist()
    ordinary = len(points) - len(specials) - 1
    if numerical:
        edges = [-np.inf, *map(float, binning.splits), np.inf]  # the table's own are rounded
        for low, high, own in zip(edges, edges[1:], points, strict=False):
            cell = np.nextafter(low, high) if low > -np.inf else np.nextafter(min(high, 1e30), low)
            yield Bin(name, own, (Interval(low, high, low > -np.inf),)), cell
    else:
        for members, own in zip(rows.Bin.iloc[:ordinary], points, strict=False):
            if len(members):
                yield Bin(name, own, values=tuple(str(each) for each in members)), next(iter(members))
        # optbinning gives a category that it never met the points of a blank.
        yield Bin(name, points[-1], other=True), object()
    for members, own in zip(specials, points[ordinary:], strict=False):
        kept: list[Any] = [each for each in members if not (numerical and isinstance(each, str))]
        if kept:
            values = tuple(float(each) if numerical else str(each) for each in kept)
            yield Bin(name, own, values=values, special=True), kept[0]
    yield Bin(name, points[-1], missing=True), np.nan
