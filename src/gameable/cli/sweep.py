"""`gameable sweep`."""

import atexit
import gc
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Exit, Option

from gameable.cli import options
from gameable.cli.parsing import parse_axes, parse_settings
from gameable.cli.terminal import messages, output, print_table, printable, progress_bar

if TYPE_CHECKING:
    from gameable.batch.sweep.results import Sweep

_CELLS_SHOWN, _FAILURES_SHOWN = 20, 5

Engine = Annotated[
    str,
    Option(
        "--engine", metavar="fast|mesa", help="Blocks of arrays, or Mesa's batch_run. The rows are equal."
    ),
]
Plot = Annotated[
    list[str] | None, Option("--plot", metavar="METRIC", help="A metric to draw and show. Repeat for more.")
]


def command(
    out: options.Out,
    scenario: options.Scenario = None,
    axes: options.Vary = None,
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
    settings, vary = options.with_model(parse_settings(assignments), model, trust_pickle), parse_axes(axes)

    from gameable.batch.sweep.grid import check_size

    check_size(math.prod(map(len, vary.values())), replicates or 1)  # before the slow imports

    # Sweeps use one thread a process, and idle BLAS threads would spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with _without_collecting():
        import mesa  # noqa: F401  first, as it searches all loaded modules once for each frame of the stack
        import scipy.optimize  # noqa: F401  nearly every sweep fits with it

        from gameable.batch.sweep.sweep import sweep
        from gameable.core.errors import FailedRunsWarning

    warnings.simplefilter("ignore", FailedRunsWarning)  # they are listed below
    try:
        with progress_bar("Runs") as progress:
            result = sweep(
                scenario,
                vary or None,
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
        _stop("Stopped. Finished blocks are kept, and the same command resumes.", 130)
    _show(result, plot, out)
    if len(result.failures):
        _stop(_failures(result, out), 1)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Imports make no garbage, and searching them for it takes half a second of a short sweep."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _show(sweep: "Sweep", plot: list[str] | None, out: Path) -> None:
    from gameable.batch.sweep.plots import USUAL_METRICS, axis_label
    from gameable.batch.sweep.results import last_rounds
    from gameable.core.errors import counted
    from gameable.views.text import number

    cells, metrics = last_rounds(sweep.summary), plot or USUAL_METRICS
    runs, played = len(cells) * sweep.replicates, sweep.summary["round"].max()
    size = (
        f"{counted(len(cells), 'cell')} × {counted(sweep.replicates, 'replicate')} = {counted(runs, 'run')}"
    )
    output.print(f"{size}, seed {sweep.seed}", style="bold")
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
    output.print(
        printable(f"Results are in {out}: summary.csv, sweep.png, runs/, scenario.toml"), soft_wrap=True
    )


def _estimate(mean: float, error: float) -> str:
    """Both to the second figure of the error."""
    from gameable.views.text import number

    if not 1e-6 < error < 1e12:
        return number(mean)
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{mean:,.{places}f} ± {error:,.{places}f}"


def _failures(sweep: "Sweep", out: Path) -> str:
    from gameable.batch.sweep.plots import axis_label

    lines = [
        f"Error: {len(sweep.failures):,} of the runs failed, and the means leave them out. "
        f"All are listed in {out / 'failures.csv'}."
    ]
    for failure in sweep.failures.head(_FAILURES_SHOWN).to_dict("records"):
        cell = "".join(f"{name}={axis_label(failure[name])}, " for name in sweep.axes)
        lines.append(f"- {cell}replicate {failure['replicate']}, seed {failure['seed']}: {failure['error']}")
    return "\n".join(lines)


def _stop(message: str, status: int) -> NoReturn:
    messages.print(printable(message), soft_wrap=True)
    raise Exit(status)
