"""A run's main figures as tables of text. The first row of each holds its headings."""

from typing import TYPE_CHECKING

from gameable.core.metrics import GAP_METRICS
from gameable.model.presets import PRESETS
from gameable.views.names import counted, metric_title, number, percent
from gameable.views.style import label

if TYPE_CHECKING:
    from gameable.model.results import Result

Rows = list[list[str]]

_COMPARED = ("tp", "fp", "tn", "fn", "accuracy", "institution_utility", "holdout_utility")
_RATES = ("acceptance_rate", "tpr", "fpr")


def heading(result: "Result") -> str:
    p = result.parameters
    subject = (
        f"Outcome {p.label!r}, good when {p.favorable!r}" if p.preset is None else PRESETS[p.preset].title
    )
    rounds = f", {counted(p.rounds, 'round')}" if p.rounds > 1 else ""
    return f"{subject}: {counted(p.n_people or 0, 'person', 'people')}{rounds}, seed {result.seed}"


def run_tables(result: "Result") -> list[Rows]:
    return [
        _before_and_after(result),
        _responses(result),
        *([] if result.groups.empty else [_groups(result)]),
    ]


def _before_and_after(result: "Result") -> Rows:
    metrics = result.metrics
    first, last = metrics.iloc[0], metrics.iloc[-1]
    when = ["Before round 1", f"After round {len(metrics)}"] if len(metrics) > 1 else ["Before", "After"]
    rows = [["", *when, "Change"]]
    for name in (name for name in _COMPARED if name in metrics):
        before, after = first[f"{name}_before"], last[name]
        if name == "accuracy":
            cells = [
                percent(before),
                percent(after),
                f"{number(round(100 * (after - before), 1), signed=True)} pts",
            ]
        else:
            cells = [number(before), number(after), number(after - before, signed=True)]
        rows.append([metric_title(name), *cells])
    return rows


def _responses(result: "Result") -> Rows:
    metrics = result.metrics
    names = ["improvers", "fakers", "caught", "gamed", "welfare", "social_burden", "shut_out"]
    if not result.parameters.enforce:
        names.remove("caught")
    if not metrics["shut_out"].any():
        names.remove("shut_out")
    shown = metrics.iloc[sorted({0, len(metrics) - 1})]
    headings = [f"Round {each}" for each in shown["round"]] if len(shown) > 1 else [""]
    return [["Response", *headings], *([metric_title(name), *map(number, shown[name])] for name in names)]


def _groups(result: "Result") -> Rows:
    last = result.metrics.iloc[-1]
    rows = [["Group, at the end", "People", "Accepted", "TP rate", "FP rate", "Social burden"]]
    for group in result.groups[result.groups["round"] == last["round"]].to_dict("records"):
        rates = [percent(group[name]) for name in _RATES]
        rows.append([label(group["group"]), number(group["people"]), *rates, number(group["social_burden"])])
    *rate_gaps, burden_gap = (last[name] for name in GAP_METRICS)
    return [*rows, ["Widest gap", "", *(f"{100 * gap:.1f} pts" for gap in rate_gaps), number(burden_gap)]]
