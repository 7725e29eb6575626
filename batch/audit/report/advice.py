"""What to change, in plain words, with what the advice costs and rests on."""

import pandas as pd

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.policy import Option
from gameable.batch.audit.report.assumptions import fitted_here, may_remember
from gameable.batch.audit.report.formats import (
    amount,
    change,
    more_or_fewer,
    quantity,
    quoted,
    with_interval,
)
from gameable.batch.intervals import Estimate
from gameable.views.text import listed, percent

_COSTS = {
    "fake_cost": "faking",
    "improve_cost": "improving",
    "benefit": "acceptance",
    "penalty": "the penalty",
}


def recommendation(audit: Evidence) -> tuple[str, str]:
    option, candidate = audit.recommended, audit.candidate
    if option is None:
        others = len(audit.tables["search"]) - 1
        detail = f"None of {others} other pairs of threshold and feedback noise clearly does better."
        if audit.trial_people < audit.people:
            detail += f" The search used {amount(audit.trial_people)} applicants, and may miss a small gain."
        if candidate:
            detail = (
                f"The best of {others} other pairs of threshold and feedback noise did not hold up on fresh "
                f"seeds, where it changed utility by {with_interval(candidate.gain)}."
            )
        return "Keep the threshold and the feedback as they are.", detail
    effect = {name: each.value for name, each in option.effects.items()}
    doubts = [each for each in (_fragility(audit), _flattery(audit)) if each]
    sentences = [
        f"On fresh seeds that changes utility by {with_interval(option.gain)}: you accept "
        f"{more_or_fewer(effect['fp'], 'bad applicant')} and {more_or_fewer(effect['tp'], 'good one')}.",
        _price_for_applicants(audit, option),
        _regardless_of_response(option),
        *(doubts or ["It gains at all the other costs tried, and when people aim past the line."]),
    ]
    verdict = "Recommended with doubts" if doubts else "Recommended"
    headline = f"{verdict}: {action(audit, option)}, to gain {amount(option.gain.value)}."
    return headline, " ".join(filter(None, sentences))


def action(audit: Evidence, option: Option) -> str:
    """What the Institution would do, starting with a verb."""
    p, changes = audit.result.parameters, option.changes
    if option.kind == "verify":
        return f"verify {listed(map(quoted, option.verified))}"
    if option.kind == "detection":
        return f"strengthen detection from {p.detection:g} to {changes['detection']:g}"
    steps = []
    if (shift := changes.get("threshold_shift")) is not None:
        step = f"{'raise' if shift > p.threshold_shift else 'lower'} the bar"
        if audit.cutoff and audit.cutoff.scale == "probability":
            step += f" to a {percent(audit.cutoff.value)} chance of a good outcome"
        elif audit.cutoff:
            step += f" to a score of {audit.cutoff.value:,.5g}"
        steps.append(step)
    if (noise := changes.get("feedback_noise")) is not None:
        steps.append(f"be {'vaguer' if noise > p.feedback_noise else 'clearer'} about where the line is")
    return listed(steps)


def checks(audit: Evidence) -> tuple[str, str] | None:
    """The best of the options that cost money, with the most that it is worth."""
    options = [each for each in audit.options if each.kind != "policy"]
    if not options:
        return None
    clear = [each for each in options if each.gain.sign > 0]
    if not clear:
        strongest = min(options, key=lambda each: each.effects["gamed"].value)
        return (
            "Better checks would not clearly pay, even if free.",
            f"The strongest one tried is to {_check(audit, strongest)}",
        )
    best = max(clear, key=lambda each: each.gain.value)
    return (
        f"Better checks gain {amount(best.gain.value)}, before what they cost.",
        f"The best one tried, with the policy left as it is, is to {_check(audit, best)} That takes checks "
        "to be free and never wrong about an honest applicant, so it is the most to pay.",
    )


def _check(audit: Evidence, option: Option) -> str:
    gamed, accepted = (option.effects[name].value for name in ("gamed", "accepted"))
    replaced = gamed < 0 and accepted > gamed / 2
    return (
        f"{action(audit, option)}. It changes utility by {with_interval(option.gain)} and the number gamed "
        f"in by {change(gamed)}{', as people really improve instead' if replaced else ''}."
    )


def cautions(audit: Evidence) -> list[str]:
    """What else to know before following the recommendation."""
    option = audit.recommended
    if option is None:
        return []
    notes = [_break_even(option), _neighbours(audit, option), _causal(option)]
    if option.changes.get("feedback_noise", 0) > audit.result.parameters.feedback_noise:
        search = audit.tables["search"]
        as_clear = search.gain[search.feedback_noise == audit.result.parameters.feedback_noise].max()
        notes.append(
            "Vaguer feedback works by misleading people about how far they have to go. Check it against your "
            "duty to explain decisions, and expect it to wear off as people compare notes. Without it, the "
            f"best threshold gained {amount(as_clear)} in the search."
        )
    return [each for each in notes if each]


def cost_case(row: pd.Series) -> str:
    """A row of the `costs` table, as the end of a sentence that starts "if"."""
    if row.parameter in ("as_audited", "margin"):
        return "people aim past the line, to be safe" if row.parameter == "margin" else "costs are as assumed"
    how = {"benefit": "is worth", "penalty": "is"}.get(row.parameter, "costs")
    return f"{_COSTS[row.parameter]} {how} {'half' if row.factor < 1 else 'twice'} as much"


def _price_for_applicants(audit: Evidence, option: Option) -> str:
    welfare, benefit = option.effects["welfare"], audit.result.parameters.benefit
    state = {1: "are better off", 0: "are not clearly better or worse off", -1: "pay for it"}[welfare.sign]
    return (
        f"Applicants {state}: their welfare changes by {change(welfare.value)}, where an acceptance is "
        f"worth {quantity(benefit)}."
    )


def _regardless_of_response(option: Option) -> str:
    anyway = option.effects["institution_utility_before"]
    if anyway.sign <= 0:
        return ""
    part = "All" if anyway.value >= option.gain.value else f"About {anyway.value / option.gain.value:.0%}"
    return f"{part} of the gain would be there even if nobody responded."


def _fragility(audit: Evidence) -> str:
    rows = [row for _, row in audit.tables["costs"].iterrows() if row.parameter != "as_audited"]
    unclear = [row for row in rows if Estimate.read(row, "policy_gain").sign <= 0]
    if not unclear:
        return ""
    worst = min(unclear, key=lambda row: row.policy_gain)
    return (
        f"The advice is fragile: it shows no clear gain in {len(unclear)} of {len(rows)} other cases, and "
        f"changes utility by {change(worst.policy_gain)} if {cost_case(worst)}."
    )


def _flattery(audit: Evidence) -> str:
    if not may_remember(audit):
        return ""
    if fitted_here(audit):
        return (
            "The gain may be overstated, because the model has seen these applicants' outcomes: audit "
            "again with holdout=0.3 before you act."
        )
    return "If the model was fitted to these applicants, the gain may be overstated: audit it on others."


def _break_even(option: Option) -> str:
    good, bad = option.effects["tp"].value, option.effects["fp"].value
    if good * bad <= 0:
        return "It pays whatever a false positive costs beside a true one, as neither count gets worse."
    return (
        f"It pays only while a false positive loses {'more' if bad < 0 else 'less'} than "
        f"{quantity(good / bad)} times what a true positive gains. Set tp_gain and fp_loss to match yours."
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
    note = f"In the search it gained {amount(line.gain[place])}, against {listed(map(amount, beside))} "
    if len(beside) == 1:
        return f"{note}at the next threshold. It is the furthest one tried, so going further may gain more."
    if beside.max() < line.gain[place] / 2:
        return f"{note}at the thresholds on either side, so it depends on setting the threshold just right."
    return f"{note}at the thresholds on either side."


def _causal(option: Option) -> str:
    gain = option.effects["utility_not_causal"]
    if amount(gain.value) == amount(option.gain.value):
        return ""
    return (
        f"If improving a feature changed nobody's outcome, it would change utility by {with_interval(gain)}."
    )
