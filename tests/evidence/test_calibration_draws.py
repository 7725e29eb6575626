import pandas as pd
import pytest

from gameable.batch.calibration.draws import measured, read_draws, write_draws
from gameable.core.errors import InputError

DRAWS = pd.DataFrame({"fake_cost": [0.1 + 0.2, 1 / 3], "features.a b.unit": [1e-7, 2.0], "reasons": [1, 2]})


def stored(folder, fits=True):
    estimates = {name: {"identified": name == "fake_cost"} for name in DRAWS}
    write_draws(DRAWS, {"fits": fits, "estimates": estimates}, folder)
    return folder


def test_a_folder_gives_the_draws_back_to_the_last_bit(tmp_path):
    pd.testing.assert_frame_equal(read_draws(stored(tmp_path)), DRAWS, check_exact=True)
    assert measured(str(tmp_path)) == {"fake_cost": True, "features.a b.unit": False, "reasons": False}


def test_a_bare_table_measures_nothing():
    assert not any(measured(DRAWS).values())


def test_a_calibration_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="No setting explained"):
        read_draws(stored(tmp_path, fits=False))


def test_an_empty_or_damaged_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no calibration"):
        read_draws(tmp_path)
    (stored(tmp_path) / "calibration.json").write_text("[]")
    with pytest.raises(InputError, match="Cannot read the calibration"):
        read_draws(tmp_path)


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
        read_draws(draws)
