"""Everything that the browser needs to draw the latest round's four stages."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gameable.core.arrays import Array
from gameable.core.record import Round
from gameable.core.streams import generator
from gameable.model.model import StrategicModel
from gameable.views import style
from gameable.views.dashboard import limits
from gameable.views.dashboard.backdrop import Axes, backdrop, digits
from gameable.views.dashboard.colourings import Colouring, by_outcome, colouring, on_offer
from gameable.views.dashboard.planes import FeaturePlane, Plane, ScorePlane, axis
from gameable.views.slices import near_threshold, telling_features

_RESOLUTION = 10_000  # positions are whole numbers of this many to an axis
_UNSEEN = -9 * _RESOLUTION
_FEW_FEATURES = 6  # with more, any two say little, and the score is shown first
_ACTION_ARROWS = {"improve": style.BLUE, "fake": style.VERMILION}
_PLAIN_ARROWS = {"improve": style.INK, "fake": style.GREY}  # where colours already mean something else


@dataclass(frozen=True)
class View:
    """The visitor's choices. What is unset, or does not suit the model, falls back on the most telling."""

    across: int | None = None
    up: int | None = None
    score: bool | None = None
    colour: str | None = None
    person: int | None = None

    def settled(self, record: Round) -> "View":
        features, colours = range(len(record.people.source.schema.names)), on_offer(record)
        across, up = self.across, self.up
        if across not in features or up not in features or across == up:
            telling = telling_features(record.people, record.rule)
            across, up = min(telling), max(telling)
        score = _has_score(record) and (
            len(features) > _FEW_FEATURES if self.score is None else bool(self.score)
        )
        colour = self.colour if self.colour in colours else colours[0]
        return View(
            across, up, score, colour, self.person if self.person in range(record.people.count) else None
        )


def scene(model: StrategicModel, view: View) -> dict[str, Any]:
    """`view` must be settled."""
    record, linear = model.history.latest, model.history.latest.rule.linear
    plane: Plane = (
        ScorePlane(linear) if view.score and linear else FeaturePlane(view.across or 0, view.up or 0)
    )
    drawn = drawn_people(model, view.person)
    before, after = record.first.people.only(drawn), record.people.only(drawn)
    moved = ((record.response.improved > 0) | (record.response.faked > 0))[0, drawn]
    start = plane.points(before, before.real, before.reported)
    end = plane.points(after, after.real, after.reported)
    turn = np.where(moved[:, None], plane.points(after, after.real, after.real), start)
    arrival = plane.points(after, after.arrivals.start, after.arrivals.start)
    axes = _axes(plane, record, arrival, end)
    places = [_places(points, axes) for points in (start, turn, end)]
    hidden = int(((places[2] < 0) | (places[2] > _RESOLUTION)).any(axis=1).sum())
    behind = backdrop(record, plane, axes, view.person, shade=view.colour == "region")
    inks = _ACTION_ARROWS if view.colour == "action" else _PLAIN_ARROWS
    return {
        "round": model.round,
        "axes": axes,
        "resolution": _RESOLUTION,
        "people": _packed(drawn),
        **dict(zip(("start", "turn", "end"), map(_packed, places), strict=True)),
        "stages": _stages(model, str(view.colour), drawn),
        "backdrop": behind,
        "inks": {**inks, "regions": list(style.REGION_COLOURS.values())},
        "arrows": _arrows(record, inks),
        "note": _note(model, plane, view.person, hidden, bounded=bool(behind["lines"])),
        "view": vars(view),
        "features": [style.label(name) for name in record.people.source.schema.names],
        "colours": on_offer(record),
        "has_score": _has_score(record),
    }


def drawn_people(model: StrategicModel, person: int | None) -> Array:
    """Everyone, or the same sample in every round. Shuffled, so that no kind is always on top."""
    count = model.history.latest.people.count
    drawn = generator(0, "drawing").choice(count, min(count, limits.DRAWN_PEOPLE), replace=False)
    if person is not None and person not in drawn:
        drawn[-1] = person
    return drawn


def _has_score(record: Round) -> bool:
    return record.rule.linear is not None and len(record.people.source.schema.features) > 1


def _axes(plane: Plane, record: Round, arrival: Array, end: Array) -> Axes:
    across, up = plane.titles(record)
    points = np.vstack([arrival, end])
    if isinstance(plane, ScorePlane) and (near := near_threshold(arrival[:, 1], end[:, 1])):
        points = np.array(near)
    if plane.real_against_reported:
        return axis(across, points), axis(up, points)
    return axis(across, points[:, 0]), axis(up, points[:, 1])


def _places(points: Array, axes: Axes) -> Array:
    low, high = (np.array([each[end] for each in axes]) for end in ("low", "high"))
    places = np.clip((points - low) / (high - low), -8, 8) * _RESOLUTION
    return np.rint(np.nan_to_num(places, nan=_UNSEEN))


def _arrows(record: Round, inks: dict[str, str]) -> dict[str, str]:
    kinds = (
        ("real change", inks["improve"], record.response.improved),
        ("fake", inks["fake"], record.response.faked),
    )
    return {title: colour for title, colour, lengths in kinds if lengths.any()}


def _packed(numbers: Array) -> bytes:
    return numbers.astype("<i4").tobytes()


def _stages(model: StrategicModel, colour: str, drawn: Array) -> list[dict[str, Any]]:
    record, count, totals = (
        model.history.latest,
        model.history.latest.people.count,
        model.history.measures.overall,
    )
    late, outcomes = colouring(colour, model), by_outcome(record.first.people.qualified)
    early = outcomes if colour in ("action", "outcome") else late

    def total(*names: str) -> str:
        return f"{sum(int(totals[name].item()) for name in names):,}"

    def stage(title: str, caption: str, colours: Colouring, accepted: Array | None) -> dict[str, Any]:
        return {
            "title": title,
            "caption": caption,
            "legend": colours.legend(),
            "first_is_background": colours.first_is_background,
            "codes": digits(colours.codes[drawn]),
            "accepted": None if accepted is None else digits(accepted[0, drawn]),
        }

    first = f"It accepts {total('tp_before', 'fp_before')} of {count:,} people, and explains its rule to all."
    moves = f"In this round {total('movers')} move: {total('improvers')} improve and {total('fakers')} fake."
    improved, faked = record.response.improved.sum(), record.response.faked.sum()
    if improved and faked:
        share = faked / (improved + faked)
        moves += f" Fakes cover {f'{share:.0%}' if share >= 0.01 else 'under 1%'} of the way."
    gamed = f"{total('gamed')} only" if totals["gamed"].any() else "none"
    last = f"The same rule now accepts {total('tp', 'fp')} people, {gamed} on a false report."
    return [
        stage("Train", _training(model), outcomes, None),
        stage("Classify", first, early, record.first.accepted),
        stage("Adapt", moves, outcomes if colour == "outcome" else late, record.first.accepted),
        stage("Reclassify", last, late, record.final.accepted),
    ]


def _training(model: StrategicModel) -> str:
    if model.parameters.weights is not None:
        return "The Institution uses a fixed scorecard."
    if model.history.latest.trained_in < model.round:
        return f"The Institution keeps the rule of round {model.history.latest.trained_in}."
    return "The Institution fits a rule to what people report and how they turn out."


def _note(model: StrategicModel, plane: Plane, person: int | None, hidden: int, *, bounded: bool) -> str:
    count, inputs = model.history.latest.people.count, len(model.setup.source.schema.features)
    notes = []
    if count > limits.DRAWN_PEOPLE:
        notes.append(
            f"Drawing a sample of {limits.DRAWN_PEOPLE:,} of {count:,} people; the numbers count everyone."
        )
    if hidden:
        gaps = "" if model.history.latest.people.arrivals.missing is None else " or with an empty cell"
        why = "Zoomed in on the threshold" if isinstance(plane, ScorePlane) else "Not drawn"
        notes.append(f"{why}: {hidden:,} beyond the axes{gaps}.")
    if isinstance(plane, FeaturePlane) and inputs > len({plane.across, plane.up}):
        whose = (
            "typical values" if person is None or plane.real_against_reported else f"person {person}'s values"
        )
        drawn = "The boundary is" if bounded else "No boundary can be drawn here"
        notes.append(f"{drawn} for {whose} of the other features.")
    return " ".join(notes)
