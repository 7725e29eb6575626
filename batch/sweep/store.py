"""A sweep's folder: a Parquet file for each finished task, and a record of which sweep they belong to."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from gameable.batch.sweep.design import Design, Task, TaskSize
from gameable.batch.sweep.engines import TaskResult
from gameable.batch.sweep.fingerprint import fingerprint
from gameable.batch.sweep.results import result_of
from gameable.core.errors import InputError
from gameable.data.folders import SWEEP_RECORD, SWEEP_RUNS, set_aside, write_atomically
from gameable.data.manifests import MANIFEST

_DAMAGE = OSError, LookupError, ValueError, AttributeError, pa.ArrowException
_PART = re.compile(r"replicate-\d+-cell-\d+\.parquet")


class Store:
    def __init__(self, folder: Path, design: Design, task_size: TaskSize) -> None:
        self.folder, self.task_size = folder, task_size
        self._design = design
        self._fingerprint = fingerprint(design)

    @classmethod
    def opened(cls, folder: Path, design: Design, task_size: TaskSize) -> Self:
        """Refuses a folder of other results. A sweep that was begun keeps its task size. Hold its lock."""
        store, runs = cls(folder, design, task_size), folder / SWEEP_RUNS
        if all(each.name.startswith(".") for each in folder.iterdir()):
            (folder / SWEEP_RECORD).unlink(missing_ok=True)  # `rm folder/*` leaves it behind
            return store
        if not (folder / SWEEP_RECORD).exists():
            if (folder / MANIFEST).exists():
                raise InputError(f"{folder} holds the results of another command. Choose another folder.")
            if runs.is_symlink() or (runs.exists() and (not runs.is_dir() or any(runs.iterdir()))):
                raise InputError(f"{runs} is not this sweep's. Choose another folder, or move it.")
            return store
        try:
            record = json.loads((folder / SWEEP_RECORD).read_bytes())
            same, earlier = record["fingerprint"] == store._fingerprint, TaskSize(*map(int, record["cut"]))
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{folder / SWEEP_RECORD} is damaged, so the sweep cannot resume. Choose another folder."
            ) from None
        if not same:
            raise InputError(
                f"{folder} holds a different sweep: the settings, axes, replicates, seed, table, your own "
                "code or the installed versions differ. Choose another folder, or delete this one."
            )
        store.task_size = earlier
        for draft in runs.glob(".gameable-*.tmp"):
            draft.unlink()
        return store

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
            return result_of(self._design, task, self.table(task))
        except _DAMAGE:
            return None

    def table(self, task: Task) -> pa.Table:
        with pq.ParquetFile(self._path(task), page_checksum_verification=True) as file:
            return file.read(use_threads=False)

    def save(self, task: Task, parquet: bytes) -> None:
        # Only now, so that a sweep that never got going makes no claim on the folder.
        if not (self.folder / SWEEP_RECORD).exists():
            write_atomically(
                self.folder / SWEEP_RECORD,
                json.dumps({"fingerprint": self._fingerprint, "cut": self.task_size}),
            )
        if self._was_rewritten(task, parquet):
            set_aside(self.folder, f"{SWEEP_RUNS}/{self._path(task).name}")
        write_atomically(self._path(task), parquet)

    def discard(self) -> None:
        """Remove the tasks' files and the record."""
        for part in (self.folder / SWEEP_RUNS).iterdir():
            if _PART.fullmatch(part.name):
                part.unlink()
        with suppress(OSError):
            (self.folder / SWEEP_RUNS).rmdir()
        (self.folder / SWEEP_RECORD).unlink()

    def _was_rewritten(self, task: Task, parquet: bytes) -> bool:
        """Whether the task's file is sound Parquet but of another shape, and so the user's own work."""
        try:
            old, new = pq.read_metadata(self._path(task)), pq.read_metadata(pa.BufferReader(parquet))
        except _DAMAGE:
            return False
        return (old.num_rows, old.schema.names) != (new.num_rows, new.schema.names)

    def _path(self, task: Task) -> Path:
        return (
            self.folder
            / SWEEP_RUNS
            / f"replicate-{task.replicates.start:09}-cell-{task.cells.start:07}.parquet"
        )
