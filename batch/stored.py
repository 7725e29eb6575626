"""A command's own options, as a scenario file or a result folder holds them."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gameable.core.errors import InputError, near_name_hint
from gameable.data.scenarios import read_scenario
from gameable.model.presets import PRESETS


def stored_options(scenario: str | Path | None, section: str, known: Collection[str]) -> dict[str, Any]:
    """The table `section` of a scenario that `prepare` has accepted; empty for a preset."""
    if scenario is None or scenario in PRESETS or not Path(scenario).expanduser().exists():
        return {}
    with warnings.catch_warnings(action="ignore"):  # `prepare` gave them
        stored = read_scenario(scenario).sections.get(section, {})
    if unknown := next((name for name in stored if name not in known), None):
        raise InputError(f"The table [{section}] has no option {unknown!r}. {near_name_hint(unknown, known)}")
    return stored
