"""What a calibration found, what it could not find, and its files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.attribution import attributed
from gameable.batch.calibration.comparison import Comparison, Pair
from gameable.batch.calibration.draws import Draws, fingerprint, held_fixed, records
from gameable.batch.calibration.inference import LEVEL, SIMULATIONS
from gameable.batch.calibration.plots import draws_figure, fit_figure
from gameable.batch.calibration.ranges import COSTS, can_fake_and_improve, usual_names
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.study import Study
from gameable.batch.later.record import store_later
from gameable.core.arrays import Matrix
from gameable.core.errors import InputError
from gameable.core.streams import derived_seed
from gameable.data.folders import result_folder, write_csv, write_summary
from gameable.data.scenarios import SCENARIO_FILE
from gameable.model.saving import write_scenario
from gameable.model.scenario import Setup
from gameable.views.style import save_figure
from gameable.views.text import listed, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The scenario as it was given. The estimates in scenario.toml could change its rule or its units.
REPLAY_FILE = "calibrate.toml"
FILES = REPLAY_FILE, "estimates.csv", "fit.png", "draws.png", "summary.txt"

_QUANTILES = (0.5, 0.05, 0.95)
_WIDEST = 0.45  # of the range: half of what a 90% interval spans without any data
_EDGE = 0.06
_REPLICAS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The result of `calibrate`. Print it for the finding in words.

    Attributes
    ----------
    estimates : pandas.DataFrame
        Indexed by parameter: the median `value`, the 90% interval from `low` to `high`, whether the table
        `identified` it, whether it is `at_edge` of its range, and that range, `range_low` to `range_high`.
    draws : pandas.DataFrame
        Settings that are equally likely given the table: a row per draw, with keywords for `run`.
    fits : bool
        False if no setting in the ranges explains the table. The estimates then measure nothing.
    moved : bool
        False if ordinary drift alone explains the table. Nothing is then identified.
    drift : pandas.Series
        Each compared feature's mean change that was taken for drift and no response, in its own units.
    p_value : float
        The share of the model's own tables that fit as badly as this one. Below 0.01, `fits` is false.
    findings : tuple of str
        Whether the table is explained, and what it leaves open.
    notes : tuple of str
        What was decided in reading the tables, and any caution.
    simulations : int
        How many settings were tried.
    seed : int
        The seed that gives these draws again.
    """

    estimates: pd.DataFrame
    draws: pd.DataFrame
    fits: bool
    moved: bool
    drift: pd.Series
    p_value: float
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    simulations: int
    seed: int
    _study: Study
    _replicas: list[Pair]

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings that shape a response and were held constant. The draws are valid only with these."""
        return held_fixed(self._study.setup, self.draws.columns)

    @property
    def evidence(self) -> Draws:
        """What `calibration=` takes from this result. It holds no row of either table."""
        return Draws(
            self.draws,
            tuple(self.estimates.index[self.estimates["identified"]]),
            fits=self.fits,
            moved=self.moved,
            fixed=self.fixed,
            made_on=fingerprint(self._study.setup),
            fitted=True,
            **self._study.later.record,
        )

    def fit_figure(self) -> "Figure":
        """Draw the later table beside simulations from the draws, or of drift alone if nobody moved.

        Returns
        -------
        matplotlib.figure.Figure
        """
        title = "The later table and the calibrated model"
        if not (self.moved and self.fits):
            title = f"{'No setting' if self.moved else 'Drift alone'} explains the later table"
        return fit_figure(self._study.comparison, self._replicas, title)

    def draws_figure(self) -> "Figure":
        """Draw each parameter's draws within its range.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return draws_figure(self.draws, self.estimates, self._study.ranges)

    def save(self, out: str | Path) -> None:
        """Write the estimates, the draws, the pictures, and what it takes to calibrate again.

        Parameters
        ----------
        out : str or Path
            The result folder.
        """
        study = self._study
        names = "p_value", "findings", "notes", "simulations", "seed"
        verdict = {name: getattr(self, name) for name in names}
        drift = {str(name): each for name, each in self.drift.items()}
        with result_folder(out) as folder:
            self.evidence.write(folder, **verdict, drift=drift, estimates=self.estimates.to_dict("index"))
            write_csv(self.estimates.reset_index(), folder / "estimates.csv")
            save_figure(self.fit_figure(), folder / "fit.png")
            save_figure(self.draws_figure(), folder / "draws.png")
            write_summary(folder, repr(self), self.notes)
            options = {**study.options, "fit": {each.name: [each.low, each.high] for each in study.ranges}}
            options = store_later(study.later, folder, options, [study.options.get("outcomes")])
            write_scenario(study.setup, self.seed, folder, {"calibrate": options})
            (folder / SCENARIO_FILE).rename(folder / REPLAY_FILE)
            if self.fits and self.moved:
                write_scenario(study.setup.varied(self.estimates["value"].to_dict()), self.seed, folder)

    def __repr__(self) -> str:
        lines = [
            f"{name}: {number(row['value'])} (90%: {number(row['low'])} to {number(row['high'])})"
            + ("" if row["identified"] else ", not identified")
            for name, row in self.estimates.iterrows()
        ]
        return "\n".join([*lines, "", *self.findings] if self.fits and self.moved else self.findings)


def calibrated(study: Study, simulator: Simulator) -> Calibration:
    setup, comparison, later = study.setup, study.comparison, study.later
    observed, moved = comparison.figures(comparison.observed), study.anybody_moved()
    regression = study.regression(study.options["simulations"], simulator)
    if moved:
        regression = study.closest(regression, observed, simulator)
    random = np.random.default_rng(derived_seed(study.seed, "order"))  # so that the first few are a sample
    places, p_value = random.permutation(regression.draws(observed)), regression.p_value(observed)
    draws, fits = study.settings(places), p_value >= LEVEL
    estimates, open_points, at_edges = _estimates(study, places)
    estimates["identified"] &= fits and moved
    seeds = [derived_seed(study.seed, f"replica {each}") for each in range(_REPLICAS)]
    replicas = still = [comparison.simulated(None, seed) for seed in seeds]
    if moved:
        replicas = list(map(comparison.simulated, records(draws.head(_REPLICAS)), seeds))
    drift, on_drift = attributed(comparison, replicas, still)
    if not moved:
        findings = [
            "Nobody moved, as far as the later table shows: ordinary drift alone explains it, though a "
            "small response could hide in that. It identifies nothing, and is no evidence for an audit.",
            on_drift,
        ]
    elif fits:
        findings = [f"The model can explain the later table (p = {p_value:.2g}).", on_drift]
        findings += [*open_points, *at_edges, *_limits(study)]
        if not estimates["identified"].any():
            findings.append("As nothing is identified, this calibration is no evidence for an audit.")
    else:
        findings = [
            f"No setting in these ranges explains the later table (p = {p_value:.2g}): above all, the "
            f"simulations miss {_missed(comparison, replicas)}. Do not use the estimates.",
            _remedy(setup, list(draws)),
            *at_edges,
        ]
    changes = (each.sentence for each in later.changes if each.kind != "accepted_only")
    notes = (*changes, *setup.dataset.notes, *later.notes, *comparison.notes, later.sentence)
    verdict = fits, moved, drift, p_value, tuple(findings), notes
    return Calibration(estimates, draws, *verdict, simulator.done, study.seed, study, replicas)


def _estimates(study: Study, places: Matrix) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The table, the sentences on what it leaves open, and those on estimates at the edge of their range."""
    setup, ranges, rows, at_edges = study.setup, study.ranges, {}, []
    # Doubling the benefit and every cost changes nobody's choice.
    relative = [each.name for each in ranges if each.key in (*COSTS, "benefit")]
    relative = relative if "benefit" in relative and len(relative) > 1 else []
    wide, confused = [], _confused(study)
    for each, own in zip(ranges, places.T, strict=True):
        middle, low, high = quantiles = np.quantile(own, _QUANTILES)
        values = each.values(quantiles).tolist()
        narrow = values[1] == values[2] or high - low < _WIDEST
        near_an_end = min(middle, 1 - middle) < _EDGE or (narrow and min(low, 1 - high) < _EDGE / 4)
        at_edge = near_an_end and not each.whole
        end = each.low if middle < 0.5 else each.high
        cut_off = at_edge and _could_be(setup, each.name, end + (middle - 0.5) * 1e-6 * (abs(end) or 1))
        if at_edge:
            advice = "The truth may lie beyond: widen the range." if cut_off else "It can go no further."
            at_edges.append(f"{each.name} is at the edge of its range, {number(end)}. {advice}")
        if not narrow:
            wide.append(each.name)
        identified = bool(narrow and not cut_off and each.name not in (*relative, *confused))
        rows[each.name] = (*values, identified, bool(at_edge), each.low, each.high)
    columns = ["value", "low", "high", "identified", "at_edge", "range_low", "range_high"]
    estimates = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("parameter")
    open_points = list(_left_open(wide, relative, confused))
    if wide and (simulations := study.options["simulations"]) < SIMULATIONS:
        open_points.append(f"More than {simulations:,} simulations may narrow the draws.")
    return estimates, open_points, at_edges


def _confused(study: Study) -> list[str]:
    """Parameters that only the truth behind a report could tell apart, however narrow their draws."""
    space = study.setup.source.schema.space
    rivals = [each for each in study.ranges if each.key in (*COSTS, "honest_share")]
    unseen = not study.sees_truth and (space.fakeable & space.improvable).any()
    return [each.name for each in rivals] if unseen and len({each.key for each in rivals}) > 1 else []


def _could_be(setup: Setup, name: str, value: float) -> bool:
    try:
        setup.varied({name: value})
    except InputError:
        return False
    return True


def _left_open(wide: list[str], relative: list[str], confused: list[str]) -> Iterator[str]:
    if wide:
        yield (
            f"The table does not identify {listed(wide, 'or')}: the draws cover much of the range, so the "
            "value is mostly an assumption."
        )
    if confused:
        yield f"The table does not tell {listed(confused)} apart, as one can stand in for another."
    if relative:
        yield f"Only ratios of {listed(relative)} can be learned. Leave benefit out of the fit."


def _limits(study: Study) -> Iterator[str]:
    if all(can_fake_and_improve(study.setup)) and not study.sees_truth:
        yield (
            "Reports alone cannot tell faking from improving, so the split rests on the scenario. "
            "Give later outcomes or verified values to measure it."
        )
    if study.setup.parameters.rounds > 1:
        yield "The later table was taken to show one round of response, to the first rule."
    if study.setup.parameters.anticipates:
        yield "This scenario anticipates the response, so with the estimates it publishes another rule."


def _remedy(setup: Setup, fitted: list[str]) -> str:
    fixed = [name for name in usual_names(setup, sees_truth=False) if name not in fitted]
    if not fixed:
        return "Widen the ranges, fit other parameters, or look for another cause of the change."
    values = held_fixed(setup, fitted)
    held = listed(name if values.get(name) is None else f"{name} = {number(values[name])}" for name in fixed)
    return (
        f"The scenario's {held} stayed fixed. Add {' '.join(f'--fit {name}' for name in fixed)}, "
        "widen the ranges, or look for another cause of the change."
    )


def _missed(comparison: Comparison, replicas: list[Pair]) -> str:
    """The kind of figure on which the table is furthest from simulations at the best settings."""
    observed = comparison.summaries(*comparison.observed)
    simulated = [comparison.summaries(*pair) for pair in replicas]

    def misfit(kind: str) -> float:
        figures = np.array([each[kind] for each in simulated])
        return float(np.mean((observed[kind] - figures.mean(axis=0)) ** 2 / (1 + figures.var(axis=0))))

    return max((kind for kind, figures in observed.items() if figures.size), key=misfit)
