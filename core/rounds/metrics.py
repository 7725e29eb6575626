"""What a round adds up to. To add a metric, compute it in `tally` and describe it in `METRICS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gameable.core.arrays import PerPerson, PerRun, ratio
from gameable.core.counting import mean, total
from gameable.core.parameters import Parameters
from gameable.core.people.consequences import affected_features
from gameable.core.people.population import Source
from gameable.core.rounds.burden import burden
from gameable.core.rounds.payoffs import amounts, checks_cost, utility
from gameable.core.rounds.record import Round

Metrics = dict[str, PerRun]

_AT_EACH_DECISION = {
    "tp": "True positives: accepted and qualified",
    "fp": "False positives: accepted but not qualified",
    "tn": "True negatives: rejected and not qualified",
    "fn": "False negatives: rejected but qualified",
    "accuracy": "The share of correct decisions",
    "institution_utility": "`tp_gain` × TP − `fp_loss` × FP − `checks_cost`. TP and FP count by any `amount`",
}
_OF_LOANS = {
    "bad_rate": "FP / (TP + FP); 0 if nobody is accepted",
    "checks_cost": "The expected cost of checking the applications that would be accepted",
}
METRICS = {
    **{f"{name}_before": f"`{name}` before people adapt" for name in _AT_EACH_DECISION},
    **_AT_EACH_DECISION,
    "delta_tp": "`tp` − `tp_before`",
    "delta_fp": "`fp` − `fp_before`",
    "improvement_share": "ΔTP / (ΔTP + ΔFP); empty where that divides by 0",
    "movers": "People who improve or fake in this round",
    "improvers": "People who improve in this round",
    "fakers": "People who fake in this round. A fake under 1% of the whole move does not count",
    "caught": "Fakers who are caught, by checks or with `enforce`",
    "gamed": "People accepted on a false report, who would be rejected on their real features",
    "gamed_fp": "The false positives among the gamed",
    "welfare": "Benefits received less effort and penalties paid, summed over people",
    "social_burden": "The mean least effort cost of reaching the true boundary, over those qualified before "
    "the round who can reach it; 0 if there are none",
    "shut_out": "People qualified before the round who cannot reach the boundary at any cost",
    **{f"{name}_before": f"`{name}` before people adapt" for name in _OF_LOANS},
    **_OF_LOANS,
    "recourse_reliability": "The share accepted among movers who reached the cutoff that they were told; "
    "1 if there are none",
}
HOLDOUT_METRICS = {
    "holdout_utility_before": "`institution_utility_before` among the people kept out of training",
    "holdout_utility": "`institution_utility` among the people kept out of training",
}
GAP_METRICS = {
    "acceptance_gap": "The highest acceptance rate of a group less the lowest, over those that are shown",
    "tpr_gap": "The same for the true positive rate, over groups with qualified people",
    "fpr_gap": "The same for the false positive rate, over groups with unqualified people",
    "burden_gap": "The same for `social_burden`",
}
# For each feature that has `if_good` or `if_bad`: its mean real value before and after the round, and the
# part of the difference that is a consequence of the decision.
_OF_CONSEQUENCES = ("mean_before_{}", "mean_after_{}", "mean_consequence_{}")


@dataclass(frozen=True)
class PersonOutcomes:
    """What happened to each person in a round."""

    accepted_before: PerPerson
    qualified_before: PerPerson
    accepted: PerPerson
    qualified: PerPerson
    improves: PerPerson
    fakes: PerPerson
    caught: PerPerson
    gamed: PerPerson
    payoff: PerPerson
    burden: PerPerson  # 0 for those who need no move or have no way in
    shut_out: PerPerson
    reached: PerPerson  # moved, and reached the cutoff of the first decision
    # None without an `amount`, or without checks that cost anything.
    amount_before: PerPerson | None
    amount: PerPerson | None
    checks_cost_before: PerPerson | None
    checks_cost: PerPerson | None
    weight: PerPerson | None = None  # how many applicants each stands for

    @classmethod
    def from_round(cls, record: Round, *, with_burden: bool = True) -> Self:
        first, final, response = record.first, record.final, record.response
        least_effort = np.zeros((1, first.people.count))
        if with_burden:
            least_effort = burden(first, response.costs)
        improves, fakes = response.improves, response.fakes
        reached = final.passed if final.by_rule else first.rule.accepts(final.people, final.people.reported)
        shut_out = np.isinf(least_effort)
        lying = fakes if final.people.lying is None else final.people.lying
        return cls(
            accepted_before=first.accepted,
            qualified_before=first.people.qualified,
            accepted=final.accepted,
            qualified=final.people.qualified,
            improves=improves,
            fakes=fakes,
            caught=record.caught,
            gamed=final.accepted & ~final.on_merit & lying,
            payoff=record.payoffs.person,
            burden=np.where(shut_out, 0.0, least_effort),
            shut_out=shut_out,
            reached=(improves | fakes) & reached,
            amount_before=amounts(first.people, record.parameters),
            amount=amounts(final.people, record.parameters),
            checks_cost_before=checks_cost(first),
            checks_cost=checks_cost(final),
            weight=final.people.weight,
        )


class Measures(NamedTuple):
    outcomes: PersonOutcomes
    overall: Metrics
    groups: list[Metrics]  # in the order of the source's `groups`


def metric_names(parameters: Parameters, source: Source) -> list[str]:
    """The metrics that a scenario reports, in order."""
    return [
        *METRICS,
        *(each.format(name) for name in affected_features(source.schema) for each in _OF_CONSEQUENCES),
        *(HOLDOUT_METRICS if parameters.holdout else ()),
        *(GAP_METRICS if source.groups else ()),
    ]


def measure(record: Round, *, with_burden: bool = True) -> Measures:
    """A round's metrics: over everyone, over the held-out people and by group."""
    outcomes = PersonOutcomes.from_round(record, with_burden=with_burden)
    parameters = record.parameters
    people = record.people
    affected = _affected_values(record)
    overall = tally(outcomes, parameters) | _means(affected, people.weight)
    if record.held_out is not None:
        unseen = tally(outcomes, parameters, record.held_out)
        overall |= {name: unseen[name.replace("holdout", "institution")] for name in HOLDOUT_METRICS}
    groups = []
    for code in range(len(people.source.groups)):
        members = np.asarray(people.arrivals.group == code)
        counts = tally(outcomes, parameters, members)
        groups.append(rates(counts) | counts | _means(affected, people.weight, members))
    return Measures(outcomes, overall | gaps(groups) if groups else overall, groups)


def improvement_share(delta_tp: PerRun, delta_fp: PerRun) -> PerRun:
    return ratio(delta_tp, delta_tp + delta_fp)


def tally(outcomes: PersonOutcomes, parameters: Parameters, among: PerPerson | None = None) -> Metrics:
    """`METRICS` over everyone, or `among` some. Each broadcasts to (..., runs)."""

    def count(values: PerPerson) -> PerRun:
        return total(values if among is None else values * among, outcomes.weight)

    people = count(np.ones((1, outcomes.accepted.shape[-1]), dtype=bool))
    before, after = (_decisions(outcomes, when, people, count, parameters) for when in ("_before", ""))
    delta_tp, delta_fp = after["tp"] - before["tp"], after["fp"] - before["fp"]
    shut_out = count(outcomes.shut_out & outcomes.qualified_before)
    burdened = before["tp"] + before["fn"] - shut_out
    metrics = {
        **{f"{name}_before": value for name, value in before.items()},
        **after,
        "delta_tp": delta_tp,
        "delta_fp": delta_fp,
        "improvement_share": improvement_share(delta_tp, delta_fp),
        "movers": count(outcomes.improves | outcomes.fakes),
        "improvers": count(outcomes.improves),
        "fakers": count(outcomes.fakes),
        "caught": count(outcomes.caught),
        "gamed": count(outcomes.gamed),
        "gamed_fp": count(outcomes.gamed & ~outcomes.qualified),
        "welfare": count(outcomes.payoff),
        "social_burden": ratio(count(outcomes.burden * outcomes.qualified_before), burdened, 0.0),
        "shut_out": shut_out,
        "recourse_reliability": ratio(
            count(outcomes.reached & outcomes.accepted), count(outcomes.reached), 1.0
        ),
    }
    return {name: metrics[name] for name in METRICS}


def rates(metrics: Metrics) -> Metrics:
    """A group's size and rates. A rate is NaN where the group has nobody that it applies to."""
    tp, fp, tn, fn = (metrics[name] for name in ("tp", "fp", "tn", "fn"))
    people = tp + fp + tn + fn
    return {
        "people": people,
        "acceptance_rate": ratio(tp + fp, people),
        "tpr": ratio(tp, tp + fn),
        "fpr": ratio(fp, fp + tn),
    }


def gaps(groups: list[Metrics]) -> Metrics:
    """`GAP_METRICS`, from each group's `tally` and `rates`."""

    def mean_burden(group: Metrics) -> PerRun:
        bearers = group["tp_before"] + group["fn_before"] - group["shut_out"]
        return np.where(bearers > 0, group["social_burden"], np.nan)

    def spread(values: list[PerRun]) -> PerRun:
        stacked = np.stack(np.broadcast_arrays(*values))
        return np.nan_to_num(np.fmax.reduce(stacked) - np.fmin.reduce(stacked))

    return {
        "acceptance_gap": spread([group["acceptance_rate"] for group in groups]),
        "tpr_gap": spread([group["tpr"] for group in groups]),
        "fpr_gap": spread([group["fpr"] for group in groups]),
        "burden_gap": spread([mean_burden(group) for group in groups]),
    }


def _affected_values(record: Round) -> dict[str, PerPerson]:
    """By metric, the values that it is the mean of."""
    schema, found = record.people.source.schema, {}
    for name in affected_features(schema):
        place = schema.names.index(name)
        before, decided, after = (
            each.real[..., place] * schema.unit[place] + schema.center[place]
            for each in (record.first.people, record.people, record.people_after)
        )
        missing = record.people.arrivals.missing
        for metric, values in zip(_OF_CONSEQUENCES, (before, after, after - decided), strict=True):
            found[metric.format(name)] = (
                values if missing is None else np.where(missing[..., place], np.nan, values)
            )
    return found


def _means(values: dict[str, PerPerson], weight: PerPerson | None, among: PerPerson | bool = True) -> Metrics:
    """Blanks are left out."""
    return {name: mean(each, weight, ~np.isnan(each) & among) for name, each in values.items()}


def _decisions(
    outcomes: PersonOutcomes, when: str, people: PerRun, count: Callable[[PerPerson], PerRun], p: Parameters
) -> Metrics:
    """The metrics of one decision. `when` is "_before" for the first, and "" for the final one."""
    accepted, qualified, amount, checked = (
        getattr(outcomes, name + when) for name in ("accepted", "qualified", "amount", "checks_cost")
    )
    tp = count(accepted & qualified)
    fp, fn = count(accepted) - tp, count(qualified) - tp
    # Fractions would leave a rounding error where there is nobody.
    tn = people - tp - fp - fn if tp.dtype.kind == "i" else count(~(accepted | qualified))
    good, bad = tp, fp
    if amount is not None:
        good, bad = (count(amount * (accepted & each)) for each in (qualified, ~qualified))
    checks = np.zeros(1) if checked is None else count(checked)
    return {
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "accuracy": ratio(tp + tn, people),
        "institution_utility": utility(good[..., None], bad[..., None], p, checks[..., None])[..., 0],
        "bad_rate": ratio(fp, tp + fp, 0.0),
        "checks_cost": checks,
    }
