"""What the text of a bin says, read as numbers or as categories. The table's column decides which."""

import ast
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from gameable.core.errors import InputError
from gameable.core.rules.card.scorecard import BLANK_WORDS, Bin, Interval
from gameable.core.rules.names import spelling

_OTHER = ("any other value", "all other", "all others", "else", "otherwise", "_unknown_")
_FLAGS = re.IGNORECASE | re.VERBOSE

_PLAIN = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_ENDLESS = r"[-+]?\s?(?:inf(?:inity)?|∞)"
_END = rf"\s*({_PLAIN}\s?%?|{_ENDLESS})\s*"
_INTERVAL = re.compile(rf"([\[(\]]){_END}[,;~]{_END}([\])\[])", _FLAGS)
_QUOTED = re.compile(r"'(?:[^'\\\n]|\\.)*'|\"(?:[^\"\\\n]|\\.)*\"")
_PART = re.compile(rf"{_INTERVAL.pattern}|(?:{_QUOTED.pattern})(?!\w)|[^,;|\s][^,;|]*", re.IGNORECASE)
_SPECIAL = re.compile(r"special\s*:(.+)", _FLAGS)
# How pandas prints the categories of a bin, as in a table that optbinning exports.
_PRINTED = re.compile(r"(?:<\w+Array>\s*)?(\[.*?\])\n(?:Length:|Categories \().*", re.DOTALL)

# Ranges as people type them, after `_tidied`. `x` stands for the feature.
_NUMBER = rf"({_PLAIN}[k%]?|{_ENDLESS}|low|high)"
_FROM, _TO = rf"x?(>=?){_NUMBER}", rf"x?(<=?){_NUMBER}"
_LOOSE_RANGE = re.compile(rf"{_NUMBER}(<?)(?:-|~|\.\.)(<=?|){_NUMBER}")
_WORDS = {
    r"\bbetween (\S+) and ": r"\1 to ",
    r"(\S+)\s*(?:\+|(?:or|and|&) (?:more|over|above|higher|greater|older|up))$": r">=\1",
    r"(\S+)\s*(?:or|and|&) (?:less|fewer|under|below|lower|younger)$": r"<=\1",
    r"\b(?:at least|no less than|ge)\b|≥|=>": ">=",
    r"\b(?:at most|up to|no more than|le)\b|≤|=<": "<=",
    r"\b(?:under|below|less than|fewer than|lt)\b": "<",
    r"\b(?:over|above|more than|greater than|gt)\b": ">",
    r"\bto\b|[–—]": "-",
    r"\band\b": "&",
    r"\s": "",
}
_UNITS = re.compile(r"[$€£¥]|\bfrom\b|(?<![a-z])(?:years?|yrs?|months?|mos?|weeks?|days?|usd|eur|gbp)\b")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")


class Range(NamedTuple):
    """An interval whose text may not say which ends it includes, as with `10-20`."""

    low: float
    high: float
    has_low: bool | None
    has_high: bool | None

    def closed(self) -> Interval:
        """An end that nothing has settled is included."""
        return Interval(self.low, self.high, self.has_low is not False, self.has_high is not False)


def as_numbers(written: Bin, percent: float) -> tuple[Bin, list[Range]]:
    """The bin with its single numbers, and apart from it its ranges. `percent` is what 1% stands for."""
    if not written.text:
        return written, []
    text, one = _opened(written)
    text = re.sub(r"^\d+\.(?=\[|nan$)", "", text).replace("−", "-")  # toad may number its bins
    if re.fullmatch(r"[\[(\]][^;]*;[^;]*[\])\[]", text):
        text = text.replace(",", ".")  # decimal commas go with a semicolon between the ends
    elif text[0] not in "[({]" or re.search(r"\d,\s", text):
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    text = re.sub(r"[$€£¥]", "", text)
    one, words = _without_keywords(one, _parts(text, written))
    ranges, values = [], []
    for word in words:
        if not isinstance(number := spelling(word), str):
            values.append(number)
        elif (found := _range(word, written.feature, percent)) is None:
            raise _not_understood(written)
        elif found.low == found.high and found.has_low and found.has_high:
            values.append(found.low)
        else:
            ranges.append(found)
    return one._replace(values=tuple(values)), ranges


def as_categories(written: Bin, known: Collection[str | float]) -> Bin:
    """The bin as a list of categories. `known` are the spellings of those that the table has."""
    if not written.text:
        return written
    text, one = _opened(written)
    if spelling(text) in known and spelling(text) not in BLANK_WORDS:
        return one._replace(values=(text,))
    one, words = _without_keywords(one, _parts(text, written, known))
    return one._replace(values=tuple(words))


def unquoted(text: str) -> str:
    try:
        return str(ast.literal_eval(text)) if _QUOTED.fullmatch(text) else text
    except (SyntaxError, ValueError):
        raise InputError(f"The points table has {text:.60}. Inside quotes, double each backslash.") from None


def _opened(written: Bin) -> tuple[str, Bin]:
    """The text without what wraps it, and the bin with nothing in it yet."""
    text, one = written.text, written._replace(text="")
    if printed := _PRINTED.fullmatch(text):
        text = printed[1]
    if special := _SPECIAL.fullmatch(text):
        text, one = special[1].strip(), one._replace(special=True)
    return text, one


def _parts(text: str, written: Bin, known: Collection[str | float] = ()) -> list[str]:
    """What a bin lists. Pieces that together spell a `known` category, comma and all, stay together."""
    if "%,%" in text:  # scorecardpy's separator, which leaves commas free
        return [each.strip() for each in text.split("%,%")]
    if text[0] + text[-1] in ("[]", "{}") and not _INTERVAL.match(text):
        text = text[1:-1]
        if re.fullmatch(rf"\s*(?:(?:{_PLAIN}|nan)(?:\s+|$))+", text):  # as NumPy prints numbers
            return text.split()
    pieces, parts = list(_PART.finditer(text)), []
    if not pieces:
        raise _not_understood(written)
    while pieces:
        joined = [text[pieces[0].start() : each.end()].strip() for each in pieces[:8]]
        count = max((count for count, each in enumerate(joined) if spelling(each) in known), default=0)
        parts.append(joined[count])
        del pieces[: count + 1]
    return parts


def _without_keywords(one: Bin, parts: list[str]) -> tuple[Bin, list[str]]:
    """The bin with any blanks and catch-all that the `parts` name, and the rest of them."""
    said = [spelling(part) for part in parts]
    one = one._replace(
        missing=any(each in BLANK_WORDS for each in said), other=any(each in _OTHER for each in said)
    )
    rest = [part for part, word in zip(parts, said, strict=True) if word not in (*BLANK_WORDS, *_OTHER)]
    return one, [unquoted(each) for each in rest]


def _range(text: str, feature: str, percent: float) -> Range | None:
    def number(word: str) -> float:
        word = {"low": "-inf", "high": "inf"}.get(word, word).replace("∞", "inf").replace(" ", "")
        # In the exponent, so that 35% is the very number 0.35.
        return float(word.replace("k", "e3").replace("%", "e-2" if percent < 1 else ""))

    def between(low: str, high: str, has_low: bool | None, has_high: bool | None) -> Range:
        if (unit := high[-1]) in "k%" and re.fullmatch(_PLAIN, low) and float(low) <= float(high[:-1]):
            low += unit  # 10-20% has one sign for both
        ends = number(low), number(high)
        return Range(*ends, ends[0] > -np.inf and has_low, ends[1] < np.inf and has_high)

    if found := _INTERVAL.fullmatch(text):
        return between(found[2].strip(), found[3].strip(), found[1] == "[", found[4] == "]")
    text = _tidied(text, feature)
    if found := re.fullmatch(rf"x?=*{_NUMBER}", text):
        return between(found[1], found[1], True, True)
    if found := _LOOSE_RANGE.fullmatch(text):
        has_low = False if found[2] else True if found[3] == "<" else None
        return between(found[1], found[4], has_low, {"<": False, "<=": True}.get(found[3]))
    if found := re.fullmatch(rf"{_NUMBER}<(=?)x(.*)", text):
        text = f">{found[2]}{found[1]}{found[3]}"
    if text and (found := re.fullmatch(rf"(?:{_FROM})?[&-]?(?:{_TO})?", text)) and any(found.groups()):
        return between(found[2] or "low", found[4] or "high", found[1] == ">=", found[3] == "<=")
    return None


def _tidied(text: str, feature: str) -> str:
    """A range in signs and numbers alone."""
    text = re.sub(rf"(?<!\w){re.escape(feature.casefold())}(?!\w)", "x", text.casefold())
    text = " ".join(_UNITS.sub("", text).split())
    for words, signs in _WORDS.items():
        text = re.sub(words, signs, text)
    return text


def _not_understood(written: Bin) -> InputError:
    return InputError(
        f"In the points table, the bin {written.text!r:.60} of {written.feature!r} was not understood. "
        "Write a range as [20, 35), 20-34, <20 or 35+, blanks as Missing, and codes as Special: -9, -8."
    )
