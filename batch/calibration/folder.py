"""What a calibration was asked, as its folder stores that for a replay."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gameable.batch.calibration.draws import DRAWS_FILE, VERDICT_FILE
from gameable.batch.later import Later
from gameable.batch.later.record import LaterSource
from gameable.batch.later.stored import LATER_FILE, LATER_OPTIONS, store_later, stored_later
from gameable.data.files import user_path
from gameable.data.scenarios import SCENARIO_FILE, Scenario
from gameable.model.saving import scenario_files, write_scenario_or_warn
from gameable.model.scenario import Setup, open_scenario

# The scenario as it was given. The estimates in scenario.toml could change its rule or its units.
_REPLAY_FILE = "calibrate.toml"


class Options(NamedTuple):
    """As the arguments of `calibrate`."""

    later: LaterSource | None = None
    id: Any = None
    fit: Mapping[str, Any] | Iterable[str] | None = None
    outcomes: Any = None
    verified: Mapping[Any, Any] | None = None
    simulations: int | None = None


def opened_with_options(
    scenario: Setup | str | Path | None, given: Options, settled: Collection[str]
) -> tuple[Setup | Scenario, Options]:
    """The options that are not `given` are the scenario's own. What is `settled` is no longer fitted."""
    if isinstance(scenario, Setup):
        return scenario, given
    if isinstance(scenario, str | Path) and (file := user_path(scenario) / _REPLAY_FILE).is_file():
        scenario = file
    opened = open_scenario(scenario)
    stored = dict(opened.options("calibrate", (*Options._fields[1:], *LATER_OPTIONS)))
    if given.later is None:
        stored["later"] = stored_later(opened.folder, stored)
    if isinstance(stored.get("fit"), Mapping):
        stored["fit"] = {name: ends for name, ends in stored["fit"].items() if name not in settled}
    return opened, Options(
        *(stored.get(name) if own is None else own for name, own in given._asdict().items())
    )


def write_replay(setup: Setup, options: Options, later: Later, seed: int, folder: Path) -> None:
    """The scenario, the later table and the options."""
    columns = [options.outcomes, *(options.verified or {}).values()]
    stored = {name: each for name, each in options._asdict().items() if name != "later" and each is not None}
    stored |= store_later(later, setup, folder, id=options.id, also=columns)
    write_scenario_or_warn(setup, seed, folder, {"calibrate": stored})
    (folder / SCENARIO_FILE).rename(folder / _REPLAY_FILE)


def calibration_files(setup: Setup) -> list[str]:
    """What `Calibration.save` writes, at most."""
    own = "estimates.csv", "fit.png", "draws.png", "summary.txt", _REPLAY_FILE
    return [DRAWS_FILE, VERDICT_FILE, LATER_FILE, *own, *scenario_files(setup)]
