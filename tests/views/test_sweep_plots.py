"""A sweep's picture shows its summary's numbers, for any kind of axis."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gameable
from gameable.batch.sweep.plots import heat_map, line_plot, save_picture, sweep_figure
from gameable.views.text import metric_title


def swept(vary, **settings):
    return gameable.sweep(vary=vary, **{"replicates": 2, "n_people": 20, "workers": 1, **settings})


def test_a_heat_map_puts_each_cells_last_round_in_its_place():
    rows = [(x, y, played, x * played + len(y)) for x in (3, 1, 2) for y in ("bb", "a") for played in (1, 10)]
    axes = Figure().subplots()
    mesh = heat_map(
        axes, pd.DataFrame(rows, columns=["benefit", "learner", "round", "tp"]), "benefit", "learner", "tp"
    )
    assert mesh.get_array().tolist() == [[12, 22, 32], [11, 21, 31]]
    assert mesh.get_coordinates()[0, :, 0].tolist() == [0.5, 1.5, 2.5, 3.5]
    assert [each.get_text() for each in axes.get_yticklabels()] == ["bb", "a"]


def test_lines_follow_the_means_in_order_and_an_unset_value_has_its_own():
    summary, axes = swept({"budget": [None, 0.1], "detection": [0.9, 0.1, 0.5]}).summary, Figure().subplots()
    line_plot(axes, summary, "detection", "fakers", ["budget"])
    assert [line.get_label() for line in axes.lines] == ["none", "0.1"]
    assert (
        axes.lines[0].get_xydata().tolist()
        == summary.loc[[1, 2, 0], ["detection", "fakers"]].to_numpy().tolist()
    )


FIVE = np.linspace(0.1, 0.9, 5)


@pytest.mark.parametrize(
    ("vary", "settings", "rows", "heat"),
    [
        ({}, {}, 1, False),
        ({}, {"rounds": 3}, 1, False),
        ({"norm": ["l1", "l2"]}, {"replicates": 1, "preset": "lending"}, 1, False),
        ({"detection": FIVE, "budget": [None, 0]}, {"rounds": 2}, 2, False),
        ({"detection": FIVE, "margin": FIVE, "benefit": [1]}, {}, 1, True),
        ({"detection": FIVE, "margin": FIVE, "budget": [None, 0], "enforce": [True, False]}, {}, 2, True),
        ({"rounds": [1, 2, 3]}, {}, 1, False),
    ],
)
def test_the_kind_of_picture_suits_the_axes(vary, settings, rows, heat):
    figure = sweep_figure(swept(vary, **settings), ["improvement_share"])
    panels = [axes for axes in figure.axes if axes.get_title().startswith("Improvement share")]
    assert len(panels) == rows
    assert all(bool(axes.lines) != heat for axes in panels)
    assert ("Enforce = true" in figure.get_suptitle()) == ("enforce" in vary)


def test_each_panel_of_a_sweep_draws_the_means_of_its_own_metric():
    sweep = swept({"detection": FIVE, "margin": FIVE / 4})
    panels = [axes for axes in sweep_figure(sweep, ["fakers", "fp"]).axes if axes.get_title()]

    for axes, metric in zip(panels, ["fakers", "fp"], strict=True):
        means = sweep.runs.pivot_table(metric, index="margin", columns="detection")
        assert axes.get_title().startswith(metric_title(metric))
        assert axes.get_xlabel().startswith("Detection")
        assert axes.collections[0].get_array().tolist() == means.to_numpy().tolist()


def test_a_users_text_stays_text(tmp_path):
    groups = [{"$x_{$": {}, "_b": {"budget": each}} for each in (0.1, 0.2)]
    sweep = swept({"groups": groups, "detection": [0, 1]})
    save_picture(sweep, ["tpr_gap"], tmp_path / "sweep.png")
    drawn = [
        y for axes in sweep_figure(sweep, ["tpr_gap"]).axes for line in axes.lines for y in line.get_ydata()
    ]
    assert sorted(drawn) == sorted(sweep.summary.tpr_gap)
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
