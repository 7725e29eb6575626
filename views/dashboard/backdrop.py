"""The picture's axes, and what lies behind the people: the accepted zone, boundaries and regions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson
from gameable.core.beliefs.belief import Belief
from gameable.core.beliefs.bias import regions
from gameable.core.errors import InputError
from gameable.core.moves.costs import Costs
from gameable.core.people.population import People
from gameable.core.rounds.record import Perception, Round
from gameable.core.rules.linear import LinearRule
from gameable.views import slices
from gameable.views.style import label

_TAIL = 0.01
_FEW_VALUES = 400  # up to here, every point is shown
_OUTLYING = 0.35  # of the range without the tails
_PADDING = 0.04

Axes = tuple[dict[str, Any], dict[str, Any]]

_RULE_CELLS = 64  # a side; a forest is asked about each cell
_REGION_CELLS = 200
_EXACT_CELLS = 2  # the corners settle a straight line
_NOTHING: dict[str, Any] = {"zones": [], "lines": []}
_UNTOLD = ("none", "peers")  # explanations under which no threshold is heard
_CORNERS = [("Accepted on a false report", 0, 1), ("Rejected", 1, 0)]


@dataclass(frozen=True)
class FeaturePlane:
    """Two reported features, in the user's units. With one feature: real across and reported up."""

    across: int
    up: int

    @property
    def real_against_reported(self) -> bool:
        return self.across == self.up

    def titles(self, record: Round) -> tuple[str, str]:
        across, up = (label(record.people.source.schema.names[each]) for each in (self.across, self.up))
        return (f"Real {across}", f"Reported {up}") if self.real_against_reported else (across, up)

    def points(self, people: People, real: PerFeature, reported: PerFeature) -> Matrix:
        across = real if self.real_against_reported else reported
        return np.column_stack(
            [people.values(across)[0, :, self.across], people.values(reported)[0, :, self.up]]
        )


@dataclass(frozen=True)
class ScorePlane:
    """The distance past a linear rule's boundary: of the real features across, and of the report up."""

    rule: LinearRule
    real_against_reported = True

    def titles(self, record: Round) -> tuple[str, str]:
        return "Real score (distance past the threshold)", "Reported score"

    def points(self, people: People, real: PerFeature, reported: PerFeature) -> Matrix:
        scores = [self.rule.score_of(people, features)[0] for features in (real, reported)]
        return np.column_stack(scores) / (self.rule.steepness.item() or 1.0)


Plane = FeaturePlane | ScorePlane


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


def backdrop(record: Round, plane: Plane, axes: Axes, person: int | None, *, shade: bool) -> dict[str, Any]:
    """Shapes in fractions of the axes. Other features are held at their medians, or at the `person`'s."""
    try:
        return _shapes(record, plane, axes, person, shade)
    except InputError:  # a user's model may refuse a made-up applicant
        return _NOTHING


def _shapes(record: Round, plane: Plane, axes: Axes, person: int | None, shade: bool) -> dict[str, Any]:
    if isinstance(plane, ScorePlane):
        return _both_ways(record, axes, [0.0], [[0.0, np.inf]], 1.0)
    if plane.real_against_reported:
        return _one_feature(record, axes)
    rule, stand_in, columns = record.rule, standing_in(record, person), [plane.across, plane.up]
    if rule.linear is None:
        return _curved(record, stand_in, columns, axes)
    corners = slices.copies(stand_in, columns, _mesh(axes, _EXACT_CELLS))
    truth = rule.linear.truth(corners, corners.reported)  # with any category that the person lies about
    shapes = _accepted(-truth.shortfall(corners.real))
    if shows_whole_rule(record) and (perceiver := _perceiver(record, person)) and perceiver.misjudge:
        biased = truth._replace(weights=perceiver.misjudge(truth.weights))
        shapes["lines"] += _lines(biased.shortfall(corners.real), "perceived")
        if shade and record.people.source.schema.space.by_length_alone:
            grid = slices.copies(stand_in, columns, _mesh(axes, _REGION_CELLS))
            shapes["zones"] = []  # its tint would pass for a region
            shapes["regions"] = _regions(grid, rule.linear.explain(grid), biased.weights, perceiver)
    return shapes


def shows_whole_rule(record: Round) -> bool:
    """Whether everyone is shown all the weights, so that perceivers share one distorted boundary."""
    return record.message.shows_weights and record.message.frozen is None


def _curved(record: Round, stand_in: People, columns: list[int], axes: Axes) -> dict[str, Any]:
    if not stand_in.source.schema.space.movable[columns].all():
        return _NOTHING  # a model is always given a fixed column's own cells
    return _accepted(_surplus(record, stand_in, columns, _mesh(axes, _RULE_CELLS)))


def _one_feature(record: Round, axes: Axes) -> dict[str, Any]:
    cells = _EXACT_CELLS if record.rule.linear else _RULE_CELLS**2
    values = np.linspace(axes[0]["low"], axes[0]["high"], cells)
    surplus = _surplus(record, standing_in(record, None), [0], values[:, None])
    inside = surplus >= 0
    at = np.flatnonzero(inside[1:] != inside[:-1])
    edges = (values[at] + (values[1] - values[0]) * surplus[at] / (surplus[at] - surplus[at + 1])).tolist()
    ends = [-np.inf] * int(inside[0]) + edges + [np.inf] * int(inside[-1])
    unit = record.people.source.schema.unit.item()
    return _both_ways(record, axes, edges, np.reshape(ends, (-1, 2)).tolist(), unit)


def _surplus(record: Round, stand_in: People, columns: list[int], points: Matrix) -> PerPerson:
    """Positive where the rule accepts."""
    seen = record.people.values(record.people.reported)[0][:, columns]
    return slices.surplus(record.rule, stand_in, columns, points, seen)


def _both_ways(
    record: Round, axes: Axes, edges: list[float], spans: list[list[float]], unit: float
) -> dict[str, Any]:
    """With real against reported, the rule cuts the upright axis, and would cut the other alike."""

    def part(value: float) -> float:
        return float(np.clip((value - axes[0]["low"]) / (axes[0]["high"] - axes[0]["low"]), -1, 2))

    def band(low: float, high: float, kind: str) -> dict[str, Any]:
        bottom, top = part(low), part(high)
        return {"kind": kind, "rings": [[[0, bottom], [1, bottom], [1, top], [0, top]]]}

    noise = record.parameters.feedback_noise * unit * (record.parameters.explanation not in _UNTOLD)
    zones = [band(low, high, "accepted") for low, high in spans]
    zones += [band(edge - noise, edge + noise, "heard") for edge in edges if noise]
    lines = [{"kind": "honest", "points": [[0, 0], [1, 1]]}]
    for cut in map(part, edges):
        lines += [{"kind": "threshold", "points": [[0, cut], [1, cut]]}]
        lines += [{"kind": "real", "points": [[cut, 0], [cut, 1]]}]
    rising = len(edges) == 1 and spans[0][1] == np.inf
    return {"zones": zones, "lines": lines, "labels": _CORNERS if rising else []}


def _mesh(axes: Axes, cells: int) -> Matrix:
    return slices.mesh(*(np.linspace(each["low"], each["high"], cells) for each in axes))


def standing_in(record: Round, person: int | None) -> People:
    """The person as they report themselves, or else the most ordinary one, moved to the medians."""
    people, schema = record.people, record.people.source.schema
    if person is not None:
        return people.only(np.array([person]))
    oddness = np.abs((people.arrivals.values[0] - schema.median) / schema.spread).sum(axis=-1)
    ordinary = people.only(np.nan_to_num(oddness, nan=np.inf).argmin(keepdims=True))
    medians = schema.median.copy()
    medians[schema.space.step > 0] = np.rint(medians[schema.space.step > 0])
    real = schema.coordinates(medians[None])[None]
    return replace(ordinary, real=real, fake=np.zeros_like(ordinary.real), switches=None)


def _perceiver(record: Round, person: int | None) -> Perception | None:
    """Someone who stands for the perceivers: one with the `person`'s parameters, if there is any."""
    perceivers = [each for each in record.response.perceptions if each.misjudge]
    alike = (each for each in perceivers if person is not None and np.any(each.index.people == person))
    return next(alike, perceivers[0] if perceivers else None)


def _regions(grid: People, truth: Belief, weights: PerFeature, perceiver: Perception) -> dict[str, Any]:
    biased, margin = truth._replace(weights=weights), perceiver.parameters.margin
    # Where people's costs differ, the shading is the median person's.
    costs = (
        Costs.from_parameters(perceiver.parameters)
        if {"cost", "honesty"} & set(grid.traits)
        else perceiver.costs
    )
    codes = regions(truth, biased, costs, grid.position, grid.source.schema, margin)
    return {"cells": _REGION_CELLS, "codes": digits(codes)}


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
