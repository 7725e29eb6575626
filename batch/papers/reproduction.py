"""Running what the chosen figures of the two papers need."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import pandas as pd

from gameable.batch.papers.barsotti import GRIDS, PANELS, figure_of, panel_claims
from gameable.batch.papers.claims import Claim
from gameable.batch.papers.ebrahimi import Example, firm_claims, proposition_claims, run_example
from gameable.batch.run import Run
from gameable.batch.sweep.grid import check_size, checked_count
from gameable.batch.sweep.sweep import run_sweep
from gameable.core.errors import InputError, SweepError

NAMES = (*PANELS, "E1", "E2")
_EXAMPLES = {"E1": ("bias-regions",), "E2": ("bias-harms", "bias-helps")}
_EBRAHIMI_RUNS = 100_000  # about as long as this many of a sweep's, for the progress bar


@dataclass(eq=False, repr=False)
class Reproduction:
    names: list[str]  # the panels of Barsotti et al., and E1 and E2 for the figures of Ebrahimi et al.
    seed: int
    replicates: int | None  # None for the paper's own counts
    summaries: dict[str, pd.DataFrame] = field(default_factory=dict)  # every metric, by sweep
    examples: dict[str, Example] = field(default_factory=dict)  # by preset
    firms: dict[str, Run] = field(default_factory=dict)  # the further runs behind the claims of E2
    claims: pd.DataFrame = field(default_factory=pd.DataFrame)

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
        return self.replicates or GRIDS[grid].replicates

    def __repr__(self) -> str:
        return "\n".join(f"{row.figure}  {row.claim}: {row.verdict}" for row in self.claims.itertuples())


def chosen_names(figures: Iterable[object]) -> list[str]:
    """The panels that these figures or panels stand for; all of them if none is named."""
    chosen: set[str] = set()
    for word in (word for figure in figures for word in str(figure).split(",")):
        key = re.sub(r"^FIG(URE)?|[\s._-]", "", word.strip().upper())
        key = re.sub(r"^(E(BRAHIMI)?)?(?=[12]$)", "E", key)
        if not (found := [name for name in NAMES if key in (name, figure_of(name), "ALL")]):
            raise InputError(
                f"There is no figure {word!r:.40}. Choose from S1, S2, S3 and S4 (Barsotti et al.), their "
                f"panels {', '.join(list(PANELS)[:-1])}, or E1 and E2 (Ebrahimi et al.)."
            )
        chosen.update(found)
    return [name for name in NAMES if name in chosen or not chosen]


def grids_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(PANELS[name].grid for name in names if name in PANELS))


def run_reproduction(
    names: list[str],
    *,
    replicates: int | None,
    seed: int,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Reproduction:
    result = Reproduction(
        names, seed, None if replicates is None else checked_count("replicates", replicates)
    )
    work = {}
    for grid in grids_of(names):
        check_size(GRIDS[grid].cells, result.replicates_of(grid))
        work[grid] = GRIDS[grid].cells * result.replicates_of(grid)
    work |= {name: _EBRAHIMI_RUNS for name in names if name in _EXAMPLES}
    claims: list[Claim] = []
    finished = 0

    def report(done: int, _total: int = 0) -> None:
        if progress:
            progress(finished + done, sum(work.values()))

    for name, size in work.items():
        report(0)
        claims += _run_grid(result, name, workers, report) if name in GRIDS else _run_examples(result, name)
        finished += size
    report(0)
    result.claims = pd.DataFrame(claims)
    return result


def _run_grid(
    result: Reproduction, name: str, workers: int | None, progress: Callable[[int, int], None]
) -> list[Claim]:
    grid, replicates = GRIDS[name], result.replicates_of(name)
    sweep = run_sweep(
        grid.setup(),
        grid.vary,
        replicates=replicates,
        seed=result.seed,
        workers=workers,
        progress=progress,
        keep_runs=False,
    )
    if len(sweep.failures):
        raise SweepError(f"{len(sweep.failures):,} runs of {name} failed: {sweep.failures.error[0]}")
    result.summaries[name] = sweep.summary
    return panel_claims(name, sweep.summary, replicates)


def _run_examples(result: Reproduction, figure: str) -> list[Claim]:
    examples = {preset: run_example(preset, result.seed) for preset in _EXAMPLES[figure]}
    result.examples |= examples
    if figure == "E1":
        return proposition_claims(result.seed)
    claims, result.firms = firm_claims(examples["bias-harms"], examples["bias-helps"], result.seed)
    return claims
