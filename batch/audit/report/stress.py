"""The stress case in plain words: what simulated applicants do once they are told how the rule works."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import assumptions
from gameable.batch.audit.report.formats import Words, amount, people, quoted, ranged, share, span
from gameable.batch.audit.stress import IMITATING
from gameable.model.assumptions import causal
from gameable.views.text import listed

_MOST_OF_IT = 0.75
_COSTS = {
    "fake_cost": "Faking costs",
    "improve_cost": "Improving costs",
    "benefit": "Approval is worth",
    "penalty": "The penalty is",
}
_OTHER_CASES = {
    "margin": "People aim past the cutoff, to be safe",
    "feedback_noise": "People are told the cutoff exactly",
    "rational": "All make their best move",
    "imitating": f"{IMITATING:.0%} partly copy their peers",
    "biased": "All misjudge the weights",
}


def gaming(audit: Evidence) -> Words:
    p, gamed = audit.parameters, audit.response("gamed")
    respond, lie = _all_or_share(p.responsive_share), _all_or_share(1 - p.honest_share)
    rounds = f", for {p.rounds} rounds" if p.rounds > 1 else ""
    interval = f" The 95% interval is {span(gamed)}." if gamed.value or audit.request.played else ""
    return (
        f"In the stress case, {amount(gamed.value)} of {people(audit.people)} would be approved only because "
        "of a lie.",
        f"{assumptions.costs_source(audit)} This is a simulation, not a forecast: the declined are told "
        f"{assumptions.disclosure(audit, p.explanation)}, {respond} weigh a response, and {lie} will lie if "
        f"that pays{rounds}.{interval}",
    )


def _all_or_share(value: float) -> str:
    return "all" if value == 1 else share(value)


def harm(audit: Evidence) -> Words:
    sums = assumptions.money(audit)
    whole, liars, honest = (
        audit.outcome(f"{name}_utility", "change") for name in ("institution", "gamed", "honest")
    )
    if np.isnan(whole.value) or not audit.response("movers").value:
        return None
    if np.isnan(liars.value):
        detail = "It is not split between liars and the honest, as that would show a few people's outcomes."
    else:
        detail = (
            f"Liars account for {sums.sum(liars.value, True)}, and those who get in by really improving for "
            f"{sums.sum(honest.value, True)}."
        )
        if sums.plain(rest := whole.value - liars.value - honest.value) != "0":
            detail += f" Other applicants account for {sums.sum(rest, True)}."
    idle = audit.outcome("utility_not_causal", "change").value
    if causal(audit.setup) and sums.plain(idle) != sums.plain(whole.value):
        detail += f" If improving did not help repayment, the whole would be {sums.sum(idle, True)}."
    return f"Net margin per 1,000 applications would change by {sums.estimate(whole)}.", detail


def disclosure(audit: Evidence) -> Words:
    table = audit.tables["disclosure"].set_index("explanation")
    if not table.movers.any():
        return None
    reasons, weights = table.loc["reasons"], table.loc["weights"]
    return (
        f"With reason codes {amount(reasons.gamed)} would lie their way in, and with "
        f"{assumptions.disclosure(audit, 'weights')} {amount(weights.gamed)}.",
        f"If nobody lied, {amount(reasons.recourse)} and {amount(weights.recourse)} would get in by really "
        "improving. Lending law may forbid giving no reasons, or hiding a main one.",
    )


def other_cases(audit: Evidence) -> Iterator[tuple[str, pd.Series]]:
    """Each assumption that was varied, as the end of a sentence that starts "if", and its row."""
    p, tables = audit.parameters, audit.tables
    for _, row in tables["shares"].iterrows():
        respond, lie = _all_or_share(row.responsive_share), _all_or_share(1 - row.honest_share)
        yield f"{respond.capitalize()} respond, and {lie} of those will lie", row
    for _, row in tables["behaviours"].query("not audited").iterrows():
        if row.behaviour != "biased" or p.explanation == "weights":
            yield _OTHER_CASES[row.behaviour], row
    for _, row in tables["costs"].iloc[1:].iterrows():
        scaled = f"{_COSTS.get(row.parameter)} {'half' if row.factor < 1 else 'twice'} as much"
        yield _OTHER_CASES.get(row.parameter, scaled), row
    for _, row in tables["map"].iterrows():
        if row.feedback_noise == p.feedback_noise and row.detection in {0, 1} - {p.detection}:
            yield "Lies are often noticed" if row.detection else "Lies are never noticed", row


def all_cases(audit: Evidence) -> pd.DataFrame:
    return pd.concat(audit.tables[name] for name in ("disclosure", "shares", "behaviours", "costs", "map"))


def spread(audit: Evidence) -> Words:
    rows = all_cases(audit)
    counts = ranged([audit.response("gamed").value, *rows.gamed])
    if " to " not in counts:
        return f"The count is {counts} under every assumption tried.", ""
    sums, detail = assumptions.money(audit), ""
    if audit.audited.with_outcomes:
        changes = [audit.outcome("institution_utility", "change").value, *rows.delta_utility]
        detail = (
            f"The change in net margin is {sums.marked(ranged(changes, sums.change))} per 1,000 applications."
        )
    return f"Under all the assumptions tried, {counts} would lie their way in.", detail


def watch(audit: Evidence) -> Words:
    if audit.watch is None:
        return None
    moved, needed = audit.tables["features"].query("fakers + improvers > 0"), audit.watch.applications
    fields = moved.feature[moved.faking_share.cumsum() - moved.faking_share < _MOST_OF_IT].head(3).tolist()
    band = (
        "all the declined"
        if audit.watch.band > 0.99
        else f"the {share(max(audit.watch.band, 0.01))} of the declined nearest the cutoff"
    )
    return f"Watch {listed([*map(quoted, fields), band])}.", (
        f"It would take about {needed:,} later applications for gameable monitor to see this response."
        if needed
        else "Against this table, no number of later applications would reliably show this response."
    )
