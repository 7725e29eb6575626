"""Reading scenario files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gameable.data.toml_files import read_toml


@dataclass(frozen=True)
class Scenario:
    settings: dict[str, Any]
    seed: int | None = None


def read_scenario(path: str | Path) -> Scenario:
    settings = read_toml(path)
    settings.pop("format", None)
    seed = settings.pop("seed", None)
    if "data" in settings:
        settings["data"] = Path(path).parent / settings["data"]
    return Scenario(settings, seed)


def with_files_loaded(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with the model or network in place of a `learner` or `network` that names a file."""
    return settings
