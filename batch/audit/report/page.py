"""The audit as one HTML page that needs no script and no other file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import advice, assumptions, findings, formats, stress
from gameable.batch.compare.lawful import NO_REASONS
from gameable.batch.exposure.exposure import Exposure
from gameable.batch.intervals import Estimate
from gameable.data.scenarios import versions
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.assumptions import causal, column_order
from gameable.views.pages import templates

_FILTERS = ("amount", "quantity", "people", "quoted", "ratio", "share", "some")


def render_report(audit: Evidence, worded: Callable[[str], str] = lambda text: text.replace("`", "")) -> str:
    """Every sentence passes through `worded`, with the names of parameters in backticks."""
    setup = audit.setup
    folder = Path(__file__).parent / "templates"
    environment = templates(
        folder, advice=advice, assumptions=assumptions, findings=findings, formats=formats, stress=stress
    )
    environment.filters |= {name: getattr(formats, name) for name in _FILTERS}
    environment.filters |= {
        "rows": lambda table: [row for _, row in table.astype(object).iterrows()],
        "sentence": lambda words: words[:1].upper() + words[1:],
        "worded": worded,
    }
    return environment.get_template("report.html.j2").render(
        audit=audit,
        tables=audit.tables,
        setup=setup,
        p=setup.parameters,
        found=findings.findings(audit),
        money=assumptions.money(audit),
        curve=_curve,
        estimate=Estimate.read,
        causal=causal(setup),
        column_order=column_order(setup),
        versions=versions(),
        NO_REASONS=NO_REASONS,
        SMALL_GROUP=SMALL_GROUP,
    )


def _curve(found: Exposure, switches: int) -> str:
    """The points of an SVG line: 300 wide for the size of the lie, and 100 high for the share who get in."""
    declined = found.declined.count()
    shares = (
        found.declined.count(found.admitted(size, switches)) / declined for size in np.arange(101) / 100
    )
    return " ".join(f"{3 * size},{100 * (1 - each):.1f}" for size, each in enumerate(shares))
