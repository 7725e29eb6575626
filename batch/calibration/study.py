"""A calibration that is ready to be simulated, and the search for settings that explain its table."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.comparison import just_below, require_enough
from gameable.batch.calibration.draws import records
from gameable.batch.calibration.earlier import Earlier
from gameable.batch.calibration.inference import LEVEL, Box, Regression, likeness, misfits, spread_places
from gameable.batch.calibration.paired import Paired
from gameable.batch.calibration.ranges import chosen_ranges
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.unpaired import Unpaired
from gameable.batch.later import first_rule, read_later
from gameable.batch.later.changes import BREAKING
from gameable.batch.later.record import LaterSource
from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.streams import derived_seed
from gameable.model.scenario import Setup

FEWEST_SIMULATIONS = 200
_CLOSER_LOOKS, _MOST_IN_A_LOOK = 2, 500
_PATTERNS = 24  # settings that show what a response would look like
_WITHOUT_RESPONSE = 130  # simulations that show what is usual, and as many again to rank the table among
_UNLIKE = 0.05  # a p-value, below which the networks guess from too few similar tables


class Study:
    def __init__(
        self,
        setup: Setup,
        later: LaterSource | None,
        options: Mapping[str, Any],
        seed: int,
        settled: Collection[str] = (),
    ) -> None:
        """`options` are those of `calibrate`. What is `settled` is not fitted unasked."""
        self.setup, self.options, self.seed = setup, options, seed
        rule, id, outcomes = first_rule(setup, seed), options.get("id"), options.get("outcomes")
        self.later = read_later(later, setup, rule, id=id, verified=options.get("verified"))
        if broken := " ".join(each.sentence for each in self.later.changed(*BREAKING)):
            raise InputError(f"{broken} That is no response. Mend the column, and calibrate again.")
        if not setup.source.schema.space.can_change:
            raise InputError("No feature of this scenario can change, so there is no response to measure.")
        earlier = Earlier(setup, rule, seed)
        near = just_below(earlier.score, earlier.weight)
        require_enough(near, "of the scenario's people are just below the cutoff")
        self.sees_truth = outcomes is not None or bool(self.later.truths)
        self.ranges = chosen_ranges(options.get("fit"), earlier, settled=settled, sees_truth=self.sees_truth)
        kind = Unpaired if id is None else Paired
        self.comparison = kind(earlier, self.later, [each.name for each in self.ranges], outcomes)

    def settings(self, places: Matrix) -> pd.DataFrame:
        by_range = zip(self.ranges, places.T, strict=True)
        return pd.DataFrame({each.name: each.values(own) for each, own in by_range})

    def regression(self, count: int, simulator: Simulator, box: Box | None = None) -> Regression:
        """Each simulation has a seed of its own, so it does not matter where it is run."""
        seed = self.seed if box is None else derived_seed(self.seed, f"within {box}")
        places, box = spread_places(count, len(self.ranges), derived_seed(seed, "places")), box or Box()
        settings = records(self.settings(box.in_ranges(places)))
        trials = [(each, derived_seed(seed, f"trial {place}")) for place, each in enumerate(settings)]
        summaries = simulator.summaries(self.comparison, trials)
        return Regression(box, places, summaries, derived_seed(seed, "regression"))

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
        """False if the table is like those that drift alone makes.

        It is tested for any difference, and for those that a response would make, which finds a smaller one.
        """
        figures, simulated = self.comparison.figures, self.comparison.simulated
        places = spread_places(_PATTERNS, len(self.ranges), derived_seed(self.seed, "patterns"))
        seeds = [derived_seed(self.seed, f"no response {each}") for each in range(2 * _WITHOUT_RESPONSE)]
        still = np.array([figures(simulated(None, each)) for each in seeds])
        responding = map(simulated, records(self.settings(places)), seeds)
        patterns = np.array([figures(each) for each in responding]) - still[:_PATTERNS]
        usual, others = np.split(still, 2)
        tables = np.vstack([figures(self.comparison.observed), others])
        tests = misfits(tables, usual), likeness(tables, usual, patterns)
        return any(np.mean(each >= each[0]) < LEVEL for each in tests)
