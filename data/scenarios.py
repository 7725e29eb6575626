"""Reading scenario files, and the files that settings name. Nothing here runs code from a file."""

import os
import platform
import re
import warnings
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from gameable.core.errors import InputError, near_name_hint
from gameable.core.parameters import ABOUT
from gameable.core.streams import checked_seed
from gameable.core.validation import check_name
from gameable.data.files import user_path
from gameable.data.models.files import as_classifier, load_model
from gameable.data.tables.edge_lists import read_edge_list
from gameable.data.tables.stored import is_stored_table, read_stored_table, untagged
from gameable.data.toml_files import read_toml

FORMAT = 2
SCENARIO_FILE = "scenario.toml"
# Tables that hold a command's own options.
SECTIONS = ("sweep", "optimize", "sensitivity", "audit", "reproduce", "monitor", "calibrate", "exposure")

_PACKAGES = ("gameable", "mesa", "numpy", "scipy", "scikit-learn", "pandas", "networkx")
_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|asc|dat|xls[xmb]?|ods|parquet|pq|gz|zip|bz2|xz)", re.IGNORECASE)
_FILE_NAME = re.compile(r"[/\\]|\.[A-Za-z]\w*$")
_LIMITS = ("min", "max", "unit")
_AS_DATA = (
    "give it as --set data={} --set label=COLUMN (data= and label= in Python), or make a scenario from it "
    "with `gameable init`."
)
_GIVE_AGAIN = {
    "cost": "from Python, as in gameable.run(path, cost=...)",
    "outcome": "from Python, as in gameable.run(path, outcome=...)",
    "agent_classes": "from Python, as in gameable.run(path, agent_classes=...)",
    "learner": "with --model FILE, or as gameable.run(path, learner=...)",
    "data": "with --set data=FILE, or as gameable.run(path, data=...)",
}


@dataclass(frozen=True)
class Scenario:
    settings: dict[str, Any]
    seed: int | None = None
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    folder: Path = Path()  # which its paths are relative to
    former_defaults: dict[str, Any] = field(default_factory=dict)  # of an older format, where it is silent
    format: int = FORMAT

    def options(self, command: str, also: Collection[str] = (), /, **given: Any) -> dict[str, Any]:
        """A command's own options: those that are `given` and not None, over those that were stored.

        `also` names options that may be stored, but are not given here.
        """
        stored, known = self.sections.get(command, {}), (*given, *also)
        if unknown := next((name for name in stored if name not in known), None):
            raise InputError(
                f"The table [{command}] has no option {unknown!r}. {near_name_hint(unknown, known)}"
            )
        return stored | {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class NotStored:
    """Stands for what a result folder could not hold, so that a replay cannot go ahead without it."""

    description: str


def read_scenario(path: str | Path) -> Scenario:
    """A scenario file, or that of a result folder. Paths in it are relative to the file."""
    file = _scenario_file(user_path(path))
    try:
        entries = read_toml(file)
    except InputError as error:
        if file.suffix.lower() == ".toml" or not os.path.isfile(file):  # noqa: PTH113 - it never raises
            raise
        raise InputError(f"{error} If it is a table: {_AS_DATA.format(file)}") from None
    if not entries:
        raise InputError(f"{file} holds no settings. Check that it is the right file, and that it was saved.")
    try:
        return _scenario(tidy_keys(entries), file)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def with_files_loaded(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with the model or network in place of a `learner` or `network` that names a file.

    Another library's model becomes a classifier.
    """
    loaded = dict(settings)
    for name, value in settings.items():
        if isinstance(value, NotStored):
            raise InputError(
                f"This scenario was run with {name} = {value.description}, which could not be stored with "
                f"it. Give it again {_GIVE_AGAIN.get(name, 'as a parameter')}."
            )
        if names_file(name, value):
            loaded[name] = _loaded(name, value)
        elif name == "learner":
            loaded[name] = as_classifier(value)
    return loaded


@cache
def versions() -> dict[str, str]:
    """Of everything that results depend on."""
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in _PACKAGES}}


def names_file(name: str, value: object) -> bool:
    """Whether this value of the parameter is a path, rather than a word such as `forest` or an object."""
    if name not in ("data", "test_data", "learner", "network") or not isinstance(value, str | Path):
        return False
    return name.endswith("data") or isinstance(value, Path) or bool(_FILE_NAME.search(value.strip()))


def tidy_name(name: str) -> str:
    """`Feedback Noise` as `feedback_noise`, and `Groups.B.Budget` as `groups.B.budget`."""
    parameter, dotted, rest = name.partition(".")
    parameter = re.sub(r"[\s-]+", "_", parameter.strip().lower())
    owner, nested, key = rest.rpartition(".")
    if nested and parameter != "weights":
        rest = f"{owner}.{tidy_name(key)}"
    return parameter + dotted + rest


def tidy_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    tidy: dict[str, Any] = {}
    for key, value in table.items():
        if tidy_name(key) in tidy:
            raise InputError(f"{tidy_name(key)} is set twice, in different spellings. Keep one.")
        tidy[tidy_name(key)] = value
    return tidy


def tidy_entries(name: str, value: Any) -> Any:
    """The setting with tidy keys inside `features` or `groups`. "none" unsets a limit."""
    limit = name.startswith("features.") and name.rpartition(".")[2] in _LIMITS
    if (limit or name == "features") and isinstance(value, str) and value.strip().lower() == "none":
        return None
    if name not in ("features", "groups") or not isinstance(value, dict):
        return value
    return {
        owner: {key: tidy_entries(f"{name}.{owner}.{key}", each) for key, each in tidy_keys(entry).items()}
        if isinstance(entry, dict)
        else entry
        for owner, entry in value.items()
    }


def refuse_zipped_scenario(path: Path) -> None:
    """The dashboard's download is a zip when the scenario has a table or a model."""
    if path.suffix.lower() != ".zip":
        return
    try:
        with zipfile.ZipFile(path) as archive:
            inside = [each for each in archive.namelist() if each.rpartition("/")[2] == SCENARIO_FILE]
    except (OSError, ValueError, zipfile.BadZipFile):
        return  # whoever reads it words the fault
    if inside:
        raise InputError(f"{path} is a zipped scenario. Unzip it, and give the {inside[0]} that it holds.")


def _scenario_file(path: Path) -> Path:
    if os.path.isdir(path):  # noqa: PTH112 - it never raises
        if not (path / SCENARIO_FILE).is_file():
            raise InputError(
                f"The folder {path} has no {SCENARIO_FILE}. Give a scenario file or a result folder."
            )
        return path / SCENARIO_FILE
    refuse_zipped_scenario(path)
    if _TABLE_SUFFIX.fullmatch(path.suffix):
        raise InputError(f"{path} is a table, not a scenario: {_AS_DATA.format(path)}")
    return path


def _scenario(entries: dict[str, Any], file: Path) -> Scenario:
    version = _format(entries.pop("format", FORMAT))
    seed = entries.pop("seed", None)
    seed = int(seed) if isinstance(seed, str) and re.fullmatch(r"\s*\d{1,19}\s*", seed) else seed
    extras = {name: tidy_keys(_table(name, entries.pop(name))) for name in list(entries) if name in SECTIONS}
    _warn_of_versions(_table("versions", entries.pop("versions", {})), file)
    absent = tidy_keys(_table("not_stored", entries.pop("not_stored", {})))
    if "model" in absent:
        raise InputError(
            f"these results came from your own model, {absent['model']}, whose code is not stored. To get "
            f"them again, give that class as the scenario from Python, with seed={seed}."
        )
    settings: dict[str, Any] = {name: NotStored(str(description)) for name, description in absent.items()}
    settings |= {
        name: _located(value, file.parent) if names_file(name, value) else tidy_entries(name, value)
        for name, value in entries.items()
    }
    for name in settings:
        check_name(name.partition(".")[0])
    if isinstance(settings.get("groups"), dict):
        settings["groups"] = dict(_named_group(*pair) for pair in settings["groups"].items())
    former = _defaults_of_format_1(settings, file) if version == 1 else {}
    seed = None if seed is None else checked_seed(seed)
    return Scenario(settings, seed, extras, file.parent, former, version)


def _format(stated: object) -> int:
    if (text := str(stated).strip().removesuffix(".0")) in map(str, range(1, FORMAT + 1)):
        return int(text)
    if isinstance(stated, int) and stated > FORMAT:
        raise InputError(
            f"it is in format {stated}, and this version of gameable reads format {FORMAT}. Upgrade gameable."
        )
    raise InputError(f"format must be 1 or {FORMAT}, not {stated!r:.40}.")


def _defaults_of_format_1(settings: Mapping[str, Any], file: Path) -> dict[str, Any]:
    """What keeps such a file's results as they were."""
    if "data" not in settings or "feedback_noise" in settings:
        return {}
    warnings.warn(
        f"{file} was written with format 1, in which feedback_noise is 0.01 except in an audit. That hides "
        f"about half of the gaming. For exact feedback, change its format to {FORMAT}.",
        stacklevel=2,
    )
    return {"feedback_noise": 0.01}


def _table(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a table, written as [{name}].")
    # A line added at the end of a file falls into its last table.
    strays = (key for key in value if name == "versions" and tidy_name(key) in (*ABOUT, "seed"))
    if stray := next(strays, None):
        raise InputError(f"{stray} is under [{name}], where it has no effect. Move it above the first table.")
    return value


def _warn_of_versions(stated: dict[str, Any], file: Path) -> None:
    changed = [
        f"{name} {stated[name]} (now {now})"
        for name, now in versions().items()
        if stated.get(name, now) != now
    ]
    if changed:
        warnings.warn(f"{file} was written with {', '.join(changed)}. Results may differ.", stacklevel=2)


def _named_group(key: str, entry: Any) -> tuple[Any, Any]:
    """TOML keys are text, so a group that is not gives its `name` in its entry."""
    if not (isinstance(entry, dict) and "name" in entry):
        return key, entry
    try:
        name = untagged(entry["name"])
        hash(name)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise InputError(f"The name of group {key!r} must be text or a number.") from None
    return name, {parameter: value for parameter, value in entry.items() if parameter != "name"}


def _located(text: str, folder: Path) -> Path:
    """A file that was written on Windows has backslashes, and may name a drive that is not here."""
    written, portable = (
        folder.absolute() / user_path(each.strip()) for each in (text, text.replace("\\", "/"))
    )
    return written if os.path.lexists(written) else portable


def _loaded(name: str, path: str | Path) -> Any:
    if name == "learner":
        return load_model(path)
    if name == "network":
        return read_edge_list(path)
    file = Path(path)
    return read_stored_table(file) if file.suffix == ".parquet" and is_stored_table(file) else path
