"""The results of `reproduce field`: running each one's script, and judging the table that it returns."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.intervals import mean
from gameable.batch.papers import FAILS, HOLDS, UNDECIDED, verdict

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


class Finding(NamedTuple):
    """A row of `Reproduction.claims`, less its figure."""

    claim: str
    verdict: str
    evidence: str
    measured: float
    expected: float
    against: str


def script(name: str) -> ModuleType:
    """The scripts import `gameable` as any user does, so nothing in the package imports them in turn."""
    return import_module(f"gameable.batch.papers.scenarios.{name}")


def field_claims(name: str, table: pd.DataFrame) -> pd.DataFrame:
    claims = pd.DataFrame(FIELD[name](table))
    claims.insert(0, "figure", name)
    return claims


def _matches(
    claim: str,
    what: str,
    measured: object,
    expected: object,
    error: float,
    *,
    provided: object = True,
    against: str = CLOSED_FORM,
) -> Finding:
    """Holds if every point is within `error`, and `provided` is true too. The worst point is reported."""
    got, wanted = (each.ravel() for each in np.broadcast_arrays(np.asarray(measured), np.asarray(expected)))
    worst = np.abs(got - wanted).argmax()
    which = f" at the worst of {len(got)} points" if len(got) > 1 else ""
    evidence = f"{what} {got[worst]:.4g} against {wanted[worst]:.4g}{which} ({against}, within {error:g})"
    holds = provided and abs(got[worst] - wanted[worst]) <= error
    return Finding(claim, verdict(holds), evidence, float(got[worst]), float(wanted[worst]), against)


def _column(
    claim: str, table: pd.DataFrame, name: str, error: float = _SHARE_ERROR, provided: object = True
) -> Finding:
    return _matches(claim, name, table[name], table[f"{name}_expected"], error, provided=provided)


def _rises(values: pd.Series) -> bool:
    return bool((np.diff(values) > 0).all())


def _hardt(table: pd.DataFrame) -> list[Finding]:
    naive, wary = (table[table.anticipate == each] for each in ("none", "rational"))
    return [
        _column("Gaming costs a naive threshold the square of people's reach in accuracy", naive, "accuracy"),
        _column("A threshold fitted for the response keeps the accuracy without gaming", wary, "accuracy"),
    ]


def _milli(table: pd.DataFrame) -> list[Finding]:
    gap, expected = table.burden_b - table.burden_a, table.burden_b_expected - table.burden_a_expected
    return [
        _column(
            "Accuracy rises as the threshold goes from the naive to the strategic one",
            table,
            "accuracy",
            provided=_rises(table.accuracy),
        ),
        _column("The social burden rises with it", table, "burden", _BURDEN_ERROR, _rises(table.burden)),
        _matches(
            "The disadvantaged group bears more of the burden, and the gap widens",
            "gap",
            gap,
            expected,
            _BURDEN_ERROR,
            provided=gap.min() > 0 and _rises(gap),
        ),
    ]


def _perdomo(table: pd.DataFrame) -> list[Finding]:
    steps = table.assign(rate=table.distance / table.groupby("sensitivity").distance.shift()).dropna()
    claims = {
        "Below the critical sensitivity of 1, retraining nears the stable rule at the sensitivity's rate": (
            steps[steps.sensitivity < 1]
        ),
        "From the critical sensitivity up, it comes no nearer": steps[steps.sensitivity >= 1],
    }
    what = "ratio of successive distances"
    return [_matches(claim, what, part.rate, part.sensitivity, _ROUNDING) for claim, part in claims.items()]


def _braverman(table: pd.DataFrame) -> list[Finding]:
    fixed, drawn = table[table.lottery == 0], table[table.lottery > 0].dropna()
    return [
        _column("Where anyone can afford any report, no fixed threshold beats a coin", fixed, "accuracy"),
        _column(
            "A wide enough lottery does, and nobody fakes",
            drawn,
            "accuracy",
            provided=not drawn.movers.any() and drawn.accuracy.min() > fixed.accuracy.max(),
        ),
    ]


def _ghalme(table: pd.DataFrame) -> list[Finding]:
    told, most = table[table.explanation == "weights"], table[table.peers == table.peers.max()]
    return [
        _matches("A known rule built for gaming makes no error", "error", told.error, 0.0, _ROUNDING),
        _matches(
            "Kept secret, it errs even when people see very many peers",
            "error",
            most.error,
            most.error_limit,
            _PEERS_ERROR,
        ),
    ]


def _fonseca(table: pd.DataFrame) -> list[Finding]:
    return [
        _column("All who can afford the advice follow it, however few the places", table, "movers"),
        _column("The more who follow it, the smaller the share who get in", table, "reliability"),
    ]


def _miller(table: pd.DataFrame) -> list[Finding]:
    weighed = table[table.weight > 0]
    causal, blind = (weighed[weighed.follows == each].qualifying.to_numpy() for each in (True, False))
    return [
        _column("People allow for what improving a cause does to its signs", table, "movers"),
        _column(
            "More become qualified than a model without causes says",
            table,
            "qualifying",
            _SHARE_ERROR / 2,
            (causal > blind).all(),
        ),
    ]


def _kleinberg(table: pd.DataFrame) -> list[Finding]:
    return [
        _column(
            "People study exactly when the test's weight is between 1/3 and 2/3", table, "study", _ROUNDING
        )
    ]


def _liu(table: pd.DataFrame) -> list[Finding]:
    against = PUBLISHED if table.published.all() else CLOSED_FORM
    weaker = table[table.group == table.group.iloc[0]].set_index("policy")

    def matches(claim: str, rows: pd.DataFrame, name: str, error: float, provided: object = True) -> Finding:
        return _matches(
            claim, name, rows[name], rows[f"{name}_expected"], error, provided=provided, against=against
        )

    return [
        matches("Each policy accepts the expected share of each group", table, "accepted", _SHARE_ERROR),
        matches("Each changes the groups' mean scores as expected", table, "change", _POINTS_ERROR),
        matches(
            "Of the three, demographic parity alone lowers the weaker group's mean score",
            weaker,
            "change",
            _POINTS_ERROR,
            weaker.index[weaker.change < 0].tolist() == ["demographic_parity"],
        ),
    ]


def hours_of(table: pd.DataFrame, features: int, gamma: float) -> list[float]:
    return table.hours[(table.features == features) & (table.gamma == gamma)].tolist()


def observed_hours(features: int) -> list[float]:
    """The mean over the participants of both contexts."""
    contexts = OBSERVED[features]
    return np.average(list(contexts.values()), axis=0, weights=list(contexts)).tolist()


def _study(table: pd.DataFrame) -> list[Finding]:
    def best(claim: str, hours: dict[float, tuple[int, ...]]) -> Finding:
        measured = [hours_of(table, len(each), gamma) for gamma, each in hours.items()]
        return _matches(claim, "hours", measured, list(hours.values()), _HOURS_ERROR)

    return [
        best(
            "Weights (0.78, 0.22) get (8, 2) hours, and (6, 4) once γ < 0.648",
            {1: (8, 2), 0.649: (8, 2), 0.647: (6, 4)},
        ),
        best(
            "Weights (0.6, 0.15, 0.15, 0.1) get (8, 0, 0, 2) hours at γ = 0.56, and (6, 0, 0, 4) at 0.55",
            {0.56: (8, 0, 0, 2), 0.55: (6, 0, 0, 4)},
        ),
        *(
            _matches(
                f"With {features} features, γ = {STUDY_GAMMA} gives the participants' mean hours",
                "hours",
                hours_of(table, features, STUDY_GAMMA),
                observed_hours(features),
                _NEAREST_HOUR,
                against=PUBLISHED,
            )
            for features in OBSERVED
        ),
    ]


def _signed(claim: str, what: str, values: pd.Series, sign: int) -> Finding:
    found = mean(values.to_numpy())
    evidence = (
        f"{what} {found.value:+.3g}, 95% interval {found.low:+.3g} to {found.high:+.3g}, over {len(values)} "
        f"populations ({DIRECTION}: {'above' if sign > 0 else 'below'} 0)"
    )
    judged = {sign: HOLDS, -sign: FAILS, 0: UNDECIDED}[found.sign]
    return Finding(claim, judged, evidence, found.value, 0.0, DIRECTION)


def _welfare(table: pd.DataFrame) -> list[Finding]:
    findings, change = [], "change for one person"
    for gamma, rows in table.groupby("gamma"):
        everyone = rows[(rows.firm == "unaware") & (rows.who == "everyone")]
        qualified = rows[(rows.firm == "aware") & (rows.who == "qualified")]
        unaware, aware = (f"At γ = {gamma:g}, if the firm {each}" for each in ("does not adapt", "adapts"))
        findings += [
            _signed(f"{unaware}, bias lowers welfare", change, everyone.welfare, -1),
            _signed(
                f"{aware}, bias leaves some of the qualified better off", "share", qualified.better_off, 1
            ),
            _signed(f"{aware}, bias raises the mean welfare of the qualified", change, qualified.welfare, 1),
        ]
    return findings


FIELD: dict[str, Callable[[pd.DataFrame], list[Finding]]] = {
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
