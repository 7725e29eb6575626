"""Small lies under a rule that can only be probed. The search for counterfactuals proves nothing."""

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, per_feature, ratio
from gameable.core.exposure.reach import Lies, Reach, shrunk
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace
from gameable.core.norms import Manhattan
from gameable.core.rules.black_box.explanations import counterfactuals
from gameable.core.rules.black_box.probing import Prober
from gameable.core.rules.rule import Rule

_EXAMPLES = 256
_PRECISION = 1e-5  # of a size


class _Largest(Manhattan):
    """The length of a move is its largest part. The search asks for no more of a norm than this."""

    def length(self, move: PerFeature) -> PerPerson:
        return np.abs(move).max(axis=-1)

    def fill(self, weights: Matrix, room: Matrix, gap: Column, ease: Matrix | float = 1.0) -> Matrix:
        return np.minimum(room, per_feature(ratio(gap, weights.sum(axis=-1), 0.0)))


def probed_lies(rule: Rule, reach: Reach) -> Lies:
    """The search runs in coordinates in which the largest lie that is open to anyone goes from -1 to 1."""
    real, room = reach.cases.values, reach.room
    places, lies = np.flatnonzero(room.any(axis=0)), reach.no_lies()
    unit = np.where(np.isinf(reach.base), reach.high - reach.low, 0.0)
    unit += reach.most[:, None] * np.where(np.isinf(reach.base), 0.0, reach.base)

    def score(rows: Column, values: Matrix) -> Column:
        own = reach.take(rows)
        report = own.report(values)
        scores, barred = rule.probe(report, own.cases.values), own.barred(report)
        return np.where(barred > 0, np.minimum(scores, 0.0) - barred, scores)

    def values_at(points: Matrix, rows: Column) -> Matrix:
        change = np.zeros((len(rows), real.shape[-1]))
        change[:, places] = points * unit[rows][:, places]
        whole = reach.step > 0
        change[:, whole] = np.rint(change[:, whole] / reach.step[whole]) * reach.step[whole]
        return np.clip(real[rows] + change, reach.low[rows], reach.high[rows])

    def score_of_points(points: Matrix, rows: Column) -> Column:
        return score(rows, values_at(points, rows))

    everyone = np.arange(len(reach))
    if places.size:
        yes, one = np.ones(len(places), dtype=bool), np.ones(len(places))
        rises, falls = np.array([reach.high > real, reach.low < real])[..., places].max(axis=1)
        space = ActionSpace(~yes, yes, rises, falls, -one, one, 0 * one)
        position = Position(np.zeros((len(reach), len(places))), space, frozen=~room[:, places])
        examples = np.random.default_rng(0).uniform(-1, 1, (_EXAMPLES, len(places))) * 1.5
        prober = Prober(score_of_points, position, examples.clip(-1, 1), _Largest())
        points, found = counterfactuals(prober, np.zeros(_EXAMPLES))
    else:
        points, found = np.zeros((len(reach), 0)), score(everyone, real) >= 0
    winners = everyone[found]
    own, wanted = reach.take(winners), values_at(points[winners], winners)

    def attempt(rows: Column, sizes: Column) -> tuple[Column, Matrix]:
        values = np.clip(wanted[rows], *own.take(rows).box(sizes))
        return score(winners[rows], values) >= 0, values

    values = shrunk(own, wanted, attempt, _PRECISION)
    lies.values[winners], lies.size[winners] = own.report(values).values, own.size_of(values)
    # Only someone who can change nothing is known to have no smaller lie.
    return lies._replace(at_least=np.where(room.any(axis=-1), 0.0, lies.size))
