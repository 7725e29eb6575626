"""Inferring each column's part from its name and values: whether it is an input, and how it can change."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.schema import Feature

MAX_CODES = 10
MAX_CATEGORIES = 200
# With fewer rows, any column may be all different or have few values by chance.
TELLING_ROWS = 20

_PERSONAL_WORDS = re.compile(
    r"age|aged|sex|gender|race|ethnic(ity)?|nationality|citizen(ship)?|religion|birth(year|date|day)?|born"
    r"|dob|yob|marital|married|marriage|dependa?e?nts|children|kids|disability|foreign|zip(code)?"
    r"|postcode|postal|(lebens)?alter|geschlecht|famges|familienstand|geburts\w+|kinder(zahl)?|gastarb\w*"
    r"|staatsangehoe?rigkeit|nationalitae?t|plz|sexe|genre|naissance|nationalite|enfants|matrimoniale?"
    r"|edad|sexo|genero|nacimiento|nacionalidad|hijos|civil|raza|idade|leeftijd"
)
_ID_WORDS = frozenset({"id", "uuid", "guid", "identifier", "identifiant", "ssn", "iban", "kundennummer"})
_SERIAL_WORDS = frozenset(
    {"no", "nr", "num", "number", "nummer", "numero", "key", "ref", "reference", "index", "row", "serial"}
)
_OWNER_WORDS = frozenset(
    {"customer", "client", "applicant", "application", "account", "member", "case", "loan", "phone", "row"}
)
_COUNT_WORDS = frozenset({"num", "number", "count", "cnt", "times", "anzahl"})
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|(\d\d?[-. ]+)?{_MONTH}[a-z]*[-. ]+(\d\d?,? )?\d{{2,4}}|\d\d?-{_MONTH})"
    r"([T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
# Codes for no value, such as -9 and 999.
_NEGATIVE = re.compile(r"-(9*[5-9]|88+|77+)")
_NINES = re.compile(r"9+[6-9]")
_MAX_MISSING_CODES = 4
_LEAST_CELLS = 5
_LEAST_VALUES = 3


@dataclass(frozen=True)
class Inference:
    """The inputs in column order, a sentence on each, and why the other columns are not inputs."""

    features: dict[str, Feature]
    reasons: dict[str, str]
    left_out: dict[str, str]
    doubtful: set[str] = field(default_factory=set)  # guesses that could well be wrong


def infer_features(frame: pd.DataFrame, label: object, group: object | None = None) -> Inference:
    """Infer each column's part. `label` and `group` are actual column names, as from `find_column`."""
    inference = Inference({}, {}, {})
    for name, column in frame.items():
        values = column.dropna() if column.hasnans else column
        if name == label:
            inference.left_out[name] = "It is the label."
        elif group is not None and name == group:
            inference.left_out[name] = "It is the group; list it in `features` to make it an input."
        elif why := _why_not_an_input(name, values):
            inference.left_out[name] = why
        else:
            inference.features[name], inference.reasons[name] = _feature(name, values)
            if "probably codes" in inference.reasons[name]:
                inference.doubtful.add(name)
    if not inference.features:
        causes = " ".join(f"{name!r}: {why}" for name, why in list(inference.left_out.items())[:6])
        raise InputError(f"No column can serve as an input. {causes} Add columns, or list `features`.")
    return inference


def recognised(frame: pd.DataFrame, features: Mapping[Any, Feature]) -> dict[Any, str]:
    """The reasons for listed features that are still as inferred, if `init` or a run wrote the list.

    Such a list gives itself away by limits that are exactly a column's observed range.
    """

    def reasons(names: Iterable[Any]) -> dict[Any, str]:
        columns = {name: frame[name].dropna() for name in names}
        inferred = {
            name: _feature(name, each) for name, each in columns.items() if not _why_not_an_input(name, each)
        }
        return {name: why for name, (feature, why) in inferred.items() if feature == features[name]}

    ranged = (name for name, each in features.items() if None not in (each.min, each.max))
    return reasons(features) if any(reasons([name]) for name in ranged) else {}


def _why_not_an_input(name: Any, values: pd.Series) -> str | None:
    if values.empty:
        return "It is empty."
    if is_numeric(values) and not _all_whole(values.to_numpy(dtype=float)):
        return "It has only one value." if values.min() == values.max() else None
    try:
        distinct = values.nunique()
    except TypeError:
        return "It holds lists or records."
    if distinct == 1:
        return "It has only one value."
    all_different = distinct == len(values)
    if is_numeric(values):
        numbers = values.to_numpy(dtype=float)
        gapless = len(values) >= TELLING_ROWS and all_different and np.ptp(numbers) == distinct - 1
        if gapless and (numbers.min() in (0, 1) or (np.diff(numbers) == 1).all()):
            return "It numbers the rows."
    elif _holds_dates(values):
        return "It holds dates or times; turn them into a number, such as months since, to use them."
    if all_different and re.fullmatch(r"(Unnamed: \d+|__index_level_\d+__|\s*)", str(name)):
        return "It is an unnamed index."
    if _named_as_id(name, all_different=all_different) and distinct > min(MAX_CATEGORIES, len(values) / 2):
        return "It is an identifier."
    mostly_different = len(values) >= TELLING_ROWS and distinct > len(values) / 2
    if not is_numeric(values) and (distinct > MAX_CATEGORIES or mostly_different):
        return f"It is free text or an identifier ({distinct:,} different values)."
    return None


def _feature(name: Any, values: pd.Series) -> tuple[Feature, str]:
    if not is_numeric(values):
        distinct = values.nunique()
        kind = "A true/false flag" if values.dtype.kind == "b" else f"A category with {distinct} values"
        return Feature(change="none", categorical=True), f"{kind}, so it is fixed."
    numbers = values.to_numpy(dtype=float)
    if not (codes := missing_codes(numbers)):
        return _quantity(name, numbers)
    feature, reason = _quantity(name, numbers[~np.isin(numbers, codes)])
    listing = " or ".join(map(str, codes))
    return (
        feature.model_copy(update={"missing_codes": codes}),
        f"{reason} {listing} seems to stand for no value, so such cells never change.",
    )


def _quantity(name: Any, numbers: np.ndarray) -> tuple[Feature, str]:
    low, high, whole = float(numbers.min()), float(numbers.max()), _all_whole(numbers)
    span = f"{'Whole numbers' if whole else 'Numbers'} from {low:,.10g} to {high:,.10g}"
    fixed = Feature(change="none", integer=whole)
    if whole and (low, high) == (0, 1):
        return fixed, "A 0/1 flag or part of a one-hot set, so it is fixed."
    if any(_PERSONAL_WORDS.fullmatch(word) for word in _words(name)):
        return fixed, f"{span}; its name suggests a personal trait, so it is fixed."
    if whole and _named_as_id(name, all_different=False):
        return fixed, f"{span}; its name suggests a code, so it is fixed."
    is_count = low == 0 and not _COUNT_WORDS.isdisjoint(_words(name))
    if whole and not is_count and _probably_codes(numbers, distinct := len(pd.unique(numbers))):
        return fixed, f"{span} with only {distinct} values: probably codes, so it is fixed."
    movable = Feature(change="both", min=low, max=high, integer=whole)
    return movable, f"{span}; people can improve or fake it within that range."


def _probably_codes(numbers: np.ndarray, distinct: int) -> bool:
    """Code lists are short and count up from 0 or 1. A longer run through zero is a signed scale."""
    if distinct > MAX_CODES or len(numbers) < 2 * distinct:
        return False
    signed_scale = numbers.min() < 0 < numbers.max() and distinct > 5
    amounts = np.gcd.reduce(np.unique(numbers).clip(-1e15, 1e15).astype(np.int64)) > 1 and distinct > 2
    return not (signed_scale or amounts)


def is_numeric(values: pd.Series) -> bool:
    if values.dtype == object:
        return pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "decimal")
    return values.dtype.kind in "iuf"


def _all_whole(numbers: np.ndarray) -> bool:
    # The first few nearly always settle it.
    return all((some == np.round(some)).all() for some in (numbers[:100], numbers))


def _holds_dates(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(("date", "time", "period")):
        return True
    return all(_DATE.fullmatch(str(value)) for value in values.head(200))


def _named_as_id(name: Any, *, all_different: bool) -> bool:
    words = _words(name)
    if not words:
        return False
    if words[0] in _ID_WORDS or words[-1] in _ID_WORDS:
        return True
    # "customer number" is an identifier; "number of loans" and "price index" are quantities.
    serial = words[-1] in _SERIAL_WORDS and (len(words) == 1 or words[-2] in _OWNER_WORDS)
    return (serial and all_different) or words[-1].removesuffix("id") in _OWNER_WORDS - {words[-1]}


def _words(name: Any) -> list[str]:
    """The lower-case words of `customerID`, `AGE_YEARS` or `Âge`, without accents."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", str(name)) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", letters)
    return re.findall(r"[^\W\d_]+", spaced.lower())


def missing_codes(numbers: np.ndarray) -> tuple[int, ...]:
    """Values that look like codes for no value, recur, and lie apart from all the others."""
    if not any(
        _looks_like(_NEGATIVE, end) or _looks_like(_NINES, end) for end in (numbers.min(), numbers.max())
    ):
        return ()
    values, counts = np.unique(numbers, return_counts=True)
    negative = values[values < 0]
    if len(negative) > _MAX_MISSING_CODES or not all(_looks_like(_NEGATIVE, each) for each in negative):
        negative = negative[:0]
    nines = values[(values > 0) & (values > values[-1] / 2)]
    if len(nines) > _MAX_MISSING_CODES or not all(_looks_like(_NINES, each) for each in nines):
        nines = nines[:0]
    if len(nines) == 1 and nines[0] % 10 == 6:  # alone, 96 is more likely eight years in months
        nines = nines[:0]
    codes = [
        int(code)
        for end in (negative, nines)
        if counts[np.isin(values, end)].sum() >= _LEAST_CELLS
        for code in end
    ]
    return tuple(codes) if len(values) - len(codes) >= _LEAST_VALUES else ()


def _looks_like(pattern: re.Pattern[str], value: float) -> bool:
    return float(value).is_integer() and bool(pattern.fullmatch(str(int(value))))


def one_hot_sets(frame: pd.DataFrame, names: Iterable[Any]) -> list[list[Any]]:
    """Those of `names` that share a prefix and exclude one another, or are neighbours that sum to 1."""
    if len(frame) < TELLING_ROWS:
        return []
    wanted = set(names)
    flags = {
        name: (column == 1).to_numpy(dtype=bool, na_value=False)
        for name, column in frame.items()
        if name in wanted and is_numeric(column) and _is_flag(column)
    }
    sets: list[list[Any]] = []
    for members in sorted((*_by_prefix(flags), *_by_sum(flags)), key=len, reverse=True):
        if not any(name in each for each in sets for name in members):
            sets.append(members)
    return sets


def _is_flag(column: pd.Series) -> bool:
    # The first few nearly always settle it.
    return all(some.dropna().isin((0, 1)).all() for some in (column.head(100), column)) and column.any()


def _by_prefix(flags: dict[Any, np.ndarray]) -> Iterator[list[Any]]:
    families = defaultdict(list)
    for name in flags:
        for separator in re.finditer(r"[_=.: ]", str(name)):
            families[str(name)[: separator.end()]].append(name)
    for members in families.values():
        if len(members) > 1 and np.sum([flags[name] for name in members], axis=0).max() == 1:
            yield members


def _by_sum(flags: dict[Any, np.ndarray]) -> Iterator[list[Any]]:
    names = list(flags)
    for first, name in enumerate(names):
        covered = flags[name]
        for last in range(first + 1, len(names)):
            if (covered & flags[names[last]]).any():
                break
            covered = covered | flags[names[last]]
            if covered.all():
                yield names[first : last + 1]
