"""What to change, in plain words: the first day of each change, and what its gain rests on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gameable.batch.audit.challengers import AUDITED, GIVEN, REFIT, STRATEGIC
from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.options import FirstDay, Option, break_even_price, first_day
from gameable.batch.audit.report.assumptions import money
from gameable.batch.audit.report.formats import Words, joined, people, quoted, ranged, ratio, share, some
from gameable.batch.audit.tables import FOUR_FIFTHS
from gameable.batch.compare.lawful import misleads
from gameable.batch.compare.search import check_lever
from gameable.batch.intervals import Estimate
from gameable.model.assumptions import causal
from gameable.views.text import NOTHING, listed, percent

_MODELS = {
    AUDITED: "the audited model",
    REFIT: "the refit without fakeable fields",
    STRATEGIC: "the strategic classifier",
}
_SCALES = {"probability": percent, "points": "{:,.4g} points".format, "score": "a score of {:,.5g}".format}
_OBSTACLES = {
    "unpriced": "That leaves out the price of the checks, as no `check_cost` is stated.",
    "deterrence": "That needs the checks to deter, as catching alone does not pay for them.",
    "unclear": "The best of many changes flatters itself, so its 99% interval must be above zero, "
    "and it is not.",
}


def today(audit: Evidence) -> FirstDay:
    return first_day(audit.audited.judged, audit.audited.judged)


def action(audit: Evidence, option: Option) -> str:
    """What the lender would do, starting with a verb."""
    p, changes, cutoff = audit.parameters, option.changes, option.cutoff
    if option.kind == "blank":
        return f"decline a blank {some(option.fields)}"
    if option.fields:
        rates = ranged([changes[check_lever(name)] for name in option.fields], share)
        files = "every approval" if rates == "100%" else f"{rates} of approvals"
        return f"verify {some(option.fields, 3)} on {files}"
    steps = []
    if (shift := changes.get("threshold_shift")) is not None:
        to = _SCALES[cutoff.scale](cutoff.value) if cutoff else f"a `threshold_shift` of {shift:g}"
        steps.append(f"{'tighten' if shift > p.threshold_shift else 'loosen'} the cutoff to {to}")
    if (noise := changes.get("feedback_noise")) is not None:
        steps.append(
            "mislead applicants about the cutoff" if noise > p.feedback_noise else "state the cutoff exactly"
        )
    return listed(steps)


def break_even(option: Option) -> str:
    """A cell of the table of options."""
    if np.isnan(option.break_even_share):
        return "-"
    if option.checks and option.checks.unpriced_rate:
        return "needs a price"
    if option.break_even_share == 0:
        return "at once" if option.today.gain.sign > 0 else "no clear loss"
    return "never" if np.isinf(option.break_even_share) else share(option.break_even_share)


def catching_pays(audit: Evidence, option: Option) -> str:
    """At what share of responders, or where no price is stated at what price."""
    assert option.checks is not None
    if option.checks.too_few:
        return "too few caught to show"
    if option.checks.gain <= 0:
        return "never"
    if rate := option.checks.unpriced_rate:
        price = break_even_price(option.checks.gain, rate, audit.audited.judged)
        return f"under {money(audit).price(price)} a check"
    return f"{share(option.checks.break_even_share)} responding"


def _first_day(audit: Evidence, option: Option) -> str:
    old, new = today(audit), option.today
    figures = [
        ("approvals", percent(old.approval), percent(new.approval)),
        ("the bad rate", percent(old.bad_rate), percent(new.bad_rate)),
        ("the impact ratio", ratio(old.impact_ratio), ratio(new.impact_ratio)),
    ]
    moved = [f"{name} from {was} to {now}" for name, was, now in figures if now not in (was, NOTHING)]
    unmoved = "changes no decision" if new.approval == old.approval else "changes very few decisions"
    effect = f"takes {listed(moved)}" if moved else unmoved
    return (
        f"On today's applications it {effect}, and changes net margin by {money(audit).estimate(new.gain)}."
    )


def _evidence(audit: Evidence) -> str:
    """The response that the advice counts on."""
    p = audit.parameters
    if not audit.responding:
        return "if nobody responds"
    if p.liar_share is not None:
        return f"if {share(min(p.liar_share, p.responsive_share))} of the declined respond"
    return f"if people respond as {'calibrated' if audit.request.played else 'stated'}"


def recommendation(audit: Evidence) -> Words:
    if not audit.audited.with_outcomes:
        return "No change is recommended.", "Without fair outcomes, no gain can be measured."
    if (option := audit.recommended) is None:
        return "No change is recommended.", _why_none(audit)
    doubts = list(_doubts(audit, option))
    return (
        f"Recommended{' with doubts' if doubts else ''}: {action(audit, option)}, to gain "
        f"{money(audit).sum(option.gain.value)} per 1,000 applications {_evidence(audit)}.",
        joined(_first_day(audit, option), *doubts),
    )


def _why_none(audit: Evidence) -> str:
    """Where the table of options shows a gain, the reason that it is not enough."""
    gaining = [each for each in audit.options if each.gain.sign > 0]
    if (best := max(gaining, key=lambda each: each.gain.value, default=None)) is None:
        known = "." if audit.responding else ", and there is no evidence that people do."
        return f"Nothing that was tried clearly pays {_evidence(audit)}{known}"
    why = _OBSTACLES[best.obstacle(audit.responding) or "unclear"]
    if audit.setup.dataset.unknown_outcomes and best.today.approval > today(audit).approval:
        why += " It also rests on drawn outcomes."
    return (
        f"To {action(audit, best)} may gain {money(audit).estimate(best.gain)} per 1,000 applications "
        f"{_evidence(audit)}. {why}"
    )


def _doubts(audit: Evidence, option: Option) -> Iterator[str]:
    setup, old, new = audit.setup, today(audit), option.today
    if setup.parameters.tp_gain == setup.parameters.fp_loss == 1:
        yield "The gain and loss per loan are defaults."
    if setup.dataset.unknown_outcomes and (new.gain.sign <= 0 or new.approval > old.approval):
        yield "It rests on drawn outcomes."
    if new.impact_ratio < min(FOUR_FIFTHS, old.impact_ratio):
        yield "It lowers the impact ratio, to under four-fifths."
    if new.approval < old.approval / 2:
        yield "It more than halves approvals."
    if option.stressed.sign < 0:
        yield f"In the stress case it loses {money(audit).sum(-option.stressed.value)}."
    if (deterred := audit.responding * (option.stressed.value - option.from_catching)) > 0:
        yield f"Of the gain, {money(audit).sum(deterred)} assumes that checks deter."
    if misleads(setup, option.changes):
        yield "Lending law may forbid misleading applicants."
    if audit.responding and new.gain.sign <= 0:
        costs = audit.tables["costs"]
        if unclear := (costs.policy_gain_low <= 0).sum():
            yield f"The gain is unclear under {unclear} of {len(costs)} sets of costs."
        if causal(setup) and option.effects["utility_not_causal"].sign <= 0:
            yield "The gain is unclear unless improving a field really improves repayment."


def premature(audit: Evidence) -> Words:
    """The tempting change: it does most in the stress case, but loses as things stand."""
    waiting = [each for each in audit.options if each.stressed.sign > 0 > each.gain.value and not each.checks]
    if (option := max(waiting, key=lambda each: each.stressed.value, default=None)) is None:
        return None
    return (
        f"Do not yet {action(audit, option)}: it pays only once {share(option.break_even_share)} of the "
        "declined respond.",
        _first_day(audit, option),
    )


def model_title(row: pd.Series) -> str:
    return quoted(row.model) if row.kind == GIVEN else _MODELS[row.kind]


def challengers(audit: Evidence) -> Words:
    results, sums = audit.challengers, money(audit)
    table, notes = results.table, " ".join(results.notes)
    if len(table) < 2:
        return ("No challenger could be compared.", notes) if notes else None
    detail = f"On {people(results.judged, 'held-out row')}, each is set to approve as many as you do today."
    if audit.audited.unseen is None and audit.parameters.test_data is None:
        detail += " The audited model may have seen those."
    if not table.wins.any():
        return (
            "No challenger wins: none clearly gains, without losing today or in the stress case.",
            joined(detail, notes),
        )
    best = table[table.model == results.saved if results.saved else table.wins].iloc[0]
    detail += (
        f" Net margin per 1,000 applications changes by {sums.estimate(Estimate.read(best, 'gain_today'))}"
        f" today, and by {sums.estimate(Estimate.read(best, 'gain'))} in the stress case."
    )
    if results.saved:
        detail += f" It is saved as {results.file}" + (f"; set {best.setting}." if best.setting else ".")
    return f"A challenger wins: {model_title(best)}.", joined(detail, notes)
