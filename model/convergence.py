"""Following the rule by what it does to a fixed sample, and whether it settles, cycles or drifts."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature
from gameable.core.norms import L2
from gameable.core.people.population import People
from gameable.core.rules.rule import Rule
from gameable.core.streams import generator

# A change this small is none: a share of the features' spread, or of the decisions.
NEGLIGIBLE = 0.005
_FEWEST_RETRAININGS = 6  # to tell a trend or a period from chance
_STRAIGHT = 0.7  # of the way travelled, the share that a steady drift gains
_BEYOND_CHANCE = 3.0
_FEWEST_AMID_NOISE = 12  # to say that there is neither

Verdict = Literal["fixed", "settles", "cycles", "drifts", "unclear"]

_SAMPLE = 1000
_KEPT = 64
_OUTLIER = 10.0  # in spreads from the boundary; one wild value would magnify every tilt


@dataclass(frozen=True)
class Course:
    """What became of the rule over the rounds. ``str(course)`` is its sentence.

    Attributes
    ----------
    verdict : {"fixed", "settles", "cycles", "drifts", "unclear"}
        "fixed" means that the rule was never retrained, and "unclear" that the run cannot tell.
    sentence : str
        The verdict in words, with the size of the change.
    period : int or None
        The length of a cycle, in rounds. None for any other verdict.
    """

    verdict: Verdict
    sentence: str
    period: int | None = None

    def __str__(self) -> str:
        return self.sentence


FIXED = Course("fixed", "The rule is not retrained, so it stays as it was.")


@dataclass(frozen=True)
class Track:
    """Rules as rows: for each person of a fixed sample, their distance to the boundary or their decision."""

    recent: Matrix  # the latest rules, one after the other
    spaced: Matrix  # every `stride`-th rule, from the first
    stride: int
    retrainings: int
    by_decisions: bool

    def in_words(self, change: float | np.ndarray) -> str:
        whole = "a fixed sample's decisions" if self.by_decisions else "the features' spread"
        return f"{change:.1%} of {whole}"


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(one - other).mean(axis=-1)


def judge(track: Track, *, every: int = 1, turnover: float = 0.0, sampling_error: float = 0.0) -> Course:
    """`sampling_error` is the most by which fits to two samples of one population plausibly differ."""
    count = track.retrainings
    if not count:
        return FIXED
    travelled = track.in_words(distance(track.spaced[0], track.recent[-1]))
    if cycle := _cycle(track.recent[-max(5, count * 2 // 3 + 1) :], sampling_error):
        period, swing = cycle[0] * every, track.in_words(cycle[1])
        sentence = f"The rule cycles: it comes back every {period} rounds, and swings by {swing}."
        return Course("cycles", sentence, period)
    late = [*track.spaced[-max(2, len(track.spaced) // 3 + 1) :], *track.recent[-2:]]
    # One quiet step among newcomers may be luck.
    enough = count >= (_FEWEST_RETRAININGS if turnover else 2)
    if enough and _diameter(late) <= NEGLIGIBLE:
        if _diameter(track.spaced) <= NEGLIGIBLE:
            return Course("settles", "The rule is settled from the start: retraining hardly changes it.")
        return Course("settles", f"The rule settles, {travelled} away from where it began.")
    if count < _FEWEST_RETRAININGS:
        few = f"{count} retrainings are" if count > 1 else "one retraining is"
        return Course(
            "unclear",
            f"The rule changed by {travelled}, but {few} too few to tell whether it settles, cycles or "
            f"drifts. Play enough rounds for {_FEWEST_RETRAININGS} or more.",
        )
    return _unsettled(track, (1 - turnover) ** (every * track.stride) if turnover else None, sampling_error)


def _unsettled(track: Track, staying: float | None, sampling_error: float) -> Course:
    """`staying` is the share of people whom one rule of `spaced` shares with the next, under turnover."""
    size, half = track.in_words, track.spaced[(len(track.spaced) - 1) // 2 :]
    steps = distance(half[1:], half[:-1])
    step, count = float(steps.mean()), len(steps)
    ends = max(1, count // 5)
    gain, span = float(distance(half[:ends].mean(axis=0), half[-ends:].mean(axis=0))), count + 1 - ends
    # Newcomers pull a fit about at random, and it remembers them for as long as they stay.
    memory = 1.0 if staying is None else sum(staying**lag for lag in range(span))
    by_chance = _BEYOND_CHANCE * step * np.sqrt(memory)
    steady = gain >= _STRAIGHT * step * span
    if gain > NEGLIGIBLE and (gain > by_chance or (steady and (staying is None or gain > sampling_error))):
        slows = (np.diff(steps) < 0).all() and steps[-1] < steps[0] / 2
        slowing, whole = ", though ever more slowly" if slows else "", size(distance(half[0], half[-1]))
        return Course("drifts", f"The rule drifts{slowing}: it changed by {whole} in the second half alone.")
    if steady and staying is not None:
        return Course(
            "unclear",
            f"The rule changed by {size(gain)} in the second half, which may be a drift or only the luck of "
            "who arrives. Play more rounds, or with more people.",
        )
    wobble = float(distance(half[:, None], half).sum() / (count * (count + 1)))
    if max(wobble, step) <= max(sampling_error, NEGLIGIBLE) and track.retrainings >= _FEWEST_AMID_NOISE:
        cause = "chance" if staying is None else "the luck of who arrives"
        return Course(
            "settles",
            f"The rule settles, apart from noise: it varies by about {size(wobble)}, with no trend or period "
            f"that stands out from {cause}.",
        )
    return Course(
        "unclear",
        f"The rule still varies by about {size(wobble)}, with no clear trend or period. More rounds may show "
        "whether it settles.",
    )


def _cycle(rules: Matrix, sampling_error: float) -> tuple[int, float] | None:
    """The shortest period that the rules go through at least twice, and the largest swing within it."""
    swing = 0.0
    for lag in range(1, (len(rules) - 1) // 2 + 1):
        apart = distance(rules[lag:], rules[:-lag])
        allowed = _repeat_error(len(apart), beyond_noise=swing > sampling_error)
        repeats = apart.mean() <= allowed * swing or (lag == 2 and swing > sampling_error and _zigzags(rules))
        # A swing that dies down is settling.
        if swing > NEGLIGIBLE and repeats and _diameter(rules[-lag:]) > swing / 2:
            return lag, swing
        swing = max(swing, float(apart.mean()))
    return None


def _zigzags(rules: Matrix) -> bool:
    """Whether every step, of too many for chance, turns back on the one before."""
    steps, two_steps = distance(rules[1:], rules[:-1]), distance(rules[2:], rules[:-2])
    return len(two_steps) >= 10 and bool((two_steps < 0.99 * np.maximum(steps[1:], steps[:-1])).all())


def _repeat_error(pairs: int, *, beyond_noise: bool) -> float:
    """The share of the swing by which rules a period apart may differ, such that chance seldom passes."""
    if pairs < 4:
        return 0.01
    if pairs < 8:
        return 0.25 if beyond_noise else 0.01
    return 0.45 if beyond_noise else 0.25


def _diameter(rules: Sequence[Column] | Matrix) -> float:
    stacked = np.asarray(rules)
    return float(max(distance(stacked, rule).max() for rule in stacked))


class _Mark(NamedTuple):
    """What one rule does to the sample."""

    decisions: Column
    distances: Column | None  # to a linear boundary, in the features' spreads


class RuleTrail:
    """Keeps the latest rules and a thinning series of all, so that its size does not grow with the rounds."""

    change: float  # from the first rule to the latest

    def __init__(self, people: People, first: Rule) -> None:
        chosen = np.sort(generator(0, "trail").permutation(people.count)[:_SAMPLE])
        self._sample = People.arriving(people.source, people.arrivals.only(chosen))
        self._recent: deque[_Mark] = deque(maxlen=_KEPT)
        self._spaced: list[_Mark] = []
        self._stride, self._count = 1, 0
        self.add(first)

    def add(self, rule: Rule) -> None:
        sample = self._sample
        decisions = (rule.linear or rule).accepts(sample, sample.real)[0]
        mark = _Mark(decisions, boundary_distances(rule, sample, sample.real))
        self._recent.append(mark)
        if self._count % self._stride == 0:
            self._spaced.append(mark)
        if len(self._spaced) > _KEPT:
            self._spaced, self._stride = self._spaced[::2], 2 * self._stride
        self._count += 1
        ends = self._spaced[0], mark
        self.change = float(distance(*_rows(ends, by_decisions=_any_nonlinear(ends))))

    @property
    def track(self) -> Track:
        by_decisions = _any_nonlinear([*self._recent, *self._spaced])
        recent, spaced = (_rows(each, by_decisions=by_decisions) for each in (self._recent, self._spaced))
        return Track(recent, spaced, self._stride, self._count - 1, by_decisions)


def boundary_distances(rule: Rule, people: People, features: PerFeature) -> Column | None:
    """How far past a linear boundary each person is, in the features' spreads. None if there is no such."""
    if (linear := rule.linear) is None:
        return None
    schema = people.source.schema
    steepness = L2.length(linear.weights * schema.spread / schema.unit).item()
    return -linear.explain(people).shortfall(features)[0] / steepness if steepness else None


def _any_nonlinear(marks: Sequence[_Mark]) -> bool:
    return any(mark.distances is None for mark in marks)


def _rows(marks: Sequence[_Mark], *, by_decisions: bool) -> Matrix:
    if by_decisions:
        return np.array([mark.decisions for mark in marks], dtype=float)
    rows = np.array([mark.distances for mark in marks])
    return rows[:, np.abs(rows[0]) <= max(_OUTLIER, np.median(np.abs(rows[0])))]
