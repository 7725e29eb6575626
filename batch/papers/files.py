"""The folder that `reproduce` writes."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from gameable.batch.papers.barsotti import GRIDS, PANELS, figure_of
from gameable.batch.papers.plots import firm_figure, panels_figure, regions_figure
from gameable.batch.papers.reproduction import Reproduction
from gameable.batch.run import Run
from gameable.data.folders import write_csv
from gameable.data.scenarios import SCENARIO_FILE
from gameable.model.saving import write_scenario
from gameable.model.scenario import prepare
from gameable.views.style import house_style

_FORMATS = ("png", "pdf")
_DPI = 200
_CLAIMS = "claims.csv"


def reproduction_files(names: list[str]) -> list[str]:
    """What `write_reproduction` writes at the top of its folder."""
    pictures = [f"{figure}.{suffix}" for figure in _figures(names) for suffix in _FORMATS]
    return [SCENARIO_FILE, _CLAIMS, *(f"{name}.csv" for name in names), *pictures]


def write_reproduction(result: Reproduction, folder: Path) -> None:
    write_csv(result.claims, folder / _CLAIMS)
    for name, table in (result.panels | _example_tables(result)).items():
        write_csv(table, folder / f"{name}.csv")
    for name in _figures(result.names):
        with house_style():
            figure = _figure(result, name)
            for suffix in _FORMATS:
                undated = {"CreationDate": None} if suffix == "pdf" else None
                figure.savefig(folder / f"{name}.{suffix}", dpi=_DPI, metadata=undated)
    options = {"figures": result.names, **({"replicates": result.replicates} if result.replicates else {})}
    write_scenario(prepare(), result.seed, folder, {"reproduce": options})
    for name, summary in result.summaries.items():
        part, grid = folder / "sweeps" / name, GRIDS[name]
        write_csv(summary, part / "summary.csv")
        sweep = {"replicates": result.replicates_of(name), "vary": grid.vary}
        write_scenario(grid.setup(), result.seed, part, {"sweep": sweep})
    for name, run in _runs(result).items():
        write_csv(run.metrics, folder / "runs" / name / "metrics.csv")
        write_scenario(run.model.setup, run.seed, folder / "runs" / name)


def _figures(names: list[str]) -> list[str]:
    return list(dict.fromkeys(map(figure_of, names)))


def _figure(result: Reproduction, name: str) -> Figure:
    if name == "E1":
        return regions_figure(result.examples["bias-regions"])
    if name == "E2":
        return firm_figure(result.examples["bias-harms"], result.examples["bias-helps"])
    tables = {panel: table for panel, table in result.panels.items() if figure_of(panel) == name}
    return panels_figure(tables, result.replicates_of(PANELS[next(iter(tables))].grid))


def _example_tables(result: Reproduction) -> dict[str, pd.DataFrame]:
    tables, examples = {}, dict(result.examples)
    if exams := examples.pop("bias-regions", None):
        people = exams.biased.people
        parts = [people[["person", "qualified", "region"]], people.filter(like="start_")]
        for name, run in (("rational", exams.rational), ("biased", exams.biased)):
            ends = run.people.filter(regex="^reported_|^accepted$")
            parts.append(ends.set_axis([f"{name}_{each.removeprefix('reported_')}" for each in ends], axis=1))
        tables["E1"] = pd.concat(parts, axis=1)
    if examples:
        counts = pd.concat({preset: each.counts for preset, each in examples.items()}, names=["preset"])
        tables["E2"] = counts.reset_index("preset")
    return tables


def _runs(result: Reproduction) -> dict[str, Run]:
    runs = dict(result.firms)
    for preset, example in result.examples.items():
        runs |= {f"{preset}-rational": example.rational, preset: example.biased}
    return runs
