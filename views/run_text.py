"""What happened in a run, in plain sentences and in tables of text whose first row holds the headings."""

import numpy as np
import pandas as pd

from gameable.core.errors import counted
from gameable.core.privacy import WITHHELD
from gameable.core.rounds.metrics import GAP_METRICS, gaps
from gameable.data.tables.applicants import Applicants
from gameable.data.tables.checks import SMALL_GROUP
from gameable.data.tables.labels import NO_LABEL
from gameable.model.model import StrategicModel
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup
from gameable.views.style import label
from gameable.views.text import listed, metric_title, number, percent

Rows = list[list[str]]

_COMPARED = ("tp", "fp", "tn", "fn", "accuracy", "institution_utility", "holdout_utility")
_RESPONSES = (
    *("improvers", "fakers", "caught", "gamed", "welfare", "social_burden"),
    *("shut_out", "checks_cost", "recourse_reliability"),
)
_RATES = ("acceptance_rate", "tpr", "fpr")
_ROUNDING = 1e-12  # of a sum of row weights


def what_happened(model: StrategicModel) -> str:
    metrics = model.history.metrics
    first, last = metrics.iloc[0], metrics.iloc[-1]
    parts = [_who_moved(model), _decisions(model, first, last), _faking(model, last)]
    if not (groups := model.history.groups).empty:
        parts += [_acceptance_by_group(model), WITHHELD if groups["tp"].isna().any() else ""]
    if len(metrics) > 1:
        parts.append(model.history.course.sentence)
    if (unknown := model.setup.dataset.unknown_outcomes) is not None:
        parts.append(unknown.sentence)
    return " ".join(filter(None, parts))


def _counted(count: float, one: str, many: str = "") -> str:
    """Row weights can make a count a fraction."""
    return f"{number(count)} {one if count == 1 else many or f'{one}s'}"


def _applicants(model: StrategicModel) -> str:
    return _counted(model.setup.dataset.applicants(model.history.latest.people.count), "person", "people")


def _who_moved(model: StrategicModel) -> str:
    metrics, people = model.history.metrics, _applicants(model)
    moves, improvers, fakers = (metrics[name].sum() for name in ("movers", "improvers", "fakers"))
    rounds = f" in {counted(len(metrics), 'round')}" if len(metrics) > 1 else ""
    if not moves:
        return f"Nobody moved{rounds}."
    if rounds:
        names = "by improving", "by faking", "by both at once"
        opening = f"{people} moved {_counted(moves, 'time')}{rounds}"
    else:
        names = "improved", "faked", "both improved and faked"
        opening = f"{number(moves)} of {people} moved"
    counts = moves - fakers, moves - improvers, improvers + fakers - moves
    kinds = {name: count for name, count in zip(names, counts, strict=True) if count > _ROUNDING * moves}
    if rounds and len(kinds) == 1:
        return f"{opening}, always {next(iter(kinds))}."
    return f"{opening}: {listed([f'{number(count)} {kind}' for kind, count in kinds.items()])}."


def _decisions(model: StrategicModel, first: pd.Series, last: pd.Series) -> str:
    subjects = {
        "tp": "true positives",
        "fp": "false positives",
        "institution_utility": "the Institution's utility",
    }
    changes = [_change(subject, first[f"{name}_before"], last[name]) for name, subject in subjects.items()]
    text, p = listed(changes), model.parameters
    if len(model.history.metrics) > 1:
        newcomers = ", with newcomers replacing people on the way" if p.renews else ""
        return f"From the first decision to the last{newcomers}, {text}."
    redrawn = model.setup.source.fresh_luck and p.label_noise
    return f"{text[0].upper()}{text[1:]}{', with outcomes drawn afresh for everyone' if redrawn else ''}."


def _faking(model: StrategicModel, last: pd.Series) -> str:
    gamed, caught = last["gamed"], model.history.metrics["caught"].sum()
    sentences = []
    if gamed:
        when = "In the end, " if len(model.history.metrics) > 1 else ""
        who = _counted(gamed, "accepted person", "accepted people")
        sentences.append(f"{when}{who} would be rejected on their real features.")
    if (model.parameters.enforce or caught) and model.history.metrics["fakers"].any():
        fakes = _counted(caught, "fake")
        sentences.append(f"Enforcement caught and rejected {fakes}." if caught else "No fake was caught.")
    return " ".join(sentences)


def _acceptance_by_group(model: StrategicModel) -> str:
    final = compared_groups(model.history.groups, model.setup)
    if len(final) < 2:
        return ""
    rates, names = final["acceptance_rate"].to_numpy(), final["group"].tolist()
    low, high = rates.argmin(), rates.argmax()
    if percent(rates[low]) == percent(rates[high]):
        which = " that is large enough to compare" if len(final) < len(model.setup.source.groups) else ""
        return f"Every group{which} ends with {percent(rates[low])} accepted."
    return (
        f"Acceptance ends highest in group {label(names[high])} ({percent(rates[high])}) and lowest in group "
        f"{label(names[low])} ({percent(rates[low])})."
    )


def compared_groups(groups: pd.DataFrame, setup: Setup) -> pd.DataFrame:
    """The last round's that are large enough. A preset's differ by construction, whatever their size."""
    final, source = groups[groups["round"] == groups["round"].max()], setup.source
    if not isinstance(source, Applicants):
        return final[final["people"] > 0]
    # With weights it is the rows that must be many, and a sample has a row for each person.
    whole = setup.parameters.n_people == source.size
    rows = np.array(list(source.group_sizes.values())) if whole else final["people"]
    return final[(rows >= SMALL_GROUP) & (final["people"] > 0)]


def _change(subject: str, before: float, after: float) -> str:
    if before == after:
        return f"{subject} stayed at {number(after)}"
    verb = "rose" if after > before else "fell"
    if number(before) == number(after):
        return f"{subject} {verb} by {number(abs(after - before))} to {number(after)}"
    return f"{subject} {verb} from {number(before)} to {number(after)}"


def heading(model: StrategicModel) -> str:
    p = model.parameters
    if p.preset is not None:
        subject = PRESETS[p.preset].title
    else:
        subject = "No outcomes" if p.label == NO_LABEL else f"Outcome {p.label!r}, good when {p.favorable!r}"
    rounds = f", {counted(p.rounds, 'round')}" if p.rounds > 1 else ""
    people = model.history.latest.people
    rows = "" if people.weight is None else f" in {counted(people.count, 'weighted row')}"
    return f"{subject}: {_applicants(model)}{rows}{rounds}, seed {model.seed}"


def run_tables(model: StrategicModel) -> list[Rows]:
    tables = [_before_and_after(model), _responses(model)]
    return tables if model.history.groups.empty else [*tables, _groups_table(model)]


def _before_and_after(model: StrategicModel) -> Rows:
    metrics = model.history.metrics
    first, last = metrics.iloc[0], metrics.iloc[-1]
    when = ["Before round 1", f"After round {len(metrics)}"] if len(metrics) > 1 else ["Before", "After"]
    rows = [["", *when, "Change"]]
    for name in (name for name in _COMPARED if name in metrics):
        before, after = first[f"{name}_before"], last[name]
        if name == "accuracy":
            points = number(round(100 * (after - before), 1), signed=True)
            cells = [percent(before), percent(after), f"{points} pts"]
        else:
            cells = [number(before), number(after), number(after - before, signed=True)]
        rows.append([metric_title(name), *cells])
    return rows


def _responses(model: StrategicModel) -> Rows:
    metrics, p = model.history.metrics, model.parameters
    applies = {
        "caught": p.enforce or metrics["caught"].any(),
        "shut_out": metrics["shut_out"].any(),
        "checks_cost": metrics["checks_cost"].any(),
        "recourse_reliability": p.capacity or p.lottery,
    }
    names = [name for name in _RESPONSES if applies.get(name, True)]
    shown = metrics.iloc[sorted({0, len(metrics) - 1})]
    headings = [f"Round {each}" for each in shown["round"]] if len(shown) > 1 else [""]
    return [["Response", *headings], *([metric_title(name), *map(number, shown[name])] for name in names)]


def _groups_table(model: StrategicModel) -> Rows:
    groups = model.history.groups
    rows = [["Group, at the end", "People", "Accepted", "TP rate", "FP rate", "Social burden"]]
    for group in groups[groups["round"] == groups["round"].max()].to_dict("records"):
        rates = [percent(group[name]) for name in _RATES]
        rows.append([label(group["group"]), number(group["people"]), *rates, number(group["social_burden"])])
    compared = compared_groups(groups, model.setup).to_dict("records")
    if len(compared) < 2:
        return rows
    widest = gaps([{str(key): np.asarray(value) for key, value in each.items()} for each in compared])
    *rate_gaps, burden_gap = (float(widest[name]) for name in GAP_METRICS)
    return [*rows, ["Widest gap", "", *(f"{100 * gap:.1f} pts" for gap in rate_gaps), number(burden_gap)]]
