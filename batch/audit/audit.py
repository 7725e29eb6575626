"""`gameable.audit`, its result and its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.batch.audit.challengers import BEST_FILE
from gameable.batch.audit.evidence import TABLES, Evidence, run_audit
from gameable.batch.audit.options import Option
from gameable.batch.audit.report.assumptions import drawn_outcomes
from gameable.batch.audit.report.findings import ON_OUTCOMES, findings
from gameable.batch.audit.report.formats import joined
from gameable.batch.audit.report.page import render_report
from gameable.batch.audit.request import AuditRequest, prepare_audit
from gameable.batch.calibration.draws import DRAWS_FILE, VERDICT_FILE
from gameable.batch.exposure.exposure import Exposure, shown_tables
from gameable.batch.run import Run, run_files, write_run
from gameable.data.folders import check_result_folder, result_folder, write_atomically, write_csv
from gameable.model.scenario import Setup
from gameable.views.text import framed

REPORT_FILE = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of `audit`. Print it for the findings; in a notebook it shows as the report."""

    evidence: Evidence

    @property
    def findings(self) -> list[str]:
        """The findings, as text. On a suspected leak they name it, and give no verdict."""
        drawn = drawn_outcomes(self.evidence)
        return [
            joined(*words, drawn if topic in ON_OUTCOMES else "").replace("`", "")
            for topic, words in findings(self.evidence).items()
        ]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The report's tables by name. The columns `X_low` and `X_high` bound the 95% interval of `X`."""
        return self.evidence.tables

    @property
    def exposure(self) -> Exposure | None:
        """What a lie of each size can do, as from `exposure`. None if the rule could not be searched."""
        return self.evidence.exposure

    @property
    def recommended(self) -> Option | None:
        """The advice, with its `changes` and its `gain` (`value`, `low`, `high`), if there is any."""
        return self.evidence.recommended

    @property
    def result(self) -> Run:
        """The audited run, with `metrics` and `people`."""
        return self.evidence.audited.result

    @property
    def html(self) -> str:
        """The page that is saved as report.html."""
        return render_report(self.evidence)

    def save(self, out: str | Path) -> None:
        """Write the report and its tables beside the files of the audited run.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        request = self.evidence.request
        with result_folder(out) as folder:
            write_run(self.result, folder, {"audit": request.stored})
            write_atomically(folder / REPORT_FILE, self.html)
            self.evidence.challengers.write(folder)
            if request.draws:
                request.draws.write(folder)
            tables = self.tables | shown_tables(self.exposure) if self.exposure else self.tables
            for name, table in tables.items():
                if not table.empty:
                    write_csv(table, folder / f"audit_{name}.csv")

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return framed(self.html)


def audit(
    scenario: pd.DataFrame | str | Path | None = None,
    *,
    seed: int | None = None,
    out: str | Path | None = None,
    allow_misleading: bool | None = None,
    calibration: Any = None,
    monitor: Any = None,
    challengers: Any = None,
    **parameters: Any,
) -> Audit:
    """Find who could lie their way past a rule, what that would cost, and what to change.

    Parameters
    ----------
    scenario : DataFrame, str or Path, optional
        A table of applicants, for which `label` must be given too; or a preset, a scenario file or a
        result folder.
    seed : int, optional
        By default the scenario file's, or else 0.
    out : str or Path, optional
        A folder to write the report and its tables to.
    allow_misleading : bool, optional
        Let the advice add noise to what applicants are told. By default as stored, or else no.
    calibration : Calibration, str, Path or DataFrame, optional
        The result of `calibrate`, its folder or its draws. Intervals then cover the uncertainty in
        behaviour, and advice must hold across the draws.
    monitor : Monitoring, str or Path, optional
        The result of `monitor` with a verified sample, or its folder. The share of liars that it measured
        takes the place of `liar_share`.
    challengers : list or dict, optional
        Models or their files, to set beside the audited one; a dict names them. "strategic" and "refit"
        are fitted here.
    **parameters
        Any of the manual's parameters. A fitted `learner` is used as it is.

    Returns
    -------
    Audit
    """
    setup, request = prepare_audit(
        scenario,
        parameters,
        allow_misleading=allow_misleading,
        calibration=calibration,
        monitor=monitor,
        challengers=challengers,
    )
    seed = setup.chosen_seed(seed)
    setup.warn_of_idle()
    check_audit_folder(out, setup, request)
    result = Audit(run_audit(setup, seed, request=request))
    if out is not None:
        result.save(out)
    return result


def check_audit_folder(out: str | Path | None, setup: Setup, request: AuditRequest) -> None:
    """Refuse, before the work, a folder that `Audit.save` could not write to."""
    tables = (f"audit_{name}.csv" for name in TABLES)
    draws = [DRAWS_FILE, VERDICT_FILE] if request.draws else []
    check_result_folder(out, [REPORT_FILE, BEST_FILE, *tables, *draws, *run_files(setup)])
