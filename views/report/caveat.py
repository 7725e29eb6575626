"""The last finding: why the others may be wrong."""

from gameable.batch.audit import Audit
from gameable.model.assumptions import causal
from gameable.views.report.assumptions import columns
from gameable.views.report.audited_rule import fitted_here, may_remember
from gameable.views.report.formats import amount, quoted

_FEW_PEOPLE = 200
_FEW_WILD = 0.001  # of the rows


def caveat(audit: Audit) -> tuple[str, str]:
    setup = audit.result.model.setup
    parts = ["The costs of faking and improving are assumed, not measured."]
    if setup.source.table is None:
        parts.append("The applicants are made up.")
    else:
        if setup.origin.inference and setup.origin.inference.reasons:
            parts.append(
                "Which columns people can change was inferred from the table; check that list first."
            )
        if causal(setup):
            parts.append("Improving a feature is taken to cause better outcomes, which a table cannot show.")
    if fitted_here(audit):
        parts.append("The model was fitted here, so it looks better than it would on new applicants.")
        if may_remember(audit):
            parts.append("It partly remembers whom to reject, which overstates the harm of gaming.")
    wildest = max(columns(audit), key=lambda each: each.wild)
    if (
        fitted_here(audit)
        and audit.first_rule.linear is not None
        and wildest.wild > _FEW_WILD * setup.source.size
    ):
        parts.append(
            f"Wild values, most of all in {quoted(wildest.name)}, pull a linear model off course: cap them, "
            "or audit your own model."
        )
    if _no_better_than_open_doors(audit):
        parts.append("Even before anyone responds, the rule does no better than accepting everyone.")
    if audit.people < _FEW_PEOPLE:
        parts.append(f"With only {amount(audit.people)} applicants, every figure is rough.")
    return "This is a simulation, not an observation of gaming.", " ".join(parts)


def _no_better_than_open_doors(audit: Audit) -> bool:
    p = audit.result.parameters
    good, bad = (audit.outcome(name, "before").value for name in ("fn", "tn"))
    return good + bad > 0 and p.tp_gain * good >= p.fp_loss * bad
