"""`gameable.reproduce`: running what the chosen figures need, and writing them."""

import inspect
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.batch.papers import Claim
from gameable.batch.papers.barsotti import GRIDS, PANELS, panel_claims
from gameable.batch.papers.ebrahimi import Example, firm_claims, proposition_claims, run_example
from gameable.batch.papers.field import FIELD, read_credit_scores, script
from gameable.batch.run import Run
from gameable.batch.sweep.grid import check_size, checked_count
from gameable.batch.sweep.sweep import run_cells
from gameable.batch.sweep.workers import Progress
from gameable.core.errors import InputError, SweepError
from gameable.core.streams import checked_seed
from gameable.data.folders import check_result_folder, result_folder, write_atomically, write_csv
from gameable.data.scenarios import SCENARIO_FILE
from gameable.model.saving import write_scenario
from gameable.model.scenario import open_scenario, prepare
from gameable.views.style import every_script, house_style

NAMES = (*PANELS, "E1", "E2")
_REGIONS, _HARMS, _HELPS = "bias-regions", "bias-harms", "bias-helps"  # the presets of E1 and E2
_EXAMPLE_RUNS = 100_000  # about as long as this many of a sweep's, for the progress bar
_DPI = 200
_CLAIMS, _LIU_DATA = "claims.csv", "liu-data.csv"


@dataclass(eq=False, repr=False)
class Reproduction:
    """The result of `reproduce`. Print it for the verdict on each claim.

    Attributes
    ----------
    names : list of str
        The chosen panels of Barsotti et al., E1 and E2 for the figures of Ebrahimi et al., and the chosen
        results of the field.
    seed : int
        The seed that replays it.
    replicates : int or None
        The runs in each cell; None for the paper's own counts.
    summaries : dict of pandas.DataFrame
        The summary of each sweep, with every metric.
    examples : dict of Example
        By preset, the `rational` and the `biased` run behind E1 and E2.
    firms : dict of Run
        The further runs behind the claims of E2.
    claims : pandas.DataFrame
        A row per claim: `figure`, `claim`, `verdict` and `evidence`. With results of the field, also
        their `measured` and `expected` values, and what they are held `against`.
    tables : dict of pandas.DataFrame
        By name, what the script of each result of the field measured.
    data : pandas.DataFrame or None
        The published table that `liu` was given.
    """

    names: list[str]
    seed: int
    replicates: int | None
    summaries: dict[str, pd.DataFrame] = field(default_factory=dict)
    examples: dict[str, Example] = field(default_factory=dict)
    firms: dict[str, Run] = field(default_factory=dict)
    claims: pd.DataFrame = field(default_factory=pd.DataFrame)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    data: pd.DataFrame | None = None

    @property
    def panels(self) -> dict[str, pd.DataFrame]:
        """Each chosen panel's two axes and its value, with the first axis changing fastest."""
        tables = {}
        for name in (name for name in self.names if name in PANELS):
            grid, metric = PANELS[name]
            across, up = GRIDS[grid].axes
            tables[name] = self.summaries[grid][[across, up, metric]]
        return tables

    def replicates_of(self, grid: str) -> int:
        """The runs in each cell of one of the `summaries`."""
        return self.replicates or GRIDS[grid].replicates

    def __repr__(self) -> str:
        return "\n".join(f"{row.figure}  {row.claim}: {row.verdict}" for row in self.claims.itertuples())


def reproduce(
    *figures: str | Path | Iterable[str],
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    out: str | Path | None = None,
    data: str | Path | pd.DataFrame | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Make the figures of the two papers, or results of the wider field, and judge each claim.

    Parameters
    ----------
    *figures : str, Path or list of str
        Figures ("S2", "E1") or panels ("S2B"); results of the field (such as "hardt" or "liu"), or "field"
        for all of those; or an earlier result folder to replay. By default, or with "all", every figure of
        the two papers.
    replicates : int, optional
        Runs in each cell of a heat map; by default, as many as the paper's.
    seed : int, optional
        By default the replayed folder's, or else 0.
    workers : int, optional
        By default, as many cores as repay their start.
    out : str or Path, optional
        A folder to write the results to.
    data : str, Path or pandas.DataFrame, optional
        For "liu", the published table of credit scores, in place of the made-up population.
    progress : callable, optional
        Called with the work done and the work in all.

    Returns
    -------
    Reproduction
        With the table `claims`, the values of the `panels`, and the field's `tables`.

    Raises
    ------
    InputError
        If there is no such figure, or the folder is not a result of `reproduce`.

    Examples
    --------
    >>> list(reproduce("S2B", replicates=2).panels)
    ['S2B']
    """
    words = _flattened(figures)
    if len(words) == 1 and _is_path(words[0]):
        opened = open_scenario(Path(words[0]))
        stored = opened.options("reproduce", ("figures", "replicates", "published"))
        if "figures" not in stored:
            raise InputError(
                f"{words[0]} is not a result of `reproduce`. Name a figure, such as S1, or none for all."
            )
        words = _flattened([stored["figures"]])
        replicates = stored.get("replicates") if replicates is None else replicates
        seed = opened.seed if seed is None else seed
        if data is None and stored.get("published"):
            data = opened.folder / _LIU_DATA
    names = chosen_names(words)
    if data is not None and "liu" not in names:
        raise InputError("`data` is for liu alone, which is not among the chosen results.")
    if out is not None:
        check_result_folder(out, _files(names) if data is None else [*_files(names), _LIU_DATA])
    replicates = None if replicates is None else checked_count("replicates", replicates)
    result = Reproduction(names, checked_seed(0 if seed is None else seed), replicates)
    result.data = None if data is None else read_credit_scores(data)
    _run_all(result, workers, progress)
    if out is not None:
        with result_folder(out) as folder:
            _write(result, folder)
    return result


def _flattened(figures: Iterable[Any]) -> list[Any]:
    lists = (each if isinstance(each, Iterable) and not isinstance(each, str) else [each] for each in figures)
    return [word for each in lists for word in each if word is not None]


def _is_path(word: Any) -> bool:
    """A figure's name wins over a folder that happens to have it."""
    if isinstance(word, Path):
        return True
    try:
        names = chosen_names([word])
    except InputError:
        return isinstance(word, str) and os.path.lexists(word)
    # Words such as "study" are likely names for a folder of the two papers' figures, which must replay.
    holds_the_field = any(Path(str(word), f"{name}.csv").exists() for name in FIELD)
    return names[-1] in FIELD and Path(str(word), _CLAIMS).is_file() and not holds_the_field


def chosen_names(figures: Iterable[object]) -> list[str]:
    """The panels and results that these words stand for; those of the two papers if there is none."""
    chosen: set[str] = set()
    for word in (word for figure in figures for word in str(figure).split(",")):
        key = re.sub(r"^FIG(URE)?|[\s._-]", "", word.strip().upper())
        key = re.sub(r"^(E(BRAHIMI)?)?(?=[12]$)", "E", key)
        found = [name for name in NAMES if key in (name, _figure_of(name), "ALL")]
        found += [name for name in FIELD if key in (name.upper(), "FIELD")]
        if not found:
            raise InputError(
                f"There is no figure {word!r:.40}. Choose from S1, S2, S3 and S4 (Barsotti et al.), their "
                f"panels {', '.join(list(PANELS)[:-1])}, E1 and E2 (Ebrahimi et al.), or field, which "
                f"stands for {', '.join(FIELD)}."
            )
        chosen.update(found)
    return [name for name in (*NAMES, *FIELD) if name in chosen] or list(NAMES)


def _run_all(result: Reproduction, workers: int | None, progress: Progress | None) -> None:
    """Fills in the result: each sweep, example and script that its names need, and their claims."""
    work = {}
    for grid in dict.fromkeys(PANELS[name].grid for name in result.names if name in PANELS):
        check_size(GRIDS[grid].cells, result.replicates_of(grid))
        work[grid] = GRIDS[grid].cells * result.replicates_of(grid)
    work |= {name: _EXAMPLE_RUNS for name in result.names if name not in PANELS}
    tables, finished = [], 0

    def report(done: int = 0, _total: int = 0) -> None:
        if progress:
            progress(finished + done, sum(work.values()))

    for name, size in work.items():
        report()
        claims = pd.DataFrame(_run(result, name, workers, report)).dropna(axis="columns", how="all")
        claims.insert(0, "figure", _figure_of(name))
        tables.append(claims)
        finished += size
    report()
    result.claims = pd.concat(tables, ignore_index=True)


def _run(result: Reproduction, name: str, workers: int | None, progress: Progress) -> list[Claim]:
    """Adds one sweep, figure of Ebrahimi et al. or script to the result, and judges it."""
    seed = result.seed
    if name in FIELD:
        measure = script(name).measure
        result.tables[name] = measure(seed, result.data) if name == "liu" else measure(seed)
        return FIELD[name](result.tables[name])
    if name == "E1":
        result.examples[_REGIONS] = run_example(_REGIONS, seed)
        return proposition_claims(seed)
    if name == "E2":
        result.examples |= {preset: run_example(preset, seed) for preset in (_HARMS, _HELPS)}
        claims, result.firms = firm_claims(result.examples[_HARMS], result.examples[_HELPS], seed)
        return claims
    grid, replicates = GRIDS[name], result.replicates_of(name)
    sweep = run_cells(
        grid.setup(),
        grid.vary,
        replicates=replicates,
        seed=seed,
        workers=workers,
        progress=progress,
        keep_runs=False,
    )
    if len(sweep.failures):
        raise SweepError(f"{len(sweep.failures):,} runs of {name} failed: {sweep.failures.error[0]}")
    result.summaries[name] = sweep.summary
    return panel_claims(name, sweep.summary, replicates)


def _figure_of(name: str) -> str:
    """Such as S2 for the panel S2B, or for the sweep S2BE."""
    return name if name in FIELD else name[:2]


def _files(names: list[str]) -> list[str]:
    """What `_write` writes at the top of its folder."""
    pictures = [f"{_figure_of(name)}.{suffix}" for name in names for suffix in ("png", "pdf")]
    scripts = [f"{name}.py" for name in names if name in FIELD]
    return [SCENARIO_FILE, _CLAIMS, *(f"{name}.csv" for name in names), *pictures, *scripts]


def _write(result: Reproduction, folder: Path) -> None:
    write_csv(result.claims, folder / _CLAIMS)
    with house_style():
        _write_figures(result, folder)
    for name in result.tables:
        write_atomically(folder / f"{name}.py", inspect.getsource(script(name)))
    options: dict[str, Any] = {"figures": result.names}
    if result.replicates:
        options["replicates"] = result.replicates
    if result.data is not None:
        write_csv(result.data, folder / _LIU_DATA)
        options["published"] = True
    write_scenario(prepare(), result.seed, folder, {"reproduce": options})
    for name, summary in result.summaries.items():
        part, grid = folder / "sweeps" / name, GRIDS[name]
        write_csv(summary, part / "summary.csv")
        sweep = {"replicates": result.replicates_of(name), "vary": grid.vary}
        write_scenario(grid.setup(), result.seed, part, {"sweep": sweep})
    runs = dict(result.firms)
    for preset, example in result.examples.items():
        runs |= {f"{preset}-rational": example.rational, preset: example.biased}
    for name, run in runs.items():
        write_csv(run.metrics, folder / "runs" / name / "metrics.csv")
        write_scenario(run.model.setup, run.seed, folder / "runs" / name)


def _write_figures(result: Reproduction, folder: Path) -> None:
    """Each picture, and the tables of what it shows."""
    from gameable.batch.papers.field_plots import field_figure
    from gameable.batch.papers.plots import firm_figure, panels_figure, regions_figure

    tables, examples = result.panels | result.tables, result.examples
    for figure, (first, *others) in groupby(result.names, _figure_of):
        if figure in FIELD:
            picture = field_figure(figure, tables[figure])
        elif figure == "E1":
            picture, tables[figure] = regions_figure(examples[_REGIONS]), examples[_REGIONS].ends
        elif figure == "E2":
            counts = pd.concat({each: examples[each].counts for each in (_HARMS, _HELPS)}, names=["preset"])
            tables[figure] = counts.reset_index("preset")
            picture = firm_figure(examples[_HARMS], examples[_HELPS])
        else:
            panels = {name: tables[name] for name in (first, *others)}
            picture = panels_figure(panels, result.replicates_of(PANELS[first].grid))
        with every_script(picture):
            picture.savefig(folder / f"{figure}.png", dpi=_DPI)
            picture.savefig(folder / f"{figure}.pdf", dpi=_DPI, metadata={"CreationDate": None})
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
