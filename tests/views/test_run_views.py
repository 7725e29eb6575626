"""The sentences, tables and pictures of a run say what its numbers say."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.quiver import Quiver

import gameable
from gameable.core.rounds.metrics import GAP_METRICS, HOLDOUT_METRICS, METRICS
from gameable.views.run_text import what_happened
from gameable.views.slices import near_threshold
from gameable.views.style import save_figure
from gameable.views.text import metric_title, number, parameter_title


def texts(figure):
    return " ".join(each.get_text() for each in figure.texts).replace("\n", " ")


def arrows(axes):
    found = [each for each in axes.collections if isinstance(each, Quiver)]
    return np.vstack([np.column_stack([each.X, each.Y, each.X + each.U, each.Y + each.V]) for each in found])


def dots(axes):
    return np.vstack([each.get_offsets() for each in axes.collections if isinstance(each, PathCollection)])


def in_order(points):
    points = np.asarray(points, dtype=float)
    return points[np.lexsort(points.round(6).T)]


def lines_of(figure):
    """Each line's points, by its panel's title and its label."""
    return {
        (axes.get_title("left"), line.get_label()): line.get_xydata().tolist()
        for axes in figure.axes
        for line in axes.lines
    }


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
    assert str(gameable.run(budget=0, rounds=2)).startswith("Nobody moved in 2 rounds.")
    assert "drawn afresh" in str(gameable.run(budget=0, label_noise=0.2))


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
    axes, person = result.moves_figure().axes[0], result.people.iloc[0]
    names = [each.split()[-1] for each in (axes.get_xlabel(), axes.get_ylabel())]
    assert dots(axes).tolist() == [[person[f"reported_{name}"] for name in names]]
    drawn = lines_of(result.course_figure())["Payoffs", metric_title("welfare")]
    assert drawn == result.metrics[["round", "welfare"]].to_numpy().tolist()


def test_every_person_is_a_dot_at_their_report_and_every_mover_an_arrow_from_their_start():
    result = gameable.run("bias-regions")
    (axes,), people = result.moves_figure().axes, result.people
    start, reported = (
        [f"{stage}_{axes.get_xlabel()}", f"{stage}_{axes.get_ylabel()}"] for stage in ("start", "reported")
    )
    movers = people[people.action != "stayed"]
    journeys = movers[start + reported].to_numpy()

    assert in_order(dots(axes)) == pytest.approx(in_order(people[reported]))
    assert len(arrows(axes)) > 0.8 * len(movers) > 10  # a step too short to see has no arrow
    assert all(np.isclose(journeys, arrow).all(axis=1).any() for arrow in arrows(axes))
    legend = " ".join(each.get_text() for each in axes.get_legend().get_texts())
    assert f"({len(movers)})" in legend
    assert f"({len(people) - len(movers)})" in legend


def test_the_score_panel_puts_the_accepted_above_zero_and_the_gamed_to_its_left():
    result = gameable.run("lending", n_people=120)
    real, reported = dots(result.moves_figure().axes[1]).T

    assert len(real) == 120
    assert (reported > -1e-9).sum() == result.people.accepted.sum()
    assert ((reported > -1e-9) & (real < -1e-9)).sum() == result.people.gamed.sum() > 0


def test_the_course_plots_the_metrics_from_before_the_first_move():
    result = gameable.run(rounds=4, retrain_every=1, enforce=True, groups={"A": {}, "B": {"benefit": 0.3}})
    metrics, rules, lines = result.metrics, result.rules, lines_of(result.course_figure())
    panels = {
        "Decisions": ["tp", "fp", "fn"],
        "Responses": ["improvers", "fakers", "gamed", "caught"],
        "Payoffs": ["institution_utility", "welfare"],
    }
    for title, names in panels.items():
        for name in names:
            first = [[0, metrics[f"{name}_before"][0]]] if f"{name}_before" in metrics else []
            assert (
                lines.pop((title, metric_title(name))) == first + metrics[["round", name]].to_numpy().tolist()
            )
    for name in ("acceptance_rate", "tpr"):
        for group, own in result.groups.groupby("group"):
            drawn = lines.pop((f"{metric_title(name)} by group", f"Group {group}"))
            assert drawn == own[["round", name]].to_numpy().tolist()
    (threshold,) = lines.values()
    assert threshold == np.column_stack([rules["round"], rules.threshold / rules.weight_x]).tolist()
