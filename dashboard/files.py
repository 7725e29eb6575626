"""A visitor's file, from bytes to a table, a model or a scenario. No name is opened, and no code is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.data.models.cards.reading import is_points_table
from gameable.data.models.files import load_model
from gameable.data.scenarios import SCENARIO_FILE
from gameable.data.tables import limits as table_limits
from gameable.data.tables.edge_lists import read_edge_list
from gameable.data.tables.formats.binary import ZIP_MARKS, open_zip, read_member, refusing_damage
from gameable.data.tables.reading import Table, read_table_bytes
from gameable.data.tables.stored import is_stored_table, read_stored_table

_TELLING_ENDINGS = (".csv", ".xlsx", ".parquet", ".toml")


def uploaded_table(name: str, content: bytes) -> Table:
    with as_file(name, content) as path:
        if is_points_table(path):
            raise InputError(f"{name} is a points table, not a table of applicants. Drop it as your model.")
        return _within_limits(name, read_table_bytes(content, name))


def _within_limits(name: str, table: Table) -> Table:
    if table.frame.shape[1] > limits.UPLOAD_COLUMNS:
        raise InputError(
            f"{name} has {table.frame.shape[1]:,} columns, and the limit for uploads is "
            f"{limits.UPLOAD_COLUMNS}. Keep only those that the model uses. {limits.BEYOND}"
        )
    return table


def uploaded_model(name: str, content: bytes) -> Any:
    with as_file(name, content) as path:
        if content.startswith(ZIP_MARKS):
            with refusing_damage(name, "zip file"):
                open_zip(content, name).close()  # which refuses one that unpacks to too much
        return load_model(path)


def scenario_parts(name: str, content: bytes) -> dict[str, bytes]:
    """By name, an uploaded scenario file and the files beside it. Empty if the upload is no scenario."""
    if not content.startswith(ZIP_MARKS):
        return {SCENARIO_FILE: content} if name.lower().endswith(".toml") else {}
    limit = table_limits.limited_to(limits.UNPACKED_BYTES)
    with limit, refusing_damage(name, "zip file"), open_zip(content, name) as archive:
        paths = {member: PurePosixPath(member) for member in archive.namelist()}
        folders = sorted(path.parent for path in paths.values() if path.name == SCENARIO_FILE)[:1]
        return {
            path.name: read_member(archive, each) for each, path in paths.items() if path.parent in folders
        }


def uploaded_part(parameter: str, name: str, content: bytes) -> Any:
    """What a file holds that a scenario names as this parameter."""
    if parameter == "learner":
        return uploaded_model(name, content)
    with as_file(name, content) as path:
        if parameter == "network":
            return read_edge_list(path)
        if is_stored_table(path):
            return _within_limits(name, read_stored_table(path))
    return uploaded_table(name, content)


@contextmanager
def as_file(name: str, content: bytes) -> Iterator[Path]:
    """An upload in a temporary file, for a reader that takes a path. Of its `name`, only the kind is used."""
    ending = next((each for each in _TELLING_ENDINGS if name.lower().endswith(each)), "")
    with TemporaryDirectory(prefix="gameable-") as folder, table_limits.limited_to(limits.UNPACKED_BYTES):
        path = Path(folder, f"upload{ending}")
        path.write_bytes(content)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
