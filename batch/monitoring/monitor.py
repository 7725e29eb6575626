"""`gameable.monitor`: whether a later table shows that people are responding to the rule."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gameable.batch.intervals import Estimate
from gameable.batch.later import Later, first_rule, read_later
from gameable.batch.monitoring import report
from gameable.batch.monitoring.breakdown import field_table, group_codes, group_table
from gameable.batch.monitoring.crossing import UNKNOWN, find_crossing
from gameable.batch.monitoring.report import Comparison
from gameable.batch.monitoring.scores import Scored, earlier_scored, scored
from gameable.batch.monitoring.step import LEVEL, Leads, Step, find_step
from gameable.core.arrays import Column
from gameable.core.errors import counted
from gameable.core.rules.rule import Rule
from gameable.data.folders import check_result_folder, result_folder, write_atomically, write_csv
from gameable.data.tables.applicants import group_column
from gameable.data.tables.columns import plain, quoted_list
from gameable.model.scenario import Setup, prepare, prepare_subject
from gameable.views.style import save_figure
from gameable.views.text import framed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_FILE, SUMMARY_FILE, PICTURE_FILE = "monitor.html", "monitor.json", "monitor_scores.png"
_FIELDS_FILE, _GROUPS_FILE = "monitor_fields.csv", "monitor_groups.csv"
MONITOR_FILES = (REPORT_FILE, SUMMARY_FILE, PICTURE_FILE, _FIELDS_FILE, _GROUPS_FILE)
SUMMARY_FORMAT = 1

_STEP_DOWN = -3.0  # standard errors


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """The result of `monitor`. Print it to read the findings.

    Attributes
    ----------
    alarm : bool or None
        Whether the later scores step up or bunch at the cutoff, at the 5% level. None if the tables
        cannot say.
    p_value : float
        At most this often would smooth drift give so clear a sign. NaN without a verdict.
    crossed : Estimate
        The people of the later table who crossed the cutoff: `value`, and a 95% interval from `low` to
        `high`. Without an alarm all but `high` are 0. NaN where it cannot be estimated.
    psi : float
        The score's population stability index, over the earlier table's deciles.
    fields : pandas.DataFrame
        How far those who crossed moved each input, on average and in its own units. Empty without an alarm.
    groups : pandas.DataFrame
        The test and the count within each group. Empty without groups.
    notes : tuple of str
        What was decided in reading the tables, and any caution.
    """

    alarm: bool | None
    p_value: float
    crossed: Estimate
    psi: float
    fields: pd.DataFrame
    groups: pd.DataFrame
    notes: tuple[str, ...]
    _comparison: Comparison = field(kw_only=True)

    @property
    def findings(self) -> list[str]:
        """The verdict, and then a sentence for each further finding."""
        return report.findings(self._comparison)

    @property
    def summary(self) -> dict[str, Any]:
        """What `monitor.json` holds: plain values, with None for whatever is unknown."""
        leads = self._comparison.leads
        summary = {
            "format": SUMMARY_FORMAT,
            "verdict": {True: "response", False: "no_sign", None: "undecided"}[self.alarm],
            "alarm": self.alarm,
            "p_value": self.p_value,
            "level": LEVEL,
            "crossed": self.crossed._asdict(),
            "psi": self.psi,
            "rows": {"earlier": len(leads.earlier), "later": len(leads.later)},
            "fields": self.fields.to_dict("records"),
            "groups": self.groups.to_dict("records"),
            "findings": self.findings,
            "notes": list(self.notes),
        }
        return _for_json(summary)

    @property
    def html(self) -> str:
        """The report, as one page that needs no other file."""
        return report.page(self._comparison, self.notes)

    def scores_figure(self) -> "Figure":
        """Draw both tables' scores around the cutoff.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return report.scores_figure(self._comparison)

    def save(self, out: str | Path) -> None:
        """Write the report, the JSON summary, the picture and the tables.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        with result_folder(out) as folder:
            write_atomically(folder / REPORT_FILE, self.html)
            write_atomically(
                folder / SUMMARY_FILE, json.dumps(self.summary, indent=2, allow_nan=False) + "\n"
            )
            save_figure(self.scores_figure(), folder / PICTURE_FILE)
            write_csv(self.fields, folder / _FIELDS_FILE)
            write_csv(self.groups, folder / _GROUPS_FILE)

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return framed(self.html)


def monitor(
    scenario: Setup | pd.DataFrame | str | Path | None = None,
    *,
    later: pd.DataFrame | str | Path,
    seed: int | None = None,
    out: str | Path | None = None,
    **parameters: Any,
) -> Monitoring:
    """Test whether later applications show a response to the scenario's rule.

    Parameters
    ----------
    scenario : DataFrame, str or Path, optional
        A scenario file, a result folder or a preset; or a table, for which `label` must be given too.
        Its people are from before anyone could respond.
    later : DataFrame, str or Path
        Later applications, with the columns that the rule reads. They need no label.
    seed : int, optional
        By default the scenario file's, or else 0.
    out : str or Path, optional
        A folder to write the report and the summary to.
    **parameters
        Any of the manual's parameters. Only those that settle the table and the rule matter here.

    Returns
    -------
    Monitoring
        With `alarm`, `p_value`, `crossed`, `psi`, and the tables `fields` and `groups`.

    Raises
    ------
    InputError
        If a parameter or either table cannot be used.
    """
    setup = (prepare if isinstance(scenario, Setup) else prepare_subject)(scenario, parameters)
    seed = setup.chosen_seed(seed)
    if out is not None:
        check_result_folder(out, MONITOR_FILES)
    rule = first_rule(setup, seed)
    read = read_later(later, setup, rule)
    result = compare(setup, rule, earlier_scored(setup, rule, seed), read)
    if out is not None:
        result.save(out)
    return result


def compare(setup: Setup, rule: Rule, earlier: Scored, read: Later) -> Monitoring:
    later = scored(read.people, rule)
    leads = Leads.of(earlier.leads, later.leads)
    step = find_step(leads)
    crossing = None if step.obstacle else find_crossing(leads)
    notes = [*setup.dataset.notes, *read.notes, *earlier.notes, *_cautions(setup, leads, step)]
    if crossing is None and not step.obstacle:
        notes.append("Drift cannot be fitted to these scores, so those who crossed are not counted.")
    fields = field_table(earlier, later, crossing if step.alarm else None)
    groups = group_table(earlier, later, _later_groups(setup, read, notes), crossing)
    crossed = UNKNOWN if crossing is None else crossing.crossed(alarm=bool(step.alarm))
    comparison = Comparison(leads, step, crossing, crossed, fields, groups)
    return Monitoring(
        step.alarm, step.p_value, crossed, leads.psi, fields, groups, tuple(notes), _comparison=comparison
    )


def _later_groups(setup: Setup, read: Later, notes: list[str]) -> Column | None:
    if not setup.source.groups:
        return None
    names = setup.group_columns or ("group",)
    if absent := [name for name in names if name not in read.frame.columns]:
        notes.append(f"The later table has no column {quoted_list(absent)}, so groups are not compared.")
        return None
    column = group_column(read.frame, names)
    assert column is not None
    name, codes = column.name, group_codes(column, setup.source.groups)
    if strangers := int((codes < 0).sum()):
        notes.append(
            f"Counted in no group: {counted(strangers, 'later row')} whose {name!r} is not in the scenario's "
            "table."
        )
    return codes


def _cautions(setup: Setup, leads: Leads, step: Step) -> list[str]:
    p, rough = setup.parameters, not step.obstacle and leads.roughness > 1
    steps_down = step.z < _STEP_DOWN and not step.alarm  # a bunch can pass for a step down
    cautions = {
        f"There is no verdict, because {step.obstacle}.": step.obstacle,
        "The later scores step down at the cutoff, which a response does not explain. Check that the rule "
        "and the way in which applications are recorded have stayed the same.": steps_down,
        "The tables differ unevenly away from the cutoff too, so a step must be larger to count.": rough,
        "With a `capacity`, the cutoff moves as people respond. Only the first one is tested.": p.capacity,
        "A `lottery` blurs the cutoff, so people may respond without making a step.": p.lottery,
    }
    return [sentence for sentence, applies in cautions.items() if applies]


def _for_json(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, dict):
        return {key: _for_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_for_json(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
