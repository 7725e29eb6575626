"""The picture's axes, and what lies behind the people: the accepted zone, boundaries and regions."""

from dataclasses import replace
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, PerPerson
from gameable.core.beliefs.bias import regions
from gameable.core.errors import InputError
from gameable.core.moves.costs import Costs
from gameable.core.people.population import People
from gameable.core.rounds.record import Round
from gameable.views import slices

Axes = list[dict[str, Any]]  # across and up

_TAIL = 0.01
_FEW_VALUES = 400  # up to here, every point is shown
_OUTLYING = 0.35  # of the range without the tails
_PADDING = 0.04

_RULE_CELLS = 64  # a side; a forest is asked about each cell
_REGION_CELLS = 200
_EXACT_CELLS = 2  # the corners settle a straight line
_NOTHING: dict[str, Any] = {"zones": [], "lines": []}
_UNTOLD = ("none", "peers")  # explanations under which no threshold is heard
_CORNERS = [("Accepted on a false report", 0, 1), ("Rejected", 1, 0)]


def axis(title: str, values: Column | Matrix) -> dict[str, Any]:
    """A range that a few outliers do not stretch, and round ticks within it."""
    present = values[np.isfinite(values)]
    least, low, high, most = np.quantile(present, [0, _TAIL, 1 - _TAIL, 1]) if present.size else np.zeros(4)
    reach = _OUTLYING * (high - low) if high > low and present.size > _FEW_VALUES else np.inf
    low, high = max(least, low - reach), min(most, high + reach)
    padding = _PADDING * (high - low) or 0.5 * (abs(low) or 1.0)
    low, high = float(low - padding), float(high + padding)
    return {"title": title, "low": low, "high": high, "ticks": ticks(low, high, 8)}


def ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    from matplotlib.ticker import MaxNLocator

    marks = map(float, MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    tidy = (0.0 if abs(mark) < 1e-9 * (high - low) else float(f"{mark:.12g}") for mark in marks)
    return [(mark, f"{mark:,.10g}") for mark in tidy if low <= mark <= high]


def backdrop(
    record: Round, axes: Axes, columns: list[int], person: int | None, *, shade: bool
) -> dict[str, Any]:
    """Shapes in fractions of the axes. Other features are held at their medians, or at the `person`'s.

    The picture is of two `columns`, or of real against reported: in one column, or with none in the score.
    """
    if not columns:
        return _real_against_reported(record, axes, [0.0], [[0.0, np.inf]], 1.0)
    try:
        if len(columns) == 1:
            return _one_feature(record, axes)
        return _two_features(record, axes, columns, person, shade)
    except InputError:  # a user's model may refuse a made-up applicant
        return _NOTHING


def _two_features(
    record: Round, axes: Axes, columns: list[int], person: int | None, shade: bool
) -> dict[str, Any]:
    linear, schema, stand_in = record.rule.linear, record.people.source.schema, standing_in(record, person)

    def mesh(cells: int) -> Matrix:
        return slices.mesh(*(np.linspace(each["low"], each["high"], cells) for each in axes))

    if linear is None:
        if not schema.space.movable[columns].all():
            return _NOTHING  # a model is always given a fixed column's own cells
        return _accepted(_surplus(record, stand_in, columns, mesh(_RULE_CELLS)))
    corners = slices.copies(stand_in, columns, mesh(_EXACT_CELLS))
    truth = linear.truth(corners, corners.reported)  # with any category that the person lies about
    shapes = _accepted(-truth.shortfall(corners.real))
    # Perceivers share one distorted boundary only if everyone is shown all the weights.
    perceivers = [each for each in record.response.perceptions if each.misjudge]
    if not (perceivers and record.message.shows_weights and record.message.frozen is None):
        return shapes
    alike = (each for each in perceivers if person is not None and np.any(each.index.people == person))
    perceiver = next(alike, perceivers[0])
    assert perceiver.misjudge
    weights, p = perceiver.misjudge(truth.weights), perceiver.parameters
    shapes["lines"] += _lines(truth._replace(weights=weights).shortfall(corners.real), "perceived")
    if shade and schema.space.by_length_alone:
        grid = slices.copies(stand_in, columns, mesh(_REGION_CELLS))
        told = linear.explain(grid)
        # Where people's costs differ, the shading is the median person's.
        costs = Costs.from_parameters(p) if {"cost", "honesty"} & set(grid.traits) else perceiver.costs
        codes = regions(told, told._replace(weights=weights), costs, grid.position, schema, p.margin)
        shapes["regions"] = {"cells": _REGION_CELLS, "codes": digits(codes)}
        shapes["zones"] = []  # its tint would pass for a region
    return shapes


def _one_feature(record: Round, axes: Axes) -> dict[str, Any]:
    cells = _EXACT_CELLS if record.rule.linear else _RULE_CELLS**2
    values = np.linspace(axes[0]["low"], axes[0]["high"], cells)
    surplus = _surplus(record, standing_in(record, None), [0], values[:, None])
    inside = surplus >= 0
    at = np.flatnonzero(inside[1:] != inside[:-1])
    edges = (values[at] + (values[1] - values[0]) * surplus[at] / (surplus[at] - surplus[at + 1])).tolist()
    ends = [-np.inf, *edges] if inside[0] else edges
    spans = np.reshape([*ends, np.inf] if inside[-1] else ends, (-1, 2)).tolist()
    return _real_against_reported(record, axes, edges, spans, record.people.source.schema.unit.item())


def _surplus(record: Round, stand_in: People, columns: list[int], points: Matrix) -> PerPerson:
    """Positive where the rule accepts."""
    seen = record.people.values(record.people.reported)[0][:, columns]
    return slices.surplus(record.rule, stand_in, columns, points, seen)


def _real_against_reported(
    record: Round, axes: Axes, edges: list[float], spans: list[list[float]], unit: float
) -> dict[str, Any]:
    """The rule cuts the upright axis at the `edges` of the accepted `spans`, and the other alike."""

    def part(value: float) -> float:
        return float(np.clip((value - axes[0]["low"]) / (axes[0]["high"] - axes[0]["low"]), -1, 2))

    def band(low: float, high: float, kind: str) -> dict[str, Any]:
        bottom, top = part(low), part(high)
        return {"kind": kind, "rings": [[[0, bottom], [1, bottom], [1, top], [0, top]]]}

    noise = 0 if record.parameters.explanation in _UNTOLD else record.parameters.feedback_noise * unit
    zones = [band(low, high, "accepted") for low, high in spans]
    zones += [band(edge - noise, edge + noise, "heard") for edge in edges if noise]
    lines = [{"kind": "honest", "points": [[0, 0], [1, 1]]}]
    for cut in map(part, edges):
        lines += [{"kind": "threshold", "points": [[0, cut], [1, cut]]}]
        lines += [{"kind": "real", "points": [[cut, 0], [cut, 1]]}]
    rising = len(edges) == 1 and spans[0][1] == np.inf
    return {"zones": zones, "lines": lines, "labels": _CORNERS if rising else []}


def standing_in(record: Round, person: int | None) -> People:
    """The person as they report themselves, or else the most ordinary one, moved to the medians."""
    people, schema = record.people, record.people.source.schema
    if person is not None:
        return people.only(np.array([person]))
    oddness = np.abs((people.arrivals.values[0] - schema.median) / schema.spread).sum(axis=-1)
    ordinary = people.only(np.nan_to_num(oddness, nan=np.inf).argmin(keepdims=True))
    medians = np.where(schema.space.step > 0, np.rint(schema.median), schema.median)
    real = schema.coordinates(medians[None])[None]
    return replace(ordinary, real=real, fake=np.zeros_like(ordinary.real), switches=None)


def _accepted(surplus: PerPerson) -> dict[str, Any]:
    rings = []
    for points, starts in zip(*_contours(surplus).filled(0.0, np.inf), strict=True):
        rings += [ring.round(4).tolist() for ring in np.split(points, starts[1:-1])]
    return {"zones": [{"kind": "accepted", "rings": rings}], "lines": _lines(surplus, "true")}


def _lines(surplus: PerPerson, kind: str) -> list[dict[str, Any]]:
    return [{"kind": kind, "points": line.round(4).tolist()} for line in _contours(surplus).lines(0.0)]


def _contours(values: PerPerson) -> Any:
    from contourpy import contour_generator

    side = np.linspace(0, 1, round(values.size**0.5))
    square = values.reshape(side.size, side.size)
    return contour_generator(side, side, square, line_type="Separate", fill_type="OuterOffset")


def digits(codes: Column | PerPerson) -> str:
    """Codes below 10 as one character each, which the browser takes in far faster than a list."""
    return (np.ravel(codes).astype(np.uint8) + ord("0")).tobytes().decode()
