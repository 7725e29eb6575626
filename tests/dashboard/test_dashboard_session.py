"""A tab's state, its controls and its guards, without a browser."""

import gzip
import inspect
import socket
import threading
from dataclasses import replace

import ipyvue
import ipyvuetify
import pandas as pd
import pytest
import solara
from ipyvue.VueTemplateWidget import Events
from mesa.visualization import SolaraViz
from solara.widgets import GridLayout

import gameable
from gameable import Institution, StrategicModel
from gameable.cli import serve
from gameable.core.errors import InputError
from gameable.dashboard import controls, hosting, limits
from gameable.dashboard.download_tab import scenario_file
from gameable.dashboard.drop import FileReceiver
from gameable.dashboard.files import uploaded_table
from gameable.dashboard.jobs import Job
from gameable.dashboard.scenario import Scenario, opening_scenario
from gameable.dashboard.session import Session
from gameable.dashboard.sweep_tab import heat_map, sweep_form, sweep_grid
from gameable.model.presets import PRESETS
from gameable.views.dashboard.panels import Overview


def shown(session):
    return session.state.value.run.metrics


def ask(session, action, name=None, value=None):
    number = session.state.value.answered + 1
    session.answer({"number": number, "action": action, "name": name, "value": value})
    assert session.state.value.answered == number


def sidebar(scenario):
    return {each["name"]: each for section in controls.sections(scenario) for each in section["controls"]}


def no_progress(done, total):
    pass


@pytest.mark.parametrize(
    "changes",
    [
        {"turnover": 0.3, "retrain_every": 2, "selective_labels": True},
        {"retrain_every": 3},
        {"explanation": "reasons", "reasons": 2, "capacity": 30, "accepted_leave": True, "cost_spread": 0.5},
        {"imitator_share": 0.5, "network": "small-world", "enforce": True, "holdout": 0.2},
        {"anticipate": "actual", "perceiver_share": 0.4, "retrain_every": 5},
    ],
)
def test_stepping_gives_the_numbers_of_a_run_and_of_the_downloaded_scenario(changes, tmp_path):
    session = Session(opening_scenario("lending", {"n_people": 120}, seed=5))
    ask(session, "step")
    for name, value in changes.items():
        ask(session, "set", name, value)
    ask(session, "step")
    file = scenario_file(session.scenario)
    (tmp_path / file.name).write_bytes(file.content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gameable.model.scenario.Setup.warn_of_idle", lambda setup: None)
        direct = gameable.run("lending", n_people=120, rounds=3, seed=5, **changes)
        replay = gameable.run(tmp_path / "scenario.toml")
    pd.testing.assert_frame_equal(shown(session), direct.metrics)
    pd.testing.assert_frame_equal(shown(session), replay.metrics)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_slider_reaches_the_presets_value_and_every_stop_is_valid(preset):
    scenario = Scenario.from_preset(preset)
    for name, control in sidebar(scenario).items():
        if control["kind"] == "slider" and name != "rounds":
            low, *_, high = control["stops"]
            assert control["value"] is None or low <= control["value"] <= high, name
            for end in (low, high):
                assert getattr(scenario.changed({name: end}).setup.parameters, name) == end


def test_the_opening_page_has_few_controls_and_a_scenario_brings_forward_what_it_sets():
    def prominent(scenario):
        return {name for name, each in sidebar(scenario).items() if each["prominent"]}

    opening = prominent(opening_scenario())
    assert opening == {
        *("feedback_noise", "detection", "threshold_shift", "anticipate"),
        *("n_people", "imitator_share", "improve_cost", "rounds", "retrain_every"),
    }
    own = opening_scenario(None, {"explanation": "peers", "capacity": 10})
    assert prominent(own) - opening == {"explanation", "peers", "capacity"}


def test_learning_from_too_many_peers_is_refused():
    session = Session(opening_scenario("lending", {"explanation": "peers", "n_people": 500}))
    ask(session, "set", "peers", 10_000)
    assert "people, not 500" in session.state.value.problem


def test_controls_appear_when_they_can_have_an_effect():
    scenario = Scenario.from_preset("transparency")
    assert {"turnover", "retrain_every", "label_noise"} <= set(sidebar(scenario))
    assert not {"selective_labels", "imitation", "perceiver_share", "budget_on"} & set(sidebar(scenario))
    changed = scenario.changed({"retrain_every": 2, "imitator_share": 0.1, "budget": 1, "detection": 0})
    assert set(sidebar(changed)) - set(sidebar(scenario)) == {
        "selective_labels",
        "imitation",
        "network",
        "budget_on",
    }
    assert set(sidebar(scenario)) - set(sidebar(changed)) == {"penalty", "detection_scale", "enforce"}
    assert not {"learner", "retrain_every"} & set(sidebar(Scenario.from_preset("bias-regions")))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("data", "table.csv", "no such control"),
        *((name, "a", "no such control") for name in ("cost", "outcome", "test_data", "amount")),
        ("capacity", 51, "“Places” is 51, but there are only 50 people"),
        ("learner", "model.pkl", "must be one of"),
        ("network", "ties.csv", "must be one of"),
        ("detection", "table.csv", "must be a number"),
        ("detection", float("nan"), "finite"),
        ("perceiver_share", 0.9, "add up to more than 1"),
        ("rounds", 10_000, "from 1 to 200"),
        ("n_people", 1_000_000, "from 1 to 200,000"),
        (None, None, "no such control"),
    ],
)
def test_a_refused_setting_keeps_the_run(name, value, words):
    session = Session(opening_scenario("lending", {"n_people": 50, "imitator_share": 0.5}))
    run = session.state.value.run
    ask(session, "set", name, value)
    assert words in session.state.value.problem
    assert session.state.value.run is run


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("n_people", 0, "People must be a whole number from 1 to 200,000."),
        ("retrain_every", 1e30, "must be a whole number from 0 to"),
        ("detection", -1, "“Detection” must be at least 0, not -1."),
        ("detection", "1e999", "Detection must be a finite number."),
    ],
)
def test_a_refusal_is_in_the_words_of_the_page(name, value, message):
    session = Session(opening_scenario())
    ask(session, "set", name, value)
    assert message in session.state.value.problem
    assert name not in session.state.value.problem


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2,000", 2000),
        ("1 250 000", 1_250_000),
        ("0,125", 0.125),
        ("-1,5", -1.5),
        (" 7 ", 7),
        ("60%", 0.6),
        ("7,5 %", 0.075),
    ],
)
def test_numbers_are_read_as_people_type_them(text, value):
    assert limits.checked_number(text, "It") == value


def test_a_hidden_setting_refuses_no_visible_one(monkeypatch):
    monkeypatch.setattr(limits, "TIES", 1000)
    session = Session(opening_scenario())
    for name, value in (
        ("imitator_share", 0.5),
        ("network", "random"),
        ("detection", 0.8),
        ("n_people", 500),
    ):
        ask(session, "set", name, value)
    assert "at most 200 people" in session.state.value.problem
    ask(session, "set", "imitator_share", 0)
    ask(session, "set", "n_people", 500)
    assert session.state.value.problem == ""
    pd.testing.assert_frame_equal(shown(session), gameable.run(n_people=500, detection=0.8, seed=0).metrics)


def test_undoing_keeps_the_round_and_a_repeated_request_is_carried_out_once():
    session = Session(opening_scenario())
    ask(session, "set", "detection", 0.9)
    ask(session, "set", "rounds", 12)
    restore, step = {"number": 3, "action": "restore"}, {"number": 4, "action": "step"}
    for requests in ([restore], [restore, step], [step]):
        session.answer_all(requests)
    pd.testing.assert_frame_equal(shown(session), gameable.run(rounds=13, seed=0).metrics)


def test_a_map_is_out_of_date_once_anything_but_its_axes_changes():
    scenario = Scenario.from_preset("transparency")
    across, up = ({"name": name, "low": "0", "high": "0,5"} for name in ("detection", "margin"))
    swept = sweep_grid(scenario, {"across": across, "up": up, "steps": 2, "replicates": 1}, no_progress)
    assert swept.outdated(scenario) == swept.outdated(scenario.changed(swept.cell(1, 1))) == ""
    changed = scenario.changed({"benefit": 3})
    assert "changed “Benefit”." in swept.outdated(changed)
    assert swept.outdated(changed.changed({"benefit": 1})) == ""
    assert "changed the round and the seed." in swept.outdated(replace(scenario, seed=1, rounds=2))
    assert "changed the scenario." in swept.outdated(Scenario.from_preset("lending"))


def test_a_cell_does_not_outdate_its_map_by_a_setting_that_follows_from_it():
    scenario = Scenario.from_preset("bias-regions")
    across, up = ({"name": name, "low": 0, "high": 0.5} for name in ("imitator_share", "margin"))
    swept = sweep_grid(scenario, {"across": across, "up": up, "steps": 2, "replicates": 1}, no_progress)
    loaded = scenario.changed(swept.cell(1, 0))
    assert loaded.parameters.perceiver_share == 0.5
    assert swept.outdated(loaded) == ""


def test_a_path_is_no_scenario(tmp_path):
    (tmp_path / "scenario.toml").write_text("n_people = 7")
    session = Session(opening_scenario())
    ask(session, "open", "scenario", str(tmp_path / "scenario.toml"))
    assert session.state.value.problem == "There is no such scenario."


def test_a_served_scenario_opens_at_its_last_round_and_tabs_share_no_cache(tmp_path):
    (tmp_path / "mine.toml").write_text("n_people = 30\nrounds = 4\nseed = 9\nturnover = 0.5")
    opening = opening_scenario(str(tmp_path / "mine.toml"))
    first, second = Session(opening), Session(opening)
    ask(first, "open", "scenario", "bias-regions")
    ask(first, "open", "scenario", "scenario")
    assert first.scenarios["scenario"] == "mine.toml"
    pd.testing.assert_frame_equal(shown(first), gameable.run(tmp_path / "mine.toml").metrics)
    assert len({id(each.setup.cache) for each in (opening, first.scenario, second.scenario)}) == 3


class GivesUp(Institution):
    def train(self, crowd):
        if crowd.round == 3:
            raise InputError("Nobody is left.")
        super().train(crowd)


def test_a_round_that_fails_is_taken_back():
    session = Session(opening_scenario(None, {"agent_classes": GivesUp, "rounds": 2}))
    ask(session, "step")
    assert session.state.value.problem == "Round 3 cannot be played. Nobody is left."
    assert not session.state.value.can_step
    pd.testing.assert_frame_equal(shown(session), gameable.run(rounds=2, seed=0).metrics)


def test_a_slow_replay_stops_and_says_so(monkeypatch):
    session = Session(opening_scenario())
    monkeypatch.setattr(limits, "REPLAY_SECONDS", 0)
    ask(session, "set", "rounds", 50)
    assert "stopped at round 1" in session.state.value.problem


@pytest.mark.parametrize("meanwhile", [{}, {"detection": 0.9}])
def test_a_pause_takes_back_the_step_under_way_and_the_run_goes_on_unharmed(meanwhile):
    settings = {"n_people": 80, "turnover": 0.3, "retrain_every": 1}
    session = Session(opening_scenario("lending", {**settings, "rounds": 2}, seed=5))
    ask(session, "step")
    for name, value in meanwhile.items():
        ask(session, "set", name, value)
    ask(session, "pause", value=2)
    for rounds in (2, 3, 4):
        expected = gameable.run("lending", rounds=rounds, seed=5, **settings, **meanwhile)
        run = session.state.value.run
        ask(session, "step")  # a snapshot is not touched by later rounds
        for table in ("metrics", "groups", "people"):
            pd.testing.assert_frame_equal(getattr(run, table), getattr(expected, table))
        assert run.summary == repr(expected)


def test_a_refusal_stays_until_its_own_control_is_mended():
    session = Session(opening_scenario())
    ask(session, "set", "detection", "high")
    for request in (("play",), ("step",), ("set", "benefit", 2)):
        ask(session, *request)
        assert session.state.value.problem == "Detection must be a number, not 'high'."
    ask(session, "set", "detection", "80%")
    assert session.state.value.problem == ""
    pd.testing.assert_frame_equal(shown(session), gameable.run(rounds=3, benefit=2, detection=0.8).metrics)


def test_no_step_goes_past_the_last_round(monkeypatch):
    monkeypatch.setattr(limits, "ROUNDS", 3)
    session = Session(opening_scenario())
    ask(session, "set", "rounds", 3)
    ask(session, "step")
    assert session.state.value.problem == "Round 3 is the last that can be played here."
    assert session.state.value.run.round == 3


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
        sweep_grid(
            Scenario.from_preset("lending").at_round(5), request, lambda *_: pytest.fail("It started.")
        )


@pytest.mark.parametrize("preset", PRESETS)
def test_the_first_sweep_on_offer_runs_and_shows_a_difference(preset):
    scenario = Scenario.from_preset(preset).changed({"n_people": 200})
    form = sweep_form(scenario)
    ranges = {each["name"]: each["range"] for each in form["axes"]}
    across, up = ({"name": name, "low": ranges[name][0], "high": ranges[name][1]} for name in form["first"])
    swept = sweep_grid(scenario, {"across": across, "up": up, "steps": 3, "replicates": 1}, no_progress)
    low, high = heat_map(swept, form["metric"])["ends"]
    assert low != high


def test_jobs_beyond_the_servers_limit_are_refused_and_cancelling_stops_the_rest():
    jobs, go = [], threading.Event()
    others = set(threading.enumerate())
    for _ in range(limits.JOBS + 1):
        jobs.append(job := Job(lambda _: {}, lambda _, __, progress: go.wait() and progress(1, 2)))
        job.start(None)
        job.cancel()
    workers = set(threading.enumerate()) - others
    go.set()
    for worker in workers:
        worker.join()
    assert [job.status.value.state for job in jobs] == ["cancelled"] * limits.JOBS + ["failed"]


def test_an_upload_is_refused_by_its_stated_size_or_by_what_arrives(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    receiver = FileReceiver()
    with pytest.raises(InputError, match="larger than the limit"):
        receiver.add("big.csv", 11, 0, b"a")
    assert receiver.add("sly.csv", 10, 0, b"a,b\n1,2\n") is None
    with pytest.raises(InputError, match="larger than the limit"):
        receiver.add("sly.csv", 10, 8, b"3,4\n")
    with pytest.raises(InputError, match="lost on the way"):
        receiver.add("sly.csv", 10, 8, b"3")
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        uploaded_table("dense.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 1000))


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
