"""What an audit was given and takes for granted: its rule, table and settings, and why it may be wrong."""

from typing import Any, NamedTuple

import numpy as np

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report.formats import Money, amount, quantity, quoted
from gameable.core.features import Feature
from gameable.core.moves.costs import Costs
from gameable.core.parameters import ABOUT, LEARNERS, Parameters
from gameable.core.people.frames import numeric_values
from gameable.core.rules.card.rule import PointsRule
from gameable.core.rules.card.scorecard import Scorecard
from gameable.core.rules.learners import WILD
from gameable.core.validation import idle_reason
from gameable.model.assumptions import causal
from gameable.model.presets import PRESETS
from gameable.views.text import CHANGE_TITLES, counted, listed, percent, value_title


def money(audit: Evidence) -> Money:
    return Money(audit.people, audit.result.parameters.currency)


def rule_name(audit: Evidence) -> str:
    p = audit.result.parameters
    if p.weights is not None:
        return "a fixed scorecard"
    if isinstance(p.learner, Scorecard):
        return "your points table" + ("" if p.threshold is None else f", at a cutoff of {p.threshold:,.6g}")
    if isinstance(p.learner, str):
        return LEARNERS[p.learner].title
    last = p.learner.steps[-1][1] if hasattr(p.learner, "steps") else None
    return f"your {type(p.learner).__name__}" + ("" if last is None else f" ({type(last).__name__})")


def may_remember(audit: Evidence) -> bool:
    """A flexible model recalls its training labels, so gaming looks worse and a strict threshold wiser."""
    p = audit.result.parameters
    flexible = audit.audited.published.linear is None and not isinstance(p.learner, Scorecard)
    return flexible and not audit.out_of_sample and p.test_data is None


def rule_origin(audit: Evidence) -> str:
    p = audit.result.parameters
    if not audit.audited.fitted_here:
        origin = (
            f"The rule is {rule_name(audit)}, used as it was given. If it was fitted to these applicants, "
            "it is judged in sample, and makes fewer errors here than it would on new ones."
        )
    elif p.test_data is not None:
        origin = f"The rule is {rule_name(audit)}, fitted here to one table and judged on another."
    else:
        among = f"{percent(1 - p.holdout)} of these applicants" if p.holdout else "these applicants"
        origin = (
            f"The rule is {rule_name(audit)}, fitted here to {among} and judged in sample, so it makes "
            "fewer errors than it would on new ones."
        )
        if not p.holdout:
            origin += " Set holdout to judge it on people that it has not seen."
    if audit.out_of_sample:
        origin += " The advice and its stress tests count only people whom it was not fitted to."
    if audit.audited.published.linear is not None:
        return f"{origin} It is linear."
    if isinstance(audit.audited.published, PointsRule):
        return f"{origin} It adds up points by bins, and people aim for the cheapest bins that pass."
    return f"{origin} It is not linear, so each person has their own explanation; the model always decides."


EXPLANATIONS = {
    "none": "the decision alone",
    "reasons": "reason codes",
    "weights": "the weights and the cutoff",
    "counterfactual": "a nearby accepted application",
    "peers": "nothing, and learn from their peers",
}


def told(audit: Evidence) -> str:
    p = audit.result.parameters
    if p.explanation in ("none", "peers"):
        return EXPLANATIONS[p.explanation]
    noisy = any(each.feedback_noise for each in p.variants())
    return f"{EXPLANATIONS[p.explanation]}, {'with noise' if noisy else 'exactly'}"


def stakes(audit: Evidence) -> str:
    """What the sums are made of."""
    p = audit.result.parameters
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
    setup, reasons = audit.result.model.setup, []
    if guessed := audit.request.guessed:
        reasons.append(
            f"What people can change was guessed for {counted(len(guessed), 'input')}, and nobody has "
            "confirmed it."
        )
    if guessed and (doubtful := list(setup.doubtful)):
        named = [*map(quoted, doubtful[:4]), *([f"{len(doubtful) - 4} more"] if len(doubtful) > 4 else [])]
        reasons.append(f"The doubtful guesses: {listed(named)}.")
    if any(each.kind == "weight" for each in setup.concerns):
        reasons.append("A column looks like row weights, and every row is counted once.")
    if (unknown := setup.dataset.unknown_outcomes) and unknown.extrapolates:
        reasons.append(
            "The outcomes of applicants who have none on record are extrapolated from their scores."
        )
    return " ".join(reasons)


_GRAVEST_FIRST = ("rule", "cutoff", "leak", "weight", "derived", "small_group")
_LEADING_CONCERNS = 3


def concerns(audit: Evidence) -> tuple[list[str], list[str]]:
    """Of those that do not withhold the verdict, the few that the first page has room for, and the rest."""
    barring = {each.columns for each in audit.request.leaks}
    others = (each for each in audit.result.concerns if not (each.kind == "leak" and each.columns in barring))
    ranked = sorted(others, key=lambda each: _GRAVEST_FIRST.index(each.kind))
    sentences = [each.sentence.replace("`", "") for each in ranked]
    return sentences[:_LEADING_CONCERNS], sentences[_LEADING_CONCERNS:]


# These are described in sentences or tables of their own.
_TOLD_ELSEWHERE = (
    *("preset", "n_people", "data", "label", "favorable", "group", "features", "groups", "weights"),
    *("threshold", "learner", "track_people", "test_data", "guessed"),
)


class Column(NamedTuple):
    name: Any
    can_be: str
    reason: str
    missing: int
    wild: int


class Setting(NamedTuple):
    name: str
    value: str
    default: bool
    meaning: str


class Calibrated(NamedTuple):
    name: str
    value: str
    basis: str


def calibrated(audit: Evidence) -> list[Calibrated]:
    """Each parameter of the calibration. One that the data did not identify is still an assumption."""
    draws, rows = audit.request.draws, []
    if draws is None:
        return []
    for name, value in draws.typical.items():
        low, high = map(quantity, draws.table[name].quantile([0.05, 0.95]))
        basis = "Measured." if draws.identified[name] else "Assumed: no data identified it within this range."
        if name in draws.of_the_rule:
            basis += " It defines the rule, so it is held at its median and the intervals leave it out."
        rows.append(Calibrated(name, f"{quantity(value)} ({low} to {high})", basis))
    return rows


def footing(audit: Evidence) -> str:
    """Which assumptions about behaviour are measured."""
    if audit.request.draws is None:
        return "The costs of faking and improving are assumed, not measured."
    known = [name for name, identified in audit.request.draws.identified.items() if identified]
    if not known:
        return "The calibration identified no parameter, so all behaviour is still assumed."
    return f"The calibration measured {listed(known)}; all other behaviour is assumed."


def subject(audit: Evidence) -> str:
    """What was audited. Only a file's name is given, as the page is handed on."""
    p = audit.result.parameters
    if p.data is None:
        return f"The preset {p.preset}: {PRESETS[str(p.preset)].title}"
    return audit.request.table_name or "Your table"


def columns(audit: Evidence) -> list[Column]:
    """Each input, with how many of its cells in the whole table are missing or wild."""
    setup, rows = audit.result.model.setup, []
    schema, table = setup.source.schema, setup.source.table
    reasons = setup.dataset.inference.reasons if setup.dataset.inference else {}
    values = np.empty((0, len(schema.names))) if table is None else numeric_values(table, schema.features)
    gaps = dict(zip(schema.names, np.isnan(values).sum(axis=0).tolist(), strict=True))
    far = (np.abs(values - schema.median) > WILD * schema.spread).sum(axis=0).tolist()
    for name, feature in schema.features.items():
        if feature.categorical:
            missing, wild = 0 if table is None else int(table[name].isna().sum()), 0
        else:
            missing, wild = gaps[name], far[schema.names.index(name)]
        rows.append(Column(name, can_be(feature), reasons.get(name) or _stated(feature), missing, wild))
    return rows


def can_be(feature: Feature) -> str:
    if feature.formula:
        return "Follows others"
    title = CHANGE_TITLES["none" if feature.categorical and feature.change != "fake" else feature.change]
    blanks = {"fixed": "", "fill": "fill", "withhold": "withhold", "both": "fill or withhold"}[feature.blank]
    return f"{title}; {blanks}" if blanks else title


def grouped(rows: list[Column]) -> list[tuple[list[Any], Column]]:
    """Columns of which the same is said, each set with its first."""
    alike: dict[tuple[Any, ...], list[Column]] = {}
    for row in rows:
        alike.setdefault(row[1:], []).append(row)
    return [([row.name for row in each], each[0]) for each in alike.values()]


def left_out(audit: Evidence) -> dict[Any, str]:
    origin, p = audit.result.model.setup.dataset, audit.result.parameters
    if origin.table is None or origin.inference is None:
        return {}
    known: dict[Any, str] = dict.fromkeys(origin.group_columns, "It is the group.") | {
        p.label: "It is the label."
    }
    known |= origin.inference.left_out
    unused = (name for name in origin.table.frame.columns if name not in origin.source.schema.features)
    return {name: known.get(name, "The scenario does not list it.") for name in unused}


def settings(audit: Evidence) -> list[Setting]:
    """Each parameter that has an effect, and then each group's own."""
    p, rows = audit.result.parameters, []
    costs, drawn = Costs.of(p), [each.name for each in calibrated(audit)]
    for name, about in ABOUT.items():
        value = getattr(p, name)
        usual = p.data is not None if name == "standardize" else Parameters.model_fields[name].default
        default = value == usual if isinstance(value, str | int | float) else value is usual
        value = getattr(costs, name) if name in ("fake_cost", "penalty") else value
        if (
            name not in _TOLD_ELSEWHERE
            and not idle_reason(name, p)
            and (value is not None or name == "budget")
        ):
            meaning = about.help.replace("`", "")
            rows.append(Setting(name, value_title(value), default, meaning))
    for group, overrides in (p.groups or {}).items():
        for name, value in overrides.items():
            meaning = f"For group {quoted(group)} alone."
            rows.append(Setting(f"groups.{group}.{name}", value_title(value), False, meaning))
    return [each for each in rows if each.name not in drawn]


def _stated(feature: Feature) -> str:
    limits = [
        "a category" * feature.categorical,
        feature.formula,
        f"checked on {percent(feature.check_rate)} of acceptances" if feature.check_rate else "",
        "never disclosed" * (not feature.disclose),
        "whole numbers" * feature.integer,
        f"only {feature.direction}" * (feature.direction != "any"),
        "" if feature.min is None else f"at least {feature.min:,.10g}",
        "" if feature.max is None else f"at most {feature.max:,.10g}",
        f"{listed(feature.missing_codes, 'or')} means no value" if feature.missing_codes else "",
    ]
    return f"As the scenario says{': ' * any(limits)}{', '.join(filter(None, limits))}."


_FEW_PEOPLE = 200
_FEW_WILD = 0.001  # of the rows


def caveat(audit: Evidence) -> tuple[str, str]:
    setup = audit.result.model.setup
    parts = [footing(audit)]
    if setup.source.table is None:
        parts.append("The applicants are made up.")
    elif causal(setup):
        parts.append("Improving a feature is taken to cause better outcomes, which a table cannot show.")
    if audit.request.guessed:
        parts.append("Which columns people can change was inferred from the table; check that list first.")
    if audit.audited.fitted_here and setup.parameters.test_data is None:
        parts.append("The model was fitted here, so it looks better than it would on new applicants.")
        if may_remember(audit):
            parts.append("It partly remembers whom to reject, which overstates the harm of gaming.")
    wildest = max(columns(audit), key=lambda each: each.wild)
    if (
        audit.audited.fitted_here
        and audit.audited.published.linear is not None
        and wildest.wild > _FEW_WILD * setup.source.size
    ):
        parts.append(
            f"Wild values, most of all in {quoted(wildest.name)}, pull a linear model off course: cap them, "
            "or audit your own model."
        )
    if audit.people < _FEW_PEOPLE:
        parts.append(f"With only {amount(audit.people)} applicants, every figure is rough.")
    return "This is a simulation, not an observation of gaming.", " ".join(parts)
