"""Drawing where a rule accepts, along one or two features."""

import numpy as np
from matplotlib.axes import Axes

from gameable.core.arrays import Array
from gameable.core.population import People
from gameable.core.rules import Rule
from gameable.views import slices
from gameable.views.style import GREEN, INK

ACCEPTED_SHADE = (GREEN, 0.08)
_GRID = 90


def draw_boundary(axes: Axes, rule: Rule, person: People, columns: list[int], seen: Array) -> None:
    """Shade where the rule accepts. One column runs up the picture; of two, the first runs across."""
    limits = axes.get_xlim(), axes.get_ylim()
    x, y = (np.linspace(*each, _GRID if len(columns) == 2 else 4 * _GRID) for each in limits)
    x = x if len(columns) == 2 else x[[0, -1]]
    lead = slices.lead(rule, person, columns, slices.mesh(x, y)[:, -len(columns) :], seen).reshape(len(y), -1)
    if lead.max() > 0:
        axes.contourf(
            x, y, lead, [0, lead.max()], colors=[ACCEPTED_SHADE[0]], alpha=ACCEPTED_SHADE[1], zorder=0
        )
    if lead.min() < 0 < lead.max():
        axes.contour(x, y, lead, [0], colors=[INK], linewidths=1.2, zorder=4)
