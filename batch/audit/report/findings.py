"""The findings in plain words. Each sentence is chosen by the numbers that it reports."""

from itertools import product
from typing import NamedTuple

import pandas as pd

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import advice, contest
from gameable.batch.audit.report.assumptions import EXPLANATIONS, can_be, caveat, concerns, money, provisional
from gameable.batch.audit.report.formats import (
    amount,
    entry,
    people,
    quantity,
    quoted,
    ranged,
    ratio,
    span,
    verb,
)
from gameable.batch.audit.tables import FOUR_FIFTHS, IMITATING
from gameable.batch.intervals import Estimate
from gameable.data.tables.checks import SMALL_GROUP
from gameable.views.text import listed, percent

_FEW_GROUPS = 5
_MOST_OF_IT = 0.75
_BEHAVIOURS = {"rational": "respond rationally", "imitating": "imitate", "biased": "misjudge the weights"}

Words = tuple[str, str] | None


class Finding(NamedTuple):
    topic: str  # by which the page places it
    section: str  # of the page, where the evidence is
    headline: str
    detail: str


def findings(audit: Evidence) -> list[Finding]:
    worded = [("concerns", "assumptions", _concerns(audit))]
    if audit.withheld:
        worded.insert(0, ("leak", "assumptions", _leak(audit)))
    else:
        worded = [
            ("gaming", "outcomes", _gaming(audit)),
            *worded,
            ("harm", "outcomes", _harm(audit)),
            ("one_field", "features", _one_field(audit)),
            ("disclosure", "outcomes", _disclosure(audit)),
            ("checks", "policy", advice.checks(audit)),
            ("policy", "policy", advice.recommendation(audit)),
            ("adverse_impact" if _adverse(audit) else "groups", "groups", _groups(audit)),
            ("challengers", "policy", contest.finding(audit)),
            ("features", "features", _features(audit)),
            ("costs", "costs", dependence(audit)),
            ("map", "costs", transparency(audit)),
            ("behaviours", "costs", behaviours(audit)),
            ("watch", "features", _watch(audit)),
            ("caveat", "assumptions", caveat(audit)),
        ]
    first, *rest = (Finding(topic, section, *words) for topic, section, words in worded if words)
    if provisional(audit) and not audit.withheld:
        first = first._replace(headline=f"Provisional: {first.headline}")
    return [first, *rest]


def _concerns(audit: Evidence) -> Words:
    leading, others = concerns(audit)
    if unknown := audit.result.model.setup.dataset.unknown_outcomes:
        leading.append(unknown.sentence.replace("`", ""))
    more = [f"The report's notes on the table have {len(others)} more."] if others else []
    return ("Check the inputs.", " ".join([*leading, *more])) if leading else None


def _leak(audit: Evidence) -> tuple[str, str]:
    leaks = audit.request.leaks
    return (
        f"No verdict: {listed(quoted(each.columns[0]) for each in leaks)} may give the outcome away.",
        " ".join(each.sentence.replace("`", "") for each in leaks)
        + " A model that leans on such a leak looks almost impossible to game, so any figure would mislead."
        " No challenger is tried either.",
    )


def _one_field(audit: Evidence) -> Words:
    table = audit.tables["one_field"]
    table = table[~table.derived]
    if table.empty or not (top := table.iloc[0]).rejected:
        return None
    if not top.admitted:
        return "No single field admits anyone who is rejected.", "Each was tried at its usual values."
    detail = f"That needs no assumption about costs. {amount(top.bad)} of them had a bad outcome."
    if top.blank:
        detail += f" {amount(top.blank)} would only have to fill a blank."
    features = audit.result.model.setup.source.schema.features
    locked = [
        f"{quoted(name)} ({amount(admitted)})"
        for name, admitted in zip(table.feature, table.admitted, strict=True)
        if admitted and can_be(features[name]) == "Fixed"
    ][:3]
    if locked:
        detail += (
            f" Fields that the simulation takes to be fixed can admit people too, led by {listed(locked)}: "
            "if applicants state them unchecked, the other figures miss that gaming."
        )
    return (
        f"Changing {quoted(top.feature)} alone can admit {amount(top.admitted)} of the "
        f"{amount(top.rejected)} rejected ({top.share:.0%}).",
        detail,
    )


def _disclosure(audit: Evidence) -> Words:
    table = audit.tables["disclosure"].set_index("explanation")
    if not table.movers.any():
        return None
    reasons, weights = table.loc["reasons"], table.loc["weights"]
    return (
        f"With {EXPLANATIONS['reasons']} {amount(reasons.gamed)} {verb(reasons.gamed, 'is', 'are')} "
        f"gamed in, and with the weights {amount(weights.gamed)}.",
        f"If nobody faked, {amount(reasons.recourse)} and {amount(weights.recourse)} of the rejected would "
        "get in by really improving. Telling nothing is only a baseline: it leaves no recourse, and assumes "
        "that nobody guesses.",
    )


def _gaming(audit: Evidence) -> Words:
    movers, gamed = audit.response("movers").value, audit.response("gamed")
    rejected = audit.people - audit.outcome("accepted", "before").value
    if not movers:
        return "Nobody responds in this simulation.", _why_nobody_moves(audit, rejected) + _other_draws(audit)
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
            f"Nobody games their way in, at the {'median' if audit.request.draws else 'assumed'} costs.",
            f"Nobody owes their acceptance to a false report. {response} {why}{_other_draws(audit)}",
        )
    tried = [each for name in ("costs", "map", "behaviours") for each in audit.tables[name].gamed]
    return (
        f"{amount(gamed.value)} of {people(audit.people)} ({percent(gamed.value / audit.people)}) "
        f"{verb(gamed.value, 'games', 'game')} their way in.",
        f"They are “gamed in”: accepted on a false report, where the truth would have had them rejected "
        f"(95% interval {span(gamed)}; {ranged([*tried, gamed.value])} under the other assumptions tried). "
        f"{response}",
    )


def _other_draws(audit: Evidence) -> str:
    """Nobody gaming at a calibration's medians says little of its other draws."""
    if audit.request.draws is None:
        return ""
    return f" Across the draws, the 95% interval of the number gamed in is {span(audit.response('gamed'))}."


def _why_nobody_moves(audit: Evidence, rejected: float) -> str:
    if not rejected:
        return (
            f"It accepts all {people(audit.people)}, so nobody has a reason to move. If it rejects people in "
            "practice, audit it at that threshold by setting cutoff or threshold_shift."
        )
    if audit.result.parameters.explanation == "none":
        return f"It rejects {people(rejected)}, who are told nothing, and are taken not to guess."
    if not audit.result.model.setup.source.schema.space.can_change:
        return f"It rejects {people(rejected)}, but every input is taken to be fixed, so nobody can move."
    return f"It rejects {people(rejected)}, but at the assumed costs none sees a move that is worth making."


def _harm(audit: Evidence) -> Words:
    if not audit.response("movers").value:
        return None
    utility, sums = audit.outcome("institution_utility", "change"), money(audit)
    held_out = "holdout_utility" in audit.tables["outcomes"].measure.values
    # The rule has seen the others' outcomes, so the held-out are the fair test.
    judged = audit.outcome("holdout_utility", "change") if held_out else utility
    if held_out:
        judged = judged.times(1 / audit.result.parameters.holdout)
    headline = "Among the held-out applicants, the response" if held_out else "The response"
    if judged.sign:
        effect, course = ("helps", "rises") if judged.sign > 0 else ("harms", "falls")
        headline += (
            f" {effect} you: utility {course} by {sums.sum(abs(judged.value))} per 1,000 applications."
        )
    else:
        headline += " has no clear effect on your utility."
    detail = "Utility is the gain on good loans less the loss on bad ones and the cost of any checks."
    if held_out:
        detail += f" The change among the held-out is {sums.estimate(judged)}; the table is for everyone."
    good, bad = (audit.response(name).value for name in ("gamed_tp", "gamed_fp"))
    if good + bad:
        detail += (
            f" Of those gamed in, {amount(bad)} {verb(bad, 'turns', 'turn')} out bad and {amount(good)} good."
        )
    return headline, detail


def _features(audit: Evidence) -> Words:
    table = audit.tables["features"]
    faked = table[table.fakers > 0]
    if faked.empty:
        return None
    few = _foremost(faked)
    carried = "all" if len(few) == len(faked) else f"{min(few.faking_share.sum(), 0.99):.0%}"
    typical = (_typical_fake(row) for _, row in few.iterrows())
    return (
        f"{listed(map(quoted, few.feature))} {verb(len(few), 'carries', 'carry')} {carried} of the faking.",
        f"A typical fake reports {listed(typical)}.",
    )


def _foremost(features: pd.DataFrame) -> pd.DataFrame:
    """The first few, which carry most of any faking."""
    return features[features.faking_share.cumsum() - features.faking_share < _MOST_OF_IT].head(3)


def _watch(audit: Evidence) -> Words:
    if audit.watch is None:
        return None
    table, needed = audit.tables["features"], audit.watch.applications
    fields = map(quoted, _foremost(table[table.fakers + table.improvers > 0]).feature)
    share = f"{max(audit.watch.band, 0.01):.0%}"
    band = "all the rejected" if share == "100%" else f"the {share} of the rejected nearest the cutoff"
    return f"Watch {listed([*fields, band])}.", (
        f"It would take about {needed:,} later applications for gameable monitor to see this response."
        if needed
        else "Against this table, no number of later applications would reliably show a step at the cutoff."
    )


def _typical_fake(row: pd.Series) -> str:
    if 2 * row.switchers > row.fakers:
        return f"{quoted(row.feature)} as {entry(row.switched_to)}"
    side = "high" if row.median_fake > 0 else "low"
    return f"{quoted(row.feature)} {quantity(abs(row.median_fake))} too {side}"


def _adverse(audit: Evidence) -> bool:
    table = audit.tables["groups"]
    ratios = ["impact_ratio_before", "impact_ratio"]
    return not table.empty and bool((table[table.rows >= SMALL_GROUP][ratios] < FOUR_FIFTHS).any(axis=None))


def _groups(audit: Evidence) -> Words:
    table = audit.tables["groups"]
    if table.empty:
        return None
    large = table[table.rows >= SMALL_GROUP]
    small = len(table) - len(large)
    aside = (
        f"{people(small, 'group')} of fewer than {SMALL_GROUP} people {verb(small, 'is', 'are')} "
        "too small to compare."
        if small
        else ""
    )
    if len(large) < 2 or large[["impact_ratio_before", "impact_ratio"]].isna().any(axis=None):
        return "The groups cannot be compared.", aside or "There is one group, or nobody is accepted."
    when, least = _worst_served(large)
    rate, impact = f"acceptance_rate{when}", Estimate.read(least, f"impact_ratio{when}")
    most = large.sort_values(rate, kind="stable").astype(object).iloc[-1]
    if impact.value >= FOUR_FIFTHS:
        headline = "Every group compared meets the four-fifths ratio"
        headline += "." if large[f"impact_ratio{when}_low"].min() >= FOUR_FIFTHS else ", but not clearly."
    else:
        headline = (
            f"{'Adverse' if impact.high < FOUR_FIFTHS else 'Possible adverse'} impact"
            f"{'' if when else ' once people respond'}: group {quoted(least.group)} falls below the "
            "four-fifths ratio."
        )
    rates = (
        f"{'Before' if when else 'After'} the response, {percent(least[rate])} of group "
        f"{quoted(least.group)} are accepted and {percent(most[rate])} of {quoted(most.group)}, a ratio of "
        f"{ratio(impact.value)} (95% interval {span(impact, ratio)})."
    )
    if (others := (large[f"impact_ratio{when}"] < FOUR_FIFTHS).sum() - 1) > 0:
        rates += f" {people(others, 'other group')} {verb(others, 'falls', 'fall')} below it too."
    chance = f"Among {len(large)} groups, the extremes differ partly by chance." * (len(large) > _FEW_GROUPS)
    columns = audit.result.model.setup.group_columns
    by = f"The groups are by {listed(map(quoted, columns))}." if columns else ""
    return headline, " ".join(filter(None, (rates, _recourse(large), by, chance, aside)))


def _worst_served(groups: pd.DataFrame) -> tuple[str, pd.Series]:
    """The suffix of the decision to report, and the group that fares worst at it.

    A clear breach comes first, so that a smaller group's bad luck does not hide it. Then comes one before
    the response, which is a fact about the rule.
    """
    for bound, when in product(("_high", ""), ("_before", "")):
        if not (below := groups[groups[f"impact_ratio{when}{bound}"] < FOUR_FIFTHS]).empty:
            break
    else:
        when, below = "_before", groups
    return when, below.sort_values(f"acceptance_rate{when}", kind="stable").astype(object).iloc[0]


def _recourse(groups: pd.DataFrame) -> str:
    """A share of the rejected, so it is they who must be enough to compare."""
    enough = (groups.rows * (1 - groups.acceptance_rate_before)).round() >= SMALL_GROUP
    ranked = groups[enough].dropna(subset="recourse_rate").sort_values("recourse_rate", kind="stable")
    if len(ranked) < 2:
        return "Too few are rejected to compare access to recourse."
    if not ranked.recourse_rate.any():
        return ""
    least, most = (ranked.astype(object).iloc[end] for end in (0, -1))
    gap = "a clear gap" if most.recourse_rate_low > least.recourse_rate_high else "no clear gap"
    return (
        f"Of the rejected, {percent(least.recourse_rate)} in {quoted(least.group)} and "
        f"{percent(most.recourse_rate)} in {quoted(most.group)} could get in by really improving: {gap}."
    )


def transparency(audit: Evidence) -> tuple[str, str] | None:
    p, gamed = audit.result.parameters, audit.tables["map"].set_index(["feedback_noise", "detection"]).gamed
    if not gamed.any():
        return None
    by_detection, by_noise = gamed.xs(p.feedback_noise), gamed.xs(p.detection, level="detection")
    return (
        f"The number gamed in is {ranged(gamed)} as feedback and detection vary.",
        f"From the weakest detection tried to the strongest, it goes from {amount(by_detection.iloc[0])} to "
        f"{amount(by_detection.iloc[-1])}; from the clearest feedback to the vaguest, from "
        f"{amount(by_noise.iloc[0])} to {amount(by_noise.iloc[-1])}{_basis(audit)}.",
    )


def behaviours(audit: Evidence) -> tuple[str, str] | None:
    table = audit.tables["behaviours"].set_index("behaviour").loc[list(_BEHAVIOURS)]
    if not table.gamed.any():
        return None
    worst = table.gamed.idxmax()
    behind = table.index[table.gamed_high < table.gamed_low[worst]]
    if behind.empty:
        headline = "How people decide makes no clear difference to the gaming."
    else:
        headline = f"Gaming is greatest if people {_BEHAVIOURS[str(worst)]}."
    rational, imitating, biased = map(amount, table.gamed)
    return headline, (
        f"The number gamed in is {rational} if all respond rationally, {imitating} if {IMITATING:.0%} "
        f"imitate their peers, and {biased} if all misjudge the weights{_basis(audit)}."
    )


def dependence(audit: Evidence) -> tuple[str, str] | None:
    table = audit.tables["costs"]
    tried = "With each cost halved or doubled in turn, or with people aiming past the line,"
    if "feedback_noise" in table.parameter.values:
        tried = f"{tried.replace(' or with', ' with')} or with exact feedback,"
    if not table.movers.any():
        return "Nobody responds at the other costs tried.", f"{tried} no move is made."
    signs = [Estimate.read(row, "delta_utility").sign for _, row in table.iterrows()]
    if 1 in signs and -1 in signs:
        headline = "Whether the response helps or harms you depends on the assumed costs."
    elif clear := abs(sum(signs)):
        cases = "all the" if clear == len(signs) else f"{clear} of the {len(signs)} sets of"
        headline = f"The response clearly {'helps' if 1 in signs else 'harms'} you at {cases} costs tried."
    elif audit.trial_people < audit.rows:
        headline = "The smaller sample that was used to vary the costs shows no clear effect on your utility."
    else:
        headline = "The response has no clear effect on your utility at any of the costs tried."
    detail = (
        f"{tried} the number gamed in is {ranged(table.gamed)}, and the change in utility "
        f"{money(audit).marked(ranged(table.delta_utility, money(audit).change))} per 1,000 "
        f"applications{_basis(audit)}."
    )
    return headline, detail


def _basis(audit: Evidence) -> str:
    """Why a what-if figure for the audited setting may differ from the audited run's own."""
    if audit.request.draws:
        return " (means across the calibration's draws)"
    if audit.out_of_sample:
        return " (scaled from the held-out applicants)"
    if audit.trial_people != audit.rows:
        return f" (scaled from a sample of {amount(audit.trial_people)})"
    return f" (means of {audit.trial_runs} runs)" if audit.trial_runs > 1 else ""
