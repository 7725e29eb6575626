"""The challengers in plain words."""

import pandas as pd

from gameable.batch.audit.challengers import AUDITED, GIVEN, REFIT, STRATEGIC
from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report.assumptions import money
from gameable.batch.audit.report.formats import people, quoted
from gameable.batch.intervals import Estimate
from gameable.views.text import percent

_TITLES = {
    AUDITED: "the audited model",
    REFIT: "the refit without fakeable fields",
    STRATEGIC: "the strategic classifier",
}


def title(row: pd.Series) -> str:
    return quoted(row.model) if row.kind == GIVEN else _TITLES[row.kind]


def finding(audit: Evidence) -> tuple[str, str]:
    contest = audit.challengers
    if (best := contest.best) is None:
        why = ["None reaches the audited model's approval rate."] * (len(contest.table) > 1)
        return "No challenger could be compared.", " ".join([*why, *contest.notes])
    gain, rate = Estimate.read(best, "gain"), contest.table.approval_rate.iloc[0]
    if gain.sign > 0:
        headline = f"At the same approval rate, {title(best)} beats the audited model."
    else:
        headline = "No challenger clearly beats the audited model at the same approval rate."
    detail = (
        f"On {people(contest.judged)} held out, with {percent(rate)} approved after the response, the best, "
        f"{title(best)}, changes utility by {money(audit).estimate(gain)} per 1,000 applications."
    )
    if not contest.new_to_audited:
        detail += (
            " They are not new to the audited model and flatter it; set holdout=0.3 for a fair test."
            if audit.audited.fitted_here
            else " If the audited model was fitted to the whole table, they are not new to it and flatter it."
        )
    if best.model == contest.saved:
        detail += f" It is saved with the results as {contest.file}."
    if best.kind == GIVEN:
        detail += f" To use it at that rate, set {best.setting}."
    return headline, detail
