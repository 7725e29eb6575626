import numpy as np
import pandas as pd
import pytest
from audit_cases import Page, applicants, brief_audits

import gameable
from gameable.batch.calibration.draws import Draws
from gameable.batch.intervals import Estimate, across_draws
from gameable.core.errors import IdleParameterWarning, InputError

TABLE = applicants(900)
SETTINGS = {
    "label": "repaid",
    "favorable": 1,
    "group": "region",
    "features": {"income": {"change": "fake"}, "debt": {"change": "both"}},
    "fp_loss": 3,
    "feedback_noise": 0.0,
}
DRAWS = pd.DataFrame({"fake_cost": [2.0, 5.0, 30.0], "responsive_share": [0.9, 0.6, 0.3]})


def played(draws):
    runs = [gameable.run(data=TABLE, seed=0, **SETTINGS, **draw) for draw in draws.to_dict("records")]
    return pd.concat([each.metrics for each in runs], ignore_index=True)


def fitted(fits=True):
    return Draws(DRAWS, ("fake_cost",), fits=fits, fitted=True)


@pytest.fixture(scope="module")
def report():
    with brief_audits():
        return gameable.audit(TABLE, calibration=fitted(), **SETTINGS)


@pytest.fixture(scope="module")
def runs():
    return played(DRAWS)


def test_the_figures_are_of_the_medians_and_the_intervals_cover_every_draw(report, runs):
    gamed = report.evidence.response("gamed")
    assert gamed.value == runs.gamed[1]
    assert 0 <= gamed.low <= runs.gamed.min() < runs.gamed.max() <= gamed.high


def test_what_ifs_are_means_over_the_draws_and_scale_each_draws_own_cost(report, runs):
    costs = report.tables["costs"].set_index("parameter")
    assert costs.gamed["as_audited"] == pytest.approx(runs.gamed.mean())
    dearer = played(DRAWS.assign(fake_cost=2 * DRAWS.fake_cost)).gamed
    assert costs.gamed["fake_cost"] == pytest.approx(np.mean(dearer))


def test_each_assumption_is_marked(report):
    text = Page(report.html).text
    assert "measured fake_cost; all other behaviour is assumed." in text
    assert "fake_cost5 (2.3 to 27.5)Measured." in text
    assert "responsive_share0.6 (0.33 to 0.87)Assumed" in text


def test_the_folder_replays_with_its_draws(report, tmp_path):
    report.save(tmp_path / "first")
    with brief_audits(), pytest.warns(IdleParameterWarning, match="draws take its place"):
        again = gameable.audit(tmp_path / "first", fake_cost=1)
    assert again.findings == report.findings
    pd.testing.assert_frame_equal(again.tables["search"], report.tables["search"])


def test_one_that_identified_nothing_is_not_played_and_the_report_says_so():
    nothing = Draws(DRAWS.assign(responsive_share=0.0), moved=False, later={"name": "q3.csv"}, fitted=True)
    with brief_audits(), pytest.warns(UserWarning, match="no evidence"):
        found = gameable.audit(TABLE, calibration=nothing, **SETTINGS)
    assert (
        found.result.metrics.gamed.item()
        == gameable.run(data=TABLE, seed=0, **SETTINGS).metrics.gamed.item()
        > 0
    )
    assert "q3.csv found that nobody moved" in Page(found.html).text


def test_a_calibration_that_explains_nothing_is_refused():
    with pytest.raises(InputError, match="No setting explained"):
        gameable.audit(TABLE, calibration=fitted(fits=False), **SETTINGS)


@pytest.mark.parametrize("draws", [10, 40])
def test_an_interval_covers_a_further_draw_95_times_in_100(draws):
    random = np.random.default_rng(0)
    covered = []
    for values in random.normal(size=(1500, draws + 1)):
        middle = values[1:].mean()
        found = across_draws(Estimate(*[middle] * 3), np.tile(values[1:, None], 3))
        covered.append(found.low <= values[0] <= found.high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_it_says_what_to_watch(report):
    watch = next(each for each in report.findings if each.startswith("Watch"))
    assert watch.startswith("Watch “debt” and the")  # nobody moves income here
    assert f"about {report.evidence.watch.applications:,} later applications" in watch
    people = report.result.people
    crossed = (~people.accepted_before & people.accepted).sum() / (~people.accepted_before).sum()
    assert 0.9 * crossed <= report.evidence.watch.band < 1
