"""The people in the picture: their places and colours at a round's four stages, and each one's story."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerPerson, Vector
from gameable.core.beliefs.bias import REGIONS
from gameable.core.rounds.record import Round
from gameable.core.streams import generator
from gameable.views import style
from gameable.views.dashboard.backdrop import (
    Axes,
    FeaturePlane,
    Plane,
    ScorePlane,
    axis,
    backdrop,
    digits,
    standing_in,
)
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.slices import MOVE_KINDS, move_kinds, near_threshold, telling_features
from gameable.views.text import ROLE_TITLES, number

DRAWN_PEOPLE = 1_500
_COLOURED_GROUPS = 7

_RESOLUTION = 10_000  # positions are whole numbers of this many to an axis
_UNSEEN = -9 * _RESOLUTION
_FEW_FEATURES = 6  # with more, any two say little, and the score is shown first
_ACTION_ARROWS = {"improve": style.BLUE, "fake": style.VERMILION}
_PLAIN_ARROWS = {"improve": style.INK, "fake": style.GREY}  # where colours already mean something else
_TOLD = {
    "weights": "explains its rule to all",
    "counterfactual": "shows each a nearby accepted profile",
    "reasons": "tells the rejected what cost them most",
    "peers": "says no more; people learn from others' decisions",
    "none": "says no more",
}


class Colouring(NamedTuple):
    codes: Column
    entries: list[tuple[str, str]]

    @property
    def first_is_background(self) -> bool:
        return self.entries[0][1] == style.SILVER

    def legend(self) -> list[dict[str, Any]]:
        """Counted over everyone, drawn or not."""
        counts = np.bincount(self.codes, minlength=len(self.entries)).tolist()
        return [
            {"label": label, "colour": colour, "count": count}
            for (label, colour), count in zip(self.entries, counts, strict=True)
        ]


def colourings_on_offer(record: Round) -> list[str]:
    """The first is the most telling here."""
    p, source = record.parameters, record.people.source
    names = ["action", "outcome", "role", *(["group"] if source.groups else [])]
    if source.groups and not source.schema.space.can_change:
        names.insert(0, names.pop())
    biased = p.has_role("perceiver") and record.message.shows_weights
    if biased and record.rule.linear is not None and len(source.schema.names) > 1:
        names.insert(0 if p.perceiver_share == 1 else len(names), "region")
    return names


def by_outcome(qualified: PerPerson) -> Colouring:
    return Colouring(qualified[0].astype(int), [("Not qualified", style.ORANGE), ("Qualified", style.BLUE)])


def colouring(name: str, run: Snapshot) -> Colouring:
    """How people look after the latest round."""
    record, people = run.record, run.record.people
    if name == "outcome":
        return by_outcome(people.qualified)
    if name == "role":
        roles = np.array([list(ROLE_TITLES).index(each.role) for each in run.setup.mix.classes])
        entries = [(title, style.ROLE_COLOURS[role]) for role, title in ROLE_TITLES.items()]
        return Colouring(roles[record.kinds[0]], entries)
    if name == "group" and people.arrivals.group is not None:
        labels = [style.label(group) for group in people.source.groups[:_COLOURED_GROUPS]]
        entries = [*zip(labels, style.SERIES, strict=False), ("Other groups", style.SILVER)]
        return Colouring(np.minimum(np.ravel(people.arrivals.group), _COLOURED_GROUPS), entries)
    if name == "region":
        entries = [
            (f"{code}. {REGIONS[code].capitalize()}", style.REGION_COLOURS[code]) for code in REGIONS if code
        ]
        entries.insert(0, ("Unaffected by bias", style.SILVER))
        return Colouring(run.people["region"].to_numpy(dtype=int, na_value=0), entries)
    return Colouring(move_kinds(people), MOVE_KINDS)


@dataclass(frozen=True)
class View:
    """The visitor's choices. What is unset, or does not suit the model, falls back on the most telling."""

    across: int | None = None
    up: int | None = None
    score: bool | None = None
    colour: str | None = None
    person: int | None = None

    def settled(self, record: Round) -> "View":
        features, colours = range(len(record.people.source.schema.names)), colourings_on_offer(record)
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


def scene(run: Snapshot, view: View) -> dict[str, Any]:
    """`view` must be settled."""
    record, linear = run.record, run.record.rule.linear
    plane: Plane = (
        ScorePlane(linear) if view.score and linear else FeaturePlane(view.across or 0, view.up or 0)
    )
    drawn = drawn_people(run, view.person)
    before, after = record.first.people.only(drawn), record.people.only(drawn)
    start = plane.points(before, before.real, before.reported)
    end = plane.points(after, after.real, after.reported)
    # The first leg is the real change alone, even where it starts from an earlier false report.
    was, now = (plane.points(each, each.real, each.real) for each in (before, after))
    turn = start + np.nan_to_num(now - was)
    unplaced = np.isnan(start + end).any(axis=1)  # a blank has no place to come from or go to
    start[unplaced] = turn[unplaced] = end[unplaced]
    arrival = plane.points(after, after.arrivals.start, after.arrivals.start)
    axes = _axes(plane, record, arrival, end)
    places = [_places(points, axes) for points in (start, turn, end)]
    unseen = ((places[2] < 0) | (places[2] > _RESOLUTION)).any(axis=1)
    behind = backdrop(record, plane, axes, view.person, shade=view.colour == "region")
    inks = _ACTION_ARROWS if view.colour == "action" else _PLAIN_ARROWS
    return {
        "round": run.round,
        "axes": axes,
        "resolution": _RESOLUTION,
        "people": _packed(drawn),
        **dict(zip(("start", "turn", "end"), map(_packed, places), strict=True)),
        "stages": _stages(run, str(view.colour), drawn),
        "backdrop": behind,
        "inks": {**inks, "regions": list(style.REGION_COLOURS.values())},
        "arrows": _arrows(record, inks),
        "note": _note(run, plane, view.person, int(unseen.sum()), bounded=bool(behind["lines"])),
        "whereabouts": "".join(
            _whereabouts(view.person, point) for point in end[unseen & (drawn == view.person)]
        ),
        "view": vars(view),
        "features": [style.label(name) for name in record.people.source.schema.names],
        "colours": colourings_on_offer(record),
        "has_score": _has_score(record),
    }


def drawn_people(run: Snapshot, person: int | None) -> Column:
    """Everyone, or the same sample in every round. Shuffled, so that no kind is always on top."""
    count = run.record.people.count
    drawn = generator(0, "drawing").choice(count, min(count, DRAWN_PEOPLE), replace=False)
    if person is not None and person not in drawn:
        drawn[-1] = person
    return drawn


def _has_score(record: Round) -> bool:
    return record.rule.linear is not None and len(record.people.source.schema.features) > 1


def _axes(plane: Plane, record: Round, arrival: Matrix, end: Matrix) -> Axes:
    across, up = plane.titles(record)
    points = np.vstack([arrival, end])
    if isinstance(plane, ScorePlane) and (near := near_threshold(arrival[:, 1], end[:, 1])):
        points = np.array(near)
    if plane.real_against_reported:
        return axis(across, points), axis(up, points)
    return axis(across, points[:, 0]), axis(up, points[:, 1])


def _places(points: Matrix, axes: Axes) -> Matrix:
    low, high = (np.array([each[end] for each in axes]) for end in ("low", "high"))
    places = np.clip((points - low) / (high - low), -8, 8) * _RESOLUTION
    return np.rint(np.nan_to_num(places, nan=_UNSEEN))


def _arrows(record: Round, inks: dict[str, str]) -> dict[str, str]:
    kinds = (
        ("real change", inks["improve"], record.response.improved),
        ("fake", inks["fake"], record.response.faked),
    )
    return {title: colour for title, colour, lengths in kinds if lengths.any()}


def _packed(numbers: Column | Matrix) -> bytes:
    return numbers.astype("<i4").tobytes()


def _stages(run: Snapshot, colour: str, drawn: Column) -> list[dict[str, Any]]:
    record, totals = run.record, run.measures.overall
    late, outcomes = colouring(colour, run), by_outcome(record.first.people.qualified)
    early = outcomes if colour in ("action", "outcome") else late

    def total(*names: str) -> str:
        return f"{sum(totals[name].item() for name in names):,.0f}"

    def stage(title: str, caption: str, colours: Colouring, accepted: PerPerson | None) -> dict[str, Any]:
        return {
            "title": title,
            "caption": caption,
            "legend": colours.legend(),
            "first_is_background": colours.first_is_background,
            "codes": digits(colours.codes[drawn]),
            "accepted": None if accepted is None else digits(accepted[0, drawn]),
        }

    told = _TOLD[record.parameters.explanation]
    first = (
        f"It accepts {total('tp_before', 'fp_before')} of {total('tp', 'fp', 'fn', 'tn')} people, and {told}."
    )
    improve, fake = run.watched.ways[-1]
    moves = (
        f"In this round {total('movers')} move: {improve:,.0f} mostly improve and {fake:,.0f} mostly fake."
    )
    improved, faked = record.response.improved.sum(), record.response.faked.sum()
    if improved and faked:
        share = faked / (improved + faked)
        moves += f" Fakes cover {f'{share:.0%}' if share >= 0.01 else 'under 1%'} of the way."
    gamed = f"{total('gamed')} only" if totals["gamed"].any() else "none"
    judge = "The same rule now" if record.parameters.capacity is None else "Ranking them again, it"
    last = f"{judge} accepts {total('tp', 'fp')} people, {gamed} on a false report."
    return [
        stage("Train", _training(run), outcomes, None),
        stage("Classify", first, early, record.first.accepted),
        stage("Adapt", moves, outcomes if colour == "outcome" else late, record.first.accepted),
        stage("Reclassify", last, late, record.final.accepted),
    ]


def _whereabouts(person: int | None, point: Vector) -> str:
    if np.isnan(point).any():
        return f"Person {person} has an empty cell here, and so no dot."
    return f"Person {person} is beyond the axes, at {number(point[0])} across and {number(point[1])} up."


def _training(run: Snapshot) -> str:
    p = run.record.parameters
    if p.made_by.scorecard:
        return "The Institution uses a fixed scorecard."
    if run.record.rule.estimator is p.learner:
        return "The Institution uses your model as it is."
    if run.record.trained_in < run.round:
        return f"The Institution keeps the rule of round {run.record.trained_in}."
    return "The Institution fits a rule to what people report and how they turn out."


def _note(run: Snapshot, plane: Plane, person: int | None, hidden: int, *, bounded: bool) -> str:
    count, inputs = run.record.people.count, len(run.setup.source.schema.features)
    notes = []
    if count > DRAWN_PEOPLE:
        notes.append(f"Drawing a sample of {DRAWN_PEOPLE:,} of {count:,} people; the numbers count everyone.")
    if hidden:
        gaps = "" if run.record.people.arrivals.missing is None else " or with an empty cell"
        why = "Zoomed in on the threshold" if isinstance(plane, ScorePlane) else "Not drawn"
        notes.append(f"{why}: {hidden:,} beyond the axes{gaps}.")
    if isinstance(plane, FeaturePlane) and inputs > len({plane.across, plane.up}):
        whose = (
            "typical values" if person is None or plane.real_against_reported else f"person {person}'s values"
        )
        drawn = "The boundary is" if bounded else "No boundary can be drawn here"
        notes.append(f"{drawn} for {whose} of the other features.")
    if isinstance(plane, FeaturePlane) and run.record.rule.by_group:
        group = np.asarray(
            standing_in(run.record, None if plane.real_against_reported else person).group
        ).item()
        notes.append(f"Each group has its own threshold. The line is that of group {style.label(group)}.")
    p = run.record.parameters
    if p.capacity is not None:
        notes.append("The line is the cutoff that fills the places after people adapt.")
    if p.lottery:
        notes.append(
            "Each decision's threshold is drawn around the line, so a dot can lie on its wrong side."
        )
    if isinstance(plane, FeaturePlane) and run.record.people.switches is not None:
        curved = "" if run.record.rule.linear else ", and the boundary is for real ones"
        notes.append(f"A false category has no arrow here{curved}.")
    return " ".join(notes)
