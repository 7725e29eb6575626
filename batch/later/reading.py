"""A later table of applications, read as people whom the scenario's rule can judge."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.later.changes import Change, Kind, find_changes
from gameable.batch.later.ids import earlier_rows, repeats
from gameable.batch.later.record import LaterSource, Recorded, columns_used, load_recorded
from gameable.batch.later.scored import Scored, earlier_people, input_column, scored, with_weights
from gameable.core.arrays import Column
from gameable.core.errors import InputError, counted
from gameable.core.people.frames import numeric_values
from gameable.core.people.population import People, Source
from gameable.core.rules.applications import applying, inputs_of, unknown_cells
from gameable.core.rules.rule import Rule
from gameable.data.tables.columns import find_column, folded, is_numeric, quoted_list, value_key
from gameable.data.tables.groups import group_codes, group_column
from gameable.data.tables.reading import Table
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

MOST_LEFT_OUT = 0.1  # of the rows; with more gone, the rest cannot stand for the table
_FEWEST_FILES = 20  # with a verified value
_MOST_RESPELT = 1000  # values of a category
_CHECKED_ROWS = 20_000  # of each table, in which columns are compared


@dataclass(frozen=True, eq=False)
class Later:
    setup: Setup
    given: Recorded
    date: str  # when it was read, in ISO 8601 and UTC
    frame: pd.DataFrame  # the usable rows, numbered from 0, with columns named as in the scenario's table
    scored: Scored  # one person for each row of `frame`
    earlier_rows: Column | None  # each row's place in the scenario's table, or -1; None unless paired
    truths: dict[Any, pd.Series]  # by verified input: its true values, blank where unchecked
    changes: tuple[Change, ...]
    notes: tuple[str, ...]  # what was decided in reading it, apart from the `changes`

    @property
    def people(self) -> People:
        return self.scored.people

    @property
    def record(self) -> dict[str, Any]:
        """Which table a result is about, and when it was read."""
        return {"date": self.date, "later": {"name": self.given.name, "sha256": self.given.sha256}}

    @property
    def sentence(self) -> str:
        name = self.given.name or "a DataFrame"
        return f"The later table is {name} (SHA-256 {self.given.sha256[:12]}), read on {self.date[:10]}."

    def changed(self, *kinds: Kind) -> list[Change]:
        return [each for each in self.changes if each.kind in kinds]

    def groups(self) -> Column:
        """Each row's place among the scenario's groups, or -1."""
        names = self.setup.group_columns or ("group",)
        if absent := [name for name in names if name not in self.frame.columns]:
            raise InputError(
                f"The later table has no column {quoted_list(absent)}, so groups are not compared."
            )
        column = group_column(self.frame, names)
        assert column is not None
        return group_codes(column, self.setup.source.groups)


def first_rule(setup: Setup, seed: int) -> Rule:
    """The rule published in round 1: after anticipation and `threshold_shift`, and filling any `capacity`."""
    model = StrategicModel(setup, rng=seed)
    model.train()
    if setup.parameters.capacity:
        return model.institution.decide_on(model.crowd.people, model.crowd, "first").rule
    return model.institution.rule


def read_later(
    later: LaterSource | None,
    setup: Setup,
    rule: Rule,
    *,
    id: Any = None,
    verified: Mapping[Any, Any] | None = None,
    pair: bool = True,
) -> Later:
    """Each person's first row is kept. With `pair`, the scenario's table must have the column `id` too."""
    if not isinstance(verified, Mapping | None):
        raise InputError(f"verified must be like {{'income': 'checked_income'}}, not {verified!r:.60}.")
    if setup.parameters.judges_by_group:
        raise InputError(
            "A later table needs one cutoff for everyone, and this scenario has one for each group. "
            "Remove group_thresholds and any group's own threshold_shift."
        )
    given = load_recorded(later, setup.parameters.missing_values)
    notes = [f"In the later table: {note}" for note in given.table.notes]
    frame = _with_earlier_spellings(_with_earlier_names(given.table, setup, id), setup, notes)
    frame, rows = _scorable(frame, setup.source, rule, notes)
    rows = replace(rows, people=_weighted(rows.people, frame, setup.parameters.sample_weight, notes))
    earlier = earlier_people(setup, 0)
    if earlier.count > _CHECKED_ROWS:
        earlier = earlier.only(np.random.default_rng(0).choice(earlier.count, _CHECKED_ROWS, replace=False))
    changes = find_changes(scored(earlier, rule), rows.sample(_CHECKED_ROWS))
    left_out, repeated = repeats(frame, rows.people, earlier, id)
    for code in (each for each in changes if each.kind == "code"):
        left_out = left_out | (input_column(rows.people, code.column).to_numpy() == code.value)
    if left_out.any():
        frame, rows = frame[~left_out].reset_index(drop=True), rows.only(~left_out)
    paired = earlier_rows(frame, setup, id, notes) if pair and id is not None else None
    truths = dict(_true_values(*each, frame, setup.source) for each in (verified or {}).items())
    given.table.require(each.name for each in truths.values())
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return Later(setup, given, date, frame, rows, paired, truths, (*changes, *repeated), tuple(notes))


def _weighted(people: People, frame: pd.DataFrame, name: Any, notes: list[str]) -> People:
    if name is None:
        return people
    if name not in frame.columns:
        notes.append(f"The later table has no column {name!r}, so each of its rows counts as one applicant.")
        return people
    weight = _numbers(frame[name]).to_numpy(dtype=float, na_value=np.nan)
    if not (np.isfinite(weight).all() and (weight >= 0).all() and weight.any()):
        raise InputError(
            f"The later weights in {name!r} must be numbers from 0 up, with no blanks, and not all 0."
        )
    return with_weights(people, weight)


def _true_values(feature: Any, column: Any, frame: pd.DataFrame, source: Source) -> tuple[Any, pd.Series]:
    """The input's own name, and the verified column, read as that input is."""
    name = find_column(source.schema.inputs, feature, "verified feature's")
    truth = frame[find_column(frame.columns, column, "verified")]
    if truth.name == name:
        raise InputError(f"{name!r} cannot verify itself. Name the column that holds its true values.")
    if (count := int(truth.notna().sum())) < _FEWEST_FILES:
        amount = f"has only {count} values" if count else "is empty"
        raise InputError(
            f"The verified column {truth.name!r} {amount}. At least {_FEWEST_FILES} files must be checked."
        )
    if name not in source.schema.names:
        known = {value_key(each): each for each in frame[name].dropna().unique()}
        return name, truth.astype(object).map(lambda each: known.get(value_key(each), each), "ignore")
    if not is_numeric(truth):
        raise InputError(
            f"The verified column {truth.name!r} must hold numbers, or blanks where none is known."
        )
    values = numeric_values(truth.to_frame(name), {name: source.schema.features[name]})
    return name, pd.Series(values[:, 0], name=truth.name)


def _with_earlier_names(table: Table, setup: Setup, id: Any) -> pd.DataFrame:
    source, columns = setup.source, list(table.frame.columns)
    features = list(source.schema.inputs)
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
    used = columns_used(setup, id)
    table.require(own for own, name in names.items() if folded(name) in used)
    frame = table.frame.rename(columns=names).reset_index(drop=True)
    for name in (name for name in source.schema.names if name in features):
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
        by_key = defaultdict(list)
        for each in known:
            by_key[value_key(each)].append(each)
        respelt = {each: same[0] for each in new if len(same := by_key[value_key(each)]) == 1}
        if respelt:
            cells = frame[name].astype(object)
            frame[name] = cells.mask(cells.isin(list(respelt)), cells.map(respelt)).infer_objects()
            notes.append(
                f"In the later table's {name!r}, read {quoted_list(list(respelt))} as "
                f"{quoted_list(list(respelt.values()))}."
            )
    return frame


def _scorable(
    frame: pd.DataFrame, source: Source, rule: Rule, notes: list[str]
) -> tuple[pd.DataFrame, Scored]:
    """Without the few rows that the rule has no score for."""
    try:
        return frame, scored(applying(frame, source, rule), rule)
    except InputError:
        inputs = inputs_of(frame, source)
        if not (unknown := _unscorable_cells(inputs, source, rule)):
            raise
    left_out = np.logical_or.reduce(list(unknown.values()))
    causes = "; ".join(f"{_cells(inputs[name][rows])} in {name!r}" for name, rows in unknown.items())
    rows = f"{int(left_out.sum()):,} of the later table's {counted(len(frame), 'row')}"
    if left_out.mean() > MOST_LEFT_OUT:
        raise InputError(
            f"The rule has no score for {rows}, as the scenario's table never has {causes}. "
            f"At most {MOST_LEFT_OUT:.0%} can be left out. Recode those cells, or remove the rows yourself."
        )
    notes.append(f"Left out {rows}, as the scenario's table never has {causes}.")
    frame = frame[~left_out].reset_index(drop=True)
    return frame, scored(applying(frame, source, rule), rule)


def _unscorable_cells(inputs: pd.DataFrame, source: Source, rule: Rule) -> dict[Any, Column]:
    """By input: unknown values, and the blanks and extremes that a model refuses when it is asked."""
    if source.table is None or source.frame is None:
        return {name: each.isna().to_numpy() for name, each in inputs.items() if each.hasnans}
    refused = unknown_cells(inputs, source, rule)
    old, new = (numeric_values(each, source.schema.features) for each in (source.table, inputs))
    for place, name in enumerate(source.schema.names):
        before, after = old[:, place], new[:, place]
        blank = np.isnan(after) & ~np.isnan(before).any()
        for rows in (blank, after < np.fmin.reduce(before), after > np.fmax.reduce(before)):
            if not rows.any():
                continue
            # One earlier row with each of these cells in turn, so that no other cell can be at fault.
            cells = inputs[name][rows].drop_duplicates().to_numpy()
            trial = source.frame.iloc[np.zeros(len(cells), dtype=int)].reset_index(drop=True)
            trial[name] = cells
            try:
                scored(applying(trial, source, rule), rule)
            except InputError:
                refused[name] = refused.get(name, False) | rows
    return refused


def _cells(column: pd.Series) -> str:
    values = list(column.dropna().unique())
    if not values:
        return "a blank"
    return f"{quoted_list(values)} or a blank" if column.hasnans else quoted_list(values)
