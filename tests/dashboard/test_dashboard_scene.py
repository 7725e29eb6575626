"""The picture and the stories, against the table of people."""

import json

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.core.beliefs.bias import prelec_weights
from gameable.dashboard.scenario import opening_scenario
from gameable.dashboard.session import Session
from gameable.views.dashboard.charts import time_series
from gameable.views.dashboard.panels import counts, group_table
from gameable.views.dashboard.scene import View, scene
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.dashboard.stories import examples, story


def drawn(result, **view):
    return scene(Snapshot(result.model), View(**view).settled(result.model.history.latest))


def in_units(picture, fractions):
    low, high = (np.array([axis[end] for axis in picture["axes"]]) for end in ("low", "high"))
    return low + np.array(fractions) * (high - low)


def places(picture, moment):
    return in_units(picture, np.frombuffer(picture[moment], "<i4").reshape(-1, 2) / picture["resolution"])


def people_of(picture, result):
    return result.people.iloc[np.frombuffer(picture["people"], "<i4")]


def line(picture, kind):
    (found,) = (each["points"] for each in picture["backdrop"]["lines"] if each["kind"] == kind)
    return in_units(picture, found)


def test_one_feature_is_drawn_real_against_reported_with_the_threshold():
    result = gameable.run(seed=2)
    picture, rule = drawn(result), result.rules.iloc[0]
    people = people_of(picture, result)
    assert sorted(people["person"]) == list(range(100))
    for moment, columns in {"start": "start start", "turn": "real real", "end": "real reported"}.items():
        expected = people[[f"{each}_x" for each in columns.split()]]
        np.testing.assert_allclose(places(picture, moment), expected, atol=1e-4)
    np.testing.assert_allclose(line(picture, "threshold")[:, 1], rule["threshold"] / rule["weight_x"])
    for stage, column in ((1, "accepted_before"), (3, "accepted")):
        assert picture["stages"][stage]["accepted"] == "".join(map(str, people[column].astype(int)))


def test_boundaries_and_shaded_regions_agree_with_the_people():
    result = gameable.run("bias-regions", n_people=1200, seed=1)
    picture, weights = drawn(result), np.array([0.65, 0.35])
    np.testing.assert_allclose(line(picture, "true") @ weights, 800, atol=0.2)
    np.testing.assert_allclose(line(picture, "perceived") @ prelec_weights(weights, 0.5), 800, atol=0.2)
    shading = picture["backdrop"]["regions"]
    codes = np.array(list(shading["codes"]), dtype=int).reshape(shading["cells"], -1)
    start = np.frombuffer(picture["start"], "<i4").reshape(-1, 2) / picture["resolution"]
    column, row = np.rint(np.clip(start, 0, 1) * (shading["cells"] - 1)).astype(int).T
    regions = people_of(picture, result)["region"].to_numpy(int)
    assert set(regions) == set(range(7))
    assert (codes[row, column] == regions).mean() > 0.97  # the rest stand in a cell that an edge cuts


def test_the_boundary_passes_through_the_chosen_persons_other_features():
    result = gameable.run("lending", feedback_noise=0, seed=1)
    person = examples(Snapshot(result.model))["gamed the rule"]
    picture = drawn(result, across=0, up=1, person=person)
    (x0, y0), (x1, y1) = line(picture, "true")
    landed = result.people.iloc[person]
    expected = y0 + (y1 - y0) * (landed["reported_income"] - x0) / (x1 - x0)
    assert landed["reported_debt_ratio"] == pytest.approx(expected, abs=1e-3)


def test_the_score_is_above_zero_for_the_accepted():
    result = gameable.run("lending", seed=1)
    picture = drawn(result, score=True)
    scores, accepted = places(picture, "end")[:, 1], people_of(picture, result)["accepted"]
    assert scores[accepted].min() > -1e-3
    assert scores[~accepted].max() < 1e-3


def test_a_sample_is_drawn_but_everyone_is_counted_and_can_be_chosen():
    result = gameable.run(n_people=5000, seed=1)
    sample = set(people_of(drawn(result), result)["person"])
    outsider = min(set(range(5000)) - sample)
    picture = drawn(result, person=outsider, colour="outcome")
    assert len(sample) == 1500
    assert outsider in people_of(picture, result)["person"].to_list()
    assert picture["stages"][3]["legend"][1]["count"] == result.people["qualified"].sum()


def test_a_story_tells_the_threshold_heard_and_the_true_one():
    result = gameable.run(feedback_noise=0.05, seed=2)
    rule, people = result.rules.iloc[0], result.people
    threshold = rule["threshold"] / rule["weight_x"]
    for person in people[people["action"] != "stayed"].itertuples():
        parts = dict(story(Snapshot(result.model), person.person)["parts"])
        # People aim exactly at what they heard.
        heard, true = f"{person.reported_x:.3g}", f"{threshold:.3g}"
        verdict = ", which was right" if heard == true else f"; it really had to reach {true}"
        if heard == true and not person.accepted:
            verdict = "; it really had to go a hair past what they report"
        assert parts["Believed"] == f"That x had to reach {heard}{verdict}."
        assert ("false report" in parts["Result"]) == person.gamed


def test_a_later_moves_first_leg_is_its_real_change_alone():
    first, second = (gameable.run("lending", rounds=rounds, seed=0) for rounds in (1, 2))
    picture, names = drawn(second, across=0, up=1, score=False), ["income", "debt_ratio"]
    was, now = people_of(picture, first), people_of(picture, second)
    real, reported = ([f"{stage}_{name}" for name in names] for stage in ("real", "reported"))
    assert ((now["action"] == "faked") & (was[real].to_numpy() != was[reported].to_numpy()).any(axis=1)).any()
    spans = np.array([axis["high"] - axis["low"] for axis in picture["axes"]])
    leg = places(picture, "turn") - places(picture, "start")
    np.testing.assert_allclose(leg / spans, (now[real] - was[real]) / spans, atol=2e-4)


def test_a_story_agrees_with_itself_in_a_later_round():
    result = gameable.run("bias-regions", rounds=2, seed=0)
    run, people = Snapshot(result.model), result.people
    undershot = people[(people["region"] == 3) & (people["action"] == "stayed")]
    assert len(undershot) > 5
    for person in undershot["person"]:
        parts = dict(story(run, person)["parts"])
        assert parts["Believed"].startswith("That they were past the line, which they were not.")
        assert parts["Chose"].startswith("To keep the false report of an earlier round. Choosing afresh")


@pytest.mark.parametrize("detection", [0.1, 0.9])
def test_the_chart_counts_movers_by_the_longer_part_of_their_move(detection):
    session = Session(opening_scenario(None, {"detection": detection, "rounds": 2}))
    session.answer({"number": 1, "action": "step"})
    people = gameable.run(detection=detection, seed=0).people
    real, fake = people["real_x"] - people["start_x"], people["reported_x"] - people["real_x"]
    improve, faking, _ = time_series(session.state.value.run, None)["charts"][1]["lines"]
    assert [each["runs"][0][1] for each in (improve, faking)] == [(real > fake).sum(), (fake > real).sum()]
    assert (faking["runs"][0][1] == 0) == (detection == 0.9)
    assert len(improve["runs"][0]) == 4


def test_a_small_group_is_listed_but_not_compared():
    x = np.r_[np.linspace(0, 1, 40), np.linspace(0, 1, 40) - 0.25, 1]
    table = pd.DataFrame({"x": x, "y": x > 0.5, "town": ["a"] * 40 + ["b"] * 40 + ["c"]})
    result = gameable.run(
        data=table, label="y", favorable=True, group="town", weights=[1], threshold=0.5, budget=0
    )
    shown = group_table(Snapshot(result.model), None)
    assert [row["group"] for row in shown["rows"]] == ["a", "b", "c"]
    assert (
        shown["note"]
        == "The acceptance rates are 25.0 points apart. Groups of under 30 people are not compared."
    )


def test_the_page_says_where_someone_beyond_the_axes_is():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    table["repaid"] = (table["a"] + table["b"] > 0).astype(int)
    table.loc[7, ["a", "b", "repaid"]] = 900, 2, 1
    table.loc[8, "a"] = np.nan
    result = gameable.run(data=table, label="repaid", seed=0)
    assert [drawn(result, person=person)["whereabouts"] for person in (6, 7, 8)] == [
        "",
        "Person 7 is beyond the axes, at 900 across and 2 up.",
        "Person 8 has an empty cell here, and so no dot.",
    ]


def test_a_score_that_loans_change_is_not_coloured_as_an_improvement():
    result = gameable.run("consequences", n_people=200, rounds=2)
    assert (result.people["real_score"] != result.people["start_score"]).any()
    legend = drawn(result, colour="action")["stages"][3]["legend"]
    assert {each["label"]: each["count"] for each in legend if each["count"]} == {"Stayed": 200}


def stories_of(result):
    run = Snapshot(result.model)
    return [dict(story(run, person)["parts"]) for person in result.people["person"]]


@pytest.mark.parametrize("settings", [{"explanation": "peers", "peers": 4}, {"capacity": 20, "margin": 0.05}])
def test_a_story_compares_a_belief_with_the_line_that_decided(settings):
    result = gameable.run(seed=1, feedback_noise=0, **settings)
    people, cutoff = result.people, line(drawn(result), "threshold")[0, 1]
    assert people["reported_x"][people["accepted"]].min() > cutoff - 1e-6
    assert people["reported_x"][~people["accepted"]].max() < cutoff + 1e-6
    beliefs = [each["Believed"] for each in stories_of(result) if "; " in each["Believed"]]
    assert len(beliefs) > 10
    assert all(
        each.endswith((f"had to reach {cutoff:.3g}.", "a hair past what they report.")) for each in beliefs
    )


def test_a_story_says_what_someone_was_not_told_or_would_not_do():
    silent = gameable.run(seed=1, explanation="none")
    assert "says no more" in drawn(silent)["stages"][1]["caption"]
    assert [zone["kind"] for zone in drawn(silent)["backdrop"]["zones"]] == ["accepted"]
    told_nothing = ["told nothing" in each["Believed"] for each in stories_of(silent)]
    assert told_nothing == (~silent.people["accepted_before"]).to_list()

    some, everyone = (gameable.run(seed=1, responsive_share=share) for share in (0.5, 1))
    never = np.array(["never respond" in each["Chose"] for each in stories_of(some)])
    assert (some.people["action"] == everyone.people["action"].where(~never, "stayed")).all()

    result = gameable.run("lending", n_people=200, seed=1, explanation="reasons", reasons=1)
    run, movers = Snapshot(result.model), result.people.query("action != 'stayed'")["person"]
    assert len(movers) > 3
    for tale in (story(run, person) for person in movers):
        ((changed, *_),) = tale["features"]
        assert dict(tale["parts"])["Believed"].endswith(f"their reasons named {changed}.")


def test_a_story_aims_with_a_figure_that_the_person_has():
    table = pd.DataFrame({"income": [np.nan, *range(9)], "savings": [0.0, *range(9)], "y": [0, 1] * 5})
    rule = {"weights": {"income": 5, "savings": 1}, "threshold": 40, "feedback_noise": 0}
    result = gameable.run(data=table, label="y", favorable=1, features=["income", "savings"], **rule)
    blank, stated = (each["Believed"] for each in stories_of(result)[:2])
    assert blank.startswith("That savings had to reach")
    assert stated == "That income had to reach 8, given their other figures, which was right."


def test_under_a_points_table_a_story_counts_the_points_that_are_lacking():
    table = pd.DataFrame({"income": np.arange(10.0), "y": [0, 1] * 5})
    card = pd.DataFrame(
        {"feature": "income", "bin": ["(-inf, 1)", "[1, 5)", "[5, inf)"], "points": [0, 12, 30]}
    )
    result = gameable.run(data=table, label="y", favorable=1, learner=card, threshold=25, feedback_noise=0)
    assert [each["Believed"] for each in stories_of(result)[:2]] == [
        f"That they lacked {points} points, which was right." for points in (25, 13)
    ]
    assert drawn(result)["stages"][0]["caption"] == "The Institution uses a fixed scorecard."


def test_a_story_counts_the_points_of_a_derived_feature():
    table = pd.DataFrame({"income": np.arange(10.0, 30), "debt": np.resize([8.0, 9], 20), "y": [0, 1] * 10})
    table["dti"] = table.debt / table.income
    card = pd.DataFrame({"feature": "dti", "bin": ["(-inf, 0.5)", "[0.5, inf)"], "points": [30, 5]})
    features = {"income": "fake", "debt": "none", "dti": {"formula": "debt / income"}}
    result = gameable.run(data=table, label="y", favorable=1, features=features, learner=card, threshold=25)
    assert stories_of(result)[5]["Believed"] == "That they lacked 20 points, which was right."
    assert result.people.reported_income[5] == pytest.approx(18, rel=1e-5)
    assert drawn(result)["stages"][0]["caption"] == "The Institution uses a fixed scorecard."


def test_a_false_category_shows_in_the_score_the_colour_and_the_story():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"income": random.normal(size=200), "job": random.choice(["none", "steady"], 200)})
    table["repaid"] = (table["income"] + 2 * (table["job"] == "steady") + random.normal(size=200) > 1) * 1
    result = gameable.run(data=table, label="repaid", features={"income": "none", "job": "fake"}, seed=0)
    picture, liars = drawn(result, score=True), result.people.query("real_job != reported_job")
    assert (
        {each["label"]: each["count"] for each in picture["stages"][3]["legend"]}["Faked"] == len(liars) > 5
    )
    real, reported = places(picture, "end")[people_of(picture, result)["gamed"]].T
    assert real.max() < 0 < reported.min()
    tale = story(Snapshot(result.model), int(liars["person"].iloc[0]))
    assert tale["features"] == [["job", "none", "none", "steady"]]
    assert dict(tale["parts"])["Believed"] == "That another answer for job would raise their score."


def awkward_table(columns):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"debt": random.normal(0, 1e-6, 60), "visits": random.integers(0, 40, 60)})
    table["age"], table["city"] = random.integers(18, 70, 60), random.choice(list("abcdefghij"), 60)
    table["repaid"] = (table["debt"] + random.normal(0, 5e-7, 60) < 0).astype(int)
    table.loc[:5, "debt"] = np.nan
    return {"data": table[[*columns, "repaid"]], "label": "repaid"}


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "bias-regions", "n_people": 1},
        {"preset": "lending", "n_people": 40, "benefit": 0, "threshold_shift": 50},
        {"preset": "lending", "n_people": 40, "perceiver_share": 0.5, "imitator_share": 0.3, "enforce": True}
        | {"rounds": 3, "turnover": 0.4, "groups": {"B": {"prelec_gamma": 2, "know_decision": False}}},
        {"n_people": 30, "learner": "boosting"},
        {"preset": "lending", "n_people": 60, "group_thresholds": "free"},
        {"preset": "bias-regions", "n_people": 30, "cost_spread": 1, "honest_share": 0.3, "caution": 5},
        {"preset": "bias-regions", "n_people": 30, "explanation": "counterfactual", "responsive_share": 0.5},
        {"preset": "lending", "n_people": 40, "explanation": "peers", "peers": 3, "imitator_share": 0.5},
        {"preset": "lending", "n_people": 40, "explanation": "reasons", "capacity": 9, "lottery": 0.1},
        {"preset": "lending", "n_people": 40, "explanation": "none", "accepted_leave": True, "rounds": 2},
        *(
            {
                **awkward_table(["debt", "visits", "city"]),
                "learner": learner,
                "rounds": 2,
                "perceiver_share": 0.5,
            }
            | {"features": {"debt": {"blank": "both"}, "visits": "both", "city": "fake"}}
            for learner in ("logistic", "boosting")
        ),
        {"weights": [0], "threshold": 0, "know_decision": False, "n_people": 10},
        {**awkward_table(["debt", "city"]), "know_decision": False},
        {**awkward_table(["debt", "visits", "age", "city"]), "group": "city", "perceiver_share": 1},
        {**awkward_table(["debt", "visits", "age", "city"]), "learner": "boosting", "know_decision": False},
        {**awkward_table(["debt", "visits"]), "learner": "boosting", "explanation": "counterfactual"},
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_view_and_story_of_an_unusual_run_is_fit_for_a_browser(settings):
    result = gameable.run(seed=0, **settings)
    views = [{"colour": name} for name in drawn(result)["colours"]]
    views += [
        {"score": True},
        {"across": 2, "up": 0, "person": 0},
        {"across": 99, "person": -1, "colour": "x"},
    ]
    run = Snapshot(result.model)
    stories = [story(run, person) for person in result.people["person"]]
    others = [time_series(run, run), counts(run, None), group_table(run, None)]
    json.dumps([[drawn(result, **view) for view in views], others], allow_nan=False, default=bytes.hex)
    words = json.dumps(stories).replace("%", " ").replace(";", " ").replace(".", " ").split()
    assert not {"nan", "inf", "-inf"} & set(words)
