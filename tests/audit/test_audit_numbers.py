"""The numbers on the page, against plain runs, scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from audit_cases import Page, applicants
from pytest import approx  # noqa: PT013
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gameable
from gameable.batch.audit.audited import audited_run
from gameable.batch.audit.trials import Trials
from gameable.batch.compare.comparison import in_every_group
from gameable.batch.compare.ledger import Ledger
from gameable.batch.intervals import change_in_share, ratio_of_shares, share
from gameable.core.streams import derived_seed
from gameable.model.scenario import prepare

TABLE = applicants()
INPUTS = ["income", "debt"]
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(TABLE[INPUTS], TABLE.repaid)
SCENARIO = {"data": TABLE, "label": "repaid", "favorable": 1, "group": "region", "fp_loss": 3}
SEED = 4


def run(seed=SEED, **changes):
    return gameable.run(seed=seed, **{**SCENARIO, "learner": MODEL, "feedback_noise": 0, **changes})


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
    assert (report.evidence.trial_people, report.evidence.trial_runs) == (len(TABLE), 1)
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
    assert f"utility falls by {1000 * (before - after).mean():.0f} per 1,000" in page.text
    if_not_causal = f"{1000 * (before - worth(last, TABLE.repaid == 1)).mean():.0f}"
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
        (size,), accepted, *_, gamed = page.row("groups-table", name)
        assert size == len(members)
        assert gamed == approx(100 * np.array(wilson(members.cheated)) / size, abs=0.05)
        assert accepted[:2] == approx(100 * members[["accepted_before", "accepted"]].mean().values, abs=0.05)


def test_what_ifs_equal_plain_runs(page):
    cell = run(feedback_noise=0.2, detection=0.5).metrics.iloc[0]
    assert page.row("map-gamed", "0.2")[1] == [cell.gamed]
    assert page.row("map-utility", "0.2")[1] == shown(
        [(cell.institution_utility - cell.institution_utility_before) / 1.6]
    )
    for row, changes in (("Imitating", {"imitator_share": 0.8}), ("Misjudging", {"perceiver_share": 1})):
        expected = run(**changes).metrics.iloc[0][["movers", "gamed"]].tolist()
        assert [each[0] for each in page.row("behaviours-table", row)[:2]] == expected
    dearer = run(improve_cost=6, fake_cost=1.5, penalty=4.5).metrics.iloc[0]
    assert page.row("costs-table", "improving costs twice")[0][0] == dearer.gamed


def test_each_option_gains_what_fresh_runs_gain(page, report):
    def worth_with(changes):
        runs = (run(derived_seed(SEED, f"audit/{each}"), **changes).people for each in range(3))
        return np.mean([worth(each.accepted, each.qualified) for each in runs], axis=0)

    current = worth_with({})
    gains = [
        shown(np.array(student(worth_with(option.changes) - current)) / 1.6)
        for option in report.evidence.options
    ]
    assert page.row("options-table", "Your utility") == gains
    assert [option.kind for option in report.evidence.options] == ["policy", "verify"]
    assert set(report.recommended.changes) == {"threshold_shift"}


def test_disclosures_equal_plain_runs(report):
    table = report.tables["disclosure"].set_index("explanation")
    assert list(table.index) == ["none", "reasons", "weights", "counterfactual"]
    for explanation, row in table.iterrows():
        people = run(explanation=explanation).people
        assert row.gamed == people.gamed.sum()
        assert row.institution_utility == worth(people.accepted, people.qualified).sum()
        assert row.honest == (people.accepted & ~people.accepted_before & ~people.gamed).sum()
    honest = run(honest_share=1).people.query("not accepted_before")
    assert table.recourse["weights"] == honest.accepted.sum()
    assert report.tables["groups"].set_index("group").recourse_rate.to_dict() == approx(
        honest.groupby("group").accepted.mean().to_dict()
    )


def test_the_gini_and_the_impact_ratio(report, people):
    assert report.evidence.identity.gini_before == approx(
        2 * roc_auc_score(TABLE.repaid, MODEL.decision_function(TABLE[INPUTS])) - 1
    )
    rates = people.groupby("group").accepted_before.mean()
    assert report.tables["groups"].impact_ratio_before.min() == approx(rates.min() / rates.max())


def test_repairing_the_cutoff_is_set_apart(report):
    option, search = report.recommended, report.tables["search"]
    repaired = run(threshold_shift=search.threshold_shift[search.gain_before.idxmax()]).metrics.iloc[0]
    before = report.result.metrics.institution_utility_before[0]
    assert option.repair.value == repaired.institution_utility_before - before > 0
    fresh = (derived_seed(SEED, f"audit/{each}") for each in range(3))
    gains = [run(seed, **option.changes).metrics - run(seed).metrics for seed in fresh]
    rest = pd.concat(gains).institution_utility.mean() - (repaired.institution_utility_before - before)
    assert option.against_gaming.value == approx(rest)


def test_an_unpriced_check_breaks_even_at_its_price(report):
    row = report.tables["checks"].iloc[0]
    assert np.isnan(row.gain)
    check = {"check_rate": row.trial_rate, "check_cost": row.break_even_price}
    paid = run(**{f"features.{row.feature}.{name}": value for name, value in check.items()})
    assert row.break_even_price > 0
    assert paid.metrics.institution_utility[0] == approx(report.result.metrics.institution_utility[0])
    assert {"policy_gain", "verify_gain", "verify_break_even_price"} <= set(report.tables["costs"])


def test_intervals_of_ratios_and_of_changed_rates_cover():
    random, ratios, changes = np.random.default_rng(0), [], []
    for _ in range(300):
        ratios.append(
            ratio_of_shares(share(random.binomial(60, 0.3), 60), share(random.binomial(200, 0.6), 200))
        )
        luck, score = random.random((2, 400))
        first, last, bad = score > 0.5, score > 0.25, luck > score
        changes.append(change_in_share((first & bad, first), (last & bad, last)))
    for estimates, truth in ((ratios, 0.5), (changes, 0.125)):
        assert 0.92 < np.mean([each.low <= truth <= each.high for each in estimates]) < 0.98


def test_the_advised_cutoff_is_the_advised_shift(report):
    shifted = run(threshold_shift=report.recommended.changes["threshold_shift"]).people.accepted_before
    assert (shifted == (MODEL.predict_proba(TABLE[INPUTS])[:, 1] >= report.evidence.cutoff.value)).all()


@pytest.mark.parametrize("settings", [{}, {"anticipate": "rational"}, {"holdout": 0.4}])
def test_a_sample_is_judged_by_the_audited_rule(monkeypatch, settings):
    monkeypatch.setattr("gameable.batch.audit.trials._MOST_PEOPLE", 300)
    setup = prepare(None, SCENARIO | settings)
    audited = audited_run(setup, SEED)
    trials = Trials(setup, audited, lambda: None)
    sample = audited_run(trials.setup.varied({"detection": 0.1}), 9).result.people
    assert len(sample) == 300
    assert (sample.accepted_before == audited.result.people.accepted_before[sample.row].to_numpy()).all()
    counted = audited.held_out[sample.row].sum() if "holdout" in settings else 300
    assert trials.search.current.rows == counted


def test_costs_change_for_groups_with_their_own():
    setup = prepare("lending", {"groups.B.improve_cost": 5, "groups.A.margin": 0.1})
    changes = in_every_group(lambda p: {"improve_cost": 2 * p.improve_cost}, setup)
    varied = setup.varied(changes).parameters
    assert [(p.improve_cost, p.margin) for p in map(varied.for_group, "AB")] == [(6, 0.1), (10, 0)]


def test_before_is_the_first_round_and_after_the_last():
    played = audited_run(prepare("lending", {"rounds": 3, "retrain_every": 1, "turnover": 0.2}), 1)
    metrics = played.result.metrics
    sums = pd.Series({name: column.sum() for name, column in played.ledger.columns.items()})
    assert sums.fp_before == metrics.fp_before.iloc[0]
    assert (sums.fp, sums.gamed) == (metrics.fp.iloc[-1], metrics.gamed.iloc[-1])
    assert sums.welfare == approx(metrics.welfare.mean())


def test_intervals_cover_new_applicants_and_new_luck():
    setup = prepare("transparency", {"n_people": 400, "weights": [1], "threshold": 0.5, "label_noise": 0.1})
    ledgers = [audited_run(setup, seed).ledger for seed in range(200)]
    for interval, name in ((Ledger.count, "gamed"), (Ledger.total, "delta_utility")):
        values, lows, highs = np.array([interval(each, name) for each in ledgers]).T
        assert 0.9 < ((lows <= values.mean()) & (values.mean() <= highs)).mean() < 0.99
