"""`gameable run` and `gameable init`, in this process where a real one is not the point."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gameable
from gameable.batch.run import run_files
from gameable.cli import main
from gameable.model.model import StrategicModel

ODD = ["[red]a\x1b[2J", 'say "x"\n# y', "True", "C:\\new.csv", "=1+1", "a.b"]
TABLE = ("--set", "data=loans.csv", "--set", "label=repaid")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def called(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main(list(arguments))
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return " ".join((printed.err if status else printed.out + printed.err).split())

    return called


@pytest.fixture
def loans(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(90), "income": rng.normal(5, 1, 90), "age": rng.integers(20, 70, 90)})
    frame = frame.assign(
        town=rng.choice(["[b]x", "=y"], 90), repaid=frame["income"] + rng.normal(size=90) > 5
    )
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return frame


def contents(folder):
    return {each.name: each.read_bytes() for each in Path(folder).iterdir()}


def test_the_table_shows_the_runs_numbers_and_nothing_is_written(command):
    text = command("run", "lending", "--seed", "2", "--set", "holdout=0.2", "--set", "imitation=0.1")
    (row,) = gameable.run("lending", seed=2, holdout=0.2).metrics.to_dict("records")
    assert f"False positives {row['fp_before']} {row['fp']} {row['delta_fp']:+}" in text
    assert f"held-out people {row['holdout_utility_before']:.0f} {row['holdout_utility']:.0f}" in text
    assert f"Widest gap {100 * row['acceptance_gap']:.1f} pts" in text
    assert text.count("imitation has no effect") == 1
    assert "causal" not in text
    assert not contents(".")


def test_a_bare_table_lists_its_assumptions_and_its_folder_replays_into_itself(command, loans):
    text = command("run", *TABLE, "--set", "group=town", "--set", "rounds=2", "--seed", "4", "--out", "out")
    assert "personal traits: 'age'" in text
    assert "Left out (it numbers the rows): 'id'" in text
    assert "taken to be causal" in text
    assert "[b]x" in text
    first = contents("out")
    assert first.keys() == {*run_files(gameable.run("out").model.setup), ".gameable-files.json"}
    assert b"causal" in first["summary.txt"]
    assert b"'=y" in first["groups.csv"]
    Path("loans.csv").unlink()
    command("run", "out", "--out", "out")
    changed = {name for name, content in contents("out").items() if content != first[name]}
    # The features are now listed, so these no longer say what was inferred.
    assert changed - {".gameable-files.json"} == {"scenario.toml", "summary.txt"}


def test_one_run_of_a_stored_sweep_says_that_it_is_no_more(command):
    Path("grid.toml").write_text("seed = 1\n[sweep.vary]\ndetection = [0, 1]")
    assert "use `gameable sweep`" in command("run", "grid.toml")


def test_python_writes_the_same_folder(command):
    command("run", "--set", "detection=0.7", "--out", "typed")
    gameable.run(detection=0.7, out="called")
    assert contents("typed") == contents("called")


def test_a_pickled_model_needs_trust_and_is_stored_safely(command, loans):
    model = LogisticRegression().fit(loans[["income", "age"]], loans["repaid"])
    joblib.dump(model, "model.joblib")
    assert "--trust-pickle" in command("run", *TABLE, "--model", "model.joblib", status=2)
    command("run", *TABLE, "--model", "model.joblib", "--trust-pickle", "--out", "out")
    Path("model.joblib").unlink()
    decisions = gameable.run("out").people["accepted_before"]
    assert decisions.tolist() == model.predict(loans[["income", "age"]]).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "lendin"], "Did you mean 'lending'"),
        (["run", "absent.toml"], "no file absent.toml"),
        (["run", "loans.csv"], "is a table"),
        (["run", "--set", "detection=nan"], "finite"),
        (["run", "--set", "detection=0,5"], "detection must be a valid number"),
        (["run", "--seed", "-1"], "seed must be"),
        (["run", "--trust-pickle"], "Add --model"),
        (["run", "--model", "m", "--set", "learner=svm"], "Keep one"),
        (["run", "--out", "loans.csv/out"], "not a folder"),
        (["run", "--out", "."], "scenario.toml was not written by gameable"),
        (["init", "loans.csv"], "Say which column"),
        (["init", "loans.csv", "--label", "town"], "--favorable"),
        (["init", "loans.csv", "--label", "repaid", "--set", "label=town"], "disagree"),
        (["init", "loans.csv", "--label", "repaid", "--out", "scenario.toml"], "--force"),
        (["init", "loans.csv", "--label", "repaid", "--out", "loans.csv", "--force"], ".toml file"),
    ],
)
def test_bad_input_is_refused_before_any_work(command, loans, monkeypatch, arguments, message):
    Path("scenario.toml").write_text("# mine")
    before = contents(".")
    monkeypatch.setattr(StrategicModel, "step", lambda _: pytest.fail("The run was started."))
    text = command(*arguments, status=2)
    assert text.startswith("Error: ")
    assert message in text
    assert contents(".") == before


def test_ctrl_c_leaves_nothing_behind(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gameable.batch.run.save_figure", interrupt)
    assert command("run", "--out", "out", status=130) == ""
    assert not contents(".")


@pytest.mark.parametrize("out", ["loans.toml", "else/where.toml"])
def test_what_init_writes_runs_as_the_bare_table_does(command, loans, out):
    odd = pd.DataFrame(np.random.default_rng(1).normal(size=(90, len(ODD))), columns=ODD)
    pd.concat([loans, odd], axis=1).assign(**{"left\x1bout": 1}).to_csv("loans.csv", index=False)
    where = [] if out == "loans.toml" else ["--out", out]
    assert "\x1b" not in command("init", "loans.csv", "--label", "Repaid", "--group", "town", *where)
    bare, written = gameable.run(data="loans.csv", label="repaid", group="town"), gameable.run(out)
    pd.testing.assert_frame_equal(written.people, bare.people, check_exact=True)
    text = Path(out).read_text(encoding="utf-8")
    features = tomllib.loads(text)["features"]
    assert (len(features), features["age"]["change"]) == (2 + len(ODD), "none")
    assert "'id': It numbers the rows." in text
    Path(out).write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text), encoding="utf-8")
    assert gameable.run(out).parameters == written.parameters


def test_the_version_is_shown(command):
    assert command("--version") == f"gameable {gameable.__version__}"


def process(script, *arguments, **options):
    return subprocess.run([sys.executable, "-c", script, *arguments], timeout=200, **options)


def test_help_imports_nothing_heavy(tmp_path):
    script = """if True:
        import contextlib, sys
        from gameable.cli import app, main
        for command in ([], *([each.name] for each in app.registered_commands)):
            with contextlib.suppress(SystemExit):
                main([*command, "--help"])
        print({"mesa", "sklearn", "solara", "numpy", "pandas", "matplotlib"} & set(sys.modules))"""
    printed = process(script, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "--trust-pickle" in printed
    assert printed.endswith("set()\n")


def test_an_ascii_terminal_and_a_closed_pipe_lose_nothing(tmp_path):
    script = """if True:
        import contextlib, os
        from gameable.cli import main
        with contextlib.suppress(SystemExit):
            main(["run", "--set", "groups={Süd={}, 北={}}"])
        reading, writing = os.pipe()
        os.close(reading)
        os.dup2(writing, 1)
        main(["run", "--out", "out"])"""
    done = process(script, cwd=tmp_path, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert rb"S\xfcd" in done.stdout
    assert done.stderr == b""
    assert (tmp_path / "out/metrics.csv").exists()


def test_init_takes_a_points_table_checks_it_and_asks_for_the_money(command, loans):
    Path("card.csv").write_text("feature,bin,points\nincome,<5,0\nincome,5+,10\n")
    start = ("init", "loans.csv", "--label", "repaid", "--model", "card.csv", "--set")

    assert "best score is 10" in command(*start, "threshold=600", status=2)
    assert not Path("loans.toml").exists()
    command(*start, "threshold=10", "--set", "knockouts=age < 25")
    text, people = Path("loans.toml").read_text(), gameable.run("loans.toml").people
    assert people.accepted_before.equals((people.start_income >= 5) & (pd.read_csv("loans.csv").age >= 25))
    Path("loans.toml").write_text(text.replace("# fp_loss = 1.0", "fp_loss = 0.6"))
    assert gameable.run("loans.toml").parameters.fp_loss == 0.6
