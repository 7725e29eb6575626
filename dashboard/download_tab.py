"""The tab "Download": the results, the report and the scenario, each made from the scenario on show."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import solara
from solara import component_vue

from gameable.batch.run import Run
from gameable.core.errors import InputError, counted
from gameable.dashboard.audit_tab import AuditView, Subject, audit_view
from gameable.dashboard.controls import in_force
from gameable.dashboard.jobs import Job, Progress, drawing, use_job
from gameable.dashboard.scenario import Scenario
from gameable.model.model import StrategicModel
from gameable.model.saving import write_scenario
from gameable.views.dashboard.panels import Event
from gameable.views.text import value_title

_SET_WITH_A_TABLE = ("label", "favorable", "group", "sample_weight", "amount", "threshold", "knockouts")


class File(NamedTuple):
    name: str
    content: bytes


def results_file(scenario: Scenario, progress: Progress) -> File:
    model = StrategicModel(scenario.to_run(), rng=scenario.seed)
    while model.running:
        progress(model.round, scenario.rounds + 1)
        model.step()
    with drawing:
        return _packed("results", Run(model).save)


def scenario_file(scenario: Scenario) -> File:
    names = {"table": scenario.file_names.get("data"), "model": scenario.model_name}
    stated: dict[str, dict[str, Any]] = {
        "audit": names,
        "exposure": {"verified": list(map(str, scenario.verified))},
    }
    sections = {
        title: {key: each for key, each in keys.items() if each}
        for title, keys in stated.items()
        if any(keys.values())
    }
    setup = scenario.to_run()
    return _packed("scenario", lambda folder: write_scenario(setup, scenario.seed, folder, sections))


def report_file(subject: Subject, current: AuditView | None, progress: Progress) -> File:
    """The `current` report, or else a new one."""
    return File("report.html", (current or audit_view(subject, progress)).report.encode())


def _packed(name: str, write: Callable[[Path], object]) -> File:
    """What `write` puts in a folder: a lone file as it is, and several as a zip of the folder `name`."""
    with TemporaryDirectory(prefix="gameable-") as temporary:
        folder = Path(temporary, name)
        folder.mkdir()
        write(folder)
        paths = sorted(folder.iterdir())
        if len(paths) == 1:
            return File(paths[0].name, paths[0].read_bytes())
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, f"{name}/{path.name}")
    return File(f"{name}.zip", buffer.getvalue())


@solara.component
def DownloadTab(to_audit: Callable[[], Subject], auditing: Job[AuditView]) -> None:
    subject = to_audit()
    scenario, p = subject.scenario, subject.scenario.parameters
    job: Job[File] = use_job()
    of_the_table = {name: getattr(p, name) for name in _SET_WITH_A_TABLE}
    settings = {**of_the_table, **in_force(scenario), "rounds": scenario.rounds, "seed": str(scenario.seed)}
    people = counted(p.n_people or 0, "person", "people")

    def make(kind: Any) -> None:
        now = to_audit()

        def work(progress: Progress) -> File:
            match kind:
                case "results":
                    return results_file(now.scenario, progress)
                case "report":
                    return report_file(now, current, progress)
                case "scenario":
                    return scenario_file(now.scenario)
            raise InputError("There is no such download.")

        current = None if auditing.outdated(now.facts) or now.scenario.obstacle else auditing.value
        job.start(now.facts, work)

    _Downloads(
        run=f"{scenario.title}: {people}, {counted(scenario.rounds, 'round')}, seed {scenario.seed}.",
        behaviour=subject.behaviour,
        settings=[[name, value_title(value)] for name, value in settings.items() if value is not None],
        status=job.shown(subject.facts),
        file=job.value and job.value._asdict(),
        event_make=make,
        event_cancel=lambda _: job.cancel(),
        event_saved=lambda _: job.result.set(None),
    )


@component_vue("templates/downloads.vue")
def _Downloads(
    run: str,
    behaviour: str,
    settings: list[Any],
    status: dict[str, Any],
    file: Any,
    event_make: Event,
    event_cancel: Event,
    event_saved: Event,
) -> None: ...
