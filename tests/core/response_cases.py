"""Random best-response problems, and slow solvers for them that share no code with the real one."""

import numpy as np
from scipy.optimize import minimize

from gameable.core.moves.costs import Costs
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace
from gameable.core.norms import NORMS
from gameable.core.solvers.movers import Movers


def limits_of(features, **given):
    """A space that allows everything, apart from the limits given."""
    fields = dict.fromkeys(("improvable", "fakeable", "can_rise", "can_fall"), True)
    fields |= {"low": -np.inf, "high": np.inf, "step": 0.0} | given
    return ActionSpace(**{name: np.broadcast_to(value, features).copy() for name, value in fields.items()})


def random_costs(rng, shape=(), zeros=0.05):
    def price(low, high):
        return (rng.uniform(low, high, shape) * (rng.random(shape) >= zeros))[()]

    detections = [0.0, 0.5, rng.uniform(0.1, 0.99), 1.0, rng.uniform(1.01, 3.0)]
    return Costs(
        benefit=rng.uniform(1.0, 6.0, shape)[()],
        improve_cost=price(0.5, 4.0),
        fake_cost=price(0.1, 2.0),
        penalty=price(0.0, 4.0),
        detection=rng.choice(detections, shape)[()],
        detection_scale=rng.choice([1.0, 3.0, 8.0], shape)[()],
        budget=price(0.2, 1.5) if rng.random() < 0.5 else None,
        budget_on=str(rng.choice(["distance", "cost", "score"])),
        cost_power=int(rng.integers(1, 3)),
        norm=NORMS[rng.choice(["l1", "l2"])],
    )


def random_position(rng, features, people=(), *, bounded=True, integers=0):
    """People on a grid of at most 7 values a feature, of which the first `integers` keep to the grid."""
    unit, values = rng.uniform(0.05, 0.4, features), rng.integers(1, 7, features)
    integer = np.arange(features) < integers
    low = rng.normal(size=features)
    shape = (*people, features)
    steps = rng.uniform(-0.05, 1.05, shape) * values  # a few people start beyond a bound
    real = low + unit * np.where(integer, np.rint(steps), steps)
    kind = rng.choice(4, features, p=[0.4, 0.27, 0.27, 0.06]) if rng.random() < 0.7 else np.zeros(features)
    way = rng.choice(3, features, p=[0.8, 0.1, 0.1])
    has_low, has_high = integer | (bounded & (rng.random((2, features)) < 0.85))
    limits = ActionSpace(
        improvable=(kind == 0) | (kind == 1),
        fakeable=(kind == 0) | (kind == 2),
        can_rise=way != 1,
        can_fall=way != 2,
        low=np.where(has_low, low, -np.inf),
        high=np.where(has_high, low + unit * values, np.inf),
        step=unit * integer,
    )
    if rng.random() < 0.7:
        return Position(real, limits)
    missing = rng.random(shape) < 0.15
    return Position(np.where(missing, 0.0, real), limits, missing)


def random_case(rng, features, people=(), **kinds):
    position = random_position(rng, features, people, **kinds)
    weights = rng.normal(size=(*people, features)) * (rng.random((*people, features)) > 0.05)
    reach = (np.abs(weights) * np.minimum(room_of(weights, position), 0.8)).sum(axis=-1)
    gap = np.maximum(reach, 0.01) * rng.uniform(0.02, 1.05, people)
    return Movers(weights, gap, random_costs(rng), position)


def random_integer_case(rng):
    """Two to four features. In a third of the cases the last is continuous."""
    features = int(rng.integers(2, 5))
    return random_case(rng, features, integers=features - int(rng.random() < 1 / 3))


def room_of(weights, position):
    real, limits, missing, *_ = position
    room = np.where(weights > 0, limits.high - real, real - limits.low).clip(min=0)
    free = np.where(weights > 0, limits.can_rise, limits.can_fall) & (limits.improvable | limits.fakeable)
    return np.where(free & (weights != 0) & (True if missing is None else ~missing), room, 0.0)


def order_of(costs):
    return 1 if costs.norm is NORMS["l1"] else 2


def lengths_of(move, costs):
    return [np.linalg.norm(part, order_of(costs), axis=-1) for part in move]


def effort_of(improved, faked, costs):
    return costs.improve_cost * improved**costs.cost_power + costs.fake_cost * faked**costs.cost_power


def loss_of(improved, faked, costs):
    risk = np.minimum(1, faked / costs.detection_scale) ** (1 / costs.detection) if costs.detection else 0.0
    return effort_of(improved, faked, costs) + risk * (costs.benefit + costs.penalty)


def spare_budget(improved, faked, case):
    """The budget left over, which is negative if the move is not allowed."""
    costs = case.costs
    if costs.budget is None or costs.budget == 0:
        return 1.0 if costs.budget is None else -1.0
    if costs.budget_on == "score":
        return costs.budget - case.gap / max(np.abs(case.weights).sum(), 1e-300)
    return costs.budget - (
        effort_of(improved, faked, costs) if costs.budget_on == "cost" else improved + faked
    )


def achieved_loss(move, case):
    """The loss of one person's move, which must be valid. Staying put loses the benefit."""
    assert_within_limits(move, case.position)
    improved, faked = lengths_of(move, case.costs)
    if improved + faked == 0:
        return case.costs.benefit
    assert case.weights @ (move.improve + move.fake) >= case.gap * (1 - 1e-9)
    assert spare_budget(improved, faked, case) >= -1e-9
    return loss_of(improved, faked, case.costs)


def assert_within_limits(move, position):
    real, limits, missing, *_ = position
    for part, allowed in zip(move, (limits.improvable, limits.fakeable), strict=True):
        assert np.isfinite(part).all()
        assert not np.any((part != 0) & ~allowed)
        assert not np.any((part > 0) & ~limits.can_rise)
        assert not np.any((part < 0) & ~limits.can_fall)
        assert missing is None or not np.any((part != 0) & missing)
        steps = part[..., limits.step > 0] / limits.step[limits.step > 0]
        assert np.all(np.abs(steps - np.rint(steps)) < 1e-6)
    for end in (real + move.improve, real + move.improve + move.fake):
        assert np.all(end <= np.maximum(limits.high, real) + 1e-9)
        assert np.all(end >= np.minimum(limits.low, real) - 1e-9)


def slsqp_loss(case):
    """The least loss that SLSQP finds with continuous features: improving, faking, and both."""
    weights, gap, costs, position = case
    sizes, room = np.abs(weights), np.minimum(room_of(weights, position), 1e3)
    best = costs.benefit
    if sizes @ room < gap:
        return best
    kinds = np.array([position.space.improvable, position.space.fakeable])
    for shares in ([1, 0], [0, 1], [0.9, 0.1], [0.1, 0.9]):
        part, feature = np.nonzero(kinds & (room > 0) & (np.array(shares)[:, None] > 0))
        if not part.size:
            continue
        uses = (feature == np.arange(len(room))[:, None]).astype(float)
        rows, offsets = np.vstack([sizes[feature], -uses]), np.r_[-gap, room]

        def lengths(amounts, part=part):
            return [
                (np.abs(amounts[part == which]) ** order_of(costs)).sum() ** (1 / order_of(costs))
                for which in (0, 1)
            ]

        def slack(amounts, rows=rows, offsets=offsets):
            return np.append(rows @ amounts + offsets, spare_budget(*lengths(amounts), case))

        start = np.take(shares, part) * np.minimum(room[feature], gap / sizes.sum())
        found = minimize(
            lambda amounts: loss_of(*lengths(amounts), costs),
            start,
            method="SLSQP",
            bounds=[(0, None)] * len(start),
            constraints={"type": "ineq", "fun": slack},
            options={"ftol": 1e-10, "maxiter": 40},
        )
        if slack(found.x).min() > -1e-9:
            best = min(best, found.fun)
    return best


def enumerated_loss(case):
    """The least loss over all whole steps. One continuous feature may close the rest, split 64 ways."""
    weights, gap, costs, position = case
    limits, room, order = position.space, room_of(weights, position), order_of(costs)
    gained = improved = faked = np.zeros(1)
    for feature in np.flatnonzero(limits.step):
        step = limits.step[feature]
        most = int(room[feature] / step + 1e-6)
        improve, fake = np.indices(
            (1 + most * limits.improvable[feature], 1 + most * limits.fakeable[feature])
        )
        improve, fake = (steps[improve + fake <= most] * step for steps in (improve, fake))
        gained = np.add.outer(gained, abs(weights[feature]) * (improve + fake)).ravel()
        improved, faked = (
            np.add.outer(improved, improve**order).ravel(),
            np.add.outer(faked, fake**order).ravel(),
        )
    closes = gained >= gap * (1 - 1e-11)
    for feature in np.flatnonzero((limits.step == 0) & (room > 0)):
        rest = np.maximum(gap - gained, 0) / abs(weights[feature])
        closes = rest <= room[feature]
        share = np.unique(np.linspace(1 - limits.improvable[feature], int(limits.fakeable[feature]), 65))[
            :, None
        ]
        improved, faked = improved + (rest * (1 - share)) ** order, faked + (rest * share) ** order
    improved, faked = improved ** (1 / order), faked ** (1 / order)
    valid = closes & (spare_budget(improved, faked, case) >= 0)
    return min(costs.benefit, np.where(valid, loss_of(improved, faked, costs), np.inf).min())
