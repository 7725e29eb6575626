import ast
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gameable

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPTS = sorted(EXAMPLES.glob("*.py"))


@pytest.fixture
def printed(capsys, tmp_path, monkeypatch):
    """Runs an example as a script, which must leave no file behind, and gives what it prints."""

    def output(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert not list(tmp_path.iterdir())
        return capsys.readouterr().out

    return output


def rows(text, label):
    """The numbers in each printed row of a table that starts with `label`."""
    return np.array([each.split() for each in re.findall(rf"^{label} +([-\d. ]+)$", text, re.M)], dtype=float)


def test_every_example_has_a_test_of_what_it_prints():
    assert [each.stem for each in SCRIPTS if f"test_what_{each.stem}_prints" not in globals()] == []


def test_what_custom_agent_prints(printed):
    text = printed("custom_agent")
    names = ["fakers", "improvers", "tp", "fp", "institution_utility"]
    table = np.vstack([rows(text, name) for name in names])
    usual = gameable.run(seed=1, n_people=400, threshold_shift=0.05)
    honest = gameable.run(seed=1, n_people=400, threshold_shift=0.05, fake_cost=1e9)

    assert table[:, 0].tolist() == usual.metrics[names].iloc[0].tolist()
    assert table[:, 2].tolist() == honest.metrics[names].iloc[0].tolist()
    assert table[:, 1] == pytest.approx(table[:, [0, 2]].mean(axis=1), abs=10)
    assert table[0, 0] > 100
    assert table[0, 2] == table[3, 2] == 0


def test_what_fairness_study_prints(printed):
    text = printed("fairness_study")
    unequal = {"groups": {"B": {"improve_cost": 6}}}
    utilities = [int(each) for each in re.findall(r"anticipate=\w+: utility (\d+)", text)]
    for place, anticipate in enumerate(("none", "actual")):
        people = gameable.run("lending", seed=1, anticipate=anticipate, **unequal).people
        assert utilities[place] == (2 * people.qualified[people.accepted] - 1).sum()
        for group, own in people.groupby("group"):
            expected = own.accepted.mean(), own.accepted[own.qualified].mean(), own.payoff.sum()
            assert rows(text, group)[place, [0, 1, 3]] == pytest.approx(expected, abs=0.0051)
    # The lender gains by anticipating, and the group with dearer moves bears more of it.
    rise_a, rise_b = (np.diff(rows(text, group)[:, 2]).item() for group in "AB")
    assert utilities[1] > utilities[0]
    assert rise_b > 2 * rise_a > 0

    noise, shift = map(
        float, re.search(r"feedback_noise=([\d.]+), threshold_shift=(-?\d+\.?\d*)", text).groups()
    )
    gap = float(re.search(r"tpr_gap is ([\d.]+\d)", text)[1])
    again = gameable.sweep(
        "lending",
        vary={"feedback_noise": [noise]},
        threshold_shift=shift,
        replicates=60,
        seed=7,
        workers=1,
        **unequal,
    )
    assert gap <= 0.1
    assert gap == pytest.approx(again.runs.tpr_gap.mean(), abs=0.02)  # about 4 standard errors


def test_what_parity_and_response_prints():
    example = runpy.run_path(str(EXAMPLES / "parity_and_response.py"))
    runs = example["study"](seeds=1, people=3000, reaches=(100,))
    means = runs.groupby("people")["under parity"].mean()

    assert (runs["less free thresholds"][runs.reach == 0] < 0).all()
    assert means["do not respond"] < 0 < means["improve"]
    assert means["the weaker misjudge more"] < means["a fifth misjudge"]
    assert example["with_interval"](pd.Series([1, 2, 3])) == "+2.0 ± 2.5"


def test_what_learning_applicants_prints(printed):
    numbers = re.findall(r"([\d.]+) +([\d.]+) +([\d.]+)$", printed("learning_applicants"), re.M)
    early, never = np.array(numbers, dtype=float).reshape(2, 8, 3)  # fakers, improvers and the wary, by round

    assert np.array_equal(early[:2], never[:2])
    assert (early[2:, 0] < never[2:, 0]).all()
    assert never[0, 2] == 0 < never[1, 2]


def test_the_learning_applicants_are_shown_in_solaraviz():
    import ipyvuetify
    import solara

    path = EXAMPLES / "learning_applicants.py"
    _, page = solara.render(
        solara.AppLayout(children=[runpy.run_path(str(path))["Page"]()]), handle_error=False
    )
    for button in ("Step", "Reset", "Step", "Step"):
        page.find(ipyvuetify.Btn, children=[button]).widget.click()

    assert page.find(ipyvuetify.Html, children=["Step: 2"]).widgets
    assert len(path.read_text(encoding="utf-8").splitlines()) < 100
    page.close()


def test_what_repeated_retraining_prints(printed):
    text = printed("repeated_retraining")
    table = rows(text, r"\d")
    moved, theory = map(float, re.search(r"moved by ([\d.]+); theory says ([\d.]+\d)", text).groups())

    # The first fit finds the law that the borrowers were drawn from, with its signs turned.
    assert table[0] == pytest.approx([-1, -1.2, -0.6, -0.9, 0.4], abs=0.15)
    assert moved == theory == pytest.approx(0.5 * (table[0, 1:3] ** 2).sum(), abs=1e-5)
    assert table[1:] - table[0] == pytest.approx(np.tile([moved, 0, 0, 0, 0], (4, 1)), abs=1e-5)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_example_uses_only_public_names(script):
    text = script.read_text(encoding="utf-8")
    used = {
        node.attr
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "gameable"
    }
    assert used
    assert used <= set(gameable.__all__)
    assert "from gameable" not in text


def test_scrupulous_people_improve_instead_of_faking():
    scrupulous = runpy.run_path(str(EXAMPLES / "custom_agent.py"))["Scrupulous"]
    theirs = gameable.run(seed=1, agent_classes=scrupulous).metrics.iloc[0]
    too_dear = gameable.run(seed=1, fake_cost=1e9).metrics.iloc[0]
    assert theirs.fakers == 0
    assert theirs.improvers == too_dear.improvers > 0


def test_retraining_keeps_the_weights_and_settles_after_moving_the_intercept_once():
    example = runpy.run_path(str(EXAMPLES / "repeated_retraining.py"))
    rules = example["retrain"](rounds=4)
    weights = rules.filter(like="weight_")
    np.testing.assert_allclose(weights, weights.iloc[[0] * 4], rtol=1e-8)
    shifted = weights.iloc[0][[f"weight_{name}" for name in example["STRATEGIC"]]]
    step = example["EPSILON"] * (shifted**2).sum()
    assert step > 0.5
    np.testing.assert_allclose(np.diff(rules.threshold), [step, 0, 0], atol=1e-8)
