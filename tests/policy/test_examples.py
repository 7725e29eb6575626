import ast
import runpy
from pathlib import Path

import numpy as np
import pytest

import gameable

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPTS = sorted(EXAMPLES.glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_example_runs_and_reports(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert len(capsys.readouterr().out.splitlines()) > 3
    assert not list(tmp_path.iterdir())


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
