"""Which fields are worth checking, how often, and at what price."""

from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.options import added_checks, break_even_price
from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import Comparison, Policy
from gameable.batch.compare.search import PolicySearch, Row, check_lever, checking
from gameable.batch.intervals import Estimate

MOST_FIELDS = 8  # the most faked are tried
_UNKNOWN, _NONE = Estimate(np.nan, np.nan, np.nan), Estimate(0.0, 0.0, 0.0)
_COLUMNS = [
    *("feature", "fakers", "rate", "price", *_NONE.columns("gain"), *_NONE.columns("gross_gain")),
    *("break_even_price", "trial_rate"),
]


def advised_checks(trials: Trials, moves: pd.DataFrame) -> tuple[pd.DataFrame, Policy | None]:
    """Each field checked alone, and the best plan of spot checks. `moves` is the `features_table`."""
    schema = trials.setup.source.schema
    listed = moves[moves.feature.isin(schema.space.fakeable_inputs)]
    fakers = dict(zip(listed.feature, listed.fakers, strict=True))
    wanted = [name for name, count in fakers.items() if count or schema.features[name].check_cost]
    fields = [name for name in schema.space.fakeable_inputs if name in wanted[:MOST_FIELDS]]
    judge = partial(map, partial(_judged, trials.search))
    search = PolicySearch(
        trials.setup, list(map(check_lever, fields)), judge, itemgetter("gain", "welfare_change")
    )
    alone, rows = search.each_checked_alone(fields), []
    for name, count in fakers.items():
        row = {"feature": name, "fakers": count, "price": schema.features[name].check_cost or np.nan}
        rows.append(row if name in wanted[MOST_FIELDS:] else row | _alone(search, name, alone.get(name)))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[1:], float))
    order = table.gain.fillna(table.gross_gain).sort_values(ascending=False, kind="stable").index
    plans = search.best_checks(fields) if any(fakers.values()) else []
    more = (each for each in plans if max(added_checks(trials.setup, each).values(), default=0) > 0)
    return table.loc[order].reset_index(drop=True), next(more, None)


def _alone(search: PolicySearch, name: Any, trial_rate: float | None) -> dict[str, float]:
    """`gain` is net of the price, and empty where none is stated; `gross_gain` is before it.

    `trial_rate` is the best rate above the audited one, and `rate` stays as audited unless that gains.
    """
    feature = search.setup.source.schema.features[name]
    found = _NONE.columns("gain") | _NONE.columns("gross_gain")
    if trial_rate is not None:
        found = {**search.rows([checking({name: trial_rate})])[0], "trial_rate": trial_rate}
    pays = found["gain"] > 0
    net = _UNKNOWN if not feature.check_cost else Estimate.read(found, "gain") if pays else _NONE
    return found | net.columns("gain") | {"rate": found["trial_rate"] if pays else feature.check_rate}


def _judged(comparison: Comparison, plan: Policy) -> Row:
    features, added = comparison.setup.source.schema.features, added_checks(comparison.setup, plan)
    ledger = comparison.ledger(plan)
    change = ledger - comparison.current
    paid = ledger["passed"] * sum(rise * features[name].check_cost for name, rise in added.items())
    gross = change.total(change["institution_utility"] + paid)
    return (
        change.total("institution_utility").columns("gain")
        | change.total("welfare").columns("welfare_change")
        | gross.columns("gross_gain")
        | {"break_even_price": break_even_price(gross, sum(added.values()), ledger)}
    )
