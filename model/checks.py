"""Checking that the rule of a played model is worth studying, and that its cutoff agrees with the gains."""

import math
from collections.abc import Iterator

import numpy as np

from gameable.core.counting import effective_size, total
from gameable.core.rounds.payoffs import amounts, utility
from gameable.data.tables.checks import Concern
from gameable.data.tables.columns import TELLING_ROWS
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

_ALMOST_NOBODY = 0.01
_STANDARD_ERRORS = 4
_FAR_FROM_EVEN = 0.1  # in the probability of a good outcome


def concerns(model: StrategicModel) -> tuple[Concern, ...]:
    """Those of the table, and those of its rule. A preset has none."""
    return (*model.setup.concerns, *rule_concerns(model))


def rule_concerns(model: StrategicModel) -> tuple[Concern, ...]:
    if model.setup.source.table is None or model.parameters.capacity is not None:
        return ()
    return (*_idle_rule(model), *_contrary_cutoff(model.setup))


def _idle_rule(model: StrategicModel) -> Iterator[Concern]:
    first, p = model.history.metrics.iloc[0], model.parameters
    tp, fp, tn, fn = (float(first[f"{name}_before"]) for name in ("tp", "fp", "tn", "fn"))
    people, rejected = tp + fp + tn + fn, tn + fn
    everyone = model.history.latest.people
    if everyone.count < TELLING_ROWS:
        return
    # Weights make the counts larger, but no surer.
    worth = effective_size(np.ones((1, everyone.count), dtype=bool), everyone.weight).item() / people
    wrong_way = _wrong_way(*(worth * each for each in (tp, fp, tn, fn)))
    if rejected < _ALMOST_NOBODY * people:
        yield Concern(
            "rule",
            (),
            f"The rule rejects almost nobody ({rejected:,.0f} of {people:,.0f}), so few have a reason to "
            "respond, and little gaming does not show that it is safe. Set the cutoff that is really used.",
        )
    elif tn + fp and _worth_of_the_rejected(model, fn, tn) >= 0:
        yield Concern(
            "rule",
            (),
            f"The rule is no better than accepting everyone: of the {rejected:,.0f} whom it rejects, "
            f"{fn:,.0f} have the good outcome, with tp_gain = {p.tp_gain:g} and fp_loss = {p.fp_loss:g}. "
            f"Check those two, the cutoff and `favorable`. {wrong_way}".rstrip(),
        )
    elif wrong_way:
        yield Concern("rule", (), wrong_way)


def _wrong_way(tp: float, fp: float, tn: float, fn: float) -> str:
    """A sentence if the rejected clearly have better outcomes than the accepted."""
    error = math.sqrt((tp + fp) * (tn + fn) * (tp + fn) * (tn + fp) / (tp + fp + tn + fn))
    if fp * fn - tp * tn <= _STANDARD_ERRORS * error:
        return ""
    return (
        f"The rule seems to be the wrong way round: {tp / (tp + fp):.0%} of those whom it accepts have the "
        f"good outcome, against {fn / (tn + fn):.0%} of the rest. Check any `favorable_class`, and that a "
        "higher score is better."
    )


def _worth_of_the_rejected(model: StrategicModel, good: float, bad: float) -> float:
    """What accepting them too would bring. Loans' sizes are at hand only for the latest round."""
    p, decision = model.parameters, model.history.latest.first
    if (sizes := amounts(decision.people, p)) is None:
        return float(utility(good, bad, p))
    lent, qualified = sizes * ~decision.accepted, decision.people.qualified
    repaid, lost = (total(lent * each, decision.people.weight).sum() for each in (qualified, ~qualified))
    return float(utility(repaid, lost, p))


def _contrary_cutoff(setup: Setup) -> Iterator[Concern]:
    p = setup.parameters
    # A saved scenario writes out the default gains, which nobody has stated.
    if p.tp_gain == p.fp_loss == 1 or not p.tp_gain + p.fp_loss:
        return
    if p.threshold_shift or p.judges_by_group or setup.idle_reason("cutoff") or not _has_probabilities(setup):
        return
    even = p.fp_loss / (p.tp_gain + p.fp_loss)
    if abs(p.cutoff - even) > _FAR_FROM_EVEN:
        effect = "accepts people who lose money" if p.cutoff < even else "rejects people who would pay"
        yield Concern(
            "cutoff",
            (),
            f"With tp_gain = {p.tp_gain:g} and fp_loss = {p.fp_loss:g}, a loan breaks even at a chance of "
            f"{even:.2f} of the good outcome, but the cutoff is {p.cutoff:g}. So the rule {effect}, before "
            "anyone games it. Check `cutoff` and the gains.",
        )


def _has_probabilities(setup: Setup) -> bool:
    learner = setup.parameters.learner
    return isinstance(learner, str) or hasattr(learner, "predict_proba")
