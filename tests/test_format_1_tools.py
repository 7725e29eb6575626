"""Audits, monitors, calibrations, sweeps and classifiers in format 1 must open in every later version.

Never regenerate the fixtures. Their pictures and pages, which nothing reads back, are left out.
"""

import json
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io

import gameable
from gameable.cli import main

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
BANK = pd.read_csv(FIXTURES / "bank.csv")
INPUTS = BANK[["income", "debt", "age", "housing"]]
CLASSIFIERS = {
    "linear": ["classifiers/linear.skops", "classifiers/linear.joblib", "classifier-run/model.skops"],
    "tuned": ["classifiers/tuned.skops"],
    "calibrated": ["classifiers/calibrated.skops"],
    "challenger": ["audit/challenger.skops"],
}
STORED = [(name, file) for name, files in CLASSIFIERS.items() for file in files]
KEPT = json.loads((FIXTURES / "classifiers/kept.json").read_text())
# What counts as a false report is a definition, which the upgrade notes may change. These are not.
COUNTS = ["movers", "tp", "fp", "delta_tp", "delta_fp"]
DECISIONS = ["accepted_before", "accepted", "reported_income", "reported_debt", "qualified"]

pytestmark = pytest.mark.filterwarnings("ignore:.*was written with", "ignore:.*may decide differently")


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    assert stop.value.code == 0


def assert_same(now, kept, columns):
    pd.testing.assert_frame_equal(now[columns], kept[columns], check_dtype=False, rtol=1e-6, atol=1e-9)


def assert_replayed(result, folder):
    assert_same(result.people, pd.read_parquet(folder / "people.parquet"), DECISIONS)
    assert_same(result.metrics, pd.read_csv(folder / "metrics.csv"), COUNTS)


@pytest.mark.parametrize("name", ["audit", "audit-calibrated", "classifier-run"])
def test_a_folder_replays_its_run(name):
    assert_replayed(gameable.run(FIXTURES / name), FIXTURES / name)


def test_an_audit_is_made_again_in_its_own_folder_with_the_draws_that_it_kept(tmp_path):
    folder = shutil.copytree(FIXTURES / "audit-calibrated", tmp_path / "audit")
    assert_replayed(gameable.audit(folder, out=folder).result, FIXTURES / "audit-calibrated")
    assert (folder / "report.html").exists()
    kept = pd.read_csv(FIXTURES / "calibration/draws.csv")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "draws.csv"), kept)


def test_a_calibration_is_a_scenario_with_its_estimates():
    estimates = pd.read_csv(FIXTURES / "calibration/estimates.csv", index_col=0)["value"].to_dict()
    stated = gameable.run(FIXTURES / "bank.toml", **estimates)
    assert_same(gameable.run(FIXTURES / "calibration").people, stated.people, DECISIONS)


def test_a_calibration_gives_a_classifier_its_draws():
    def fitted(calibration):
        scenario = {"features": {"income": "fake", "debt": "none"}}
        model = gameable.StrategicClassifier(scenario=scenario, calibration=calibration, effort=0.1)
        return model.fit(INPUTS[["income", "debt"]], BANK.repaid).decision_function(
            INPUTS[["income", "debt"]]
        )

    folder = FIXTURES / "calibration"
    np.testing.assert_allclose(fitted(folder), fitted(pd.read_csv(folder / "draws.csv")))


def test_a_new_monitor_replaces_an_old_one_and_keeps_its_keys(tmp_path):
    folder = shutil.copytree(FIXTURES / "monitor", tmp_path / "monitor")
    kept = json.loads((folder / "monitor.json").read_text())
    command("monitor", FIXTURES / "bank.toml", FIXTURES / "later.csv", "--out", folder)
    now = json.loads((folder / "monitor.json").read_text())
    assert (folder / "monitor.html").exists()
    assert now.keys() >= kept.keys()
    for key in ("format", "verdict", "alarm", "level", "rows"):
        assert now[key] == kept[key]
    assert now["psi"] == pytest.approx(kept["psi"])
    for key in ("fields", "groups"):
        assert now[key][0].keys() >= kept[key][0].keys()


def test_a_sweep_is_repeated_from_its_scenario_file(tmp_path):
    kept, again = FIXTURES / "sweep", tmp_path / "again"
    command("sweep", kept / "scenario.toml", "--workers", 1, "--out", again)
    axes = ["detection", "features.income.change"]
    assert_same(pd.read_csv(again / "summary.csv"), pd.read_csv(kept / "summary.csv"), [*axes, *COUNTS])
    order = [*axes, "replicate", "seed"]
    now, then = (
        pd.read_parquet(each / "runs").sort_values(order, ignore_index=True) for each in (again, kept)
    )
    assert_same(now, then, [*order, *COUNTS])


@pytest.mark.parametrize(("name", "file"), STORED)
def test_a_classifier_loaded_by_its_own_library_answers_as_it_did(name, file):
    path, kept = FIXTURES / file, KEPT[name]
    if path.suffix == ".joblib":
        model = joblib.load(path)
    else:
        model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    np.testing.assert_allclose(model.decision_function(INPUTS)[:20], kept["score"])
    assert model.predict(INPUTS)[:20].tolist() == kept["predicted"]
    if "utility" in kept:
        reported = model.respond(INPUTS)
        assert (model.predict(reported) == "yes").sum() == kept["accepted_after"]
        assert reported.income.mean() == pytest.approx(kept["mean_reported_income"])
        assert model.utility(INPUTS, BANK.repaid) == pytest.approx(kept["utility"])


@pytest.mark.parametrize(("name", "file"), [each for each in STORED if each[1].endswith(".skops")])
def test_a_stored_classifier_is_a_learner_that_needs_no_trust(name, file):
    people = gameable.run(FIXTURES / "bank.toml", learner=str(FIXTURES / file)).people
    assert people.accepted_before.sum() == KEPT[name]["accepted"]
