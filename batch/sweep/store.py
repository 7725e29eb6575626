"""A sweep's folder: a Parquet file for each finished task, and a record of which sweep they belong to."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gameable.batch.sweep.design import Design, Task, TaskSize
from gameable.batch.sweep.engines import TaskResult
from gameable.batch.sweep.fingerprint import fingerprint
from gameable.batch.sweep.results import table_of
from gameable.core.errors import InputError
from gameable.data.folders import SWEEP_RECORD, SWEEP_RUNS, set_aside, write_atomically
from gameable.data.manifests import MANIFEST

_DAMAGE = OSError, LookupError, ValueError, AttributeError, pa.ArrowException
_PART = re.compile(r"replicate-\d+-cell-\d+\.parquet")


def parquet_of(design: Design, result: TaskResult) -> bytes:
    sink, table = pa.BufferOutputStream(), table_of(design, result)
    # One row group, whose count of `tp` values tells whether any run failed.
    pq.write_table(table, sink, len(table), write_statistics=["tp"], write_page_checksum=True)
    return sink.getvalue().to_pybytes()


class Store:
    def __init__(self, folder: Path, design: Design, task_size: TaskSize) -> None:
        """Refuses a folder of other results. A sweep that was begun keeps its task size. Hold its lock."""
        self.task_size, self._design, self._fingerprint = task_size, design, fingerprint(design)
        self._folder, self._record, self._runs = folder, folder / SWEEP_RECORD, folder / SWEEP_RUNS
        runs = self._runs
        if all(each.name.startswith(".") for each in folder.iterdir()):
            self._record.unlink(missing_ok=True)  # `rm folder/*` leaves it behind
        elif self._record.exists():
            self._resume()
        elif (folder / MANIFEST).exists():
            raise InputError(f"{folder} holds the results of another command. Choose another folder.")
        elif runs.is_symlink() or (runs.exists() and (not runs.is_dir() or any(runs.iterdir()))):
            raise InputError(f"{runs} is not this sweep's. Choose another folder, or move it.")

    def _resume(self) -> None:
        try:
            record = json.loads(self._record.read_bytes())
            earlier, self.task_size = record["fingerprint"], TaskSize(*map(int, record["cut"]))
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{self._record} is damaged, so the sweep cannot resume. Choose another folder."
            ) from None
        if earlier != self._fingerprint:
            raise InputError(
                f"{self._folder} holds a different sweep: the settings, axes, replicates, seed, table, your "
                "own code or the installed versions differ. Choose another folder, or delete this one."
            )
        for draft in self._runs.glob(".gameable-*.tmp"):
            draft.unlink()

    def holds(self, task: Task) -> bool:
        """Whether the task's file ends as it should, and has no failed run, which deserves another try."""
        rows = self._design.rows(task.cells)
        try:
            footer = pq.read_metadata(self._path(task))
            tp = footer.row_group(0).column(footer.schema.names.index("tp"))
            return tp.statistics.num_values == len(task.replicates) * (rows.stop - rows.start)
        except _DAMAGE:
            return False

    def load(self, task: Task) -> TaskResult | None:
        """None if the file is damaged."""
        try:
            table, shape = self.table(task), (len(task.replicates), -1)
            values = {name: table[name].to_numpy().reshape(shape) for name in self._design.metrics}
        except _DAMAGE:
            return None
        return TaskResult(task, values, succeeded=np.ones(values["tp"].shape, dtype=bool))

    def table(self, task: Task) -> pa.Table:
        with pq.ParquetFile(self._path(task), page_checksum_verification=True) as file:
            return file.read(use_threads=False)

    def save(self, result: TaskResult) -> None:
        path = self._path(result.task)
        # Only now, so that a sweep that never got going makes no claim on the folder.
        if not self._record.exists():
            write_atomically(
                self._record, json.dumps({"fingerprint": self._fingerprint, "cut": self.task_size})
            )
        if _was_rewritten(path, result.parquet):
            set_aside(self._folder, f"{SWEEP_RUNS}/{path.name}")
        write_atomically(path, result.parquet)

    def discard(self) -> None:
        """Remove the tasks' files and the record."""
        for part in self._runs.iterdir():
            if _PART.fullmatch(part.name):
                part.unlink()
        with suppress(OSError):
            self._runs.rmdir()
        self._record.unlink()

    def _path(self, task: Task) -> Path:
        return self._runs / f"replicate-{task.replicates.start:09}-cell-{task.cells.start:07}.parquet"


def _was_rewritten(path: Path, parquet: bytes) -> bool:
    """Whether a task's file is sound Parquet but of another shape, and so the user's own work."""
    try:
        old, new = pq.read_metadata(path), pq.read_metadata(pa.BufferReader(parquet))
    except _DAMAGE:
        return False
    return (old.num_rows, old.schema.names) != (new.num_rows, new.schema.names)
