"""What-if runs that keep the audited rule and one set of people, and so differ only in what is asked."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.batch.audit.calibrated import DRAW, Draws
from gameable.batch.audit.ledger import Played, what_if
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.people.population import draw_seed
from gameable.core.streams import derived_seed, replicate_seed
from gameable.model.scenario import Setup

Changes = Mapping[str, Any]
Case = Callable[[Parameters], Changes]  # changes that depend on a group's, or a draw's, own parameters

# A run's time goes on those who may move. These sizes are fixed, so that an audit replays exactly.
_MOST_ACTORS = 1200
_ENOUGH_ACTORS = 600
_MOST_PEOPLE = 40_000
_MOST_WITH_DRAWS = 10_000  # a ledger then holds each person once for each draw
_FEWEST_PEOPLE = 2000
_FEWEST_WHEN_SLOW = 500
_COARSE_STEP = 0.002
_MOST_REPLICATES = 3
FRESH_SEEDS = 3


class Trials:
    """`people` is the audited number, to which totals are scaled; `size` is the number who take part."""

    def __init__(
        self, setup: Setup, audited: Played, on_run: Callable[[], None], draws: Draws | None = None
    ) -> None:
        p, seed, work = setup.parameters, audited.result.seed, _work_per_person(audited)
        self.people = len(audited.ledger)
        self.size = _sample_size(setup, work, _MOST_WITH_DRAWS if draws else _MOST_PEOPLE)
        replicates = int(np.clip(np.ceil(_ENOUGH_ACTORS / (work * self.size)), 1, _MOST_REPLICATES))
        self.seeds = [replicate_seed(seed, each) for each in range(1 if draws else replicates)]
        self.fresh_seeds = [derived_seed(seed, f"audit/{each}") for each in range(FRESH_SEEDS)]
        sample = {"n_people": self.size, "population_seed": draw_seed(setup.source, p, seed) % 2**32}
        if p.capacity:
            sample["capacity"] = p.with_people(self.size).capacity or 1
        self.setup = _with_audited_rule(setup.varied({**sample, "track_people": False}), audited)
        self.unseen = _unseen(self.setup, audited)
        self.plays_whole = self.people <= _MOST_PEOPLE
        self.audited, self._on_run = audited, on_run
        self._whole = _with_audited_rule(setup.varied({"track_people": False}), audited)
        self._current: dict[bool, pd.DataFrame] = {}
        self.draws = draws
        self._draw: Changes = {}

    def ledger(self, changes: Changes, *, fresh: bool = False, case: Case | None = None) -> pd.DataFrame:
        """Each person's mean over the usual seeds, or over `fresh` ones that no choice was based on.

        With a calibration it holds each person once for each draw instead. `changes` go over the `case`.
        """
        if self._alters({**(self.for_each_group(case) if case else {}), **changes}):
            ledger = self._played(changes, fresh, case)
        elif (ledger := self._current.get(fresh)) is None:
            ledger = self._current[fresh] = self._played({}, fresh, None)
        self._on_run()
        return ledger

    def whole(self, changes: Changes) -> pd.DataFrame:
        """The audited run itself with `changes`, to be set beside it. Of very many people, a sample."""
        if self.plays_whole:
            return self.everyone(changes)
        if not self.draws:
            return self.ledger(changes)
        self._on_run()
        return self._mean(_varied(self.setup, self._draw), changes, self.seeds)

    def everyone(self, changes: Changes) -> pd.DataFrame:
        """The audited run itself with `changes`, however many people it has."""
        self._on_run()
        if not (self._draw or self._alters(changes)):
            return self.audited.ledger
        return what_if(_varied(self._whole, self._draw).varied(changes), self.audited.result.seed)

    def at(self, draw: Changes) -> Self:
        """These trials with `whole` and `everyone` played at one draw, in place of the medians."""
        other = copy(self)
        other._draw = draw
        return other

    def is_drawn(self, name: str) -> bool:
        return self.draws is not None and name in self.draws.table and name not in self.draws.held

    def for_each_group(self, changes_of: Case, setup: Setup | None = None) -> Changes:
        """Changes that reach the groups with parameters of their own too."""
        p = (setup or _varied(self.setup, self._draw)).parameters
        common, groups = changes_of(p), {}
        for group, overrides in (p.groups or {}).items():
            own = changes_of(p.for_group(group))
            groups[group] = overrides | {
                name: value for name, value in own.items() if name in overrides or value != common[name]
            }
        return {**common, "groups": groups} if groups else common

    @property
    def span(self) -> float:
        """A round number for the spread of the features that move: 1 when they are standardized."""
        schema = self.setup.source.schema
        moves = schema.space.movable
        spreads = schema.spread / schema.unit
        return float(f"{np.median(spreads[moves] if moves.any() else spreads):.1g}")

    def steps(self, shares: tuple[float, ...], start: float = 0.0) -> list[float]:
        """Distances from `start` that are these `shares` of the span."""
        return [float(f"{start + each * self.span:.6g}") if each else start for each in shares]

    def _alters(self, changes: Changes) -> bool:
        p = self.setup.parameters
        return any(name not in ABOUT or getattr(p, name) != value for name, value in changes.items())

    def _played(self, changes: Changes, fresh: bool, case: Case | None) -> pd.DataFrame:
        seeds = self.fresh_seeds if fresh else self.seeds
        # To ask for the audited value of a drawn parameter is to ask for its draws.
        own = {
            name: each
            for name, each in changes.items()
            if not self.is_drawn(name) or self._alters({name: each})
        }

        def under(setup: Setup, seeds: list[int]) -> pd.DataFrame:
            return self._mean(setup, {**(self.for_each_group(case, setup) if case else {}), **own}, seeds)

        if not self.draws:
            return under(self.setup, seeds)
        ledgers = [under(_varied(self.setup, draw), seeds[:1]) for draw in self.draws.played(fresh=fresh)]
        return pd.concat(ledgers, keys=range(len(ledgers)), names=[DRAW])

    def _mean(self, setup: Setup, changes: Changes, seeds: list[int]) -> pd.DataFrame:
        setup = _varied(setup, changes)
        ledger: pd.DataFrame = sum(what_if(setup, seed) for seed in seeds) / len(seeds)
        return ledger if self.unseen is None else ledger[self.unseen]


def _varied(setup: Setup, changes: Changes) -> Setup:
    if any(name.startswith("features.") for name in changes):
        # Not inferred all over again, nor searched for guesses, which no trial reports.
        changes = {"features": setup.parameters.features, "guessed": [], **changes}
    return setup.varied(changes)


def _work_per_person(audited: Played) -> float:
    """A run's work, in units of one person who may act. Coarse whole steps need a search, which is dearer."""
    ledger, people = audited.ledger, audited.result.model.history.latest.people
    actors = int(((ledger.accepted_before == 0) | (ledger.movers > 0)).sum())
    coarse = people.source.schema.space.step > _COARSE_STEP
    searched = np.count_nonzero((people.reported != people.arrivals.start)[..., coarse])
    work = max(actors, 1) + 3 * searched * max(len(coarse) / 20, 1)
    return work * audited.result.parameters.rounds / len(ledger)


def _sample_size(setup: Setup, work: float, most: int) -> int:
    p = setup.parameters
    people = int(p.n_people or 0)
    if not isinstance(p.network, str | None):
        return people  # the user's graph has a node for each
    # A small sample says little, so it is worth ten times the usual time to avoid one.
    fewest = min(_FEWEST_PEOPLE, max(round(10 * _MOST_ACTORS / work, -2), _FEWEST_WHEN_SLOW))
    affordable = int(np.clip(round(_MOST_ACTORS / work, -3), fewest, most))
    if setup.source.table is None and people < _ENOUGH_ACTORS:
        return _FEWEST_PEOPLE  # a preset can supply more people than were audited
    return min(affordable, people)


def _unseen(setup: Setup, audited: Played) -> np.ndarray | None:
    """With `holdout`, those of a trial's people whom the rule was not fitted to. Only they are counted."""
    p = setup.parameters
    if not p.holdout or setup.source.table is None or p.retrains or p.turnover:
        return None
    audited_rows = np.asarray(audited.result.model.history.latest.people.arrivals.rows)[0]
    rows = np.asarray(setup.source.draw(draw_seed(setup.source, p, 0), int(p.n_people or 0)).rows)[0]
    unseen = ~np.isin(rows, audited_rows[audited.ledger.held_out == 0])
    return unseen if unseen.sum() > 1 else None


def _with_audited_rule(setup: Setup, audited: Played) -> Setup:
    p = setup.parameters
    if not p.anticipates or p.retrains:
        return setup.with_rule(audited.learned)
    # The rule under audit is the one that anticipation arrived at, so it must not be tuned again.
    untuned = {"anticipate": "none"} | ({"learner": "logistic"} if p.learner == "optimal" else {})
    return setup.varied(untuned).with_rule(audited.published.shifted(-p.threshold_shift))
