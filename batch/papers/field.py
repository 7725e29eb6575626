"""The results of `reproduce field`: running each one's script, and judging the table that it returns."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.intervals import mean
from gameable.batch.papers import Claim, verdict, verdict_above_zero
from gameable.core.errors import InputError
from gameable.model.sources import load_table

CLOSED_FORM, PUBLISHED, DIRECTION = "closed form", "published number", "published direction"
# Three to five standard errors of the shares, and of the burdens, at the scripts' own sizes.
_SHARE_ERROR, _BURDEN_ERROR = 0.01, 0.015
_PEERS_ERROR = 0.02  # the closed form is a limit
_ROUNDING = 1e-6
_POINTS_ERROR = 0.5  # of a credit score
_HOURS_ERROR, _NEAREST_HOUR = 0.1, 0.5

STUDY_GAMMA = 0.5  # the bias of the paper's Figure 1
# From the user study of Ebrahimi, Vaccaro and Naghizadeh (FAccT 2025). By the number of features, the
# participants and their mean hours in the familiar and in the unfamiliar context.
OBSERVED: dict[int, dict[int, tuple[float, ...]]] = {
    2: {24: (6.31, 3.69), 31: (5.74, 4.26)},
    4: {24: (4.06, 2.52, 1.73, 1.69), 32: (3.97, 2.59, 1.72, 1.72)},
}


def script(name: str) -> ModuleType:
    """The scripts import `gameable` as any user does, so nothing in the package imports them in turn."""
    return import_module(f"gameable.batch.papers.scenarios.{name}")


def read_credit_scores(data: str | Path | pd.DataFrame) -> pd.DataFrame:
    """The published table that `liu` can be given."""
    numbers = ["score", "percent_at_or_below", "percent_bad"]
    table, groups = load_table(data).frame, list(script("liu").PUBLISHED_SHARES)
    if missing := [name for name in ("group", *numbers) if name not in table]:
        raise InputError(
            f"The table for liu has no column {missing[0]!r}. It needs group, {', '.join(numbers)}."
        )
    table = table.loc[table.group.isin(groups), ["group", *numbers]]
    if table.group.nunique() < len(groups):
        raise InputError(f"The table for liu needs rows for the groups {' and '.join(groups)}.")
    table[numbers] = table[numbers].apply(pd.to_numeric, errors="coerce")
    if wrong := [name for name in numbers if not table[name].between(0, 100).all()]:
        raise InputError(f"In the table for liu, every {wrong[0]} must be a number from 0 to 100.")
    table = table.sort_values(["group", "score"])
    if (table.groupby("group").percent_at_or_below.diff() < 0).any():
        raise InputError("In the table for liu, percent_at_or_below must not fall as the score rises.")
    return table


def _matches(
    claim: str,
    what: str,
    measured: object,
    expected: object,
    error: float,
    *,
    provided: object = True,
    against: str = CLOSED_FORM,
) -> Claim:
    """Holds if every point is within `error`, and `provided` is true too. The worst point is reported."""
    got, wanted = (each.ravel() for each in np.broadcast_arrays(np.asarray(measured), np.asarray(expected)))
    worst = np.abs(got - wanted).argmax()
    which = f" at the worst of {len(got)} points" if len(got) > 1 else ""
    evidence = f"{what} {got[worst]:.4g} against {wanted[worst]:.4g}{which} ({against}, within {error:g})"
    holds = provided and abs(got[worst] - wanted[worst]) <= error
    return Claim(claim, verdict(holds), evidence, float(got[worst]), float(wanted[worst]), against)


def _column(claim: str, table: pd.DataFrame, name: str, error: float = _SHARE_ERROR, **options: Any) -> Claim:
    """The column `name` against the column `name_expected`, with the `options` of `_matches`."""
    return _matches(claim, name, table[name], table[f"{name}_expected"], error, **options)


def _rises(values: pd.Series) -> bool:
    return bool((np.diff(values) > 0).all())


def _hardt(table: pd.DataFrame) -> list[Claim]:
    naive, wary = (table[table.anticipate == each] for each in ("none", "rational"))
    return [
        _column("Gaming costs a naive threshold the square of people's reach in accuracy", naive, "accuracy"),
        _column("A threshold fitted for the response keeps the accuracy without gaming", wary, "accuracy"),
    ]


def _milli(table: pd.DataFrame) -> list[Claim]:
    gap = table.burden_b - table.burden_a
    table = table.assign(gap=gap, gap_expected=table.burden_b_expected - table.burden_a_expected)
    gains = "Accuracy rises as the threshold goes from the naive to the strategic one"
    costs = "The social burden rises with it"
    widens = "The disadvantaged group bears more of the burden, and the gap widens"
    return [
        _column(gains, table, "accuracy", provided=_rises(table.accuracy)),
        _column(costs, table, "burden", _BURDEN_ERROR, provided=_rises(table.burden)),
        _column(widens, table, "gap", _BURDEN_ERROR, provided=gap.min() > 0 and _rises(gap)),
    ]


def _perdomo(table: pd.DataFrame) -> list[Claim]:
    steps = table.assign(rate=table.distance / table.groupby("sensitivity").distance.shift()).dropna()
    claims = {
        "Below the critical sensitivity of 1, retraining nears the stable rule at the sensitivity's rate": (
            steps[steps.sensitivity < 1]
        ),
        "From the critical sensitivity up, it comes no nearer": steps[steps.sensitivity >= 1],
    }
    what = "ratio of successive distances"
    return [_matches(claim, what, part.rate, part.sensitivity, _ROUNDING) for claim, part in claims.items()]


def _braverman(table: pd.DataFrame) -> list[Claim]:
    fixed, drawn = table[table.lottery == 0], table[table.lottery > 0].dropna()
    better = not drawn.movers.any() and drawn.accuracy.min() > fixed.accuracy.max()
    return [
        _column("Where anyone can afford any report, no fixed threshold beats a coin", fixed, "accuracy"),
        _column("A wide enough lottery does, and nobody fakes", drawn, "accuracy", provided=better),
    ]


def _ghalme(table: pd.DataFrame) -> list[Claim]:
    table = table.assign(error_expected=table.error_limit)
    told, most = table[table.explanation == "weights"], table[table.peers == table.peers.max()]
    return [
        _column("A known rule built for gaming makes no error", told, "error", _ROUNDING),
        _column("Kept secret, it errs even when people see very many peers", most, "error", _PEERS_ERROR),
    ]


def _fonseca(table: pd.DataFrame) -> list[Claim]:
    return [
        _column("All who can afford the advice follow it, however few the places", table, "movers"),
        _column("The more who follow it, the smaller the share who get in", table, "reliability"),
    ]


def _miller(table: pd.DataFrame) -> list[Claim]:
    weighed = table[table.weight > 0]
    causal, blind = (weighed[weighed.follows == each].qualifying.to_numpy() for each in (True, False))
    more = "More become qualified than a model without causes says"
    return [
        _column("People allow for what improving a cause does to its signs", table, "movers"),
        _column(more, table, "qualifying", _SHARE_ERROR / 2, provided=(causal > blind).all()),
    ]


def _kleinberg(table: pd.DataFrame) -> list[Claim]:
    claim = "People study exactly when the test's weight is between 1/3 and 2/3"
    return [_column(claim, table, "study", _ROUNDING)]


def _liu(table: pd.DataFrame) -> list[Claim]:
    against = PUBLISHED if table.published.all() else CLOSED_FORM
    weaker = table[table.group == table.group.iloc[0]].set_index("policy")
    harms = "Of the three, demographic parity alone lowers the weaker group's mean score"
    alone = weaker.index[weaker.change < 0].tolist() == ["demographic_parity"]
    return [
        _column("Each policy accepts the expected share of each group", table, "accepted", against=against),
        _column(
            "Each changes the groups' mean scores as expected",
            table,
            "change",
            _POINTS_ERROR,
            against=against,
        ),
        _column(harms, weaker, "change", _POINTS_ERROR, provided=alone, against=against),
    ]


def hours_of(table: pd.DataFrame, features: int, gamma: float) -> list[float]:
    return table.hours[(table.features == features) & (table.gamma == gamma)].tolist()


def observed_hours(features: int) -> list[float]:
    """The mean over the participants of both contexts."""
    contexts = OBSERVED[features]
    return np.average(list(contexts.values()), axis=0, weights=list(contexts)).tolist()


def _study(table: pd.DataFrame) -> list[Claim]:
    def best(claim: str, hours: dict[float, tuple[int, ...]]) -> Claim:
        measured = [hours_of(table, len(each), gamma) for gamma, each in hours.items()]
        return _matches(claim, "hours", measured, list(hours.values()), _HOURS_ERROR)

    two = "Weights (0.78, 0.22) get (8, 2) hours, and (6, 4) once γ < 0.648"
    four = "Weights (0.6, 0.15, 0.15, 0.1) get (8, 0, 0, 2) hours at γ = 0.56, and (6, 0, 0, 4) at 0.55"
    claims = [
        best(two, {1: (8, 2), 0.649: (8, 2), 0.647: (6, 4)}),
        best(four, {0.56: (8, 0, 0, 2), 0.55: (6, 0, 0, 4)}),
    ]
    for features in OBSERVED:
        claim = f"With {features} features, γ = {STUDY_GAMMA} gives the participants' mean hours"
        measured, observed = hours_of(table, features, STUDY_GAMMA), observed_hours(features)
        claims.append(_matches(claim, "hours", measured, observed, _NEAREST_HOUR, against=PUBLISHED))
    return claims


def _signed(claim: str, what: str, values: pd.Series, sign: int) -> Claim:
    found = mean(values.to_numpy())
    evidence = (
        f"{what} {found.value:+.3g}, 95% interval {found.low:+.3g} to {found.high:+.3g}, over {len(values)} "
        f"populations ({DIRECTION}: {'above' if sign > 0 else 'below'} 0)"
    )
    judged = verdict_above_zero(*sorted([sign * found.low, sign * found.high]))
    return Claim(claim, judged, evidence, found.value, 0.0, DIRECTION)


def _welfare(table: pd.DataFrame) -> list[Claim]:
    claims, change = [], "change for one person"
    for gamma, rows in table.groupby("gamma"):
        everyone = rows[(rows.firm == "unaware") & (rows.who == "everyone")]
        qualified = rows[(rows.firm == "aware") & (rows.who == "qualified")]
        unaware, aware = (f"At γ = {gamma:g}, if the firm {each}" for each in ("does not adapt", "adapts"))
        claims += [
            _signed(f"{unaware}, bias lowers welfare", change, everyone.welfare, -1),
            _signed(
                f"{aware}, bias leaves some of the qualified better off", "share", qualified.better_off, 1
            ),
            _signed(f"{aware}, bias raises the mean welfare of the qualified", change, qualified.welfare, 1),
        ]
    return claims


FIELD: dict[str, Callable[[pd.DataFrame], list[Claim]]] = {
    "hardt": _hardt,
    "milli": _milli,
    "perdomo": _perdomo,
    "braverman": _braverman,
    "ghalme": _ghalme,
    "fonseca": _fonseca,
    "miller": _miller,
    "kleinberg": _kleinberg,
    "liu": _liu,
    "study": _study,
    "welfare": _welfare,
}
