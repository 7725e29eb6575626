"""Reading `--set` and `--vary`."""

from typing import Any


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    return dict(each.split("=", 1) for each in assignments or ())


def parse_axes(assignments: list[str] | None) -> dict[str, list[Any]]:
    return {name: values.split(",") for name, values in parse_settings(assignments).items()}
