"""`gameable.sensitivity`: Sobol indices of a metric over ranges of parameters."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.sensitivity.report import finding, sensitivity_figure
from gameable.batch.sweep.grid import check_size, checked_count, declared_name, parsed
from gameable.batch.sweep.results import Sweep, last_rounds
from gameable.batch.sweep.sweep import run_cells
from gameable.batch.sweep.workers import Progress
from gameable.core.arrays import Column
from gameable.core.errors import InputError, near_name_hint
from gameable.core.parameters import ABOUT
from gameable.core.streams import derived_seed
from gameable.data.folders import check_result_folder, result_folder, write_csv
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup
from gameable.model.subclasses import ScenarioLike, SubclassSetup, open_any, prepare_any
from gameable.views.style import house_style, save_figure
from gameable.views.text import value_title

SAMPLES, FEWEST_SAMPLES, MAX_SAMPLES = 512, 8, 32_768
MAX_PARAMETERS = 24
_MOST_REPLICATES, _PEOPLE_PER_POINT = 20, 2000  # by default; a large population needs no averaging
_ROUNDING = 1e-12
_FILES = ("indices.csv", "points.csv", "sensitivity.png")


class Range(NamedTuple):
    """The ends of an uncertain parameter, and whether it takes `whole` numbers only."""

    low: float
    high: float
    whole: bool

    def values(self, shares: Column) -> Column:
        """Evenly spread over the range. Each whole number, the two ends included, is equally likely."""
        if self.whole:
            return (self.low + np.floor(shares * (self.high - self.low + 1))).astype(int)
        return np.minimum(self.low + shares * (self.high - self.low), self.high)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """The result of `sensitivity`. Print it for the finding in words.

    Attributes
    ----------
    metric : str
        The result that is explained.
    indices : pandas.DataFrame
        A row per parameter, the weightiest first: its `first_order` and `total` indices, with 95% intervals.
    points : pandas.DataFrame
        A row per sampled setting, with the metric's mean in the last round.
    ranges : mapping
        Each parameter's `low` and `high` end.
    samples : int
        The base samples, a power of 2.
    replicates : int
        The runs at each setting.
    seed : int
        The seed that replays this analysis.
    """

    metric: str
    indices: pd.DataFrame
    points: pd.DataFrame
    ranges: Mapping[str, Range]
    samples: int
    replicates: int
    seed: int

    @property
    def constant(self) -> bool:
        """Whether the metric is the same throughout the ranges."""
        return _constant(self.points[self.metric].to_numpy())

    @property
    def summary(self) -> str:
        """The finding in words."""
        return finding(self.indices, self.points[self.metric], self.constant)

    def __repr__(self) -> str:
        return self.summary


def sensitivity(
    scenario: ScenarioLike = None,
    ranges: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    metric: str | None = None,
    samples: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Sensitivity:
    """Find which uncertain parameters a metric depends on, by Sobol indices.

    Parameters
    ----------
    scenario : str, Path or type, optional
        As for `run`. An earlier analysis's folder brings its options.
    ranges : mapping or list of str, optional
        Each uncertain parameter's ends, as in `{"detection": (0.2, 1)}`. A bare name takes its usual range.
    metric : str, optional
        The result to explain; `delta_fp` by default.
    samples : int, optional
        Raised to a power of 2; 512 by default. There are samples × (parameters + 2) settings.
    replicates : int, optional
        Runs at each setting; by default up to 20, fewer for many people.
    seed : int, optional
        By default the scenario file's, or else 0.
    workers : int, optional
        By default, as many cores as repay their start.
    scheduler : str, optional
        The address of a Dask scheduler, in place of `workers`.
    out : str or Path, optional
        A folder to write the results to.
    progress : callable, optional
        Called with the work done and the work in all.
    **parameters
        Any of the manual's parameters, laid over the scenario's.

    Returns
    -------
    Sensitivity
        With the tables `indices` and `points`, and a `summary` in words.

    Raises
    ------
    InputError
        If a range cannot be used, or the metric is undefined or a run fails at some setting.

    Examples
    --------
    >>> sensitivity("transparency", {"detection": (0.2, 1)}, samples=8).indices.parameter.tolist()
    ['detection']
    """
    from SALib.sample.sobol import sample

    opened = open_any(scenario)
    given = {"vary": ranges, "metric": metric, "samples": samples, "replicates": replicates}
    options = {"metric": "delta_fp", "samples": SAMPLES, **opened.options("sensitivity", given)}
    options |= {name: value for name, value in given.items() if value is not None}
    if "vary" not in options:
        raise InputError(
            "Say what is uncertain, as --vary detection=0.2:1, or ranges={'detection': (0.2, 1)} in Python."
        )
    checked = _checked_ranges(options["vary"])
    setup = prepare_any(opened, parameters, {name: each.low for name, each in checked.items()})
    own_defaults = setup.defaults if isinstance(setup, SubclassSetup) else {}
    for name, (low, high, _) in checked.items():
        if name not in ABOUT and {type(own_defaults.get(name)), type(low), type(high)} == {int}:
            checked[name] = Range(low, high, whole=True)
    if out is not None:
        check_result_folder(out, [*_FILES, *scenario_files(setup)])
    metric, replicates, seed = str(options["metric"]), options.get("replicates"), setup.chosen_seed(seed)
    # A range may be invalid only near an end, which a sample could miss.
    ends = [setup.varied({name: each[end] for name, each in checked.items()}) for end in (0, 1)]
    if metric not in (known := ends[0].metric_names):
        raise InputError(f"This scenario has no metric {metric!r}. {near_name_hint(metric, known)}")
    samples = _checked_samples(options["samples"])
    if replicates is None:
        replicates = min(math.ceil(_PEOPLE_PER_POINT / (ends[1].parameters.n_people or 1)), _MOST_REPLICATES)
    replicates = checked_count("replicates", replicates)
    check_size(samples * (len(checked) + 2), replicates)

    problem = {"num_vars": len(checked), "names": list(checked), "bounds": [[0, 1]] * len(checked)}
    shares = sample(problem, samples, calc_second_order=False, seed=derived_seed(seed, "Sobol points"))
    points = pd.DataFrame(
        {name: checked[name].values(shares[:, place]) for place, name in enumerate(checked)}
    )
    sweep = run_cells(
        setup,
        points.to_dict("records"),
        replicates=replicates,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=progress,
        keep_runs=False,
    )
    points[metric] = values = _measured(sweep, points, metric)
    indices = pd.DataFrame(list(checked.values()))[["low", "high"]].assign(**_indices(problem, values, seed))
    indices.insert(0, "parameter", list(checked))
    indices = indices.sort_values("total", ascending=False, kind="stable", ignore_index=True)
    result = Sensitivity(metric, indices, points, checked, samples, replicates, seed)
    if out is not None:
        with result_folder(out) as folder:
            _write(result, setup, folder)
    return result


def _checked_ranges(ranges: Any) -> dict[str, Range]:
    if not isinstance(ranges, Mapping):
        names = list(ranges) if isinstance(ranges, Iterable) and not isinstance(ranges, str) else [ranges]
        if not all(isinstance(name, str) for name in names):
            raise InputError("`ranges` maps parameters to their ends, as in {'detection': (0.2, 1)}.")
        ranges = dict.fromkeys(names)
    if not 0 < len(ranges) <= MAX_PARAMETERS:
        raise InputError(f"Give ranges for 1 to {MAX_PARAMETERS} parameters, not {len(ranges)}.")
    return {name: _checked_range(str(name), ends) for name, ends in ranges.items()}


def _checked_range(name: str, ends: Any) -> Range:
    parameter = declared_name(name)
    usual = ABOUT[parameter].usual if parameter in ABOUT else None
    if parameter in ABOUT and not usual and parameter != "threshold":
        raise InputError(f"{name} is not a quantity, so it has no range. Compare its values in a sweep.")
    if ends is None and not usual and name not in ABOUT and "." not in name:
        raise InputError(f"{name} has no usual range, so give its two ends. {near_name_hint(name, ABOUT)}")
    ends = usual[:2] if ends is None and usual else ends
    pair = list(ends) if isinstance(ends, list | tuple | np.ndarray) else []
    if len(pair) != 2 or not all(isinstance(end, Real) and math.isfinite(end) for end in pair):
        raise InputError(f"The range of {name} must be two numbers, low and high; not {ends!r:.80}.")
    low, high = (parsed(name, end) for end in pair)
    if low >= high:
        raise InputError(f"The range of {name} must go from low to high, not from {low:g} to {high:g}.")
    return Range(low, high, bool(usual) and isinstance(low, int))


def _checked_samples(samples: object) -> int:
    """Sobol's sequence is balanced only at a power of 2."""
    count = checked_count("samples", samples, MAX_SAMPLES)
    if count < FEWEST_SAMPLES:
        raise InputError(f"samples must be at least {FEWEST_SAMPLES}, not {count}. A few hundred is usual.")
    return 1 << (count - 1).bit_length()


def _measured(sweep: Sweep, points: pd.DataFrame, metric: str) -> Column:
    if len(sweep.failures):
        first = sweep.failures.iloc[0]
        raise InputError(
            f"{len(sweep.failures):,} runs failed, and the indices need every one. The first, at "
            f"{_described(first[points.columns])}, said: {first.error}"
        )
    last = last_rounds(sweep.summary)
    if (last.replicates < sweep.replicates).any():
        raise InputError("Some runs stopped before their last round, and the indices need every one.")
    values = last[metric].to_numpy(float)
    if (undefined := ~np.isfinite(values)).any():
        raise InputError(
            f"{metric} is undefined at {undefined.sum():,} of {len(values):,} settings, such as "
            f"{_described(points[undefined].iloc[0])}. Narrow the ranges, or choose another metric."
        )
    return values


def _indices(problem: dict[str, Any], values: Column, seed: int) -> dict[str, Column]:
    from SALib.analyze.sobol import analyze

    if _constant(values):
        found = dict.fromkeys(("S1", "S1_conf", "ST", "ST_conf"), np.zeros(problem["num_vars"]))
    else:
        found = analyze(problem, values, calc_second_order=False, seed=derived_seed(seed, "bootstrap"))
    columns: dict[str, Column] = {}
    for name, key in (("first_order", "S1"), ("total", "ST")):
        index, reach = found[key], found[f"{key}_conf"]
        columns |= {name: index, f"{name}_low": index - reach, f"{name}_high": index + reach}
    return columns


def _constant(values: Column) -> bool:
    return bool(np.ptp(values) <= _ROUNDING * np.abs(values).max())


def _described(point: pd.Series) -> str:
    return ", ".join(f"{name}={value_title(value)}" for name, value in point.items())


def _write(result: Sensitivity, setup: Setup, folder: Path) -> None:
    indices, points, picture = (folder / name for name in _FILES)
    write_csv(result.indices, indices)
    write_csv(result.points, points)
    with house_style():
        save_figure(sensitivity_figure(result.indices, result.metric, result.constant), picture)
    options = {"metric": result.metric, "samples": result.samples, "replicates": result.replicates}
    vary = {name: [each.low, each.high] for name, each in result.ranges.items()}
    write_scenario(setup, result.seed, folder, {"sensitivity": {**options, "vary": vary}})
