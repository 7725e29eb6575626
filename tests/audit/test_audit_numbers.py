"""The numbers on the page, against plain runs, scikit-learn and SciPy."""

import numpy as np
import pytest
from audit_cases import Page, applicants
from pytest import approx  # noqa: PT013
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gameable
from gameable.batch.audit.ledger import play
from gameable.batch.audit.trials import Trials
from gameable.batch.intervals import count, total
from gameable.core.streams import derived_seed
from gameable.model.scenario import prepare

TABLE = applicants()
INPUTS = ["income", "debt"]
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(TABLE[INPUTS], TABLE.repaid)
SCENARIO = {"data": TABLE, "label": "repaid", "favorable": 1, "group": "region", "fp_loss": 3}
SEED = 4


def run(seed=SEED, **changes):
    return gameable.run(seed=seed, **{**SCENARIO, "learner": MODEL, **changes})


def stage(people, name):
    return people[[f"{name}_{each}" for each in INPUTS]].set_axis(INPUTS, axis="columns")


def worth(accepted, qualified):
    return accepted * np.where(qualified, 1, -3)


def wilson(flags):
    interval = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return [flags.sum(), *(len(flags) * np.array(interval))]


def student(values):
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    return [values.sum(), *(len(values) * np.array(interval))]


def shown(values):
    return approx(values, abs=0.5)


@pytest.fixture(scope="module")
def report():
    return gameable.audit(seed=SEED, learner=MODEL, **SCENARIO)


@pytest.fixture(scope="module")
def page(report):
    assert (report.trial_people, report.trial_runs) == (len(TABLE), 1)
    return Page(report.html)


@pytest.fixture(scope="module")
def people():
    people = run().people
    people["cheated"] = (MODEL.predict(stage(people, "reported")) == 1) & (
        MODEL.predict(stage(people, "real")) == 0
    )
    return people


def test_before_and_after(page, people):
    first, last = (MODEL.predict(stage(people, name)) == 1 for name in ("start", "reported"))
    before, after = first & (TABLE.repaid == 0), last & ~people.qualified
    expected = wilson(before), wilson(after), student(after.astype(int) - before)
    assert page.row("outcomes-table", "False positives") == [shown(each) for each in expected]
    before, after = worth(first, TABLE.repaid == 1), worth(last, people.qualified)
    expected = student(before), student(after), student(after - before)
    assert page.row("outcomes-table", "Utility") == [shown(each) for each in expected]
    assert f"utility falls by {(before - after).sum()}." in page.text
    if_not_causal = (before - worth(last, TABLE.repaid == 1)).sum()
    assert f"nobody's outcome, utility would change by −{if_not_causal} " in page.text


def test_false_positives_split_into_gamed_and_honest(page, people):
    bad = people.accepted & ~people.qualified
    assert page.row("responses-table", "Gamed in")[0] == shown(wilson(people.cheated))
    assert page.row("responses-table", "… with a bad")[0] == shown(wilson(bad & people.cheated))
    assert page.row("responses-table", "Honest false")[0] == shown(wilson(bad & ~people.cheated))
    assert f"{people.cheated.sum()} of 1,600 applicants ({people.cheated.mean():.1%}) game" in page.text


def test_features_are_in_the_users_units(page, people):
    fakes = stage(people, "reported") - stage(people, "real")
    squares = (fakes / (2 * stats.iqr(TABLE[INPUTS], axis=0))) ** 2
    shares = squares.div(squares.sum(axis="columns"), axis="index").mean()
    for name in INPUTS:
        (share,), (fakers,), _, (typical,), *_ = page.row("features-table", name)
        assert share == approx(100 * shares[name], abs=0.05)
        assert fakers == (fakes[name] != 0).sum()
        assert typical == approx(fakes[name][fakes[name] != 0].median(), rel=0.02)


def test_costs_are_in_the_users_units(page):
    unit = 2 * stats.iqr(TABLE.income)
    longest_fake = optimize.brentq(lambda f: (1 - f**2) - 1.5 * f - 4.5 * f**2, 0, 1)
    expected = TABLE.income.median(), unit, unit / 3, unit * longest_fake, unit * 0.5**0.5
    assert page.row("reach-table", "income") == [approx([each], rel=0.005) for each in expected]


def test_groups(page, people):
    for name, members in people.groupby("group"):
        (size,), gamed, accepted, *_ = page.row("groups-table", name)
        assert size == len(members)
        assert gamed == approx(100 * np.array(wilson(members.cheated)) / size, abs=0.05)
        assert accepted[:2] == approx(100 * members[["accepted_before", "accepted"]].mean().values, abs=0.05)


def test_what_ifs_equal_plain_runs(page):
    cell = run(feedback_noise=0.2, detection=0.25).metrics.iloc[0]
    assert page.row("map-gamed", "0.2")[1] == [cell.gamed]
    assert page.row("map-utility", "0.2")[1] == [cell.institution_utility - cell.institution_utility_before]
    for row, changes in (("Imitating", {"imitator_share": 0.8}), ("Biased", {"perceiver_share": 1})):
        expected = run(**changes).metrics.iloc[0][["movers", "gamed", "delta_fp"]].tolist()
        assert [each[0] for each in page.row("behaviours-table", row)[:3]] == expected
    dearer = run(improve_cost=6, fake_cost=1.5, penalty=4.5).metrics.iloc[0]
    assert page.row("costs-table", "improving costs twice")[1][0] == dearer.delta_fp


def test_each_option_gains_what_fresh_runs_gain(page, report):
    def worth_with(changes):
        runs = (run(derived_seed(SEED, f"audit/{each}"), **changes).people for each in range(3))
        return np.mean([worth(each.accepted, each.qualified) for each in runs], axis=0)

    current = worth_with({})
    gains = [shown(student(worth_with(option.changes) - current)) for option in report.options]
    assert page.row("options-table", "Your utility") == gains
    assert [option.kind for option in report.options] == ["policy", "detection", "verify", "verify"]
    assert "detection" not in report.recommended.changes


def test_the_advised_cutoff_is_the_advised_shift(report):
    shifted = run(threshold_shift=report.recommended.changes["threshold_shift"]).people.accepted_before
    assert (shifted == (MODEL.predict_proba(TABLE[INPUTS])[:, 1] >= report.cutoff.value)).all()


@pytest.mark.parametrize("settings", [{}, {"anticipate": "rational"}, {"holdout": 0.4}])
def test_a_sample_is_judged_by_the_audited_rule(monkeypatch, settings):
    monkeypatch.setattr("gameable.batch.audit.trials._MOST_PEOPLE", 300)
    setup = prepare(None, SCENARIO | settings)
    audited = play(setup, SEED)
    trials = Trials(setup, audited, lambda: None)
    sample = play(trials.setup.varied({"detection": 0.1}), 9).result.people
    assert len(sample) == 300
    assert (sample.accepted_before == audited.result.people.accepted_before[sample.row].to_numpy()).all()
    counted = audited.ledger.held_out[sample.row].sum() if "holdout" in settings else 300
    assert len(trials.ledger({})) == counted


def test_costs_change_for_groups_with_their_own():
    setup = prepare("lending", {"groups.B.improve_cost": 5, "groups.A.margin": 0.1})
    trials = Trials(setup, play(setup, 0), lambda: None)
    changes = trials.for_each_group(lambda p: {"improve_cost": 2 * p.improve_cost})
    varied = setup.varied(changes).parameters
    assert [(p.improve_cost, p.margin) for p in map(varied.for_group, "AB")] == [(6, 0.1), (10, 0)]


def test_before_is_the_first_round_and_after_the_last():
    played = play(prepare("lending", {"rounds": 3, "retrain_every": 1, "turnover": 0.2}), 1)
    metrics, sums = played.result.metrics, played.ledger.sum()
    assert sums.fp_before == metrics.fp_before.iloc[0]
    assert (sums.fp, sums.gamed) == (metrics.fp.iloc[-1], metrics.gamed.iloc[-1])
    assert sums.welfare == approx(metrics.welfare.mean())


def test_intervals_cover_new_applicants_and_new_luck():
    setup = prepare("transparency", {"n_people": 400, "weights": [1], "threshold": 0.5, "label_noise": 0.1})
    ledgers = [play(setup, seed).ledger for seed in range(200)]
    for interval, name in ((count, "gamed"), (total, "delta_utility")):
        values, lows, highs = np.array([interval(each[name], 400) for each in ledgers]).T
        assert 0.9 < ((lows <= values.mean()) & (values.mean() <= highs)).mean() < 0.99
