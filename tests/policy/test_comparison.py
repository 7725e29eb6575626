"""The comparison that the audit and `optimize` share, and the tables that a lender really has."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import gameable
from gameable.agents.anticipation.rehearsal import Rehearsal
from gameable.agents.anticipation.search import RuleSearch
from gameable.batch import intervals
from gameable.batch.audit import stress, trials
from gameable.batch.audit.audited import audited_run
from gameable.batch.compare.comparison import Comparison, everyone
from gameable.core.streams import replicate_seed
from gameable.model.scenario import prepare

FAKED = {"a": {"change": "fake"}, "b": {"change": "fake"}}
LENDER = {"label": "repaid", "favorable": 1, "fp_loss": 3, "detection": 0, "fake_cost": 4}
RULE = {**LENDER, "features": FAKED, "weights": [2, 1], "threshold": 0}


def loans(rows=500, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    table["repaid"] = (random.random(rows) < expit(2 * table.a + table.b)).astype(int)
    return table.assign(side=random.choice(["x", "y"], rows), copies=random.integers(0, 4, rows))


def repeated(table):
    return table.loc[table.index.repeat(table.copies)].reset_index(drop=True)


@pytest.fixture
def quick(monkeypatch):
    """Audits with one run for each setting, and few settings beside those of the search."""
    monkeypatch.setattr(trials, "_MOST_REPLICATES", 1)
    monkeypatch.setattr(stress, "SHARES", [(0.25, 1.0)])
    monkeypatch.setattr(stress, "MAP_NOISES", ())
    monkeypatch.setattr(stress, "MAP_DETECTIONS", ())
    monkeypatch.setattr(stress, "_SCALED", [])


@pytest.mark.parametrize(("fp_loss", "threshold"), [(0.3, 3), (3, 1)])
def test_the_audit_and_optimize_try_the_same_thresholds_and_choose_the_same(fp_loss, threshold, quick):
    settings = {"data": loans(), **RULE, "cost_spread": 0.5, "fp_loss": fp_loss, "threshold": threshold}
    audit = gameable.audit(**settings, liar_share=1)
    measured = pd.DataFrame({"feedback_noise": [0.0], "detection": [0.0]})  # so they are no levers
    found = gameable.optimize(**settings, calibration=measured, replicates=1, workers=1)

    assert found.winner == next(each.changes for each in audit.evidence.options if each.kind == "policy")
    gains = audit.tables["search"].set_index("threshold_shift").gain[found.policies.threshold_shift]
    assert gains.tolist() == approx(found.policies.institution_utility - found.current.institution_utility)
    every = {"threshold_shift": np.linspace(-1, 1, 101)}
    best = gameable.sweep(vary=every, replicates=1, workers=1, **settings).summary.institution_utility.max()
    assert gains.max() > 0.9 * (best - found.current.institution_utility)


@pytest.mark.parametrize("prices", [(0.05, 0.05), (0.05, 30)])
def test_the_audit_and_optimize_choose_the_same_checks(prices, quick):
    features = {name: FAKED[name] | {"check_cost": price} for name, price in zip("ab", prices, strict=True)}
    settings = {"data": loans(), **RULE, "features": features, "cost_spread": 0.5}
    plan = next(each.changes for each in gameable.audit(**settings).evidence.options if each.kind == "verify")
    policies = gameable.optimize(**settings, replicates=1, workers=1).policies

    unshifted = policies[policies.threshold_shift == 0]
    rates = unshifted.loc[unshifted.institution_utility.idxmax()].filter(like="check_rate")
    assert plan == rates[rates > 0].to_dict()
    assert len(plan) == prices.count(0.05)


def test_a_policys_first_day_and_its_shares_of_responders_are_those_of_plain_runs():
    settings, policy = {"data": loans(), **RULE}, {"threshold_shift": 0.2}
    seed = replicate_seed(0, 0)
    comparison = Comparison(prepare(None, settings), [seed], applicants=500)
    for share in (0, 0.25):
        run = gameable.run(seed=seed, responsive_share=share, **settings, **policy).metrics.iloc[0]
        ledger = comparison.ledger(policy, everyone(responsive_share=share))
        assert ledger.total("institution_utility").value == run.institution_utility
        assert ledger.total("institution_utility_before").value == run.institution_utility_before
        assert (ledger.count("gamed").value == run.gamed > 0) == (share > 0)


def test_optimize_takes_a_subclass_with_its_own_lever_and_goal():
    class Lenient(gameable.StrategicModel):
        def __init__(self, leniency=0.0, **parameters):
            super().__init__(threshold_shift=-leniency, **parameters)
            self.datacollector._new_model_reporter("Approved", lambda model: model.people.accepted.sum())

    found = gameable.optimize(Lenient, vary={"leniency": [0, 0.2]}, maximize="Approved", replicates=2)
    assert found.winner == {"leniency": 0.2}
    assert found.fresh("Approved").change_low > 0


@pytest.mark.parametrize("leaving", [{}, {"accepted_leave": True}, {"turnover": 0.3}])
def test_nobody_counts_as_unseen_whom_the_rule_was_fitted_to(leaving):
    fitted = []

    class Watched(gameable.Institution):
        def learn(self, training):
            fitted.extend(training.people.arrivals.rows[0])
            return super().learn(training)

    settings = {"data": loans(), **LENDER, "features": FAKED, "agent_classes": Watched}
    setup = prepare(None, {**settings, "holdout": 0.3, "rounds": 3, **leaving})
    audited = audited_run(setup, 0)
    rows = audited.result.model.history.latest.people.arrivals.rows[0]
    for unseen in (audited.unseen, trials.Trials(setup, audited, lambda: None).unseen):
        counted = set() if unseen is None else set(rows[unseen])
        assert not counted & set(fitted)
        assert len(counted) == (0 if leaving else 150)


def test_an_audit_with_whole_weights_counts_as_one_of_the_rows_repeated(quick):
    table, settings = loans(), {**RULE, "group": "side", "standardize": False}
    weighted = gameable.audit(table, sample_weight="copies", **settings)
    plain = gameable.audit(repeated(table), **settings)
    for name, columns in {
        "outcomes": ["before", "after", "change"],
        "responses": ["people"],
        "groups": ["people", "gamed", "impact_ratio", "fpr"],
        "features": ["fakers", "faking_share", "median_fake"],
        "exposure": ["admitted", "loss"],
        "options": ["approval_today", "bad_rate_today", "impact_ratio_today", "gain_today", "from_catching"],
        "search": ["threshold_shift", "gain"],
        "checks": ["gross_gain", "break_even_price"],
    }.items():
        pd.testing.assert_frame_equal(
            *(each.tables[name][columns] for each in (weighted, plain)), check_dtype=False
        )
    assert weighted.evidence.identity.gini_before == approx(plain.evidence.identity.gini_before)
    assert weighted.findings[0] == plain.findings[0]
    assert weighted.evidence.watch.band == approx(plain.evidence.watch.band, abs=0.03)

    gamed, size = weighted.evidence.response("gamed"), table.copies.sum() ** 2 / (table.copies**2).sum()
    wilson = stats.binomtest(round(gamed.value / table.copies.sum() * size), round(size)).proportion_ci(
        method="wilson"
    )
    assert gamed[1:] == approx(table.copies.sum() * np.array(wilson), abs=2)


def test_weighted_intervals_cover():
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        weight, values = random.lognormal(0, 0.7, 300), random.normal(1, 2, 300)
        found = intervals.total(values, 1, weight), intervals.count(values > 1, 2, weight)
        covered.append([each.low <= 1 <= each.high for each in found])
    assert np.mean(covered, axis=0) == approx(0.95, abs=0.025)


def test_an_audit_of_booked_loans_fits_and_ranks_only_known_outcomes(quick, tmp_path):
    table = loans(400)
    booked = table.assign(repaid=table.repaid.where(2 * table.a + table.b >= 0))
    settings = {**RULE, "features": {"a": "fake", "b": "none"}, "knockouts": ["b < -1.5"]}
    audit = gameable.audit(booked, out=tmp_path / "audit", challengers="refit", **settings)
    known = booked.dropna()
    assert audit.evidence.identity.gini_before == approx(
        2 * roc_auc_score(known.repaid, 2 * known.a + known.b) - 1
    )
    assert list(audit.tables["challengers"].model) == ["audited", "refit"]
    assert audit.evidence.challengers.fitted < len(known)
    assert audit.findings[0].startswith("Provisional")
    unknown = f"The outcome is unknown in {len(table) - len(known)} of"
    assert all(unknown in each for each in audit.findings if "per 1,000" in each)
    assert all(unknown in page for page in audit.html.split("<section")[1:4])

    short = (2 * table.a + table.b < 0) & (2 * table.a.quantile(0.99, "nearest") + table.b >= 0)
    assert audit.tables["one_field"].set_index("feature").admitted["a"] == (short & (table.b >= -1.5)).sum()
    gamed = gameable.run(data=table, **settings, out=tmp_path / "run").metrics.gamed.item()
    again = gameable.audit(tmp_path / "run").evidence.response("gamed").value
    assert audit.evidence.response("gamed").value == again == gamed > 0


def test_gamed_in_an_audit_is_that_of_a_run_where_fakes_are_slivers():
    audited = audited_run(prepare(None, {"n_people": 1000, "detection": 0.9, "feedback_noise": 0}), 0)
    metrics = audited.result.metrics.iloc[0]
    assert [audited.ledger.count(name).value for name in ("gamed", "fakers")] == [
        metrics.gamed,
        metrics.fakers,
    ]


def brute_force(settings):
    """Each row's worth, with an unknown outcome at its chance, and the best total over many thresholds."""
    table, found = settings["data"], []
    worth = (4 * table.repaid.fillna(table.get("chance", 0)) - 3) * (
        table.copies if "sample_weight" in settings else 1
    )
    setup = prepare(None, settings)
    for shift in np.linspace(-1, 1.5, 51):
        accepted = Comparison(setup, [0], 1).ledger({"threshold_shift": shift})["accepted"][0]
        found.append((worth * accepted).sum())
    return worth, max(found)


@pytest.mark.parametrize("spread", [0, 1e-9], ids=["closed form", "rehearsal"])
@pytest.mark.parametrize("kind", ["weights", "unknown", "knockouts"])
def test_anticipation_finds_the_best_threshold_of_a_lenders_table(kind, spread):
    table, settings = loans(), {**RULE, "cost_spread": spread}
    if kind == "weights":  # the bad loans stand for many, so the best threshold is far stricter
        table, settings = table.assign(copies=9 - 8 * table.repaid), settings | {"sample_weight": "copies"}
    elif kind == "unknown":  # those without an outcome are nearly all good
        table = table.assign(repaid=table.repaid.where(table.a > 0), chance=0.95)
        settings |= {"outcome": "chance"}
    else:  # those whom the knock-out declines are all bad, and must not raise the threshold
        table = table.assign(repaid=table.repaid * (table.side == "x"))
        settings |= {"knockouts": ["side == 'y'"]}
    worth, best = brute_force({"data": table, **settings})
    accepted = gameable.run(data=table, **settings, anticipate="actual").people.accepted
    assert (worth * accepted).sum() >= best - 2 > 5


@pytest.mark.parametrize("expects", ["none", "actual"])
def test_a_threshold_can_be_searched_for_a_part_of_the_people(expects):
    table = loans()
    table["repaid"] = (2 * table.a + table.b > np.where(table.side == "x", -1, 1)) * 1
    settings = {"data": table, **RULE, "standardize": False, "knockouts": ["copies > 2"]}
    model = gameable.StrategicModel(**settings, rng=0)
    model.train()
    for side, line in (("x", -1), ("y", 1)):
        among = (table.side == side).to_numpy()[None]
        rehearsal = Rehearsal.from_crowd(model.crowd, model.institution.learned, among, expects)
        rule = RuleSearch([rehearsal]).best_threshold()
        longest_fake = np.hypot(2, 1) / 4 * (expects == "actual")
        scores = (2 * table.a + table.b)[among[0] & (table.copies <= 2)]
        assert ((scores + longest_fake >= rule.threshold.item()) == (scores > line)).all()
