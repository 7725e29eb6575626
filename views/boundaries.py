"""Drawing where a rule accepts, along one or two features."""

import numpy as np
from matplotlib.axes import Axes

from gameable.core.arrays import Array
from gameable.core.population import People
from gameable.core.rules import Rule
from gameable.views.style import GREEN, INK

ACCEPTED_SHADE = (GREEN, 0.08)
_GRID = 90


def accepted_slice(rule: Rule, person: People, columns: list[int], points: Array) -> Array:
    """Positive where `person` is accepted when they report `points`, in the user's units, in `columns`."""
    schema = person.source.schema
    probes = person.only(np.zeros(len(points), dtype=int))
    features = probes.reported.copy()
    features[0][:, columns] = (points - schema.center[columns]) / schema.unit[columns]
    if rule.linear is not None:
        return -rule.linear.explain(probes).shortfall(features)[0]
    return rule.accepts(probes, features)[0] - 0.5


def draw_boundary(axes: Axes, rule: Rule, person: People, columns: list[int], seen: Array) -> bool:
    """Shade where the rule accepts, and say whether its boundary is in view.

    One column runs up the picture; of two, the first runs across. `seen` is (low, high) of each in the data.
    """
    limits = axes.get_xlim(), axes.get_ylim()
    x, y = (np.linspace(*each, _GRID if len(columns) == 2 else 4 * _GRID) for each in limits)
    x = x if len(columns) == 2 else x[[0, -1]]
    points = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)[:, -len(columns) :]
    if rule.linear is None:
        # A user's model may fail on values that nobody could have.
        schema = person.source.schema
        whole = [schema.features[schema.names[column]].integer for column in columns]
        points = np.clip(np.where(whole, np.rint(points), points), *seen)
    lead = accepted_slice(rule, person, columns, points).reshape(len(y), len(x))
    if lead.max() > 0:
        axes.contourf(
            x, y, lead, [0, lead.max()], colors=[ACCEPTED_SHADE[0]], alpha=ACCEPTED_SHADE[1], zorder=0
        )
    crosses = bool(lead.min() < 0 < lead.max())
    if crosses:
        axes.contour(x, y, lead, [0], colors=[INK], linewidths=1.2, zorder=4)
    return crosses
