"""The heat maps on a coarse grid, against the published values and against an independent model."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bare_barsotti import bare_panel, most_rmse

from gameable.batch.papers.barsotti import GRIDS, PANELS
from gameable.batch.sweep.sweep import run_cells
from gameable.model.scenario import prepare

REPLICATES = 400
SHARED = Path(__file__).resolve().parents[3] / "shared" / "published"
# Every twelfth cell, read off Figures S1 to S4 of Barsotti, Koçer and Santos (IJCAI 2022, supplement).
# The horizontal axis runs along each row, and the bottom row comes first.
PUBLISHED = {
    "S1A": [
        [24.3, 19.36, 16.29, 6.79, 5.77],
        [20.0, 14.2, 5.89, 1.29, 1.12],
        [15.87, 8.71, 3.3, 0.87, 0.61],
        [12.12, 6.53, 2.27, 0.48, 0.53],
        [9.52, 5.3, 1.59, 0.36, 0.36],
    ],
    "S1B": [
        [0.66, 0.61, 1.43, 9.25, 10.63],
        [0.45, 1.04, 6.05, 10.14, 10.02],
        [0.66, 1.63, 5.17, 6.87, 6.96],
        [0.45, 1.34, 3.88, 4.94, 4.94],
        [0.39, 1.29, 3.04, 4.13, 4.22],
    ],
    "S2B": [
        [11.17, 8.76, 7.81, 7.28, 6.4],
        [11.39, 8.0, 6.4, 6.13, 5.43],
        [11.85, 7.01, 5.74, 4.79, 4.34],
        [11.45, 6.38, 4.71, 4.11, 3.0],
        [11.95, 6.5, 4.79, 4.55, 4.57],
    ],
    "S2E": [
        [0.342, 0.369, 0.434, 0.477, 0.537],
        [0.312, 0.387, 0.501, 0.523, 0.592],
        [0.292, 0.427, 0.543, 0.618, 0.65],
        [0.323, 0.478, 0.6, 0.635, 0.75],
        [0.299, 0.478, 0.6, 0.65, 0.647],
    ],
    "S3A": [
        [21.66, 16.17, 11.02, 8.37, 7.93],
        [18.16, 11.35, 6.27, 4.36, 4.06],
        [13.56, 7.6, 3.47, 2.15, 2.63],
        [10.47, 5.2, 2.7, 2.04, 1.34],
        [8.37, 4.36, 2.04, 1.82, 1.26],
    ],
    "S4": [
        [8.26, 8.97, 24.73, 24.17, 24.85],
        [8.97, 9.53, 7.58, 17.33, 17.53],
        [8.26, 9.53, 7.9, 4.56, 11.76],
        [8.97, 9.41, 7.7, 4.32, 3.28],
        [9.65, 8.97, 7.22, 4.32, 3.28],
    ],
}
_BASE = prepare()  # so that the sweeps share their fits


@cache
def coarse_sweep(name):
    grid = GRIDS[name]
    vary = {axis: values[::12] for axis, values in grid.vary.items()}
    setup = _BASE.varied(grid.setup().settings)
    return run_cells(setup, vary, replicates=REPLICATES, seed=0, workers=1).summary


def rmse(panel, expected):
    grid, metric = PANELS[panel]
    return np.sqrt(np.mean((coarse_sweep(grid)[metric].to_numpy() - np.ravel(expected)) ** 2))


@pytest.mark.parametrize("panel", PUBLISHED)
def test_a_panel_is_near_the_published_one(panel):
    assert rmse(panel, PUBLISHED[panel]) <= most_rmse(panel)


@pytest.mark.parametrize("panel", PANELS)
def test_a_panel_is_near_that_of_an_independent_model(panel):
    cells = coarse_sweep(PANELS[panel].grid)[list(GRIDS[PANELS[panel].grid].axes)]
    assert rmse(panel, bare_panel(panel, cells, 2000)) <= most_rmse(panel)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the published values are not beside the checkout")
@pytest.mark.parametrize("panel", PUBLISHED)
def test_the_axes_are_the_published_ones(panel):
    published, (grid, metric) = pd.read_csv(SHARED / f"{panel}.csv"), PANELS[panel]
    assert list(published) == [*GRIDS[grid].axes, metric]
    for axis, values in GRIDS[grid].axes.items():
        assert sorted(set(published[axis])) == values
