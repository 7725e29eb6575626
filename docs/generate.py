"""Rewrites the generated tables of the manual from the declarations. Run it with `make docs`."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gameable.core.beliefs.bias import REGIONS
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.rounds.metrics import GAP_METRICS, HOLDOUT_METRICS, METRICS
from gameable.core.validation import choices
from gameable.model.history import PEOPLE_COLUMNS
from gameable.model.presets import PRESETS

PAGES = [Path(__file__).with_name(name) for name in ("parameters.md", "results.md")]
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def regenerated(page: str) -> str:
    return _GENERATED.sub(lambda found: found[1] + _TABLES[found[2]]() + found[3], page)


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = (
        " | ".join(str(cell).replace("|", "\\|") for cell in row)
        for row in [header, ["---"] * len(header), *rows]
    )
    return "".join(f"| {line} |\n" for line in lines)


def _written(value: object) -> str:
    if isinstance(value, bool | str | list):
        return f"`{str(value).lower()}`"
    return "" if value is None else f"{value:,.10g}"


def _allowed(name: str) -> str:
    field = Parameters.model_fields[name]
    nested = (
        info
        for member in getattr(field.annotation, "__args__", ())
        for info in getattr(member, "__metadata__", ())
    )
    rules = [*field.metadata, *(rule for info in nested for rule in info.metadata)]
    limits = ((sign, getattr(rule, key, None)) for rule in rules for key, sign in _LIMITS.items())
    stated = {sign: _written(limit) for sign, limit in limits if limit is not None and abs(limit) < 1e99}
    if stated.keys() == {"≥", "≤"}:
        return f"{stated['≥']} to {stated['≤']}"
    return ", ".join([*map(_written, choices(name)), *map(" ".join, stated.items())])


def _parameters(kind: str) -> str:
    rows = (
        [
            f"`{name}`" + f" ({about.symbol})" * bool(about.symbol) + " †" * about.per_group,
            _written(Parameters.model_fields[name].default),
            _allowed(name),
            about.help,
        ]
        for name, about in ABOUT.items()
        if about.kind == kind
    )
    return _table(["Name", "Default", "Values", "Meaning"], rows)


def _presets() -> str:
    rows = (
        [
            f"`{name}`",
            preset.title,
            f"{preset.population.size:,}",
            ", ".join(f"`{feature}`" for feature in preset.population.features),
            ", ".join(f"`{key}` {_written(value)}" for key, value in preset.settings.items()),
        ]
        for name, preset in PRESETS.items()
    )
    return _table(["Preset", "Subject", "People", "Features", "Settings"], rows)


def _meanings(title: str, meanings: Mapping[str, str] | Mapping[int, str]) -> str:
    return _table([title, "Meaning"], ((f"`{name}`", meaning) for name, meaning in meanings.items()))


_TABLES: dict[str, Callable[[], str]] = {
    "table": lambda: _parameters("table"),
    "behaviour": lambda: _parameters("behaviour"),
    "policy": lambda: _parameters("policy"),
    "time": lambda: _parameters("time"),
    "presets": _presets,
    "metrics": lambda: _meanings("Column", METRICS),
    "holdout": lambda: _meanings("Column", HOLDOUT_METRICS),
    "gaps": lambda: _meanings("Column", GAP_METRICS),
    "columns": lambda: _meanings("Column", PEOPLE_COLUMNS),
    "regions": lambda: _meanings("Region", REGIONS),
}

if __name__ == "__main__":
    for path in PAGES:
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
