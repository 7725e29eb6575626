"""Points tables as rows of a file or a DataFrame. What each bin's text means is settled beside a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.core.arrays import plain
from gameable.core.errors import InputError
from gameable.core.rules.black_box.boosters import class_names
from gameable.core.rules.card.notation import unquoted
from gameable.core.rules.card.scorecard import CONFIRMED, MAX_BINS, Bin, Interval, Scorecard, number_text
from gameable.core.rules.names import spelling
from gameable.data.files import read_bytes
from gameable.data.folders import write_atomically
from gameable.data.models.cards.optbinning import optbinning_scorecard
from gameable.data.models.cards.pmml import is_pmml, pmml_scorecard
from gameable.data.tables.columns import folded, quoted_list
from gameable.data.tables.formats.binary import unpack
from gameable.data.tables.formats.column_types import typed_columns
from gameable.data.tables.reading import read_grid

_MAX_BYTES = 20_000_000


def _end_headings(*words: str) -> tuple[str, ...]:
    forms = ("{}", "{} bound", "{} limit", "{} edge", "{} end", "{} value", "bin {}", "range {}")
    return tuple(form.format(word) for word in words for form in forms)


# A role takes the first of its headings that is there, and that no earlier role has taken.
_HEADINGS = {
    "feature": ("feature", "variable", "characteristic", "name", "field", "predictor", "var", "attribute"),
    "bin": ("bin", "attribute", "label", "range", "interval", "band", "value", "category", "group"),
    "points": ("points", "scorecard points", "score points", "partial score", "score"),
    "log_odds": ("log odds",),
    "lower": _end_headings("lower", "low", "min", "minimum", "from", "left", "start"),
    "upper": _end_headings("upper", "high", "max", "maximum", "to", "right", "end"),
}
_NUMERIC = ("points", "log_odds")
_BASE = re.compile(r"\(?(base(line)?|intercept|const(ant)?|offset|start(ing)?)([ _-]?(points?|score))?\)?")
_NO_BIN = ("", "-", "–", "—", "na", "n/a", "nan", "all", "any")
_BRACKETED = re.compile(r"[\[(\]].*\d")  # a bin that says more than its ends do
_ENDLESS = re.compile(r"-\s?(inf(inity)?|∞)", re.IGNORECASE)
_AS_WRITTEN = "Bin: "  # goes before a bin that a spreadsheet would take for a formula
_LONGEST_BIN = 100_000  # characters


def is_points_table(path: str | Path) -> bool:
    """Whether a file is PMML, or a CSV or a sheet with the columns of a points table, sound or not."""
    try:
        content = _content(path)
        return is_pmml(content) or bool(_places(read_grid(content, str(path), []).names, str(path)))
    except InputError:
        return False


def read_points_table(path: str | Path) -> Scorecard:
    """The card in a PMML file, or in a CSV or a sheet with the columns `feature`, `bin` and `points`."""
    if is_pmml(content := _content(path)):
        return pmml_scorecard(content, str(path))
    grid = read_grid(content, str(path), [])
    places = _places(grid.names, str(path))
    rows = range(min(len(grid.row_numbers), 2 * MAX_BINS + 1))
    # Features and bins are taken as written: typing them would lose words such as Missing and None.
    cells: dict[str, list[Any]] = {
        role: grid.columns[place][: len(rows)].to_pylist() for role, place in places.items()
    }
    numeric = {role: place for role, place in places.items() if role not in ("feature", "bin")}
    numbers = replace(grid, names=list(numeric), columns=[grid.columns[each] for each in numeric.values()])
    for column in typed_columns(numbers, []):
        if column.refusal and column.name in _NUMERIC:
            raise InputError(column.refusal.partition(" If it means no value")[0])
        typed = zip(column.values.tolist(), cells[column.name], strict=False)
        cells[column.name] = [text if pd.isna(value) else value for value, text in typed]
    return _card(cells, [f"{path}, {grid.place(row)}" for row in rows])


def as_scorecard(model: Any) -> Scorecard | None:
    """The card of a DataFrame, of optbinning's `Scorecard`, or of scorecardpy's or toad's dict. Else None."""
    if isinstance(model, Scorecard):
        return model
    if isinstance(model, Mapping) and model:
        if all(isinstance(each, pd.DataFrame) for each in model.values()):
            model = pd.concat(model.values())
        elif all(isinstance(each, Mapping) for each in model.values()):
            rows = [(name, *each) for name, bins in model.items() for each in bins.items()]
            model = pd.DataFrame(rows, columns=["feature", "bin", "points"])
    if isinstance(model, pd.DataFrame):
        places = _places(list(model.columns), "The DataFrame that is given as the model")
        cells = {role: model.iloc[:, place].tolist() for role, place in places.items()}
        return _card(cells, [f"The points table, row {row + 1}" for row in range(len(model))])
    return optbinning_scorecard(model) if ("optbinning", "Scorecard") in class_names(model) else None


def write_points_table(card: Scorecard, path: str | Path) -> None:
    """Write a CSV that reads back as the same card. No cell of it is a formula to a spreadsheet."""
    rows: list[tuple[Any, ...]] = [(CONFIRMED, "", None, None)] if card.confirmed else []
    rows += [("Base points", "", card.base, card.base_log_odds)]
    rows += [(_name_text(each.feature), _bin_text(each), each.points, each.log_odds) for each in card.bins]
    frame = pd.DataFrame(rows, columns=["feature", "bin", *_NUMERIC])
    kept = frame.drop(columns="log_odds") if card.base_log_odds is None else frame
    write_atomically(path, kept.to_csv(index=False, lineterminator="\n"))


def _content(path: str | Path) -> bytes:
    return unpack(read_bytes(path, _MAX_BYTES), str(path), [])


def _places(names: Sequence[Any], source: str) -> dict[str, int]:
    headings = [folded(str(name).replace("_", " ")) for name in names]
    places: dict[str, int] = {}
    for role, words in _HEADINGS.items():
        found = (headings.index(each) for each in words if each in headings)
        if (place := next((each for each in found if each not in places.values()), None)) is not None:
            places[role] = place
    has_ends = {"lower", "upper"} <= places.keys()
    if absent := [
        role for role in ("feature", "lower" if has_ends else "bin", "points") if role not in places
    ]:
        raise InputError(
            f"{source} has no column {absent[0]!r}. A points table has the columns feature, bin and points, "
            f"or lower and upper in place of bin. This one has {quoted_list(names)}."
        )
    return {role: place for role, place in places.items() if has_ends or role not in ("lower", "upper")}


def _card(cells: dict[str, list[Any]], places: list[str]) -> Scorecard:
    bins: list[Bin] = []
    base: tuple[float, float] | None = None
    spelt: dict[str, str] = {}  # each feature as it was first written
    ends: dict[int, tuple[str, str]] = {}  # of the bins that have them in columns
    feature, confirmed = "", False
    for row, place in enumerate(places):
        said = {role: _cell_text(column[row]) for role, column in cells.items()}
        name, text = said["feature"], said.get("bin", "").removeprefix(_AS_WRITTEN)
        bounded = bool(said.get("lower") or said.get("upper"))
        words = {folded(name), folded(text)} - set(_NO_BIN)
        is_category = feature and not name and folded(text) == "base"
        is_base = words and all(map(_BASE.fullmatch, words)) and not is_category
        if not (text or said["points"] or bounded or is_base):
            confirmed |= folded(name) == folded(CONFIRMED)
            feature = name or feature  # a heading above its bins, or an empty row
            continue
        points = _finite(cells["points"][row], "points", place)
        log_odds = _finite(cells["log_odds"][row], "log_odds", place) if "log_odds" in cells else 0.0
        if is_base:
            if base is not None:
                raise InputError(f"{place} gives base points for the second time. Keep one such row.")
            base = points, log_odds
            continue
        feature = name or feature  # merged cells name a feature once
        if not feature or not (text or bounded):
            raise InputError(
                f"{place} has points but no {'bin' if feature else 'feature'}. Write Missing for the bin of "
                "blanks, and Base points as the feature of the points that everyone gets."
            )
        if len(text) > _LONGEST_BIN:
            raise InputError(f"{place}: the bin is longer than the limit of {_LONGEST_BIN:,} characters.")
        if bounded and not _BRACKETED.match(text):
            ends[len(bins)] = said["lower"], said["upper"]
        name = unquoted(feature) if feature[0] in "'\"" else spelt.setdefault(folded(feature), feature)
        bins.append(Bin(name, points, log_odds=log_odds, text=text))
    start, intercept = base or (0.0, 0.0)
    return Scorecard(_between_ends(bins, ends), start, intercept if "log_odds" in cells else None, confirmed)


def _between_ends(bins: list[Bin], ends: dict[int, tuple[str, str]]) -> tuple[Bin, ...]:
    """Bins from columns of lower and upper ends. An end that two bins share belongs to the higher one."""
    starts = {(bins[at].feature, spelling(low)) for at, (low, high) in ends.items() if low != high}
    for at, (low, high) in ends.items():
        closing = ")" if (bins[at].feature, spelling(high)) in starts else "]"
        low, high = ("" if folded(each) in (*_NO_BIN, "low", "high") else each for each in (low, high))
        alone = isinstance(spelling(low), str) and not _ENDLESS.fullmatch(low) and high in ("", low)
        text = low if low and (alone or low == high) else f"[{low or '-inf'}, {high or 'inf'}{closing}"
        bins[at] = bins[at]._replace(text=text)
    return tuple(bins)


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


def _name_text(name: str) -> str:
    ordinary = name[:1].isalnum() and name.isprintable() and name == name.strip()
    return name if ordinary and not _BASE.fullmatch(folded(name)) else repr(name)


def _bin_text(one: Bin) -> str:
    if one.text:
        return _AS_WRITTEN + one.text if one.text.startswith((*"=+-@", _AS_WRITTEN)) else one.text
    values = [repr(each) if isinstance(each, str) else number_text(each) for each in one.values]
    words = compress(["Missing", "Any other value"], [one.missing, one.other])
    parts = [*map(str, one.intervals), *values, *words]
    text = "{" + ", ".join(parts) + "}" if values or len(parts) > 1 else parts[0]
    return f"Special: {text}" if one.special else text
