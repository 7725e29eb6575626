"""The findings say what the numbers say, in each kind of case."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from audit_cases import Page, applicants, brief_audits

import gameable
from gameable.batch.audit.evidence import run_audit
from gameable.batch.audit.report import formats
from gameable.batch.intervals import Estimate
from gameable.model.scenario import prepare
from gameable.views.text import percent

TABLE = {"label": "repaid", "favorable": 1}


def said(report):
    page = Page(report.html).text
    assert all(" ".join(finding.split()) in page for finding in report.findings)
    assert not re.search(r"\b(nan|inf)\b|−0\b(?!\.)", page)
    return " ".join(report.findings)


def with_evidence(report, **changes):
    return replace(report, evidence=replace(report.evidence, **changes))


def with_table(report, name, **columns):
    return with_evidence(report, tables=report.tables | {name: report.tables[name].assign(**columns)})


@pytest.fixture(scope="module")
def usual():
    return gameable.audit("lending", fp_loss=3, n_people=1400)


@brief_audits()
def test_nobody_moves():
    text = said(gameable.audit("transparency", budget=0))
    assert text.startswith("Nobody responds in this simulation. It rejects")
    assert "Nobody responds at the other costs tried." in text
    assert "of the faking" not in text
    assert "Checking" not in text


@brief_audits()
def test_everyone_is_accepted_and_nothing_beats_that():
    table = applicants(200).assign(repaid=[0] + [1] * 199)
    text = said(gameable.audit(table, **TABLE))
    assert "It accepts all 200 applicants" in text
    assert "Keep the threshold and the feedback as they are." in text


@brief_audits()
def test_people_improve_but_nobody_games():
    report = gameable.audit("transparency", fake_cost=10)
    text = said(report)
    assert text.startswith("Nobody games their way in, at the assumed costs.")
    assert (
        f"{report.result.metrics.improvers[0]} applicants respond by really improving. Nobody fakes." in text
    )
    assert "No group column was named" in report.html


@brief_audits()
def test_gaming_helps_a_rule_that_is_too_strict():
    report = gameable.audit("transparency", weights=[1], threshold=0.9, detection=0, benefit=0.3)
    text = said(report)
    assert f"The response helps you: utility rises by {10 * report.result.metrics.gamed[0]} per 1,000" in text
    assert "lower the bar to a score of 0." in text
    assert "Applicants are better off" in report.html
    assert report.recommended.changes["threshold_shift"] < -0.1  # past the edge of the first grid


def test_groups_lead_with_adverse_impact(usual):
    rates = {"acceptance_rate_before": [0.68, 0.92], "impact_ratio_before": [0.74, 1]}
    rates |= {"impact_ratio_before_low": [0.7, 1], "impact_ratio_before_high": [0.78, 1]}
    apart = with_table(usual, "groups", group=[1, 2], **rates)
    assert "Adverse impact: group “1” falls below the four-fifths ratio. Before the response, 68.0%" in said(
        apart
    )
    assert "could get in by really improving" in said(apart)
    assert "Possible adverse impact" in said(with_table(apart, "groups", impact_ratio_before_high=1))
    tiny = with_table(apart, "groups", rows=[997, 3])
    assert "The groups cannot be compared. 1 group of fewer than 30 people is too small" in said(tiny)


def test_a_few_people_neither_hide_a_gap_nor_make_one(usual):
    three = with_evidence(usual, tables=usual.tables | {"groups": usual.tables["groups"].iloc[[0, 0, 1]]})
    rates = {"acceptance_rate_before": [0.6, 0.68, 0.92], "impact_ratio_before": [0.65, 0.74, 1]}
    rates |= {"impact_ratio_before_high": [0.85, 0.78, 1], "recourse_rate": [0, 0.3, 0.6]}
    text = said(
        with_table(
            three,
            "groups",
            group=["few", "many", "most"],
            people=[30, 700, 670],
            rows=[30, 700, 670],
            **rates,
        )
    )
    assert "Adverse impact: group “many” falls below" in text
    assert "1 other group falls below it too. Of the rejected, 30.0% in “many” and 60.0% in “most”" in text


def test_of_many_groups_the_page_shows_those_that_fare_worst(usual):
    many = usual.tables["groups"].iloc[[0] * 20].reset_index(drop=True)
    many = many.assign(group=range(20), impact_ratio_before=many.index / 20, impact_ratio=1.0)
    many.loc[0, "rows"] = 5
    page = Page(with_evidence(usual, tables=usual.tables | {"groups": many}).html)
    assert list(page.tables["groups-table"]) == ["Group", *map(str, range(1, 13))]


def test_the_first_range_covers_every_assumption_tried(usual):
    assert " to 1,399 under the other assumptions" in with_table(usual, "map", gamed=1399).findings[0]


def test_the_fields_to_watch_are_those_that_carry_the_faking(usual):
    shares = {"faking_share": lambda table: 1.0 * (table.index == 0), "fakers": lambda table: 9 + table.index}
    first = usual.tables["features"].feature[0]
    assert f"Watch “{first}” and the" in said(with_table(usual, "features", **shares))


@brief_audits()
def test_a_table_leads_with_its_gravest_concerns_and_doubts_a_gain_that_needs_causes():
    table = applicants(400).drop(columns="region")
    table = table.assign(a=table.income / 12, b=table.income * table.debt, c=table.debt + 4)
    report = gameable.audit(table, **TABLE, fp_loss=5)
    assert re.search(r"Check the inputs\. With tp_gain = 1 and fp_loss = 5.* have 1 more\.", said(report))
    assert Page(report.html).text.count("So it follows that formula") == 3
    for low, doubted in ((-1, True), (1, False)):
        effects = report.evidence.candidate.effects | {"utility_not_causal": Estimate(2, low, 5)}
        text = said(with_evidence(report, options=[replace(report.evidence.candidate, effects=effects)]))
        assert ("no clear gain unless improving really causes" in text) == doubted


def test_a_winner_that_fails_on_fresh_seeds_is_not_recommended(usual):
    assert re.search("Recommended with doubts: raise the bar.* It lowers the impact ratio", said(usual))
    assert "Recommended: raise the bar" in said(with_table(usual, "groups", rows=3))
    unsure = usual.evidence.candidate.effects | {"institution_utility": Estimate(2, -3, 7).times(1.4)}
    text = said(with_evidence(usual, options=[replace(usual.evidence.candidate, effects=unsure)]))
    assert "Recommended" not in text
    assert "did not hold up on fresh seeds, where it changed utility by +2 (95% interval −3 to +7)" in text


def test_advice_on_a_knife_edge_is_called_fragile(usual):
    costs = usual.tables["costs"]
    gain = pd.Series(50.0, costs.index).mask(costs.parameter == "margin", -20.0)
    text = said(
        with_table(usual, "costs", policy_gain=gain, policy_gain_low=gain - 5, policy_gain_high=gain + 5)
    )
    assert "Recommended with doubts" in text
    assert "no clear gain in 1 of 10 other cases, and it does worst if people aim past the line" in text


def test_a_conclusion_that_turns_on_the_costs_says_so(usual):
    assert "clearly harms you at all the costs tried" in said(usual)
    turning = with_table(
        usual, "costs", delta_utility_low=[1] + [-9] * 10, delta_utility_high=[9] + [-1] * 10
    )
    assert "Whether the response helps or harms you depends on the assumed costs." in said(turning)


def test_the_terms_are_defined_before_they_are_used(usual):
    text = Page(usual.html).text
    assert text.lower().index("gamed in") == text.index("gamed in”: accepted on a false report")
    assert "biased" not in text.lower()


def test_features_that_nobody_moves_are_named(usual):
    idle = with_table(usual, "features", fakers=lambda table: 9 * (table.index == 0), improvers=0)
    assert re.search("Nobody moves [^.]+” or “", Page(idle.html).text)


@brief_audits()
def test_progress_runs_to_its_end_and_can_stop_the_audit():
    seen = []
    run_audit(prepare("bias-regions"), 0, progress=lambda done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    with pytest.raises(ZeroDivisionError):
        run_audit(prepare("bias-regions"), 0, progress=lambda done, total: 1 / (3 - done))


@pytest.mark.parametrize(
    ("style", "value", "text"),
    [
        (formats.change, -1234.4, "−1,234"),
        (formats.change, -0.001, "0"),
        (formats.change, 9.96, "+10"),
        (formats.quantity, 126_666.7, "127,000"),
        (formats.quantity, -0.004567, "−0.00457"),
        (percent, 0.0001, "<0.1%"),
        (percent, 0.9999, ">99.9%"),
        (formats.points, -0.0002, "0.0"),
    ],
)
def test_rounding_never_misleads(style, value, text):
    assert style(value) == text
