"""The files that a visitor can take away. Each comes from a replay, as on the command line."""

import io
import threading
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from gameable.batch.run import Run
from gameable.core.errors import InputError
from gameable.model.model import StrategicModel
from gameable.model.saving import write_scenario
from gameable.model.scenario import Setup
from gameable.views.dashboard.jobs import Progress
from gameable.views.dashboard.plans import Plan

# Matplotlib's settings are global, so tabs take turns at drawing.
_drawing = threading.Lock()


class File(NamedTuple):
    name: str
    content: bytes


def made(kind: Any, plan: Plan, played: int, progress: Progress) -> File:
    makers = {"results": _results, "report": _report, "scenario": _scenario}
    if kind not in list(makers):
        raise InputError("There is no such download.")
    return makers[kind](plan.ending_at(played), plan.seed, progress)


def _results(setup: Setup, seed: int, progress: Progress) -> File:
    from gameable.batch.run import write_run

    model = StrategicModel(setup, rng=seed)
    while model.running:
        progress(model.round, setup.parameters.rounds + 1)
        model.step()
    with _drawing:
        return _packed("results", lambda folder: write_run(Run(model), folder))


def _report(setup: Setup, seed: int, progress: Progress) -> File:
    from gameable.batch.audit.evidence import run_audit
    from gameable.batch.audit.report.page import render_report

    audit = run_audit(setup, seed, progress=progress)
    with _drawing:
        return File("report.html", render_report(audit).encode())


def _scenario(setup: Setup, seed: int, progress: Progress) -> File:
    return _packed("scenario", lambda folder: write_scenario(setup, seed, folder))


def _packed(name: str, write: Callable[[Path], object]) -> File:
    """What `write` puts in a folder: a lone file as it is, and several as a zip of the folder `name`."""
    with TemporaryDirectory(prefix="gameable-") as folder:
        write(Path(folder))
        paths = sorted(Path(folder).iterdir())
        if len(paths) == 1:
            return File(paths[0].name, paths[0].read_bytes())
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, f"{name}/{path.name}")
    return File(f"{name}.zip", buffer.getvalue())
