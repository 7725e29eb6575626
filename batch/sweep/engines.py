"""Computing a task: in blocks of arrays (`fast`), or model by model through `mesa.batch_run` (`mesa`)."""

import math
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import NamedTuple

import mesa
import numpy as np

from gameable.batch.sweep.blocks import built_in, run_block
from gameable.batch.sweep.design import Design, Task, by_family, evened
from gameable.core.arrays import chunks
from gameable.core.errors import InputError
from gameable.core.rounds.metrics import Metrics
from gameable.model.scenario import Setup
from gameable.model.subclasses import SubclassSetup, new_model

ENGINES = ("fast", "mesa")
BLOCK_VALUES = 250_000  # cells × replicates × people × features, so that a block's arrays stay in the cache
_BLOCK_SEEDS = 256

Rounds = dict[int, Metrics]  # by the round's number


class Failure(NamedTuple):
    cell: int
    replicate: int
    error: str
    bad_input: bool = False


@dataclass(frozen=True, eq=False)
class TaskResult:
    """A task's metrics, each shaped (replicates, the summary's rows for its cells)."""

    task: Task
    values: dict[str, np.ndarray]
    succeeded: np.ndarray
    failures: Sequence[Failure] = ()
    parquet: bytes = b""  # its file, where there is a folder for it


class _Block(NamedTuple):
    """Cells of one family that run as one block. `arrays` broadcast to the shape of `cells`."""

    cells: np.ndarray
    arrays: dict[str, np.ndarray]


def compute(design: Design, task: Task, progress: Callable[[int], None]) -> TaskResult:
    """`progress` is told how many of the task's runs are done."""
    rows, seeds = design.rows(task.cells), design.seeds(task.replicates)
    shape = rows.stop - rows.start, len(seeds)
    values = {
        name: np.zeros(shape, np.int32) if name in design.counts else np.full(shape, np.nan)
        for name in design.metrics
    }
    succeeded, failures, done = np.zeros(shape, dtype=bool), [], 0
    families = list(by_family(design.family_of, np.arange(task.cells.start, task.cells.stop)))
    width = _seeds_per_block(design, task, families)
    blocks = [block for cells in families for block in _blocks(design, cells, width)]
    # Every cell takes its turn with some seeds before the next are drawn, so their fits are made once.
    for columns, block in product(chunks(len(seeds), width), blocks):
        for cells, played, outcome in _outcomes(design, block, seeds, columns):
            if isinstance(outcome, Exception):
                bad_input = isinstance(outcome, InputError)
                text = str(outcome) if bad_input else f"{type(outcome).__name__}: {outcome}"
                failures.append(Failure(cells.item(), task.replicates[played.start], text, bad_input))
            else:
                for number, metrics in outcome.items():
                    places = design.starts[cells] + (number - 1 - rows.start), played
                    succeeded[places] = True
                    for name in metrics.keys() & values.keys():
                        values[name][places] = metrics[name]
            done += cells.size * len(seeds[played])
            progress(done)
    return TaskResult(task, {name: _compact(each.T) for name, each in values.items()}, succeeded.T, failures)


def _outcomes(
    design: Design, block: _Block, seeds: list[int], columns: slice
) -> Iterator[tuple[np.ndarray, slice, Rounds | Exception]]:
    """A block with some of the seeds. If it fails, it is played again run by run to find those at fault."""
    if block.cells.size * len(seeds[columns]) > 1 and design.family(block.cells.flat[0]).shares_block:
        with suppress(Exception):
            yield block.cells, columns, _rounds(design, block, seeds[columns])
            return
    for column, cell in product(range(len(seeds))[columns], block.cells.flat):
        single, played = _Block(np.array(cell), {}), slice(column, column + 1)
        try:
            yield single.cells, played, _rounds(design, single, seeds[played])
        except Exception as error:
            yield single.cells, played, error


def _rounds(design: Design, block: _Block, seeds: list[int]) -> Rounds:
    cell = int(block.cells.flat[0])
    setup = design.setup_of(design.family(cell).cell if block.arrays else cell)
    if design.engine == "mesa" or not built_in(setup):
        return _model_rounds(setup, seeds[0], design.engine)
    return dict(enumerate(run_block(setup, seeds, block.arrays), 1))


def _compact(values: np.ndarray) -> np.ndarray:
    """Small counts in a byte each, since results are kept in memory and sent between processes."""
    small = values.dtype.kind == "i" and np.abs(values).max() < 128
    return np.ascontiguousarray(values, dtype=np.int8 if small else None)


def _seeds_per_block(design: Design, task: Task, families: list[np.ndarray]) -> int:
    kinds = [(design.family(cells[0]), len(cells)) for cells in families]
    if not any(family.shares_block for family, _ in kinds):
        return 1
    # Cells come first: what does not depend on an axis is computed once for all its values.
    widest = max((cells if each.shares_cells else 1) * each.values for each, cells in kinds)
    return evened(min(max(1, BLOCK_VALUES // widest), _BLOCK_SEEDS), len(task.replicates))


def _blocks(design: Design, cells: np.ndarray, seeds: int) -> Iterator[_Block]:
    family = design.family(cells[0])
    room = BLOCK_VALUES // (seeds * family.values)
    if not (family.shares_cells and room > 1 and (numbers := design.cells.numbers(cells))):
        yield from (_Block(np.array(cell), {}) for cell in cells)
        return
    levels = {name: np.unique(values, return_inverse=True) for name, values in numbers.items()}
    shape = [len(distinct) for distinct, _ in levels.values()]
    if math.prod(shape) == len(cells):
        grid = np.full(shape, -1)
        grid[tuple(places for _, places in levels.values())] = cells
        if grid.min() >= 0:
            yield from _tiles(grid, {name: distinct for name, (distinct, _) in levels.items()}, room)
            return
    for part in chunks(len(cells), room):
        yield _Block(cells[part], {name: values[part, None, None] for name, values in numbers.items()})


def _tiles(grid: np.ndarray, levels: dict[str, np.ndarray], room: int) -> Iterator[_Block]:
    """Boxes of at most `room` cells, each parameter on an axis of its own."""
    sides = list(grid.shape)
    while math.prod(sides) > room:
        longest = int(np.argmax(sides))
        sides[longest] = math.ceil(sides[longest] / 2)
    for box in product(*map(chunks, grid.shape, sides)):
        arrays = np.ix_(*(values[part] for values, part in zip(levels.values(), box, strict=True)))
        yield _Block(
            grid[box], {name: each[..., None, None] for name, each in zip(levels, arrays, strict=True)}
        )


def _model_rounds(setup: Setup, seed: int, engine: str) -> Rounds:
    """One run as a whole model, at which the user's code may look."""
    if engine == "fast":
        run = _MeasuredRun(setup, seed)
        run.run_model()
        return dict(run.datacollector.model_vars["measured"])
    start_method = multiprocessing.get_start_method(allow_none=True)
    try:
        # One process: batch_run's own pool cannot take a notebook's classes, and hangs if a worker dies.
        rows = mesa.batch_run(
            _MeasuredRun,
            {"setup": [setup], "run_seed": [seed]},
            number_processes=1,
            data_collection_period=1,
            max_steps=setup.parameters.rounds,
            display_progress=False,
        )
    finally:
        multiprocessing.set_start_method(start_method, force=True)  # batch_run changes it for everyone
    return dict(row["measured"] for row in rows)


class _MeasuredRun(mesa.Model):
    """Steps a model and reads its metrics once a round, whichever collector it has and however it uses it."""

    def __init__(self, setup: Setup, run_seed: int, **_: object) -> None:
        super().__init__(rng=run_seed)
        self._setup, self._model = setup, new_model(setup, run_seed)
        self.datacollector = mesa.DataCollector({"measured": "measured"})

    def step(self) -> None:
        model, collector = self._model, self._model.datacollector
        own = self._setup.reporters if isinstance(self._setup, SubclassSetup) else ()
        collected = [len(collector.model_vars.get(name, ())) for name in own]
        model.play_round()
        if model.round > self._setup.parameters.rounds:
            raise InputError(f"{type(model).__name__} played past its last round. Set `rounds` at the start.")
        if own and collected == [len(collector.model_vars.get(name, ())) for name in own]:
            collector.collect(model)
        reported = {name: _as_number(collector.model_vars[name][-1]) for name in own}
        self.measured = model.round, {**model.history.measures.overall, **reported}
        self.datacollector.collect(self)
        self.running = model.running
        if not self.running:
            model.release()


def _as_number(value: object) -> np.ndarray:
    """NaN for a reporter's value that has no mean, such as a word or a list."""
    single = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    return np.array([single if isinstance(single, Real) else np.nan], dtype=float)
