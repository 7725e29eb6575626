"""Made-up applicants, and a reader for the report that shares no code with it."""

import re
from contextlib import contextmanager
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from gameable.batch.audit import proposals, stress, trials
from gameable.batch.compare import search


@contextmanager
def brief_audits():
    """One run a setting and small grids, for tests of anything but the what-if numbers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trials, "_MOST_REPLICATES", 1)
        patch.setattr(stress, "SHARES", [(0.25, 1.0)])
        patch.setattr(stress, "MAP_NOISES", (0.0,))
        patch.setattr(stress, "MAP_DETECTIONS", ())
        patch.setattr(stress, "_SCALED", [("fake_cost", 2.0)])
        patch.setattr(search, "SHIFTS", (0.0, -0.1, 0.1))
        patch.setattr(proposals, "MORE_NOISE", (0.1,))
        patch.setattr(search, "_PRICED_RATES", (0.0, 1.0))
        yield


def applicants(rows=1600, seed=0):
    """Enough are rejected that an audit makes one run per setting, which a test can then repeat."""
    random = np.random.default_rng(seed)
    income, debt = random.lognormal(10.5, 0.4, rows), random.beta(2, 4, rows)
    odds = np.exp(2.5 * (np.log(income) - 10.5) - 6 * (debt - 0.33))
    return pd.DataFrame(
        {
            "income": income,
            "debt": debt,
            "region": random.choice(["north", "south"], rows),
            "repaid": (random.random(rows) < odds / (1 + odds)).astype(int),
        }
    )


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*\.?\d*", text.replace("−", "-"))]


class Page(HTMLParser):
    """`tables[id][row heading]` lists the numbers in each of the row's cells that has any."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.tables, self.text = set(), [], {}, ""
        self._table = self._row = None
        self._in_style = False
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [value for name, value in attributes.items() if name in ("href", "src")]
        self._in_style = tag == "style"
        if tag == "table":
            self._table = self.tables.setdefault(attributes["id"], {})
        elif tag == "tr":
            self._row = []
        elif tag in ("th", "td"):
            self._row.append("")

    def handle_endtag(self, tag):
        self._in_style = False
        if tag == "tr":
            heading, *cells = self._row
            self._table[" ".join(heading.split())] = [found for cell in cells if (found := numbers(cell))]
            self._row = None

    def handle_data(self, data):
        if not self._in_style:
            self.text += data
            if self._row:
                self._row[-1] += data

    def row(self, table, start):
        return next(cells for heading, cells in self.tables[table].items() if heading.startswith(start))
