"""`gameable.reproduce`."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gameable.batch.papers.reproduction import Reproduction, chosen_names, run_reproduction
from gameable.batch.stored import stored_options
from gameable.core.errors import InputError
from gameable.core.streams import checked_seed
from gameable.data.folders import check_result_folder, result_folder
from gameable.data.scenarios import read_scenario


def reproduce(
    *figures: str | Path | Iterable[str],
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Reproduction:
    """The figures of the two papers, all by default, and a verdict on each of their claims.

    Name figures ("S2", "E1") or panels ("S2B"), or give an earlier result folder to replay it.
    `replicates` is the runs in each cell of a heat map; by default, as many as the paper's.
    """
    words = _flattened(figures)
    if len(words) == 1 and _is_path(words[0]):
        words, replicates, seed = _replayed(words[0], replicates, seed)
    names = chosen_names(words)
    if out is not None:
        from gameable.batch.papers.files import reproduction_files, write_reproduction

        check_result_folder(out, reproduction_files(names))
    result = run_reproduction(
        names,
        replicates=replicates,
        seed=checked_seed(0 if seed is None else seed),
        workers=workers,
        progress=progress,
    )
    if out is not None:
        with result_folder(out) as folder:
            write_reproduction(result, folder)
    return result


def _flattened(figures: Iterable[Any]) -> list[Any]:
    lists = (each if isinstance(each, Iterable) and not isinstance(each, str) else [each] for each in figures)
    return [word for each in lists for word in each if word is not None]


def _is_path(word: Any) -> bool:
    """A figure's name wins over a folder that happens to have it."""
    if isinstance(word, Path):
        return True
    try:
        chosen_names([word])
    except InputError:
        return isinstance(word, str) and word.strip() != "" and os.path.lexists(word)
    return False


def _replayed(path: str | Path, replicates: int | None, seed: int | None) -> tuple[list[Any], Any, Any]:
    stored_seed = read_scenario(path).seed
    stored = stored_options(path, "reproduce", ("figures", "replicates"))
    if "figures" not in stored:
        raise InputError(
            f"{path} is not a result of `reproduce`. Name a figure, such as S1, or none for all."
        )
    return (
        _flattened([stored["figures"]]),
        stored.get("replicates") if replicates is None else replicates,
        stored_seed if seed is None else seed,
    )
