"""`gameable.sensitivity`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from gameable.api.stored import stored_options
from gameable.batch.sensitivity import Sensitivity, run_sensitivity
from gameable.core.errors import InputError
from gameable.data.folders import check_result_folder, result_folder
from gameable.data.spreadsheets import write_csv
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.setup import Setup, prepare

_FILES = ("indices.csv", "points.csv", "sensitivity.png")


def sensitivity(
    scenario: str | Path | None = None,
    ranges: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    metric: str | None = None,
    samples: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    **parameters: Any,
) -> Sensitivity:
    """Sobol indices of `metric` (by default `delta_fp`) over `ranges`, such as {"detection": (0.2, 1)}.

    What is not given comes from the scenario file's [sensitivity] table, so a result folder can be replayed.
    """
    setup = prepare(scenario, parameters)
    stored = stored_options(scenario, "sensitivity", ("vary", "metric", "samples", "replicates"))
    if ranges is None and "vary" not in stored:
        raise InputError(
            "Say what is uncertain, as --vary detection=0.2:1, or ranges={'detection': (0.2, 1)} in Python."
        )
    if isinstance(ranges, Collection) and (both := [name for name in parameters if name in list(ranges)]):
        raise InputError(f"{both[0]} is both set and varied. Keep one of the two.")
    if out is not None:
        check_result_folder(out, [*_FILES, *scenario_files(setup)])
    result = run_sensitivity(
        setup,
        stored["vary"] if ranges is None else ranges,
        metric=stored.get("metric", "delta_fp") if metric is None else metric,
        samples=stored.get("samples") if samples is None else samples,
        replicates=stored.get("replicates") if replicates is None else replicates,
        seed=setup.chosen_seed(seed),
        workers=workers,
        progress=progress,
    )
    if out is not None:
        with result_folder(out) as folder:
            _write(result, setup, folder)
    return result


def _write(result: Sensitivity, setup: Setup, folder: Path) -> None:
    from gameable.views.sensitivity_plots import sensitivity_figure
    from gameable.views.style import house_style, save_figure

    indices, points, picture = (folder / name for name in _FILES)
    write_csv(result.indices, indices)
    write_csv(result.points, points)
    with house_style():
        save_figure(sensitivity_figure(result), picture)
    options = {"metric": result.metric, "samples": result.samples, "replicates": result.replicates}
    vary = {name: [each.low, each.high] for name, each in result.ranges.items()}
    write_scenario(setup, result.seed, folder, {"sensitivity": {**options, "vary": vary}})
