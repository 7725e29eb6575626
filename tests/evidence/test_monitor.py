"""Monitoring, on applicants from the benchmark's generator, which owes nothing to the model."""

import json
import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import gameable
from gameable.batch.monitoring.scores import Scores
from gameable.batch.monitoring.step import applications_needed, find_step
from gameable.batch.monitoring.verified import measured_liar_share
from gameable.cli import main

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "monitoring.py")))
CARD = {
    "label": "repaid",
    "weights": dict(zip(made.FIELDS, made.WEIGHTS.tolist(), strict=True)),
    "threshold": 0,
}


@pytest.fixture(scope="module")
def tables():
    """Only the north responds, by raising its income. Also how many crossed, and their mean raise."""
    random = np.random.default_rng(1)
    region = np.repeat(["<b>north", "south"], 10_000)
    earlier = made.table(random, made.applicants(random, 20_000)).assign(region=region)
    values = made.applicants(random, 20_000, drift=True)
    north, crossed = made.gamed(random, values[:10_000], lambda each: each @ made.WEIGHTS, 0.2, 0.01)
    later = pd.DataFrame(np.r_[north, values[10_000:]], columns=made.FIELDS).assign(region=region)
    return earlier, later, crossed, (north - values[:10_000])[:, 0].sum() / crossed


@pytest.mark.parametrize("lumpy", [False, True])
def test_honest_drift_seldom_raises_the_alarm(lumpy):
    random, alarms = np.random.default_rng(0), []
    for _ in range(100):
        earlier, later = (made.applicants(random, 5000, drift) for drift in (False, True))
        scores = (np.rint(each) @ made.POINTS if lumpy else each @ made.WEIGHTS for each in (earlier, later))
        alarms.append(find_step(Scores.sorted(*scores)).found)
    assert np.mean(alarms) <= 0.07


@pytest.mark.parametrize("rule", made.RULES)
def test_three_percent_are_found_and_counted(rule):
    trials = made.Trials(rule, sharing=4)
    found = [trials.run(seed, 0.03) for seed in range(4)]
    assert all(each.alarm and each.cause is None for each, _ in found)
    assert sum(each.crossed.low <= truth <= each.crossed.high for each, truth in found) >= 3


def test_ordinary_business_seldom_raises_the_alarm_and_is_named():
    found = {name: made.Trials("smooth", name).run(seed)[0] for seed, name in enumerate(made.BUSINESS)}
    assert sum(each.alarm is True for each in found.values()) <= 1
    causes = {"fewer overrides": "selection", "repeat customers": "selection", "more rounding": "recording"}
    assert {name: found[name].cause for name in causes} == causes
    assert (found["accepted loans only"].alarm, found["drift alone"].cause) == (None, None)


def test_a_gradual_selection_is_no_wide_pile():
    trials = made.Trials("smooth", "a rough check before applying", sharing=4)
    assert sum(map(trials.false_alarm, range(4, 10))) <= 1


@pytest.mark.parametrize("business", ["fewer overrides", "the referred drop out"])
def test_a_selection_beside_a_response_is_named_and_not_counted(business):
    named = []
    for trials in (made.Trials(rule, business, sharing=2) for rule in ("smooth", "card")):
        found = [trials.run(seed, 0.03) for seed in range(6)]
        value, low, high = np.array([np.divide(each.crossed, truth) for each, truth in found]).T
        assert value.mean() == pytest.approx(1, abs=0.15)
        assert np.sum((low <= 1) & (high >= 1)) >= 5
        named += ["a selection beside the response" in " ".join(each.findings) for each, _ in found]
    assert np.mean(named) >= 0.5  # about two in three over many trials, and one in twenty without a selection


def test_without_an_alarm_the_ceiling_is_none_on_fraud_and_padding_is_counted(tables):
    honest = made.applicants(np.random.default_rng(3), 5000)
    padded = honest + np.array([0.5, 0, 0, 0])
    truth = np.sum((padded @ made.WEIGHTS >= 0) & (honest @ made.WEIGHTS < 0))
    later = pd.DataFrame(padded, columns=made.FIELDS)
    seen = gameable.monitor(data=tables[0][:5000], later=later, features=made.FEATURES, **CARD)
    assert (seen.alarm, *seen.crossed[:2]) == (False, 0, 0)
    assert "no ceiling on fraud" in str(seen)
    assert seen.admitted_by_drift.low < truth < seen.admitted_by_drift.high
    assert seen.drift.query("stands_out").set_index("field")["move"].to_dict() == {
        "income": pytest.approx(0.5, abs=0.05)
    }


def test_the_intervals_of_drift_and_of_a_verified_sample_hold_the_truth():
    trials = made.Trials("smooth")
    covered = pd.DataFrame([made.padded_trial(trials, seed, uneven=bool(seed % 2)) for seed in range(10)])
    assert covered.mean().min() >= 0.8


def test_a_verified_sample_must_cover_all_scores(tables):
    later = tables[1][:3000]
    accepted = later[made.FIELDS] @ made.WEIGHTS >= 0
    for checked, message in (
        (np.nan, "is empty"),
        (later.income.where(accepted), "0 of the .* declined"),
        ("x", "numbers"),
    ):
        with pytest.raises(gameable.InputError, match=message):
            gameable.monitor(
                data=tables[0][:3000], later=later.assign(true=checked), verified={"income": "true"}, **CARD
            )


def test_a_rule_that_was_not_in_force_gives_no_all_clear(tables):
    earlier, later = tables[0][:3000], tables[0][3000:6000]
    score = later[made.FIELDS] @ made.WEIGHTS
    for settings, table, verdict in (
        ({"label": "repaid"}, later, (None, "rule")),
        (CARD, later.assign(approved=score >= 0.5), (None, "rule")),
        (CARD, later.assign(approved=(score >= 0) | (later.index % 10 == 0)), (False, None)),
    ):
        seen = gameable.monitor(data=earlier, later=table, **settings)
        assert (seen.alarm, seen.cause) == verdict
    assert "threshold_shift" in " ".join(
        gameable.monitor(data=earlier, later=later, threshold_shift=0.2, **CARD).notes
    )


def test_weights_undo_a_sample_and_knock_outs_are_left_out(tables):
    def sampled(table):
        declined = table[made.FIELDS] @ made.WEIGHTS < 0
        return table.assign(w=np.where(declined, 30.0, 10.0))[~declined | (table.index % 3 == 0)]

    earlier, later, crossed, _ = tables
    seen = gameable.monitor(data=earlier.assign(w=1), later=sampled(later), sample_weight="w", **CARD)
    assert seen.crossed.low < 10 * crossed < seen.crossed.high < 12 * crossed
    seen = gameable.monitor(data=earlier, later=later, knockouts=["debt > 1"], **CARD)
    assert seen.summary["rows"] == {"earlier": (earlier.debt <= 1).sum(), "later": (later.debt <= 1).sum()}


def test_psi_is_the_usual_sum_over_deciles():
    earlier, later = np.arange(1000.0), np.r_[np.arange(1000.0), np.full(1000, 950.0)]
    assert Scores.sorted(earlier, later).psi == pytest.approx(9 * 0.05 * math.log(2) + 0.45 * math.log(5.5))


def test_the_field_and_the_group_are_named(tables):
    earlier, later, crossed, raised = tables
    seen = gameable.monitor(data=earlier, later=later, group="region", **CARD)
    assert seen.crossed.low < crossed < seen.crossed.high
    assert seen.fields.query("stands_out")["field"].tolist() == ["income"]
    assert seen.fields["move"][0] == pytest.approx(raised, rel=0.25)
    assert seen.groups["alarm"].tolist() == [True, False]
    assert seen.groups["crossed"].tolist() == [pytest.approx(crossed, rel=0.1), 0]


def test_the_response_of_the_lending_preset_is_found():
    people = gameable.run("lending", n_people=4000, seed=2).people
    crossed = (people["accepted"] & ~people["accepted_before"]).sum()
    seen = gameable.monitor("lending", n_people=4000, seed=2, later=people)
    assert seen.alarm
    assert seen.crossed.low <= crossed <= seen.crossed.high
    assert seen.crossed.low > 0.8 * crossed
    assert "bunch" in seen.findings[0]
    assert not any("step down" in note for note in seen.notes)


def test_people_who_aim_with_noise_are_found_and_only_those_who_cross_are_counted():
    trials = made.Trials("smooth", sharing=4)
    found = [trials.run(seed, 0.3, 0.4) for seed in range(4)]
    assert np.mean([each.crossed.value / crossed for each, crossed in found]) == pytest.approx(1, abs=0.2)


def test_groups_may_come_from_several_columns(tables):
    earlier, later = (each.assign(branch=["a", "b"] * 10_000) for each in tables[:2])
    settings = {"data": earlier, "group": ["region", "branch"], **CARD}
    seen = gameable.monitor(later=later.assign(branch=later["branch"].str.upper()), **settings)
    assert seen.groups["later_rows"].tolist() == [5000] * 4
    assert seen.groups.query("alarm")["group"].tolist() == ["<b>north / a", "<b>north / b"]
    seen = gameable.monitor(later=later.drop(columns="branch"), **settings)
    assert seen.groups.empty
    assert "no column 'branch'" in " ".join(seen.notes)


def test_the_scenarios_missing_values_are_blank_in_the_later_table_too(tables):
    earlier, later = (each[:2000].drop(columns="region") for each in tables[:2])
    blank, worded = (
        [each.assign(debt=each["debt"].where(each.index % 10 > 0, cell)) for each in (earlier, later)]
        for cell in (np.nan, "withheld")
    )
    seen = gameable.monitor(data=worded[0], later=worded[1], label="repaid", missing_values=["withheld"])
    clean = gameable.monitor(data=blank[0], later=blank[1], label="repaid")
    assert seen.summary["rows"]["later"] == 2000
    assert (seen.psi, *seen.admitted_by_drift) == pytest.approx((clean.psi, *clean.admitted_by_drift))


def test_a_forest_is_not_judged_on_rows_that_it_remembers(tables):
    earlier, fresh = tables[0][:2000].drop(columns="region"), tables[0][2000:]
    forest = RandomForestClassifier(20, random_state=0).fit(earlier[made.FIELDS], earlier["repaid"])
    seen = gameable.monitor(data=earlier, later=fresh[:2000], label="repaid", learner=forest)
    unsure = np.abs(forest.predict_proba(fresh[made.FIELDS])[:, 1] - 0.5) < 0.12
    assert np.mean(np.abs(seen.response.scores.earlier.scores) < math.log(0.62 / 0.38)) == pytest.approx(
        unsure.mean(), abs=0.03
    )
    assert "remembers" in " ".join(seen.notes)


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        (40, {}, "later table has too few rows"),
        (5000, {"threshold": 50}, "earlier table has too few rows"),
    ],
)
def test_too_few_rows_near_the_cutoff_give_no_verdict(tables, tmp_path, rows, settings, cause):
    seen = gameable.monitor(data=tables[0], later=tables[1][:rows], out=tmp_path, **CARD | settings)
    summary = json.loads((tmp_path / "monitor.json").read_text())
    assert seen.alarm is None
    assert (summary["verdict"], summary["p_value"], summary["crossed"]["value"]) == ("undecided", None, None)
    assert cause in seen.notes[-1]


def test_a_score_with_two_values_gives_no_verdict():
    step = find_step(Scores.sorted(np.repeat([-1.0, 1.0], 500), np.repeat([-1.0, 1.0], [300, 700])))
    assert "fewer than 3 values" in step.obstacle


def test_the_applications_needed_give_about_80_percent_power():
    assert 0.72 <= made.power_at_needed(0.03, 200)[1] <= 0.92
    scores = np.random.default_rng(0).normal(size=5000)
    assert applications_needed(scores, scores) is None


@pytest.mark.skipif(not made.INSPECTIONS.exists(), reason="the inspection scores are not here")
def test_both_grade_boundaries_are_found():
    seen = [made.inspections_at(at) for at in (13.5, 20.5, 27.5, 35.5)]
    assert [each.alarm for each in seen] == [True, False, True, False]
    assert seen[0].crossed.low > 1000  # that pile covers all the accepted scores


def test_the_command_writes_a_folder_that_replays(tables, tmp_path, capsys):
    earlier, later = (each[::4] for each in tables[:2])
    later = later.assign(
        ssn=np.arange(5000) + 10**8, true=(later.income - (later.index % 5 == 0))[::8], spare=1
    )
    earlier.to_parquet(tmp_path / "earlier.parquet")
    later.to_parquet(tmp_path / "third.parquet")
    scenario, out = tmp_path / "scenario.toml", tmp_path / "out"
    weights = made.WEIGHTS.tolist()
    scenario.write_text(
        f'data = "earlier.parquet"\nlabel = "repaid"\ngroup = "region"\nweights = {weights}\nthreshold = 0'
    )
    options = ["--id", "ssn", "--verified", "income=true", "--out", out]
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, ["monitor", scenario, tmp_path / "third.parquet", *options])))
    assert ending.value.code == 0
    assert "responding" in capsys.readouterr().out
    summary = json.loads((out / "monitor.json").read_text())
    assert (summary["verdict"], summary["cause"], summary["later"]["name"]) == (
        "response",
        None,
        "third.parquet",
    )
    assert summary["verified"][0]["misstated"] == 0.2
    page = (out / "monitor.html").read_text()
    assert "&lt;b&gt;north" in page
    assert "<b>north" not in page
    stored = pd.read_parquet(out / "later.parquet")
    assert "spare" not in stored
    assert stored["ssn"].max() < 5000
    again = gameable.monitor(out)
    assert again.summary | {key: summary[key] for key in ("date", "notes")} == summary
    assert measured_liar_share(out) == measured_liar_share(again) == again.liar_share
    assert again.files_to_check(0.01) == pytest.approx(25 * again.files_to_check(0.05), rel=0.01)
