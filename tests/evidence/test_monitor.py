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
from gameable.batch.later import first_rule
from gameable.batch.monitoring.scores import earlier_scored
from gameable.batch.monitoring.step import Leads, applications_needed, find_step
from gameable.cli import main
from gameable.model.scenario import prepare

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
    for _ in range(200):
        earlier, later = (made.applicants(random, 5000, drift) for drift in (False, True))
        leads = (np.rint(each) @ made.POINTS if lumpy else each @ made.WEIGHTS for each in (earlier, later))
        alarms.append(find_step(Leads.of(*leads)).alarm)
    assert None not in alarms
    assert np.mean(alarms) <= 0.07


def test_three_percent_are_found_and_counted_where_psi_is_quiet():
    trials = [made.scorecard_trial(seed, 0.03) for seed in range(20)]
    assert sum(seen.alarm for seen, _ in trials) >= 19
    assert sum(seen.crossed.low <= crossed <= seen.crossed.high for seen, crossed in trials) >= 17
    assert np.mean([seen.crossed.value for seen, _ in trials]) == pytest.approx(150, rel=0.15)
    assert max(seen.psi for seen, _ in trials) < 0.1


def test_without_an_alarm_only_a_ceiling_is_given():
    quiet = [seen for seed in range(8) if not (seen := made.scorecard_trial(seed, 0.003)[0]).alarm]
    assert len(quiet) > 3
    assert all(seen.crossed[:2] == (0, 0) and seen.crossed.high > 15 for seen in quiet)
    assert "None shown" in quiet[0].html


def test_psi_is_the_usual_sum_over_deciles():
    earlier, later = np.arange(1000.0), np.r_[np.arange(1000.0), np.full(1000, 950.0)]
    assert Leads.of(earlier, later).psi == pytest.approx(9 * 0.05 * math.log(2) + 0.45 * math.log(5.5))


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


@pytest.mark.parametrize("noise", [0.05, 0.4])
def test_people_who_aim_with_noise_are_found_and_only_those_who_cross_are_counted(noise):
    trials = [made.scorecard_trial(seed, 0.3, noise=noise) for seed in range(10)]
    assert all(seen.alarm for seen, _ in trials)
    assert np.mean([seen.crossed.value / crossed for seen, crossed in trials]) == pytest.approx(1, abs=0.15)


def test_three_percent_are_found_on_a_lumpy_scorecard():
    assert sum(made.scorecard_trial(seed, 0.03, lumpy=True)[0].alarm for seed in range(40)) >= 38


def test_groups_may_come_from_several_columns(tables):
    earlier, later = (each.assign(branch=["a", "b"] * 10_000) for each in tables[:2])
    settings = {"data": earlier, "group": ["region", "branch"], **CARD}
    seen = gameable.monitor(later=later.assign(branch=later["branch"].str.upper()), **settings)
    assert seen.groups["later_rows"].tolist() == [5000] * 4
    assert seen.groups.query("alarm")["group"].tolist() == ["<b>north / a", "<b>north / b"]
    seen = gameable.monitor(later=later.drop(columns="branch"), **settings)
    assert seen.groups.empty
    assert "no column 'branch'" in seen.notes[-1]


def test_the_scenarios_missing_values_are_blank_in_the_later_table_too(tables):
    earlier, later = (each[:2000].drop(columns="region") for each in tables[:2])
    blank, worded = (
        [each.assign(debt=each["debt"].where(each.index % 10 > 0, cell)) for each in (earlier, later)]
        for cell in (np.nan, "withheld")
    )
    seen = gameable.monitor(data=worded[0], later=worded[1], label="repaid", missing_values=["withheld"])
    clean = gameable.monitor(data=blank[0], later=blank[1], label="repaid")
    assert seen.summary["rows"]["later"] == 2000
    assert (seen.psi, *seen.crossed) == pytest.approx((clean.psi, *clean.crossed))


def test_a_forest_is_not_judged_on_rows_that_it_remembers(tables):
    earlier, fresh = tables[0][:2000].drop(columns="region"), tables[0][2000:]
    forest = RandomForestClassifier(20, random_state=0).fit(earlier[made.FIELDS], earlier["repaid"])
    setup = prepare(None, {"data": earlier, "label": "repaid", "learner": forest})
    scored = earlier_scored(setup, first_rule(setup, 0), 0)
    unsure = np.abs(forest.predict_proba(fresh[made.FIELDS])[:, 1] - 0.5) < 0.12
    assert np.mean(np.abs(scored.leads) < math.log(0.62 / 0.38)) == pytest.approx(unsure.mean(), abs=0.03)
    assert "remembers" in scored.notes[0]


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
    step = find_step(Leads.of(np.repeat([-1.0, 1.0], 500), np.repeat([-1.0, 1.0], [300, 700])))
    assert step.alarm is None


def test_the_applications_needed_give_about_80_percent_power():
    assert 0.72 <= made.power_at_needed(0.03, 200)[1] <= 0.92
    leads = np.random.default_rng(0).normal(size=5000)
    assert applications_needed(leads, leads) is None


@pytest.mark.skipif(not made.INSPECTIONS.exists(), reason="the inspection scores are not here")
def test_both_grade_boundaries_are_found():
    assert [made.inspections_at(at).alarm for at in (13.5, 20.5, 27.5, 35.5)] == [True, False, True, False]


def test_the_command_writes_a_summary_and_a_report(tables, tmp_path, capsys):
    tables[0].to_parquet(tmp_path / "earlier.parquet")
    tables[1].to_parquet(tmp_path / "later.parquet")
    scenario, out = tmp_path / "scenario.toml", tmp_path / "out"
    scenario.write_text('data = "earlier.parquet"\nlabel = "repaid"\n')
    with pytest.raises(SystemExit) as ending:
        main(
            [
                "monitor",
                str(scenario),
                str(tmp_path / "later.parquet"),
                "--set",
                "group=region",
                "--out",
                str(out),
            ]
        )
    assert ending.value.code == 0
    assert "responding" in capsys.readouterr().out
    summary = json.loads((out / "monitor.json").read_text())
    assert list(summary) == [
        *("format", "verdict", "alarm", "p_value", "level", "crossed", "psi", "rows"),
        *("fields", "groups", "findings", "notes"),
    ]
    assert (summary["verdict"], summary["rows"]["later"]) == ("response", 20_000)
    page = (out / "monitor.html").read_text()
    assert "&lt;b&gt;north" in page
    assert "<b>north" not in page
