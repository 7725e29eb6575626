"""All the files of an audit."""

from pathlib import Path

from gameable.batch.audit import TABLES, Audit
from gameable.data.folders import write_atomically
from gameable.data.spreadsheets import write_csv
from gameable.model.setup import Setup
from gameable.views.report.page import render_report
from gameable.views.run_files import run_files, write_run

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
