"""The report says what the numbers say, advises only what the evidence supports, and tests models fairly."""

import ast
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from audit_cases import Page, applicants, brief_audits, numbers
from pytest import approx  # noqa: PT013
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable.batch.audit.audited import audited_run
from gameable.batch.audit.evidence import run_audit
from gameable.batch.audit.report import formats
from gameable.batch.compare.lawful import protected_inputs
from gameable.batch.monitoring.verified import measured_liar_share
from gameable.model.scenario import prepare
from gameable.views.text import percent

TERMS = {"label": "repaid", "favorable": 1}
FAKED = {"income": {"change": "fake", "min": 0}, "debt": {"change": "fake", "min": 0}}
AT_ITS_BEST = {**TERMS, "features": FAKED, "fp_loss": 3, "cutoff": 0.75}  # for honest applicants


@pytest.fixture(scope="module", autouse=True)
def _brief():
    with brief_audits():
        yield


def said(report):
    text = Page(report.html).text
    unknown = report.result.model.setup.dataset.unknown_outcomes
    for finding in report.findings:
        assert finding.removesuffix(f" {unknown and unknown.sentence}") in text
    assert not re.search(
        r"\b(nan|inf|None)\b|−0\b(?!\.)|units? of effort|(?<![\d.,−])([\d.,]+) to \1\b(?![.,]\d)", text
    )
    return " ".join(report.findings)


def drawn_scenario(seed):
    random, table = np.random.default_rng(seed), applicants(400, seed)
    table = table.assign(copies=random.integers(1, 4, 400), amount=random.uniform(1, 5, 400))
    table.loc[::11, "income"] = None
    price = random.choice([0, 0.02, 0.3])
    features = {
        "income": {"change": "fake", "blank": "both", "check_cost": price},
        "debt": {"change": random.choice(["both", "fake", "none"]), "check_cost": price},
    }
    settings = {"features": features, "group": "region", "fp_loss": random.uniform(1, 4), **TERMS}
    extras = {"sample_weight": "copies", "amount": "amount", "knockouts": ["debt > 0.55"], "liar_share": 0.3}
    settings |= {name: value for name, value in extras.items() if random.random() < 0.5}
    if seed % 2:
        table["repaid"] = table.repaid.where(table.debt < 0.45)
    return table, settings | {"cutoff": random.uniform(0.4, 0.7)}


@pytest.mark.parametrize("seed", range(4))
def test_ranges_hold_their_figures_files_exist_and_first_days_equal_a_recount(seed, tmp_path):
    table, settings = drawn_scenario(seed)
    report = gameable.audit(table, challengers=["refit"] * (seed == 1), out=tmp_path, **settings)
    text, page = said(report), Page(report.html)
    assert len(page.text.split()) < 2800
    assert all((tmp_path / name).exists() for name in re.findall(r"\w+\.(?:csv|skops|txt|toml)", page.text))

    ends = numbers(re.search(r"assumptions tried, (.*?) per 1,000", text)[1])
    cases, told = (list(page.tables[name].values())[1:] for name in ("cases-table", "disclosure-table"))
    headline = numbers(re.search(r"stress case, (\S+) of.*?would change by (\S+)", text).expand(r"\1 \2"))
    for gamed, change in [headline, *(row[1] + row[2] for row in cases), *(row[0] + row[-1] for row in told)]:
        assert ends[0] <= gamed <= ends[1]
        assert ends[2] <= change <= ends[3]
    for name, rows in report.tables.items():
        for column in (each for each in rows if f"{each}_low" in rows):
            assert not (rows[column] < rows[f"{column}_low"] - 1e-9).any(), (name, column)
            assert not (rows[column] > rows[f"{column}_high"] + 1e-9).any(), (name, column)

    weight = table.copies if "sample_weight" in settings else pd.Series(1, table.index)
    good = report.result.people.qualified_before
    worth = weight * np.where(good, 1, -settings["fp_loss"]) * (table.amount if "amount" in settings else 1)
    assert len(report.tables["options"]) > 1
    for row in report.tables["options"].itertuples():
        changes = {
            name: ast.literal_eval(value)
            for name, value in (each.split("=", 1) for each in row.settings.split("; "))
        }
        approved = gameable.run(data=table, **settings | changes).people.accepted_before
        rates = (weight * approved).groupby(table.region).sum() / weight.groupby(table.region).sum()
        price = settings["features"]["debt"]["check_cost"] * sum(
            changes[each] for each in changes if "check" in each
        )
        assert row.approval_today == approx(np.average(approved, weights=weight))
        assert row.bad_rate_today == approx(np.average(~good, weights=weight * approved))
        assert row.impact_ratio_today == approx(rates.min() / rates.max())
        assert row.gain_today == approx(
            (worth - price * weight) @ approved - worth @ report.result.people.accepted_before
        )
    if report.recommended and "liar_share" not in settings:
        assert report.recommended.today.gain.low > 0


def test_a_cutoff_that_needs_a_response_waits_for_a_share_past_its_break_even():
    table = applicants()
    report = gameable.audit(table, **AT_ITS_BEST)
    option = report.evidence.options[-1]
    assert report.recommended is None
    assert option.today.gain.value < 0 < option.stressed.low
    assert "Do not yet tighten the cutoff" in said(report)
    even = {"data": table, "responsive_share": option.break_even_share, "replicates": 20, **AT_ITS_BEST}
    runs = gameable.sweep(vary={"threshold_shift": [0, option.changes["threshold_shift"]]}, workers=1, **even)
    assert abs(np.ptp(runs.summary.institution_utility)) < 0.1 * option.stressed.value
    for stated in ({"liar_share": 0.9}, {"responsive_share": 0.9}):
        assert gameable.audit(table, **AT_ITS_BEST, **stated).recommended.changes["threshold_shift"] > 0


def test_checks_are_not_recommended_for_deterrence_alone():
    features = {"income": FAKED["income"] | {"check_cost": 0.05}, "debt": "none"}
    report = gameable.audit(applicants(), **AT_ITS_BEST | {"features": features}, liar_share=1)
    spot = next(each for each in report.evidence.options if each.kind == "verify")
    only = replace(report.evidence, options=[spot])
    assert 0 < spot.checks.gain < spot.stressed.low
    assert only.recommended is spot
    nudged = replace(spot, today=spot.today._replace(approval=spot.today.approval + 1e-6))
    for option, effect in ((spot, "changes no decision"), (nudged, "changes very few decisions")):
        assert effect in said(replace(report, evidence=replace(only, options=[option])))
    deterring = replace(spot, checks=spot.checks._replace(gain=-1, break_even_share=np.inf))
    unsure = replace(spot, gain=spot.gain._replace(low=spot.gain.value / 10))
    for option, why in ((deterring, "needs the checks to deter"), (unsure, "99% interval must be above")):
        passed_over = replace(report, evidence=replace(only, options=[option]))
        assert passed_over.recommended is None
        assert why in said(passed_over)


def test_a_blank_that_opens_the_door_is_a_headline_and_an_option():
    table = applicants(500)
    table["income"] = table.income.mask(
        (table.repaid == 1) & (table.index % 3 == 0) | (table.index % 17 == 0)
    )
    features = {"income": {"change": "none", "blank": "withhold"}, "debt": "none"}
    report = gameable.audit(table, **TERMS, features=features)
    admitted = report.tables["doors"].admitted[0]
    assert f"<strong>{admitted} need only leave a field blank" in report.html
    (option,) = (each for each in report.evidence.options if each.kind == "blank")
    assert gameable.exposure(table, **TERMS, features=features, **option.changes).at()["admitted"] == 0


def test_a_forest_fitted_here_is_judged_on_rows_that_it_has_not_seen():
    settings = {"data": applicants(400), **TERMS, "features": {"income": "fake", "debt": "none"}}
    report = gameable.audit(**settings, learner=DecisionTreeClassifier(random_state=0))
    people = report.result.people[report.evidence.audited.unseen]
    approved = people[people.accepted_before]
    assert len(people) == 120
    assert report.evidence.outcome("bad_rate", "before").value == approx(1 - approved.qualified_before.mean())
    assert not approved.qualified_before.all()
    assert set(report.exposure.people.person) == set(people.index.difference(approved.index))
    assert "judged on the 120 rows that it has not seen" in said(report)


def test_under_retraining_every_variant_is_judged_on_the_same_unseen_rows():
    report = gameable.audit(applicants(300), **AT_ITS_BEST, holdout=0.3, rounds=2, retrain_every=1)
    assert report.evidence.trial_people == 90
    assert report.tables["costs"].gamed[0] == approx(report.evidence.response("gamed").value)


def test_a_model_that_remembers_its_rows_gets_no_sums():
    def remembers(model, table):
        return audited_run(prepare(None, {"data": table, "learner": model, **fixed}), 0).remembers

    seen, new, fixed = (
        applicants(500),
        applicants(500, 1),
        {**TERMS, "features": dict.fromkeys(FAKED, "none")},
    )
    forest = RandomForestClassifier(20, random_state=0).fit(seen[list(FAKED)], seen.repaid)
    assert (remembers(forest, seen), remembers(forest, new)) == (True, False)
    tree = DecisionTreeClassifier(random_state=0).fit(seen[list(FAKED)], seen.repaid)
    report = gameable.audit(seen, **TERMS, features=FAKED, learner=tree, group="region")
    assert "seems to remember" in said(report)
    assert "per 1,000" not in str(report)
    assert report.recommended is None
    assert report.tables["exposure"].admitted.any()
    for name, rows in report.tables.items():
        assert rows.filter(regex="^(bad|gain|margin|[tf]pr)|utility").isna().all(axis=None), name


@pytest.mark.parametrize(
    "name", ["SEX", "applicant_gender", "race_white", "MaritalStatus", "Age", "ethnicity"]
)
def test_protected_traits_are_told_by_name(name):
    table = applicants(60).assign(**{name: np.arange(60) % 2, "account_age": np.arange(60), "essex": 1})
    settings = {"data": table, **TERMS, "features": [name, "account_age", "income"]}
    assert protected_inputs(prepare(None, settings)) == [name]
    assert protected_inputs(prepare(None, settings | {"weights": {"income": 1}, "threshold": 0})) == []


def test_the_first_page_says_what_the_law_may_forbid_and_no_page_shows_a_small_group():
    table = applicants(200).assign(sex=np.arange(200) % 2, region=["alone", *"ab" * 99, "a"])
    features = {"income": {"change": "fake", "disclose": False}, "debt": "none", "sex": "none"}
    report = gameable.audit(table, **TERMS, features=features, group="region", explanation="none")
    first = Page(report.html.split('<section id="options"')[0]).text
    assert re.search("may forbid.*reads “sex”.*no reasons.*never told of “income”", first)
    assert set(list(Page(report.html).tables["groups-table"])[1:]) == {"a", "b"}
    with pytest.raises(gameable.InputError, match="for research"):
        gameable.audit("lending", group_thresholds="free")


def test_no_file_shows_what_became_of_a_few_liars(tmp_path):
    table = applicants(300).assign(copies=50)
    settings = {**TERMS, "features": {"income": "fake", "debt": "none"}, "sample_weight": "copies"}
    report = gameable.audit(table, **settings, fake_cost=30, out=tmp_path)
    assert 0 < report.result.people.gamed.sum() < 10
    assert 0 < report.exposure.admitted(0.05).sum() < 10 <= report.exposure.admitted(1).sum()

    def read(name):
        return pd.read_csv(tmp_path / f"audit_{name}.csv", index_col=0)

    assert read("responses").people.isna()[["gamed", "gamed_fp"]].tolist() == [False, True]
    assert read("outcomes").loc["institution_utility", ["before", "change"]].isna().tolist() == [False, True]
    assert read("outcomes").loc["gamed_utility"].isna().all()
    assert read("disclosure").loc["weights", ["gamed_fp", "delta_fp", "delta_utility"]].isna().all()
    assert read("features").median_real.isna().all()
    assert read("options").loc["verify_all", ["caught", "from_catching"]].isna().tolist() == [False, True]
    assert read("exposure").query("switches == 1").loss.isna()[[0.05, 1]].tolist() == [True, False]
    assert "A dash withholds" in Page(report.html).text
    assert "would change by" not in said(report)


def test_where_nobody_is_declined_or_the_institution_decides_alone():
    class Stubborn(gameable.Institution):
        def classify(self, people, features):
            return features[..., 0] > 0.6

    assert "declines nobody" in said(gameable.audit(applicants(200).assign(repaid=[0] + [1] * 199), **TERMS))
    report = gameable.audit("transparency", agent_classes=Stubborn)
    assert report.exposure is None
    assert said(report).startswith("What a lie can do was not searched.")


def test_progress_runs_to_its_end_and_can_stop_the_audit():
    seen = []
    run_audit(prepare("bias-regions"), 0, progress=lambda done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    with pytest.raises(ZeroDivisionError):
        run_audit(prepare("bias-regions"), 0, progress=lambda done, total: 1 / (3 - done))


def test_a_monitors_verified_sample_gives_the_share_of_liars(tmp_path):
    later = applicants(600, 1).drop(columns="repaid")
    later = later.assign(true_income=later.income, income=later.income * np.where(later.index % 4, 1, 1.5))
    settings = {"data": applicants(300), **AT_ITS_BEST}
    gameable.run(**settings, out=tmp_path / "run")
    seen = gameable.monitor(
        tmp_path / "run", later=later, verified={"income": "true_income"}, out=tmp_path / "seen"
    )
    report = gameable.audit(**settings, liar_share=0.9, monitor=tmp_path / "seen", out=tmp_path / "audit")
    assert 0 < report.result.parameters.liar_share == measured_liar_share(seen).value < 0.25
    assert "was measured on verified files" in said(report)
    assert gameable.audit(tmp_path / "audit").findings == report.findings


def test_optimize_misleads_only_if_it_is_allowed_to():
    search = {
        "vary": {"groups.B.feedback_noise": [0, 0.3]},
        "minimize": "gamed",
        "replicates": 3,
        "workers": 1,
    }
    honest, allowed = (gameable.optimize("lending", allow_misleading=each, **search) for each in (None, True))
    assert [each.winner["groups.B.feedback_noise"] for each in (honest, allowed)] == [0, 0.3]
    assert "1 policy would mislead applicants" in str(honest)
    assert "lending law may forbid" in str(allowed)
    assert gameable.optimize("transparency", replicates=1).policies.feedback_noise.max() == 0.01
    with pytest.raises(gameable.InputError, match="Every policy to try would mislead"):
        gameable.optimize("lending", vary={"feedback_noise": [0.2, 0.3]})


@pytest.mark.parametrize(
    ("style", "value", "text"),
    [
        (formats.Money(1000, None).change, -1234.4, "−1,234"),
        (formats.Money(1000, None).change, -0.001, "0"),
        (formats.Money(1000, None).change, 9.96, "+10"),
        (formats.quantity, 126_666.7, "127,000"),
        (percent, 0.9999, ">99.9%"),
        (formats.share, 0.01234, "1.2%"),
    ],
)
def test_rounding_never_misleads(style, value, text):
    assert style(value) == text
