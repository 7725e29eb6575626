"""The report's numbers, which are estimates and so rounder than a run's."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gameable.batch.intervals import Estimate
from gameable.views.style import label
from gameable.views.text import NOTHING, listed, number

Words = tuple[str, str] | None  # a finding's headline and its detail, if there is anything to say


def joined(*sentences: str) -> str:
    """Leaves out those that are empty."""
    return " ".join(filter(None, sentences))


def amount(value: float, signed: bool = False) -> str:
    """People or money: whole from 10 up, and to two figures below."""
    if not abs(value) < 9.95:
        return _typeset(value, signed, places=0)
    return _typeset(float(f"{round(value, 2):.2g}"), signed)


class Money(NamedTuple):
    """Writes a sum over the audited people as one per 1,000 applications."""

    people: float
    currency: str | None

    def plain(self, value: float, signed: bool = False) -> str:
        return amount(1000 * value / self.people, signed)

    def change(self, value: float) -> str:
        return self.plain(value, signed=True)

    def sum(self, value: float, signed: bool = False) -> str:
        return self.marked(self.plain(value, signed))

    def price(self, value: float) -> str:
        """A single price, which is not scaled."""
        return self.marked(quantity(value))

    def estimate(self, value: Estimate) -> str:
        text, interval = self.sum(value.value, True), span(value, self.change)
        return f"{text} (95% interval {interval})" if " to " in interval else text

    def marked(self, text: str) -> str:
        return f"{text} {self.currency}" if self.currency and text != NOTHING else text


def ratio(value: float) -> str:
    return _typeset(value, places=2)


def quantity(value: float) -> str:
    """A value in a feature's own units, to three figures."""
    return "no limit" if math.isinf(value) else _typeset(float(f"{value:.3g}"))


def span(estimate: Estimate, style: Callable[[float], str] = amount) -> str:
    return ranged(estimate[1:], style)


def ranged(values: Iterable[float], style: Callable[[float], str] = amount) -> str:
    """From the least to the greatest, or one figure if they read alike."""
    known = sorted(each for each in values if not math.isnan(each)) or [math.nan]
    return " to ".join(dict.fromkeys(map(style, (known[0], known[-1]))))


def people(count: float, one: str = "applicant") -> str:
    text = amount(count)
    return f"{text} {one}" if text == "1" else f"{text} {one}s"


def quoted(name: object) -> str:
    return f"“{label(name)}”"


def _typeset(value: float, signed: bool = False, places: int | None = None) -> str:
    """With a true minus sign and ∞, which a page can show and a terminal may not."""
    return re.sub(r"^-(?=.)", "−", number(value, signed=signed, places=places)).replace("inf", "∞")


def share(value: float) -> str:
    """A share that was chosen, such as 5%, or one that is too rough for decimals."""
    return f"{float(f'{100 * value:.2g}'):g}%"


def some(names: Sequence[Any], most: int = 4) -> str:
    """The first few, and how many more there are."""
    shown = list(map(quoted, names[:most]))
    if len(names) > most:
        shown.append(f"{len(names) - most} more")
    return listed(shown) if shown else ""
