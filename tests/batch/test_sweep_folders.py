"""A sweep's folder: what it holds, replaying it, resuming it, and what it refuses."""

import pickle
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable import FirstMover, InputError, Institution
from gameable.batch.run import simulate
from gameable.batch.sweep import plots
from gameable.batch.sweep import sweep as sweeps
from gameable.batch.sweep.design import TaskSize, design_of
from gameable.batch.sweep.fingerprint import fingerprint
from gameable.batch.sweep.grid import Cells
from gameable.core.errors import FailedRunsWarning
from gameable.data.folders import result_folder
from gameable.data.manifests import MANIFEST
from gameable.data.scenarios import versions
from gameable.model.scenario import prepare

OPTIONS = {"vary": {"detection": [0.3, 0.7], "rounds": [1, 2]}, "replicates": 6, "n_people": 20, "workers": 1}


@pytest.fixture(autouse=True)
def small_tasks_and_no_picture(monkeypatch):
    monkeypatch.setattr(
        sweeps, "task_size", lambda design: TaskSize(2 if design.engine == "fast" else 1, len(design.cells))
    )
    monkeypatch.setattr(plots, "save_picture", lambda *_: None)


def table(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"income": random.normal(50, 9, 40).round(2), "debt": random.random(40).round(2)})
    return frame.assign(sex=["f", "m"] * 20, repaid=(frame.income - 20 * frame.debt > 40).astype(int))


def same(left, right):
    pd.testing.assert_frame_equal(left.runs, right.runs, check_exact=True)
    pd.testing.assert_frame_equal(left.summary, right.summary, check_exact=True)


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != MANIFEST)
    return {each.relative_to(folder): each.read_bytes() for each in files}


def stop_after(runs):
    def progress(done, total):
        if done > runs:
            raise KeyboardInterrupt

    return progress


def test_the_folder_holds_the_tables_whatever_the_engine(tmp_path):
    sweep = gameable.sweep(**OPTIONS, out=tmp_path / "fast")
    same(sweep, gameable.sweep(**OPTIONS))
    same(sweep, gameable.sweep(**OPTIONS, engine="mesa", out=tmp_path / "mesa"))
    runs = pd.read_parquet(tmp_path / "fast/runs")
    pd.testing.assert_frame_equal(runs, pd.read_parquet(tmp_path / "mesa/runs"), check_exact=True)
    ordered = runs.sort_values(["detection", "rounds", "replicate", "round"], ignore_index=True)
    pd.testing.assert_frame_equal(ordered, sweep.runs, check_exact=True)
    summary = pd.read_csv(tmp_path / "fast/summary.csv")
    pd.testing.assert_frame_equal(summary, sweep.summary, rtol=1e-12)


@pytest.mark.parametrize(
    ("settings", "vary"),
    [
        ({"preset": "lending", "n_people": 30}, {"groups.B.budget": [None, 0.1], "enforce": [True, False]}),
        ({}, {"preset": ["transparency", "bias-regions"], "budget": [None, 0.2]}),
        ({"n_people": 20}, {"groups": [None, {"a": {"budget": 0.1}, "b": {}}], "anticipate": ["none"]}),
        ({"weights": [1]}, {"threshold": [0.4, 0.6], "features.x.max": [None, 0.5]}),
        ({"data": table(), "label": "repaid"}, {"group": [None, "sex"], "learner": ["svm", "logistic"]}),
        ({"data": table(), "label": "repaid"}, {"amount": [None, "debt"], "features.income.step": [None, 1]}),
        ({"label": "repaid", "data": "a.csv"}, {"test_data": [None, "b.csv"]}),
        ({"label": "repaid"}, {"data": ["a.csv", "b.csv"]}),
    ],
)
def test_the_scenario_file_replays_the_sweep(settings, vary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(1).to_csv("a.csv", index=False)
    table(2).to_csv("b.csv", index=False)
    sweep = gameable.sweep(vary=vary, replicates=2, seed=8, out="first", workers=1, **settings)
    monkeypatch.chdir(tmp_path.parent)
    same(sweep, gameable.sweep(tmp_path / "first/scenario.toml", workers=1))
    assert gameable.sweep(tmp_path / "first", out=tmp_path / "first").resumed == len(sweep.runs)


def test_any_cells_metric_can_be_plotted(tmp_path):
    sweep = gameable.sweep(vary={"holdout": [0, 0.3]}, replicates=1, plot="holdout_utility", out=tmp_path)
    assert sweep.summary.holdout_utility.isna().tolist() == [True, False]


def test_the_tables_on_an_axis_are_read_before_any_work_so_that_workers_need_no_files(tmp_path):
    files = [tmp_path / f"{seed}.csv" for seed in (1, 2)]
    for seed, file in enumerate(files, 1):
        table(seed).to_csv(file, index=False)
    settings = {"data": table(), "label": "repaid"}
    expected = [gameable.run(test_data=file, **settings).metrics.tp[0] for file in files]
    design = design_of(
        prepare(settings=settings), Cells.grid({"test_data": files}, 1), 1, 0, "fast", lambda: None
    )
    sent = pickle.loads(pickle.dumps(design))
    for file in files:
        file.unlink()
    assert [simulate(sent.setup_of(cell), 0).metrics.tp[0] for cell in (0, 1)] == expected


def test_a_replay_asks_for_the_objects_that_could_not_be_stored(tmp_path):
    vary = {"learner": ["svm", DecisionTreeClassifier(max_depth=1)]}
    sweep = gameable.sweep(vary=vary, replicates=1, n_people=10, out=tmp_path)
    with pytest.raises(InputError, match="varied learner over Python objects"):
        gameable.sweep(tmp_path)
    same(sweep, gameable.sweep(tmp_path, vary))


def test_axes_can_be_written_by_hand_and_fixed_from_outside(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text(
        'preset = "lending"\nn_people = 20\n[sweep.vary]\ndetection = [0, 1]\ngroups.B.margin = [0, 0.1]\n'
    )
    assert gameable.sweep(file, replicates=1).axes == ("detection", "groups.B.margin")
    assert gameable.sweep(file, replicates=1, detection=0.2).axes == ("groups.B.margin",)
    file.write_text("[sweep]\nreplicats = 3\n")
    with pytest.raises(InputError, match="Did you mean 'replicates'"):
        gameable.sweep(file, {"detection": [0]})


def test_a_stopped_sweep_resumes_on_either_engine_without_repeating_a_block(tmp_path):
    gameable.sweep(**OPTIONS, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        gameable.sweep(**OPTIONS, out=tmp_path / "cut", progress=stop_after(16))
    written = {each: each.stat().st_ino for each in (tmp_path / "cut/runs").iterdir()}
    assert not (tmp_path / "cut/summary.csv").exists()
    assert gameable.sweep(**OPTIONS, out=tmp_path / "cut", engine="mesa").resumed == 16
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")
    assert [each.stat().st_ino for each in written] == list(written.values())


def flipped(content):
    return content[:300] + bytes(255 - each for each in content[300:900]) + content[900:]


@pytest.mark.parametrize("damage", [lambda content: content[:-50], lambda content: b"", flipped])
def test_a_damaged_block_is_redone(damage, tmp_path):
    gameable.sweep(**OPTIONS, out=tmp_path)
    sound, part = contents(tmp_path), sorted((tmp_path / "runs").iterdir())[1]
    part.write_bytes(damage(part.read_bytes()))
    assert gameable.sweep(**OPTIONS, out=tmp_path).resumed == 16
    assert contents(tmp_path) == sound


def test_failed_runs_are_listed_and_tried_again(tmp_path):
    outage = tmp_path / "outage"

    class Unreliable(Institution):
        def explain(self, people):
            if self.model.seed == 0 and outage.exists():
                raise OSError("=no service")
            return super().explain(people)

    outage.touch()
    with pytest.warns(FailedRunsWarning):
        gameable.sweep(**OPTIONS, agent_classes=Unreliable, out=tmp_path / "out")
    assert len(pd.read_csv(tmp_path / "out/failures.csv")) == 4
    assert pd.read_parquet(tmp_path / "out/runs").tp.isna().sum() == 6
    outage.unlink()
    same(gameable.sweep(**OPTIONS, agent_classes=Unreliable, out=tmp_path / "out"), gameable.sweep(**OPTIONS))
    assert not (tmp_path / "out/failures.csv").exists()


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"replicates": 7}, {"benefit": 2}, {"vary": {"detection": [0.3, 0.8], "rounds": [1, 2]}}],
)
def test_a_different_sweep_is_refused(change, tmp_path):
    gameable.sweep(**OPTIONS, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="different sweep"):
        gameable.sweep(**{**OPTIONS, **change}, out=tmp_path)
    assert contents(tmp_path) == before


def test_an_emptied_folder_takes_another_sweep(tmp_path):
    gameable.sweep(**OPTIONS, out=tmp_path)
    shutil.rmtree(tmp_path / "runs")
    for file in tmp_path.glob("[!.]*"):
        file.unlink()
    assert [gameable.sweep(**OPTIONS, seed=1, out=tmp_path).resumed for _ in range(2)] == [0, 24]


def test_other_results_and_the_users_own_files_are_refused(tmp_path):
    with result_folder(tmp_path / "run") as staging:
        (staging / "metrics.csv").write_text("round\n")
    (tmp_path / "mine/runs").mkdir(parents=True)
    (tmp_path / "mine/runs/notes.txt").write_text("mine")
    (tmp_path / "summary.csv").write_text("mine")
    before = contents(tmp_path)
    for folder, message in (
        ("run", "another command"),
        ("mine", "not this sweep's"),
        (".", "not written by"),
    ):
        with pytest.raises(InputError, match=message):
            gameable.sweep(**OPTIONS, out=tmp_path / folder)
    assert contents(tmp_path) == before


def test_a_folder_in_use_is_refused(tmp_path):
    refusals = []

    def second_sweep(done, total):
        if done == total and not refusals:
            with pytest.raises(InputError, match="Another run is writing") as refusal:
                gameable.sweep(**OPTIONS, out=tmp_path)
            refusals.append(refusal)

    gameable.sweep(**OPTIONS, out=tmp_path, progress=second_sweep)
    assert refusals


def print_of(**settings):
    return fingerprint(
        design_of(prepare(settings=settings), Cells.grid({"margin": [0, 1]}, 1), 1, 0, "fast", lambda: None)
    )


def agent(limit=0.5, strict=False):
    def below(value):
        return value < limit

    def at_most(value):
        return value <= limit

    test = at_most if strict else below

    class Hesitant(FirstMover):
        def may_act(self, belief):
            return test(self.random.random()) and super().may_act(belief)

    return Hesitant


def forest(seed):
    frame = table(seed)
    return RandomForestClassifier(3, random_state=0).fit(frame[["income", "debt"]], frame.repaid)


@pytest.mark.parametrize(
    "settings",
    [
        lambda changed: {
            "data": table().assign(debt=lambda t: t.debt + changed * (t.index == 7)),
            "label": "repaid",
        },
        lambda changed: {"learner": DecisionTreeClassifier(max_depth=2 + changed)},
        lambda changed: {"data": table(), "label": "repaid", "learner": forest(changed)},
        lambda changed: {"agent_classes": agent(limit=0.5 + changed)},
        lambda changed: {"agent_classes": agent(strict=bool(changed))},
        lambda changed: {"imitator_share": 0.5, "network": nx.random_regular_graph(2, 100, seed=changed)},
        lambda changed: {"features": {"x": {"max": 1 + changed}}},
    ],
)
def test_the_fingerprint_follows_content_and_code_but_not_identity(settings):
    assert print_of(**settings(0)) == print_of(**settings(0)) != print_of(**settings(1))


def test_a_sweep_is_not_resumed_under_another_numpy(tmp_path, monkeypatch):
    gameable.sweep(**OPTIONS, out=tmp_path)
    monkeypatch.setitem(versions(), "numpy", "99")

    with pytest.raises(InputError, match="installed versions"):
        gameable.sweep(**OPTIONS, out=tmp_path)


def test_another_command_does_not_write_over_a_sweep(tmp_path):
    gameable.sweep(vary={"detection": [0.3, 0.7]}, replicates=2, out=tmp_path)
    summary = (tmp_path / "summary.csv").read_bytes()

    with pytest.raises(InputError, match="holds a sweep"):
        gameable.run(out=tmp_path)
    assert (tmp_path / "summary.csv").read_bytes() == summary
