import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import gameable
from gameable.batch.policy.goals import Requirement, front_of
from gameable.cli import main
from gameable.core.streams import derived_seed, replicate_seed

LEVERS = {"detection": [0.2, 0.6], "threshold_shift": [-0.1, 0.0, 0.1]}
SMALL = {"replicates": 4, "seed": 1, "workers": 1}


def runs(seed, replicates, scenario=None, **parameters):
    """Last rounds, one plain run at a time."""
    played = (gameable.run(scenario, seed=replicate_seed(seed, n), **parameters) for n in range(replicates))
    return pd.DataFrame([each.metrics.iloc[-1] for each in played])


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["gameable", *line.split(), *more])
        status = 0
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        captured = capsys.readouterr()
        return status, " ".join(captured.out.split()), " ".join(captured.err.split())

    return call


def test_the_winner_is_the_best_last_round_among_plain_runs_that_meet_the_requirement():
    cells = [
        {"detection": d, "threshold_shift": s} for d in LEVERS["detection"] for s in LEVERS["threshold_shift"]
    ]
    means = pd.DataFrame([runs(1, 4, rounds=2, **cell).mean() for cell in cells])
    bound = means.welfare[means.institution_utility.idxmax()] + 0.1
    search = gameable.optimize(vary=LEVERS, require=f"welfare>={bound}", rounds=2, **SMALL)
    np.testing.assert_allclose(search.policies.institution_utility, means.institution_utility)
    assert search.winner == cells[means.institution_utility[means.welfare >= bound].idxmax()]
    assert gameable.optimize(vary=LEVERS, minimize="fp", rounds=2, **SMALL).winner == cells[means.fp.idxmin()]


def test_the_confirmation_is_a_paired_t_interval_on_seeds_that_the_search_never_saw():
    search = gameable.optimize(vary=LEVERS, require="improvement_share>-5", **SMALL)
    fresh = derived_seed(1, "confirmation")
    assert not {replicate_seed(fresh, n) for n in range(20)} & {replicate_seed(1, n) for n in range(4)}
    winner, current = runs(fresh, search.confirmations, **search.winner), runs(fresh, search.confirmations)
    expected = stats.ttest_rel(winner.institution_utility, current.institution_utility).confidence_interval()
    assert tuple(search.fresh("institution_utility")[["change_low", "change_high"]]) == pytest.approx(
        expected
    )
    share = winner.delta_tp.sum() / (winner.delta_tp + winner.delta_fp).sum()
    assert search.fresh("improvement_share")["winner"] == pytest.approx(share)


def test_a_winner_by_luck_is_called_unconfirmed():
    searched = runs(0, 1, detection=0.6).tp_before.item()
    fresh = runs(derived_seed(0, "confirmation"), 20, detection=0.6).tp_before.mean()
    require = f"tp_before{'>=' if searched > fresh else '<='}{searched}"
    search = gameable.optimize(vary={"detection": [0.6]}, require=require, replicates=1, seed=0)
    assert search.winner == {"detection": 0.6}
    assert not search.confirmed
    assert "NOT confirmed" in str(search)


def test_edges_are_named_unless_the_range_can_go_no_further():
    search = gameable.optimize(
        vary={"detection": [0.2, 0.9], "feedback_noise": [0, 2]}, threshold_shift=0.05, **SMALL
    )
    assert search.winner == {"detection": 0.9, "feedback_noise": 0}
    assert search.edges == {"detection": "highest"}
    assert "Detection costs the Institution nothing" in str(search)


def test_a_tie_keeps_the_current_policy_and_an_idle_lever_is_named():
    with pytest.warns(gameable.IdleParameterWarning, match="imitation"):
        search = gameable.optimize(vary={"imitation": [0.1, 0.5, 0.9]}, **SMALL)
    assert search.winner == {"imitation": 0.5}
    assert not search.edges
    assert "the same as the current" in str(search)


def test_a_policy_whose_runs_fail_cannot_win():
    class Brittle(gameable.FirstMover):
        vectorized = True

        def plan(self, belief):
            if self.parameters.detection > 0.8 and self.model.seed % 2:
                raise RuntimeError("too much")
            return super().plan(belief)

    with pytest.warns(UserWarning, match="failed"):
        search = gameable.optimize(vary={"detection": [0.2, 0.9]}, agent_classes=Brittle, **SMALL)
    assert search.winner == {"detection": 0.2}
    assert "too much" in str(search)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), min_size=1, max_size=20))
@settings(derandomize=True, deadline=None)
def test_the_front_is_the_policies_that_nothing_dominates(rows):
    frame = pd.DataFrame(rows, columns=["institution_utility", "welfare", "among"])
    rivals = [row[:2] for row in rows if row[2]]
    expected = [
        among and not any(u >= utility and w >= welfare and (u, w) != (utility, welfare) for u, w in rivals)
        for utility, welfare, among in rows
    ]
    assert front_of(frame, frame.among.to_numpy()).tolist() == expected


def test_progress_rises_to_its_total():
    calls = []
    gameable.optimize(vary=LEVERS, progress=lambda *call: calls.append(call), **SMALL)
    assert calls == sorted(calls)
    assert calls[-1] == (7 * 4 + 2 * 20,) * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maximize": "welfar"}, "Did you mean 'welfare'"),
        ({"maximize": ""}, "no metric"),
        ({"maximize": "holdout_utility"}, "holdout=0.3"),
        ({"maximize": "tp", "minimize": "fp"}, "one goal"),
        ({"require": "tpr_gap<=0.05"}, "has none"),
        ({"require": ["fp<=1", "welfare"]}, "quotes"),
        ({"require": "fp==1"}, "exactly equal"),
        ({"require": "0<fp<1"}, "of its own"),
        ({"require": "fp<=nan"}, "finite number"),
        ({"require": "fp<=5%"}, "0.05 for 5%"),
        ({"require": {"fp": 1}}, "Cannot read"),
        ({"replicates": 0}, "at least 1"),
        ({"replicates": 10**9}, "too large"),
        ({"vary": {"detection": [-1]}}, "detection"),
        ({"vary": ["detection"]}, "maps parameters"),
    ],
    ids=str,
)
def test_bad_requests_are_refused_before_any_run(options, words, tmp_path):
    done = []
    with pytest.raises(gameable.InputError, match=words):
        gameable.optimize(out=tmp_path / "out", progress=lambda runs, _: done.append(runs), **options)
    assert not any(done)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["tpr_gap<=0.05", " 'TPR-gap ≤ .05' ", "tpr_gap =< 5e-2", "0.05>=tpr_gap"])
def test_a_requirement_may_be_spelt_in_several_ways(text):
    assert Requirement.parse(text) == Requirement("tpr_gap", "<=", 0.05)


def test_a_bound_forgives_rounding_but_not_an_undefined_value():
    values = [0.1 + 0.2, 0.29, 0.31, np.nan]
    assert Requirement.parse("fp<=0.3").met_by(values).tolist() == [True, True, False, False]
    assert Requirement.parse("fp>0.3").met_by(values).tolist() == [False, False, True, False]


PIECES = st.sampled_from(
    ["fp", "<", ">", "=", "≤", "-", ".", "1", "0", "e9", "inf", " ", "'", "_", "\n", "\0", "٣"]
)


@given(st.text(max_size=30) | st.lists(PIECES, max_size=7).map("".join))
@settings(derandomize=True, deadline=None, max_examples=400)
def test_any_text_is_a_requirement_or_a_short_refusal(text):
    try:
        requirement = Requirement.parse(text)
    except gameable.InputError as error:
        refusal = str(error)
    else:
        refusal = ""
        assert Requirement.parse(str(requirement)) == requirement
    assert len(refusal) < 300
    assert "\n" not in refusal


@given(st.sampled_from(["<", "<=", ">", ">="]), st.floats(allow_nan=False, allow_infinity=False))
@settings(derandomize=True, deadline=None)
def test_a_requirement_survives_being_written_down(comparison, bound):
    requirement = Requirement("welfare", comparison, bound)
    assert Requirement.parse(str(requirement)) == requirement


def test_the_folder_replays_and_its_winner_runs(command, tmp_path):
    line = "optimize lending --set n_people=100 --vary threshold_shift=-0.1:0.1:3 --vary budget=none,0.1"
    status, out, _ = command(
        f"{line} --replicates 3 --seed 4 --maximize tp --out a", "--require", "tpr_gap<=0.5"
    )
    assert status == 0
    assert "still meets the requirements" in out
    assert "gameable run a/winner" in out
    assert command("optimize a/scenario.toml --out b")[0] == 0
    for name in ("policies.csv", "front.csv", "confirmation.csv", "scenario.toml", "winner/scenario.toml"):
        assert (tmp_path / "a" / name).read_text("utf-8") == (tmp_path / "b" / name).read_text("utf-8")
    assert (tmp_path / "a/front.png").read_bytes().startswith(b"\x89PNG")
    policies = pd.read_csv("a/policies.csv")
    assert runs(4, 3, "a/winner").tp.mean() == pytest.approx(policies.tp[policies.meets_requirements].max())


def test_when_nothing_qualifies_it_says_so_and_leaves_no_earlier_winner(command, tmp_path):
    line = "optimize --vary threshold_shift=-0.2,0,0.2 --replicates 3 --out a"
    command(line)
    assert (tmp_path / "a/winner").exists()
    status, out, _ = command(line, "--require", "tp>=1000")
    assert status == 0
    assert "No policy meets the requirements" in out
    assert "nearest miss is threshold_shift=-0.2" in out or "nearest miss is threshold_shift=0," in out
    assert not (tmp_path / "a/winner").exists()
    assert (tmp_path / "a/front.png").exists()


def test_the_command_refuses_a_bad_requirement(command, tmp_path):
    status, _, err = command("optimize --out a --require [red]x")
    assert status == 2
    assert "'[red]x'" in err
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("preset", ["transparency", "bias-regions"])
def test_the_usual_levers_include_the_current_policy_and_suit_the_features_units(preset):
    search = gameable.optimize(preset, replicates=2, workers=1)
    assert search.policies.institution_utility.max() >= search.current.institution_utility
    assert search.current.institution_utility in search.policies.institution_utility.tolist()
    assert search.policies.groupby("threshold_shift").tp_before.mean().nunique() > 5


def _line(**features):
    x = (np.arange(400) + 0.5) / 400
    table = pd.DataFrame({"x": x, "z": np.resize([0.0, 1e-6], 400), "y": x > 0.5})
    rule = {"weights": [1, 1], "threshold": 0.5, "standardize": False, "detection": 0, "feedback_noise": 0}
    return {"data": table, "label": "y", "favorable": True, "features": features, "fake_cost": 2, **rule}


@pytest.mark.parametrize(("price", "pays"), [(0.01, True), (50, False)])
def test_the_verification_plan_is_that_of_brute_force(price, pays, tmp_path):
    checked = {"change": "fake", "check_cost": price}
    settings = _line(x=checked, z=checked) | {"cost_spread": 1.0}
    found = gameable.optimize(replicates=2, workers=1, out=tmp_path / "out", **settings)
    # At 19%, a lie's chance of the benefit no longer makes up for the penalty.
    rates = {f"features.{name}.check_rate": [0, 0.02, 0.05, 0.1, 0.19, 0.35, 1] for name in "xz"}
    shift = found.winner["threshold_shift"]
    every = gameable.sweep(vary=rates, replicates=2, workers=1, threshold_shift=shift, **settings).summary

    assert (found.winner["features.x.check_rate"] > 0) == (found.winner["features.z.check_rate"] > 0) == pays
    assert found.policies.institution_utility[found.best] == pytest.approx(every.institution_utility.max())
    assert gameable.optimize(tmp_path / "out", workers=1).winner == found.winner


def test_a_calibration_widens_the_intervals_to_its_draws(tmp_path):
    draws = pd.DataFrame({"fake_cost": np.random.default_rng(0).uniform(4, 10, 200)})
    search = {"vary": {"threshold_shift": [0, 0.15, 0.4]}, "replicates": 1, "workers": 1}
    found = gameable.optimize(calibration=draws, out=tmp_path / "out", **search, **_line(x="fake", z="none"))
    current = found.fresh("institution_utility")[["current_low", "current", "current_high"]]

    # Those within 1/fake_cost of the line fake their way in, and each is a bad loan.
    worth = 200 - 400 / draws.fake_cost.tail(100)
    low, high = np.quantile(worth, [0.025, 0.975], method="weibull")
    assert current.tolist() == pytest.approx([low, worth.mean(), high], abs=1)
    assert found.winner == {"threshold_shift": 0.15}
    assert gameable.optimize(tmp_path / "out", workers=1).confirmation.equals(found.confirmation)
