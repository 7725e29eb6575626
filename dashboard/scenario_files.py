"""Going on from a scenario that was downloaded. A file that it names is looked for in the upload alone."""

from dataclasses import replace
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import tomlkit

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.files import as_file, uploaded_model, uploaded_table, within_limits
from gameable.dashboard.scenario import UPLOADED, Scenario, reopened
from gameable.data.scenarios import SCENARIO_FILE, names_file, read_scenario, tidy_keys
from gameable.data.tables import limits as table_limits
from gameable.data.tables.columns import several
from gameable.data.tables.edge_lists import read_edge_list
from gameable.data.tables.formats.binary import ZIP_MARKS, open_zip, read_member, refusing_damage
from gameable.data.tables.stored import is_stored_table, read_stored_table
from gameable.data.toml_files import read_toml
from gameable.model.scenario import prepare
from gameable.views.style import label

_NAMED = {"table": "data", "model": "learner"}  # a download says what these files were first called


def scenario_parts(name: str, content: bytes) -> dict[str, bytes]:
    """By name, an uploaded scenario file and the files beside it. Empty if the upload is no scenario."""
    if not content.startswith(ZIP_MARKS):
        return {SCENARIO_FILE: content} if name.lower().endswith(".toml") else {}
    limit = table_limits.limited_to(limits.UNPACKED_BYTES)
    with limit, refusing_damage(name, "zip file"), open_zip(content, name) as archive:
        paths = {member: PurePosixPath(member) for member in archive.namelist()}
        folders = sorted(path.parent for path in paths.values() if path.name == SCENARIO_FILE)[:1]
        return {
            path.name: read_member(archive, each) for each, path in paths.items() if path.parent in folders
        }


def uploaded_scenario(name: str, parts: dict[str, bytes], present: Scenario) -> Scenario:
    """A table or model that the upload lacks is taken from the `present` scenario, if that has it."""
    with as_file(name, parts[SCENARIO_FILE]) as path:
        entries = tidy_keys(read_toml(path))
        files = {
            key: PureWindowsPath(each.strip()).name for key, each in entries.items() if names_file(key, each)
        }
        # The paths are struck out, so that the reader cannot so much as look for them.
        path.write_text(tomlkit.dumps(entries | dict.fromkeys(files, "./upload")), encoding="utf-8")
        stored = read_scenario(path)
    loaded, file_names = {}, dict(files)
    for key, file in files.items():
        if file in parts:
            loaded[key] = _read(key, file, parts[file])
        elif present.file_names.get(key) == file:
            loaded[key] = present.settings[key]
        else:
            raise InputError(f"{name} needs {file}. Upload that first, or upload both in one zip.")
    if "data" in stored.settings and "data" not in files and present.table is not None:
        loaded["data"], file_names["data"] = present.table, present.file_names.get("data", name)
    setup = prepare(replace(stored, settings=stored.settings | loaded))
    limits.check_work(setup)
    first_named = stored.sections.get("audit", {})
    file_names |= {key: label(first_named[part]) for part, key in _NAMED.items() if part in first_named}
    scenario = reopened(UPLOADED, file_names.get("data", name), setup, setup.chosen_seed(None))
    verified = several(stored.options("exposure", ("verified",)).get("verified"))
    inputs = tuple(each for each in setup.source.schema.features if str(each) in map(str, verified))
    return replace(
        scenario, file_names=file_names, verified=inputs, rounds=min(scenario.rounds, limits.ROUNDS)
    )


def _read(parameter: str, name: str, content: bytes) -> Any:
    if parameter == "learner":
        return uploaded_model(name, content)
    with as_file(name, content) as path:
        if parameter == "network":
            return read_edge_list(path)
        if is_stored_table(path):
            return within_limits(name, read_stored_table(path))
    return uploaded_table(name, content)
