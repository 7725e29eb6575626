"""`gameable sweep`."""

import pandas as pd
import pytest

import gameable
from gameable.batch.sweep import engines
from gameable.cli import main


@pytest.fixture
def sweep(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        with pytest.raises(SystemExit) as stop:
            main(["sweep", *arguments.split(), "--workers", "1"])
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_it_writes_a_folder_that_replays_and_resumes(sweep, tmp_path):
    status, shown, said = sweep(
        "lending --set n_people=30 --vary detection=0:1:3 --replicates 2 --seed 7 --out a"
    )
    truth = gameable.sweep("lending", {"detection": [0, 0.5, 1]}, replicates=2, seed=7, n_people=30)
    assert (status, "3 cells × 2 replicates = 6 runs" in shown, "100%" in said) == (0, True, True)
    pd.testing.assert_frame_equal(pd.read_csv("a/summary.csv"), truth.summary)
    assert (tmp_path / "a/sweep.png").stat().st_size > 10_000
    assert "welfare" in sweep("a/scenario.toml --engine mesa --plot welfare --out b")[1]
    for name in ("summary.csv", "scenario.toml"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert "Resumed: 6" in sweep("a --plot tp --out b")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Say what to vary"),
        ("--vary imitator_share=0.5,1.5", "at most 1"),
        ("--vary detection=0,1 --set detection=1", "both set and varied"),
        ("--vary detection=0,1 --engine slow", "no engine"),
        ("--vary detection=0:1:9999 --vary margin=0:1:9999 --replicates 50", "4,999,000,050 runs"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(sweep, tmp_path, arguments, message):
    status, shown, said = sweep(f"{arguments} --out a")
    assert (status, shown) == (2, "")
    assert said.startswith("Error: ")
    assert message in said
    assert not list(tmp_path.iterdir())


def test_failed_runs_are_named_and_the_status_says_so(sweep, monkeypatch):
    real = engines.run_block

    def failing(setup, *rest):
        if setup.parameters.n_people == 9:
            raise ArithmeticError("[red]no good")
        return real(setup, *rest)

    monkeypatch.setattr(engines, "run_block", failing)
    status, _, said = sweep("--vary n_people=8,9 --replicates 2 --plot tp --out a")
    assert status == 1
    assert "n_people=9, replicate 0, seed 0: ArithmeticError: [red]no good" in said
    assert pd.read_csv("a/summary.csv").replicates.tolist() == [2, 0]
    assert pd.read_csv("a/failures.csv").n_people.tolist() == [9, 9]
