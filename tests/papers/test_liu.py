"""`reproduce liu`: its closed form against a search, and the published table against the authors' results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.batch.papers.field import FIELD

TRANSRISK = Path(__file__).resolve().parents[3] / "shared" / "data" / "transrisk_by_group.csv"
SCORES = pd.DataFrame(
    {
        "group": np.repeat(["Black", "White"], 3),
        "score": [10, 50, 90] * 2,
        "percent_at_or_below": [60, 90, 100, 20, 50, 100],
        "percent_bad": [70, 15, 5] * 2,
    }
)


def best_by_search(policy):
    """Each group's share accepted and mean change of score, from a fine grid of chances, best first."""
    chances = [np.linspace(0.9, 0, 20_001), np.linspace(1, 0.75, 20_001)]
    counted = chances if policy == "equal_opportunity" else [np.ones(20_001)] * 2
    ends = [np.searchsorted(each.cumsum() / each.sum(), np.linspace(0, 0.999, 5000)) for each in counted]
    profits = [(5 * each - 4).cumsum()[end] for each, end in zip(chances, ends, strict=True)]
    best = map(np.argmax, profits if policy == "free" else [0.1 * profits[0] + 0.9 * profits[1]] * 2)
    for chance, end, place in zip(chances, ends, best, strict=True):
        yield end[place] / len(chance), (225 * chance[: end[place]] - 150).sum() / len(chance)


def test_the_made_up_population_gives_its_closed_form():
    result = gameable.reproduce("liu")
    table = result.tables["liu"]
    accepted, change = np.transpose([each for name in table.policy.unique() for each in best_by_search(name)])

    for suffix in ("", "_expected"):
        assert table[f"accepted{suffix}"].to_numpy() == pytest.approx(accepted, abs=0.002)
        assert table[f"change{suffix}"].to_numpy() == pytest.approx(change, abs=0.1)
    assert result.claims.verdict.tolist() == ["holds"] * 3
    all_gain = FIELD["liu"](table.assign(change=table.change.abs()))
    assert [claim.verdict for claim in all_gain[1:]] == ["fails"] * 2


@pytest.mark.skipif(not TRANSRISK.exists(), reason="The TransRisk table is not in the repository.")
def test_the_published_table_gives_the_authors_results():
    result = gameable.reproduce("liu", data=TRANSRISK)
    table = result.tables["liu"]

    assert table.group.tolist() == ["Black", "White"] * 3
    assert table.accepted.tolist() == pytest.approx([0.168, 0.663, 0.577, 0.577, 0.357, 0.626], abs=0.002)
    assert table.change.tolist() == pytest.approx([8.9, 42.8, -16.7, 39.2, 6.5, 41.4], abs=0.1)
    assert result.claims[["verdict", "against"]].to_numpy().tolist() == [["holds", "published number"]] * 3


def test_a_folder_replays_with_the_table_that_it_was_given(tmp_path):
    first = gameable.reproduce("liu", data=SCORES, out=tmp_path)

    assert first.tables["liu"].accepted[:2].tolist() == pytest.approx([0.4, 0.8])
    assert first.claims.verdict[0] == "fails"
    pd.testing.assert_frame_equal(gameable.reproduce(tmp_path).tables["liu"], first.tables["liu"])


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("hardt", SCORES, "for liu alone"),
        ("liu", "absent.csv", "no file"),
        ("liu", SCORES.drop(columns="percent_bad"), "no column 'percent_bad'"),
        ("liu", SCORES[:3], "Black and White"),
        ("liu", SCORES.assign(percent_bad="some"), "every percent_bad"),
        ("liu", SCORES.assign(score=100 - SCORES.score), "must not fall"),
    ],
)
def test_another_kind_of_table_is_refused(name, data, message):
    with pytest.raises(gameable.InputError, match=message):
        gameable.reproduce(name, data=data)
