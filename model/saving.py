"""Writing a run's tables, and a scenario that gives the same results wherever its folder is moved."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gameable.core.validation import validated
from gameable.data import toml_text
from gameable.data.folders import write_atomically
from gameable.data.scenarios import FORMAT, SCENARIO_FILE, versions
from gameable.data.spreadsheets import write_csv
from gameable.model.scenario_text import resolved_settings, settings_lines, tables_lines
from gameable.model.settings import preset_settings
from gameable.model.setup import Setup

if TYPE_CHECKING:
    from gameable.model.results import Result

_FILES = {"data": "data.parquet", "learner": "model.skops", "network": "ties.csv"}
_UNSTORABLE = ("mixed", "mixed-integer", "complex", "interval", "period", "unknown-array")
# Other parameters are settled from these, and would have to be settled anew for each value of them.
_FORMATIVE = {"preset", "data", "label", "group", "features", "weights"}


def write_tables(result: "Result", folder: Path) -> None:
    write_csv(result.metrics, folder / "metrics.csv")
    write_csv(result.rules, folder / "rules.csv")
    if result.model.setup.source.groups:
        write_csv(result.groups, folder / "groups.csv")
    _storable(result.people).to_parquet(folder / "people.parquet", index=False)


def table_files(setup: Setup) -> list[str]:
    """What `write_tables` writes."""
    return ["metrics.csv", "rules.csv", "people.parquet", *(["groups.csv"] if setup.source.groups else [])]


def scenario_files(setup: Setup) -> list[str]:
    """What `write_scenario` writes, at most."""
    return [SCENARIO_FILE, *(_FILES[name] for name in _objects(setup))]


def write_scenario(
    setup: Setup, seed: int, folder: Path, sections: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, str]:
    """Write scenario.toml and the files it names. Returns a description of whatever could not be stored.

    `sections` are tables from `SECTIONS`. The keys of a section's `vary` are what its command varies.
    """
    folder, sections = Path(folder), sections or {}
    varied = {name for section in sections.values() for name in section.get("vary", ())}
    as_given = _settles_anew(setup, varied)
    settings = _given_settings(setup) if as_given else resolved_settings(setup)
    not_stored = {}
    if (classes := settings.pop("agent_classes", None)) is not None and not setup.cast.built_in:
        not_stored["agent_classes"] = _described(classes)
    for name in _objects(setup):
        if _stored(name, setup, folder / _FILES[name], all_columns=as_given):
            settings[name] = _FILES[name]
        else:
            not_stored[name] = f"your own {type(settings.pop(name)).__name__}"
    lines = ["# Run this file, or its folder, to get these results again."]
    lines += [toml_text.assignment("format", FORMAT), toml_text.assignment("seed", seed)]
    lines += [*settings_lines(settings), *tables_lines(settings, setup)]
    if not_stored:
        lines += ["", "# A replay must be given these again.", *toml_text.table(("not_stored",), not_stored)]
    for name, section in {**sections, "versions": versions()}.items():
        lines += ["", *toml_text.table((name,), section)]
    write_atomically(folder / SCENARIO_FILE, "\n".join(lines) + "\n")
    return not_stored


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """With text in place of the columns whose cells are of no one type that Parquet holds."""
    texts = {}
    for name, column in frame.items():
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if pd.api.types.infer_dtype(values) in _UNSTORABLE:
            texts[str(name)] = column.astype(object).map(str, na_action="ignore")
    return frame.assign(**texts)


def _settles_anew(setup: Setup, varied: Collection[str]) -> bool:
    """Whether varying these changes parameters that the user left open."""
    formative = set(_FORMATIVE)
    if "perceiver_share" in preset_settings(setup.settings):
        formative.add("imitator_share")
    own_rule = setup.parameters.weights is not None or "learner" in _objects(setup)
    if own_rule or setup.source.table is not None:
        formative.add("learner")  # a rule that is given decides which columns are inputs
    return any(name in formative or name.startswith("weights.") for name in varied)


def _given_settings(setup: Setup) -> dict[str, Any]:
    given = dict(setup.settings)
    for name in ("features", "groups"):
        if given.get(name) is not None and (table := getattr(validated({name: given[name]}), name)):
            given[name] = table
    if hasattr(given.get("weights"), "to_dict"):
        given["weights"] = given["weights"].to_dict()
    return given


def _objects(setup: Setup) -> list[str]:
    """The parameters whose values go into files of their own."""
    p = setup.parameters
    own = [name for name in ("learner", "network") if not isinstance(getattr(p, name), str | None)]
    return own if p.data is None else ["data", *own]


def _stored(name: str, setup: Setup, path: Path, *, all_columns: bool) -> bool:
    p, table = setup.parameters, setup.origin.table
    if name == "learner":
        from gameable.data.model_files import save_model

        return save_model(p.learner, path)
    if name == "network":
        from gameable.core.networks import adjacency_of
        from gameable.data.edge_lists import write_edge_list

        labels = None if table is None else list(table.frame.index)
        ties = adjacency_of(p.network, len(p.network), labels)
        return write_edge_list(ties, path, directed=p.network.is_directed())
    from gameable.data.stored_tables import store_table
    from gameable.data.tables import Table

    assert table is not None
    used = {*setup.source.schema.features, p.label, p.group}
    kept = [all_columns or column in used for column in table.frame.columns]
    return store_table(Table(table.frame.loc[:, kept], table.notes), path)


def _described(classes: Any) -> str:
    if isinstance(classes, Mapping):
        return "{" + ", ".join(f"{each.__name__}: {share}" for each, share in classes.items()) + "}"
    if isinstance(classes, list | tuple):
        return "[" + ", ".join(each.__name__ for each in classes) + "]"
    return str(classes.__name__)
