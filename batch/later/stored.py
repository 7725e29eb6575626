"""The later table in a result folder, so that the folder can be replayed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.batch.later.reading import Later
from gameable.batch.later.record import Recorded
from gameable.core.errors import InputError
from gameable.data.tables.columns import folded
from gameable.data.tables.identifiers import is_personal, is_row_key
from gameable.data.tables.stored import read_stored_table, store_table
from gameable.model.scenario import Setup

LATER_FILE = "later.parquet"
LATER_OPTIONS = ("later_name", "later_sha256")


def store_later(
    later: Later, setup: Setup, folder: Path, *, id: Any = None, also: Iterable[Any] = ()
) -> dict[str, str]:
    """Write the columns that were read, unless one identifies people. Returns the `LATER_OPTIONS` to store.

    IDs that are not plainly the lender's own keys are replaced by numbers, unless they pair the two tables.
    """
    schema, p = setup.source.schema, setup.parameters
    read = [
        *schema.features,
        *schema.space.other_columns,
        *(setup.group_columns or ["group"]),
        p.sample_weight,
        id,
        *also,
    ]
    wanted = {folded(name) for name in read if name is not None} | {
        folded(f"reported_{name}") for name in schema.features
    }
    table = later.table.select(name for name in later.table.frame.columns if folded(name) in wanted)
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
    name, sha256, _ = later.record
    return {**({"later_name": name} if name else {}), "later_sha256": sha256}


def stored_later(folder: Path, options: Mapping[str, Any]) -> Recorded | None:
    """The copy in a result folder with these stored `options`. None if the scenario is no such folder."""
    if "later_sha256" not in options:
        return None
    if not (folder / LATER_FILE).is_file():
        name = options.get("later_name", "it")
        raise InputError(
            f"{folder} has no copy of the later table, which may identify people. Give {name} again."
        )
    return Recorded(
        read_stored_table(folder / LATER_FILE), options.get("later_name"), options["later_sha256"]
    )
