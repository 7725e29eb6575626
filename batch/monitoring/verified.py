"""A sample of files whose true values were checked: who misstates, by how much, and how often it decides."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gameable.batch import intervals
from gameable.batch.intervals import Estimate
from gameable.batch.later import Later
from gameable.batch.later.scored import Scored, scored
from gameable.batch.monitoring.arrivals import score_effects
from gameable.batch.monitoring.crossing import UNKNOWN
from gameable.batch.monitoring.scores import LEVEL
from gameable.core import counting
from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.people.frames import numeric_values
from gameable.core.people.population import People
from gameable.core.rules.applications import applying
from gameable.core.rules.rule import Rule
from gameable.data.files import read_bytes, user_path
from gameable.data.tables.columns import find_column, is_numeric, value_key
from gameable.model.scenario import Setup

if TYPE_CHECKING:
    from gameable.batch.monitoring.monitor import Monitoring

SUMMARY_FILE = "monitor.json"
VERIFIED_COLUMNS = [
    "checked",
    *(name + end for name in ("misstated", "typical_size", "decisive") for end in ("", "_low", "_high")),
    "against",
]

_TOLERANCE = 0.01  # of the true value
_FEWEST_FILES, _FEWEST_IN_RANGE = 20, 5
_UNEVEN = 8.0  # the gain in log likelihood at which two ranges of scores were checked at different rates
_Z = float(ndtri(1 - LEVEL / 2))


@dataclass(frozen=True, eq=False)
class Verified:
    table: pd.DataFrame
    liar_share: Estimate = UNKNOWN
    declined_share: float = math.nan  # of applicants, on their true values
    notes: tuple[str, ...] = ()

    def files_to_check(self, precision: float) -> int:
        """For the worst share that the interval allows, or with no sample for a half, which needs most."""
        if not 0 < precision < 1:
            raise InputError(
                f"The precision must be a share between 0 and 1, such as 0.02, not {precision!r}."
            )
        _, low, high = self.liar_share
        share = 0.5 if math.isnan(low) else min(max(0.5, low), high)
        return math.ceil(_Z**2 * share * (1 - share) / precision**2 / self.declined_share)


def measured_liar_share(monitoring: "Monitoring | str | Path") -> Estimate:
    """The share of the truly declined who misstate, from a monitor's result or its folder."""
    if isinstance(monitoring, str | Path):
        file = user_path(monitoring) / SUMMARY_FILE
        content = read_bytes(file, 100_000_000)
        try:
            stored = json.loads(content).get("liar_share") or {}
            share = Estimate(
                *(math.nan if stored.get(end) is None else float(stored[end]) for end in Estimate._fields)
            )
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{file} is damaged. Run `gameable monitor` again.") from None
    else:
        share = monitoring.liar_share
    if not 0 <= share.low <= share.value <= share.high <= 1:
        raise InputError(
            "That monitor measured no share of liars. Run it with --verified FEATURE=COLUMN (verified= in "
            "Python), on a sample that includes declined applicants."
        )
    return share


def read_verified(verified: Mapping[Any, Any] | None, later: Later, setup: Setup, rule: Rule) -> Verified:
    stated = later.scored
    if not verified:
        share = float(np.average(~stated.accepted, weights=stated.weight)) if stated.weight.any() else 0
        return Verified(
            pd.DataFrame(columns=VERIFIED_COLUMNS).rename_axis("feature"), declined_share=share or 1.0
        )
    truths = dict(_true_values(*pair, later, setup) for pair in verified.items())
    rows: dict[Any, dict[str, float]] = {}
    notes: list[str] = []
    lying = np.zeros(len(stated), dtype=bool)
    for name, truth in truths.items():
        checked = truth.notna().to_numpy() & (stated.weight > 0)
        weight = _weights(checked, stated, f"verified column {truth.name!r}", notes)
        told, true = stated.only(checked), _on_true_values({name: truth}, checked, later, setup, rule)
        size = _misstatements(name, told, true, score_effects(stated, rule, [name]))
        lying[checked] |= size > _TOLERANCE
        numeric = name in setup.source.schema.names
        rows[name] = {
            "checked": int(checked.sum()),
            **_share(size > _TOLERANCE, weight).columns("misstated"),
            **(_median(size, weight * (size > _TOLERANCE)) if numeric else UNKNOWN).columns("typical_size"),
            **_share(told.accepted & ~true.accepted, weight).columns("decisive"),
            "against": _share(size < -_TOLERANCE, weight).value,
        }
    # A file counts for the liars only if all was checked, unless few files were.
    known = np.array([each.notna() for each in truths.values()]) & (stated.weight > 0)
    checked = known.all(axis=0)
    if 2 * checked.sum() < known.sum(axis=1).min():
        checked = known.any(axis=0)
        notes.append("Few files had every verified field checked, so the share of liars may be too low.")
    weight = _weights(checked, stated, "verified columns", [])
    declined = ~_on_true_values(truths, checked, later, setup, rule).accepted
    table = pd.DataFrame.from_dict(rows, orient="index")[VERIFIED_COLUMNS].rename_axis("feature")
    liars = _share(lying[checked], weight * declined)
    return Verified(table, liars, float(np.average(declined, weights=weight)) or 1.0, tuple(notes))


def _true_values(feature: Any, column: Any, later: Later, setup: Setup) -> tuple[Any, pd.Series]:
    schema = setup.source.schema
    name = find_column(schema.features, feature, "verified feature's")
    truth = later.frame[find_column(later.frame.columns, column, "verified")]
    if truth.name == name:
        raise InputError(f"{name!r} cannot verify itself. Name the column that holds its true values.")
    later.table.require([truth.name])
    if (count := int(truth.notna().sum())) < _FEWEST_FILES:
        amount = f"has only {count} values" if count else "is empty"
        raise InputError(
            f"The verified column {truth.name!r} {amount}. At least {_FEWEST_FILES} files must be checked."
        )
    if name not in schema.names:
        spellings = {value_key(each): each for each in later.frame[name].dropna().unique()}
        return name, truth.astype(object).map(
            lambda each: spellings.get(value_key(each), each), na_action="ignore"
        )
    if not is_numeric(truth):
        raise InputError(
            f"The verified column {truth.name!r} must hold numbers, or blanks where none is known."
        )
    return name, pd.Series(
        numeric_values(truth.to_frame(name), {name: schema.features[name]})[:, 0], name=truth.name
    )


def _on_true_values(
    truths: Mapping[Any, pd.Series], rows: Column, later: Later, setup: Setup, rule: Rule
) -> Scored:
    told = later.frame[rows].reset_index(drop=True)
    frame = told.copy()
    for name, truth in truths.items():
        true = truth[rows].reset_index(drop=True)
        frame[name] = true.where(true.notna(), told[name]).infer_objects()
    try:
        people = applying(frame, setup.source, rule)
        schema, arrivals = people.source.schema, people.arrivals
        values = schema.space.reported(arrivals.values, later.people.arrivals.values[:, rows], arrivals.rows)
        followed = replace(arrivals, values=values, start=schema.coordinates(values))  # by their formulas
        return scored(People.arriving(people.source, followed), rule)
    except InputError as error:
        raise InputError(f"The verified values cannot be scored. {error}") from None


def _misstatements(name: Any, told: Scored, true: Scored, effects: Column) -> Column:
    """As shares of the true value, positive in the applicant's favour. A false category or blank is 1."""
    gain = np.sign(told.score - true.score) * ~np.isclose(told.score, true.score)
    gain = np.where(told.knocked_out != true.knocked_out, np.where(true.knocked_out, 1, -1), gain)
    names = told.people.source.schema.names
    if name not in names:
        return gain
    stated, real = told.column(name).to_numpy(), true.column(name).to_numpy()
    sizes = np.abs(np.r_[real, stated])
    least = np.quantile(sizes[sizes > 0], 0.25) if (sizes > 0).any() else 1.0
    off = (stated - real) / np.where(real == 0, least, np.abs(real))
    # Under a card or a tree a lie may earn nothing, so it goes by the direction that usually pays.
    usual = np.sign(effects[names.index(name)])
    signed = np.where((told.accepted & ~true.accepted) | (usual == 0), np.abs(off) * gain, off * usual)
    return np.where(np.isnan(off), gain, signed)


def _weights(checked: Column, stated: Scored, what: str, notes: list[str]) -> Column:
    """Those of the checked files, raised in the ranges of scores where fewer were checked."""
    from sklearn.tree import DecisionTreeClassifier

    score, weight = np.where(stated.knocked_out, min(stated.score.min(), 0) - 1, stated.score), stated.weight
    band = np.searchsorted(np.union1d(np.quantile(score, np.arange(1, 200) / 200), [0.0]), score, "right")
    bands = np.arange(band.max() + 1)
    counts = np.bincount(band + len(bands) * checked, minlength=2 * len(bands))
    tree = DecisionTreeClassifier(
        criterion="entropy",
        min_weight_fraction_leaf=0.02,
        min_impurity_decrease=_UNEVEN / math.log(2) / len(band),
        random_state=0,
    )
    tree.fit(np.tile(bands, 2)[:, None], np.repeat([0, 1], len(bands)), sample_weight=counts)
    ranges = np.unique(tree.apply(bands[:, None]), return_inverse=True)[1][band]
    files, sizes = np.bincount(ranges, checked), np.bincount(ranges)
    if len(files) == 1:
        return weight[checked]
    if files.min() < _FEWEST_IN_RANGE:
        own = ranges == files.argmin()
        who = "declined " * bool((score[own] < 0).all()) + "accepted " * bool((score[own] >= 0).all())
        raise InputError(
            f"The {what} is not a random sample: it is filled for {files.min():.0f} of the "
            f"{own.sum():,} {who}applications that score {stated.score[own].min():+.3g} to "
            f"{stated.score[own].max():+.3g} against the cutoff. "
            "Check files at random from all applications, the declined too."
        )
    rates = files / sizes
    notes.append(
        f"The {what} is filled for {rates.max():.0%} of one range of scores and {rates.min():.1%} of "
        "another, so the files were reweighted. That is right only if nothing but their score chose them."
    )
    return (weight * (np.bincount(ranges, weight) / np.bincount(ranges, weight * checked))[ranges])[checked]


def _share(hits: Column, weight: Column) -> Estimate:
    """Wilson's interval at the effective size, which is smaller still if the hits are the heavy files."""
    if not weight.any():
        return UNKNOWN
    rate, size = float(np.average(hits, weights=weight)), weight.sum() ** 2 / (weight @ weight)
    if 0 < rate < 1:
        size = min(size, rate * (1 - rate) * weight.sum() ** 2 / np.square(weight * (hits - rate)).sum())
    return Estimate(*map(float, intervals.share(rate * size, size)))


def _median(values: Column, weight: Column) -> Estimate:
    """With Woodruff's interval, which needs about six values."""
    values, weight = values[weight > 0], weight[weight > 0]
    if not len(values):
        return UNKNOWN
    half = _Z / 2 * math.sqrt(weight @ weight) / weight.sum() + 0.5 / len(values)
    middle, low, high = counting.quantile(
        values, np.clip([0.5, 0.5 - half, 0.5 + half], 0, 1), weight / weight.mean()
    )
    return (
        Estimate(float(middle), float(low), float(high))
        if len(values) > 5
        else UNKNOWN._replace(value=float(middle))
    )
