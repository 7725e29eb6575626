"""An analyst's whole job, in Chromium. The numbers shown must be those of the same calls in Python."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from dashboard_driver import IN_A_BROWSER
from playwright.sync_api import expect

import gameable
from gameable.batch.monitoring.findings import p_text
from gameable.views.text import number

pytestmark = IN_A_BROWSER

MARKUP = "<img src=x onerror=alert(1)>"
SEED = 3  # the server's
POINTS = """feature,bin,points
income,"(-inf, 45)",0
income,"[45, 50)",10
income,"[50, inf)",30
job,fixed,15
job,casual,0
"""


def applicants(rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(rows), "income": random.normal(50, 10, rows).round(2)})
    table["job"] = random.choice(["fixed", "casual"], rows)
    good = table["income"] + 5 * (table["job"] == "fixed") + random.normal(0, 8, rows) > 52
    return table.assign(repaid=good.astype(int))


def csv(table):
    return table.to_csv(index=False).encode()


@pytest.fixture
def analyst(visit, url):
    visitor = visit(url)
    visitor.go("Your data")
    return visitor


def simulate(visitor):
    visitor.button("Simulate this table").click()
    visitor.sees_tab("Simulate")


def test_a_leak_withholds_the_audit_until_it_is_settled(analyst, tmp_path):
    table, page = applicants(300), analyst.page
    table["amount"] = np.random.default_rng(1).uniform(1000, 9000, 300).round(2)
    table["recovered"] = (1 - table["repaid"]) * table["amount"].sample(frac=1, random_state=0).to_numpy()
    table[MARKUP] = np.random.default_rng(2).choice(["a", "b"], 300)
    analyst.upload(tmp_path / "loans.csv", csv(table))
    good = table["repaid"].sum()
    expect(page.locator(".concern.grave")).to_contain_text(f"{good} of {good} rows have the good outcome")
    simulate(analyst)
    expect(page.locator(".tab.open .caution").first).to_contain_text("'recovered' may give the outcome away")
    analyst.go("Audit")
    analyst.button("Run the audit").click()
    report = page.frame_locator(".report iframe").locator("body")
    expect(report).to_contain_text("No verdict: “recovered” may give the outcome away.")
    expect(report).to_contain_text("leave it out with “Not an input”.")
    expect(report).not_to_contain_text("written scenario")

    analyst.go("Your data")
    analyst.button("Leave it out").click()
    page.select_option("#upload-amount", label="amount")
    page.get_by_label("What people can do to amount").select_option("none")
    money = {"currency": "EUR", "tp_gain": 0.4, "fp_loss": 0.5}
    for name, value in money.items():
        analyst.type(f"upload-{name}", value)
    for title, value in (
        ("Share checked, 0 to 1", 0.1),
        ("Catch rate, 0 to 1", 0.8),
        ("Price of a check", 20),
    ):
        page.get_by_label(f"{title} for income").fill(str(value))
    simulate(analyst)
    checks = {"check_rate": 0.1, "catch_rate": 0.8, "check_cost": 20}
    settings = {f"features.income.{key}": value for key, value in checks.items()}
    settings |= {"features.amount.change": "none", "amount": "amount", **money}
    audit = gameable.audit(table, label="repaid", exclude=["recovered"], seed=SEED, **settings)
    analyst.sees(audit.result)

    analyst.go("Audit")
    expect(page.locator(".audit .caution")).to_contain_text("Out of date")
    analyst.button("Run the audit").click()
    verdict = f"Provisional: {audit.exposure.at()['admitted']:.0f} of the"
    sums = next(each for each in audit.findings if " EUR per 1,000" in each).partition(". ")[0]
    for words in (verdict, sums, "loans.csv"):
        expect(report).to_contain_text(words)
    expect(page.locator(".report iframe")).to_have_attribute("sandbox", "")
    with page.expect_download() as download:
        analyst.button("Save report.html").click()
    saved = download.value.path().read_text()
    assert verdict in saved
    assert not re.search(rf"--set|challenger\.skops|`|{re.escape(MARKUP)}", saved)
    analyst.go("Download")
    assert analyst.download("report", tmp_path).read_text() == saved
    analyst.type("fp_loss", 0.7)
    analyst.go("Audit")
    expect(page.locator(".audit .caution")).to_contain_text("You have changed “Loss per bad loan” since.")


def test_a_points_table_is_uploaded_typed_over_and_undone_with_no_work_lost(analyst, tmp_path):
    table, page = applicants(300), analyst.page
    analyst.upload(tmp_path / "loans.csv", csv(table))
    analyst.type("upload-cutoff", 0.8)
    analyst.upload(tmp_path / "model.pkl", pickle.dumps({"a": 1}), "your model")
    analyst.is_told("model.pkl is a pickle")
    analyst.upload(tmp_path / "points.csv", POINTS.encode(), "your model")
    analyst.button("Undo").click()
    expect(page.locator("#upload-cutoff")).to_have_value("0.8")
    analyst.upload(tmp_path / "points.csv", POINTS.encode(), "your model")
    expect(page.locator(".card.rule")).to_contain_text("A points table of 2 fields and 5 bins.")
    page.get_by_label("What people can do to job").select_option("fake")
    page.fill("#upload-threshold", "25")
    page.fill("#upload-fp_loss", "lots")
    analyst.button("Simulate this table").click()
    expect(page.locator(".proceed")).to_contain_text("“Loss per bad loan” must be a number, not 'lots'.")
    expect(page.locator("#upload-fp_loss")).to_have_value("lots")
    page.fill("#upload-fp_loss", "60%")
    simulate(analyst)  # by the first click
    expect(page.locator("#fp_loss")).to_have_value("0.6")
    settings = {"learner": tmp_path / "points.csv", "threshold": 25, "features.job.change": "fake"}
    analyst.sees(gameable.run(data=table, label="repaid", fp_loss=0.6, seed=SEED, **settings))
    by_hand = (table["income"] >= 50) | ((table["income"] >= 45) & (table["job"] == "fixed"))
    expect(page.locator("[data-metric=tp] .before")).to_have_text(str((by_hand & table["repaid"]).sum()))


def test_the_exposure_follows_its_sliders_and_switches(analyst, tmp_path):
    table, page = applicants(300), analyst.page
    table["savings"] = (table["income"] + 20 * table["repaid"] + np.arange(300) % 60).round()
    analyst.upload(tmp_path / "loans.csv", csv(table))
    analyst.button("Show the exposure").click()

    def sees(found, size, share):
        row = found.at(size, liar_share=share)
        figures = [row["admitted"], share * row["admitted"], abs(row["loss"])]
        expect(page.locator("[data-figure]")).to_have_text([number(each) for each in figures])

    found = gameable.exposure(table, label="repaid", seed=SEED)
    sees(found, 0.2, 0.05)
    with analyst.on_a_slow_line():  # the sliders need no answer from the server
        page.fill("#lie_size", "10")
        page.fill("#liar_share", "25")
        sees(found, 0.1, 0.25)
    found = gameable.exposure(table, label="repaid", seed=SEED, lie_size=0.1)
    counts = found.fields.set_index("feature").loc[["income", "savings"], ["alone", "if_verified"]]
    expect(page.locator(".by-field td")).to_have_text([number(each) for each in counts.to_numpy().flat])
    page.get_by_label("Verify savings").check()
    verified = found.verifying("savings")
    assert verified.at()["admitted"] < found.at()["admitted"]
    sees(verified, 0.1, 0.25)
    person = int(verified.people["person"][verified.admitted()].iloc[0])
    analyst.type("applicant", person)
    expect(page.locator(".lie")).to_have_text(verified.lie_of(person))

    page.set_viewport_size({"width": 390, "height": 800})
    for tab in page.get_by_role("tab").all_inner_texts():
        analyst.go(tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, tab


def test_a_later_table_is_monitored_and_calibrated(analyst, tmp_path):
    table, page = applicants(1000), analyst.page
    scenario = {"data": table, "label": "repaid", "seed": SEED}
    people = gameable.run(**scenario, feedback_noise=0.02, margin=0.1, fake_cost=2, cost_spread=0.4).people
    later = table[["id", "job"]].assign(income=people["reported_income"].to_numpy().round(2))
    later["payslip"] = people["real_income"].round(2).where(later["id"] % 2 == 0)
    analyst.upload(tmp_path / "loans.csv", csv(table))
    analyst.go("Monitor")
    analyst.upload(tmp_path / "partial.csv", csv(later.drop(columns="income")), "a later table")
    analyst.is_told("lacks 1 column that the rule reads: 'income'")
    analyst.upload(tmp_path / "later.csv", csv(later), "a later table")
    for name, column in {"id": "id", "verified": "payslip", "feature": "income"}.items():
        page.select_option(f"#later-{name}", label=column)
    analyst.button("Monitor").click()
    seen = gameable.monitor(later=later, id="id", verified={"income": "payslip"}, **scenario)
    assert seen.alarm
    expect(page.locator(".monitor .verdict")).to_have_text(seen.findings[0])
    intervals = [[f"{each:.0f}" for each in seen.crossed], [f"{each:.1%}" for each in seen.liar_share]]
    tiles = ["{} 95% interval: {} to {}".format(*each) for each in intervals]
    tiles += [f"p {p_text(seen.p_value)}", f"{seen.psi:.3f}"]
    expect(page.locator(".monitor .tiles dd")).to_have_text(tiles)

    analyst.type("improve_cost", 4)
    expect(page.locator(".calibrate")).to_contain_text("held at that value: “Cost of improving”")
    analyst.type("later-simulations", 200)
    choices = {"id": "id", "verified": {"income": "payslip"}, "improve_cost": 4, "simulations": 200}
    fitted = gameable.calibrate(later=later, workers=1, **choices, **scenario)
    assert fitted.fits
    expect(page.locator(".calibrate .verdict")).to_have_text(fitted.findings[0])
    estimates = fitted.estimates
    expect(page.locator(".calibrate td:nth-of-type(1)")).to_have_text(list(map(number, estimates["value"])))
    intervals = [f"{number(row.low)} to {number(row.high)}" for row in estimates.itertuples()]
    expect(page.locator(".calibrate td:nth-of-type(2)")).to_have_text(intervals)
    page.wait_for_function(
        "[...document.querySelectorAll('.findings img')].filter((each) => each.naturalWidth).length === 2"
    )
    analyst.type("threshold_shift", 0.2)  # as the report may advise
    expect(page.locator(".monitor .old")).to_have_count(1)
    expect(page.locator(".calibrate .old")).to_have_count(0)
    for tab in (".audit", ".downloads"):
        expect(page.locator(tab)).to_contain_text("The calibration on later.csv")
    page.select_option("#later-id", "")
    expect(page.locator(".calibrate .old")).to_have_count(1)
    expect(page.locator(".audit")).to_contain_text("The calibration is not used")


def test_the_presets_beyond_the_papers_show_what_their_lines_say(visit, url):
    visitor = visit(url)
    page = visitor.page
    fewer, more = (
        gameable.run("reason-codes", seed=SEED, explanation=each) for each in ("reasons", "weights")
    )
    assert (fewer.metrics[["tp", "fp", "gamed"]] < more.metrics[["tp", "fp", "gamed"]]).all(axis=None)
    for name, share in (("limited-places", 0.5), ("peers", 0.25)):
        page.select_option("#scenario", name)
        result = gameable.run(name, seed=SEED)
        visitor.sees(result)
        expect(page.locator(".credit")).to_have_text(re.compile(r"^After [A-Z]"))
        in_vain, movers = map(int, page.inner_text("[data-metric=in_vain] strong").split(" of "))
        assert movers == result.metrics["movers"].iloc[-1]
        assert (
            in_vain
            == ((result.people["action"] != "stayed") & ~result.people["accepted"]).sum()
            > share * movers
        )

    page.select_option("#scenario", "consequences")
    for kind, sign in (("same", 1), ("demographic_parity", -1)):
        page.select_option("#group_thresholds", kind)
        rows = gameable.run("consequences", seed=SEED, group_thresholds=kind).groups.query("group == 'B'")
        change = rows["mean_after_score"].iloc[-1] - rows["mean_before_score"].iloc[0]
        assert sign * change > 0
        expect(page.locator("[data-line='score B'] b")).to_have_text(number(change))
    page.select_option("#scenario", "causes")
    expect(page.locator("#fake_cost")).to_have_value("1")
    visitor.type("fake_cost", 0.2)
    visitor.sees(gameable.run("causes", seed=SEED, fake_cost=0.2))
