"""A sample of files whose true values were checked: who misstates, by how much, and how often it decides."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch import intervals
from gameable.batch.intervals import UNKNOWN, Estimate
from gameable.batch.later import Later
from gameable.batch.later.scored import Scored, input_column, scored, with_values
from gameable.batch.monitoring.arrivals import score_effects
from gameable.batch.monitoring.scores import Z
from gameable.core import counting
from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.rules.applications import applying
from gameable.data.files import read_bytes, user_path

if TYPE_CHECKING:
    from gameable.batch.monitoring.monitor import Monitoring

SUMMARY_FILE = "monitor.json"
_SHARES = [name + end for name in ("misstated", "typical_size", "decisive") for end in ("", "_low", "_high")]
_COLUMNS = ["checked", *_SHARES, "against"]

_TOLERANCE = 0.01  # of the true value
_FEWEST_IN_RANGE = 5  # files
_UNEVEN = 8.0  # the gain in log likelihood at which two ranges of scores were checked at different rates


def measured_liar_share(monitoring: "Monitoring | str | Path") -> Estimate:
    """The share of the truly declined who misstate, from a monitor's result or its folder."""
    if isinstance(monitoring, str | Path):
        file = user_path(monitoring) / SUMMARY_FILE
        content = read_bytes(file, 100_000_000)
        try:
            stored = json.loads(content).get("liar_share") or {}
            share = Estimate(*np.array([stored.get(end) for end in Estimate._fields], float).tolist())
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


def read_verified(later: Later, notes: list[str]) -> tuple[pd.DataFrame, Estimate, float]:
    """A row for each verified input; the share of liars among the truly declined; and the share of those."""
    stated, rows = later.scored, {}
    lying = np.zeros(len(stated), dtype=bool)
    known = [each.notna().to_numpy() & (stated.weight > 0) for each in later.truths.values()]
    for (name, truth), checked in zip(later.truths.items(), known, strict=True):
        weight = _weights(checked, stated, f"verified column {truth.name!r}", notes)
        told, true = stated.only(checked), _on_true_values(later, [name], checked)
        size = _misstatements(name, told, true, score_effects(stated, [name]))
        lying[checked] |= size > _TOLERANCE
        numeric = name in later.setup.source.schema.names
        typical = _median(size, weight * (size > _TOLERANCE)) if numeric else UNKNOWN
        misstated, against = _share(size > _TOLERANCE, weight), _share(size < -_TOLERANCE, weight)
        decisive = _share(told.accepted & ~true.accepted, weight)
        rows[name] = int(checked.sum()), *misstated, *typical, *decisive, against.value
    table = pd.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS).rename_axis("feature")
    if not rows:
        return table, UNKNOWN, _share(~stated.accepted, stated.weight).value
    # A file counts for the liars only if all was checked, unless few files were.
    checked = np.logical_and.reduce(known)
    if 2 * checked.sum() < min(each.sum() for each in known):
        checked = np.logical_or.reduce(known)
        notes.append("Few files had every verified field checked, so the share of liars may be too low.")
    weight = _weights(checked, stated, "verified columns", [])
    declined = ~_on_true_values(later, later.truths, checked).accepted
    return table, _share(lying[checked], weight * declined), _share(declined, weight).value


def _on_true_values(later: Later, names: Iterable[Any], rows: Column) -> Scored:
    frame, rule = later.frame[rows].copy(), later.scored.rule
    for name in names:
        true = later.truths[name][rows]
        frame[name] = true.where(true.notna(), frame[name]).infer_objects()
    try:
        people = applying(frame, later.setup.source, rule)
        stated = later.people.arrivals.values[:, rows]
        return scored(with_values(people, people.arrivals.values, stated), rule)
    except InputError as error:
        raise InputError(f"The verified values cannot be scored. {error}") from None


def _misstatements(name: Any, told: Scored, true: Scored, effects: Column) -> Column:
    """As shares of the true value, positive in the applicant's favour. A false category or blank is 1."""
    gain = np.sign(told.score - true.score) * ~np.isclose(told.score, true.score)
    gain = np.where(told.knocked_out != true.knocked_out, np.where(true.knocked_out, 1, -1), gain)
    names = told.people.source.schema.names
    if name not in names:
        return gain
    stated, real = (input_column(each.people, name).to_numpy() for each in (told, true))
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
        who = "declined " if score[own].max() < 0 else "accepted " if score[own].min() >= 0 else ""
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
    half = Z / 2 * math.sqrt(weight @ weight) / weight.sum() + 0.5 / len(values)
    shares = np.clip([0.5, 0.5 - half, 0.5 + half], 0, 1)
    median = Estimate(*counting.quantile(values, shares, weight / weight.mean()).tolist())
    return median if len(values) > 5 else UNKNOWN._replace(value=median.value)
