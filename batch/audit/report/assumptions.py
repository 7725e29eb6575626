"""What an audit was given and takes for granted: its rule, table and settings, and why it may be wrong."""

from collections import defaultdict
from typing import Any

import numpy as np

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report.formats import Money, joined, people, quoted, some
from gameable.core.errors import counted
from gameable.core.features import Feature
from gameable.core.moves.costs import Costs
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.people.frames import numeric_values
from gameable.core.rules.learners import WILD
from gameable.core.validation import idle_reason
from gameable.model.presets import PRESETS
from gameable.views.text import CHANGE_TITLES, listed, percent, value_title


def money(audit: Evidence) -> Money:
    return Money(audit.people, audit.parameters.currency)


def rule_name(audit: Evidence) -> str:
    p, file = audit.parameters, audit.request.model_name
    name = p.made_by.title
    if p.weights is not None or p.made_by.built_in:
        return name
    name = f"{name} ({file})" if file else name
    if p.threshold is not None:
        return f"{name} at a cutoff of {p.threshold:,.6g} points"
    return name if p.cutoff == 0.5 else f"{name} at a cutoff of {100 * p.cutoff:g}%"


def basis(audit: Evidence) -> str:
    """On whom the rule is judged, or why no sums can be given."""
    audited, p = audit.audited, audit.parameters
    if audited.remembers:
        mend = "Audit one round." if audited.fitted_here else "Audit applications that it was not fitted to."
        return (
            "The model seems to remember these applicants' outcomes. So no bad rate or sum of money is "
            f"given, and counts may differ for new applicants. {mend}"
        )
    if not audited.with_outcomes:
        return "No bad rate or sum of money is given: there are no outcomes, and no probabilities."
    if audited.unseen is not None:
        return (
            f"The rule was fitted here, and is judged on the {people(audited.judged.rows, 'row')} that it "
            "has not seen. Figures are scaled to all applicants."
        )
    if not audited.fitted_here:
        return "The rule is used as given. If it was fitted to these rows, the figures flatter it."
    if p.test_data is not None:
        return "The rule was fitted here to one table, and is judged on another."
    return "The rule was fitted here to these rows, so it errs a little less than it would on new ones."


def drawn_outcomes(audit: Evidence) -> str:
    """The sentence that goes beside sums and bad rates, if some outcomes are unknown."""
    unknown = audit.setup.dataset.unknown_outcomes
    return unknown.sentence if unknown and audit.audited.with_outcomes else ""


EXPLANATIONS = {
    "none": "the decision alone",
    "reasons": "reason codes",
    "weights": "the weights and the cutoff",
    "counterfactual": "a nearby accepted application",
    "peers": "nothing, and learn from their peers",
}


def disclosure(audit: Evidence, explanation: str) -> str:
    if explanation != "weights" or audit.audited.published.linear:
        return EXPLANATIONS[explanation]
    return "the points table and the cutoff" if audit.parameters.made_by.points_table else "local weights"


def stakes(audit: Evidence) -> str:
    """What the sums are made of."""
    p = audit.parameters
    if p.amount is None:
        gain, loss = map(money(audit).price, (p.tp_gain, p.fp_loss))
        terms = f"A good loan gains {gain} and a bad one loses {loss}"
    else:
        terms = (
            f"A good loan gains {percent(p.tp_gain)} of its {quoted(p.amount)} and a bad one loses "
            f"{percent(p.fp_loss)}"
        )
    return terms + (": these are defaults, not your figures." if p.tp_gain == p.fp_loss == 1 else ".")


def provisional(audit: Evidence) -> str:
    """Why the report is provisional; empty if it is not."""
    setup, reasons = audit.setup, []
    if guessed := audit.request.guessed:
        doubtful = f"; check {some(list(setup.doubtful))} first" if setup.doubtful else ""
        reasons.append(f"What people can change was guessed for {counted(len(guessed), 'input')}{doubtful}.")
    if any(each.kind == "weight" for each in setup.concerns):
        reasons.append("A column looks like row weights, and every row is counted once.")
    if (unknown := setup.dataset.unknown_outcomes) and unknown.extrapolates:
        reasons.append("Unknown outcomes are extrapolated from scores.")
    return " ".join(reasons)


_GRAVEST_FIRST = ("rule", "cutoff", "leak", "weight", "derived", "small_group")
_LEADING_CONCERNS = 2


def concerns(audit: Evidence) -> tuple[list[str], list[str]]:
    """Of those that do not withhold the verdict, the few that the first page has room for, and the rest."""
    barring = {each.columns for each in audit.request.leaks}
    others = (
        each
        for each in audit.audited.result.concerns
        if not (each.kind == "leak" and each.columns in barring)
    )
    ranked = sorted(others, key=lambda each: _GRAVEST_FIRST.index(each.kind))
    leading = min(sum(each.kind != "small_group" for each in ranked), _LEADING_CONCERNS)
    return [each.sentence for each in ranked[:leading]], [each.sentence for each in ranked[leading:]]


# These are described in sentences or tables of their own.
_TOLD_ELSEWHERE = (
    *("preset", "n_people", "data", "label", "favorable", "group", "features", "groups", "weights"),
    *("threshold", "learner", "track_people", "test_data", "guessed"),
    *("tp_gain", "fp_loss", "amount", "currency"),
)


def costs_source(audit: Evidence) -> str:
    """Where the costs of faking and improving come from."""
    calibration = audit.request.draws.sentence if audit.request.draws else ""
    if audit.request.played:
        return calibration
    costs, usual = (Costs.from_parameters(each) for each in (audit.parameters, Parameters()))
    source = "defaults from a published toy model, not from any lender's data"
    if (costs.fake_cost, costs.improve_cost) != (usual.fake_cost, usual.improve_cost):
        source = "the scenario's own: assumed, not measured"
    return joined(calibration, f"The costs of lying and improving are {source}.")


def subject(audit: Evidence) -> str:
    """What was audited. Only a file's name is given, as the page is handed on."""
    p = audit.parameters
    if p.data is None:
        return f"The preset {p.preset}: {PRESETS[str(p.preset)].title}"
    return audit.request.table_name or "Your table"


def columns(audit: Evidence) -> dict[str, list[Any]]:
    """The inputs by what can be done to them, and last the columns that are no inputs."""
    setup, found = audit.setup, defaultdict(list)
    features = setup.source.schema.features
    for name, feature in features.items():
        found[can_be(feature)].append(name)
    if table := setup.dataset.table:
        found["Not an input"] = [name for name in table.frame.columns if name not in features]
    return found


def can_be(feature: Feature) -> str:
    if feature.formula:
        return "Follows others"
    title = CHANGE_TITLES["none" if feature.categorical and feature.change != "fake" else feature.change]
    blanks = {"fixed": "", "fill": "fill", "withhold": "withhold", "both": "fill or withhold"}[feature.blank]
    return "; ".join(filter(None, (title, blanks, "hidden from the rule" if feature.hidden else "")))


def limits(audit: Evidence) -> dict[Any, str]:
    """What holds for single inputs, beyond whether they can change."""
    table, schema, found = audit.setup.source.table, audit.setup.source.schema, {}
    values = np.empty((0, len(schema.names))) if table is None else numeric_values(table, schema.features)
    blank = dict(zip(schema.names, np.isnan(values).sum(axis=0), strict=True))
    far = np.abs(values - schema.median) > WILD * schema.spread
    wild = dict(zip(schema.names, far.sum(axis=0), strict=True))
    for name, each in schema.features.items():
        moves = each.change != "none"
        said = [
            each.formula,
            f"follows {each.follows}" if each.follows else "",
            "changes with a loan's outcome" if each.if_good or each.if_bad else "",
            f"at least {each.min:,.10g}" if moves and each.min is not None else "",
            f"at most {each.max:,.10g}" if moves and each.max is not None else "",
            f"only {each.direction}" if each.direction != "any" else "",
            f"checked on {percent(each.check_rate)} of approvals" if each.check_rate else "",
            f"a check costs {money(audit).price(each.check_cost)}" if each.check_cost else "",
            f"{listed(each.missing_codes, 'or')} means no value" if each.missing_codes else "",
            counted(blank[name], "blank") if blank.get(name) else "",
            counted(wild[name], "wild value") if wild.get(name) else "",
        ]
        found[name] = ", ".join(filter(None, said))
    return found


def settings(audit: Evidence) -> dict[str, str]:
    """Each parameter that has an effect and is not calibrated, and then each group's own."""
    p, draws = audit.parameters, audit.request.played
    costs, skipped = Costs.from_parameters(p), (*_TOLD_ELSEWHERE, *(draws.table if draws else ()))
    values = {name: getattr(costs if name in ("fake_cost", "penalty") else p, name) for name in ABOUT}
    found = {
        name: value
        for name, value in values.items()
        if not (name in skipped or value is None or idle_reason(name, p))
    }
    for group, overrides in (p.groups or {}).items():
        found |= {f"groups.{group}.{name}": value for name, value in overrides.items()}
    return {name: value_title(value) for name, value in found.items()}
