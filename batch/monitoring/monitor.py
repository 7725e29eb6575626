"""`gameable.monitor`: whether a later table shows that people are responding to the rule."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gameable.batch.intervals import UNKNOWN, Estimate
from gameable.batch.later import Later, first_rule, read_later
from gameable.batch.later.changes import BREAKING, rounded_alike
from gameable.batch.later.record import LATER_FILE, LaterSource, replayed, store_later
from gameable.batch.later.scored import Scored, earlier_people, input_column, scored
from gameable.batch.monitoring import report
from gameable.batch.monitoring.breakdown import field_table, group_table
from gameable.batch.monitoring.drift import find_drift
from gameable.batch.monitoring.findings import findings
from gameable.batch.monitoring.refits import scored_as_new
from gameable.batch.monitoring.response import Response, find_response
from gameable.batch.monitoring.scores import LEVEL, Z
from gameable.batch.monitoring.verdict import Cause, cautions, decision_columns, verdict
from gameable.batch.monitoring.verified import SUMMARY_FILE, read_verified
from gameable.core import counting
from gameable.core.arrays import Column
from gameable.core.errors import InputError, counted
from gameable.data.folders import check_result_folder, result_folder, write_atomically, write_csv
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup, open_subject, prepare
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
    # What the report and the folder need besides. These are not public.
    later: Later
    response: Response  # whatever the verdict makes of it
    obstacle: str | None  # why there is no verdict
    gained_by_drift: Estimate  # acceptances; negative if the fakeable inputs have become worse
    declined_share: float  # of the later applicants, on their true values
    rows: dict[str, int]  # of the earlier and the later table, that were compared at the cutoff
    accepted: list[float]  # the share of each table
    seed: int
    options: dict[str, Any]

    @property
    def findings(self) -> list[str]:
        """The verdict, and then a sentence for each further finding."""
        return findings(self)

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
        if not 0 < precision < 1:
            raise InputError(
                f"The precision must be a share between 0 and 1, such as 0.02, not {precision!r}."
            )
        # A share of a half needs the most files, so the nearest to it that the interval allows is taken.
        _, low, high = self.liar_share
        share = 0.5 if math.isnan(low) else min(max(0.5, low), high)
        declined = self.declined_share if self.declined_share > 0 else 1.0
        return math.ceil(Z**2 * share * (1 - share) / precision**2 / declined)

    @property
    def summary(self) -> dict[str, Any]:
        """What `monitor.json` holds: plain values, with None for whatever is unknown."""
        summary = {
            "format": SUMMARY_FORMAT,
            **self.later.record,
            "verdict": {True: "response", False: "no_sign", None: "undecided"}[self.alarm],
            "alarm": self.alarm,
            "cause": self.cause,
            "p_value": self.p_value,
            "level": LEVEL,
            "crossed": self.crossed._asdict(),
            "admitted_by_drift": self.admitted_by_drift._asdict(),
            "liar_share": self.liar_share._asdict(),
            "psi": self.psi,
            "rows": self.rows,
            "changes": [{"kind": each.kind, "column": each.column} for each in self.later.changes],
            **{name: table.to_dict("records") for name, table in self._tables().items()},
            "findings": self.findings,
            "notes": self.notes,
        }
        return json.loads(json.dumps(summary, default=str), parse_constant=lambda _: None)

    def _tables(self) -> dict[str, pd.DataFrame]:
        verified = self.verified.reset_index()
        return {"fields": self.fields, "groups": self.groups, "drift": self.drift, "verified": verified}

    @property
    def html(self) -> str:
        """The report, as one page that needs no other file."""
        return report.page(self)

    def scores_figure(self) -> "Figure":
        """Draw both tables' scores around the cutoff.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return report.scores_figure(self.response)

    def save(self, out: str | Path) -> None:
        """Write the report, the JSON summary, the picture, the tables, and what a replay needs.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        with result_folder(out) as folder:
            write_atomically(folder / REPORT_FILE, self.html)
            write_atomically(folder / SUMMARY_FILE, json.dumps(self.summary, indent=2) + "\n")
            save_figure(self.scores_figure(), folder / PICTURE_FILE)
            for name, table in self._tables().items():
                write_csv(table, folder / _TABLE_FILES[name])
            options = store_later(self.later, folder, self.options, decision_columns(self.later))
            write_scenario(self.later.setup, self.seed, folder, {"monitor": options})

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
    opened = scenario if isinstance(scenario, Setup) else open_subject(scenario, parameters)
    setup = prepare(opened, parameters)
    later, options = replayed(opened, "monitor", later, id=id, verified=verified)
    seed = setup.chosen_seed(seed)
    check_result_folder(out, [*_FILES, *scenario_files(setup)])
    read = read_later(later, setup, first_rule(setup, seed), pair=False, **options)
    result = _compared(read, seed, options)
    if out is not None:
        result.save(out)
    return result


def _compared(later: Later, seed: int, options: dict[str, Any]) -> Monitoring:
    setup, rule = later.setup, later.scored.rule
    notes, people = [*setup.dataset.notes, *later.notes], earlier_people(setup, seed)
    before = scored_as_new(people, rounded_alike(people, later.changes, "earlier"), setup, rule, seed, notes)
    rounded = rounded_alike(later.people, later.changes, "later")
    after = later.scored if rounded is later.people else scored(rounded, rule)
    verified, liar_share, declined_share = read_verified(later, notes)

    kept = _judged_by_score(after, later)
    old, new = before.only(_judged_by_score(before, later)), after.only(kept)
    response = find_response(old, new)
    obstacle, cause = verdict(later, response)
    comparable = not (obstacle and later.changed(*BREAKING, "accepted_only"))
    codes = _groups(later, notes)
    codes = codes[kept] if codes is not None and comparable else None
    gained, drift = find_drift(before, after, comparable=comparable)
    return Monitoring(
        alarm=None if obstacle else response.alarm,
        cause=cause,
        p_value=math.nan if obstacle else response.p_value,
        crossed=UNKNOWN if obstacle else response.crossed,
        admitted_by_drift=gained.within(0.0),
        liar_share=liar_share,
        psi=response.scores.psi,
        fields=field_table(old, new, response.crossing if response.alarm and not obstacle else None),
        groups=group_table(old, new, codes, response, alarms_only=bool(obstacle)),
        drift=drift,
        verified=verified,
        notes=(*notes, *cautions(later, response, obstacle)),
        later=later,
        response=response,
        obstacle=obstacle,
        gained_by_drift=gained,
        declined_share=declined_share,
        rows={"earlier": len(old), "later": len(new)},
        accepted=[counting.mean(each.accepted, each.weight).item() for each in (before, after)],
        seed=seed,
        options=options,
    )


def _judged_by_score(rows: Scored, later: Later) -> Column:
    """Not those whom a knock-out declines, nor blanks and codes that one table has more of."""
    kept = ~rows.knocked_out & (rows.weight > 0)
    for change in later.changed("blanks", "code"):
        column = input_column(rows.people, change.column)
        kept &= (column.notna() if change.kind == "blanks" else column != change.value).to_numpy()
    return kept


def _groups(later: Later, notes: list[str]) -> Column | None:
    if not later.setup.source.groups:
        return None
    try:
        codes = later.groups()
    except InputError as absent:
        notes.append(str(absent))
        return None
    if strangers := int((codes < 0).sum()):
        names = " / ".join(map(repr, later.setup.group_columns or ["group"]))
        rows = counted(strangers, "later row")
        notes.append(f"Counted in no group: {rows} whose {names} is not in the scenario's table.")
    return codes
