"""Files in format 1 must open and replay in every later version. Never regenerate the fixtures."""

from pathlib import Path

import pandas as pd
import pytest

import gameable

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"

pytestmark = pytest.mark.filterwarnings("ignore:.*was written with")


def assert_holds(now, kept):
    """Later versions may add columns, and libraries may differ in the last digits of a fit."""
    pd.testing.assert_frame_equal(now[kept.columns], kept, check_dtype=False, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["preset", "table"])
def test_a_result_folder_replays(name):
    result, folder = gameable.run(FIXTURES / name), FIXTURES / name
    assert result.metrics["movers"].all()
    assert_holds(result.people, pd.read_parquet(folder / "people.parquet"))
    for table in ("metrics", "groups", "rules"):
        assert_holds(getattr(result, table), pd.read_csv(folder / f"{table}.csv"))


def test_a_hand_written_scenario_gives_the_results_that_were_kept_of_it():
    assert_holds(gameable.run(FIXTURES / "loans.toml").metrics, pd.read_csv(FIXTURES / "table/metrics.csv"))
