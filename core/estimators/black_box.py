"""What searches need of a non-linear model: examples, and a score that is >= 0 exactly where it accepts."""

from functools import cached_property

import numpy as np

from gameable.core.arrays import Array
from gameable.core.estimators.classifier import Cases, Classifier
from gameable.core.estimators.domain import Domain
from gameable.core.estimators.probing import Score
from gameable.core.moves import Position
from gameable.core.population import People

_EXAMPLES = 4096
_OUTLIER = 30.0  # in typical sizes; a wilder example would send searches far astray
_BITS_KEPT = 20
_BYTES_PER_PERSON = 2000  # about what a forest and the explanations kept for it take
_TINY = np.finfo(float).tiny


class BlackBox:
    """A classifier, and what a sample of the population shows of it."""

    def __init__(self, classifier: Classifier, everyone: Cases) -> None:
        self.classifier, schema = classifier, classifier.source.schema
        sample = everyone.sample(_EXAMPLES)
        examples = schema.coordinates(np.where(np.isnan(sample.values), schema.median, sample.values))
        reach = _OUTLIER * schema.magnitude
        self.examples = np.clip(examples, -reach, reach)
        self.example_scores = scores = classifier.score(sample)
        self._domain = Domain(classifier, everyone)
        self.nbytes = _BYTES_PER_PERSON * len(everyone.values)  # read by `Memo`

        self.score_needed = classifier.usual_score_needed
        accepted = classifier.accepts(sample)
        # A tuned threshold, or probabilities fitted apart from the verdict: then `predict` must be asked.
        self._own_threshold = bool((accepted != (scores >= self.score_needed)).any())
        if self._own_threshold:
            ranked = np.sort(scores)
            self.score_needed = float(ranked[max((~accepted).sum() - 1, 0) :][:2].mean())
        # Log-odds do not level off as probabilities do. This keeps them finite for a unanimous forest.
        distances = np.minimum(scores, 1 - scores)
        self._padding = max(distances[distances > 0].min(initial=0.05), 1e-12)

    @cached_property
    def steepness(self) -> float:
        """The score gained per unit of distance, by its least-squares linear fit."""
        # One wild outlier would flatten its feature's slope.
        examples = np.clip(
            self.examples, *np.quantile(self.examples, [0.001, 0.999], axis=0, method="nearest")
        )
        scores = self.example_scores - self.example_scores.mean()
        return float(np.linalg.norm(np.linalg.lstsq(examples - examples.mean(axis=0), scores)[0]))

    def search_problem(self, people: People, chosen: Array, raised_by: float) -> tuple[Score, Position]:
        """Where the `chosen` people stand, and their score when the one needed is `raised_by` so much."""
        people = people.only(chosen)
        schema, arrivals = people.source.schema, people.arrivals
        arrived = Cases.of(people, arrivals.start)

        def score(points: Array, owners: Array) -> Array:
            start = arrived.take(owners)
            cases = start._replace(values=schema.moved(start.values, points - arrivals.start[0, owners]))
            return self._domain.scores(lambda safe: self._lead(safe, raised_by), cases, start.values)

        missing = None if arrivals.missing is None else arrivals.missing[0]
        return score, Position(people.real[0], schema.limits, missing)

    def _lead(self, cases: Cases, raised_by: float) -> Array:
        scores, needed = self.classifier.score(cases), self.score_needed + raised_by
        asks = self._own_threshold and not raised_by
        accepted = self.classifier.accepts(cases) if asks else scores >= needed
        lead = _rounded(self._stretched(scores) - self._stretched(needed))
        return np.where(accepted, np.maximum(lead, 0.0), np.minimum(lead, -_TINY))

    def _stretched(self, scores: Array) -> Array:
        if not self.classifier.has_probabilities:
            return scores
        scores = np.clip(scores, 0.0, 1.0)
        return np.log(scores + self._padding) - np.log(1 - scores + self._padding)


def _rounded(scores: Array) -> Array:
    """Without the last bits, which a model's matrix products or threads set differently in each batch."""
    fraction, exponent = np.frexp(scores)
    return np.ldexp(np.rint(np.ldexp(fraction, _BITS_KEPT)), exponent - _BITS_KEPT)
