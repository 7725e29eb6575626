"""The findings in plain words. Each sentence is chosen by the numbers that it reports."""

from typing import NamedTuple

import pandas as pd

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import advice
from gameable.batch.audit.report.assumptions import caveat
from gameable.batch.audit.report.formats import (
    amount,
    change,
    people,
    quantity,
    quoted,
    span,
    verb,
    with_interval,
)
from gameable.batch.audit.tables import IMITATING
from gameable.batch.intervals import Estimate
from gameable.views.text import listed, percent

SMALL_GROUP = 30
_FEW_GROUPS = 5
_MOST_OF_IT = 0.75

Words = tuple[str, str] | None


class Finding(NamedTuple):
    section: str  # of the page, where the evidence is
    headline: str
    detail: str


def findings(audit: Evidence) -> list[Finding]:
    worded = [
        ("outcomes", _gaming(audit)),
        ("outcomes", _harm(audit)),
        ("features", _features(audit)),
        ("map", transparency(audit)),
        ("behaviours", behaviours(audit)),
        ("groups", _groups(audit)),
        ("policy", advice.recommendation(audit)),
        ("policy", advice.checks(audit)),
        ("costs", dependence(audit)),
        ("assumptions", caveat(audit)),
    ]
    return [Finding(section, *words) for section, words in worded if words]


def _gaming(audit: Evidence) -> Words:
    movers, gamed = audit.response("movers").value, audit.response("gamed")
    rejected = audit.people - audit.outcome("accepted", "before").value
    if not movers:
        return "Nobody responds, so the rule is not gamed.", _why_nobody_moves(audit, rejected)
    fakers, improvers = (audit.response(name).value for name in ("fakers", "improvers"))
    both = fakers + improvers - movers
    parts = [
        (fakers - both, "by faking"),
        (improvers - both, "by really improving"),
        (both, "by a mix of faking and real improvement"),
    ]
    if len(ways := [(count, how) for count, how in parts if count]) > 1:
        how = ": " + listed(f"{amount(count)} {how}" for count, how in ways)
    else:
        how = f" {ways[0][1]}"
    response = (
        f"The rule at first rejects {amount(rejected)}. Once it is explained, {people(movers)} "
        f"{verb(movers, 'responds', 'respond')}{how}."
    )
    if not gamed.value:
        why = "No fake gets anyone accepted." if fakers else "Nobody fakes."
        return (
            "Nobody games their way in.",
            f"Nobody owes their acceptance to a false report. {response} {why}",
        )
    return (
        f"{amount(gamed.value)} of {people(audit.people)} ({percent(gamed.value / audit.people)}) "
        f"{verb(gamed.value, 'games', 'game')} their way in.",
        f"They are “gamed in”: accepted on a false report, where the truth would have had them rejected "
        f"(95% interval {span(gamed)}). {response}",
    )


def _why_nobody_moves(audit: Evidence, rejected: float) -> str:
    if not rejected:
        return (
            f"It accepts all {people(audit.people)}, so nobody has a reason to move. If it rejects people in "
            "practice, audit it at that threshold by setting cutoff or threshold_shift."
        )
    if audit.tables["reach"].empty:
        return f"It rejects {people(rejected)}, but every input is taken to be fixed, so nobody can move."
    return f"It rejects {people(rejected)}, but at the assumed costs none sees a move that is worth making."


def _harm(audit: Evidence) -> Words:
    if not audit.response("movers").value:
        return None
    utility, p = audit.outcome("institution_utility", "change"), audit.result.parameters
    held_out = "holdout_utility" in audit.tables["outcomes"].measure.values
    # The rule has seen the others' outcomes, so the held-out are the fair test.
    judged = audit.outcome("holdout_utility", "change") if held_out else utility
    headline = "Among the held-out applicants, the response" if held_out else "The response"
    if judged.sign:
        effect, course = ("helps", "rises") if judged.sign > 0 else ("harms", "falls")
        headline += f" {effect} you: utility {course} by {amount(abs(judged.value))}."
    else:
        headline += " has no clear effect on your utility."
    detail = (
        f"False positives (accepted, with a bad outcome) {_course(audit, 'fp')}, and true positives "
        f"{_course(audit, 'tp')}. At {quantity(p.tp_gain)} gained for each true positive and "
        f"{quantity(p.fp_loss)} lost for each false one, utility changes by {with_interval(utility)}."
    )
    if held_out:
        detail = (
            f"Utility from them changes by {with_interval(judged)}; what follows is for everyone. {detail}"
        )
    good, bad = (audit.response(name).value for name in ("gamed_tp", "gamed_fp"))
    if good + bad:
        detail += (
            f" Of those gamed in, {amount(bad)} {verb(bad, 'turns', 'turn')} out bad and {amount(good)} good"
        )
        detail += (
            ", so in this run the gaming itself pays you." if p.tp_gain * good > p.fp_loss * bad else "."
        )
    return headline, detail


def _course(audit: Evidence, measure: str) -> str:
    before, after = (audit.outcome(measure, when).value for when in ("before", "after"))
    if before == after:
        return f"stay at {amount(before)}"
    return f"{'rise' if after > before else 'fall'} from {amount(before)} to {amount(after)}"


def _features(audit: Evidence) -> Words:
    table = audit.tables["features"]
    faked = table[table.fakers > 0]
    if faked.empty:
        return None
    few = faked[faked.faking_share.cumsum() - faked.faking_share < _MOST_OF_IT].head(3)
    carried = "all" if len(few) == len(faked) else f"{min(few.faking_share.sum(), 0.99):.0%}"
    typical = (
        f"{quoted(name)} {quantity(abs(fake))} too {'high' if fake > 0 else 'low'}"
        for name, fake in zip(few.feature, few.median_fake, strict=True)
    )
    return (
        f"{listed(map(quoted, few.feature))} {verb(len(few), 'carries', 'carry')} {carried} of the faking.",
        f"A typical fake reports {listed(typical)}.",
    )


def _groups(audit: Evidence) -> Words:
    table = audit.tables["groups"]
    if table.empty or not audit.response("gamed").value:
        return None
    large = table[table.people >= SMALL_GROUP].sort_values("gamed_rate", kind="stable").astype(object)
    small = len(table) - len(large)
    aside = (
        f" {people(small, 'group')} of fewer than {SMALL_GROUP} people {verb(small, 'is', 'are')} too small "
        "to compare."
        if small
        else ""
    )
    if len(large) < 2:
        return "The groups cannot be compared.", aside.strip() or "Everyone is in one group."
    least, most = large.iloc[0], large.iloc[-1]
    if not most.gamed:
        return "Nobody in the larger groups games their way in.", aside.strip()
    rates = f"Those gamed in are {_rate_of(most)} and {_rate_of(least)}.{aside}"
    if most.gamed_rate_low > least.gamed_rate_high:
        if len(large) > _FEW_GROUPS:
            rates += f" Among {len(large)} groups, the two extremes can differ that much by chance."
        return f"Group {quoted(most.group)} games its way in more often than {quoted(least.group)}.", rates
    return "No group clearly games its way in more often than another.", rates


def _rate_of(group: pd.Series) -> str:
    rate = Estimate.read(group, "gamed_rate")
    return f"{percent(rate.value)} of group {quoted(group.group)} ({span(rate, percent)})"


def transparency(audit: Evidence) -> tuple[str, str] | None:
    p, gamed = audit.result.parameters, audit.tables["map"].set_index(["feedback_noise", "detection"]).gamed
    if not gamed.any():
        return None
    by_detection, by_noise = gamed.xs(p.feedback_noise), gamed.xs(p.detection, level="detection")
    return (
        f"The number gamed in {_ranges(gamed, signed=False)} as feedback and detection vary.",
        f"From the weakest detection tried to the strongest, it goes from {amount(by_detection.iloc[0])} to "
        f"{amount(by_detection.iloc[-1])}; from the clearest feedback to the vaguest, from "
        f"{amount(by_noise.iloc[0])} to {amount(by_noise.iloc[-1])}{_basis(audit)}.",
    )


def behaviours(audit: Evidence) -> tuple[str, str] | None:
    table = audit.tables["behaviours"].set_index("behaviour").loc[["rational", "imitating", "biased"]]
    if not table.gamed.any():
        return None
    worst = table.gamed.idxmax()
    behind = table.index[table.gamed_high < table.gamed_low[worst]]
    if behind.empty:
        headline = "How people decide makes no clear difference to the gaming."
    else:
        headline = f"{listed(behind).capitalize()} people game their way in less often than {worst} ones."
    rational, imitating, biased = map(amount, table.gamed)
    return headline, (
        f"The number gamed in is {rational} if all respond rationally, {imitating} if {IMITATING:.0%} "
        f"imitate their peers, and {biased} if all misjudge the weights{_basis(audit)}."
    )


def dependence(audit: Evidence) -> tuple[str, str] | None:
    table = audit.tables["costs"]
    tried = "With each cost halved or doubled in turn, or with people aiming past the line,"
    if not table.movers.any():
        return "Nobody responds at the other costs tried.", f"{tried} no move is made."
    signs = [Estimate.read(row, "delta_utility").sign for _, row in table.iterrows()]
    if 1 in signs and -1 in signs:
        headline = "Whether the response helps or harms you depends on the assumed costs."
    elif clear := abs(sum(signs)):
        cases = "all the" if clear == len(signs) else f"{clear} of the {len(signs)} sets of"
        headline = f"The response clearly {'helps' if 1 in signs else 'harms'} you at {cases} costs tried."
    elif audit.trial_people < audit.people:
        headline = "The smaller sample that was used to vary the costs shows no clear effect on your utility."
    else:
        headline = "The response has no clear effect on your utility at any of the costs tried."
    detail = (
        f"{tried} the number gamed in {_ranges(table.gamed, signed=False)}, and the change in utility "
        f"{_ranges(table.delta_utility, signed=True)}{_basis(audit)}."
    )
    return headline, detail


def _ranges(values: pd.Series, *, signed: bool) -> str:
    low, high = map(change if signed else amount, (values.min(), values.max()))
    return f"stays at {low}" if low == high else f"runs from {low} to {high}"


def _basis(audit: Evidence) -> str:
    """Why a what-if figure for the audited setting may differ from the audited run's own."""
    if audit.out_of_sample:
        return " (scaled from the held-out applicants)"
    if audit.trial_people != audit.people:
        return f" (scaled from a sample of {amount(audit.trial_people)})"
    return f" (means of {audit.trial_runs} runs)" if audit.trial_runs > 1 else ""
