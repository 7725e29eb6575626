from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gameable.batch.calibration.draws import Draws, fingerprint, held_fixed
from gameable.core.errors import InputError
from gameable.model.scenario import prepare

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*was written with")
FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
DRAWS = pd.DataFrame({"fake_cost": [0.1 + 0.2, 1 / 3], "features.a b.unit": [1e-7, 2.0], "reasons": [1, 2]})
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a b", "c"]).assign(
    y=[0, 1] * 100
)


def scenario(**settings):
    usual = {"data": TABLE, "label": "y", "favorable": 1, "features": {"a b": "fake", "c": "fake"}}
    return prepare(None, usual | {"weights": {"a b": 1, "c": 1}, "threshold": 0} | settings)


CALIBRATED = scenario(margin=0.05, detection=0.9, **{"features.c.fake_unit": 2.0})
FITTED = Draws(
    DRAWS, ("fake_cost",), fixed=held_fixed(CALIBRATED, DRAWS), made_on=fingerprint(CALIBRATED), fitted=True
)


def stored(folder, fits=True):
    replace(FITTED, fits=fits).write(folder)
    return folder


def test_a_folder_gives_the_draws_back_to_the_last_bit(tmp_path):
    draws = Draws.read(str(stored(tmp_path)))
    pd.testing.assert_frame_equal(draws.table, DRAWS, check_exact=True)
    assert draws.identified == {"fake_cost": True, "features.a b.unit": False, "reasons": False}
    assert (draws.fixed, draws.made_on) == (FITTED.fixed, FITTED.made_on)


def test_a_bare_table_is_played_and_measures_nothing():
    draws = Draws.read(DRAWS).beside(scenario())[1]
    assert not any((draws.is_empty, draws.is_evidence, draws.shows_response))


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"fp_loss": 9, "currency": "EUR"},
        {"threshold": 0.5},
        {"threshold_shift": 0.1},
        {"data": TABLE[::-1]},
    ],
)
def test_what_was_held_fixed_travels_and_the_evidence_survives(changed):
    setup, draws = FITTED.beside(scenario(**changed), changed)
    assert (setup.parameters.margin, setup.parameters.detection) == (0.05, 0.9)
    assert setup.source.schema.features["c"].fake_unit == 2
    assert draws.shows_response


@pytest.mark.parametrize(("name", "value", "evidence"), [("margin", 0, False), ("detection", 0.5, True)])
def test_a_given_setting_stays_and_other_behaviour_is_not_measured(name, value, evidence, tmp_path):
    with pytest.warns(UserWarning, match=f"fitted with {name} = "):
        setup, draws = FITTED.beside(scenario(**{name: value}), [name])
    assert (getattr(setup.parameters, name), draws.is_evidence) == (value, evidence)
    draws.write(tmp_path)
    assert Draws.read(tmp_path).is_evidence == evidence
    assert name not in Draws.read(tmp_path).fixed


def test_a_calibration_of_another_table_is_not_measured():
    with pytest.warns(UserWarning, match="another table"):
        draws = FITTED.beside(scenario(data=TABLE[:150]))[1]
    assert not any(draws.identified.values())


def test_a_calibration_in_format_1_knows_its_table_too():
    draws = Draws.read(FIXTURES / "calibration")
    assert draws.beside(prepare(FIXTURES / "calibration"))[1].identified == {
        "fake_cost": False,
        "margin": True,
    }
    bank = prepare(FIXTURES / "calibration", {"data": pd.read_csv(FIXTURES / "bank.csv")})
    assert draws.beside(bank)[1].is_evidence
    with pytest.warns(UserWarning, match="another table"):
        draws.beside(scenario())


def test_a_calibration_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="No setting explained"):
        Draws.read(stored(tmp_path, fits=False))


def test_an_empty_or_damaged_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no calibration"):
        Draws.read(tmp_path)
    (stored(tmp_path) / "calibration.json").write_text("[]")
    with pytest.raises(InputError, match="Cannot read the calibration"):
        Draws.read(tmp_path)


@pytest.mark.parametrize(
    ("draws", "words"),
    [
        (DRAWS.iloc[:0], "at least one draw"),
        (pd.DataFrame({"fake_cots": [1]}), "no parameter"),
        (pd.DataFrame({"fake_cost": [1, None]}), "finite numbers"),
        ([1, 2], "not a list"),
    ],
)
def test_other_things_are_refused(draws, words):
    with pytest.raises(InputError, match=words):
        Draws.read(draws)
