"""The sentences, tables and pictures of a run say what its numbers say."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.quiver import Quiver

import gameable
from gameable.core.metrics import GAP_METRICS, HOLDOUT_METRICS, METRICS
from gameable.views.run_text import what_happened
from gameable.views.slices import near_threshold
from gameable.views.style import save_figure
from gameable.views.text import metric_title, number, parameter_title


def texts(figure):
    return " ".join(each.get_text() for each in figure.texts).replace("\n", " ")


def arrows(axes):
    found = [each for each in axes.collections if isinstance(each, Quiver)]
    return np.vstack([np.column_stack([each.X, each.Y, each.X + each.U, each.Y + each.V]) for each in found])


def test_titles_are_distinct_and_numbers_readable():
    titles = [metric_title(name) for name in (*METRICS, *HOLDOUT_METRICS, *GAP_METRICS)]
    assert len(set(titles)) == len(titles)
    assert parameter_title("groups.B.detection") == "Detection φ, group B"
    assert [number(each) for each in (12345.6, 0.012345, -0.0, np.nan)] == ["12,346", "0.0123", "0", "-"]


def test_the_sentence_counts_what_people_did():
    result = gameable.run(enforce=True, n_people=2000)
    actions, (row,) = result.people["action"].value_counts(), result.metrics.to_dict("records")
    text = what_happened(result.model)
    assert text.startswith(f"{row['movers']:,} of 2,000 people moved")
    assert f"{actions['both']} both improved and faked" in text
    assert row["caught"] > 1
    assert f"caught and rejected {row['caught']} fakes" in text
    assert f"false positives rose from {row['fp_before']} to {row['fp']}" in text


def test_the_sentence_when_nobody_moves():
    assert str(gameable.run(budget=0)).count("stayed at") == 3
    assert what_happened(gameable.run(budget=0, rounds=2)).startswith("Nobody moved in 2 rounds.")
    assert "drawn afresh" in what_happened(gameable.run(budget=0, label_noise=0.2))


def test_the_sentence_spans_all_rounds_and_names_the_groups():
    result = gameable.run("lending", n_people=200, rounds=3, retrain_every=1)
    text, rates = what_happened(result.model), result.people.groupby("group")["accepted"].mean()
    assert f"moved {result.metrics['movers'].sum()} times in 3 rounds" in text
    assert f"from {result.metrics['tp_before'].iloc[0]} to {result.metrics['tp'].iloc[-1]}" in text
    assert f"lowest in group {rates.idxmin()} ({rates.min():.1%})" in text
    assert text.endswith(result.course.sentence)


def test_with_one_feature_arrows_end_at_real_against_reported_on_the_threshold():
    result = gameable.run(feedback_noise=0)
    (axes,) = result.moves_figure().axes
    threshold = (result.rules["threshold"] / result.rules["weight_x"]).item()
    ends = arrows(axes)[:, 2:]
    assert ends[:, 1] == pytest.approx(threshold)
    assert set(ends[:, 0].round(9)) <= set(result.people["real_x"].round(9))
    assert axes.collections[-1].get_paths()[0].vertices[:, 1] == pytest.approx(threshold)


def test_a_large_population_is_sampled_and_the_boundary_is_the_rules():
    result = gameable.run("bias-regions", n_people=5000)
    figure = result.moves_figure()
    assert f"150 of the {result.metrics['movers'].item():,} who moved" in texts(figure)
    assert figure.axes[0].collections[-1].get_paths()[0].vertices @ [0.65, 0.35] == pytest.approx(800)


def test_far_imitators_do_not_stretch_the_view_of_the_threshold():
    start = np.concatenate([np.linspace(-0.2, -0.01, 60), np.linspace(-5, -1, 40)])
    low, high = near_threshold(start, np.where(start > -1, 0.0, start + 0.01))
    assert -0.3 < low < -0.2
    assert 0 < high < 0.1
    assert near_threshold(start, start) is None


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
def test_the_features_that_moved_are_drawn_whatever_their_names_and_cells(learner, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=["age", "$x_{$", "収入"])
    frame = frame.assign(repaid=frame.sum(axis=1) > 0, town=["$a_{$", "_b"] * 40)
    frame.loc[0, "収入"], frame.loc[1, "$x_{$"] = np.nan, 1e12
    result = gameable.run(data=frame, label="repaid", group="town", learner=learner, rounds=2)
    figure = result.moves_figure()
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("$x_{$", "収入")
    assert max(figure.axes[0].get_xlim()) < 10
    assert "Out of view, or with a missing value: 2." in texts(figure)
    for each in (figure, result.course_figure()):
        save_figure(each, tmp_path / "picture.png")


@pytest.mark.parametrize("settings", [{"n_people": 1}, {"preset": "lending", "n_people": 1, "rounds": 2}])
def test_the_smallest_run_can_be_described_and_drawn(settings):
    result = gameable.run(**settings)
    assert what_happened(result.model).startswith("Nobody moved")
    assert result.moves_figure().axes
    assert result.course_figure().axes


def test_the_course_plots_the_metrics_from_before_the_first_move():
    result = gameable.run(rounds=4, retrain_every=1)
    lines = {line.get_label(): line for axes in result.course_figure().axes for line in axes.lines}
    assert list(lines["False positives"].get_ydata()) == [
        result.metrics["fp_before"][0],
        *result.metrics["fp"],
    ]
