"""A visitor's file, from pieces of bytes to a table. Its name is never opened."""

from typing import Any

from gameable.core.errors import InputError
from gameable.data import table_limits
from gameable.data.files import size_text
from gameable.data.tables import Table, read_table_bytes
from gameable.views.dashboard import limits
from gameable.views.dashboard.controls import whole_number


class Receiver:
    """Gathers a file that arrives in pieces, and refuses it as soon as it is known to be too large."""

    def __init__(self) -> None:
        self._content = bytearray()

    def add(self, name: str, size: Any, offset: Any, piece: bytes | memoryview) -> Table | None:
        """The table, once its last piece is here."""
        content, self._content = self._content if offset else bytearray(), bytearray()
        stated = whole_number(size, "A file's size", 0, 2**63)
        if max(stated, len(content) + len(piece)) > limits.UPLOAD_BYTES:
            raise InputError(
                f"{name} is larger than the limit of {size_text(limits.UPLOAD_BYTES)} for uploads. "
                f"Compress it, or use a sample of its rows. {limits.BEYOND}"
            )
        if offset != len(content):
            raise InputError(f"A part of {name} was lost on the way. Upload it again.")
        content += piece
        if len(content) < stated:
            self._content = content
            return None
        return _read(bytes(content), name)


def _read(content: bytes, name: str) -> Table:
    with table_limits.limited_to(limits.UNPACKED_BYTES):
        table = read_table_bytes(content, name)
    if table.frame.shape[1] > limits.UPLOAD_COLUMNS:
        raise InputError(
            f"{name} has {table.frame.shape[1]:,} columns, and the limit for uploads is "
            f"{limits.UPLOAD_COLUMNS}. Keep only those that the model uses. {limits.BEYOND}"
        )
    return table
