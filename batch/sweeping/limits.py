"""How large a sweep may be."""

from gameable.core.errors import InputError

MAX_SUMMARY_ROWS = 1_000_000  # cells × rounds
MAX_ROWS = 200_000_000  # cells × replicates × rounds
MAX_ROWS_IN_MEMORY = 10_000_000
MAX_DECISIONS = 10**12  # rows × people
MAX_WORKERS = 256


def check_size(cells: int, replicates: int, cell_rounds: int = 0, person_rounds: int = 0) -> None:
    """`cell_rounds` and `person_rounds` are those of one replicate, where they are known yet."""
    cell_rounds = max(cell_rounds, cells)
    for size, limit, what, lower in (
        (cells * replicates, MAX_ROWS, "runs (cells × replicates)", "values or replicates"),
        (cells, MAX_SUMMARY_ROWS, "cells", "values"),
        (cell_rounds, MAX_SUMMARY_ROWS, "summary rows (cells × rounds)", "values or rounds"),
        (cell_rounds * replicates, MAX_ROWS, "rows (runs × rounds)", "values, replicates or rounds"),
        (person_rounds * replicates, MAX_DECISIONS, "decisions (runs × rounds × people)", "runs or people"),
    ):
        if size > limit:
            raise InputError(
                f"This sweep is too large: it has {'at least ' if person_rounds else ''}{size:,} {what}, "
                f"and the limit is {limit:,}. Use fewer {lower}."
            )


def check_fits_in_memory(rows: int) -> None:
    if rows > MAX_ROWS_IN_MEMORY:
        raise InputError(
            f"This sweep has {rows:,} rows, and the limit in memory is {MAX_ROWS_IN_MEMORY:,}. "
            "Give a folder as `out`, and they stream to disk."
        )


def checked_count(name: str, value: object, most: int | None = None) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < 1:
        raise InputError(f"{name} must be a whole number, at least 1; not {value!r}.")
    if most is not None and value.__index__() > most:
        raise InputError(f"{name} must be at most {most:,}, not {value!r}.")
    return int(value.__index__())
