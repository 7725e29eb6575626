"""A visitor's file, from pieces of bytes to a table or a model. No name is opened, and no code is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.limits import whole_number
from gameable.data.files import size_text
from gameable.data.models.cards.reading import is_points_table
from gameable.data.models.files import load_model
from gameable.data.tables import limits as table_limits
from gameable.data.tables.formats.binary import ZIP_MARKS, open_zip, refusing_damage
from gameable.data.tables.reading import Table, read_table_bytes

_TELLING_ENDINGS = (".csv", ".xlsx", ".parquet", ".toml")


class FileReceiver:
    """Gathers a file that arrives in pieces, and refuses it as soon as it is known to be too large."""

    def __init__(self) -> None:
        self._content = bytearray()

    def add(self, name: str, size: Any, offset: Any, piece: bytes | memoryview) -> bytes | None:
        """The content, once its last piece is here."""
        content, self._content = self._content if offset else bytearray(), bytearray()
        stated = whole_number(size, "A file's size", 0, 2**63)
        if max(stated, len(content) + len(piece)) > limits.UPLOAD_BYTES:
            raise InputError(
                f"{name} is larger than the limit of {size_text(limits.UPLOAD_BYTES)} for uploads. "
                f"If it is a table, compress it or use a sample of its rows. {limits.BEYOND}"
            )
        if offset != len(content):
            raise InputError(f"A part of {name} was lost on the way. Upload it again.")
        content += piece
        if len(content) < stated:
            self._content = content
            return None
        return bytes(content)


def uploaded_table(name: str, content: bytes) -> Table:
    with as_file(name, content) as path:
        if is_points_table(path):
            raise InputError(f"{name} is a points table, not a table of applicants. Drop it as your model.")
        return within_limits(name, read_table_bytes(content, name))


def within_limits(name: str, table: Table) -> Table:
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
