"""What a visitor may ask of the server, and the checks of what their browser sends."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.model.scenario import Setup
from gameable.views.style import label

PEOPLE = 200_000
VALUES = 10_000_000  # people × inputs
PEOPLE_UNDER_TREES = 50_000
PEER_VALUES = 10_000_000  # people × peers seen × inputs
TIES = 2_000_000
ROUNDS = 200
REPLAY_SECONDS = 15
UPLOAD_BYTES = 25_000_000
UNPACKED_BYTES = 200_000_000
UPLOAD_COLUMNS = 200
JOBS = 4  # sweeps, audits, calibrations and downloads at a time, over all tabs
SWEEP_STEPS = 15
SWEEP_REPLICATES = 1_000
SWEEP_PERSON_ROUNDS = 500_000_000
CALIBRATION_ROWS = 100_000_000  # rows × simulations
CALIBRATION_MINUTES = 15

BEYOND = "The command line can go further."

_COSTLY = ("learner", "network", "explanation", "peers")
_IN_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d*)?")


def most_people(inputs: int, *, linear: bool) -> int:
    return min(PEOPLE if linear else PEOPLE_UNDER_TREES, VALUES // max(inputs, 1))


def check_work(setup: Setup, opening: Parameters | None = None) -> None:
    """Refuse a run that would hold up the server. Whoever started the server may `opening` a larger one."""
    p = setup.parameters
    people = int(p.n_people or 0)
    most = most_people(len(setup.source.schema.features), linear=p.made_by.linear)
    if isinstance(p.network, str):
        most = min(most, 2 * TIES // p.network_degree)
    if p.explanation == "peers":
        most = min(most, PEER_VALUES // (p.peers * len(setup.source.schema.features)))
    if opening is not None and all(getattr(opening, name) == getattr(p, name) for name in _COSTLY):
        most = max(most, int(opening.n_people or 0) * opening.network_degree // p.network_degree)
    if people > most:
        raise InputError(
            f"With these settings the dashboard runs at most {most:,} people, not {people:,}. "
            f"Lower the number of people first. {BEYOND}"
        )


def checked_number(value: Any, title: str) -> float:
    """Typed text may group its thousands, as in 2,000, have a decimal comma, as in 0,5, or be 60%."""
    if isinstance(value, str):
        text = value.strip().removesuffix("%").strip()
        plain = re.sub(r"[,\s]", "", text) if _IN_THOUSANDS.fullmatch(text) else text.replace(",", ".")
        with suppress(ValueError):
            value = float(f"{plain}e-2" if "%" in value else plain)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{title} must be a number, not {value!r:.40}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{title} must be a finite number.")
    return value


def whole_number(value: Any, title: str, least: int, most: int) -> int:
    value = checked_number(value, title)
    if not least <= value <= most or value != int(value):
        raise InputError(f"{title} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def field(event: Any, name: str) -> Any:
    """A part of what the browser sent, which may be anything."""
    return event.get(name) if isinstance(event, Mapping) else None


def menu(options: list[Any], chosen: Any, title: Callable[[Any], str] = label) -> dict[str, Any]:
    """The browser answers with a place among the options, and so never names a column or a file."""
    return {
        "options": list(map(title, options)),
        "chosen": options.index(chosen) if chosen in options else None,
    }


def option_at(options: list[Any], place: Any) -> Any:
    return options[whole_number(place, "The choice", 0, len(options) - 1)]
