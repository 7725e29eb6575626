"""Every flow of the dashboard, in Chromium. The numbers shown must be those of `gameable.run`."""

import gzip
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from dashboard_driver import IN_A_BROWSER, METRICS, Visitor
from playwright.sync_api import expect

import gameable
from gameable.core.beliefs.bias import REGIONS
from gameable.dashboard import limits
from gameable.model.presets import PRESETS

MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = IN_A_BROWSER


@pytest.fixture
def visitor(visit, url):
    visitor = visit(url)
    visitor.sees(run())
    return visitor


@pytest.fixture
def clocked(context, url):
    """A visitor at round 3 of a run whose rounds all differ. Their timers fire only when a test says."""
    own = context.browser.new_context(reduced_motion="reduce")
    own.clock.install(time=0)
    visitor = Visitor(own, url)
    for name, value in {"retrain_every": 1, "rounds": 3}.items():
        visitor.type(name, value)
    visitor.sees(retrained(3))
    visitor.is_answered()
    own.clock.pause_at(24 * 3600)
    yield visitor
    own.close()
    assert visitor.faults == []


def wait_a_beat(visitor):
    """As long as Play waits between rounds."""
    visitor.page.clock.run_for(400)


def stays_at(visitor, result):
    visitor.page.clock.run_for(2000)
    visitor.is_answered()
    expect(visitor.page.locator(".round")).to_have_text(f"Round {len(result.metrics)}")
    visitor.sees(result)


def retrained(rounds, **settings):
    return run(rounds=rounds, retrain_every=1, **settings)


def run(scenario="transparency", **settings):
    return gameable.run(scenario, **{"seed": 3, **settings})


def test_stepping_playing_resetting_and_seeding_in_one_of_two_tabs(visitor, visit, url):
    other, page = visit(url), visitor.page
    other.sees(run())
    page.bring_to_front()
    visitor.type("retrain_every", 1)
    expect(visitor.button("Undo my changes")).to_be_visible()
    visitor.button("Step").click()
    visitor.sees(run(rounds=2, retrain_every=1))

    visitor.button("Play").click()
    page.wait_for_function("document.querySelector('.picture canvas').dataset.round >= 4")
    visitor.button("Pause").click()
    expect(visitor.button("Step")).to_be_enabled()
    visitor.type("seed", 11)
    visitor.type("rounds", 1)
    visitor.type("rounds", 7)
    visitor.sees(run(rounds=7, retrain_every=1, seed=11))
    metrics, chart = (
        run(rounds=7, retrain_every=1, seed=11).metrics,
        page.locator(".course figure > svg").first,
    )
    expect(page.locator("[data-line=fp] b")).to_have_text(f"{metrics['fp'][6]:.0f}")
    chart.hover(position={"x": chart.bounding_box()["width"] * 2 / 7, "y": 50})
    expect(page.locator(".course h2")).to_contain_text("after round 2")
    for name in ("tp", "fp", "gamed", "institution_utility"):
        expect(page.locator(f"[data-line={name}] b")).to_have_text(f"{metrics[name][1]:.0f}")

    visitor.button("Play").click()
    page.wait_for_function("document.querySelector('.picture canvas').dataset.round >= 8")
    visitor.button("Reset").click()
    visitor.sees(run(seed=11))
    other.page.bring_to_front()
    other.type("rounds", limits.ROUNDS - 1)
    expect(other.page.locator(".round")).to_have_text(f"Round {limits.ROUNDS - 1}")
    other.button("Step").click()
    expect(other.button("Step")).to_be_disabled()
    other.type("rounds", 1)
    other.button("Step").click()
    other.sees(run(rounds=2))
    visitor.sees(run(seed=11))


def test_pausing_stops_at_the_round_on_show_and_a_double_click_plays_once(clocked):
    visitor, page = clocked, clocked.page
    visitor.button("Play").click()
    wait_a_beat(visitor)
    expect(page.locator(".round")).to_have_text("Round 4")
    visitor.button("Pause").click()
    stays_at(visitor, retrained(4))

    visitor.button("Play").click()
    with visitor.on_a_slow_line():
        wait_a_beat(visitor)
        expect(page.locator(".controls")).to_have_attribute("aria-busy", "true")  # round 5 is under way
        visitor.button("Pause").click()
    stays_at(visitor, retrained(4))

    visitor.button("Play").click()
    visitor.go("Sweep")  # nothing plays unseen
    page.clock.run_for(2000)
    visitor.go("Simulate")
    stays_at(visitor, retrained(4))
    visitor.button("Play").dblclick()
    for rounds in (5, 6):
        wait_a_beat(visitor)
        visitor.is_answered()
        expect(page.locator(".round")).to_have_text(f"Round {rounds}")
    with visitor.on_a_slow_line():
        page.clock.run_for(2000)  # no steps pile up behind a slow one
    visitor.button("Pause").click()
    stays_at(visitor, retrained(7))


def test_typing_survives_a_replay_and_a_played_round(clocked):
    visitor, page = clocked, clocked.page
    with visitor.on_a_slow_line():
        visitor.type("detection", 0.9)
        page.locator("#seed").select_text()
        page.keyboard.type("20")
    page.keyboard.type("24")
    expect(page.locator("#seed")).to_have_value("2024")
    page.keyboard.press("Tab")
    stays_at(visitor, retrained(3, detection=0.9, seed=2024))

    visitor.button("Play").click()
    page.locator("#rounds").select_text()
    for rounds, key in ((4, "1"), (5, "2")):
        wait_a_beat(visitor)
        expect(page.locator(".round")).to_have_text(f"Round {rounds}")
        page.keyboard.type(key)
    expect(page.locator("#rounds")).to_have_value("12")
    page.keyboard.press("Enter")
    visitor.button("Pause").click()
    stays_at(visitor, retrained(12, detection=0.9, seed=2024))

    with visitor.on_a_slow_line():  # requests are carried out in the order that they were made
        for stop in ("10", "20", "30"):
            page.get_by_role("slider", name="Detection slider").fill(stop)
        visitor.type("rounds", 1)
        visitor.button("Step").click()
    stays_at(visitor, retrained(2, detection=0.3, seed=2024))
    expect(page.locator("#rounds")).to_have_value("2")


def test_a_change_made_as_the_line_breaks_is_applied_once(visitor):
    visitor.type("retrain_every", 1)
    visitor.is_answered()
    with visitor.on_a_broken_line(loses="requests"):
        visitor.type("detection", 0.9)
        visitor.button("Step").click()
    visitor.sees(retrained(2, detection=0.9))
    with visitor.on_a_broken_line(loses="answers"):
        visitor.button("Step").click()
    visitor.sees(retrained(3, detection=0.9))
    with visitor.on_a_broken_line(loses="answers"):  # this answer brings new parts of the page
        visitor.page.select_option("#scenario", "lending")
    visitor.sees(run("lending"))
    visitor.type("n_people", "2,000")
    visitor.sees(run("lending", n_people=2000))
    expect(visitor.page.locator("#n_people")).to_have_value("2000")


def test_presets_and_the_controls_that_apply(visitor):
    page = visitor.page
    expect(page.locator(".sidebar h2")).to_contain_text(["Scenario", "Institution", "People", "Time"])
    expect(page.locator("#imitation, #prelec_gamma")).to_have_count(0)
    page.get_by_role("slider", name="Imitators slider").press("End")
    expect(page.locator("[data-name=imitation] label")).to_have_text("Imitation strength α")
    page.get_by_role("slider", name="Imitators slider").fill("40")
    page.get_by_role("slider", name="Detection slider").fill("80")
    visitor.button("More for Institution").click()
    page.check("#enforce")
    page.select_option("#learner", "svm")
    visitor.sees(run(imitator_share=0.4, detection=0.8, enforce=True, learner="svm"))
    expect(page.locator("#cutoff")).to_have_count(0)
    visitor.button("More for Institution").click()
    expect(page.locator("#holdout")).to_have_count(0)
    expect(page.locator("#learner")).to_have_value("svm")  # a change is not folded away
    visitor.button("Undo my changes").click()
    visitor.sees(run())
    expect(page.locator(".sidebar h2").first).to_be_focused()

    for name in ("bias-harms", "reason-codes"):
        page.select_option("#scenario", name)
        expect(page.locator(".tab.open .watch p")).to_have_text(PRESETS[name].watch)
        visitor.sees(run(name))
        expect(page.locator("#prelec_gamma")).to_have_count(1 if name.startswith("bias") else 0)
        expect(page.get_by_role("tab")).to_have_text(["Simulate", "Sweep", "Your data", "Download"])


def test_stages_colours_axes_and_a_persons_story(visitor):
    page, people = visitor.page, run().people
    expect(page.get_by_role("img", name="Reported x against Real x")).to_be_visible()
    actions = people["action"].value_counts()
    both = people[people["action"] == "both"]
    honest = (both["real_x"] - both["start_x"] >= both["reported_x"] - both["real_x"]).sum()
    mixed = {"Mostly improved": honest, "Mostly faked": len(both) - honest}
    visitor.sees_legend({"Stayed": actions["stayed"], **mixed, "Faked": actions["faked"]})
    captions = {
        "Train": "fits a rule",
        "Classify": f"accepts {people['accepted_before'].sum()} of 100",
        "Adapt": f"{100 - actions['stayed']} move",
        "Reclassify": f"accepts {people['accepted'].sum()} people",
    }
    pictures = set()
    for place, (stage, words) in enumerate(captions.items()):
        page.locator(".stages button").nth(place).click()
        expect(page.locator(".stages [aria-pressed=true]")).to_contain_text(stage)
        expect(page.locator(".caption-line")).to_contain_text(words)
        pictures.add(visitor.picture())
    assert len(pictures) == 4

    # The highest x is alone at the top right, where the diagonal ends.
    canvas = page.locator(".picture canvas")
    canvas.click(position={"x": canvas.bounding_box()["width"] - 28, "y": 16})
    expect(page.locator("[data-part=Result]")).to_have_text("Accepted both times. They are qualified.")
    assert people["real_x"][int(page.input_value("#person"))] > 0.95
    visitor.button("Close the story").click()
    expect(page.locator("#person")).to_be_focused()
    visitor.type("person", 9999)
    visitor.is_told("There is no person 9999. They are numbered from 0 to 99.")
    expect(page.locator("[data-part=Result]")).to_have_count(0)
    visitor.button("Step").click()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.select_option("#scenario", "bias-regions")
    people = run("bias-regions").people
    regions = people["region"].value_counts()
    titles = ["Unaffected by bias", *(f"{code}. {REGIONS[code].capitalize()}" for code in range(1, 7))]
    visitor.sees_legend({title: regions.get(code, 0) for code, title in enumerate(titles)})
    expect(page.locator(".legend.muted")).to_contain_text(re.compile("true boundary.*perceived boundary"))
    visitor.button("tried and failed").click()
    expect(page.locator("[data-part=Result]")).to_contain_text("Rejected both times")
    person = people.iloc[int(page.input_value("#person"))]
    expect(page.locator("[data-part=Believed]")).to_contain_text("where it has")
    expect(page.locator("[data-part=Chose]")).to_contain_text(
        f"To fake their report. Region {person['region']}"
    )
    expect(page.locator("[data-part=Paid]")).to_contain_text(f"{person['cost']:.3g}, ")

    page.select_option("#scenario", "lending")
    visitor.sees(run("lending"))
    visitor.type("imitator_share", 0.25)
    people = run("lending", imitator_share=0.25).people
    good = people["qualified"].sum()
    for colour, counts in {
        "role": {"First mover": 750, "Imitator": 250},
        "group": people["group"].value_counts().sort_index().to_dict(),
        "outcome": {"Not qualified": 1000 - good, "Qualified": good},
    }.items():
        page.select_option("#colour", colour)
        visitor.sees_legend(counts)
    page.select_option("#across", label="savings")
    expect(canvas).to_have_attribute("aria-label", re.compile("against savings"))
    page.select_option("#up", label="years_employed")
    expect(canvas).to_have_attribute("aria-label", "years_employed against savings")
    page.select_option("#plane", "score")
    expect(canvas).to_have_attribute("aria-label", re.compile("Reported score against Real score"))


def test_the_chosen_person_is_drawn_on_top_and_a_click_there_keeps_them(visitor):
    page = visitor.page
    visitor.type("n_people", 1500)
    people = run(n_people=1500).people
    visitor.sees(run(n_people=1500))
    page.select_option("#colour", "outcome")
    # At the threshold the dots lie several deep, and many are of the other colour.
    person = int(people["real_x"][people["accepted"] & ~people["qualified"]].idxmax())
    visitor.type("person", person)
    expect(page.locator("[data-part=Result]")).to_contain_text("not qualified")
    under_pointer, (red, _, blue, _) = page.evaluate(
        """(person) => {
            const canvas = document.querySelector(".picture canvas");
            let own = document.querySelector(".picture").__vue__;
            while (!own.dots) own = own.$children[0];
            const [x, y] = own.dots[own.people.indexOf(person)];
            const pixel = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
            return [own.personAt({ offsetX: x + 1, offsetY: y }), [...pixel]];
        }""",
        person,
    )
    assert under_pointer == person
    assert red > 200 > 100 > blue


def test_pinning_groups_and_a_large_population(visitor):
    page = visitor.page
    page.select_option("#scenario", "lending")
    first, second = run("lending"), run("lending", detection=0.9)
    visitor.sees(first)
    visitor.button("Pin to compare").click()
    visitor.type("detection", 0.9)
    visitor.sees(second)
    expect(page.locator(".pinned-run")).to_have_text("Pinned at round 1: Detection 0.5 → 0.9")
    expect(page.locator(".confusion .pinned")).to_have_text(
        [f"{first.metrics[name][0]:.0f}" for name in METRICS]
    )
    expect(page.locator(".pinned-round")).to_have_text(["Pinned figures are of round 1."] * 2)
    for selector, result in (("span", second), (".pinned", first)):
        rates = [f"{rate:.1%}" for rate in result.groups["acceptance_rate"]]
        expect(page.locator(f"[data-column=acceptance_rate] {selector}")).to_have_text(rates)
    page.select_option("#scenario", "bias-regions")
    expect(page.locator(".pinned-run")).to_have_text(f"Pinned at round 1: {PRESETS['lending'].title}")
    visitor.button("Unpin").dblclick()
    expect(page.locator(".pinned")).to_have_count(0)

    page.select_option("#scenario", "transparency")
    visitor.sees(run())
    page.get_by_role("slider", name="People slider").press("End")
    expect(page.locator(".picture .note")).to_contain_text("a sample of 1,500 of 100,000 people")
    expect(page.locator(".picture canvas")).to_have_attribute("data-people", "1500")
    visitor.button("Step").click()
    visitor.sees(run(n_people=100_000, rounds=2))


def test_sweeping_cancelling_and_loading_a_cell(visitor):
    page = visitor.page
    visitor.go("Sweep")
    page.select_option("#sweep-across", "cutoff")  # a fit for every run, so this would take many minutes
    page.select_option("#sweep-up", "label_noise")
    page.fill("#sweep-replicates", "1000")
    visitor.button("Run the sweep").dblclick()
    page.wait_for_function("document.querySelector('.sweep progress')?.value > 0")
    visitor.go("Simulate")
    visitor.type("improve_cost", 2)
    visitor.sees(run(improve_cost=2))
    visitor.go("Sweep")
    visitor.button("Cancel").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled.")

    page.select_option("#sweep-across", "detection")
    page.select_option("#sweep-up", "detection")
    visitor.button("Run the sweep").click()
    visitor.is_told("Choose two different parameters")
    page.select_option("#sweep-up", "detection_scale")
    for name, value in {"up-low": 1, "up-high": 3, "steps": 3, "replicates": 5}.items():
        page.fill(f"#sweep-{name}", str(value))
    visitor.button("Run the sweep").click()
    vary = {"detection": [0.0, 0.5, 1.0], "detection_scale": [1.0, 2.0, 3.0]}
    summary = gameable.sweep(
        "transparency", vary=vary, replicates=5, seed=3, improve_cost=2, workers=1
    ).summary
    cells = summary.sort_values(["detection_scale", "detection"], ascending=[False, True])
    expect(page.locator(".cells button")).to_have_text([f"{mean:.3g}" for mean in cells["delta_fp"]])
    page.select_option("#sweep-metric", "accuracy")
    expect(page.locator(".cells button")).to_have_text([f"{mean:.1%}" for mean in cells["accuracy"]])

    page.locator(".cells button").first.click()  # without detection, the other axis has no control
    visitor.sees_tab("Simulate")
    visitor.sees(run(improve_cost=2, detection=0))
    expect(page.locator("#detection")).to_have_value("0")
    expect(page.locator(".main")).to_be_focused()
    visitor.go("Sweep")
    expect(page.locator(".cells button").first).to_be_enabled()
    for name, value in {"up": "detection_scale", "up-high": "3", "metric": "accuracy"}.items():
        expect(page.locator(f"#sweep-{name}")).to_have_value(value)
    visitor.type("improve_cost", 3)
    expect(page.locator(".outdated")).to_contain_text("you have changed “Cost of improving”")
    expect(page.locator(".cells button").first).to_be_disabled()


def test_own_table_from_upload_to_download_and_back(visitor, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 10, (300, 3)).round(2), columns=["income", MARKUP, "rent"])
    table["branch"] = random.choice(["north", "south"], 300)
    table["status"] = np.where(table["income"] + table[MARKUP] + random.normal(0, 8, 300) > 100, "x", "y")
    table["remark"] = [f"{row} {'long ' * 800}" for row in range(300)]  # so the file takes two pieces
    page = visitor.page
    visitor.go("Your data")
    visitor.upload(tmp_path / "loans.csv", table.to_csv(index=False).encode())
    expect(page.locator(".preview h2")).to_contain_text("loans.csv 300 rows, 6 columns")
    visitor.go("Simulate")  # the preset's run is out of date, and is not passed off as the table's
    expect(page.locator(".waiting")).to_contain_text("Choose the outcome column")
    expect(page.locator(".picture")).to_be_hidden()
    visitor.go("Your data")
    page.select_option("#upload-label", label="status")
    page.select_option("#upload-favorable", label="x")
    page.select_option("#upload-group", label="branch")
    expect(page.get_by_label("What people can do to branch")).to_have_value("out")
    for column, change in {"income": "improve", MARKUP: "fake", "rent": "out"}.items():
        page.get_by_label(f"What people can do to {column}").select_option(change)
    expect(page.get_by_label("Highest value of income")).to_have_value(f"{table['income'].max():g}")
    with visitor.on_a_slow_line():  # the answer to one limit comes while the other is being typed
        page.get_by_label("Lowest value of income").fill("")
        page.get_by_label("Highest value of income").fill("5")
    expect(page.locator(".inputs").first).to_contain_text("Set by you")
    page.get_by_label("Highest value of income").press("End")
    page.keyboard.type("5\n")
    visitor.button("Simulate this table").click()
    visitor.sees_tab("Simulate")
    expect(page.locator("#scenario option:checked")).to_have_text("loans.csv")
    expect(page.locator("#up option:checked")).to_have_text(MARKUP)
    visitor.type("retrain_every", 1)
    expect(visitor.button("Undo my changes")).to_be_visible()
    visitor.button("Step").click()
    features = {
        name: {"change": change, "min": table[name].min(), "max": table[name].max()}
        for name, change in {"income": "improve", MARKUP: "fake"}.items()
    }
    features["income"] |= {"min": None, "max": 55}
    columns = {"label": "status", "favorable": "x", "group": "branch", "features": features}
    expected = run(None, data=table, rounds=2, retrain_every=1, feedback_noise=0, **columns)
    visitor.sees(expected)

    visitor.go("Download")
    for kind in ("results", "scenario"):
        with zipfile.ZipFile(visitor.download(kind, tmp_path)) as archive:
            archive.extractall(tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "results/metrics.csv"), expected.metrics, check_dtype=False
    )
    visitor.page.reload()
    visitor.go("Your data")
    page.get_by_label("Upload a table").set_input_files(tmp_path / "scenario.zip")
    expect(page.get_by_label("Highest value of income")).to_have_value("55")
    visitor.go("Simulate")
    visitor.sees(expected)


def test_bad_uploads_and_impossible_settings_keep_the_run(visitor, tmp_path):
    page = visitor.page
    visitor.button("Step").click()
    kept = run(rounds=2)
    visitor.sees(kept)
    for name, value, words in (
        ("imitator_share", 1.5, "“Imitators” must be at most 1"),
        ("detection", "high", "Detection must be a number"),
        ("n_people", 5_000_000, "from 1 to 200,000"),
        ("seed", -1, "The seed must be a whole number"),
    ):
        before = page.input_value(f"#{name}")
        visitor.type(name, value)
        visitor.is_told(words)
        expect(page.locator(f"#{name}")).to_have_value(before)
    visitor.go("Your data")
    for name, content, words in (
        ("model.csv", pickle.dumps({"a": 1}), "a pickle"),
        ("empty.csv", b"", "empty.csv"),
        ("huge.csv", b"1" * (limits.UPLOAD_BYTES + 1), "larger than the limit of 25 MB"),
        ("dense.gz", gzip.compress(bytes(10_000_000)) * 21, "unpacks to more than the limit of 200 MB"),
    ):
        visitor.upload(tmp_path / name, content)
        visitor.is_told(words)
        expect(page.locator(".tab.open .drop")).to_contain_text("Drop a table")
    visitor.button("Dismiss").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    visitor.go("Simulate")
    visitor.sees(kept)
