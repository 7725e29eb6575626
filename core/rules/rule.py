"""The Institution's rule: who is accepted, and what people are told about it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term, Vector, dot, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.population import People, Source

if TYPE_CHECKING:
    from gameable.core.rules.linear import LinearRule

_STAND_INS = 10  # values of a feature that stand for everyone's, under a rule that is not additive


class Cutoff(NamedTuple):
    """The least that is accepted, on a scale that the user knows."""

    scale: Literal["probability", "score", "points"]
    value: float


class Rule(ABC):
    """What decides who is accepted. An Institution's `learn` returns one.

    A rule of your own defines `score`, `steepness`, `explain` and `shifted`; the rest follows from those.
    Features are in model coordinates, shaped (1, people, features).
    """

    additive = False  # whether the score is a sum of terms that each read one input
    by_group = False  # whether each group has a threshold of its own

    @property
    def linear(self) -> "LinearRule | None":
        """The rule's weights and threshold, if it has any."""
        return None

    @property
    def deciding_estimator(self) -> Any:
        """The fitted classifier that decides, if there is one."""
        return None

    @property
    def flexible(self) -> bool:
        """Whether it could remember the rows that it was fitted to."""
        return not (self.additive or self.linear)

    @property
    @abstractmethod
    def steepness(self) -> Term:
        """The score gained per unit of distance, on the whole."""

    @abstractmethod
    def score(self, cases: Cases) -> Column:
        """How far past the boundary each case is, in the units of `explain`'s weights. 0 is accepted.

        Parameters
        ----------
        cases : Cases
            `cases.frame()` is their table, in the data's own units.

        Returns
        -------
        ndarray of shape (cases,)
        """

    @abstractmethod
    def explain(self, people: People) -> Belief:
        """Weights and a threshold that describe the rule to each person, where they really stand."""

    @abstractmethod
    def shifted(self, distance: Term) -> "Rule":
        """The rule with its boundary moved outwards by `distance`."""

    def for_group(self, group: Any) -> "Rule":
        """The rule that judges the people of this group."""
        return self

    def score_of(self, people: People, features: PerFeature) -> PerPerson:
        """The `score` of people with these `features`."""
        return self.score(Cases.of_people(people, features))[None]

    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        """Who is accepted with these `features`: their score is enough, and no knock-out declines them."""
        passes = self.passes(people, features)
        return passes & ~people.knocked_out(features) if people.source.schema.space.knockouts else passes

    def passes(self, people: People, features: PerFeature) -> PerPerson:
        """Whose score is enough with these `features`."""
        return self.passes_cases(Cases.of_people(people, features)).reshape(features.shape[:-1])

    def approves(self, cases: Cases) -> Column:
        """As `accepts`, for reports in the data's own units."""
        return self.passes_cases(cases) & ~cases.failed_knockouts().any(axis=-1)

    def passes_cases(self, cases: Cases) -> Column:
        """As `passes`, for reports in the data's own units."""
        return self.score(cases) >= 0

    def probe(self, cases: Cases, start: Matrix) -> Column:
        """The `score` of reports that a search made from the values in `start`; -inf where there is none."""
        return self.score(cases)

    def smallest_lies(self, reach: Reach) -> Lies | None:
        """Each case's smallest accepted report, with a proved bound. None if the rule can only be probed."""
        return None

    def raised(self, score: float) -> "Rule":
        """The rule that needs so much more `score`."""
        return self.shifted(ratio(score, self.steepness, 0.0))

    def as_strict_as(self, other: "Rule") -> "Rule":
        """This rule, asking for as much more score as another fit of its model does."""
        raise InputError("This rule is not made by a learner.")

    def in_other_units(self, stretch: Vector) -> "Rule | None":
        """The same rule, where every coordinate is `stretch` times as large. None if it must be refitted."""
        return self if (stretch == 1).all() else None

    def threshold_and_weights(self, source: Source) -> dict[str, float]:
        """A row of the `rules` table: any threshold and weights, in the user's units."""
        return self.linear.threshold_and_weights(source) if self.linear else {}

    def published_cutoff(self, people: People, parameters: Parameters) -> Cutoff | None:
        """Of the rule that these `parameters` publish. None if it has no scale that the user knows."""
        return None

    def explain_without(self, people: People, frozen: PerFeature | None) -> Belief:
        """As `explain`, with nothing said of the features that are `frozen` for each person."""
        whole = self.explain(people)
        if frozen is None:
            return whole
        hidden = whole.weights * frozen
        return whole._replace(
            weights=whole.weights - hidden, threshold=whole.threshold - dot(hidden, people.real)
        )

    def boundary(self, people: People, needed: PerPerson, frozen: PerFeature | None = None) -> Belief:
        """The truest account of the way in from the real features, for at least the `needed` people."""
        return self.explain_without(people, frozen)

    def fake_as_weighed(self, people: People) -> PerFeature | None:
        """A fake from an earlier round, valued at the score that it really earns; None if weights do that."""
        return people.reported - people.real if self.linear and people.lie.switched.any() else None

    def notable_values(self, name: Any) -> Column:
        """Values of a numeric input that are worth trying in a blank, beside its usual ones."""
        return np.zeros(0)

    def contributions(self, people: People, needed: PerPerson) -> Matrix:
        """(people, inputs): the score less its mean with one input as others report it, where `needed`."""
        cases = Cases.of_people(people, people.reported)
        chosen = np.arange(len(cases)) if self.additive else np.flatnonzero(needed)
        own, inputs = cases.take(chosen), people.source.schema.features
        contributions = np.zeros((len(cases), len(inputs)))
        if not chosen.size:
            return contributions
        scores = self.score(own)
        for place, name in enumerate(inputs):
            stand_ins = _stand_ins(cases, name, 1 if self.additive else _STAND_INS)
            asked = own.take(np.tile(np.arange(len(own)), len(stand_ins)))
            others = self.score(asked.with_input_of(name, cases.take(np.repeat(stand_ins, len(own)))))
            contributions[chosen, place] = scores - others.reshape(len(stand_ins), -1).mean(axis=0)
        return centred(contributions, people) if self.additive else contributions


def centred(values: Matrix, people: People) -> Matrix:
    """Each column less its mean over the `people`, who are the rows."""
    return values - np.average(values, axis=0, weights=None if people.weight is None else people.weight[0])


def _stand_ins(cases: Cases, name: Any, count: int) -> Column:
    """Cases at evenly spaced quantiles of one input. A single one has a value if any has."""
    source = cases.source
    if name in source.schema.names:
        column = cases.values[:, source.schema.names.index(name)]
    else:
        assert source.table is not None
        column = pd.factorize(source.table[name])[0][cases.rows_for(name)]
    order = np.argsort(column, kind="stable")
    return order[:1] if count == 1 else order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
