"""What to change, in plain words, with what the advice costs and rests on."""

import pandas as pd

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.policy import Option
from gameable.batch.audit.report.assumptions import may_remember, money
from gameable.batch.audit.report.formats import (
    amount,
    more_or_fewer,
    quantity,
    quoted,
    ranged,
    ratio,
)
from gameable.batch.audit.tables import FOUR_FIFTHS
from gameable.batch.compare.search import check_lever
from gameable.batch.intervals import Estimate
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.assumptions import causal
from gameable.views.text import listed, percent

_COSTS = {
    "fake_cost": "faking",
    "improve_cost": "improving",
    "benefit": "acceptance",
    "penalty": "the penalty",
}
_MOST_NAMED = 4


def recommendation(audit: Evidence) -> tuple[str, str]:
    option, candidate, sums = audit.recommended, audit.candidate, money(audit)
    if option is None:
        others = len(audit.tables["search"]) - 1
        detail = f"None of the {others} other settings tried clearly does better."
        if audit.request.draws:
            detail = f"{detail[:-1]} across the calibration's draws."
        if audit.result.parameters.capacity:
            detail = "The number of places sets the cutoff, so no other was tried."
        elif audit.trial_people < audit.rows:
            detail += f" The search used {amount(audit.trial_people)} applicants, and may miss a small gain."
        if candidate:
            fresh = "draws" if audit.request.draws else "seeds"
            detail = (
                f"The best of {others} other settings did not hold up on fresh {fresh}, where it changed "
                f"utility by {sums.estimate(candidate.gain)}."
            )
        return "Keep the threshold and the feedback as they are.", detail
    effect = {name: each.value for name, each in option.effects.items()}
    doubts = [*_doubts(audit, option), *filter(None, (_retreat(audit, option), _impact(audit, option)))]
    sentences = [
        _two_parts(audit, option),
        f"Of these applicants you would accept {more_or_fewer(effect['fp'], 'bad one')} and "
        f"{more_or_fewer(effect['tp'], 'good one')}.",
        f"It does not stop gaming: {amount(effect['gamed'])} more would be gamed in."
        * bool(effect["gamed"] >= 1),
        _stressed(audit, option),
        *doubts,
    ]
    verdict = "Recommended with doubts" if doubts else "Recommended"
    headline = (
        f"{verdict}: {action(audit, option)}, to gain {sums.sum(option.gain.value)} per 1,000 applications."
    )
    return headline, " ".join(filter(None, sentences))


def _two_parts(audit: Evidence, option: Option) -> str:
    sums, rest = money(audit), option.against_gaming
    if option.repair is None or rest is None:
        idle = option.effects["institution_utility_before"]
        cost = f": if nobody responded, it would lose {sums.sum(-idle.value)}" if idle.sign < 0 else ""
        return f"The gain rests on people responding as simulated{cost}."
    parts = (
        f"Repairing the cutoff would gain {sums.sum(option.repair.value)} if nobody responded, which has "
        f"nothing to do with gaming; the part due to the response is {sums.estimate(rest)}."
    )
    if rest.value > -audit.outcome("institution_utility", "change").value > 0:
        parts += " That exceeds what the response now costs, so it counts on it turning in your favour."
    return parts


def _stressed(audit: Evidence, option: Option) -> str:
    gains = audit.tables["costs"][f"{option.kind}_gain"]
    ends = ranged([*gains, option.gain.value], money(audit).change)
    return f"Under the other assumptions tried, the gain is {ends}."


def _impact(audit: Evidence, option: Option) -> str:
    groups = audit.tables["groups"]
    if groups.empty or len(large := groups[groups.rows >= SMALL_GROUP].set_index("group")) < 2:
        return ""
    changes = pd.Series({name: each.value for name, each in option.acceptance_by_group.items()})
    rates = (large.acceptance_rate + changes.reindex(large.index)).clip(lower=0)
    if not rates.max() or not (impact := rates.min() / rates.max()) < min(
        FOUR_FIFTHS, large.impact_ratio.min()
    ):
        return ""
    return (
        f"It lowers the impact ratio of group {quoted(rates.idxmin())} to {ratio(impact)}, under four-fifths."
    )


def _retreat(audit: Evidence, option: Option) -> str:
    lost = -option.effects["accepted"].value / (audit.outcome("accepted", "after").value or 1)
    return (
        f"It cuts approvals by {min(lost, 1):.0%}: check the gain and loss per loan first."
        if lost > 0.5
        else ""
    )


def action(audit: Evidence, option: Option) -> str:
    """What the Institution would do, starting with a verb."""
    p, changes = audit.result.parameters, option.changes
    if option.kind == "verify":
        if len(option.verified) > _MOST_NAMED:
            return f"check the {len(option.verified)} most faked fields"
        return f"check {listed(map(quoted, option.verified))}"
    steps = []
    if (shift := changes.get("threshold_shift")) is not None:
        step = f"{'raise' if shift > p.threshold_shift else 'lower'} the bar"
        if audit.cutoff and audit.cutoff.scale == "probability":
            step += f" on the chance of a good outcome to {percent(audit.cutoff.value)}"
        elif audit.cutoff and audit.cutoff.scale == "points":
            step += f" to {audit.cutoff.value:,.5g} points"
        elif audit.cutoff:
            step += f" to a score of {audit.cutoff.value:,.5g}"
        else:
            step += f" to a threshold_shift of {shift:g}"
        steps.append(step)
    if (noise := changes.get("feedback_noise")) is not None:
        steps.append(
            f"{'mislead applicants about' if noise > p.feedback_noise else 'say exactly'} where the line is"
        )
    return listed(steps)


def checks(audit: Evidence) -> tuple[str, str] | None:
    """The best plan of checks: its net gain, or where no price is stated the price that it can bear."""
    option, sums = audit.verification, money(audit)
    if option is None:
        return None
    rates = ranged([option.changes[check_lever(name)] for name in option.verified], "{:.0%}".format)
    gamed, change = audit.response("gamed").value, option.effects["gamed"].value
    effect = (
        f"Checking {'each ' * (len(option.verified) > 1)}on {rates} of acceptances, with the cutoff as it "
        f"is, takes the number gamed in from {amount(gamed)} to {amount(gamed + change)} and changes utility "
        f"by {sums.estimate(option.gain)} per 1,000 applications"
        f"{', before any unstated price' if option.unpriced_rate else ', net of the checks'}."
    )
    if option.gain.sign <= 0:
        free = ", even if free" if option.unpriced_rate else ""
        return (
            f"No checks that were tried clearly pay{free}.",
            f"The best is to {action(audit, option)}. {effect}",
        )
    doubts = _doubts(audit, option)
    verdict = f"Worth considering{', with doubts' if doubts else ''}: {action(audit, option)}"
    if option.unpriced_rate:
        prices = [*audit.tables["costs"].verify_break_even_price.dropna(), option.break_even_price]
        p = audit.result.parameters
        scale = (
            "" if p.currency or p.amount is not None else f", where a good loan gains {quantity(p.tp_gain)}"
        )
        verdict += f", if one check costs under {sums.price(option.break_even_price)}{scale}."
        stress = f"Under the other assumptions tried, that price is {ranged(prices, quantity)}."
    else:
        verdict += f", to gain {sums.sum(option.gain.value)} per 1,000 applications."
        stress = _stressed(audit, option)
    return verdict, " ".join([effect, stress, *doubts])


def cautions(audit: Evidence) -> list[str]:
    """What else to know before following the recommendation."""
    option = audit.recommended
    if option is None:
        return []
    notes = [
        _price_for_applicants(audit, option),
        _break_even(audit, option),
        _neighbours(audit, option),
        _causal(audit, option),
    ]
    if option.changes.get("feedback_noise", 0) > audit.result.parameters.feedback_noise:
        search = audit.tables["search"]
        as_clear = search.gain[search.feedback_noise == audit.result.parameters.feedback_noise].max()
        notes.append(
            "Vaguer feedback works by misleading people about how far they have to go. Check it against your "
            "duty to explain decisions, and expect it to wear off as people compare notes. Without it, the "
            f"best threshold gained {money(audit).sum(as_clear)} in the search."
        )
    return [each for each in notes if each]


def cost_case(row: pd.Series) -> str:
    """A row of the `costs` table, as the end of a sentence that starts "if"."""
    if row.parameter == "feedback_noise":
        return "feedback is exact"
    if row.parameter in ("as_audited", "margin"):
        return "people aim past the line, to be safe" if row.parameter == "margin" else "costs are as assumed"
    how = {"benefit": "is worth", "penalty": "is"}.get(row.parameter, "costs")
    return f"{_COSTS[row.parameter]} {how} {'half' if row.factor < 1 else 'twice'} as much"


def _price_for_applicants(audit: Evidence, option: Option) -> str:
    welfare, benefit = option.effects["welfare"], audit.result.parameters.benefit
    state = {1: "are better off", 0: "are not clearly better or worse off", -1: "pay for it"}[welfare.sign]
    return (
        f"Applicants {state}: their welfare changes by {money(audit).change(welfare.value)} per 1,000, "
        f"where an acceptance is worth {quantity(benefit)}."
    )


def _doubts(audit: Evidence, option: Option) -> list[str]:
    """Those that any advice can have."""
    needs_cause = causal(audit.result.model.setup) and option.effects["utility_not_causal"].sign <= 0
    cause = "There is no clear gain unless improving really causes better outcomes." if needs_cause else ""
    return [each for each in (_fragility(audit, option), cause, _flattery(audit)) if each]


def _fragility(audit: Evidence, option: Option) -> str:
    gain = f"{option.kind}_gain"
    rows = [row for _, row in audit.tables["costs"].iterrows() if row.parameter != "as_audited"]
    unclear = [row for row in rows if Estimate.read(row, gain).sign <= 0]
    if not unclear:
        return ""
    worst = min(unclear, key=lambda row: row[gain])
    return (
        f"It is fragile: there is no clear gain in {len(unclear)} of {len(rows)} other cases, and it does "
        f"worst if {cost_case(worst)}."
    )


def _flattery(audit: Evidence) -> str:
    if not may_remember(audit):
        return ""
    if audit.audited.fitted_here:
        return (
            "The gain may be overstated, because the model has seen these applicants' outcomes: audit "
            "again with holdout=0.3 before you act."
        )
    return "If the model was fitted to these applicants, the gain may be overstated: audit it on others."


def _break_even(audit: Evidence, option: Option) -> str:
    if audit.result.parameters.amount is not None or audit.result.model.setup.source.schema.space.check_price:
        return ""  # counts alone do not then settle it
    good, bad = option.effects["tp"].value, option.effects["fp"].value
    if good * bad <= 0:
        return "It pays whatever a false positive costs beside a true one, as neither count gets worse."
    return (
        f"It pays only while a false positive loses {'more' if bad < 0 else 'less'} than "
        f"{quantity(good / bad)} times what a true positive gains."
    )


def _neighbours(audit: Evidence, option: Option) -> str:
    """Whether the gain needs the threshold to be just so."""
    if "threshold_shift" not in option.changes:
        return ""
    p, search = audit.result.parameters, audit.tables["search"]
    noise = option.changes.get("feedback_noise", p.feedback_noise)
    line = search[search.feedback_noise == noise].reset_index(drop=True)
    place = int((line.threshold_shift == option.changes["threshold_shift"]).idxmax())
    beside = line.gain[[each for each in (place - 1, place + 1) if each in line.index]]
    gained = money(audit).plain
    note = f"In the search it gained {gained(line.gain[place])}, against {listed(map(gained, beside))} "
    if len(beside) == 1:
        return f"{note}at the next threshold. It is the furthest one tried, so going further may gain more."
    if beside.max() < line.gain[place] / 2:
        return f"{note}at the thresholds on either side, so it depends on setting the threshold just right."
    return f"{note}at the thresholds on either side."


def _causal(audit: Evidence, option: Option) -> str:
    gain, sums = option.effects["utility_not_causal"], money(audit)
    if sums.plain(gain.value) == sums.plain(option.gain.value):
        return ""
    return (
        f"If improving a feature changed nobody's outcome, it would change utility by {sums.estimate(gain)}."
    )
