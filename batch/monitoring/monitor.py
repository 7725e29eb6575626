"""`gameable.monitor`: whether a later table shows that people are responding to the rule."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gameable.batch.intervals import Estimate
from gameable.batch.later import first_rule, read_later
from gameable.batch.later.record import LaterSource
from gameable.batch.later.stored import LATER_FILE, LATER_OPTIONS, store_later, stored_later
from gameable.batch.monitoring import report
from gameable.batch.monitoring.comparison import Baseline, Cause, Comparison
from gameable.batch.monitoring.crossing import UNKNOWN
from gameable.batch.monitoring.findings import findings
from gameable.batch.monitoring.in_force import decision_columns
from gameable.batch.monitoring.scores import LEVEL
from gameable.batch.monitoring.verified import SUMMARY_FILE
from gameable.core.arrays import plain
from gameable.core.errors import InputError
from gameable.data.folders import check_result_folder, result_folder, write_atomically, write_csv
from gameable.data.scenarios import Scenario
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup, names_a_scenario, open_scenario, prepare, prepare_subject
from gameable.views.style import save_figure
from gameable.views.text import framed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_FILE, PICTURE_FILE = "monitor.html", "monitor_scores.png"
_TABLE_FILES = {name: f"monitor_{name}.csv" for name in ("fields", "groups", "drift", "verified")}
_FILES = (REPORT_FILE, SUMMARY_FILE, PICTURE_FILE, LATER_FILE, *_TABLE_FILES.values())
SUMMARY_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """The result of `monitor`. Print it to read the findings.

    Attributes
    ----------
    alarm : bool or None
        Whether the later scores step up or bunch at the cutoff and people have arrived above it, at the 5%
        level. None if the tables cannot say, or nothing was found under a rule that was not in force.
    cause : str or None
        What changed, where it is no response: `selection`, `recording` or `rule`.
    p_value : float
        At most this often would drift or selection give so clear a sign. NaN without a verdict.
    crossed : Estimate
        The later applicants who crossed the cutoff: `value`, and a 95% interval from `low` to `high`.
        Without an alarm all but `high` are 0. NaN where it cannot be estimated.
    admitted_by_drift : Estimate
        The later applicants who are accepted only because fakeable inputs have moved, given the fixed ones.
        Honest growth does this too.
    liar_share : Estimate
        Of those whom the truth would decline, the share who misstate. NaN without a verified sample.
    psi : float
        The score's population stability index, over the earlier table's deciles.
    fields : pandas.DataFrame
        How far those who crossed moved each input, on average and in its own units. Empty without an alarm.
    groups : pandas.DataFrame
        The test and the count within each group. Empty without groups.
    drift : pandas.DataFrame
        How far each fakeable input has moved, against earlier applicants with the same fixed inputs.
    verified : pandas.DataFrame
        By verified feature: `checked`, `misstated`, `typical_size` and `decisive`, with intervals.
    notes : tuple of str
        What was decided in reading the tables, and any caution.
    """

    alarm: bool | None
    cause: Cause | None
    p_value: float
    crossed: Estimate
    admitted_by_drift: Estimate
    liar_share: Estimate
    psi: float
    fields: pd.DataFrame
    groups: pd.DataFrame
    drift: pd.DataFrame
    verified: pd.DataFrame
    notes: tuple[str, ...]
    _comparison: Comparison = field(kw_only=True)
    _setup: Setup = field(kw_only=True)
    _seed: int = field(kw_only=True)
    _options: dict[str, Any] = field(kw_only=True)

    @property
    def findings(self) -> list[str]:
        """The verdict, and then a sentence for each further finding."""
        return findings(self._comparison)

    def files_to_check(self, precision: float) -> int:
        """Say how many files to verify at random, to know `liar_share` so well.

        Parameters
        ----------
        precision : float
            Half the width of the 95% interval, such as 0.02.

        Returns
        -------
        int
        """
        return self._comparison.verified.files_to_check(precision)

    @property
    def summary(self) -> dict[str, Any]:
        """What `monitor.json` holds: plain values, with None for whatever is unknown."""
        found = self._comparison
        name, sha256, date = found.later.record
        summary = {
            "format": SUMMARY_FORMAT,
            "date": date,
            "later": {"name": name, "sha256": sha256},
            "verdict": {True: "response", False: "no_sign", None: "undecided"}[self.alarm],
            "alarm": self.alarm,
            "cause": self.cause,
            "p_value": self.p_value,
            "level": LEVEL,
            "crossed": self.crossed._asdict(),
            "admitted_by_drift": self.admitted_by_drift._asdict(),
            "liar_share": self.liar_share._asdict(),
            "psi": self.psi,
            "rows": dict(zip(("earlier", "later"), found.rows, strict=True)),
            "changes": [{"kind": each.kind, "column": each.column} for each in found.later.changes],
            **{name: table.to_dict("records") for name, table in self._tables().items()},
            "findings": self.findings,
            "notes": list(self.notes),
        }
        return _for_json(summary)

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in _TABLE_FILES} | {
            "verified": self.verified.reset_index()
        }

    @property
    def html(self) -> str:
        """The report, as one page that needs no other file."""
        return report.page(self._comparison)

    def scores_figure(self) -> "Figure":
        """Draw both tables' scores around the cutoff.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return report.scores_figure(self._comparison.response)

    def save(self, out: str | Path) -> None:
        """Write the report, the JSON summary, the picture, the tables, and what a replay needs.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        later, options = self._comparison.later, self._options
        with result_folder(out) as folder:
            write_atomically(folder / REPORT_FILE, self.html)
            write_atomically(
                folder / SUMMARY_FILE, json.dumps(self.summary, indent=2, allow_nan=False) + "\n"
            )
            save_figure(self.scores_figure(), folder / PICTURE_FILE)
            for name, table in self._tables().items():
                write_csv(table, folder / _TABLE_FILES[name])
            also = [*options.get("verified", {}).values(), *decision_columns(self._setup, later)]
            stored = store_later(later, self._setup, folder, id=options.get("id"), also=also)
            write_scenario(self._setup, self._seed, folder, {"monitor": options | stored})

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return framed(self.html)


def monitor(
    scenario: Setup | pd.DataFrame | str | Path | None = None,
    *,
    later: LaterSource | None = None,
    id: Any = None,
    verified: Mapping[Any, Any] | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    **parameters: Any,
) -> Monitoring:
    """Test whether later applications show a response to the scenario's rule.

    Parameters
    ----------
    scenario : DataFrame, str or Path, optional
        A scenario file, a result folder or a preset; or a table, for which `label` must be given too.
        Its people are from before anyone could respond. A monitor's own folder is replayed.
    later : DataFrame, str or Path
        Later applications, with the columns that the rule reads. They need no label. A monitor's folder
        has its own copy.
    id : str, optional
        A column of the later table that names people. Only each person's first row is used.
    verified : mapping, optional
        For a feature, the later table's column with its true value, blank where it was not checked.
    seed : int, optional
        By default the scenario file's, or else 0.
    out : str or Path, optional
        A folder to write the report and the summary to.
    **parameters
        Any of the manual's parameters. Only those that settle the table and the rule matter here.

    Returns
    -------
    Monitoring
        With `alarm`, `cause`, `crossed`, `admitted_by_drift`, `verified` and more.

    Raises
    ------
    InputError
        If a parameter, either table or a verified column cannot be used.
    """
    opened = Scenario({})
    if names_a_scenario(scenario, parameters):
        opened = open_scenario(scenario)  # type: ignore[arg-type]
        setup = prepare(opened, parameters)
    else:
        setup = (prepare if isinstance(scenario, Setup) else prepare_subject)(scenario, parameters)
    stored = opened.options("monitor", ("id", "verified", *LATER_OPTIONS))
    id = stored.get("id") if id is None else id
    verified = stored.get("verified") if verified is None else verified
    if not isinstance(verified, Mapping | None):
        raise InputError(f"verified must be like {{'income': 'checked_income'}}, not {verified!r:.60}.")
    if setup.parameters.judges_by_group:
        raise InputError(
            "Monitoring needs one cutoff for everyone, and this scenario has one for each group."
        )
    seed = setup.chosen_seed(seed)
    if out is not None:
        check_result_folder(out, [*_FILES, *scenario_files(setup)])
    rule = first_rule(setup, seed)
    read = read_later(
        stored_later(opened.folder, stored) if later is None else later, setup, rule, id=id, pair=False
    )
    found = Baseline(setup, rule, seed).compare(read, verified)
    options = {name: value for name, value in (("id", id), ("verified", verified)) if value not in (None, {})}
    result = Monitoring(
        alarm=found.alarm,
        cause=found.cause,
        p_value=math.nan if found.obstacle else found.response.p_value,
        crossed=UNKNOWN if found.obstacle else found.response.crossed,
        admitted_by_drift=found.drift.admitted,
        liar_share=found.verified.liar_share,
        psi=found.response.scores.psi,
        fields=found.fields,
        groups=found.groups,
        drift=found.drift.fields,
        verified=found.verified.table,
        notes=found.notes,
        _comparison=found,
        _setup=setup,
        _seed=seed,
        _options=options,
    )
    if out is not None:
        result.save(out)
    return result


def _for_json(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, dict):
        return {key: _for_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_for_json(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
