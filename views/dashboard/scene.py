"""The people in the picture: their places and colours at a round's four stages."""

from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson
from gameable.core.beliefs.bias import REGIONS
from gameable.core.people.population import People
from gameable.core.rounds.record import Round
from gameable.core.streams import generator
from gameable.views import style
from gameable.views.dashboard.backdrop import Axes, axis, backdrop, digits, standing_in
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.slices import MOVE_KINDS, move_kinds, near_threshold, telling_features
from gameable.views.text import ROLE_TITLES, number

Colouring = tuple[Column, list[tuple[str, str]]]  # each person's code, and each code's title and colour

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


class View(NamedTuple):
    """The visitor's choices. What is unset, or does not suit the model, falls back on the most telling."""

    across: int | None = None
    up: int | None = None
    score: bool | None = None  # shows the distance past a linear rule's boundary, in place of features
    colour: str | None = None
    person: int | None = None

    def settled(self, record: Round) -> "View":
        features, colours = range(len(record.people.source.schema.names)), _colourings(record)
        across, up = self.across, self.up
        if across not in features or up not in features or across == up:
            telling = telling_features(record.people, record.rule)
            across, up = min(telling), max(telling)
        score = len(features) > _FEW_FEATURES if self.score is None else bool(self.score)
        colour = self.colour if self.colour in colours else colours[0]
        person = self.person if self.person in range(record.people.count) else None
        return View(across, up, score and _has_score(record), colour, person)

    @property
    def columns(self) -> list[int]:
        """The features on the axes. With one, or with none for the score, real is across and reported up."""
        return [] if self.score else list(dict.fromkeys([self.across or 0, self.up or 0]))


def scene(run: Snapshot, view: View) -> dict[str, Any]:
    """`view` must be settled."""
    record, drawn, columns = run.record, drawn_people(run, view.person), view.columns

    def points(people: People, real: PerFeature, reported: PerFeature) -> Matrix:
        if view.score and (rule := record.rule.linear):
            scores = [rule.score_of(people, features)[0] for features in (real, reported)]
            return np.column_stack(scores) / (rule.steepness.item() or 1.0)
        across = people.values(real if len(columns) == 1 else reported)[0, :, view.across]
        return np.column_stack([across, people.values(reported)[0, :, view.up]])

    before, after = record.first.people.only(drawn), record.people.only(drawn)
    start, end = (points(each, each.real, each.reported) for each in (before, after))
    # The first leg is the real change alone, even where it starts from an earlier false report.
    was, now = (points(each, each.real, each.real) for each in (before, after))
    turn = start + np.nan_to_num(now - was)
    unplaced = np.isnan(start + end).any(axis=1)  # a blank has no place to come from or go to
    start[unplaced] = turn[unplaced] = end[unplaced]
    names = list(map(style.label, record.people.source.schema.names))
    arrival = points(after, after.arrivals.start, after.arrivals.start)
    axes = _axes([names[each] for each in columns], arrival, end)
    places = {"start": _places(start, axes), "turn": _places(turn, axes), "end": _places(end, axes)}
    unseen = ((places["end"] < 0) | (places["end"] > _RESOLUTION)).any(axis=1)
    behind = backdrop(record, axes, columns, view.person, shade=view.colour == "region")
    inks = _ACTION_ARROWS if view.colour == "action" else _PLAIN_ARROWS
    legs = ("real change", "improve", record.response.improved), ("fake", "fake", record.response.faked)
    return {
        "round": run.round,
        "axes": axes,
        "resolution": _RESOLUTION,
        **{name: each.astype("<i4").tobytes() for name, each in {"people": drawn, **places}.items()},
        "stages": _stages(run, str(view.colour), drawn),
        "backdrop": behind,
        "inks": {**inks, "regions": list(style.REGION_COLOURS.values())},
        "arrows": {title: inks[leg] for title, leg, lengths in legs if lengths.any()},
        "note": _note(record, view, int(unseen.sum()), bounded=bool(behind["lines"])),
        "whereabouts": "".join(
            _whereabouts(view.person, *point) for point in end[unseen & (drawn == view.person)]
        ),
        "view": view._asdict(),
        "features": names,
        "colours": _colourings(record),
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


def _axes(features: list[str], arrival: Matrix, end: Matrix) -> Axes:
    points = np.vstack([arrival, end])
    if len(features) == 2:
        return list(map(axis, features, points.T))
    if features:
        return [axis(f"Real {features[0]}", points), axis(f"Reported {features[0]}", points)]
    span = np.array(near_threshold(arrival[:, 1], end[:, 1]) or points)
    return [axis("Real score (distance past the threshold)", span), axis("Reported score", span)]


def _places(points: Matrix, axes: Axes) -> Matrix:
    low, high = (np.array([each[end] for each in axes]) for end in ("low", "high"))
    places = np.clip((points - low) / (high - low), -8, 8) * _RESOLUTION
    return np.rint(np.nan_to_num(places, nan=_UNSEEN))


def _colourings(record: Round) -> list[str]:
    """Those on offer. The first is the most telling here."""
    p, source = record.parameters, record.people.source
    names = ["action", "outcome", "role"]
    if source.groups:
        names.insert(len(names) if source.schema.space.can_change else 0, "group")
    biased = p.has_role("perceiver") and record.message.shows_weights
    if biased and record.rule.linear is not None and len(source.schema.names) > 1:
        names.insert(0 if p.perceiver_share == 1 else len(names), "region")
    return names


def _colouring(name: str, run: Snapshot, people: People) -> Colouring:
    if name == "outcome":
        return people.qualified[0].astype(int), [("Not qualified", style.ORANGE), ("Qualified", style.BLUE)]
    if name == "role":
        roles = np.array([list(ROLE_TITLES).index(each.role) for each in run.setup.mix.classes])
        entries = [(title, style.ROLE_COLOURS[role]) for role, title in ROLE_TITLES.items()]
        return roles[run.record.kinds[0]], entries
    if name == "group" and people.arrivals.group is not None:
        labels = map(style.label, people.source.groups[:_COLOURED_GROUPS])
        entries = [*zip(labels, style.SERIES, strict=False), ("Other groups", style.SILVER)]
        return np.minimum(np.ravel(people.arrivals.group), _COLOURED_GROUPS), entries
    if name == "region":
        entries = [(f"{code}. {REGIONS[code].capitalize()}", style.REGION_COLOURS[code]) for code in REGIONS]
        entries[0] = "Unaffected by bias", style.SILVER
        return run.people["region"].to_numpy(dtype=int, na_value=0), entries
    return move_kinds(people), MOVE_KINDS


def _stages(run: Snapshot, colour: str, drawn: Column) -> list[dict[str, Any]]:
    record, totals = run.record, run.measures.overall
    outcomes, late = _colouring("outcome", run, record.first.people), _colouring(colour, run, record.people)
    early = outcomes if colour in ("action", "outcome") else late

    def total(*names: str) -> str:
        return f"{sum(totals[name].item() for name in names):,.0f}"

    def stage(title: str, caption: str, colouring: Colouring, accepted: PerPerson | None) -> dict[str, Any]:
        codes, entries = colouring
        counts = np.bincount(codes, minlength=len(entries)).tolist()  # of everyone, drawn or not
        return {
            "title": title,
            "caption": caption,
            "legend": [
                {"label": label, "colour": ink, "count": count}
                for (label, ink), count in zip(entries, counts, strict=True)
            ],
            "first_is_background": entries[0][1] == style.SILVER,
            "codes": digits(codes[drawn]),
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
        stage("Train", _training(record), outcomes, None),
        stage("Classify", first, early, record.first.accepted),
        stage("Adapt", moves, outcomes if colour == "outcome" else late, record.first.accepted),
        stage("Reclassify", last, late, record.final.accepted),
    ]


def _whereabouts(person: int | None, across: float, up: float) -> str:
    if np.isnan(across + up):
        return f"Person {person} has an empty cell here, and so no dot."
    return f"Person {person} is beyond the axes, at {number(across)} across and {number(up)} up."


def _training(record: Round) -> str:
    if record.parameters.made_by.scorecard:
        return "The Institution uses a fixed scorecard."
    if record.rule.deciding_estimator is record.parameters.learner:
        return "The Institution uses your model as it is."
    if record.trained_in < record.number:
        return f"The Institution keeps the rule of round {record.trained_in}."
    return "The Institution fits a rule to what people report and how they turn out."


def _note(record: Round, view: View, hidden: int, *, bounded: bool) -> str:
    people, p, notes = record.people, record.parameters, []
    person = view.person if len(view.columns) == 2 else None  # whose other features the boundary is for
    if people.count > DRAWN_PEOPLE:
        notes.append(
            f"Drawing a sample of {DRAWN_PEOPLE:,} of {people.count:,} people; the numbers count everyone."
        )
    if hidden:
        gaps = "" if people.arrivals.missing is None else " or with an empty cell"
        why = "Zoomed in on the threshold" if view.score else "Not drawn"
        notes.append(f"{why}: {hidden:,} beyond the axes{gaps}.")
    if not view.score and len(people.source.schema.features) > len(view.columns):
        whose = "typical values" if person is None else f"person {person}'s values"
        drawn = "The boundary is" if bounded else "No boundary can be drawn here"
        notes.append(f"{drawn} for {whose} of the other features.")
    if not view.score and record.rule.by_group:
        group = np.asarray(standing_in(record, person).group).item()
        notes.append(f"Each group has its own threshold. The line is that of group {style.label(group)}.")
    if p.capacity is not None:
        notes.append("The line is the cutoff that fills the places after people adapt.")
    if p.lottery:
        notes.append(
            "Each decision's threshold is drawn around the line, so a dot can lie on its wrong side."
        )
    if not view.score and people.switches is not None:
        curved = "" if record.rule.linear else ", and the boundary is for real ones"
        notes.append(f"A false category has no arrow here{curved}.")
    return " ".join(notes)
