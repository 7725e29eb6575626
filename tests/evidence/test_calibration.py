"""Calibration, on tables from the benchmark's generator, which is written apart from the model."""

import hashlib
import itertools
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gameable
from gameable.batch.calibration.draws import Draws
from gameable.batch.calibration.paired import Drift
from gameable.batch.calibration.simulator import Simulator
from gameable.batch.calibration.study import Study
from gameable.cli import main
from gameable.model.scenario import open_scenario, prepare

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py")))
EARLIER = made.applicants(2000, np.random.default_rng(0))
TRUTH = {"fake_cost": 3.0, "cost_spread": 0.0, "feedback_noise": 0.02, "responsive_share": 1.0}
NOBODY = TRUTH | {"responsive_share": 0}
SCENARIO = made.scenario(EARLIER) | {"feedback_noise": 0.02}
LATER = made.later_table(EARLIER, TRUTH, np.random.default_rng(1), paired=True)
FIT = {"fake_cost": (1, 20)}


def calibrated(later=LATER, **options):
    usual = {"id": "id", "fit": FIT, "simulations": 200, "workers": 1, "seed": 1}
    return gameable.calibrate(later=later, **SCENARIO | usual | options)


@pytest.fixture(scope="module")
def fitted():
    return calibrated(fit=FIT | {"tp_gain": (1, 2)})


def test_intervals_cover_forecasts_hold_and_other_processes_are_flagged():
    found = made.trials(2000, 30, 500, paired=True, repeats=1)
    assert 0.8 <= np.mean(list(found["covered"].values())) <= 0.98
    assert found["forecast's median error"] < 0.15
    assert found["wrongly not explained"] <= 0.07
    assert all(found["other processes not explained"].values())
    assert found["in the corner, explained and covered"]["explained"] == 1


def test_a_cost_is_found_and_what_moves_nobody_is_not_identified(fitted):
    assert fitted.fits
    assert fitted.estimates.loc["fake_cost", "value"] == pytest.approx(3, rel=0.15)
    assert Draws.read(fitted).identified == {"fake_cost": True, "tp_gain": False}
    assert "does not identify tp_gain" in repr(fitted)


def test_the_folder_holds_the_draws_and_a_scenario_that_runs(fitted, tmp_path):
    fitted.save(tmp_path)
    pd.testing.assert_frame_equal(Draws.read(tmp_path).table, fitted.draws, check_exact=True)
    assert gameable.run(tmp_path).parameters.fake_cost == fitted.estimates.loc["fake_cost", "value"]


def test_the_folder_replays_and_names_its_later_table(tmp_path):
    LATER.to_csv(tmp_path / "third_quarter.csv", index=False)
    first = calibrated(tmp_path / "third_quarter.csv", out=tmp_path / "fitted")
    digest = hashlib.sha256((tmp_path / "third_quarter.csv").read_bytes()).hexdigest()
    (tmp_path / "third_quarter.csv").unlink()
    again = gameable.calibrate(tmp_path / "fitted", workers=1, out=tmp_path / "fitted")
    pd.testing.assert_frame_equal(again.draws, first.draws, check_exact=True)
    verdict = json.loads((tmp_path / "fitted" / "calibration.json").read_text())
    assert verdict["later"] == {"name": "third_quarter.csv", "sha256": digest}
    assert abs(pd.Timestamp.now("UTC") - pd.Timestamp(verdict["date"])) < pd.Timedelta(hours=1)
    assert "third_quarter.csv" in Draws.read(tmp_path / "fitted").sentence


def test_where_nobody_moved_it_says_so_and_identifies_nothing():
    later = made.later_table(EARLIER, NOBODY, np.random.default_rng(4), paired=True)
    result = calibrated(later.assign(income=later.income + 0.1), fit=FIT | {"responsive_share": (0, 1)})
    assert not result.moved
    assert not result.estimates["identified"].any()
    assert repr(result).startswith("Nobody moved")
    assert "'income' by +0.1" in repr(result)
    assert Draws.read(result).is_empty


def test_the_drift_that_was_absorbed_is_told_from_the_response():
    drifted = EARLIER.assign(history=EARLIER.history + 0.1)
    told = made.responded(drifted[made.FIELDS].to_numpy(), TRUTH, np.random.default_rng(5))
    result = calibrated(pd.DataFrame(told, columns=made.FIELDS).assign(id=EARLIER["id"]))
    assert result.drift.to_dict() == pytest.approx({"income": 0, "savings": 0, "history": 0.1}, abs=0.01)
    before, after = (each[made.FIELDS] @ made.WEIGHTS >= made.THRESHOLD for each in (EARLIER, drifted))
    assert f"about {(after & ~before).sum()} are put down to ordinary drift" in repr(result)


@pytest.mark.parametrize("id", [None, "id"])
@pytest.mark.parametrize("change", ["rounding", "blanks"])
def test_a_change_of_recording_is_named_and_is_no_response(change, id):
    random = np.random.default_rng(6)
    earlier = made.applicants(4000, random)
    later = made.later_table(earlier, NOBODY, random, paired=id is not None)
    some = random.random(4000) < 0.4
    earlier.loc[:40, "income"] = later.loc[:40, "income"] = np.nan
    later["income"] = later.income.mask(
        some, np.nan if change == "blanks" else (2 * later.income).round() / 2
    )
    rule = {"data": earlier, "weights": {"income": 1.0, "savings": 0.0, "history": 0.0}, "threshold": 0}
    found = study(later, settings=rule, id=id)
    assert {each.kind for each in found.later.changes} == {change}
    assert not found.anybody_moved()


def test_on_a_card_intervals_cover_whether_figures_drifted_before_the_response_or_after():
    found = made.trials(1500, 30, 300, paired=True, lender=made.CARD, repeats=0)
    assert 0.8 <= np.mean(list(found["covered"].values())) <= 0.99
    assert found["forecast's median error"] < 0.15
    assert found["wrongly not explained"] <= 0.07


def test_without_ids_a_response_that_empties_the_declined_is_no_table_of_accepted_loans():
    later = made.later_table(
        EARLIER, TRUTH | {"fake_cost": 1, "feedback_noise": 0}, np.random.default_rng(0), paired=False
    )
    assert [each.kind for each in study(later, id=None).later.changes] == ["accepted_only"]
    still = made.later_table(EARLIER, NOBODY, np.random.default_rng(0), paired=False)
    with pytest.raises(gameable.InputError, match="accepted applications only"):
        study(still[still[made.FIELDS] @ made.WEIGHTS >= made.THRESHOLD - 0.02], id=None)


def test_people_who_clear_a_knock_out_are_a_response():
    income = EARLIER.income.to_numpy()
    accepted = EARLIER[made.FIELDS] @ made.WEIGHTS >= made.THRESHOLD - 0.7
    later = EARLIER.assign(income=np.where(accepted & (income < 0) & (income > -1 / 4), 1e-9, income))
    rule = {"threshold": made.THRESHOLD - 0.7, "knockouts": ["income < 0"], "feedback_noise": 0}
    result = calibrated(later, **rule)
    assert result.moved
    assert result.estimates.loc["fake_cost", "value"] == pytest.approx(4, rel=0.15)


def test_a_sample_of_the_declined_counts_by_its_weights():
    random = np.random.default_rng(8)

    def sampled(table):
        declined = table[made.FIELDS] @ made.WEIGHTS < made.THRESHOLD - 1e-9
        return table.assign(weight=1 + 4 * declined)[~declined | (random.random(len(table)) < 0.2)]

    everyone = made.applicants(5000, random)
    later = sampled(made.later_table(everyone, TRUTH, random, paired=False))
    result = calibrated(later, data=sampled(everyone), id=None, sample_weight="weight")
    assert result.fits
    assert result.estimates.loc["fake_cost", "value"] == pytest.approx(3, rel=0.3)


def test_paired_rows_count_by_their_weights():
    counted = EARLIER["id"] % 2 == 0
    later = LATER.where(counted, EARLIER[LATER.columns], axis=0)
    whole = study(settings={"data": EARLIER.assign(w=counted * 3), "sample_weight": "w"}).comparison
    half = study(later, settings={"data": EARLIER.assign(w=counted * 1), "sample_weight": "w"}).comparison
    crossed = [each.summaries(*each.observed)["who crossed the cutoff"] for each in (whole, half)]
    np.testing.assert_allclose(crossed[0][:5], crossed[1][:5])
    assert crossed[0][:5].max() > 5


def test_an_outcome_that_is_neither_good_nor_bad_is_unknown():
    words = np.where(EARLIER["id"] % 5, EARLIER.repaid.map({True: "yes", False: "no"}), "open")
    settings = {"data": EARLIER.assign(repaid=words), "favorable": "yes", "unfavorable": "no"}
    found = study(LATER.assign(repaid=words), settings=settings, outcomes="repaid")
    assert np.isnan(found.comparison.observed[1].outcome).mean() == pytest.approx(0.2, abs=0.04)
    assert found.setup.dataset.unknown_outcomes.sentence in found.comparison.notes


def test_a_hidden_column_does_not_pass_for_drift():
    features = SCENARIO["features"] | {"skill": {"hidden": True, "change": "improve"}}
    settings = {"data": EARLIER.assign(skill=EARLIER.income**2), "features": features}
    comparison = study(EARLIER.drop(columns="repaid"), settings=settings).comparison
    assert len(comparison.fields) == 3
    assert not comparison.drift.changes.any()


def test_a_code_for_no_value_is_no_verified_value():
    later = LATER.assign(checked=LATER.income.where(LATER["id"] % 2 == 0, -999))
    settings = {"features.income.missing_codes": [-999]}
    overstated = (
        study(later, settings=settings, verified={"income": "checked"}).comparison.observed[1].overstated
    )
    assert np.nanmax(overstated) == 0


def test_a_slow_calibration_says_once_how_long_it_will_take(monkeypatch):
    clock, steps = itertools.count(0, 60), []
    monkeypatch.setattr("gameable.batch.calibration.simulator.monotonic", lambda: next(clock))
    simulator, comparison = Simulator(1, progress=lambda *step: steps.append(step)), study().comparison
    with pytest.warns(UserWarning, match="about 6 more minutes") as said:  # six tasks of ten are left
        simulator.summaries(comparison, [({}, 0)] * 100)
    simulator.summaries(comparison, [({}, 0)] * 5)
    assert (len(said), steps[-2:]) == (1, [(10, 10), (11, 11)])


def test_the_draws_are_the_same_on_two_workers_on_dask_and_in_any_order_of_rows(fitted):
    distributed = pytest.importorskip("distributed")
    fit = FIT | {"tp_gain": (1, 2)}
    assert calibrated(LATER[::-1], fit=fit, workers=2).draws.equals(fitted.draws)
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(
        host="127.0.0.1", protocol="tcp://", scheduler_port=0, **options
    ) as cluster:
        assert calibrated(fit=fit, scheduler=cluster.scheduler_address).draws.equals(fitted.draws)


def test_a_truth_beyond_the_range_is_not_called_measured():
    result = calibrated(fit={"fake_cost": (3.1, 20)})
    assert result.estimates.loc["fake_cost", ["at_edge", "identified"]].tolist() == [True, False]
    assert "widen the range" in repr(result)


def test_without_ids_the_cost_is_still_found():
    later = made.later_table(EARLIER, TRUTH, np.random.default_rng(2), paired=False)
    result = calibrated(later, id=None)
    assert result.fits
    assert result.estimates.loc["fake_cost", "value"] == pytest.approx(3, rel=0.3)


def study(later=LATER, fit=FIT, settings=None, settled=(), id="id", **options):
    setup = prepare(None, SCENARIO | (settings or {}))
    return Study(setup, later, {"id": id, "fit": fit, **options}, 1, settled)


def test_the_usual_costs_run_from_one_that_nearly_all_would_pay_to_one_that_few_would():
    ranges = {each.name: each for each in study(fit=None, settled=["margin"]).ranges}
    assert list(ranges) == ["fake_cost", "cost_spread", "responsive_share", "feedback_noise"]
    lengths = (made.THRESHOLD - EARLIER[made.FIELDS] @ made.WEIGHTS) / np.linalg.norm(made.MOVABLE)
    low, high = ((lengths[lengths > 0] * cost < 1).mean() for cost in ranges["fake_cost"][1:])
    assert low > 0.95
    assert high == pytest.approx(0.04, abs=0.005)


def test_a_unit_changes_the_way_in_and_not_the_rule():
    still = study(EARLIER, {"features.income.unit": (0.5, 4)}, {"feedback_noise": 0})
    before, after = still.comparison.simulated({"features.income.unit": 2}, 0)
    change = (after.values - before.values)[after.score > before.score + 1e-6]
    spread = still.setup.source.schema.spread[still.comparison.fields]
    by_field = dict(zip(still.comparison.fields, (change * spread).T, strict=True))
    assert len(change) > 100
    np.testing.assert_allclose(by_field[0] / by_field[1], 2**2 * 0.6 / 0.48)  # weight × unit²
    np.testing.assert_allclose(after.score[after.score > before.score + 1e-6], 0, atol=1e-6)


def test_a_users_agent_is_the_one_that_is_simulated():
    class Overshooter(gameable.FirstMover):
        vectorized = True

        def perceive(self):
            return super().perceive().raised(0.1)

    settings = {"agent_classes": Overshooter, "feedback_noise": 0}
    comparison = study(EARLIER, settings=settings).comparison
    before, after = comparison.simulated({"fake_cost": 2}, 0)
    landed = after.score[after.score > before.score + 1e-6] * comparison.earlier.scale
    assert len(landed) > 100
    np.testing.assert_allclose(landed, 0.1 * np.linalg.norm(made.WEIGHTS), atol=1e-6)


@pytest.mark.parametrize("evidence", [{"verified": {"income": "checked"}}, {"outcomes": "repaid"}])
def test_the_truth_tells_faking_from_improving(evidence):
    random = np.random.default_rng(3)
    earlier = made.applicants(6000, random)
    real = earlier[made.FIELDS].to_numpy()
    told = made.responded(real, TRUTH | {"fake_cost": 1.5}, random)
    honest = random.random((len(real), 1)) < 0.8
    real = np.where(honest, told, real)

    def law(table):
        return expit(15 * (np.asarray(table) @ made.WEIGHTS - made.THRESHOLD + 0.1))

    later = pd.DataFrame(told, columns=made.FIELDS).assign(
        id=earlier["id"], checked=real[:, 0], repaid=random.random(len(real)) < law(real)
    )
    costs = {"fake_cost": 1.5, "improve_cost": 1.5001, "outcome": law}
    features = {"income": "both", "savings": "both", "history": "none"}
    result = calibrated(later, data=earlier, features=features, fit=["honest_share"], **costs, **evidence)
    assert result.estimates.loc["honest_share", "identified"]
    assert result.estimates.loc["honest_share", "value"] == pytest.approx(0.8, abs=0.15)


def test_reports_alone_identify_neither_of_two_costs():
    features = {"income": "both", "savings": "both", "history": "none"}
    result = calibrated(features=features, fit={"fake_cost": (1, 20), "improve_cost": (10, 20)})
    assert not result.estimates["identified"].any()
    assert "does not tell fake_cost and improve_cost apart" in repr(result)


def test_a_return_to_the_mean_is_carried_on_to_the_rejected():
    random = np.random.default_rng(0)
    high = random.uniform(1, 2, (4000, 1))
    drift = Drift(high, -0.2 * high + random.normal(0, 0.02, high.shape), np.zeros(4000), np.zeros(1))
    assert drift.drawn(np.full((4000, 1), -1.0), random)[0].mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"later": LATER.head(40)}, "Too few rows"),
        ({"later": LATER.head(20), "id": None}, "Too few rows"),
        ({"later": LATER.assign(income=LATER.income * 1000)}, "'income' .* another unit"),
        ({"later": LATER.assign(savings=0.3)}, "'savings' has the same value"),
        ({"later": LATER[LATER[made.FIELDS] @ made.WEIGHTS >= made.THRESHOLD]}, "accepted applications only"),
        ({"fit": {"fake_cost": (5, 1)}}, "the lower first"),
        ({"fit": {"responsive_share": (0, 2)}}, "at most 1"),
        ({"fit": {"rounds": (1, 5)}}, "cannot be fitted"),
        ({"fit": ["norm"]}, "no usual range"),
        ({"later": LATER.assign(checked=np.nan), "verified": {"income": "checked"}}, "verified"),
        ({"later": LATER.assign(repaid="soon"), "outcomes": "repaid"}, "good outcome"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(options, words):
    with pytest.raises(gameable.InputError, match=words):
        calibrated(**options)


def test_the_command_writes_no_scenario_for_a_table_that_it_cannot_explain(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    EARLIER.to_csv("earlier.csv", index=False)
    Path("bank.toml").write_text(
        'data = "earlier.csv"\nlabel = "repaid"\nfavorable = true\n'
        '[features]\nincome = "fake"\nsavings = "fake"\nhistory = "none"\n'
    )
    later = made.later_table(EARLIER, "the furthest move", np.random.default_rng(1), paired=True)
    later.to_csv("later.csv", index=False)
    line = "calibrate bank.toml later.csv --id id --fit fake_cost=1:20 --fit margin --simulations 200"
    with pytest.raises(SystemExit) as stopped:
        main([*line.split(), "--workers", "1", "--out", "fitted"])
    assert not stopped.value.code
    said = " ".join(capsys.readouterr().out.split())
    assert "No setting" in said
    assert "feedback_noise = 0 stayed fixed" in said
    assert "--fit cost_spread --fit responsive_share --fit feedback_noise," in said
    assert not Path("fitted/scenario.toml").exists()
    assert "calibrate" in open_scenario("fitted/calibrate.toml").sections
    with pytest.raises(gameable.InputError, match="No setting explained"):
        Draws.read("fitted")


def test_without_ids_a_group_of_several_columns_is_found_in_the_later_table():
    def crossed(table):
        rows = np.arange(len(table))
        return table.assign(sex=np.where(rows % 2, "f", "m"), region=rows % 3)

    later, settings = crossed(LATER), {"data": crossed(EARLIER), "group": ["sex", "region"]}
    comparison = study(later, {"groups.f / 1.fake_cost": (1, 20)}, settings, id=None).comparison
    assert comparison.observed[1].groups[:, 0].tolist() == ((later.sex == "f") & (later.region == 1)).tolist()
