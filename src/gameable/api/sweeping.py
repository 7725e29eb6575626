"""`gameable.sweep`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gameable.api.stored import stored_options
from gameable.batch.sweeping.cells import listed_axes
from gameable.batch.sweeping.section import OPTIONS, stored_axes
from gameable.batch.sweeps import Progress, Sweep, run_sweep
from gameable.core.errors import InputError, near_name_hint
from gameable.model.measures import metric_names
from gameable.model.setup import Setup, prepare
from gameable.views.sweep_plots import USUAL_METRICS, SweepPainter

REPLICATES = 20


def sweep(
    scenario: str | Path | None = None,
    vary: Mapping[str, Any] | None = None,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    engine: str = "fast",
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    plot: str | Sequence[str] | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Sweep:
    """Run a scenario at every combination of the values in `vary`, `replicates` times each (20 by default).

    The result has `summary`, `runs` and `failures`. With `out` they stream to that folder, which also gets a
    picture of the metrics in `plot`, and the same call resumes. A sweep's own scenario file brings its axes.
    """
    is_path = isinstance(scenario, str | Path)  # `prepare` words what is wrong with anything else
    section = stored_options(scenario if is_path else None, "sweep", OPTIONS)
    if vary is None:
        if "vary" not in section:
            raise InputError(
                "Say what to vary, as in --vary detection=0:1:11 or vary={'detection': [0.3, 0.7]}."
            )
        vary = stored_axes(section, Path(str(scenario)).expanduser(), parameters)
    vary = listed_axes(vary)
    first = {name: values[0] for name, values in vary.items()}
    if both := next((name for name in vary if name in parameters), None):
        raise InputError(f"{both} is both set and varied. Keep one of the two.")
    setup = _prepared(scenario, parameters, first)
    return run_sweep(
        setup,
        vary,
        replicates=next(
            each for each in (replicates, section.get("replicates"), REPLICATES) if each is not None
        ),
        seed=seed,
        engine=engine,
        workers=workers,
        scheduler=scheduler,
        out=out,
        progress=progress,
        painter=SweepPainter(_plotted(plot, setup, first)),
    )


def _prepared(scenario: str | Path | None, parameters: dict[str, Any], first: dict[str, Any]) -> Setup:
    with suppress(InputError):
        return prepare(scenario, parameters)
    # It may lack only what is varied, such as the threshold of its weights.
    return prepare(scenario, {**parameters, **first})


def _plotted(plot: str | Sequence[str] | None, setup: Setup, first: dict[str, Any]) -> Sequence[str]:
    if not plot:
        return USUAL_METRICS
    metrics, known = (
        [plot] if isinstance(plot, str) else list(dict.fromkeys(plot)),
        metric_names(setup.varied(first)),
    )
    if unknown := next((name for name in metrics if name not in known), None):
        raise InputError(f"This scenario has no metric {unknown!r} to plot. {near_name_hint(unknown, known)}")
    return metrics
