"""A PMML scorecard as a points table. Of a characteristic's attributes, the first that is true counts."""

import operator
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from gameable.core.errors import InputError
from gameable.core.rules.card.scorecard import MAX_BINS, Bin, Interval, Scorecard
from gameable.core.rules.names import spelling

_COMPARISONS = {
    "equal": operator.eq,
    "notEqual": operator.ne,
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}
_PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")
_UNREAD = ("ComplexPartialScore", "DerivedField", "Target", "MiningModel")  # each could change the score
_OTHER = object()


def is_pmml(content: bytes) -> bool:
    return re.search(rb"<(\w+:)?PMML[\s>]", content[:4096]) is not None


def pmml_scorecard(content: bytes, name: str) -> Scorecard:
    try:
        root = fromstring(content)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        if (card := root.find("Scorecard")) is None:
            raise InputError(f"{name} is PMML, but holds no Scorecard. Export other models as ONNX.")
        unread = [tag for tag in _UNREAD if root.find(f".//{tag}") is not None]
        unread += ["outliers" for each in card.iter() if each.get("outliers", "asIs") != "asIs"]
        if unread:
            raise InputError(f"{name} uses {unread[0]}, which a points table cannot express.")
        return Scorecard(tuple(_bins(root, card, name)), float(card.get("initialScore", 0)))
    except InputError:
        raise
    except (ParseError, KeyError, ValueError, TypeError, StopIteration, RecursionError) as error:
        raise InputError(f"{name} is not a sound PMML scorecard: {error!r:.200}.") from None


def _bins(root: Element, card: Element, name: str) -> Iterator[Bin]:
    by_field: dict[str, list[Element]] = {}
    for characteristic in card.iter("Characteristic"):
        fields = {each.attrib["field"] for each in characteristic.iter() if "field" in each.attrib}
        if len(fields) != 1:
            raise InputError(
                f"In {name}, the characteristic {characteristic.get('name')!r} reads {len(fields)} fields. "
                "Each one of a points table reads one."
            )
        by_field.setdefault(fields.pop(), []).append(characteristic)
    if sum(1 for _ in card.iter("Attribute")) > MAX_BINS // 5:
        raise InputError(f"{name} has more than the limit of {MAX_BINS // 5:,} attributes.")
    kinds = {each.get("name"): each.get("optype") for each in root.iter("DataField")}
    for_blanks = {each.get("name"): each.get("missingValueReplacement") for each in card.iter("MiningField")}
    for field, own in by_field.items():
        named = dict.fromkeys(value for each in own for part in each.iter() for value in _named(part))
        cells: list[tuple[Any, dict[str, Any]]] = [(for_blanks.get(field), {"missing": True})]
        if kinds.get(field) == "continuous":
            yield from _numbers(field, own, sorted(set(map(float, named))))
        else:
            cells += [(_OTHER, {"other": True}), *((each, {"values": (each,)}) for each in named)]
        for cell, holds in cells:
            if (points := _points(own, cell)) is not None:
                yield Bin(field, points, **holds)


def _numbers(field: str, characteristics: list[Element], edges: list[float]) -> Iterator[Bin]:
    """Each edge, and each stretch between two, has one score throughout."""
    pieces = []
    for low, high in pairwise([-np.inf, *edges, np.inf]):
        inside = np.nextafter(low, high) if low > -np.inf else min(high, 0.0) * 2 - 1
        pieces += [(Interval(low, high, False, False), inside), (Interval(high, high, True, True), high)]
    for points, alike in groupby(pieces[:-1], lambda piece: _points(characteristics, piece[1])):
        spans = [span for span, _ in alike]
        if points is not None:
            yield Bin(field, points, (spans[0]._replace(high=spans[-1].high, has_high=spans[-1].has_high),))


def _points(characteristics: list[Element], cell: Any) -> float | None:
    total = 0.0
    for characteristic in characteristics:
        met = (each for each in characteristic.iter("Attribute") if next(_verdicts(each, cell)))
        if (attribute := next(met, None)) is None:
            return None
        total += float(attribute.attrib["partialScore"])
    return total


def _named(predicate: Element) -> list[str]:
    if predicate.tag == "Array":
        words = re.findall(r'"((?:[^"\\]|\\.)*)"|(\S+)', predicate.text or "")
        return [bare or quoted.replace('\\"', '"') for quoted, bare in words]
    return [predicate.attrib["value"]] if predicate.get("operator") in _COMPARISONS else []


def _verdicts(parent: Element, cell: Any) -> Iterator[bool | None]:
    """Whether each predicate in `parent` holds. None is unknown, as for a comparison with a blank."""
    for predicate in (each for each in parent if each.tag in _PREDICATES):
        how = predicate.get("operator") or predicate.get("booleanOperator")
        if how is None:
            yield predicate.tag == "True"
        elif predicate.tag == "CompoundPredicate":
            yield _joined(how, list(_verdicts(predicate, cell)))
        elif how in ("isMissing", "isNotMissing"):
            yield (cell is None) == (how == "isMissing")
        elif cell is None:
            yield None
        elif predicate.tag == "SimpleSetPredicate":
            listed = [spelling(value) for array in predicate.iter("Array") for value in _named(array)]
            yield (spelling(cell) in listed) == (how == "isIn")
        else:
            yield _COMPARISONS[how](spelling(cell), spelling(predicate.attrib["value"]))


def _joined(how: str, verdicts: list[bool | None]) -> bool | None:
    known = [each for each in verdicts if each is not None]
    if how == "surrogate":
        return next(iter(known), None)
    decisive = {"and": False, "or": True, "xor": None}[how]
    if decisive in known:
        return decisive
    if None in verdicts:
        return None
    return sum(known) % 2 == 1 if how == "xor" else not decisive
