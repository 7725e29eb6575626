"""Which fields are worth checking, how often, and at what price."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.audit.calibrated import total
from gameable.batch.audit.policy import Option, as_good_as_best, break_even, confirmed
from gameable.batch.audit.trials import Changes, Trials
from gameable.batch.intervals import Estimate
from gameable.core.features import Feature
from gameable.core.moves.costs import Costs

MOST_FIELDS = 8  # the most faked are tried
_PRICED_RATES = (0.25, 0.5, 1.0)  # shares of the rate that deters
_PLAN_SIZES = (1, 3, MOST_FIELDS)
_UNKNOWN, _NONE = Estimate(np.nan, np.nan, np.nan), Estimate(0.0, 0.0, 0.0)
_COLUMNS = [
    *("feature", "fakers", "rate", "price", *_NONE.columns("gain"), *_NONE.columns("gross_gain")),
    *("break_even_price", "trial_rate"),
]


def checks_table(trials: Trials, features: pd.DataFrame) -> pd.DataFrame:
    """A row for each field that can be faked, checked alone, against the audited checks.

    `gain` is net of the `price`, and empty where none is stated; `gross_gain` is before it. `rate` stays as
    audited where no higher one gains. `gross_gain` and `break_even_price` are at `trial_rate`, the best of
    the higher ones. A field that is faked but past `MOST_FIELDS` has no figures.
    """
    schema, rows = trials.setup.source.schema, []
    listed = features[features.feature.isin(schema.space.fakeable_inputs)]
    for place, (name, fakers) in enumerate(zip(listed.feature, listed.fakers, strict=True)):
        feature = schema.features[name]
        row = {"feature": name, "fakers": fakers, "price": feature.check_cost or np.nan}
        rates = _rates(trials, feature) if fakers else []
        if rates and place >= MOST_FIELDS:
            rows.append(row)
            continue
        tried = [_tried(trials, {name: rate}) | {"trial_rate": rate} for rate in rates]
        best = max(tried, key=lambda each: each["gain"], default=_NONE.columns("gross_gain") | {"gain": 0.0})
        pays = best["gain"] > 0
        net = (
            _UNKNOWN if not feature.check_cost else Estimate.read(pd.Series(best), "gain") if pays else _NONE
        )
        rows.append(
            row | best | net.columns("gain") | {"rate": best["trial_rate"] if pays else feature.check_rate}
        )
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[1:], float))
    order = table.gain.fillna(table.gross_gain).sort_values(ascending=False, kind="stable").index
    return table.loc[order].reset_index(drop=True)


def plan_option(checks: pd.DataFrame, trials: Trials) -> Option | None:
    """The best few fields checked together, as a faker who meets one check turns to another field."""
    tried, features = checks.dropna(subset="trial_rate"), trials.setup.source.schema.features
    if tried.empty:
        return None
    rates = list(zip(tried.feature, tried.trial_rate, strict=True))
    plans = [dict(rates[:size]) for size in sorted({min(size, len(rates)) for size in _PLAN_SIZES})]
    results = pd.DataFrame([_tried(trials, each) for each in plans])
    near = as_good_as_best(results, "gain")
    plan = plans[int(results.gain.idxmax() if near.empty else near.index[0])]
    option, change = confirmed(trials, "verify", _changes(plan))
    unpriced = sum(
        rate - features[name].check_rate for name, rate in plan.items() if not features[name].check_cost
    )
    price = break_even(option.gain, unpriced, trials.ledger({}, fresh=True) + change, trials.people)
    return replace(option, verified=tuple(plan), unpriced_rate=unpriced, break_even_price=price)


def _rates(trials: Trials, feature: Feature) -> list[float]:
    """Up to the least whole percentage at which no lie pays anyone. A higher one would only cost more."""
    costs = [Costs.of(each) for each in trials.setup.parameters.variants()]
    risk = max(float(each.benefit / ((each.benefit + each.penalty) or 1)) for each in costs)
    if not feature.catch_rate:
        return []
    shares = _PRICED_RATES if feature.check_cost else (1.0,)
    rates = {math.ceil(100 * share * min(risk / feature.catch_rate, 1)) / 100 for share in shares}
    return sorted(rate for rate in rates if rate > feature.check_rate)


def _changes(rates: Mapping[Any, float]) -> Changes:
    return {f"features.{name}.check_rate": float(rate) for name, rate in rates.items()}


def _tried(trials: Trials, rates: Mapping[Any, float]) -> dict[str, float]:
    features, ledger = trials.setup.source.schema.features, trials.ledger(_changes(rates))
    added = {name: rate - features[name].check_rate for name, rate in rates.items()}
    net = ledger.institution_utility - trials.ledger({}).institution_utility
    paid = ledger.passed * sum(rate * features[name].check_cost for name, rate in added.items())
    gross = total(net + paid, trials.people)
    price = break_even(gross, sum(added.values()), ledger, trials.people)
    return (
        total(net, trials.people).columns("gain") | gross.columns("gross_gain") | {"break_even_price": price}
    )
