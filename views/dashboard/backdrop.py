"""What lies behind the people: the accepted zone, the boundaries and the six regions."""

from dataclasses import replace
from typing import Any

import numpy as np

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import BehavioralPerceiver
from gameable.core.arrays import Array
from gameable.core.perception import Belief
from gameable.core.population import People
from gameable.core.regions import regions
from gameable.views.dashboard.planes import FeaturePlane, Plane, ScorePlane

Axes = tuple[dict[str, Any], dict[str, Any]]

_RULE_CELLS = 64  # a side; a forest is asked about each cell
_REGION_CELLS = 200
_EXACT_CELLS = 2  # the corners settle a straight line
_CORNERS = [("Accepted on a false report", 0, 1), ("Rejected", 1, 0)]


def backdrop(crowd: Crowd, plane: Plane, axes: Axes, person: int | None, *, shade: bool) -> dict[str, Any]:
    """Shapes in fractions of the axes. Other features are held at their medians, or at the `person`'s."""
    if isinstance(plane, ScorePlane):
        return _both_ways(crowd, axes, [0.0], [[0.0, np.inf]], 1.0)
    if plane.real_against_reported:
        return _one_feature(crowd, axes)
    rule, features = crowd.institution.rule, list(crowd.people.source.schema.features.values())
    numeric = [each for each in features if not each.categorical]
    if rule.linear is None and "none" in (numeric[plane.across].change, numeric[plane.up].change):
        return {"zones": [], "lines": []}  # a model is always given a fixed column's own cells

    def grid(cells: int) -> People:
        return _grid(crowd, plane, axes, person, cells)

    if rule.linear is None:
        people = grid(_RULE_CELLS)
        return _accepted(rule.accepts(people, people.real) - 0.5)
    corners = grid(_EXACT_CELLS)
    truth = rule.linear.explain(corners)
    shapes = _accepted(-truth.shortfall(corners.real))
    if perceiver := _perceiver(crowd, person):
        biased = truth._replace(weights=perceiver.weigh(truth.weights))
        shapes["lines"] += _lines(biased.shortfall(corners.real), "perceived")
        if shade:
            shapes["regions"] = _regions(grid(_REGION_CELLS), crowd, perceiver, biased)
    return shapes


def _one_feature(crowd: Crowd, axes: Axes) -> dict[str, Any]:
    rule, schema = crowd.institution.rule, crowd.people.source.schema
    cells = _EXACT_CELLS if rule.linear else _RULE_CELLS**2
    values = np.linspace(axes[0]["low"], axes[0]["high"], cells)
    people = _standing_at(crowd, None, schema.coordinates(values[:, None]))
    if rule.linear is None:
        lead = rule.accepts(people, people.real)[0] - 0.5
    else:
        lead = -rule.linear.explain(people).shortfall(people.real)[0]
    inside = lead >= 0
    at = np.flatnonzero(inside[1:] != inside[:-1])
    edges = (values[at] + (values[1] - values[0]) * lead[at] / (lead[at] - lead[at + 1])).tolist()
    ends = [-np.inf] * int(inside[0]) + edges + [np.inf] * int(inside[-1])
    return _both_ways(crowd, axes, edges, np.reshape(ends, (-1, 2)).tolist(), schema.unit.item())


def _both_ways(
    crowd: Crowd, axes: Axes, edges: list[float], spans: list[list[float]], unit: float
) -> dict[str, Any]:
    """With real against reported, the rule cuts the upright axis, and would cut the other alike."""

    def part(value: float) -> float:
        return float(np.clip((value - axes[0]["low"]) / (axes[0]["high"] - axes[0]["low"]), -1, 2))

    def band(low: float, high: float, kind: str) -> dict[str, Any]:
        bottom, top = part(low), part(high)
        return {"kind": kind, "rings": [[[0, bottom], [1, bottom], [1, top], [0, top]]]}

    noise = crowd.parameters.feedback_noise * unit
    zones = [band(low, high, "accepted") for low, high in spans]
    zones += [band(edge - noise, edge + noise, "heard") for edge in edges if noise]
    lines = [{"kind": "honest", "points": [[0, 0], [1, 1]]}]
    for cut in map(part, edges):
        lines += [{"kind": "true", "points": [[0, cut], [1, cut]]}]
        lines += [{"kind": "real", "points": [[cut, 0], [cut, 1]]}]
    rising = len(edges) == 1 and spans[0][1] == np.inf
    return {"zones": zones, "lines": lines, "labels": _CORNERS if rising else []}


def _grid(crowd: Crowd, plane: FeaturePlane, axes: Axes, person: int | None, cells: int) -> People:
    schema = crowd.people.source.schema
    others = (
        schema.coordinates(schema.median[None])[0] if person is None else crowd.people.reported[0, person]
    )
    places = np.tile(others, (cells * cells, 1))
    mesh = np.meshgrid(*(np.linspace(each["low"], each["high"], cells) for each in axes))
    for feature, values in zip((plane.across, plane.up), mesh, strict=True):
        places[:, feature] = (values.ravel() - schema.center[feature]) / schema.unit[feature]
    return _standing_at(crowd, person, places)


def _standing_at(crowd: Crowd, person: int | None, places: Array) -> People:
    """Copies of the person, or of the most ordinary one, who lend the grid their categories."""
    people, schema = crowd.people, crowd.people.source.schema
    if person is None:
        oddness = np.abs((people.arrivals.values[0] - schema.median) / schema.spread).sum(axis=-1)
        person = int(np.nan_to_num(oddness, nan=np.inf).argmin())
    copies = people.only(np.full(len(places), person))
    return replace(copies, real=places[None], fake=np.zeros((1, 1, places.shape[-1])))


def _perceiver(crowd: Crowd, person: int | None) -> BehavioralPerceiver | None:
    """Someone who stands for the perceivers: one with the `person`'s parameters, if there is any."""
    perceivers = [actor for actor in crowd.actors if isinstance(actor, BehavioralPerceiver)]
    alike = (actor for actor in perceivers if person is not None and np.any(actor.person == person))
    return next(alike, perceivers[0] if perceivers else None)


def _regions(people: People, crowd: Crowd, perceiver: BehavioralPerceiver, biased: Belief) -> dict[str, Any]:
    truth, schema = crowd.institution.rule.boundary(people, np.True_), people.source.schema
    biased = biased._replace(threshold=truth.threshold)
    codes = regions(truth, biased, perceiver.costs, people.position, schema, perceiver.parameters.margin)
    return {"cells": _REGION_CELLS, "codes": digits(codes)}


def _accepted(lead: Array) -> dict[str, Any]:
    rings = []
    for points, starts in zip(*_contours(lead).filled(0.0, np.inf), strict=True):
        rings += [ring.round(4).tolist() for ring in np.split(points, starts[1:-1])]
    return {"zones": [{"kind": "accepted", "rings": rings}], "lines": _lines(lead, "true")}


def _lines(lead: Array, kind: str) -> list[dict[str, Any]]:
    return [{"kind": kind, "points": line.round(4).tolist()} for line in _contours(lead).lines(0.0)]


def _contours(values: Array) -> Any:
    from contourpy import contour_generator

    side = np.linspace(0, 1, round(values.size**0.5))
    square = values.reshape(side.size, side.size)
    return contour_generator(side, side, square, line_type="Separate", fill_type="OuterOffset")


def digits(codes: Array) -> str:
    """Codes below 10 as one character each, which the browser takes in far faster than a list."""
    return (np.ravel(codes).astype(np.uint8) + ord("0")).tobytes().decode()
