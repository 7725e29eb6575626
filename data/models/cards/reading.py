"""Points tables: reading them as people write them, taking them from optbinning, and writing them back."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.rules.card.scorecard import BLANK_WORDS, MAX_BINS, Bin, Interval, Scorecard, number_text
from gameable.data.files import read_bytes
from gameable.data.folders import write_atomically
from gameable.data.tables.columns import folded, plain, quoted_list
from gameable.data.tables.formats.binary import unpack
from gameable.data.tables.formats.delimited import read_delimited
from gameable.data.tables.formats.grids import Grid, cell_text
from gameable.data.tables.formats.numbers import typed_columns
from gameable.data.tables.formats.unread import refuse_unread
from gameable.data.tables.formats.workbooks import WORKBOOK_MARKS, read_workbook

_MAX_BYTES = 20_000_000
_HEADINGS = {
    "feature": ("feature", "variable", "characteristic"),
    "bin": ("bin", "attribute"),
    "points": ("points", "score"),
    "log_odds": ("log_odds",),
}
_NEEDED = ("feature", "bin", "points")
_BASE = re.compile(r"\(?(base(line)?|intercept|const(ant)?|offset|start(ing)?)([ _-]?(points?|score))?\)?")
_NO_BIN = ("", "-", "–", "—", "na", "n/a", "nan", "all", "any")
_OTHER = ("any other value", "all other", "all others", "else", "otherwise")

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
_END = rf"\s*({_NUMBER}|[-+]?\s?(?:inf(?:inity)?|∞))\s*"
_INTERVAL = re.compile(rf"([\[(\]]){_END}[,;]{_END}([\])\[])", re.IGNORECASE)
_QUOTED = re.compile(r"'(?:[^'\\\n]|\\.)*'|\"(?:[^\"\\\n]|\\.)*\"")
_PART = re.compile(rf"{_INTERVAL.pattern}|(?:{_QUOTED.pattern})(?!\w)|[^,;|\s][^,;|]*", re.IGNORECASE)
_SPECIAL = re.compile(r"special\s*:(.+)", re.IGNORECASE)
# How pandas prints the categories of a bin, as in a table that optbinning exports.
_PRINTED = re.compile(r"(?:<\w+Array>\s*)?(\[.*?\])\n(?:Length:|Categories \().*", re.DOTALL)
_LONGEST_BIN = 100_000  # characters


def is_points_table(path: str | Path) -> bool:
    """Whether a file is a CSV or a sheet with the columns of a points table, sound or not."""
    try:
        return set(_NEEDED) <= _places(_grid(path)[0].names).keys()
    except InputError:
        return False


def read_points_table(path: str | Path) -> Scorecard:
    """The card in a CSV or a sheet with the columns `feature`, `bin` and `points`."""
    grid, separator = _grid(path)
    places = _required(grid.names, str(path))
    rows = range(min(len(grid.row_numbers), 2 * MAX_BINS + 1))
    # Features and bins are taken as written: typing them would lose words such as Missing and None.
    cells: dict[str, Sequence[Any]] = {
        role: [cell_text(grid.columns[places[role]], row) for row in rows] for role in ("feature", "bin")
    }
    numeric = {role: place for role, place in places.items() if role not in cells}
    numbers = replace(grid, names=list(numeric), columns=[grid.columns[each] for each in numeric.values()])
    for column in typed_columns(replace(numbers, padded={}), separator, []):
        if column.refusal:
            raise InputError(column.refusal.partition(" If it means no value")[0])
        cells[column.name] = column.values.tolist()
    return _card(cells, [f"{path}, {grid.place(row)}" for row in rows])


def as_scorecard(model: Any) -> Scorecard | None:
    """The card of a DataFrame with `feature`, `bin` and `points` or of an optbinning `Scorecard`, or None."""
    if isinstance(model, Scorecard):
        return model
    if isinstance(model, pd.DataFrame):
        places = _required(list(model.columns), "The DataFrame that is given as the model")
        cells = {role: model.iloc[:, place].tolist() for role, place in places.items()}
        return _card(cells, [f"The points table, row {row + 1}" for row in range(len(model))])
    kinds = {(each.__module__.partition(".")[0], each.__name__) for each in type(model).__mro__}
    return _of_optbinning(model) if ("optbinning", "Scorecard") in kinds else None


def write_points_table(card: Scorecard, path: str | Path) -> None:
    """Write a CSV that reads back as the same card. No cell of it is a formula to a spreadsheet."""
    rows = [(_name_text(each.feature), _bin_text(each), each.points, each.log_odds) for each in card.bins]
    frame = pd.DataFrame([("Base points", "", card.base, card.base_log_odds), *rows], columns=[*_HEADINGS])
    kept = frame[list(_NEEDED)] if card.base_log_odds is None else frame
    write_atomically(path, kept.to_csv(index=False, lineterminator="\n"))


def _grid(path: str | Path) -> tuple[Grid, str | None]:
    content = unpack(read_bytes(path, _MAX_BYTES), str(path), [])
    refuse_unread(content, str(path))
    if content.startswith(WORKBOOK_MARKS):
        return read_workbook(content, str(path), []), None
    return read_delimited(content, str(path), [])


def _places(names: Sequence[Any]) -> dict[str, int]:
    headings = [folded(name) for name in names]
    found = {role: [each for each in words if each in headings] for role, words in _HEADINGS.items()}
    return {role: headings.index(words[0]) for role, words in found.items() if words}


def _required(names: Sequence[Any], source: str) -> dict[str, int]:
    places = _places(names)
    if absent := [role for role in _NEEDED if role not in places]:
        raise InputError(
            f"{source} has no column {absent[0]!r}. A points table has the columns feature, bin and points, "
            f"and this one has {quoted_list(names)}."
        )
    return places


def _card(cells: dict[str, Sequence[Any]], places: list[str]) -> Scorecard:
    bins: list[Bin] = []
    base: tuple[float, float] | None = None
    feature = ""
    for row, place in enumerate(places):
        name, text = _cell_text(cells["feature"][row]), _cell_text(cells["bin"][row])
        if not text and not _cell_text(cells["points"][row]):
            feature = name or feature  # a heading above its bins, or an empty row
            continue
        points = _finite(cells["points"][row], "points", place)
        log_odds = _finite(cells["log_odds"][row], "log_odds", place) if "log_odds" in cells else 0.0
        words = {folded(name), folded(text)} - set(_NO_BIN)
        if words and all(map(_BASE.fullmatch, words)) and (name or not feature or folded(text) != "base"):
            if base is not None:
                raise InputError(f"{place} gives base points for the second time. Keep one such row.")
            base = points, log_odds
            continue
        feature = name or feature  # merged cells name a feature once
        if not feature or not text:
            raise InputError(
                f"{place} has points but no {'bin' if feature else 'feature'}. Write Missing for the bin of "
                "blanks, and Base points as the feature of the points that everyone gets."
            )
        bins.append(_parsed(text, Bin(_unquoted(feature, place), points, log_odds=log_odds), place))
    start, intercept = base or (0.0, 0.0)
    return Scorecard(tuple(bins), start, intercept if "log_odds" in cells else None)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, pd.Interval):
        return str(Interval(cell.left, cell.right, cell.closed_left, cell.closed_right))
    if pd.api.types.is_list_like(cell):
        return "{" + ", ".join("Missing" if pd.isna(each) else repr(plain(each)) for each in cell) + "}"
    return "" if pd.isna(cell) else str(cell).strip()


def _finite(cell: Any, column: str, place: str) -> float:
    try:
        if abs(number := float(cell)) < 1e100:
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{place}: {column} must be a number, not {_cell_text(cell) or 'empty'!r:.60}.")


def _unquoted(text: str, place: str) -> str:
    try:
        return str(ast.literal_eval(text)) if _QUOTED.fullmatch(text) else text
    except (SyntaxError, ValueError):
        raise InputError(f"{place}: cannot read {text:.60}. Inside quotes, double each backslash.") from None


def _parsed(text: str, empty: Bin, place: str) -> Bin:
    """The `empty` bin, with what the `text` puts in it."""
    if len(text) > _LONGEST_BIN:
        raise InputError(f"{place}: the bin is longer than the limit of {_LONGEST_BIN:,} characters.")
    if printed := _PRINTED.fullmatch(text):
        text = printed[1]
    if special := _SPECIAL.fullmatch(text):
        text, empty = special[1].strip(), empty._replace(special=True)
    numeric = text.replace("−", "-")
    if re.fullmatch(r"[\[(\]][^;]*;[^;]*[\])\[]", text):
        numeric = numeric.replace(",", ".")  # decimal commas go with a semicolon between the ends
    if _INTERVAL.fullmatch(numeric):
        text = numeric
    listed = text[0] + text[-1] in ("[]", "{}") and not _INTERVAL.match(text)
    parts = [each[0].strip() for each in _PART.finditer((text[1:-1] if listed else text).replace("%,%", ","))]
    broken = re.fullmatch(r"[\[(].*\d.*[\])]", text) and not (listed or _INTERVAL.match(text))
    if not parts or (broken and len(parts) > 1):
        raise InputError(
            f"{place}: cannot read the bin {text!r:.60}. Write a range as [20, 35) or (-inf, 20), without "
            "units or thousands marks, and put a category that looks like one in quotes."
        )
    intervals: list[Interval] = []
    values: list[str | float] = []
    for part in parts:
        if ends := _INTERVAL.fullmatch(part):
            low, high = (float(end.replace("∞", "inf").replace(" ", "")) for end in (ends[2], ends[3]))
            intervals.append(
                Interval(low, high, ends[1] == "[" and low > -np.inf, ends[4] == "]" and high < np.inf)
            )
        elif folded(part) in BLANK_WORDS:
            empty = empty._replace(missing=True)
        elif folded(part) in _OTHER:
            empty = empty._replace(other=True)
        else:
            values.append(
                float(part) if re.fullmatch(_NUMBER, part, re.IGNORECASE) else _unquoted(part, place)
            )
    bare = not (listed or intervals or _QUOTED.match(text))
    if bare and len(parts) > 1 and any(isinstance(each, str) for each in values):
        values.append(text)  # it may be one category with a comma in its name
    return empty._replace(intervals=tuple(intervals), values=tuple(values))


def _name_text(name: str) -> str:
    ordinary = name[:1].isalnum() and name.isprintable() and name == name.strip()
    return name if ordinary and not _BASE.fullmatch(folded(name)) else repr(name)


def _bin_text(one: Bin) -> str:
    values = [repr(each) if isinstance(each, str) else number_text(each) for each in one.values]
    parts = [*map(str, one.intervals), *values, *["Missing"] * one.missing, *["Any other value"] * one.other]
    text = "{" + ", ".join(parts) + "}" if values or len(parts) > 1 else parts[0]
    return f"Special: {text}" if one.special else text


def _of_optbinning(model: Any) -> Scorecard:
    if not getattr(model, "_is_fitted", False):
        raise InputError("The optbinning Scorecard is not fitted. Call its fit(X, y) first.")
    table, process = model.table(), model.binning_process_
    found = [
        each
        for name in process.get_support(names=True)
        for each in _optbinning_bins(
            str(name), process.get_binned_variable(name), table[table.Variable == name]
        )
    ]
    bins, base = tuple(each for each, _ in found), float(np.ravel(model.intercept_)[0])
    if not hasattr(model.estimator_, "classes_"):
        return Scorecard(bins, base)
    # Its points may be rounded, so `predict` is read from the model: one cell of each bin, among blanks.
    probes = pd.DataFrame(
        {
            name: pd.Series(
                [*(cell if each.feature == str(name) else np.nan for each, cell in found), np.nan],
                dtype=float if process.get_binned_variable(name).dtype == "numerical" else object,
            )
            for name in process.variable_names
        }
    )
    *log_odds, blank = np.ravel(model.decision_function(probes)).tolist()
    bins = tuple(each._replace(log_odds=own - blank) for each, own in zip(bins, log_odds, strict=True))
    return Scorecard(bins, base, blank)


def _optbinning_bins(name: str, binning: Any, rows: pd.DataFrame) -> Iterator[tuple[Bin, Any]]:
    """Each bin, with a cell that falls in it. The rows are ordinary bins, then codes, then Missing."""
    codes, numerical = binning.special_codes, binning.dtype == "numerical"
    groups = list(codes.values()) if isinstance(codes, dict) else [[] if codes is None else codes]
    specials = [list(each) if pd.api.types.is_list_like(each) else [each] for each in groups]
    points = rows.Points.astype(float).tolist()
    ordinary = len(points) - len(specials) - 1
    if numerical:
        edges = [-np.inf, *map(float, binning.splits), np.inf]  # the table's own are rounded
        for low, high, own in zip(edges, edges[1:], points, strict=False):
            cell = np.nextafter(low, high) if low > -np.inf else np.nextafter(min(high, 1e30), low)
            yield Bin(name, own, (Interval(low, high, low > -np.inf),)), cell
    else:
        for members, own in zip(rows.Bin.iloc[:ordinary], points, strict=False):
            if len(members):
                yield Bin(name, own, values=tuple(str(each) for each in members)), next(iter(members))
        # optbinning gives a category that it never met the points of a blank.
        yield Bin(name, points[-1], other=True), object()
    for members, own in zip(specials, points[ordinary:], strict=False):
        kept: list[Any] = [each for each in members if not (numerical and isinstance(each, str))]
        if kept:
            yield (
                Bin(
                    name,
                    own,
                    values=tuple(float(each) if numerical else str(each) for each in kept),
                    special=True,
                ),
                kept[0],
            )
    yield Bin(name, points[-1], missing=True), np.nan
