"""A sweep's rows are those of single runs, and its summary is what pandas makes of them."""

import multiprocessing
import threading
import warnings
from typing import ClassVar

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable import FirstMover, IdleParameterWarning, InputError, Institution
from gameable.agents import institution
from gameable.batch.run import simulate
from gameable.batch.sweep import engines
from gameable.batch.sweep import sweep as sweeps
from gameable.batch.sweep.design import TaskSize
from gameable.batch.sweep.sweep import run_cells
from gameable.core.errors import FailedRunsWarning, SweepError
from gameable.core.parameters import ABOUT
from gameable.core.streams import replicate_seed
from gameable.model.scenario import prepare


class Timid(FirstMover):
    def design(self, belief):
        return super().design(belief) if self.random.random() < 0.5 else None


class Watchful(FirstMover):
    def may_act(self, belief):
        return bool(self.model.datacollector.model_vars["tp"]) and super().may_act(belief)


class Discouraged(FirstMover):
    vectorized = True
    states: ClassVar = {"rounds_seen": 0}

    def step(self):
        self.rounds_seen = self.rounds_seen + 1

    def may_act(self, belief):
        return super().may_act(belief) & (self.rounds_seen == 2)


class Fragile(Institution):
    def explain(self, people):
        if self.parameters.detection > 0.6 and self.model.seed != 5:
            raise ValueError("too strict")
        return super().explain(people)


def applicants(seed=0):
    random = np.random.default_rng(seed)
    income, debt = random.normal(50, 10, 60), random.random(60)
    return pd.DataFrame(
        {"income": income, "debt": debt, "repaid": income - 30 * debt > random.normal(35, 3, 60)}
    )


def same(left, right):
    for name in ("runs", "summary", "failures"):
        pd.testing.assert_frame_equal(getattr(left, name), getattr(right, name), check_exact=True)


SWEEPS = {
    "numbers": ({}, {"detection": [0.9, 0, 1, 2], "feedback_noise": [0, 0.1], "threshold_shift": [0, 0.05]}),
    "none": (
        {"imitator_share": 0.4},
        {"budget": [0.1, None, 0], "imitation": [0.2, 1], "enforce": [True, False]},
    ),
    "shapes": (
        {"preset": "lending"},
        {"rounds": [1, 3], "holdout": [0, 0.3], "groups.B.budget": [None, 0.1]},
    ),
    "presets": ({}, {"preset": ["transparency", "lending", "bias-regions"], "margin": [0, 0.1]}),
    "retraining": ({"rounds": 3, "retrain_every": 1, "turnover": 0.2}, {"detection": [0.3, 0.8]}),
    "networks": ({"imitator_share": 0.5}, {"network": [None, "random", nx.cycle_graph(24)]}),
    "estimators": ({}, {"learner": ["svm", DecisionTreeClassifier(max_depth=2)], "benefit": [1, 2]}),
    "agents": ({"rounds": 2, "track_people": True}, {"agent_classes": [None, Watchful, {Timid: 0.5}]}),
    "states": ({"rounds": 3, "agent_classes": Discouraged}, {"turnover": [0, 0.5], "detection": [0.2, 0.8]}),
    "row weights": (
        {
            "data": applicants().assign(w=np.linspace(0.3, 4, 60)),
            "label": "repaid",
            "sample_weight": "w",
            "n_people": 60,
        },
        {"detection": [0.2, 0.8], "benefit": [1, 2]},
    ),
    "tables": ({"data": applicants(), "label": "repaid"}, {"features.debt.change": ["none", "fake"]}),
}


@pytest.mark.parametrize("name", SWEEPS)
@pytest.mark.filterwarnings("ignore:track_people")
def test_both_engines_give_the_rows_of_single_runs(name):
    settings, vary = SWEEPS[name]
    setup = prepare(settings={"n_people": 24, **settings})
    fast = run_cells(setup, vary, replicates=2, seed=3, workers=1)
    same(fast, run_cells(setup, vary, replicates=2, seed=3, workers=1, engine="mesa"))
    singles = [
        simulate(
            prepare(
                settings={
                    "n_people": 24,
                    **settings,
                    **{n: v[i] for (n, v), i in zip(vary.items(), at, strict=True)},
                }
            ),
            replicate_seed(3, replicate),
        ).metrics
        for at in np.ndindex(*map(len, vary.values()))
        for replicate in range(2)
    ]
    truth = pd.concat(singles, ignore_index=True)
    assert list(fast.runs)[: len(vary) + 3] == [*vary, "replicate", "seed", "round"]
    pd.testing.assert_frame_equal(
        fast.runs.iloc[:, len(vary) + 2 :],
        truth,
        check_exact=True,
        check_like=True,
        check_dtype=name != "row weights",
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")
def test_any_parameters_that_broadcast_give_the_rows_of_single_runs(seed):
    random = np.random.default_rng(seed)

    def one_of(*options):
        return options[random.integers(len(options))]

    people = one_of(
        {"label_noise": 0.1},
        {"preset": "lending", "groups.B.benefit": 2},
        {"preset": "bias-regions"},
        {"data": applicants(), "label": "repaid"},
    )
    ways = {"norm": one_of("l1", "l2"), "cost_power": one_of(1, 2), "enforce": one_of(True, False)}
    ways |= {"budget_on": one_of("distance", "cost", "score"), "rounds": one_of(1, 2), "turnover": 0.3}
    ways |= {"imitator_share": one_of(0, 0.3), "perceiver_share": one_of(0, 0.3), "holdout": one_of(0, 0.2)}
    names = random.choice([name for name, about in ABOUT.items() if about.broadcasts], 3, replace=False)
    vary = {str(name): [ABOUT[name].usual[0], random.uniform(*ABOUT[name].usual[:2])] for name in names}
    setup = prepare(settings={"n_people": 20, **people, **ways})
    same(*(run_cells(setup, vary, replicates=2, engine=each, workers=1) for each in engines.ENGINES))


def test_the_cut_and_the_block_size_change_nothing(monkeypatch):
    setup = prepare("lending", {"n_people": 20})
    vary = {"rounds": [2, 1], "detection": [0.2, 0.5, 0.9], "benefit": [1, 0.5, 2]}
    whole, random = run_cells(setup, vary, replicates=5, workers=1), np.random.default_rng(0)
    for values in (1, 300, 700, 10**6):
        cut = TaskSize(int(random.integers(1, 6)), int(random.integers(1, 18)))
        monkeypatch.setattr(engines, "BLOCK_VALUES", values)
        monkeypatch.setattr(sweeps, "task_size", lambda *_, cut=cut: cut)
        same(whole, run_cells(setup, vary, replicates=5, workers=1))


def test_the_summary_is_what_pandas_makes_of_the_runs():
    sweep = gameable.sweep(vary={"detection": [0.3, 0.8], "benefit": [1, 1e9]}, replicates=12, rounds=2)
    keys = ["detection", "benefit", "round"]
    cells, summary = sweep.runs.groupby(keys), sweep.summary.set_index(keys)
    for name in sweep.runs.columns[5:].drop("improvement_share"):
        np.testing.assert_allclose(summary[name], cells[name].mean(), rtol=1e-12)
        np.testing.assert_allclose(summary[f"{name}_se"], cells[name].sem(), rtol=1e-9, atol=1e-13)
    runs = cells.get_group((0.8, 1, 1))
    top, bottom = runs.delta_tp, runs.delta_tp + runs.delta_fp
    gradient = np.array([1 / bottom.mean(), -top.mean() / bottom.mean() ** 2])
    assert summary.improvement_share[0.8, 1, 1] == top.sum() / bottom.sum()
    assert summary.improvement_share_se[0.8, 1, 1] == pytest.approx(
        np.sqrt(gradient @ np.cov(top, bottom) @ gradient / 12)
    )


def test_what_is_undefined_is_empty_and_raises_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        summary = gameable.sweep(vary={"budget": [0, None], "n_people": [1, 30]}, replicates=1).summary
    assert summary.tp_se.isna().all()
    assert summary.improvement_share.isna().tolist() == [True, True, True, False]


def test_a_list_of_cells_keeps_its_order_and_shares_blocks(monkeypatch):
    setup, blocks = prepare(settings={"n_people": 30}), []
    draws = np.random.default_rng(1).random((9, 2))
    cells = [{"detection": a, "benefit": b, "enforce": bool(a < 0.5)} for a, b in [*draws, draws[0]]]
    by_mesa, real = run_cells(setup, cells, replicates=3, engine="mesa", workers=1), engines.run_block
    monkeypatch.setattr(engines, "run_block", lambda *given: blocks.append(given) or real(*given))
    sweep = run_cells(setup, cells, replicates=3, workers=1)
    same(sweep, by_mesa)
    assert sweep.summary[list(cells[0])].to_dict("records") == cells
    assert len(blocks) == 2
    with pytest.raises(InputError, match="Only some cells set benefit"):
        run_cells(setup, [{"detection": 0.1}, {"detection": 0.1, "benefit": 1}], replicates=1)


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_a_replicate_is_fitted_once_for_all_cells(monkeypatch, engine):
    fits, real = [], institution.learn
    prepared = prepare()
    run_cells(prepared, {}, replicates=1, seed=99)
    monkeypatch.setattr(institution, "learn", lambda *given: fits.append(1) or real(*given))
    run_cells(
        prepared,
        {"detection": [0.1, 0.9], "imitator_share": [0, 0.5]},
        replicates=4,
        engine=engine,
        workers=1,
    )
    assert len(fits) == 4


def test_values_get_stable_readable_labels():
    learners = [
        "svm",
        LogisticRegression(tol=0.01),
        *(make_pipeline(StandardScaler(), LogisticRegression()) for _ in "ab"),
    ]
    vary = {
        "learner": learners,
        "agent_classes": [None, {Timid: 0.5}],
        "n_people": np.array([8.0]),
        "benefit": ["1"],
    }
    summary = gameable.sweep(vary=vary, replicates=1, workers=1).summary
    piped = "StandardScaler() > LogisticRegression()"
    assert summary.learner.unique().tolist() == ["svm", "LogisticRegression(tol=0.01)", piped, f"{piped} #2"]
    assert summary.agent_classes.unique().tolist() == ["none", "{Timid: 0.5}"]
    assert (summary.n_people.dtype, summary.benefit.dtype) == (np.int64, np.float64)


def test_an_axis_may_complete_the_scenario():
    summary = gameable.sweep(vary={"threshold": [0.0, 2.0]}, weights=[1], replicates=2).summary
    assert (summary.tp_before + summary.fp_before).tolist() == [100, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"detectoin": [1]}}, "Did you mean 'detection'"),
        ({"vary": {"detection": [0.5, -1]}}, "detection must be at least 0"),
        ({"vary": {"detection": [0.5, np.nan]}}, "finite"),
        ({"vary": {"n_people": [10, 10.5]}}, "n_people must"),
        ({"vary": {"detection": [1, 1.0]}}, "more than once"),
        ({"vary": {"detection": []}}, "no values"),
        ({"vary": {"learner": make_pipeline(LogisticRegression())}}, "as a list"),
        ({"vary": {"norm": ["l2", "l3"]}}, "In the cell norm=l3"),
        (
            {"vary": {"imitator_share": [0, 0.6], "perceiver_share": [0, 0.6]}},
            "imitator_share=0.6, perceiver_share=0.6",
        ),
        ({"vary": ["detection"]}, "maps parameters"),
        ({"vary": None}, "Say what to vary"),
        ({"detection": 0.2}, "both set and varied"),
        ({"replicates": 0}, "replicates must"),
        ({"replicates": 2.5}, "replicates must"),
        ({"workers": 0}, "workers must"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "either"),
        ({"engine": "mesaa"}, "Did you mean 'mesa'"),
        ({"plot": "tpr_gap"}, "no metric"),
        ({"seed": -1}, "seed must"),
        ({"vary": {"n_people": range(1, 10**12)}}, "19,999,999,999,980 runs.*limit is 200,000,000"),
        ({"replicates": 10**9}, "2,000,000,000 runs.*the limit is 200,000,000"),
        ({"replicates": 10**5, "rounds": 10**4}, "runs × rounds"),
        ({"replicates": 10**6, "n_people": 10**7}, "decisions"),
        ({"replicates": 10**7, "out": None}, "limit in memory"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, message, tmp_path, monkeypatch):
    monkeypatch.setattr(sweeps, "execute", None)
    with pytest.raises(InputError, match=message):
        gameable.sweep(**{"vary": {"detection": [0.1, 0.2]}, "out": tmp_path / "out", **options})
    assert not list(tmp_path.iterdir())


def test_only_what_is_idle_in_every_cell_is_warned_of():
    with pytest.warns(IdleParameterWarning, match="imitation has no effect"):
        gameable.sweep(vary={"imitation": [0.1, 0.5]}, replicates=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gameable.sweep(
            vary={"imitator_share": [0, 0.5], "detection": [0, 1]}, imitation=1, penalty=2, replicates=1
        )


def test_failed_runs_are_reported_and_the_others_kept():
    options = {"vary": {"detection": [0.3, 0.7]}, "replicates": 3, "seed": 5, "workers": 1}
    with pytest.warns(
        FailedRunsWarning, match=r"2 of the runs failed.*detection=0\.7, replicate=1.*too strict"
    ):
        fast, by_mesa = (
            gameable.sweep(**options, engine=each, agent_classes=Fragile) for each in engines.ENGINES
        )
    same(fast, by_mesa)
    assert fast.failures.to_numpy().tolist() == [
        [0.7, r, replicate_seed(5, r), "ValueError: too strict"] for r in (1, 2)
    ]
    sound = gameable.sweep(**options).runs
    assert fast.runs.tp.isna().tolist() == [False] * 4 + [True] * 2
    assert fast.summary.replicates.tolist() == [3, 1]
    assert fast.summary.tp.tolist() == [sound.tp[:3].mean(), sound.tp[3]]


def test_one_failure_does_not_take_its_block_with_it(monkeypatch):
    options, real = {"vary": {"detection": [0.3, 0.7]}, "replicates": 3, "workers": 1}, engines.run_block

    def failing(setup, seeds, cells=None):
        if 0 in seeds and 0.3 in np.ravel(cells["detection"] if cells else setup.parameters.detection):
            raise FloatingPointError("overflow")
        return real(setup, seeds, cells)

    sound = gameable.sweep(**options)
    monkeypatch.setattr(engines, "run_block", failing)
    with pytest.warns(FailedRunsWarning):
        sweep = gameable.sweep(**options)
    assert sweep.failures[["detection", "replicate"]].to_numpy().tolist() == [[0.3, 0]]
    pd.testing.assert_frame_equal(sweep.runs[1:], sound.runs[1:], check_dtype=False, check_exact=True)
    assert sweep.summary.fp_se[0] == pytest.approx(sound.runs.fp[1:3].sem())


def test_a_sweep_in_which_every_run_fails_raises_and_leaves_no_folder(tmp_path):
    with pytest.raises(SweepError, match=r"detection=0\.7, seed 0: ValueError: too strict"):
        gameable.sweep(vary={"detection": [0.7]}, replicates=2, agent_classes=Fragile, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_progress_counts_runs_in_the_calling_thread_and_can_stop_the_sweep():
    calls, start_method = [], multiprocessing.get_start_method(allow_none=True)
    options = {"vary": {"detection": [0.3, 0.7]}, "replicates": 3, "workers": 1, "engine": "mesa"}
    gameable.sweep(**options, progress=lambda *call: calls.append((*call, threading.get_ident())))
    assert sorted(set(calls)) == [(done, 6, threading.get_ident()) for done in range(7)]
    assert multiprocessing.get_start_method(allow_none=True) == start_method
    with pytest.raises(ZeroDivisionError):
        gameable.sweep(**options, progress=lambda done, total: 1 / (done - 2))
