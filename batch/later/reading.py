"""A later table of applications, read as people whom the scenario's rule can judge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.later.changes import Change, Sample, accepted_only, column_changes, copied_rows
from gameable.batch.later.ids import earlier_rows, repeated_ids
from gameable.batch.later.record import LaterSource, Record, load_recorded
from gameable.batch.later.scored import Scored, earlier_people, scored
from gameable.core.arrays import Column
from gameable.core.errors import InputError, counted
from gameable.core.people.frames import numeric_values
from gameable.core.people.population import People
from gameable.core.rules.applications import applying, inputs_of, unknown_cells
from gameable.core.rules.rule import Rule
from gameable.data.tables.columns import folded, is_numeric, quoted_list, value_key
from gameable.data.tables.identifiers import named_as_id
from gameable.data.tables.reading import Table
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

MOST_LEFT_OUT = 0.1  # of the rows; with more gone, the rest cannot stand for the table
_MOST_RESPELT = 1000  # values of a category
_CHECKED_ROWS = 20_000  # of each table, in which columns are compared


@dataclass(frozen=True, eq=False)
class Later:
    table: Table  # as it was given
    record: Record
    frame: pd.DataFrame  # the usable rows, numbered from 0, with columns named as in the scenario's table
    scored: Scored  # one person for each row of `frame`
    earlier_rows: Column | None  # each row's place in the scenario's table, or -1; None unless paired
    changes: tuple[Change, ...]
    notes: tuple[str, ...]  # what was decided in reading it, apart from the `changes`

    @property
    def people(self) -> People:
        return self.scored.people


def first_rule(setup: Setup, seed: int) -> Rule:
    """The rule published in round 1: after anticipation and `threshold_shift`, and filling any `capacity`."""
    model = StrategicModel(setup, rng=seed)
    model.train()
    if setup.parameters.capacity:
        return model.institution.decide_on(model.crowd.people, model.crowd, "first").rule
    return model.institution.rule


def read_later(
    later: LaterSource | None, setup: Setup, rule: Rule, *, id: Any = None, pair: bool = True
) -> Later:
    """Each person's first row is kept. With `pair`, the scenario's table must have the column `id` too."""
    table, record = load_recorded(later, setup.parameters.missing_values)
    notes = [f"In the later table: {note}" for note in table.notes]
    frame = _with_earlier_spellings(_with_earlier_names(table, setup, id), setup, notes)
    frame, rows = _scorable(frame, setup, rule, notes)
    rows = _weighted(rows, frame, setup, notes)
    earlier = earlier_people(setup, 0)
    if earlier.count > _CHECKED_ROWS:
        earlier = earlier.only(np.random.default_rng(0).choice(earlier.count, _CHECKED_ROWS, replace=False))
    before, after = (
        Sample(each.inputs(), ~each.accepted) for each in (scored(earlier, rule), rows.sample(_CHECKED_ROWS))
    )
    changes = list(column_changes(before, after, setup.source.schema.names))
    if not any(each.breaks_scores for each in changes):
        changes += accepted_only(before, after)
    left_out = _repeats(frame, rows, before, id, changes)
    for change in (each for each in changes if each.kind == "code"):
        left_out = left_out | (rows.column(change.column).to_numpy() == change.value)
    if left_out.any():
        frame, rows = frame[~left_out].reset_index(drop=True), rows.only(~left_out)
    paired = earlier_rows(frame, setup, id, notes) if pair and id is not None else None
    return Later(table, record, frame, rows, paired, tuple(changes), tuple(notes))


def _repeats(frame: pd.DataFrame, rows: Scored, earlier: Sample, id: Any, changes: list[Change]) -> Column:
    """The rows of people who are in the table already: by their ID, or else by equal inputs."""
    if id is not None:
        again, how = repeated_ids(frame, id, "later"), "an ID"
    else:
        again, how = copied_rows(rows.inputs()), "another row in every input"
        if (
            again.any() and copied_rows(earlier.inputs).mean() > again.mean() / 2
        ):  # it is usual in these tables
            again = np.zeros(len(frame), dtype=bool)
    if again.any():
        sentence = f"{counted(int(again.sum()), 'later row')} repeated {how}. The first of each is used."
        changes.append(Change("repeats", sentence))
    elif id is None:
        changes.extend(_unused_ids(frame))
    return again


def _unused_ids(frame: pd.DataFrame) -> Iterator[Change]:
    for name in filter(named_as_id, frame.columns):
        if 0.01 < (share := frame[name].dropna().astype(str).duplicated().mean()) < 0.5:  # more is a code
            sentence = f"{share:.0%} of the later rows repeat a value of {name!r}."
            yield Change(
                "repeats", f"{sentence} If it names people, give it as `id` to count each once.", name
            )


def _weighted(rows: Scored, frame: pd.DataFrame, setup: Setup, notes: list[str]) -> Scored:
    name = setup.parameters.sample_weight
    if name is None:
        return rows
    if name not in frame.columns:
        notes.append(f"The later table has no column {name!r}, so each of its rows counts as one applicant.")
        return rows
    weight = _numbers(frame[name]).to_numpy(dtype=float, na_value=np.nan)
    if not (np.isfinite(weight).all() and (weight >= 0).all() and weight.any()):
        raise InputError(
            f"The later weights in {name!r} must be numbers from 0 up, with no blanks, and not all 0."
        )
    arrivals = replace(rows.people.arrivals, weight=weight[None])
    return replace(rows, people=People.arriving(rows.people.source, arrivals))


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
    used = {
        *features,
        *setup.group_columns,
        *source.schema.space.other_columns,
        setup.parameters.sample_weight,
    }
    table.require(
        own for own, name in names.items() if name in used or (id is not None and folded(name) == folded(id))
    )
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


def _scorable(frame: pd.DataFrame, setup: Setup, rule: Rule, notes: list[str]) -> tuple[pd.DataFrame, Scored]:
    source = setup.source
    inputs = inputs_of(frame, source)
    if source.table is None:
        unknown = {name: each.isna().to_numpy() for name, each in inputs.items() if each.hasnans}
    else:
        unknown = unknown_cells(inputs, source, rule)
    if not unknown:
        try:
            return frame, scored(applying(frame, source, rule), rule)
        except InputError:
            if not (unknown := _refused_cells(inputs, setup, rule, {})):
                raise
    else:
        unknown = _refused_cells(inputs, setup, rule, unknown)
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


def _refused_cells(
    inputs: pd.DataFrame, setup: Setup, rule: Rule, known: dict[Any, Column]
) -> dict[Any, Column]:
    """The `known` unscorable cells, and the blanks and extremes that a model refuses when it is asked."""
    source, refused = setup.source, dict(known)
    if source.table is None:
        return refused
    old, new = (numeric_values(each, source.schema.features) for each in (source.table, inputs))
    for place, name in enumerate(source.schema.names):
        before, after = old[:, place], new[:, place]
        blank = np.isnan(after) & ~np.isnan(before).any()
        for rows in (blank, after < np.fmin.reduce(before), after > np.fmax.reduce(before)):
            if not rows.any():
                continue
            # One earlier row with each of these cells in turn, so that no other cell can be at fault.
            cells = inputs[name][rows].drop_duplicates().to_numpy()
            assert source.frame is not None
            trial = source.frame.iloc[np.zeros(len(cells), dtype=int)].reset_index(drop=True)
            trial[name] = cells
            try:
                scored(applying(trial, source, rule), rule)
            except InputError:
                refused[name] = refused.get(name, False) | rows
    return refused


def _cells(column: pd.Series) -> str:
    values = list(column.dropna().unique())
    return " or ".join([*([quoted_list(values)] if values else []), *(["a blank"] if column.hasnans else [])])
