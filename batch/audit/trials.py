"""The audit's comparisons: how many people take part, with which seeds and draws, under the audited rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gameable.batch.audit.audited import AuditedRun
from gameable.batch.calibration.draws import Changes, Draws
from gameable.batch.compare.comparison import Comparison
from gameable.core.arrays import Column
from gameable.core.people.population import draw_seed
from gameable.core.streams import derived_seed, replicate_seed
from gameable.model.scenario import Setup

# A run's time goes on those who may move. These sizes are fixed, so that an audit replays exactly.
_MOST_ACTORS = 1200
_ENOUGH_ACTORS = 600
_MOST_PEOPLE = 40_000
_MOST_WITH_DRAWS = 10_000  # a ledger then holds each person once for each draw
_FEWEST_PEOPLE = 2000
_FEWEST_WHEN_SLOW = 500
_OWN_EXPLANATION = 4  # how much dearer a person is under a flexible model
_COARSE_STEP = 0.002
_MOST_REPLICATES = 3
SEARCHED_DRAWS, CONFIRMING_DRAWS = 10, 40
_NOBODY_RESPONDS = {"responsive_share": 0.0, "explanation": "none", "rounds": 1, "groups": None}


class Trials:
    """`search` and `fresh` play a sample of `size` people, and `fresh` has luck that no choice rests on.

    `whole` is the audited run itself, to be set beside it; of very many people, it is the sample too.
    `today` is everyone's application as it stands.
    """

    def __init__(
        self, setup: Setup, audited: AuditedRun, on_play: Callable[[], None], draws: Draws | None = None
    ) -> None:
        p, seed, work = setup.parameters, audited.result.seed, _work_per_person(audited)
        self.audited, self.draws = audited, draws
        # Under another sample or seed, a retrained rule would see the rows that were held out.
        as_audited = p.retrains and audited.unseen is not None and setup.source.table is not None
        most = _MOST_WITH_DRAWS if draws else _MOST_PEOPLE
        self.size = audited.ledger.rows if as_audited else _sample_size(setup, work, most)
        same_people = {"population_seed": draw_seed(setup.source, p, seed) % 2**32, "track_people": False}
        self.setup = _with_audited_rule(setup.varied({**self.sample_of(self.size), **same_people}), audited)
        self.unseen = _unseen(self.setup, audited)

        replicates = int(np.clip(np.ceil(_ENOUGH_ACTORS / (work * self.size)), 1, _MOST_REPLICATES))
        seeds = [replicate_seed(seed, each) for each in range(1 if draws else replicates)]
        fresh_seeds = [derived_seed(seed, f"audit/{each}") for each in range(len(seeds))]
        if as_audited:
            seeds = fresh_seeds = [seed]
        sample = Comparison(
            self.setup,
            seeds,
            audited.ledger.applicants,
            counted=self.unseen,
            with_outcomes=audited.with_outcomes,
            on_play=on_play,
        )
        self.search, self.fresh = sample, replace(sample, seeds=fresh_seeds)
        if draws:
            self.search = replace(sample, draws=_under_one_rule(draws, draws.first(SEARCHED_DRAWS)))
            self.fresh = replace(self.fresh, draws=_under_one_rule(draws, draws.last(CONFIRMING_DRAWS)))

        whole = _with_audited_rule(setup.varied({"track_people": False}), audited)
        self.everyone = replace(sample, setup=whole, seeds=[seed], counted=audited.unseen)
        self.everyone.current = audited.judged
        self.today = replace(self.everyone, setup=whole.varied(_NOBODY_RESPONDS))
        self.whole = self.everyone if audited.ledger.rows <= _MOST_PEOPLE else sample

    def sample_of(self, size: int) -> Changes:
        """So many of the people, with their share of any places. In a sample, each stands for one."""
        places, ledger = self.audited.setup.parameters.capacity, self.audited.ledger
        if places and size != ledger.rows:
            places = max(round(places * size / ledger.applicants), 1)
        return {"n_people": size, "capacity": places}


def _under_one_rule(draws: Draws, chosen: Sequence[Changes]) -> list[Changes]:
    """What defines the audited rule stays at its median."""
    held = draws.of_the_rule
    return [{name: value for name, value in draw.items() if name not in held} for draw in chosen]


def _work_per_person(audited: AuditedRun) -> float:
    """A run's work, in units of one person who may act. Coarse whole steps need a search, which is dearer."""
    ledger, people = audited.ledger, audited.last.people
    actors = int(((ledger["accepted_before"] == 0) | (ledger["movers"] > 0)).sum())
    coarse = people.source.schema.space.step > _COARSE_STEP
    searched = np.count_nonzero((people.reported != people.arrivals.start)[..., coarse])
    work = max(actors, 1) + 3 * searched * max(len(coarse) / 20, 1)
    if audited.published.flexible:
        work *= _OWN_EXPLANATION
    return work * audited.setup.parameters.rounds / ledger.rows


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


def _unseen(setup: Setup, audited: AuditedRun) -> Column | None:
    """With `holdout`, those of a trial's people whom the rule was not fitted to. Only they are counted."""
    p = setup.parameters
    if audited.unseen is None or setup.source.table is None:
        return None
    rows = np.asarray(setup.source.draw(draw_seed(setup.source, p, 0), int(p.n_people or 0)).rows)[0]
    unseen = ~np.isin(rows, audited.fitted_rows)
    return unseen if unseen.sum() > 1 else None


def _with_audited_rule(setup: Setup, audited: AuditedRun) -> Setup:
    p = setup.parameters
    if not p.anticipates or p.retrains:
        return setup.with_rule(audited.learned)
    # The rule under audit is the one that anticipation arrived at, so it must not be tuned again.
    untuned = {"anticipate": "none"} | ({"learner": "logistic"} if p.learner == "optimal" else {})
    return setup.varied(untuned).with_rule(audited.published.shifted(-p.threshold_shift))
