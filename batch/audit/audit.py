"""All the files of an audit."""

from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.batch.audit.evidence import TABLES, Audit, run_audit
from gameable.batch.audit.report.findings import findings
from gameable.batch.audit.report.page import render_report
from gameable.batch.run import run_files, write_run
from gameable.data.folders import check_result_folder, result_folder, write_atomically, write_csv
from gameable.model.scenario import Setup, prepare_subject


class Report(Audit):
    """An audit that can describe, show and save itself."""

    @property
    def findings(self) -> list[str]:
        return [f"{each.headline} {each.detail}" for each in findings(self)]

    @property
    def html(self) -> str:
        """The page that is saved as report.html."""
        return render_report(self)

    def save(self, out: str | Path) -> None:
        """Write the report and its tables beside the files of the audited run."""
        with result_folder(out) as folder:
            write_audit(self, folder)

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style does not spread to the notebook.
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:48rem"></iframe>'


def audit(
    scenario: pd.DataFrame | str | Path | None = None,
    *,
    seed: int | None = None,
    out: str | Path | None = None,
    **parameters: Any,
) -> Report:
    """Find how a rule is gamed once it is explained, by whom, and what to change.

    `scenario` is a table (a DataFrame or a file; give `label` too), a preset, a scenario file or a result
    folder. Any parameter may be given as a keyword. With `out`, the report is also written to that folder.
    """
    setup = prepare_subject(scenario, parameters)
    seed = setup.chosen_seed(seed)
    setup.warn_of_idle()
    if out is not None:
        check_result_folder(out, audit_files(setup))
    report = Report(**vars(run_audit(setup, seed)))
    if out is not None:
        report.save(out)
    return report


REPORT_FILE = "report.html"


def audit_files(setup: Setup) -> list[str]:
    """What `write_audit` writes, at most; for `check_result_folder`."""
    return [REPORT_FILE, *map(_table_file, TABLES), *run_files(setup)]


def write_audit(audit: Audit, folder: Path) -> None:
    """`folder` is a staging folder from `result_folder`."""
    write_run(audit.result, folder)
    write_atomically(folder / REPORT_FILE, render_report(audit))
    for name, table in audit.tables.items():
        if not table.empty:
            write_csv(table, folder / _table_file(name))


def _table_file(name: str) -> str:
    return f"audit_{name}.csv"
