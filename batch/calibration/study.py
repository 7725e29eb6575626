"""A calibration that is ready to be simulated, and the search for settings that explain its table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.calibration.attribution import anybody_moved
from gameable.batch.calibration.draws import Draws
from gameable.batch.calibration.folder import Options
from gameable.batch.calibration.inference import LEVEL, SIMULATIONS, Box, Regression, spread_places
from gameable.batch.calibration.paired import Paired
from gameable.batch.calibration.ranges import Range, chosen_ranges
from gameable.batch.calibration.response import Published
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.tables import Comparison, Earlier
from gameable.batch.calibration.unpaired import Unpaired
from gameable.batch.later import Later, first_rule, read_later
from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.streams import derived_seed
from gameable.model.scenario import Setup

FEWEST_SIMULATIONS = 200
_CLOSER_LOOKS, _MOST_IN_A_LOOK = 2, 500
_PATTERNS = 24  # settings that show what a response would look like
_UNLIKE = 0.05  # a p-value, below which the networks guess from too few similar tables


class Inferred(NamedTuple):
    draws: pd.DataFrame
    places: Matrix  # the draws, each as a place from 0 to 1 in its range
    p_value: float
    moved: bool
    simulations: int


@dataclass(frozen=True, eq=False)
class Study:
    setup: Setup
    options: Options
    later: Later
    comparison: Comparison
    ranges: list[Range]
    seed: int

    def settings(self, places: Matrix) -> pd.DataFrame:
        return pd.DataFrame(
            {each.name: each.values(own) for each, own in zip(self.ranges, places.T, strict=True)}
        )

    def regression(self, count: int, simulator: Simulator, box: Box | None = None) -> Regression:
        """Each simulation has a seed of its own, so it does not matter where it is run."""
        seed = self.seed if box is None else derived_seed(self.seed, f"within {box}")
        places, box = spread_places(count, len(self.ranges), derived_seed(seed, "places")), box or Box()
        settings = self.settings(box.in_ranges(places)).to_dict("records")
        trials = [(each, derived_seed(seed, f"trial {place}")) for place, each in enumerate(settings)]
        summaries = simulator.summaries(self.comparison, trials)
        return Regression.fitted(box, places, summaries, derived_seed(seed, "regression"))

    def closest(self, regression: Regression, observed: Column, simulator: Simulator) -> Regression:
        """Simulates again around the draws while the table is unlike the simulations.

        Few simulations fall in a corner of the ranges, such as where everyone lands exactly on the line.
        The box suits the table by design, so its verdict replaces the first only if it is clear.
        """
        count = int(np.clip(len(regression.places) // 2, FEWEST_SIMULATIONS, _MOST_IN_A_LOOK))
        closer = regression
        for look in range(_CLOSER_LOOKS):
            p_value = closer.p_value(observed)
            if p_value >= _UNLIKE or (look and p_value < LEVEL):
                break
            closer = self.regression(count, simulator, Box.around(closer.draws(observed)))
        return closer if closer.p_value(observed) >= _UNLIKE else regression

    def anybody_moved(self) -> bool:
        places = spread_places(_PATTERNS, len(self.ranges), derived_seed(self.seed, "patterns"))
        return anybody_moved(self.comparison, Draws(self.settings(places)).first(_PATTERNS), self.seed)

    def inferred(self, simulator: Simulator) -> Inferred:
        observed = self.comparison.figures(self.comparison.observed)
        moved = self.anybody_moved()
        regression = self.regression(self.options.simulations or SIMULATIONS, simulator)
        if moved:
            regression = self.closest(regression, observed, simulator)
        random = np.random.default_rng(derived_seed(self.seed, "order"))  # so that the first few are a sample
        places = random.permutation(regression.draws(observed))
        return Inferred(self.settings(places), places, regression.p_value(observed), moved, simulator.done)


def planned_study(setup: Setup, options: Options, seed: int, settled: Iterable[str] = ()) -> Study:
    """Reads and checks the later table. What is `settled` is not fitted unasked."""
    if not isinstance(options.verified, Mapping | None):
        raise InputError(f"verified must be like {{'income': 'checked'}}, not {options.verified!r:.60}.")
    if setup.parameters.judges_by_group:
        raise InputError(
            "Calibration reads one threshold. Remove group_thresholds and any group's own threshold_shift."
        )
    published = Published(_with_every_row(setup), first_rule(setup, seed), seed)
    later = read_later(options.later, setup, published.rule, id=options.id)
    if broken := [each.sentence for each in later.changes if each.breaks_scores]:
        raise InputError(f"{' '.join(broken)} That is no response. Mend the column, and calibrate again.")
    earlier, verified = Earlier(published), options.verified or {}
    sees_truth = options.outcomes is not None or bool(verified)
    ranges = chosen_ranges(
        options.fit, published.setup, earlier.gaps, settled=set(settled), sees_truth=sees_truth
    )
    kind = Unpaired if options.id is None else Paired
    comparison = kind(earlier, later, [each.name for each in ranges], options.outcomes, verified)
    return Study(setup, options, later, comparison, ranges, seed)


def _with_every_row(setup: Setup) -> Setup:
    """A later table can be paired with any row, also where the scenario plays a sample."""
    source = setup.source
    if source.table is None or setup.parameters.n_people == source.size:
        return setup
    return setup.varied(
        {"n_people": source.size, "capacity": setup.parameters.with_people(source.size).capacity}
    )
