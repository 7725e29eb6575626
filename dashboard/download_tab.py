"""The tab "Download": the results, the report and the scenario, each made from the scenario on show."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import solara

from gameable.batch.run import Run
from gameable.core.errors import InputError, counted
from gameable.dashboard.audit_tab import behaviour
from gameable.dashboard.controls import in_force
from gameable.dashboard.jobs import Job, Progress, drawing, use_job
from gameable.dashboard.monitor_tab import Calibrated
from gameable.dashboard.scenario import Scenario
from gameable.dashboard.session import Session
from gameable.model.model import StrategicModel
from gameable.model.saving import write_scenario
from gameable.views.dashboard.vue import vue
from gameable.views.text import value_title

_SET_WITH_A_TABLE = ("label", "favorable", "group", "sample_weight", "amount", "threshold", "knockouts")


class File(NamedTuple):
    name: str
    content: bytes


def made(auditing: Job[Any], scenario: Scenario, kind: Any, progress: Progress) -> File:
    match kind:
        case "results":
            model = StrategicModel(scenario.to_run(), rng=scenario.seed)
            while model.running:
                progress(model.round, scenario.rounds + 1)
                model.step()
            with drawing:
                return _packed("results", Run(model).save)
        case "report":
            current = None if scenario.obstacle else auditing.current(scenario)
            audit = current or auditing.work(scenario, None, progress)
            return File("report.html", audit["report"].encode())
        case "scenario":
            return scenario_file(scenario)
    raise InputError("There is no such download.")


def scenario_file(scenario: Scenario) -> File:
    names = {"table": scenario.file_names.get("data"), "model": scenario.model_name}
    sections: dict[str, dict[str, Any]] = {}
    if any(names.values()):
        sections["audit"] = {part: name for part, name in names.items() if name}
    if scenario.verified:
        sections["exposure"] = {"verified": list(map(str, scenario.verified))}
    setup = scenario.to_run()
    return _packed("scenario", lambda folder: write_scenario(setup, scenario.seed, folder, sections))


def _packed(name: str, write: Callable[[Path], object]) -> File:
    """What `write` puts in a folder: a lone file as it is, and several as a zip of the folder `name`."""
    with TemporaryDirectory(prefix="gameable-") as temporary:
        folder = Path(temporary, name)
        folder.mkdir()
        write(folder)
        paths = sorted(folder.iterdir())
        if len(paths) == 1:
            return File(paths[0].name, paths[0].read_bytes())
        archive = Path(shutil.make_archive(str(folder), "zip", temporary, name))
        return File(archive.name, archive.read_bytes())


@solara.component
def DownloadTab(
    session: Session, scenario: Scenario, calibrating: Job[Calibrated], auditing: Job[Any]
) -> None:
    job, p = use_job(auditing.facts, partial(made, auditing)), scenario.parameters
    of_the_table = {name: getattr(p, name) for name in _SET_WITH_A_TABLE}
    settings = {**of_the_table, **in_force(scenario), "rounds": scenario.rounds, "seed": str(scenario.seed)}
    people = counted(p.n_people or 0, "person", "people")
    vue(
        "downloads",
        about=f"{scenario.title}: {people}, {counted(scenario.rounds, 'round')}, seed {scenario.seed}.",
        behaviour=behaviour(calibrating, scenario),
        settings=[[name, value_title(value)] for name, value in settings.items() if value is not None],
        file=job.value and job.value._asdict(),
        event_saved=lambda _: job.result.set(None),
        **job.props(session, scenario),
    )
