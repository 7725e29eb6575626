"""A tab's state, its controls and its guards, without a browser."""

import gzip
import inspect
import io
import socket
import threading
import zipfile

import ipyvue
import ipyvuetify
import numpy as np
import pandas as pd
import pytest
import solara
from ipyvue.VueTemplateWidget import Events
from mesa.visualization import SolaraViz
from solara.widgets import GridLayout

import gameable
from gameable import Institution, StrategicModel
from gameable.batch.run import Run
from gameable.cli import serve
from gameable.core.errors import InputError
from gameable.model.presets import PRESETS
from gameable.views.dashboard import controls, downloads, hosting, limits, sweeping
from gameable.views.dashboard.jobs import Job
from gameable.views.dashboard.panels import Overview
from gameable.views.dashboard.plans import Plan, opening_plan
from gameable.views.dashboard.receiving import Receiver
from gameable.views.dashboard.session import Session
from gameable.views.dashboard.uploads import Draft


def shown(session):
    return Run(session.model.value).metrics


def sidebar(plan):
    return {each["name"]: each for section in controls.sections(plan) for each in section["controls"]}


def no_progress(done, total):
    pass


def draft_of(content, name="table.csv"):
    return Draft.of(name, Receiver().add(name, len(content), 0, content))


@pytest.mark.parametrize(
    "changes",
    [
        {"turnover": 0.3, "retrain_every": 2, "selective_labels": True},
        {"retrain_every": 3},
        {"imitator_share": 0.5, "network": "small-world", "enforce": True, "holdout": 0.2},
        {"anticipate": "actual", "perceiver_share": 0.4, "retrain_every": 5},
    ],
)
def test_stepping_gives_the_numbers_of_a_run_and_of_the_downloaded_scenario(changes, tmp_path):
    session = Session(opening_plan("lending", {"n_people": 120}, seed=5))
    session.model.value.step()
    for name, value in changes.items():
        session.set(name, value)
    session.model.value.step()
    file = downloads.made("scenario", session.plan, 3, no_progress)
    (tmp_path / file.name).write_bytes(file.content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gameable.model.scenario.Setup.warn_of_idle", lambda setup: None)
        direct = gameable.run("lending", n_people=120, rounds=3, seed=5, **changes)
        replay = gameable.run(tmp_path / "scenario.toml")
    pd.testing.assert_frame_equal(shown(session), direct.metrics)
    pd.testing.assert_frame_equal(shown(session), replay.metrics)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_slider_reaches_the_presets_value_and_every_stop_is_valid(preset):
    plan = Plan.of_preset(preset)
    for name, control in sidebar(plan).items():
        if control["kind"] == "slider" and name != "rounds":
            low, *_, high = control["stops"]
            assert control["value"] is None or low <= control["value"] <= high, name
            assert [getattr(plan.changed({name: end}).setup.parameters, name) for end in (low, high)] == [
                low,
                high,
            ]


def test_controls_appear_when_they_can_have_an_effect():
    plan = Plan.of_preset("transparency")
    assert {"turnover", "retrain_every", "label_noise"} <= set(sidebar(plan))
    assert not {"selective_labels", "imitation", "perceiver_share", "budget_on"} & set(sidebar(plan))
    changed = plan.changed({"retrain_every": 2, "imitator_share": 0.1, "budget": 1, "detection": 0})
    assert set(sidebar(changed)) - set(sidebar(plan)) == {
        "selective_labels",
        "imitation",
        "network",
        "budget_on",
    }
    assert set(sidebar(plan)) - set(sidebar(changed)) == {"penalty", "detection_scale", "enforce"}
    assert not {"learner", "retrain_every"} & set(sidebar(Plan.of_preset("bias-regions")))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("data", "table.csv", "no such control"),
        ("learner", "model.pkl", "must be one of"),
        ("network", "ties.csv", "must be one of"),
        ("detection", "table.csv", "must be a number"),
        ("detection", float("nan"), "finite"),
        ("perceiver_share", 0.9, "add up to more than 1"),
        ("rounds", 10_000, "from 1 to 200"),
        ("n_people", 1_000_000, "at most 200,000 people"),
        (None, None, "no such control"),
    ],
)
def test_a_refused_setting_keeps_the_run(name, value, words):
    session = Session(opening_plan("lending", {"n_people": 50, "imitator_share": 0.5}))
    model = session.model.value
    session.set(name, value)
    assert words in session.answer.value.problem
    assert session.model.value is model


def test_a_path_is_no_scenario(tmp_path):
    (tmp_path / "scenario.toml").write_text("n_people = 7")
    session = Session(opening_plan())
    session.open(str(tmp_path / "scenario.toml"))
    assert session.answer.value.problem == "There is no such scenario."


def test_a_served_scenario_opens_at_its_last_round_and_tabs_share_no_cache(tmp_path):
    (tmp_path / "mine.toml").write_text("n_people = 30\nrounds = 4\nseed = 9\nturnover = 0.5")
    opening = opening_plan(str(tmp_path / "mine.toml"))
    first, second = Session(opening), Session(opening)
    first.open("bias-regions")
    first.open("scenario")
    assert first.scenarios["scenario"] == "mine.toml"
    pd.testing.assert_frame_equal(shown(first), gameable.run(tmp_path / "mine.toml").metrics)
    assert len({id(each.setup.cache) for each in (opening, first.plan, second.plan)}) == 3


class GivesUp(Institution):
    def train(self, crowd):
        if crowd.round == 3:
            raise InputError("Nobody is left.")
        super().train(crowd)


def test_a_round_that_fails_is_taken_back():
    session = Session(opening_plan(None, {"agent_classes": GivesUp, "rounds": 2}))
    session.model.value.step()
    assert session.answer.value.problem == "Round 3 cannot be played. Nobody is left."
    assert not session.model.value.running
    pd.testing.assert_frame_equal(shown(session), gameable.run(rounds=2, seed=0).metrics)


def test_a_slow_replay_stops_and_says_so(monkeypatch):
    session = Session(opening_plan())
    monkeypatch.setattr(limits, "REPLAY_SECONDS", 0)
    session.set("rounds", 50)
    assert "stopped at round 1" in session.answer.value.problem


def test_the_last_step_of_a_stopped_play_misses_the_new_model():
    session, replaced = Session(opening_plan()), threading.Event()
    play = threading.Thread(target=lambda: replaced.wait() and session.model.value.step())
    play.start()
    session.set("detection", 0.9)
    replaced.set()
    play.join()
    assert session.model.value.round == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"up": {"name": "learner", "low": "a", "high": "b"}}, "Choose a parameter"),
        ({"up": {"name": "imitation", "low": 0, "high": 1}}, "only when there are imitators"),
        ({"up": {"name": "benefit", "low": 1, "high": 1}}, "two different ends"),
        ({"up": {"name": "benefit", "low": -1, "high": 1}}, "at least 0"),
        ({"steps": 100}, "from 2 to 15"),
        ({"steps": 15, "replicates": 1000}, "limit is 500,000,000"),
    ],
)
def test_a_sweep_is_refused_before_it_starts(changes, words):
    axes = {
        side: {"name": name, "low": 0, "high": 1}
        for side, name in (("across", "detection"), ("up", "margin"))
    }
    request = {**axes, "steps": 3, "replicates": 2, **changes}
    with pytest.raises(InputError, match=words):
        sweeping.swept(Plan.of_preset("lending"), 5, request, lambda *_: pytest.fail("It started."))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_first_sweep_on_offer_runs_and_shows_a_difference(preset):
    plan = Plan.of_preset(preset).changed({"n_people": 200})
    form = sweeping.form(plan)
    ranges = {each["name"]: each["range"] for each in form["axes"]}
    across, up = ({"name": name, "low": ranges[name][0], "high": ranges[name][1]} for name in form["first"])
    swept = sweeping.swept(plan, 1, {"across": across, "up": up, "steps": 3, "replicates": 1}, no_progress)
    low, high = sweeping.heat_map(swept, form["metric"])["ends"]
    assert low != high


def test_jobs_beyond_the_servers_limit_are_refused_and_cancelling_stops_the_rest():
    jobs, go = [Job() for _ in range(limits.JOBS + 1)], threading.Event()
    others = set(threading.enumerate())
    for job in jobs:
        job.start(lambda progress: go.wait() and progress(1, 2))
        job.cancel()
    workers = set(threading.enumerate()) - others
    go.set()
    for worker in workers:
        worker.join()
    assert [job.status.value.state for job in jobs] == ["cancelled"] * limits.JOBS + ["failed"]


def test_an_upload_is_refused_by_its_stated_size_or_by_what_arrives(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    receiver = Receiver()
    with pytest.raises(InputError, match="larger than the limit"):
        receiver.add("big.csv", 11, 0, b"a")
    assert receiver.add("sly.csv", 10, 0, b"a,b\n1,2\n") is None
    with pytest.raises(InputError, match="larger than the limit"):
        receiver.add("sly.csv", 10, 8, b"3,4\n")
    with pytest.raises(InputError, match="lost on the way"):
        receiver.add("sly.csv", 10, 8, b"3")
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        draft_of(gzip.compress(b"a,b\n" + b"1,2\n" * 1000))


def test_the_good_outcome_is_never_guessed_and_an_awkward_table_replays(tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"a.b": random.normal(size=80).round(3), "=1+1": random.integers(0, 90, 80)})
    table["city"], table["flag"] = random.choice(["P", "Q", "R"], 80), random.integers(0, 2, 80)
    table["late"] = np.where(table["a.b"] + random.normal(size=80) > 0, "No", "Yes")
    table.loc[3, ["a.b", "late"]] = np.nan, "yes"
    draft = draft_of(table.to_csv(index=False).encode(), "../../elsewhere.csv")
    assert draft.form()["label"] == {"options": ["flag", "late"], "chosen": None}
    draft = draft.chosen("label", 1)
    with pytest.raises(InputError, match="good value first"):
        draft.plan(0)
    draft = draft.chosen("favorable", 0)
    with pytest.raises(InputError, match="Nobody could respond"):
        draft.chosen("change", 0, "none").chosen("change", 1, "out").plan(0)
    session = Session(opening_plan())
    session.adopt(draft.plan(4))
    file = downloads.made("scenario", session.plan, 1, no_progress)
    zipfile.ZipFile(io.BytesIO(file.content)).extractall(tmp_path)
    inferred = gameable.run(data=table, label="late", favorable="No", seed=4)
    pd.testing.assert_frame_equal(shown(session), inferred.metrics)
    pd.testing.assert_frame_equal(shown(session), gameable.run(tmp_path / "scenario").metrics)


def test_the_overview_is_a_component_of_mesas_own_page():
    settings = {"preset": "lending", "n_people": 60, "rounds": 3, "rng": 1}
    viz = SolaraViz(StrategicModel(**settings), components=[Overview], model_params=settings)
    stock = solara.AppLayout(children=[viz])
    _, page = solara.render(stock, handle_error=False)
    for button in ("Step", "Reset", "Step", "Step"):
        page.find(ipyvuetify.Btn, children=[button]).widget.click()
    widgets = list(page.find(GridLayout).widget.items)
    for widget in widgets:
        widgets += getattr(widget, "children", [])
    (counts,) = (each.counts for each in widgets if hasattr(each, "counts"))
    expected = gameable.run("lending", n_people=60, rounds=2, seed=1).metrics.iloc[-1]
    assert [each["value"] for each in counts["confusion"]] == [
        f"{expected[n]:.0f}" for n in ("tp", "fp", "fn", "tn")
    ]
    page.close()


def test_the_server_listens_on_loopback_and_names_a_port_in_use():
    host = inspect.signature(serve.command).parameters["host"].default
    with hosting.listening(host, 0) as listener:
        assert listener.family == socket.AF_INET
        assert hosting.is_private(listener)
        with pytest.raises(InputError, match="is in use"):
            hosting.listening(host, listener.getsockname()[1])


def test_a_browser_can_send_events_but_cannot_name_code_to_call(monkeypatch):
    calls = []
    monkeypatch.setattr(Events, "_handle_event", Events._handle_event)
    monkeypatch.setattr(limits, "named", lambda **_: calls.append("named"), raising=False)
    hosting._accept_only_events()
    widget = ipyvue.VueTemplate(template="<p></p>")
    widget.vue_go = calls.append
    widget._handle_custom_msg({"create_widget": [limits.__name__, "named"], "props": {}, "id": "a"}, [])
    widget._handle_custom_msg({"event": "go", "data": "Sweep"}, [])
    assert calls == ["Sweep"]
