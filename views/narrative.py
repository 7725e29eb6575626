"""What happened in a run, in plain sentences."""

from typing import TYPE_CHECKING, Any

from gameable.views.names import counted, listed, number, percent
from gameable.views.style import label

if TYPE_CHECKING:
    from gameable.model.results import Result


def what_happened(result: "Result") -> str:
    metrics = result.metrics
    first, last = metrics.iloc[0], metrics.iloc[-1]
    parts = [_who_moved(result), _decisions(result, first, last), _faking(result, last), _groups(result)]
    if len(metrics) > 1:
        parts.append(result.course.sentence)
    return " ".join(filter(None, parts))


def _who_moved(result: "Result") -> str:
    metrics, people = result.metrics, result.model.crowd.people.count
    moves, improvers, fakers = (int(metrics[name].sum()) for name in ("movers", "improvers", "fakers"))
    rounds = f" in {counted(len(metrics), 'round')}" if len(metrics) > 1 else ""
    if not moves:
        return f"Nobody moved{rounds}."
    both = improvers + fakers - moves
    if rounds:
        kinds = {"by improving": improvers - both, "by faking": fakers - both, "by both at once": both}
        opening = f"{counted(people, 'person', 'people')} moved {counted(moves, 'time')}{rounds}"
    else:
        kinds = {"improved": improvers - both, "faked": fakers - both, "both improved and faked": both}
        opening = f"{number(moves)} of {counted(people, 'person', 'people')} moved"
    if rounds and moves in kinds.values():
        return f"{opening}, always {next(kind for kind, count in kinds.items() if count)}."
    return f"{opening}: {listed([f'{number(count)} {kind}' for kind, count in kinds.items() if count])}."


def _decisions(result: "Result", first: Any, last: Any) -> str:
    subjects = {
        "tp": "true positives",
        "fp": "false positives",
        "institution_utility": "the Institution's utility",
    }
    changes = [_change(subject, first[f"{name}_before"], last[name]) for name, subject in subjects.items()]
    text, p = listed(changes), result.parameters
    if len(result.metrics) > 1:
        newcomers = ", with newcomers replacing people on the way" if p.turnover else ""
        return f"From the first decision to the last{newcomers}, {text}."
    redrawn = result.model.setup.source.fresh_luck and p.label_noise
    return f"{text[0].upper()}{text[1:]}{', with outcomes drawn afresh for everyone' if redrawn else ''}."


def _faking(result: "Result", last: Any) -> str:
    gamed, caught = int(last["gamed"]), int(result.metrics["caught"].sum())
    sentences = []
    if gamed:
        when = "In the end, " if len(result.metrics) > 1 else ""
        who = counted(gamed, "accepted person", "accepted people")
        sentences.append(f"{when}{who} would be rejected on their real features.")
    if result.parameters.enforce and result.metrics["fakers"].any():
        sentences.append(
            f"Enforcement caught and rejected {counted(caught, 'fake')}." if caught else "No fake was caught."
        )
    return " ".join(sentences)


def _groups(result: "Result") -> str:
    if result.groups.empty:
        return ""
    final = result.groups[
        (result.groups["round"] == result.groups["round"].max()) & (result.groups["people"] > 0)
    ]
    if len(final) < 2:
        return ""
    rates, names = final["acceptance_rate"].to_numpy(), final["group"].tolist()
    low, high = rates.argmin(), rates.argmax()
    if percent(rates[low]) == percent(rates[high]):
        return f"Every group ends with {percent(rates[low])} accepted."
    return (
        f"Acceptance ends highest in group {label(names[high])} ({percent(rates[high])}) and lowest in group "
        f"{label(names[low])} ({percent(rates[low])})."
    )


def _change(subject: str, before: float, after: float) -> str:
    if before == after:
        return f"{subject} stayed at {number(after)}"
    verb = "rose" if after > before else "fell"
    if number(before) == number(after):
        return f"{subject} {verb} by {number(abs(after - before))} to {number(after)}"
    return f"{subject} {verb} from {number(before)} to {number(after)}"
