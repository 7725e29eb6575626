"""`gameable.exposure`, its result and its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch.exposure import words
from gameable.batch.exposure.declined import Declined
from gameable.batch.exposure.fields import FieldLies, field_lies, open_doors, same_field
from gameable.batch.exposure.search import LieSearch, Reports
from gameable.batch.sweep.workers import Progress
from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.exposure.reach import LARGEST, ROUNDING
from gameable.core.moves.switches import AS_IS
from gameable.core.privacy import withheld
from gameable.data.folders import check_result_folder, result_folder, write_csv, write_summary
from gameable.data.tables.columns import find_column, several
from gameable.data.tables.labels import NO_LABEL
from gameable.model.saving import scenario_files, write_people, write_scenario
from gameable.model.scenario import Setup, open_subject, prepare
from gameable.views.style import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


SIZES = (0.0, 0.05, 0.1, 0.2, 0.5, 1.0)
_FILES = ("exposure.csv", "fields.csv", "doors.csv", "people.parquet", "exposure.png", "summary.txt")


@dataclass(frozen=True, eq=False, repr=False)
class Exposure:
    """The result of `exposure`. Print it to read the answer.

    Attributes
    ----------
    seed : int
        The seed that replays it.
    verified : tuple
        The fields that were taken to be verified, so that nobody can fake them.
    """

    setup: Setup
    seed: int
    verified: tuple[Any, ...]
    declined: Declined
    lies: tuple[Reports, Reports]  # without a switch, and with at most one
    by_field: Mapping[Any, FieldLies]
    by_door: Mapping[tuple[Any, str], Column]

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row per declined applicant, with the `size` of their smallest lie and what they would report.

        `reported_<feature>` is the lie in numbers alone, or where there is none the lie with a switch.
        """
        (numbers, switched), declined = self.lies, self.declined
        switch = np.full(len(declined), None)
        for told, each in zip(switched.switches.T, declined.cases.source.schema.space.switches, strict=True):
            switch[told != AS_IS] = each.names[0]
        in_numbers = np.isfinite(numbers.size)[:, None]
        shown = switched._replace(
            values=np.where(in_numbers, numbers.values, switched.values),
            switches=np.where(in_numbers, AS_IS, switched.switches),
        )
        columns = {
            "person": declined.person,
            "size": numbers.size,
            "size_at_least": numbers.at_least,
            "size_with_switch": switched.size,
            "size_with_switch_at_least": switched.at_least,
            "switch": switch,
            **({} if declined.weight is None else {"weight": declined.weight}),
        }
        real, reported = declined.cases.frame(), shown.cases(declined.cases).frame()
        return pd.concat(
            [pd.DataFrame(columns), real.add_prefix("real_"), reported.add_prefix("reported_")], axis=1
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per `size` and number of `switches`: the `admitted`, `admitted_at_most` and the `loss`."""
        return pd.DataFrame([self.at(size, switches) for size in SIZES for switches in (0, 1)])

    @cached_property
    def fields(self) -> pd.DataFrame:
        """A row per fakeable input, at `lie_size` with one switch. See `fields_at`."""
        return self.fields_at()

    @cached_property
    def doors(self) -> pd.DataFrame:
        """A row per `feature` and kind of `switch` by which some are `admitted` with every number true."""
        rows = [(*door, self.declined.count(admitted)) for door, admitted in self.by_door.items()]
        doors = pd.DataFrame(rows, columns=["feature", "switch", "admitted"])
        return doors.sort_values("admitted", ascending=False, kind="stable", ignore_index=True)

    @property
    def proved(self) -> bool:
        """Whether the count at `lie_size` with one switch is exact. If not, at least so many get in."""
        headline = self.at()
        return headline["admitted"] == headline["admitted_at_most"]

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided in reading the table, and what the figures leave out."""
        return (*words.cautions(self), *self.setup.notes)

    def admitted(self, size: float | None = None, switches: int = 1) -> Column:
        """Which rows of `people` get in.

        Parameters
        ----------
        size : float, optional
            The largest lie, from 0 to 1; by default `lie_size`.
        switches : {0, 1}, default 1
            Whether one false category, flag or blank is allowed too.

        Returns
        -------
        ndarray of bool
        """
        if switches not in (0, 1):
            raise InputError(f"switches must be 0 or 1, not {switches!r}.")
        return self.lies[switches].size <= self._size(size) + ROUNDING

    def at(
        self,
        size: float | None = None,
        switches: int = 1,
        *,
        liar_share: float = 1.0,
        liar_risk: float | None = None,
    ) -> dict[str, float]:
        """A row of `table` for any size, with no new search.

        Parameters
        ----------
        size : float, optional
            The largest lie, from 0 to 1; by default `lie_size`.
        switches : {0, 1}, default 1
            Whether one false category, flag or blank is allowed too.
        liar_share : float, default 1
            The share of the declined who would lie. It scales the loss, and not the counts.
        liar_risk : float, optional
            By default the scenario's.

        Returns
        -------
        dict
            With `size`, `switches`, `admitted`, `admitted_at_most` and `loss`.
        """
        if not (0 <= liar_share <= 1 and (liar_risk is None or 0 <= liar_risk < np.inf)):
            raise InputError("liar_share must be from 0 to 1, and liar_risk a number of 0 or more.")
        size, declined, admitted = self._size(size), self.declined, self.admitted(size, switches)
        return {
            "size": size,
            "switches": switches,
            "admitted": declined.count(admitted),
            "admitted_at_most": declined.count(self.lies[switches].at_least <= size + ROUNDING),
            "loss": liar_share * declined.loss(admitted, liar_risk),
        }

    def fields_at(self, liar_risk: float | None = None) -> pd.DataFrame:
        """The table `fields` for any risk of liars, with no new search.

        Parameters
        ----------
        liar_risk : float, optional
            By default the scenario's.

        Returns
        -------
        pandas.DataFrame
            With `feature`, `alone`, `if_verified`, `loss_if_verified`, `break_even_share` and `proved`. The
            field whose verification keeps out most comes first.
        """
        declined, admitted, rows = self.declined, self.admitted(), []
        loss, space = declined.loss(admitted, liar_risk), self.setup.source.schema.space
        for name, each in self.by_field.items():
            left = declined.loss(each.if_verified, liar_risk)
            price = sum(space.features[column].check_cost for column in same_field(name, space))
            # Nobody is deterred, so the liars' files are checked too.
            saved = space.features[name].catch_rate * (loss - left) - price * declined.count(admitted)
            share = np.inf if saved <= 0 else price * declined.accepted / saved
            alone, if_verified = declined.count(each.alone), declined.count(each.if_verified)
            rows.append((name, alone, if_verified, left, share, each.proved))
        columns = ["feature", "alone", "if_verified", "loss_if_verified", "break_even_share", "proved"]
        fields = pd.DataFrame(rows, columns=columns)
        return fields.sort_values("if_verified", kind="stable", ignore_index=True)

    def need_only(self, switch: str) -> float:
        """How many get in by one kind of switch in any field, with every number true.

        Parameters
        ----------
        switch : {"fill a blank", "leave blank", "give another value"}

        Returns
        -------
        float
        """
        doors = [admitted for (_, kind), admitted in self.by_door.items() if kind == switch]
        return self.declined.count(np.any(doors, axis=0))

    def lie_of(self, person: int, switches: int = 1) -> str:
        """One declined applicant's smallest lie, in words.

        Parameters
        ----------
        person : int
            A value of `people.person`.
        switches : {0, 1}, default 1
            Whether one false category, flag or blank is allowed too.

        Returns
        -------
        str
        """
        if not (rows := np.flatnonzero(self.declined.person == person)).size:
            raise InputError(f"Person {person!r} is not among the declined. See `people.person`.")
        lie = self.lies[bool(switches)].take(rows)
        return words.lie(person, self.declined.cases.take(rows), self.declined.base[rows], lie)

    def verifying(self, fields: Any, *, progress: Progress | None = None) -> "Exposure":
        """Search again, with some fields verified.

        Parameters
        ----------
        fields : str or list of str
            The inputs that nobody can fake. They take the place of `verified`.
        progress : callable, optional
            Called with the work done and the work in all.

        Returns
        -------
        Exposure
        """
        return exposure_of(self.setup, self.seed, self.declined, fields, progress)

    def figure(self) -> "Figure":
        """Draw how many get in by the size of the lie, and through which fields.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from gameable.batch.exposure.plots import exposure_figure

        return exposure_figure(self)

    def save(self, out: str | Path) -> None:
        """Write the tables, the picture and a scenario file that gives them again.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        with result_folder(out) as folder:
            for name, table in shown_tables(self).items():
                write_csv(table, folder / f"{name}.csv")
            write_people(self.people, self.setup, folder / "people.parquet")
            section = {"exposure": {"verified": [str(name) for name in self.verified]}}
            write_scenario(self.setup, self.seed, folder, section)
            save_figure(self.figure(), folder / "exposure.png")
            write_summary(folder, repr(self), self.notes, words.assumptions(self))

    def _size(self, size: float | None) -> float:
        if size is not None and not 0 <= size <= LARGEST:
            raise InputError(f"A lie's size must be from 0 to 1, not {size!r}. Larger ones are not searched.")
        return self.setup.parameters.lie_size if size is None else size

    def __repr__(self) -> str:
        return "\n".join(words.findings(self))


def shown_tables(found: Exposure) -> dict[str, pd.DataFrame]:
    """The tables for files, without any loss on so few of a user's rows that it tells their outcomes."""
    table, fields = found.table, found.fields
    if found.setup.source.table is not None:
        rows = [found.admitted(each.size, each.switches).sum() for each in table.itertuples()]
        left = np.array([found.by_field[name].if_verified.sum() for name in fields.feature])
        table, fields = withheld(table, rows, ["loss"]), withheld(fields, left, ["loss_if_verified"])
        fields = withheld(fields, found.admitted().sum() - left, ["loss_if_verified", "break_even_share"])
    return {"exposure": table, "fields": fields, "doors": found.doors}


def exposure(
    scenario: str | Path | pd.DataFrame | None = None,
    *,
    verified: Any = None,
    seed: int | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Exposure:
    """Find the smallest lie that gets each declined applicant in. It assumes no costs and no behaviour.

    Parameters
    ----------
    scenario : str, Path or DataFrame, optional
        A table of applicants; or a preset's name, a scenario file or a result folder.
    verified : str or list of str, optional
        Inputs that are taken to be verified, so that nobody can fake them.
    seed : int, optional
        By default the scenario file's, or else 0.
    out : str or Path, optional
        A folder to write the results to.
    progress : callable, optional
        Called with the work done and the work in all.
    **parameters
        Any of the manual's parameters, as for `run`. With a fitted rule no `label` is needed.

    Returns
    -------
    Exposure
        With the tables `people`, `table`, `fields` and `doors`.

    Raises
    ------
    InputError
        If a parameter or a file cannot be used.

    Examples
    --------
    >>> found = exposure("transparency", lie_size=0.1)
    >>> found.proved
    True
    """
    opened = open_subject(scenario, parameters)
    given = opened.settings | parameters
    if given.get("label") is None and given.get("data") is not None:
        parameters["label"] = NO_LABEL
    setup = prepare(opened, parameters)
    seed = setup.chosen_seed(seed)
    check_result_folder(out, [*_FILES, *scenario_files(setup)])
    verified = opened.options("exposure", verified=verified).get("verified")
    found = find_exposure(setup, seed, verified, progress)
    if out is not None:
        found.save(out)
    return found


def find_exposure(
    setup: Setup, seed: int, verified: Any = None, progress: Progress | None = None
) -> Exposure:
    """`exposure` for a scenario that is ready to run."""
    return exposure_of(setup, seed, Declined.in_scenario(setup, seed), verified, progress)


def exposure_of(
    setup: Setup, seed: int, declined: Declined, verified: Any, progress: Progress | None
) -> Exposure:
    space = setup.source.schema.space
    named = (find_column(space.features, name, "verified") for name in several(verified))
    closed = tuple(dict.fromkeys(column for name in named for column in same_field(name, space)))
    if derived := next((name for name in closed if space.features[name].formula), None):
        raise InputError(f"{derived!r} follows its formula, so verify the columns that the formula reads.")
    fields = [name for name in space.fakeable_inputs if name not in closed]
    search = LieSearch.starting(declined.rule, declined.cases, declined.base, fields)
    steps, done = len(search.parts()) + len(fields), count()

    def advance() -> None:
        if progress:
            progress(next(done), steps)

    advance()
    numbers, best = search.smallest(advance)
    doors, by_field = open_doors(search, best), field_lies(search, best, setup.parameters.lie_size, advance)
    return Exposure(setup, seed, closed, declined, (numbers, best), by_field, doors)
