"""Where a later table comes from, and the copy in a result folder by which that can be replayed."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import pandas as pd

from gameable.core.errors import InputError
from gameable.data.files import read_bytes
from gameable.data.scenarios import Scenario
from gameable.data.tables import limits
from gameable.data.tables.columns import folded, several
from gameable.data.tables.identifiers import is_personal, is_row_key
from gameable.data.tables.reading import Table, read_table_bytes
from gameable.data.tables.stored import read_stored_table, store_table
from gameable.model.scenario import Setup
from gameable.model.sources import load_table

if TYPE_CHECKING:
    from gameable.batch.later.reading import Later

LATER_FILE = "later.parquet"


class Recorded(NamedTuple):
    """A table that is loaded, such as an upload."""

    table: Table
    name: str | None  # of the file, without its folder; None for a DataFrame
    sha256: str  # of the file's bytes, or of a DataFrame's cells


LaterSource: TypeAlias = pd.DataFrame | Table | Recorded | str | Path


def load_recorded(later: LaterSource | None, missing_values: object) -> Recorded:
    if later is None:
        raise InputError("Give the later table, as a DataFrame or a file's path.")
    if isinstance(later, Recorded):
        return later._replace(table=load_table(later.table, missing_values))
    if isinstance(later, str | Path):
        content = read_bytes(later, limits.MAX_BYTES)
        table = read_table_bytes(content, str(later), several(missing_values))
        return Recorded(table, Path(later).name, hashlib.sha256(content).hexdigest())
    table = load_table(later, missing_values)
    digest = hashlib.sha256(repr(list(table.frame.columns)).encode())
    for _, column in table.frame.items():
        cells = column.astype(str) if column.dtype == object else column  # a cell may be a list
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return Recorded(table, None, digest.hexdigest())


def replayed(
    opened: Scenario | Setup, command: str, later: LaterSource | None, **given: Any
) -> tuple[LaterSource | None, dict[str, Any]]:
    """The later table and the options. What is not given is that of the result folder, if it is one."""
    scenario = Scenario({}) if isinstance(opened, Setup) else opened
    options = scenario.options(command, ("later_name", "later_sha256"), **given)
    name, sha256 = options.pop("later_name", None), options.pop("later_sha256", None)
    if later is not None or sha256 is None:
        return later, options
    if not (file := scenario.folder / LATER_FILE).is_file():
        raise InputError(
            f"{scenario.folder} has no copy of the later table, which may identify people. "
            f"Give {name or 'it'} again."
        )
    return Recorded(read_stored_table(file), name, sha256), options


def columns_used(setup: Setup, *also: Any) -> set[str]:
    """The `folded` names of the columns that are read from a later table."""
    schema, groups = setup.source.schema, setup.group_columns or ["group"]
    reported = (f"reported_{name}" for name in schema.inputs)
    names = *schema.inputs, *reported, *schema.space.other_columns, *groups, setup.parameters.sample_weight
    return {folded(name) for name in (*names, *also) if name is not None}


def store_later(
    later: "Later", folder: Path, options: Mapping[str, Any], also: Iterable[Any]
) -> dict[str, Any]:
    """Write the columns that were read, unless one identifies people. Returns the options for a replay.

    IDs that are not plainly the lender's own keys are replaced by numbers, unless they pair the two tables.
    """
    (table, file_name, sha256), id = later.given, options.get("id")
    used = columns_used(later.setup, id, *options.get("verified", {}).values(), *also)
    table = table.select(name for name in table.frame.columns if folded(name) in used)
    frame, private = table.frame.copy(deep=False), False
    for name, column in table.frame.items():
        if id is None or folded(name) != folded(id):
            private |= is_personal(column)
        elif later.earlier_rows is None:
            frame[name] = pd.Series(pd.factorize(column)[0], frame.index).where(column.notna().to_numpy())
        else:
            private |= not is_row_key(column.drop_duplicates())
    written = {name: each for name, each in table.as_written.items() if folded(name) != folded(id)}
    if not private:
        store_table(replace(table, frame=frame, as_written=written), folder / LATER_FILE)
    stored = {**options, "later_name": file_name, "later_sha256": sha256}
    return {name: value for name, value in stored.items() if value not in (None, {})}
