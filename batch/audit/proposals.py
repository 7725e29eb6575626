"""The changes that an audit proposes: checking fields, declining a blank, and other cutoffs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.options import Proposal, added_checks, blended, break_even_price
from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import Comparison, Policy, departures
from gameable.batch.compare.search import PolicySearch, Row, check_lever, checking, stepped
from gameable.batch.exposure.exposure import Exposure
from gameable.batch.exposure.fields import same_field
from gameable.batch.exposure.search import FILL, WITHHOLD
from gameable.batch.intervals import UNKNOWN, ZERO, tabulated

MORE_NOISE = (0.1, 0.3)  # shares of the features' span, added to the audited value
MOST_FIELDS = 8  # the most faked are tried
_LEVERS = ["feedback_noise", "threshold_shift"]
_OF_CHECKS = [
    *("fakers", "rate", "price", *ZERO.columns("gain"), *ZERO.columns("gross_gain")),
    *("break_even_price", "trial_rate"),
]


def closing_doors(found: Exposure) -> Iterator[Proposal]:
    """Verify the field that keeps out most, or the one that pays soonest; or decline the chief blank."""
    space, fields = found.setup.source.schema.space, found.fields
    fields = fields[fields.if_verified < found.at()["admitted"]]
    priced = fields[fields.break_even_share.between(0, 1, "right")].sort_values("break_even_share")
    for name in dict.fromkeys([*fields.feature[:1], *priced.feature[:1]]):
        if space.features[name].check_rate < 1:
            policy = checking(dict.fromkeys(same_field(name, space), 1.0))
            yield Proposal("verify_all", departures(found.setup, policy), (name,))
    blanks = [name for kind in (WITHHOLD, FILL) for name in found.doors.feature[found.doors.switch == kind]]
    knockouts = found.setup.parameters.knockouts or []
    for name in [each for each in blanks if "`" not in str(each)][:1]:
        if not any(each.sign == "blank" and name in each.reads for each in space.knockouts):
            yield Proposal("blank", {"knockouts": [*knockouts, f"`{name}` is blank"]}, (name,))


def spot_checks(trials: Trials, moves: pd.DataFrame) -> tuple[pd.DataFrame, list[Proposal]]:
    """Each field checked alone, and the best plan that checks more. `moves` is the `features_table`."""
    setup, schema = trials.setup, trials.setup.source.schema
    fakers = moves[moves.feature.isin(schema.space.fakeable_inputs)].set_index("feature").fakers
    wanted = [name for name, count in fakers.items() if count or schema.features[name].check_cost]
    fields = [name for name in schema.space.fakeable_inputs if name in wanted[:MOST_FIELDS]]
    search = _search(trials.search, list(map(check_lever, fields)), responding=1.0)
    rates, rows = search.each_checked_alone(fields), []
    for name, count in fakers.items():
        row = {"feature": name, "fakers": count, "price": schema.features[name].check_cost or np.nan}
        rows.append(row if name in wanted[MOST_FIELDS:] else row | _alone(search, name, rates.get(name)))
    table = tabulated(rows).reindex(columns=["feature", *_OF_CHECKS]).astype(dict.fromkeys(_OF_CHECKS, float))
    order = table.gain.fillna(table.gross_gain).sort_values(ascending=False, kind="stable").index
    table = table.loc[order].reset_index(drop=True)
    for plan in search.best_checks(fields) if fakers.any() else ():
        if checked := tuple(name for name, rise in added_checks(setup, plan).items() if rise > 0):
            return table, [Proposal("verify", departures(setup, plan), checked)]
    return table, []


def _alone(search: PolicySearch, name: Any, trial_rate: float | None) -> dict[str, Any]:
    """`trial_rate` is the best rate above the audited one, and `rate` stays as audited unless that gains."""
    feature = search.setup.source.schema.features[name]
    found = search.row(checking({name: trial_rate})) if trial_rate else {"gain": ZERO, "gross_gain": ZERO}
    rate, gain = (trial_rate, found["gain"]) if found["gain"].value > 0 else (feature.check_rate, ZERO)
    return {**found, "trial_rate": trial_rate, "rate": rate, "gain": gain if feature.check_cost else UNKNOWN}


def cutoffs(trials: Trials, responding: float, allow_misleading: bool) -> tuple[pd.DataFrame, list[Proposal]]:
    """The search's table, and the best cutoffs under stress, for today, and for the response in evidence."""
    setup, audited = trials.setup, trials.setup.parameters.feedback_noise
    noises = [audited]
    if not (trials.draws and "feedback_noise" in trials.draws.table):  # what was measured is no lever
        noises += [0.0, *(stepped(setup, share, audited) for share in MORE_NOISE if allow_misleading)]
    feedback: list[Policy] = [{"feedback_noise": each} for each in noises]
    stress, today = _search(trials.search, _LEVERS, 1.0), _search(trials.today, _LEVERS, 0.0)
    searched = [
        ("policy", stress, stress.best_threshold(feedback)),
        ("cutoff", today, today.best_threshold([{}])),
    ]
    if 0 < responding < 1:
        partly = replace(stress, merit=partial(_merit, responding))
        searched.append(("cutoff", stress, partly.best_threshold(feedback, halvings=2)))
    gaining = [
        Proposal(kind, departures(setup, best))
        for kind, search, best in searched
        if search.row(best)["gain"].low > 0
    ]
    table = tabulated(stress.rows(stress.tried)).drop(columns="lends").sort_values(_LEVERS, ignore_index=True)
    return table, distinct(gaining)[::-1]


def distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Of those that change the same, the first."""
    changes = [each.changes for each in proposals]
    return [each for place, each in enumerate(proposals) if changes.index(each.changes) == place]


def _search(comparison: Comparison, levers: Sequence[str], responding: float) -> PolicySearch:
    judge = partial(map, partial(_judged, comparison))
    return PolicySearch(comparison.setup, levers, judge, partial(_merit, responding))


def _merit(responding: float, row: Row) -> tuple[float, ...]:
    """To lend to hardly anyone is no advice. Otherwise as in `optimize`: the gain, and then welfare."""
    gain = blended(row["gain_before"], row["gain"], responding)
    return row["lends"], gain.value, responding * row["welfare_change"].value


def _judged(comparison: Comparison, policy: Policy) -> Row:
    """`gain_before` is the gain if nobody responded, and `gross_gain` that before the price of checks."""
    setup, ledger = comparison.setup, comparison.ledger(policy)
    change = ledger - comparison.current
    row = {
        **policy,
        "approval_today": ledger.rate("accepted_before").value,
        "lends": ledger["accepted_before"].any() and not ledger.too_few("accepted_before"),
        "gain": change.total("institution_utility"),
        "welfare_change": change.total("welfare"),
        "gain_before": change.total("institution_utility_before"),
    }
    if added := added_checks(setup, policy):
        price = sum(rise * setup.source.schema.features[name].check_cost for name, rise in added.items())
        row["gross_gain"] = gross = change.total(change["institution_utility"] + price * ledger["passed"])
        row["break_even_price"] = break_even_price(gross.value, sum(added.values()), ledger)
    return row
