"""The audit as one HTML page that needs no script and no other file."""

from functools import cache
from pathlib import Path

from jinja2 import Environment

from gameable.batch.audit import checks, one_field, tables
from gameable.batch.audit.evidence import Evidence
from gameable.batch.audit.report import advice, assumptions, contest, formats
from gameable.batch.audit.report.findings import findings
from gameable.batch.audit.trials import FRESH_SEEDS
from gameable.batch.intervals import Estimate
from gameable.core.moves.costs import Costs
from gameable.data.scenarios import versions
from gameable.data.tables.checks import SMALL_GROUP
from gameable.model.assumptions import column_order
from gameable.views.pages import templates

# Each has a template of its name.
SECTIONS = {
    "outcomes": "Before and after",
    "features": "Which fields are exposed",
    "groups": "Groups",
    "policy": "What to change",
    "costs": "If the assumptions are wrong",
    "assumptions": "Assumptions",
}
# The topics of findings that decision.html.j2 places itself. Any other is listed after it.
DECISION = (
    "leak",
    "concerns",
    "gaming",
    "harm",
    "one_field",
    "disclosure",
    "checks",
    "policy",
    "adverse_impact",
)
_FILTERS = ("amount", "change", "quantity", "points", "people", "quoted", "entry", "ratio")


def render_report(audit: Evidence) -> str:
    setup = audit.result.model.setup
    page = _environment().get_template("report.html.j2")
    return page.render(
        audit=audit,
        tables=audit.tables,
        setup=setup,
        p=setup.parameters,
        costs=Costs.of(setup.parameters),
        from_table=setup.source.table is not None,
        column_order=column_order(setup),
        findings={each.topic: each for each in findings(audit)},
        money=assumptions.money(audit),
        SECTIONS={"assumptions": SECTIONS["assumptions"]} if audit.withheld else SECTIONS,
        versions=versions(),
    )


@cache
def _environment() -> Environment:
    environment = templates(Path(__file__).parent / "templates")
    environment.filters |= {name: getattr(formats, name) for name in _FILTERS}
    environment.filters["rows"] = lambda table: [row for _, row in table.astype(object).iterrows()]
    environment.filters["sentence"] = lambda words: words[:1].upper() + words[1:]
    environment.globals |= {
        "estimate": Estimate.read,
        "formats": formats,
        "advice": advice,
        "assumptions": assumptions,
        "contest": contest,
        "cases": tables,
        "one_field": one_field,
        "checks": checks,
        "DECISION": DECISION,
        "FOUR_FIFTHS": tables.FOUR_FIFTHS,
        "SMALL_GROUP": SMALL_GROUP,
        "FRESH_SEEDS": FRESH_SEEDS,
    }
    return environment
