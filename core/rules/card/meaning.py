"""Settling what a card's bins mean, with the help of the table's own values."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError, near_name_hint
from gameable.core.features import Feature
from gameable.core.people.population import Source
from gameable.core.rules.card.notation import Range, as_categories, as_numbers
from gameable.core.rules.card.scorecard import CONFIRMED, Bin, Interval, Scorecard, number_text
from gameable.core.rules.names import matched_columns, spelling

_NINES = [10.0**digits - 1 for digits in range(2, 10)]
HOW_TO_CONFIRM = f"If the card is right, add a row that says only {CONFIRMED}."


def bins_by_input(card: Scorecard, source: Source) -> dict[Any, list[Bin]]:
    """Each input's bins, with what each one holds."""
    features, by_feature = source.schema.features, card.by_feature
    settled: dict[Any, list[Bin]] = {}
    for written, name in matched_columns(list(by_feature), list(features)).items():
        if name is None:
            raise InputError(_absent(written, source))
        if name in settled:
            raise InputError(f"The points table spells {name!r} in two ways. Keep one.")
        cells = pd.Series([], dtype=float) if source.table is None else source.table[name].dropna()
        if not (bins := list(_without_bare_special(by_feature[written], cells, features[name]))):
            raise InputError(f"In the points table, {written!r} has no bin but Special. Add its other bins.")
        if features[name].categorical:
            settled[name] = _of_categories(bins, cells, confirmed=card.confirmed)
        else:
            settled[name] = _of_numbers(bins, np.unique(cells.to_numpy(dtype=float)))
        _refuse_overlaps(written, settled[name])
    return settled


@lru_cache(maxsize=8)  # every cell of a sweep asks
def coded_features(card: Scorecard) -> tuple[str, ...]:
    """Those whose bins are categories, even if the table writes them as numbers."""
    return tuple(name for name, bins in card.by_feature.items() if _are_codes(bins))


def _are_codes(bins: Sequence[Bin]) -> bool:
    try:
        read, ranges = zip(*(as_numbers(each, 1.0) for each in bins), strict=True)
    except InputError:  # words, which fit only a column of text
        return False
    if any(ranges) or any(each.intervals for each in read):
        return False
    quoted = any("'" in each.text or any(isinstance(value, str) for value in each.values) for each in bins)
    return quoted or any(each.other for each in read)


def rounding_doubts(
    card: object, source: Source, settled: Mapping[Any, list[Bin]] | None = None
) -> Iterator[tuple[float, str]]:
    """optbinning's `table()` rounds its edges. The share whose bin that leaves open, and a note."""
    if not isinstance(card, Scorecard) or source.table is None:
        return
    if not (exported := {each.feature for each in card.bins if _is_bare_special(each)}):
        return
    for name, bins in (settled or bins_by_input(card, source)).items():
        edges = [span.low for each in bins for span in each.intervals if span.low > -np.inf]
        if bins[0].feature not in exported or not edges:
            continue
        digits = max(2, *(len(number_text(edge).partition(".")[2]) for edge in edges))
        values = source.table[name].to_numpy(dtype=float, na_value=np.nan)
        if near := sum(np.count_nonzero(np.abs(values - edge) < 0.5 / 10**digits) for edge in edges):
            note = (
                f"The points table seems to come from optbinning, which rounds its edges, and {near:,} of "
                f"the applicants are within that rounding of an edge of {name!r}. Fit it with more "
                "`show_digits`, or give the fitted Scorecard itself."
            )
            yield near / len(values), note


def _absent(name: str, source: Source) -> str:
    columns = list(source.schema.features if source.frame is None else source.frame.columns)
    if matched_columns([name], columns).get(name) is not None:
        return f"The points table reads {name!r}, which is not among the inputs. List it in `features`."
    return (
        f"The points table reads {name!r}, but the table has no such column. {near_name_hint(name, columns)}"
    )


def _is_bare_special(one: Bin) -> bool:
    return one.text.casefold() == "special"


def _without_bare_special(bins: Sequence[Bin], cells: pd.Series, feature: Feature) -> Iterator[Bin]:
    """optbinning writes a row Special, with no codes, for every feature. Most have no codes at all."""
    for each in bins:
        if not _is_bare_special(each) or "special" in map(spelling, cells.unique()):
            yield each
        elif codes := [*feature.missing_codes, *_likely_codes(cells)]:
            raise InputError(
                f"In the points table, {each.feature!r} has a bin Special that does not say which codes it "
                "holds, and the column seems to have some. Write them, as in "
                f"Special: {number_text(codes[0])}, or remove the row if there are none."
            )


def _likely_codes(cells: pd.Series) -> list[float]:
    values = np.unique(cells.to_numpy(dtype=float)) if cells.dtype.kind in "iuf" else np.zeros(0)
    negative = values[values < 0]
    far = [top for below, top in pairwise(values[-2:]) if top in _NINES and top > 1.5 * below]
    return [*(negative if len(negative) <= 3 and (negative % 1 == 0).all() else ()), *far]


def _of_categories(bins: Sequence[Bin], cells: pd.Series, *, confirmed: bool) -> list[Bin]:
    known = {spelling(each): each for each in cells.unique()}
    settled = [as_categories(each, known) for each in bins]
    named = {spelling(value) for each in settled for value in each.values}
    unnamed = [str(each) for each in known if each not in named]
    for written, each in zip(bins, settled, strict=True):
        if not (unnamed and (each.intervals or each.values)) or known.keys() & map(spelling, each.values):
            continue
        if each.intervals or _is_range(written):
            raise InputError(
                f"The points table gives {each.feature!r} ranges, but that column holds categories. "
                "Make it numbers, or list any word that means no value in `missing_values`."
            )
        near = get_close_matches(str(spelling(each.values[0])), unnamed, n=1, cutoff=0.8)
        if near and written.text and not confirmed and any(one.other for one in settled):
            raise InputError(
                f"In the points table, no applicant has the bin {written.text!r:.60} of {each.feature!r}, "
                f"while {near[0]!r:.60} would count as any other value. Spell them alike. {HOW_TO_CONFIRM}"
            )
    return settled


def _is_range(written: Bin) -> bool:
    with suppress(InputError):
        return bool(as_numbers(written, 1.0)[1])
    return False


def _of_numbers(bins: Sequence[Bin], values: Column) -> list[Bin]:
    """`values` are the column's distinct ones."""

    def occupied(read: list[tuple[Bin, list[Range]]]) -> int:
        ranges = (each for _, own in read for each in own)
        return sum(bool(((values >= each.low) & (values <= each.high)).any()) for each in ranges)

    # A file's 35% is read as 0.35, but a column of 35s may be in percent too.
    percents = (0.01, 1.0) if any("%" in each.text for each in bins) else (1.0,)
    read = max(([as_numbers(each, percent) for each in bins] for percent in percents), key=occupied)
    ends = _shared_ends([each for _, own in read for each in own], values, bins[0].feature)
    settled = [one._replace(intervals=(*one.intervals, *(ends[each] for each in own))) for one, own in read]
    if words := [value for each in settled for value in each.values if isinstance(spelling(value), str)]:
        raise InputError(
            f"The column {bins[0].feature!r} holds numbers, but the points table gives it the bin "
            f"{words[0]!r:.60}."
        )
    # scorecardpy writes a code as a bare number, which overrules the range that it lies in.
    spans = [span for each in settled for span in each.intervals]
    for place, each in enumerate(settled):
        if any(span.holds(float(spelling(value))) for value in each.values for span in spans):
            settled[place] = each._replace(special=True)
    return [_with_single_precision(each, values) for each in _with_the_rest(settled)]


def _shared_ends(ranges: list[Range], values: Column, feature: str) -> dict[Range, Interval]:
    """Which of `10-20` and `20-30` has the 20. A bin such as `<10` or `30+` beside them shows that."""
    settled = {each: each for each in ranges}
    in_order = sorted(ranges, key=lambda each: (each.low, each.high))
    meeting = [(below, above) for below, above in pairwise(in_order) if below.high == above.low]
    shown = {
        above.has_low if below.has_high is None else not below.has_high
        for below, above in meeting
        if (below.has_high is None) != (above.has_low is None)
    }
    for below, above in meeting:
        if below.has_high is not None or above.has_low is not None:
            upwards = above.has_low if below.has_high is None else not below.has_high
        elif len(shown) == 1 or below.high not in values:
            upwards = shown != {False}
        else:
            raise InputError(
                f"In the points table, two bins of {feature!r} meet at {number_text(below.high)}, and some "
                "applicants have just that. Say which bin it belongs to, as in [10, 20) or (10, 20]."
            )
        if below.has_high is None:
            settled[below] = settled[below]._replace(has_high=not upwards)
        if above.has_low is None:
            settled[above] = settled[above]._replace(has_low=upwards)
    return {written: each.closed() for written, each in settled.items()}


def _spans_in_order(bins: Sequence[Bin]) -> list[Interval]:
    spans = (span for each in bins for span in each.spans)
    return sorted(spans, key=lambda span: (span.low, not span.has_low))


def _with_the_rest(bins: Sequence[Bin]) -> Iterator[Bin]:
    """A catch-all takes the numbers that no other bin holds."""
    spans = _spans_in_order(bins)
    ends = [Interval(-np.inf, -np.inf, True, True), *spans, Interval(np.inf, np.inf, True, True)]
    gaps = [
        Interval(one.high, other.low, not one.has_high, not other.has_low) for one, other in pairwise(ends)
    ]
    rest = tuple(each for each in gaps if not each.empty)
    return (each._replace(intervals=each.intervals + rest) if each.other else each for each in bins)


def _with_single_precision(one: Bin, values: Column) -> Bin:
    """A table in float32 has 0.7 as 0.699999988, so an edge at 0.7 goes where the table has it."""

    def edge(written: float) -> float:
        twin = float(np.float32(np.clip(written, -1e38, 1e38)))
        alike = float(str(np.float32(twin))) == written
        return twin if alike and twin in values and written not in values else written

    intervals = tuple(each._replace(low=edge(each.low), high=edge(each.high)) for each in one.intervals)
    return one._replace(intervals=intervals, values=tuple(edge(float(spelling(each))) for each in one.values))


def _refuse_overlaps(feature: str, bins: list[Bin]) -> None:
    where = f"In the points table, {feature!r}"
    named = [repr(value) for each in bins for value in dict.fromkeys(each.values)]
    named += ["Missing" for each in bins if each.missing] + ["any other value" for each in bins if each.other]
    if twice := [name for name, times in Counter(named).items() if times > 1]:
        raise InputError(
            f"{where} has overlapping bins: {twice[0]:.60} is in two of them. Keep it in one. "
            "A category with a comma in its name can be put in quotes."
        )
    spans = _spans_in_order(bins)
    for span in (span for span in spans if span.empty):
        rounded = "Its edges may have been rounded together; export more digits (optbinning's `show_digits`)."
        advice = rounded if span.low == span.high else "Put its lower end first."
        raise InputError(f"{where} has the bin {span}, which holds no number. {advice}")
    for first, second in pairwise(spans):
        if first.high > second.low or (first.high == second.low and first.has_high and second.has_low):
            raise InputError(
                f"{where} has overlapping bins: {first} and {second}. A square bracket includes its end and "
                "a round one does not."
            )
