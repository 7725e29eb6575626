"""What an audit measures: the audited run, and its what-if tables."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import pandas as pd

from gameable.batch.audit import policy, tables
from gameable.batch.audit.ledger import Cutoff, cutoff_at, play
from gameable.batch.audit.policy import Option
from gameable.batch.audit.trials import Trials
from gameable.batch.intervals import Estimate
from gameable.batch.run import Run
from gameable.core.rules import Rule
from gameable.model.scenario import Setup

TABLES = {
    "outcomes": "Decisions and utility before and after people respond, and the change",
    "responses": "How many people move, fake and are gamed in",
    "features": "The moves on each feature, in its own units",
    "groups": "Rates by group; only where there are groups",
    "map": "The effects of each pair of feedback noise and detection",
    "behaviours": "The effects with rational, imitating and biased people",
    "search": "Each candidate policy's gain",
    "options": "The chosen policy and better checks, on fresh seeds; only where there are any",
    "costs": "The effects, and the recommended policy's gain, with each cost halved and doubled",
    "reach": "The assumed costs in each feature's own units",
}
_MOST_STEPS = (
    2
    + len(tables.MAP_NOISES) * len(tables.MAP_DETECTIONS)
    + len(tables.BEHAVIOURS)
    + len(policy.MORE_NOISE) * len(policy.SHIFTS)
    + 2 * (policy.MOST_OPTIONS + tables.COST_CASES)
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Counts are of the audited people. What-if tables come from `trial_people` and are scaled to them."""

    result: Run  # the audited run
    first_rule: Rule  # as published in round 1
    tables: dict[str, pd.DataFrame]  # as in `TABLES`; `X_low` and `X_high` bound the 95% interval of `X`
    options: list[Option]
    cutoff: Cutoff | None  # where the candidate policy moves the boundary to
    trial_people: int
    trial_runs: int  # per setting
    out_of_sample: bool  # the `trial_people` are all held out

    @property
    def people(self) -> int:
        return int(self.result.parameters.n_people or 0)

    @property
    def candidate(self) -> Option | None:
        """The policy that won the search, whether or not fresh seeds confirmed it."""
        return next((each for each in self.options if each.kind == "policy"), None)

    @property
    def recommended(self) -> Option | None:
        return self.candidate if self.candidate and self.candidate.gain.sign > 0 else None

    def outcome(self, measure: str, when: str) -> Estimate:
        """A cell of the `outcomes` table. `when` is `before`, `after` or `change`."""
        return Estimate.read(self.tables["outcomes"].set_index("measure").loc[measure], when)

    def response(self, measure: str) -> Estimate:
        return Estimate.read(self.tables["responses"].set_index("measure").loc[measure], "people")


def run_audit(setup: Setup, seed: int, *, progress: Callable[[int, int], None] | None = None) -> Evidence:
    """`progress(done, total)` is called after each setting, and an exception from it stops the audit."""
    report, steps = progress or (lambda done, total: None), count(1)
    report(0, _MOST_STEPS)
    audited = play(setup, seed)
    trials = Trials(setup, audited, lambda: report(next(steps), _MOST_STEPS))
    found = {
        "outcomes": tables.outcomes_table(audited.ledger),
        "responses": tables.responses_table(audited.ledger),
        "features": tables.features_table(audited),
        "groups": tables.groups_table(audited),
        "reach": tables.reach_table(audited),
        "map": tables.map_table(trials),
        "behaviours": tables.behaviours_table(trials),
        "search": policy.search_table(trials),
    }
    chosen = policy.chosen_policy(found["search"], trials)
    options = policy.confirmed_options(trials, chosen, found["features"])
    found["options"] = policy.options_table(options)
    confirmed = chosen if chosen and options[0].gain.sign > 0 else None
    found["costs"] = tables.costs_table(trials, confirmed)
    shift = (chosen or {}).get("threshold_shift")
    cutoff = None if shift is None else cutoff_at(audited, shift)
    report(_MOST_STEPS, _MOST_STEPS)
    ordered = {name: found[name] for name in TABLES}
    counted = trials.size if trials.unseen is None else int(trials.unseen.sum())
    return Evidence(
        audited.result,
        audited.published,
        ordered,
        options,
        cutoff,
        trial_people=counted,
        trial_runs=len(trials.seeds),
        out_of_sample=trials.unseen is not None,
    )
