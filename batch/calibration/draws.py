"""A calibration as other commands use it: what to play, and whether that is evidence for their scenario."""

import hashlib
import json
import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.errors import IdleParameterWarning, InputError
from gameable.core.parameters import ABOUT, DEFAULTS
from gameable.core.validation import check_name
from gameable.data.files import user_path
from gameable.data.folders import write_atomically, write_csv
from gameable.data.tables.columns import is_numeric
from gameable.model.scenario import Setup
from gameable.views.text import listed

DRAWS_FILE, VERDICT_FILE = "draws.csv", "calibration.json"
Changes = Mapping[str, Any]  # parameters by name

# What the lender does that shapes a response. Its money and its threshold are not among them.
_CHECKS = "detection", "detection_scale", "enforce"
_POLICY = "feedback_noise", *_CHECKS, "explanation", "reasons", "peers", "lottery"
_BEHAVIOUR = tuple(name for name, about in ABOUT.items() if about.kind == "behaviour" and about.simulated)


@dataclass(frozen=True, eq=False)
class Draws:
    """Equally likely settings of behaviour. A bare `table` of them is an assumption, and measures nothing."""

    table: pd.DataFrame  # a row per draw, a column per parameter
    measured: tuple[str, ...] = ()  # the parameters that a later table identified
    fits: bool = True
    moved: bool = True  # false if drift alone explained the later table
    fixed: Changes = field(default_factory=dict)  # the draws are valid only with these values
    made_on: Mapping[str, str] = field(default_factory=dict)  # the earlier table's `fingerprint`
    later: Mapping[str, str | None] = field(default_factory=dict)  # its `name` and `sha256`
    date: str | None = None
    fitted: bool = False  # whether they come straight from `calibrate`
    objection: str | None = None  # why they are no evidence for the scenario that they were put `beside`

    @classmethod
    def read(cls, calibration: Any) -> "Draws":
        """From the result of `calibrate`, a folder or a DataFrame. Refuses one that explained nothing."""
        if isinstance(calibration, str | Path):
            draws = _stored(user_path(calibration))
        elif isinstance(calibration, pd.DataFrame):
            draws = cls(calibration)
        elif not isinstance(draws := getattr(calibration, "evidence", calibration), Draws):
            raise InputError(
                "The calibration must be the result of `calibrate`, its folder or a DataFrame of draws, not "
                f"a {type(calibration).__name__}."
            )
        if draws.moved and not draws.fits:
            raise InputError(
                "No setting explained the later table in this calibration, so its draws measure nothing. "
                "Calibrate again with wider ranges or other parameters, or go on without a calibration."
            )
        return replace(draws, table=_checked(draws.table))

    def beside(self, setup: Setup, given: Collection[str] = ()) -> tuple[Setup, Self]:
        """The scenario with what was held fixed, and these draws as evidence for it. Warns if they are none.

        A setting that the user has `given`, or that the scenario changes from its default, stays.
        """
        if self.is_empty:
            warnings.warn(self.sentence, stacklevel=3)
            return setup, self
        now, usual = held_fixed(setup, self.table.columns), DEFAULTS | setup.usual
        differing = [
            name for name, value in self.fixed.items() if now.get(name) != value and _has(setup, name)
        ]
        stated = [name for name in differing if name in given or now.get(name) != usual.get(name)]
        objection = self.objection
        for name in stated:
            difference = f"was fitted with {name} = {self.fixed[name]}, but here it is {now.get(name)}"
            warnings.warn(f"The calibration {difference}.", stacklevel=3)
            objection = objection if name in _POLICY else f"it {difference}"
        if self.made_on and not _same_table(self.made_on, fingerprint(setup)):
            objection = "it was made on another table"
        for name in self.table.columns.intersection(list(given)):
            sentence = f"{name} has no effect here: the calibration's draws take its place."
            warnings.warn(sentence, IdleParameterWarning, stacklevel=3)
        fixed = {name: value for name, value in self.fixed.items() if name not in stated}
        draws = replace(self, fixed=fixed, objection=objection)
        if objection:
            warnings.warn(draws.sentence, stacklevel=3)
        return setup.varied({name: fixed[name] for name in differing if name in fixed}), draws

    @property
    def is_empty(self) -> bool:
        """Whether a calibration identified nothing. An audit then keeps the scenario's own behaviour."""
        return self.fitted and not self.measured

    @property
    def is_evidence(self) -> bool:
        return bool(self.measured) and self.objection is None

    @property
    def shows_response(self) -> bool:
        """Whether this is evidence that people respond to the rule."""
        return self.is_evidence and self.moved

    @property
    def identified(self) -> dict[str, bool]:
        """Whether each parameter may be called measured."""
        return {name: self.is_evidence and name in self.measured for name in self.table.columns}

    @property
    def later_name(self) -> str:
        return self.later.get("name") or "the later table"

    @property
    def sentence(self) -> str:
        """What was measured, or why nothing was."""
        it = f"The calibration on {self.later_name}" + (f" ({self.date[:10]})" if self.date else "")
        if self.is_empty:
            found = "identified nothing" if self.moved else "found that nobody moved, and identified nothing"
            return f"{it} {found}, so it is no evidence of how people behave."
        if not self.measured:
            return "No later table identified the draws, so all behaviour is assumed."
        if self.objection:
            return f"{it} is no evidence here, as {self.objection}. Its draws are played as assumptions."
        return f"{it} measured {listed(self.measured)}; all other behaviour is assumed."

    @property
    def typical(self) -> dict[str, Any]:
        """Each parameter's median."""
        return {str(name): each.quantile(0.5, "nearest").item() for name, each in self.table.items()}

    @property
    def of_the_rule(self) -> list[str]:
        """The parameters that say which rule is published, or in what units it is shifted."""
        return [
            name
            for name in self.table.columns
            if ABOUT[name.partition(".")[0]].places_rule or name.endswith(".unit")
        ]

    def first(self, count: int) -> list[Changes]:
        """The draws for a search."""
        return records(self.table.head(count))

    def last(self, count: int) -> list[Changes]:
        """The draws that confirm a search's choice. Where there are enough, the search has not seen them."""
        return records(self.table.tail(count))

    def spread(self, count: int) -> list[Changes]:
        """A few draws to stand for all, at even quantiles of the direction in which they differ most."""
        count, ranks = min(count, len(self.table)), self.table.rank().to_numpy() - (len(self.table) + 1) / 2
        order = np.argsort(ranks @ np.linalg.svd(ranks, full_matrices=False).Vh[0], kind="stable")
        return records(self.table.iloc[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]])

    def write(self, folder: Path, **more: Any) -> None:
        """`more` goes into the verdict's file too."""
        verdict = {name: getattr(self, name) for name in _STORED}
        verdict["estimates"] = {name: {"identified": name in self.measured} for name in self.table.columns}
        write_csv(self.table, folder / DRAWS_FILE)
        write_atomically(folder / VERDICT_FILE, json.dumps(verdict | more, indent=1, allow_nan=False) + "\n")


_STORED = {
    "fits": bool,
    "moved": bool,
    "date": str | None,
    "later": dict,
    "made_on": dict,
    "fixed": dict,
    "objection": str | None,
}


def held_fixed(setup: Setup, fitted: Collection[str]) -> dict[str, Any]:
    """The plain settings that shape a response, apart from those that are fitted."""
    p = setup.parameters
    settings = {name: getattr(p, name) for name in (*_BEHAVIOUR, *_POLICY)}
    for group, own in (p.groups or {}).items():
        settings |= {f"groups.{group}.{name}": value for name, value in own.items()}
    for column, feature in setup.source.schema.features.items():
        stated = {key: getattr(feature, key) for key in ("unit", "fake_unit")}
        settings |= {f"features.{column}.{key}": value for key, value in stated.items() if value is not None}
    return {
        name: value
        for name, value in settings.items()
        if name not in (*fitted, "groups")
        and (isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)))
    }


def _has(setup: Setup, name: str) -> bool:
    """Whether the scenario has the group or the feature that a setting is of, if it is of one."""
    table, _, rest = name.partition(".")
    owners = setup.source.groups if table == "groups" else setup.source.schema.features
    return not rest or rest.rpartition(".")[0] in map(str, owners)


def fingerprint(setup: Setup) -> dict[str, str]:
    """A hash of each input's values. The rule, the money and the order of the rows are no part of it."""
    source = setup.source
    if source.frame is None:
        return {"preset": str(setup.parameters.preset)}
    return _hashes(source.frame[list(source.schema.features)])


def _hashes(table: pd.DataFrame) -> dict[str, str]:
    def digest(column: pd.Series) -> str:
        values = column.dropna() if is_numeric(column) else column.astype(object).value_counts()
        # Single precision, as a trip through a CSV file may change the last digit.
        return hashlib.sha256(np.sort(values.to_numpy(np.float32) + 0.0).tobytes()).hexdigest()[:16]

    return {str(name): digest(column) for name, column in table.items()}


def _same_table(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    """Another rule may read other columns of it, so those that both read are compared."""
    shared = one.keys() & other.keys()
    return bool(shared) and all(one[name] == other[name] for name in shared)


def _stored(folder: Path) -> Draws:
    try:
        verdict = json.loads((folder / VERDICT_FILE).read_bytes())
        measured = tuple(name for name, each in verdict["estimates"].items() if each["identified"] is True)
        stored = {name: verdict[name] for name in _STORED if name in verdict}
        if wrong := [name for name, value in stored.items() if not isinstance(value, _STORED[name])]:
            raise TypeError(wrong[0])
        tables = [file for name in ("test_data", "data") if (file := folder / f"{name}.parquet").is_file()]
        if "made_on" not in stored and tables:  # format 1 has no fingerprint, but keeps the table
            stored["made_on"] = _hashes(pd.read_parquet(tables[0]))
        table = pd.read_csv(folder / DRAWS_FILE, engine="pyarrow")  # exact in every version of pandas
        return Draws(table, measured, fitted="p_value" in verdict, **stored)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} holds no calibration: there is no {Path(error.filename).name} in it. Give the folder "
            "that `gameable calibrate` wrote."
        ) from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read the calibration in {folder}: {error!r:.200}. Calibrate again."
        ) from None


def _checked(draws: pd.DataFrame) -> pd.DataFrame:
    if draws.empty or draws.columns.has_duplicates:
        raise InputError("A calibration needs at least one draw, and one column for each parameter.")
    for name, column in draws.items():
        check_name(str(name).partition(".")[0])
        if column.dtype.kind not in "iuf" or not np.isfinite(column.to_numpy(float, na_value=np.nan)).all():
            raise InputError(f"The calibration's draws of {name} must all be finite numbers.")
    return draws.reset_index(drop=True)


def records(table: pd.DataFrame) -> list[Changes]:
    return [{str(name): value for name, value in row.items()} for row in table.to_dict("records")]
