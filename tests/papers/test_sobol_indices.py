"""Sobol indices, against cases that can be worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scorecards import scenario
from typer.testing import CliRunner

import gameable
from gameable import IdleParameterWarning, InputError
from gameable.cli import app

QUICK = {"samples": 8, "replicates": 2, "workers": 1}


def test_a_weighted_sum_has_indices_in_proportion_to_its_squared_weights():
    counts = gameable.run(seed=3).metrics.iloc[0]
    variances = np.array([counts.tp * 1, counts.fp * 2]) ** 2
    ranges = {"tp_gain": (1, 2), "fp_loss": (0, 2)}
    result = gameable.sensitivity(ranges=ranges, metric="institution_utility", replicates=1, seed=3)
    indices = result.indices.set_index("parameter").loc[list(ranges)]
    for index in ("first_order", "total"):
        assert indices[index].to_numpy() == pytest.approx(variances / variances.sum(), abs=0.01)
    assert "depends most on tp_gain" in result.summary


@pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")
def test_a_product_of_two_uniforms_has_indices_of_three_and_four_sevenths():
    # Nobody moves, so the utility is tp_gain × 400 × (1 − threshold_shift).
    people = scenario(np.linspace(0, 1, 400)[:, None], [1], 0, np.arange(400) > 0) | {
        "budget": 0,
        "fp_loss": 0,
    }
    ranges = {"tp_gain": (0, 1), "threshold_shift": (0, 1), "margin": (0, 1)}
    result = gameable.sensitivity(ranges=ranges, metric="institution_utility", replicates=1, **people)
    indices = result.indices
    for index, exact in (("first_order", [3 / 7, 3 / 7, 0]), ("total", [4 / 7, 4 / 7, 0])):
        assert indices[index].to_numpy() == pytest.approx(exact, abs=0.02)
        assert ((indices[f"{index}_low"] <= exact) & (exact <= indices[f"{index}_high"])).all()
    assert "do not separate it from" in result.summary
    assert "hardly depends on margin" in result.summary


def test_whole_numbers_are_equally_likely_and_the_last_round_counts():
    result = gameable.sensitivity(
        ranges={"rounds": (1, 4), "detection": (0.2, 1)}, **QUICK | {"replicates": 1}
    )
    assert result.points["rounds"].value_counts().to_dict() == {1: 8, 2: 8, 3: 8, 4: 8}
    for point in result.points.head(12).to_dict("records"):
        measured = point.pop("delta_fp")
        assert gameable.run(**point).metrics.delta_fp.iloc[-1] == measured


def test_a_constant_result_has_no_driver(tmp_path):
    with pytest.warns(IdleParameterWarning, match="imitation has no effect"):
        result = gameable.sensitivity(ranges=["imitation"], out=tmp_path, **QUICK)
    assert "none of them drives it" in result.summary
    assert not result.indices.drop(columns=["parameter", "low", "high"]).to_numpy().any()


def test_a_result_folder_replays(tmp_path):
    first, again = tmp_path / "first", tmp_path / "again"
    vary = "--vary", "Detection=0.2:1", "--vary", "groups.B.improve_cost=1:4", "--vary", "benefit"
    options = (
        "--metric",
        "tpr_gap",
        "--samples",
        "10",
        "--seed",
        "4",
        "--set",
        "n_people=60",
        "--replicates",
        "1",
    )
    for arguments in (["lending", *vary, *options, "--out", str(first)], [str(first), "--out", str(again)]):
        printed = CliRunner().invoke(app, ["sensitivity", *arguments], catch_exceptions=False).output
        assert "depends most on" in " ".join(printed.split())
    assert len(pd.read_csv(first / "points.csv")) == 16 * 5
    for name in ("indices.csv", "points.csv", "sensitivity.png"):
        assert (first / name).read_bytes() == (again / name).read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": None}, "Say what is uncertain"),
        ({"ranges": {}}, "1 to 24 parameters"),
        ({"ranges": {"detecton": (0, 1)}}, "Did you mean 'detection'"),
        ({"ranges": {"detection": (1, 0)}}, "from low to high"),
        ({"ranges": {"detection": (0, float("nan"))}}, "two numbers"),
        ({"ranges": {"detection": [0, 0.5, 1]}}, "two numbers"),
        ({"ranges": {"imitation": (0, 1.001)}}, "at most 1"),
        ({"ranges": {"rounds": (1, 2.5)}}, "integer"),
        ({"ranges": {"norm": ("l1", "l2")}}, "not a quantity"),
        ({"ranges": {"imitator_share": (0, 0.51), "perceiver_share": (0, 0.5)}}, "add up to more than 1"),
        ({"detection": 0.3}, "both set and varied"),
        ({"metric": "delta_pf"}, "no metric 'delta_pf'"),
        ({"metric": "improvement_share", "budget": 0}, "undefined at 24 of 24"),
        ({"samples": 10**9}, "at most 32,768"),
        ({"samples": 2}, "at least 8"),
        ({"replicates": 10**9}, "too large"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        gameable.sensitivity(out=tmp_path / "out", **{"ranges": ["detection"], **QUICK, **options})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("vary", ["detection=0:1:5", "detection=0,1", "detection=", "detection=1:1"])
def test_the_command_explains_how_to_write_a_range(vary):
    with pytest.raises(InputError, match="KEY=LOW:HIGH"):
        CliRunner().invoke(app, ["sensitivity", "--vary", vary], catch_exceptions=False)
