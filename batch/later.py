"""A later table of applications, read as people whom the scenario's rule can judge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError, counted
from gameable.core.people.population import People
from gameable.core.rules.applications import applying, inputs_of, unknown_cells
from gameable.core.rules.rule import Rule
from gameable.data.tables.columns import find_column, folded, quoted_list, value_key
from gameable.data.tables.inference import is_numeric
from gameable.data.tables.reading import Table
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup
from gameable.model.sources import load_table

MOST_LEFT_OUT = 0.1  # of the rows; with more gone, the rest cannot stand for the table
_MOST_RESPELT = 1000  # values of a category


@dataclass(frozen=True, eq=False)
class Later:
    frame: pd.DataFrame  # the usable rows, numbered from 0, with columns named as in the scenario's table
    people: People  # one for each row of `frame`
    earlier_rows: Column | None  # each row's place in the scenario's table, or -1; None without an ID
    notes: tuple[str, ...]


def first_rule(setup: Setup, seed: int) -> Rule:
    """The rule published in round 1: after anticipation and `threshold_shift`, and filling any `capacity`."""
    model = StrategicModel(setup, rng=seed)
    model.train()
    if setup.parameters.capacity:
        return model.institution.decide_on(model.crowd.people, model.crowd, "first").rule
    return model.institution.rule


def read_later(later: Any, setup: Setup, rule: Rule, *, id: Any = None) -> Later:
    """`later` is a DataFrame or a table's file, and `id` a column that both tables have."""
    if later is None:
        raise InputError("Give the later table, as a DataFrame or a file's path.")
    table = load_table(later, setup.parameters.missing_values)
    notes = [f"In the later table: {note}" for note in table.notes]
    frame = _with_earlier_spellings(_with_earlier_names(table, setup, id), setup, notes)
    frame = _scorable(frame, setup, rule, notes)
    rows = None if id is None else _earlier_rows(frame, setup, id, notes)
    return Later(frame, applying(frame, setup.source, rule), rows, tuple(notes))


def _with_earlier_names(table: Table, setup: Setup, id: Any) -> pd.DataFrame:
    source, columns = setup.source, list(table.frame.columns)
    features = list(source.schema.features)
    known = features if source.frame is None else list(source.frame.columns)
    names = {name: name for name in known if name in columns}  # from the later table's to the earlier one's
    for name in (name for name in known if name not in columns):
        spellings = {folded(name), *([folded(f"reported_{name}")] if name in features else [])}
        alike = [each for each in columns if each not in names and folded(each) in spellings]
        if len(alike) == 1:
            names[alike[0]] = name
    if absent := [name for name in features if name not in names.values()]:
        raise InputError(
            f"The later table lacks {counted(len(absent), 'column')} that the rule reads: "
            f"{quoted_list(absent)}. It has {quoted_list(columns, 20)}."
        )
    used = {*features, *setup.group_columns}
    table.require(
        own for own, name in names.items() if name in used or (id is not None and folded(name) == folded(id))
    )
    frame = table.frame.rename(columns=names).reset_index(drop=True)
    for name in source.schema.names:
        if frame[name].isna().all() and (source.table is None or source.table[name].notna().any()):
            raise InputError(f"The later table's column {name!r} is empty, and the rule reads it.")
        if not is_numeric(frame[name]):
            frame[name] = _numbers(frame[name])
    return frame


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if (text := (numbers.isna() & column.notna()).to_numpy()).any():
        row = int(text.argmax())
        raise InputError(
            f"The later table's column {column.name!r} must hold numbers, as the scenario's does, but data "
            f"row {row + 1:,} has {quoted_list([column.iloc[row]])}. Give a number or empty the cell."
        )
    return numbers


def _with_earlier_spellings(frame: pd.DataFrame, setup: Setup, notes: list[str]) -> pd.DataFrame:
    """Two exports of one category may differ in case, or in whether a code is a number or text."""
    earlier = setup.source.frame
    for name in dict.fromkeys([*setup.source.schema.categories, *setup.group_columns]):
        if earlier is None or name not in frame.columns:
            continue
        known = set(earlier[name].dropna().unique())
        new = [each for each in frame[name].dropna().unique() if each not in known]
        if not 0 < len(new) <= _MOST_RESPELT:
            continue
        by_key: dict[Any, list[Any]] = {}
        for each in known:
            by_key.setdefault(value_key(each), []).append(each)
        respelt = {each: same[0] for each in new if len(same := by_key.get(value_key(each), [])) == 1}
        if respelt:
            cells = frame[name].astype(object)
            frame[name] = cells.mask(cells.isin(list(respelt)), cells.map(respelt)).infer_objects()
            notes.append(
                f"In the later table's {name!r}, read {quoted_list(list(respelt))} as "
                f"{quoted_list(list(respelt.values()))}."
            )
    return frame


def _scorable(frame: pd.DataFrame, setup: Setup, rule: Rule, notes: list[str]) -> pd.DataFrame:
    source = setup.source
    inputs = inputs_of(frame, source)
    if source.table is None:
        unknown = {name: each.isna().to_numpy() for name, each in inputs.items() if each.hasnans}
    else:
        unknown = unknown_cells(inputs, source, rule)
    if not unknown:
        return frame
    left_out = np.logical_or.reduce(list(unknown.values()))
    causes = "; ".join(f"{_cells(inputs[name][rows])} in {name!r}" for name, rows in unknown.items())
    rows = f"{int(left_out.sum()):,} of the later table's {counted(len(frame), 'row')}"
    if left_out.mean() > MOST_LEFT_OUT:
        raise InputError(
            f"The rule has no score for {rows}, as the scenario's table never has {causes}. "
            f"At most {MOST_LEFT_OUT:.0%} can be left out. Recode those cells, or remove the rows yourself."
        )
    notes.append(f"Left out {rows}, as the scenario's table never has {causes}.")
    return frame[~left_out].reset_index(drop=True)


def _cells(column: pd.Series) -> str:
    values = list(column.dropna().unique())
    return " or ".join([*([quoted_list(values)] if values else []), *(["a blank"] if column.hasnans else [])])


def _earlier_rows(frame: pd.DataFrame, setup: Setup, id: Any, notes: list[str]) -> Column:
    earlier = setup.source.frame
    if earlier is None:
        raise InputError("A preset's people have no IDs. Leave `id` out, or use a scenario with a table.")
    after = _ids(frame, id, "later")
    _require_stored_ids(setup, earlier, id)
    before = _ids(earlier, id, "scenario's")
    if is_numeric(before) != is_numeric(after):  # one stray word makes text of a column of numbers
        before, after = (each.map(value_key) for each in (before, after))
    for ids, which in ((before, "scenario's"), (after, "later")):
        if len(repeated := ids[ids.duplicated()].unique()):
            raise InputError(
                f"The {which} table repeats {counted(len(repeated), 'ID')} in {ids.name!r}, such as "
                f"{repeated[0]!s:.60}. Keep one row for each person."
            )
    places = pd.Index(before).get_indexer(pd.Index(after))
    rows = np.full(len(frame), -1)
    rows[after.index[places >= 0]] = before.index[places[places >= 0]]
    if (rows < 0).all():
        raise InputError(
            f"No ID in the later table's {after.name!r} is in the scenario's table. Check that both write "
            "them alike, or leave `id` out if the tables hold different people."
        )
    if unmatched := int((rows < 0).sum()):
        notes.append(
            f"{unmatched:,} of the later table's {counted(len(frame), 'row')} cannot be paired: the ID is "
            "blank, or not in the scenario's table."
        )
    return rows


def _require_stored_ids(setup: Setup, earlier: pd.DataFrame, id: Any) -> None:
    key = "data" if setup.parameters.test_data is None else "test_data"
    kept = any(folded(name) == folded(id) and column.notna().any() for name, column in earlier.items())
    if not kept and isinstance(getattr(setup.parameters, key), Table):  # as a result folder's is
        raise InputError(
            f"The scenario's copy of its table does not keep the IDs in {id!r}. Give the original table "
            f"too, with --set {key}=FILE, or {key}= in Python."
        )


def _ids(frame: pd.DataFrame, id: Any, which: str) -> pd.Series:
    """Those that are not blank, indexed by their row's place."""
    try:
        name = find_column(frame.columns, id, "ID")
    except InputError as error:
        raise InputError(str(error).replace("in the table", f"in the {which} table")) from None
    return frame[name].reset_index(drop=True).dropna()
