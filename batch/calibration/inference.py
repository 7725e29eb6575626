"""From simulations to draws: approximate Bayesian computation, with a neural regression to adjust them."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np

from gameable.core.arrays import Column, Matrix, Term, ratio
from gameable.core.streams import derived_seed

LEVEL = 0.01  # a table that the model made is called unexplained about this often, at most
SIMULATIONS = 3000
_FOLDS = 4
_NEIGHBOURS = 0.08  # of the simulations, which become the draws
_FEWEST_NEIGHBOURS = 25  # in each fold
_ALIKE, _REFERENCES = 200, 600
_SHRINKAGE = 0.02
_ROOM, _PAST_AN_END = 0.1, 0.5  # of the draws' extent


class Box(NamedTuple):
    """A part of each parameter's range, from one place to another."""

    low: Term = 0.0
    high: Term = 1.0

    @classmethod
    def around(cls, draws: Matrix) -> Self:
        """Where they lean on one end, it reaches past that, so that the end itself is tried often."""
        room = _ROOM * np.ptp(draws, axis=0)
        low, high = np.maximum(draws.min(axis=0) - room, 0), np.minimum(draws.max(axis=0) + room, 1)
        past = _PAST_AN_END * (high - low) * ((low == 0) != (high == 1))
        return cls(low - past * (low == 0), high + past * (high == 1))

    def __str__(self) -> str:
        """It names a seed, so NumPy's options for printing must not change it."""
        return np.array_str(np.hstack([self.low, self.high]).round(6), 75, precision=8, suppress_small=False)

    def in_ranges(self, places: Matrix) -> Matrix:
        """Places in the box, as places in the whole ranges."""
        return np.clip(self.low + places * (self.high - self.low), 0, 1)


class Regression:
    """A guess at each parameter's place in the `box`, from the summaries of a table.

    Each simulation is guessed by a network that never saw it, so its error is one that the guess for the
    observed table could have.
    """

    def __init__(self, box: Box, places: Matrix, summaries: Matrix, seed: int) -> None:
        """`places` and `summaries` have a row for each simulation."""
        from threadpoolctl import threadpool_limits

        self.box, self.places, self.summaries = box, places, summaries
        self.networks, self.guesses = [], np.empty_like(places)
        with threadpool_limits(1):  # sums are rounded alike on any number of cores
            for fold in range(_FOLDS):
                seen = np.arange(len(places)) % _FOLDS != fold
                self.networks.append(_network(summaries[seen], places[seen], derived_seed(seed, fold)))
                self.guesses[~seen] = _guessed(self.networks[-1], summaries[~seen])
            # Simulations are explained by construction, so their misfits are the usual ones.
            alike = (_nearest(self.guesses, each, _ALIKE + 1)[1:] for each in self.guesses[:_REFERENCES])
            self.usual_misfits = np.ravel(
                [misfits(summaries[[i]], summaries[rows]) for i, rows in enumerate(alike)]
            )

    def draws(self, observed: Column) -> Matrix:
        """The places of the simulations most like the table, moved by as much as their guesses differ."""
        count, parts = max(round(_NEIGHBOURS * len(self.places) / _FOLDS), _FEWEST_NEIGHBOURS), []
        for fold, network in enumerate(self.networks):
            guess = _guessed(network, observed[None])[0]
            guesses, places = self.guesses[fold::_FOLDS], self.places[fold::_FOLDS]
            near = _nearest(guesses, guess, count)
            parts.append(places[near] + guess - guesses[near])
        # What passes an end is reflected there.
        return self.box.in_ranges(1 - np.abs(1 - np.abs(np.vstack(parts)) % 2))

    def p_value(self, observed: Column) -> float:
        """The share of simulated tables that are as unlike the simulations nearest to them as this one."""
        guess = np.mean([_guessed(network, observed[None])[0] for network in self.networks], axis=0)
        misfit = misfits(observed[None], self.summaries[_nearest(self.guesses, guess, _ALIKE)])
        return float((1 + (self.usual_misfits >= misfit).sum()) / (1 + len(self.usual_misfits)))


def spread_places(count: int, parameters: int, seed: int) -> Matrix:
    """In an order of their own, as every fourth point of an even sequence would cover only a part."""
    from scipy.stats.qmc import Halton

    random = np.random.default_rng(seed)
    return random.permutation(Halton(parameters, seed=random).random(count))


def _network(summaries: Matrix, places: Matrix, seed: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    network = MLPRegressor(
        hidden_layer_sizes=(64, 64),
        alpha=0.3,
        batch_size=min(128, len(places)),
        learning_rate_init=0.004,
        max_iter=60,
        random_state=seed % 2**32,
    )
    inputs, targets = summaries.astype(np.float32), (4 * (places - 0.5)).astype(np.float32)
    targets = targets[:, 0] if targets.shape[1] == 1 else targets
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # what is left unlearnt widens the intervals
        pipeline = make_pipeline(StandardScaler(), network).fit(inputs, targets)
        # Small steps at the end settle what large ones keep shaking.
        network.set_params(warm_start=True, learning_rate_init=0.0004, max_iter=15)
        return pipeline.fit(inputs, targets)


def _guessed(network: Any, summaries: Matrix) -> Matrix:
    guesses = network.predict(summaries.astype(np.float32)).reshape(len(summaries), -1)
    return np.clip(guesses.astype(float) / 4 + 0.5, 0, 1)


def _nearest(guesses: Matrix, guess: Column, count: int) -> Column:
    return np.argsort(((guesses - guess) ** 2).sum(axis=1), kind="stable")[:count]


def misfits(tables: Matrix, alike: Matrix) -> Column:
    """Mahalanobis' distance: a difference counts for little if other parameters or chance could make it."""
    away = (tables - alike.mean(axis=0)).T
    return np.asarray((away * np.linalg.solve(_covariance(alike), away)).sum(axis=0))


def likeness(tables: Matrix, alike: Matrix, patterns: Matrix) -> Column:
    """How far each table lies from those that are `alike` along the pattern that suits it best."""
    filters = np.linalg.solve(_covariance(alike), patterns.T)
    filters = ratio(filters, np.sqrt((patterns.T * filters).sum(axis=0)), 0.0)
    return np.asarray(((tables - alike.mean(axis=0)) @ filters).max(axis=1))


def _covariance(alike: Matrix) -> Matrix:
    covariance = np.cov(alike, rowvar=False)
    return covariance + np.diag(1 + _SHRINKAGE * np.diag(covariance))
