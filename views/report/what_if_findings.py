"""The findings on other feedback, other people and other costs: a headline and its detail, if any."""

import pandas as pd

from gameable.batch.audit import Audit
from gameable.batch.auditing.what_if import IMITATING
from gameable.batch.intervals import Estimate
from gameable.views.names import listed
from gameable.views.report.formats import amount, change


def transparency(audit: Audit) -> tuple[str, str] | None:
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


def behaviours(audit: Audit) -> tuple[str, str] | None:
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


def dependence(audit: Audit) -> tuple[str, str] | None:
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


def _basis(audit: Audit) -> str:
    """Why a what-if figure for the audited setting may differ from the audited run's own."""
    if audit.out_of_sample:
        return " (scaled from the held-out applicants)"
    if audit.trial_people != audit.people:
        return f" (scaled from a sample of {amount(audit.trial_people)})"
    return f" (means of {audit.trial_runs} runs)" if audit.trial_runs > 1 else ""
