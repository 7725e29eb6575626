"""From an uploaded table, through the visitor's corrections, to a run."""

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.core.errors import InputError
from gameable.views.dashboard.controls import opening_scenario
from gameable.views.dashboard.session import Session
from gameable.views.dashboard.uploads import FileReceiver, Upload

INCOME, ACCOUNT, CITY, OWNS, RENTS = range(5)


def loans():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"income": random.normal(50, 10, 200).round(1), "account": random.integers(1, 5, 200)}
    )
    table["city"] = random.choice(["P", "Q", "R"], 200)
    table["home_owns"] = random.integers(0, 2, 200)
    table["home_rents"] = 1 - table["home_owns"]
    score = table["income"] / 10 + table["account"] + table["home_owns"] + (table["city"] == "P")
    return table.assign(repaid=(score + random.normal(size=200) > 9).astype(int))


def draft_of(table, name="loans.csv"):
    content = table.to_csv(index=False).encode()
    return Upload.of(name, FileReceiver().add(name, len(content), 0, content))


def simulated(draft, session=None):
    session = session or Session(opening_scenario())
    with session.answering():
        session.adopt(draft.scenario(session.scenario.seed))
    assert session.state.value.problem == ""
    return session.state.value.run


def test_a_column_made_movable_shows_its_limits_and_keeps_to_them():
    draft = draft_of(loans()).chosen("change", INCOME, "none")
    assert "so it is fixed" in draft.form()["inputs"][ACCOUNT]["reason"]
    draft = draft.chosen("change", ACCOUNT, "fake")
    row = draft.form()["inputs"][ACCOUNT]
    assert row["limits"] == {"min": "1", "max": "4", "direction": "any"}
    assert row["reason"] == "Set by you. The guess was “Fixed”."
    for highest, edited in ((4, draft), (5, draft.chosen("max", ACCOUNT, "5"))):
        assert simulated(edited).people["reported_account"].max() == highest
    assert simulated(draft.chosen("direction", ACCOUNT, "down")).metrics["movers"].item() == 0
    with pytest.raises(InputError, match="lowest value of account, 7, is above its highest, 4"):
        draft.chosen("min", ACCOUNT, "7")
    with pytest.raises(InputError, match="highest value of account must be a number"):
        draft.chosen("max", ACCOUNT, "many")


@pytest.mark.parametrize("column", [ACCOUNT, CITY, OWNS])
def test_whatever_is_on_offer_for_a_column_can_be_simulated(column):
    draft = draft_of(loans())
    for change, _ in draft.form()["inputs"][column]["options"]:
        assert simulated(draft.chosen("change", column, change)).metrics["movers"].item() > 0


def test_a_category_and_a_whole_one_hot_set_can_be_faked():
    draft = draft_of(loans()).chosen("change", INCOME, "none").chosen("change", OWNS, "fake")
    assert draft.form()["inputs"][RENTS]["change"] == "fake"
    people = simulated(draft.chosen("change", CITY, "fake")).people
    for name in ("city", "home_owns"):
        assert (people[f"reported_{name}"] != people[f"real_{name}"]).any()
    assert (people["reported_home_owns"] + people["reported_home_rents"] == 1).all()


def test_settings_seed_and_rounds_outlast_a_correction_and_a_visit_to_a_preset():
    session, draft = Session(opening_scenario()), draft_of(loans())

    def ask(action, name, value):
        session.answer(
            {"number": session.state.value.answered + 1, "action": action, "name": name, "value": value}
        )

    simulated(draft, session)
    settings = {"detection": 0.8, "fp_loss": 5, "seed": 9, "rounds": 3}
    for name, value in settings.items():
        ask("set", name, value)
    ask("open", "scenario", "bias-regions")
    ask("set", "seed", 1)
    ask("open", "scenario", "upload")
    expected = gameable.run(data=loans(), label="repaid", **settings)
    pd.testing.assert_frame_equal(session.state.value.run.metrics, expected.metrics)
    expected = gameable.run(data=loans().drop(columns="city"), label="repaid", **settings)
    corrected = simulated(draft.chosen("change", CITY, "out"), session)
    pd.testing.assert_frame_equal(corrected.metrics, expected.metrics)


@pytest.mark.parametrize(
    ("cells", "why"), [([1] * 200, "has only one value"), ([None, 0] + [1] * 198, "is empty in 1 row")]
)
def test_a_column_that_cannot_be_the_outcome_says_why_and_no_other_takes_its_place(cells, why):
    table = loans()[["income"]].assign(SEX=[1, 2] * 100, default=cells)
    form = draft_of(table).form()
    assert form["label"] == {"options": ["SEX"], "chosen": None}
    assert form["near_misses"] == [f"default cannot be the outcome: it {why}."]
    assert f"default ({why})" in form["unfit"]
    with pytest.raises(InputError, match=f"default cannot be the outcome: it {why}"):
        draft_of(table.drop(columns="SEX"))
