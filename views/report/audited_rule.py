"""Where the audited rule came from, in words."""

from gameable.batch.audit import Audit
from gameable.core.learners import LEARNERS
from gameable.views.names import percent


def rule_name(audit: Audit) -> str:
    p = audit.result.parameters
    if p.weights is not None:
        return "a fixed scorecard"
    if isinstance(p.learner, str):
        return LEARNERS[p.learner].title
    last = p.learner.steps[-1][1] if hasattr(p.learner, "steps") else None
    return f"your {type(p.learner).__name__}" + ("" if last is None else f" ({type(last).__name__})")


def fitted_here(audit: Audit) -> bool:
    p = audit.result.parameters
    return p.weights is None and getattr(audit.first_rule, "estimator", None) is not p.learner


def may_remember(audit: Audit) -> bool:
    """A flexible model recalls its training labels, so gaming looks worse and a strict threshold wiser."""
    return audit.first_rule.linear is None and not audit.out_of_sample


def rule_origin(audit: Audit) -> str:
    p = audit.result.parameters
    if not fitted_here(audit):
        origin = (
            f"The rule is {rule_name(audit)}, used as it was given. If it was fitted to these applicants, "
            "it is judged in sample, and makes fewer errors here than it would on new ones."
        )
    else:
        among = f"{percent(1 - p.holdout)} of these applicants" if p.holdout else "these applicants"
        origin = (
            f"The rule is {rule_name(audit)}, fitted here to {among} and judged in sample, so it makes "
            "fewer errors than it would on new ones."
        )
        if not p.holdout:
            origin += " Set holdout to judge it on people that it has not seen."
    if audit.out_of_sample:
        origin += " That does not apply to §3, §4, §6 and §7, which count only people it was not fitted to."
    if audit.first_rule.linear is not None:
        return f"{origin} It is linear, and people are told its weights and, with noise, its threshold."
    told = "local linear weights" if p.explanation == "weights" else "a nearby accepted point"
    return f"{origin} It is not linear, so each person is told {told}; the model itself always decides."
