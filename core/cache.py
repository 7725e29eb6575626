"""What the cells of a sweep share: populations, random draws, networks and first fits."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

Value = TypeVar("Value")

MAX_BYTES = 150_000_000
_ENTRY_BYTES = 1_000
_OPAQUE_BYTES = 10_000_000  # a fitted forest does not tell its size


class Same:
    """Lets an object that cannot be hashed be part of a key. It equals only itself."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value


def as_key(value: object) -> Hashable:
    """Plain values by their content, and objects such as tables and estimators by their identity."""
    if isinstance(value, str | int | float | None):
        return type(value).__name__, value
    return repr(value) if isinstance(value, dict | list | Path) else Same(value)


def digest(*arrays: np.ndarray) -> bytes:
    """Lets the content of arrays be part of a key."""
    return hashlib.blake2b(b"".join(each.tobytes() for each in arrays)).digest()


class Cache:
    """A cache of bounded size. A copy sent to another process starts empty."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._entries: LRUCache = LRUCache(MAX_BYTES, getsizeof=lambda entry: _size(entry[1]))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()

    def get(self, key: Hashable, make: Callable[[], Value], version: object = None) -> Value:
        """The value kept under `key`, made now if it is absent or of another `version`."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry[0] != version:
                entry = version, make()
                self._entries[key] = entry
            return entry[1]


def _size(value: Any) -> int:
    # Capped, so that even a huge entry is kept while it is in use.
    return min(_ENTRY_BYTES + _content_bytes(value), MAX_BYTES // 4)


def _content_bytes(value: Any) -> int:
    if isinstance(value, list):
        return sum(map(_size, value))
    if is_dataclass(value):
        return sum(_content_bytes(getattr(value, field.name)) for field in fields(value))
    if hasattr(value, "nnz"):
        return 12 * value.nnz
    return getattr(value, "nbytes", _OPAQUE_BYTES if hasattr(value, "predict") else 0)
