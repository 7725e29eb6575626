"""How large a table may be. The limits are well above real use and keep a wrong file from filling memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gameable.core.errors import InputError
from gameable.data.files import size_text

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_BYTES = 2_000_000_000
_BYTES_PER_CELL = 8
_lowered: ContextVar[int | None] = ContextVar("lowered", default=None)


@contextmanager
def limited_to(max_bytes: int) -> Iterator[None]:
    """Within this, in this thread, a table may unpack to `max_bytes` only. It is for uploads."""
    token = _lowered.set(max_bytes)
    try:
        yield
    finally:
        _lowered.reset(token)


def check_shape(rows: int, columns: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}. "
            "Keep only those that the model uses."
        )
    check_unpacked_size(rows * columns * _BYTES_PER_CELL, name)


def check_unpacked_size(size: int, name: str) -> None:
    if size > (limit := _lowered.get() or MAX_BYTES):
        raise InputError(
            f"{name} unpacks to more than the limit of {size_text(limit)}. Use fewer rows or columns."
        )
