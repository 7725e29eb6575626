"""A digest of everything that decides a sweep's results, which is the same in every process."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from gameable.batch.sweep.design import Design
from gameable.data.scenarios import versions
from gameable.model.subclasses import SubclassSetup

_PLAIN = (type(None), bool, int, float, complex, str, bytes, PurePath, np.generic, np.dtype)


def fingerprint(design: Design) -> str:
    """It covers a table's content and users' code, but not the engine, the workers or where files are."""
    digest, cells = _Digests(), design.cells
    axes = [(axis.name, axis.labels) for axis in cells.axes]
    whole = hashlib.sha256(digest((versions(), design.seed, design.replicates, axes, cells.codes)))
    for family in design.families:
        setup = design.setup_of(family.cell)
        table = setup.dataset.table
        tables = {"data": table and table.frame, "test_data": setup.dataset.test_table and setup.source.frame}
        whole.update(digest({**vars(setup.parameters), **tables, "rule": setup.first_rule}))
        if isinstance(setup, SubclassSetup):
            # A file's content is among the parameters above, and its path does not matter.
            whole.update(digest((setup.model, {k: v for k, v in setup.keywords.items() if k not in tables})))
    return whole.hexdigest()


class _Digests:
    def __init__(self) -> None:
        self._known: dict[int, tuple[object, bytes]] = {}  # holding an object keeps its id from being reused

    def __call__(self, value: object) -> bytes:
        if isinstance(value, _PLAIN):
            return repr(value).encode()
        if id(value) in self._known:
            return self._known[id(value)][1]
        self._known[id(value)] = value, b"cycle"
        digest = hashlib.sha256(type(value).__name__.encode())
        for part in map(self, self._parts(value)):
            digest.update(b"%d:%b" % (len(part), part))
        self._known[id(value)] = value, digest.digest()
        if type(value) in (dict, list, tuple):
            del self._known[id(value)]
        return digest.digest()

    def _parts(self, value: Any) -> Iterable[object]:
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, set | frozenset):
            return sorted(map(self, value))
        if isinstance(value, Mapping):
            return [each for pair in value.items() for each in pair]
        if isinstance(value, np.ndarray):
            return _array_parts(value)
        if isinstance(value, pd.DataFrame):
            return list(value.columns), list(map(str, value.dtypes)), _row_hashes(value)
        if isinstance(value, BaseModel):
            return (vars(value),)
        if isinstance(value, type | FunctionType | ModuleType | CodeType):
            return _code_parts(value)
        if isinstance(value, staticmethod | classmethod | property | cached_property):
            return [getattr(value, name, None) for name in ("__func__", "fget", "func")]
        if hasattr(value, "adjacency"):
            return list(value.nodes), list(value.edges(data=True))
        return _pickled_parts(value)


def _array_parts(array: np.ndarray) -> Iterable[object]:
    if array.dtype.names:
        return [array[name] for name in array.dtype.names]  # the padding between fields is arbitrary
    return array.shape, array.dtype, array.tolist() if array.dtype.hasobject else array.tobytes()


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    try:
        return pd.util.hash_pandas_object(frame).to_numpy()
    except TypeError:  # cells such as lists
        return pd.util.hash_pandas_object(frame.astype(str)).to_numpy()


def _code_parts(value: type | FunctionType | ModuleType | CodeType) -> Iterable[object]:
    """A library's code goes by its name, and a user's by its instructions and what they refer to."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, ModuleType):
        return (value.__name__,)
    if _installed(value.__module__) and "<locals>" not in value.__qualname__:
        return value.__module__, value.__qualname__
    if isinstance(value, type):
        own = {
            name: each for name, each in vars(value).items() if callable(each) or not name.startswith("__")
        }
        return value.__name__, value.__bases__, own
    names = sorted(set(_names(value.__code__)))
    used = {name: value.__globals__[name] for name in names if name in value.__globals__}
    modules = [
        each for each in used.values() if isinstance(each, ModuleType) and not _installed(each.__name__)
    ]
    members = [vars(module)[name] for module in modules for name in names if name in vars(module)]
    enclosed = [_contents(cell) for cell in value.__closure__ or ()]
    return value.__code__, value.__defaults__, value.__kwdefaults__, used, members, enclosed


def _installed(module: str | None) -> bool:
    top = (module or "builtins").partition(".")[0]
    if top == "gameable" or top in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    if top == "__main__" or not file:
        return False
    return "site-packages" in file or file.startswith(sysconfig.get_path("purelib"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _pickled_parts(value: object) -> Iterable[object]:
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or an open file has no state worth comparing
        return ()
    if isinstance(reduced, str):
        return reduced, getattr(value, "__wrapped__", None)
    return [list(each) if isinstance(each, Iterator) else each for each in reduced]
