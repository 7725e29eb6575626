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
    assert report.evidence.trial_people == len(TABLE)
    return Page(report.html)


@pytest.fixture(scope="module")
def people():
    people = run().people
    people["cheated"] = (MODEL.predict(stage(people, "reported")) == 1) & (
        MODEL.predict(stage(people, "real")) == 0
    )
    return people


def estimate(table, row, name):
    return table.loc[row, [name, f"{name}_low", f"{name}_high"]].tolist()


def test_the_first_page_is_the_exposure(report, page):
    found = gameable.exposure(learner=MODEL, **SCENARIO)
    pd.testing.assert_frame_equal(report.tables["exposure"], found.table)
    pd.testing.assert_frame_equal(report.exposure.fields, found.fields)
    assert " ".join(str(found).splitlines()[:1]) in report.findings[0]
    assert page.row("exposure-table", "20%") == [[found.at(0.2)["admitted"]]]
    admitted = TABLE.iloc[found.people.person[found.admitted()]]
    for row, bad in (
        ("as often", 1 - admitted.repaid.mean()),
        ("twice", min(2 - 2 * admitted.repaid.mean(), 1)),
    ):
        change = len(admitted) * (1 - 4 * bad) / 1.6
        expected = [approx([share * change], rel=0.05) for share in (0.01, 0.05, 0.25)]
        assert page.row("loss-table", f"Liars go bad {row}") == expected


def test_before_and_after_and_the_loss_split_between_liars_and_the_honest(report, page, people):
    table = report.tables["outcomes"].set_index("measure")
    first, last = (MODEL.predict(stage(people, name)) == 1 for name in ("start", "reported"))
    before, after = first & (TABLE.repaid == 0), last & ~people.qualified
    assert estimate(table, "fp", "after") == approx(wilson(after))
    assert estimate(table, "fp", "change") == approx(student(after.astype(int) - before))
    change = worth(last, people.qualified) - worth(first, TABLE.repaid == 1)
    assert estimate(table, "institution_utility", "change") == approx(student(change))
    assert table.change["gamed_utility"] == change[people.cheated].sum()
    assert table.change["honest_utility"] == change[~people.cheated].sum()
    assert f"Liars account for −{-change[people.cheated].sum() / 1.6:.0f}," in page.text
    assert estimate(report.tables["responses"].set_index("measure"), "gamed", "people") == approx(
        wilson(people.cheated)
    )
    assert f"In the stress case, {people.cheated.sum()} of 1,600 applicants" in page.text


def test_moves_and_costs_are_in_the_users_units(report, page, people):
    fakes = stage(people, "reported") - stage(people, "real")
    squares = (fakes / (2 * stats.iqr(TABLE[INPUTS], axis=0))) ** 2
    shares = squares.div(squares.sum(axis="columns"), axis="index").mean()
    table = report.tables["features"].set_index("feature").loc[INPUTS]
    assert table.faking_share.tolist() == approx(shares.tolist())
    assert table.median_fake.tolist() == approx(fakes[fakes != 0].median().tolist(), rel=0.02)
    unit = 2 * stats.iqr(TABLE.income)
    longest_fake = optimize.brentq(lambda f: (1 - f**2) - 1.5 * f - 4.5 * f**2, 0, 1)
    expected = TABLE.income.median(), unit / 3, unit * longest_fake
    assert page.row("reach-table", "income")[:3] == [approx([each], rel=0.005) for each in expected]


def test_other_assumptions_equal_plain_runs(page):
    for row, changes in {
        "25% respond, and 10%": {"responsive_share": 0.25, "honest_share": 0.9},
        "80% partly copy": {"imitator_share": 0.8},
        "All misjudge": {"perceiver_share": 1},
        "Improving costs twice": {"improve_cost": 6, "fake_cost": 1.5, "penalty": 4.5},
        "Lies are never": {"detection": 0},
    }.items():
        cell = run(**changes).metrics.iloc[0]
        change = (cell.institution_utility - cell.institution_utility_before) / 1.6
        assert page.row("cases-table", row) == [[cell.movers], [cell.gamed], shown([change])]


def test_each_option_gains_what_a_fresh_run_gains(report):
    def worth_with(changes):
        people = run(derived_seed(SEED, "audit/0"), **changes).people
        return worth(people.accepted, people.qualified)

    current = worth_with({})
    assert [each.kind for each in report.evidence.options] == ["verify_all", "verify", "cutoff", "policy"]
    for option in report.evidence.options:
        assert option.stressed == approx(student(worth_with(option.changes) - current))


def test_catching_is_what_checks_do_to_those_who_lie_as_before(report, people):
    option = report.evidence.options[0]
    (name,) = option.fields
    caught = people.accepted & (people[f"reported_{name}"] != people[f"real_{name}"])
    assert option.checks.caught == caught.sum() > 0
    assert option.checks.gain == -worth(caught, people.qualified).sum()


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


def test_without_evidence_the_advice_gains_only_what_it_gains_today(report):
    repaired = run(**report.recommended.changes).metrics.institution_utility_before[0]
    gain = repaired - report.result.metrics.institution_utility_before[0]
    assert report.recommended.gain.value == gain > 0
    row = report.tables["options"].set_index("option").loc["policy"]
    assert (row.cutoff_repair, row.against_gaming) == approx((gain, row.institution_utility_change - gain))


def test_an_unpriced_check_breaks_even_at_its_price(report):
    row = report.tables["checks"].iloc[0]
    assert np.isnan(row.gain)
    check = {"check_rate": row.trial_rate, "check_cost": row.break_even_price}
    paid = run(**{f"features.{row.feature}.{name}": value for name, value in check.items()})
    assert row.break_even_price > 0
    assert paid.metrics.institution_utility[0] == approx(report.result.metrics.institution_utility[0])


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
    assert (shifted == (MODEL.predict_proba(TABLE[INPUTS])[:, 1] >= report.recommended.cutoff.value)).all()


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
