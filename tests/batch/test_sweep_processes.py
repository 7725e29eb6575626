"""Real workers, real signals and a real Dask cluster, all started here and on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import mesa
import pandas as pd
import psutil
import pytest

import gameable
from gameable import FirstMover, InputError, Institution
from gameable.batch.sweep import cluster as dask_pool
from gameable.batch.sweep import workers as local
from gameable.core.errors import SweepError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

COMMAND = [sys.executable, "-c", "from gameable.cli import main; main()", "sweep"]
ARGUMENTS = ["--vary", "detection=0.3,0.7", "--replicates", "96", "--engine", "mesa", "--seed", "4"]
OPTIONS = {"vary": {"detection": [0.3, 0.7]}, "replicates": 96, "seed": 4}


@pytest.fixture(scope="module")
def truth():
    return gameable.sweep(**OPTIONS, workers=1)


def same(left, right):
    for name in ("runs", "summary", "failures"):
        pd.testing.assert_frame_equal(getattr(left, name), getattr(right, name), check_exact=True)


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.002)
    return value


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def workers_of(parent):
    return [
        each for each in parent.children() if alive(each) and "resource_tracker" not in str(each.cmdline())
    ]


@contextmanager
def started(command):
    with psutil.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def under_way(folder):
    """The command, paused once it has written two blocks, and its two workers."""
    with started([*COMMAND, *ARGUMENTS, "--workers", "2", "--out", folder]) as process:
        until(lambda: len(list(folder.glob("runs/*.parquet"))) >= 2 or process.poll() is not None)
        process.suspend()
        workers = workers_of(process)
        assert len(workers) == 2
        yield process, workers
        until(lambda: not any(map(alive, workers)))


def test_after_sigkill_no_worker_is_left_and_no_block_is_repeated(truth, tmp_path):
    with under_way(tmp_path) as (process, _):
        process.kill()
    written = {each: each.stat().st_ino for each in tmp_path.glob("runs/*.parquet")}
    sweep = gameable.sweep(**OPTIONS, out=tmp_path, workers=1)
    same(sweep, truth)
    assert 0 < sweep.resumed == sum(len(pd.read_parquet(each)) for each in written) < 192
    assert [each.stat().st_ino for each in written] == list(written.values())


def test_ctrl_c_stops_cleanly(truth, tmp_path):
    with under_way(tmp_path) as (process, _):
        os.killpg(process.pid, signal.SIGINT)
        process.resume()
        _, said = process.communicate(timeout=120)
    assert process.returncode == 130, said
    assert "the same command resumes" in said
    assert "Traceback" not in said
    assert sorted(each.name for each in tmp_path.iterdir()) == [".gameable-sweep.json", "runs"]
    same(gameable.sweep(**OPTIONS, out=tmp_path, workers=1), truth)


def test_the_command_outlives_a_killed_worker(truth, tmp_path):
    with under_way(tmp_path) as (process, workers):
        workers[0].kill()
        process.resume()
        process.communicate(timeout=120)
    assert process.returncode == 0
    runs = pd.read_parquet(tmp_path / "runs").sort_values(["detection", "replicate"], ignore_index=True)
    pd.testing.assert_frame_equal(runs, truth.runs, check_exact=True)


def own_classes():
    """Classes that no worker can import. One run fails."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.tree import DecisionTreeClassifier

    class Timid(FirstMover):
        def plan(self, belief):
            return super().plan(belief) if self.random.random() < 0.5 else None

    class Fragile(Institution):
        def explain(self, people):
            if self.model.seed == 0 and self.parameters.detection > 0.5:
                raise ValueError("no answer")
            return super().explain(people)

    class Market(gameable.StrategicModel):
        def __init__(self, staff=1, **parameters):
            super().__init__(**parameters)
            self.datacollector = mesa.DataCollector({"wages": lambda model: 10 * staff})

    learner = make_pipeline(FunctionTransformer(lambda x: 2 * x), DecisionTreeClassifier(max_depth=1))
    vary = {"detection": [0.3, 0.7], "learner": ["logistic", learner]}
    settings = {"n_people": 12, "staff": 2, "agent_classes": [Timid, Fragile]}
    return {"scenario": Market, "vary": vary, "replicates": 8, **settings}


@pytest.mark.filterwarnings("ignore:.*of the runs failed")
def test_fresh_workers_take_own_classes_and_one_may_be_killed():
    options, me = own_classes(), psutil.Process()
    others, killed = set(me.children()), []

    def kill_one(done, total):
        if done and not killed:
            killed.append(next(each for each in workers_of(me) if each not in others))
            killed[0].kill()

    sweep = gameable.sweep(**options, workers=2, engine="mesa", progress=kill_one)
    assert set(workers_of(me)) <= others
    assert len(sweep.failures) == 2
    same(sweep, gameable.sweep(**options, workers=1))


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "study.py").write_text(
        """
import gameable, mesa

class Idle(gameable.FirstMover):
    def plan(self, belief):
        return None

class Quiet(gameable.StrategicModel):
    def __init__(self, staff=1, **parameters):
        super().__init__(agent_classes=Idle, **parameters)
        self.datacollector = mesa.DataCollector({"wages": lambda model: 10 * staff})

summary = gameable.sweep(Quiet, {"staff": [2]}, replicates=1, workers=2).summary
print(summary.movers.tolist(), summary.wages.tolist())
"""
    )
    with started([sys.executable, tmp_path / "study.py"]) as process:
        assert process.communicate(timeout=120) == ("[0.0] [20.0]\n", "")


@pytest.mark.parametrize("workers", [None, 1, 2])
def test_any_function_is_mapped_in_order(workers):
    seen = []
    squares = local.parallel_map(
        lambda x: x * x, range(30), progress=lambda *now: seen.append(now), workers=workers
    )
    assert list(squares) == [x * x for x in range(30)]
    assert seen == sorted(seen)
    assert seen[-1] == (30, 30)


def test_the_input_that_kills_or_fails_is_the_one_named():
    with pytest.raises(SweepError, match=r"died 4 times on 3\."):
        list(local.parallel_map(lambda x: os._exit(7) if x == 3 else x, range(9), workers=2))
    with pytest.raises(SweepError, match="on 0 with ZeroDivisionError"):
        list(local.parallel_map(lambda x: 1 / x, [2, 1, 0], workers=2))


def test_workers_start_only_where_they_pay_and_can(monkeypatch):
    def processes(function=lambda x: os.getpid(), **options):
        return set(local.parallel_map(function, range(6), **options))

    me, lock = {os.getpid()}, threading.Lock()
    monkeypatch.setattr(local, "cores", lambda: 2)
    monkeypatch.setattr(local, "_START_SECONDS", 1e9)
    assert processes() == me
    monkeypatch.setattr(local, "_START_SECONDS", 1e-12)
    assert processes() > me
    assert processes(most_workers=1) == me
    assert processes(lambda x: lock and os.getpid()) == me
    with pytest.raises(InputError, match="Use workers=1"):
        processes(lambda x: lock, workers=2)


@pytest.mark.filterwarnings("ignore:.*of the runs failed")
def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_killed(truth, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options = own_classes()

    def address_written():
        with suppress(OSError, ValueError):
            return json.loads(file.read_text())["address"]

    with started([*dask, "scheduler", *local, "--port", "0", "--scheduler-file", file]) as scheduler:
        address = until(address_written)
        with monkeypatch.context() as patch:
            patch.setattr(dask_pool, "PATIENCE_SECONDS", 0)
            with pytest.raises(SweepError, match="no workers"):
                gameable.sweep(**OPTIONS, scheduler=address)
        worker = [
            *dask,
            "worker",
            address,
            *local,
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            tmp_path,
        ]
        with started(worker) as first, started(worker) as second:
            with distributed.Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            sockets = [each for process in (scheduler, first, second) for each in process.net_connections()]
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}

            def kill_one(done, total):
                if total / 3 < done < total and first.poll() is None:
                    first.kill()

            same(gameable.sweep(**options, scheduler=address), gameable.sweep(**options, workers=1))
            sweep = gameable.sweep(
                **OPTIONS, engine="mesa", scheduler=address, out=tmp_path / "out", progress=kill_one
            )
            assert first.poll() == -signal.SIGKILL
            same(sweep, truth)

            def kill_scheduler(done, total):
                if done and scheduler.poll() is None:
                    scheduler.kill()

            with pytest.raises(SweepError, match=r"cluster at|scheduler at"):
                gameable.sweep(**OPTIONS, engine="mesa", scheduler=address, progress=kill_scheduler)
    monkeypatch.setattr(dask_pool, "CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        gameable.sweep(**OPTIONS, scheduler=address)
