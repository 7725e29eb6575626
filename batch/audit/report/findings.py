"""The findings in order, and those of the first page: what is known without assuming any behaviour."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import advice, stress
from gameable.batch.audit.report.assumptions import basis, concerns, money, provisional
from gameable.batch.audit.report.formats import Words, joined, people, quoted, ratio, share, some, span
from gameable.batch.audit.tables import FOUR_FIFTHS
from gameable.batch.compare.lawful import NO_REASONS, protected_inputs
from gameable.batch.exposure import words
from gameable.batch.exposure.exposure import Exposure
from gameable.batch.intervals import Estimate
from gameable.core.privacy import FEWEST_SHOWN
from gameable.data.tables.checks import SMALL_GROUP
from gameable.views.text import listed, percent

ON_OUTCOMES = "loss", "advice", "premature", "challengers", "harm", "range"  # topics with sums or bad rates


def findings(audit: Evidence) -> dict[str, tuple[str, str]]:
    """Each one's headline and detail, by topic. The names of parameters are in backticks."""
    topics = _WITHOUT_VERDICT if audit.withheld else _TOPICS
    return {topic: said for topic, say in topics.items() if (said := say(audit))}


def _leak(audit: Evidence) -> Words:
    leaks = audit.request.leaks
    return (
        f"No verdict: {some([each.columns[0] for each in leaks])} may give the outcome away.",
        joined(
            *(each.sentence for each in leaks),
            "A model that leans on such a leak looks almost impossible to game, so any figure would mislead.",
        ),
    )


def _law(audit: Evidence) -> Words:
    practices = []
    if traits := protected_inputs(audit.setup):
        practices.append(
            f"The rule reads {some(traits)}: scoring on a protected trait is prohibited or restricted."
        )
    if audit.parameters.explanation in NO_REASONS:
        practices.append("The declined are given no reasons.")
    if hidden := [name for name, each in audit.setup.source.schema.features.items() if not each.disclose]:
        practices.append(f"The declined are never told of {some(hidden)}, even as a main reason.")
    return ("Lending law may forbid this.", joined(*practices)) if practices else None


def _concerns(audit: Evidence) -> Words:
    leading, others = concerns(audit)
    unusual = audit.audited.unseen is not None or not audit.audited.with_outcomes
    more = f"The appendix has {len(others)} more." if leading and others else ""
    detail = joined(basis(audit) if unusual else "", provisional(audit), *leading, more)
    return ("Before you rely on this:", detail) if detail else None


def _exposure(audit: Evidence) -> Words:
    mark = "Provisional: " if provisional(audit) else ""
    if (found := audit.exposure) is None:
        return f"{mark}What a lie can do was not searched.", audit.why_no_exposure
    headline, _, proof = words.findings(found)[0].partition(". ")
    if proof and audit.audited.held_out is not None:
        proof = f"{proof} It is scaled up from the held-out rows."
    return f"{mark}{headline.removesuffix('.')}.", joined(proof, *words.cautions(found))


def open_to_lies(audit: Evidence) -> Exposure | None:
    """The exposure, if anybody gets in."""
    return audit.exposure if audit.exposure and audit.exposure.admitted().any() else None


def _doors(audit: Evidence) -> Words:
    found = open_to_lies(audit)
    doors = list(words.doors(found)) if found else []
    return (" ".join(doors), "Their other figures stay true.") if doors else None


def liar_shares(audit: Evidence) -> tuple[float, ...]:
    stated = audit.parameters.liar_share
    return words.LIAR_SHARES if stated is None else (stated,)


def shows_loss(audit: Evidence) -> bool:
    """The loss on very few applicants would tell their outcomes."""
    found = open_to_lies(audit)
    return bool(found and audit.audited.with_outcomes and found.admitted().sum() >= FEWEST_SHOWN)


def _loss(audit: Evidence) -> Words:
    if (found := audit.exposure) is None or not shows_loss(audit):
        return None
    p, loss, shares = audit.parameters, found.at()["loss"], liar_shares(audit)
    sums = money(audit).marked(listed((money(audit).plain(abs(loss) * each) for each in shares), "or"))
    source = (
        "is not known" if p.liar_share is None else f"was {audit.request.liars or 'stated, not measured'}"
    )
    return (
        f"If {listed(map(share, shares), 'or')} of the declined would lie, net margin "
        f"{'falls' if loss >= 0 else 'rises'} by {sums} per 1,000 applications.",
        f"The share who would lie {source}. Those who could get in have a bad rate of "
        f"{percent(found.declined.bad_rate(found.admitted()))}, and a loan breaks even at "
        f"{percent(p.tp_gain / (p.tp_gain + p.fp_loss or np.nan))}.",
    )


def _verify(audit: Evidence) -> Words:
    if (found := open_to_lies(audit)) is None:
        return None
    first, whole = found.fields.astype(object).iloc[0], found.at()
    if first.if_verified == whole["admitted"]:
        return "Verifying one field keeps nobody out.", "All of them have another way in."
    headline = (
        f"Verifying {quoted(first.feature)} keeps out the most: {'' if first.proved else 'at least '}"
        f"{people(first.if_verified)} could still get in."
    )
    if not shows_loss(audit):
        return headline, ""
    if first.break_even_share > 0:
        when = f"pays once {share(first.break_even_share)} of the declined would lie"
        when = when if first.break_even_share <= 1 else "would not pay even if all of the declined lied"
        detail = f"On every approval, that {when}."
        priced = found.fields[found.fields.break_even_share > 0]
        soonest = priced.nsmallest(1, "break_even_share").astype(object).iloc[0]
        at = share(soonest.break_even_share)
        if soonest.break_even_share < 1 and at != share(first.break_even_share):
            detail += f" Verifying {quoted(soonest.feature)} pays sooner, at {at}."
        return headline, detail
    liars, feature = float(np.median(liar_shares(audit))), audit.setup.source.schema.features[first.feature]
    saved = liars * feature.catch_rate * (whole["loss"] - first.loss_if_verified)
    price = saved / (found.declined.accepted + liars * whole["admitted"] or np.nan)
    return headline, (
        f"It has no `check_cost`. If {share(liars)} of the declined would lie, verifying every "
        f"approval pays at up to {money(audit).price(price)} a file."
    )


def adverse_today(audit: Evidence) -> pd.Series | None:
    """The group that fares worst today, if it is under four-fifths."""
    if (table := audit.tables["groups"]).empty:
        return None
    below = table[(table.rows >= SMALL_GROUP) & (table.impact_ratio_before < FOUR_FIFTHS)]
    # A clear breach comes first, so that a smaller group's bad luck does not hide it.
    return None if below.empty else below.nsmallest(1, "impact_ratio_before_high").astype(object).iloc[0]


def _groups(audit: Evidence) -> Words:
    table = audit.tables["groups"]
    if table.empty:
        return "Adverse impact was not assessed.", "No `group` column was named."
    large = table[table.rows >= SMALL_GROUP]
    small = len(table) - len(large)
    aside = f"Left out, with under {SMALL_GROUP} rows: {people(small, 'group')}." if small else ""
    if len(large) < 2 or large.impact_ratio_before.isna().any():
        return "The groups cannot be compared.", aside or "There is one group, or nobody is approved."
    if (least := adverse_today(audit)) is None:
        least = large.nsmallest(1, "impact_ratio_before").astype(object).iloc[0]
        clearly = large.impact_ratio_before_low.min() >= FOUR_FIFTHS
        headline = (
            f"Every group compared meets the four-fifths ratio today{'' if clearly else ', but not clearly'}."
        )
    else:
        verdict = "Adverse" if least.impact_ratio_before_high < FOUR_FIFTHS else "Possible adverse"
        headline = f"{verdict} impact today on group {quoted(least.group)}."
    impact = Estimate.read(least, "impact_ratio_before")
    return headline, (
        f"Group {quoted(least.group)} is approved {ratio(impact.value)} times as often as the best-placed "
        f"group (95% interval {span(impact, ratio)}). Under {FOUR_FIFTHS} is a customary warning, not a "
        f"legal finding. {aside}"
    ).strip()


_WITHOUT_VERDICT: dict[str, Callable[[Evidence], Words]] = {"leak": _leak, "law": _law, "concerns": _concerns}
_TOPICS = {
    "exposure": _exposure,
    "law": _law,
    "concerns": _concerns,
    "doors": _doors,
    "loss": _loss,
    "verify": _verify,
    "advice": advice.recommendation,
    "premature": advice.premature,
    "challengers": advice.challengers,
    "groups": _groups,
    "gaming": stress.gaming,
    "harm": stress.harm,
    "disclosure": stress.disclosure,
    "range": stress.spread,
    "watch": stress.watch,
}
