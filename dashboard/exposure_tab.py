"""The tab "Exposure": whom a lie of a given size gets in, what that costs, and what verifying would stop."""

import json
from typing import Any, NamedTuple, cast

import numpy as np
import solara

from gameable.batch.exposure import words
from gameable.batch.exposure.exposure import Exposure, find_exposure
from gameable.batch.exposure.fields import same_field
from gameable.dashboard.jobs import Progress, use_job
from gameable.dashboard.limits import field, option_at
from gameable.dashboard.scenario import Facts, Scenario, what_changed
from gameable.dashboard.session import Session
from gameable.dashboard.wording import OF_EXPOSURE, drawn_outcomes, open_leaks, worded
from gameable.views.dashboard.vue import vue
from gameable.views.style import label
from gameable.views.text import number, percent

# The browser is given the answer for each of these sizes, so its sliders wait for nothing.
_SIZES = np.linspace(0, 1, 101).round(2).tolist()


class Searched(NamedTuple):
    found: Exposure
    shown: dict[str, Any]


def facts(scenario: Scenario) -> Facts:
    idle = (*scenario.beside_the_rule, "liar_share")
    return {**scenario.facts(but=idle), "what is verified": verified(scenario)}


def fakeable(scenario: Scenario) -> list[Any]:
    return list(scenario.setup.source.schema.space.fakeable_inputs) if scenario.is_complete else []


def verified(scenario: Scenario) -> tuple[Any, ...]:
    return tuple(name for name in fakeable(scenario) if name in scenario.verified)


def with_verified(scenario: Scenario, place: Any, on: Any) -> Scenario:
    names = same_field(option_at(fakeable(scenario), place), scenario.setup.source.schema.space)
    others = [name for name in scenario.verified if name not in names]
    return scenario.replaced(verified=(*others, *(names if on else ())))


def searched(scenario: Scenario, _: Any, progress: Progress) -> Searched:
    setup = scenario.to_run(1)
    found, p = find_exposure(setup, scenario.seed, list(verified(scenario)), progress), setup.parameters
    curve, can_lie = [], found.by_field and len(found.declined)
    for size in sorted({*_SIZES, p.lie_size}):
        row = found.at(size)
        loss = None if np.isnan(row["loss"]) else row["loss"]
        headline = words.headline(found, size) if can_lie else words.findings(found)[0]
        curve.append({"size": size, "admitted": row["admitted"], "loss": loss, "headline": headline})
    anyone = bool(found.by_field) and found.admitted().any()
    of_this_size = [*words.why_a_gain(found), *words.advice(found)] if anyone else []
    said = {*(each.sentence for each in setup.leaks), *setup.idle.values()}
    notes = [*drawn_outcomes(setup), *(each for each in found.notes if each not in said)]
    sample = ""
    if setup.source.table is not None and p.n_people != setup.source.size:
        sample = f"In a sample of {p.n_people:,} of the table's {setup.source.size:,} rows."
    priced = any(each.check_cost for each in setup.source.schema.features.values())
    shown = {
        "curve_json": json.dumps(curve),
        "declined": found.declined.count(),
        "size": p.lie_size,
        "currency": p.currency or "",
        "fields": dict(_field(row, priced) for row in found.fields.to_dict("records")),
        "sample": sample,
        "provisional": bool(setup.guesses),
        "priced": priced,
        "doors": list(map(worded, words.doors(found))),
        "advice": list(map(worded, of_this_size)),
        "leaks": open_leaks(setup),
        "notes": list(map(worded, dict.fromkeys([*notes, *words.assumptions(found)]))),
    }
    return Searched(found, shown)


def applicant(found: Exposure, wanted: int | None) -> dict[str, Any] | None:
    """The smallest lie of the `wanted` applicant, or else of one in the middle of those who get in."""
    people, sizes = found.declined.person, found.lies[1].size
    if not len(people):
        return None
    ranked = people[np.argsort(sizes, kind="stable")][: max(int(found.admitted().sum()), 1)]
    middle = len(ranked) // 2
    person = int(ranked[middle]) if wanted is None else wanted
    place = next(iter(np.flatnonzero(ranked == person)), middle - 1)
    lie = found.lie_of(person) if person in people else f"Applicant {person:,} is not among the declined."
    return {"person": person, "lie": lie, "next": int(ranked[(place + 1) % len(ranked)])}


def _field(row: dict[Any, Any], priced: bool) -> tuple[str, list[str]]:
    share, at_least = row["break_even_share"], "" if row["proved"] else "≥ "
    pays = "never" if share > 1 else "no price given" if share == 0 else percent(share)
    counts = [at_least + number(row[name]) for name in ("alone", "if_verified")]
    return label(row["feature"]), [*counts, pays] if priced else counts


@solara.component
def ExposureTab(session: Session, scenario: Scenario, shown: bool) -> None:
    job = use_job(facts, searched)
    wanted, set_wanted = solara.use_state(cast(int | None, None))
    now, running = facts(scenario), job.status.value.state == "running"
    latest, obstacle = job.result.value, scenario.obstacle if shown else ""
    unanswered = bool(what_changed(job.asked, now)) or job.status.value.state == "cancelled"
    due = shown and not obstacle and unanswered

    def keep_up() -> None:
        if due and running:
            job.cancel()
        elif due:
            job.start(scenario)

    def setting(event: Any) -> None:
        with session.answering(str(name := field(event, "name"))):
            session.set(name, field(event, "value"))

    def verify(place: Any, on: Any) -> None:
        session.edit(with_verified(session.scenario, place, on))

    def meet(person: Any) -> None:
        set_wanted(person if isinstance(person, int) and abs(person) < 2**53 else None)

    solara.use_effect(keep_up, [due, running, scenario.edition])
    # A new size leaves the curve as it is. Only the fields are searched again.
    beyond_size = latest and what_changed(latest.facts, now, but=["lie_size"])
    vue(
        "exposure",
        found=latest and latest.value.shown,
        obstacle=obstacle,
        settings={name: getattr(scenario.parameters, name) for name in OF_EXPOSURE},
        fields=[[label(name), name in scenario.verified] for name in fakeable(scenario)] if shown else [],
        applicant=solara.use_memo(lambda: latest and applicant(latest.value.found, wanted), [latest, wanted]),
        event_setting=setting,
        event_verify=session.handler(verify, "place", "on"),
        event_meet=meet,
        **job.props(session, scenario) | {"outdated": bool(beyond_size)},
    )
