"""`gameable sweep`."""

import atexit
import gc
import math
import os
import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import gameable
from gameable.cli import options
from gameable.cli.terminal import messages, output, print_table, progress_bar, say
from gameable.core.errors import FailedRunsWarning, counted

if TYPE_CHECKING:
    from gameable.batch.sweep.results import Sweep

_CELLS_SHOWN, _FAILURES_SHOWN = 20, 5

Engine = Annotated[
    str, Option(metavar="fast|mesa", help="Blocks of arrays, or Mesa's batch_run. The rows are equal.")
]
Plot = Annotated[
    list[str] | None, Option(metavar="METRIC", help="A metric to draw and show. Repeat for more.")
]


def command(
    out: options.Out,
    scenario: options.Scenario = None,
    vary: options.Vary = None,
    replicates: options.Replicates = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    engine: Engine = "fast",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    plot: Plot = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
) -> None:
    """Run a scenario over a grid of settings, many times each. The same command again resumes."""
    _import_libraries()
    from gameable.cli.parsing import parse_axes

    settings = options.settings(assignments, model, trust_pickle)
    warnings.simplefilter("ignore", FailedRunsWarning)  # they are listed below
    try:
        with progress_bar("Runs") as progress:
            result = gameable.sweep(
                scenario,
                parse_axes(vary) or None,
                replicates=replicates,
                seed=seed,
                engine=engine.strip().lower(),
                workers=workers,
                scheduler=scheduler,
                out=out,
                plot=plot,
                progress=progress,
                **settings,
            )
    except KeyboardInterrupt:
        say("Stopped. Finished blocks are kept, and the same command resumes.", messages)
        raise Exit(130) from None
    _show(result, plot, out)
    if len(result.failures):
        _show_failures(result, out)
        raise Exit(1)


def _import_libraries() -> None:
    """Imports are half of a short sweep's time, so they are made all at once and in the cheapest way."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # sweeps use one, and idle ones would spin
    gc.disable()  # imports make no garbage, and searching them for it takes half a second
    try:
        # Mesa is first, as it searches all loaded modules once for each frame of the stack.
        for module in ("mesa", "scipy.optimize", "gameable.batch.sweep.sweep", "gameable.batch.sweep.plots"):
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _show(sweep: "Sweep", plot: list[str] | None, out: Path) -> None:
    from gameable.batch.sweep.plots import axis_label
    from gameable.batch.sweep.results import last_rounds
    from gameable.batch.sweep.sweep import USUAL_METRICS
    from gameable.views.text import number

    cells, metrics = last_rounds(sweep.summary), plot or USUAL_METRICS
    runs, played = len(cells) * sweep.replicates, sweep.summary["round"].max()
    size = f"{counted(len(cells), 'cell')} × {counted(sweep.replicates, 'replicate')}"
    output.print(f"{size} = {counted(runs, 'run')}, seed {sweep.seed}", style="bold")
    if sweep.resumed:
        output.print(f"Resumed: {sweep.resumed:,} of them were already done.")
    output.print()
    if len(cells) <= _CELLS_SHOWN:
        output.print(f"Mean ± standard error{', in the last round' if played > 1 else ''}")
        rows = [
            [axis_label(row[name]) for name in sweep.axes]
            + [_estimate(row[name], row[f"{name}_se"]) for name in metrics]
            for row in cells.to_dict("records")
        ]
        print_table([*sweep.axes, *metrics], rows)
    else:
        spans = [[name, number(cells[name].min()), number(cells[name].max())] for name in metrics]
        print_table(["Mean of a cell" + (", last round" if played > 1 else ""), "Lowest", "Highest"], spans)
    say(f"Results are in {out}: summary.csv, sweep.png, runs/, scenario.toml")


def _estimate(mean: float, error: float) -> str:
    """Both to the second figure of the error."""
    from gameable.views.text import number

    if not 1e-6 < error < 1e12:
        return number(mean)
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{mean:,.{places}f} ± {error:,.{places}f}"


def _show_failures(sweep: "Sweep", out: Path) -> None:
    from gameable.batch.sweep.plots import axis_label

    failed = f"{len(sweep.failures):,} of the runs failed, and the means leave them out"
    say(f"Error: {failed}. All are listed in {out / 'failures.csv'}.", messages)
    for run in sweep.failures.head(_FAILURES_SHOWN).to_dict("records"):
        cell = "".join(f"{name}={axis_label(run[name])}, " for name in sweep.axes)
        say(f"- {cell}replicate {run['replicate']}, seed {run['seed']}: {run['error']}", messages)
