"""`reproduce`: choosing figures, the result folder and the verdicts."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import gameable
from gameable import InputError
from gameable.batch.papers import UNDECIDED
from gameable.batch.papers import reproduce as reproduction
from gameable.batch.papers.barsotti import GRIDS, panel_claims
from gameable.cli import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["s2b"], ["S2B"]),
        (["S4", "s1", "S1A"], ["S1A", "S1B", "S4"]),
        (["Fig. S3"], ["S3A", "S3B"]),
        (["2,e1"], ["E1", "E2"]),
        (["figure-1"], ["E1"]),
        ([], list(reproduction.NAMES)),
    ],
)
def test_figures_and_panels_are_named_freely(words, names):
    assert reproduction.chosen_names(words) == names


@pytest.mark.parametrize(
    ("figure", "options", "message"),
    [
        ("S5", {}, "no figure 'S5'"),
        ("", {}, "no figure ''"),
        ("S1", {"replicates": 0}, "at least 1"),
        ("S1", {"replicates": 10**7}, "too large"),
        ("S1", {"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(figure, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        gameable.reproduce(figure, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_users_file_is_not_overwritten(tmp_path):
    (tmp_path / "S4.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by gameable"):
        gameable.reproduce("S4", out=tmp_path)
    assert (tmp_path / "S4.csv").read_text() == "mine"


def test_a_folder_holds_the_chosen_panels_and_replays(tmp_path):
    first, again, swept = (tmp_path / name for name in ("first", "again", "swept"))
    invoke("reproduce", "s2b", "S2E", "--replicates", 2, "--seed", 5, "--out", first)
    names = {each.name for each in first.glob("[!.]*")}
    assert names == {"S2B.csv", "S2E.csv", "S2.png", "S2.pdf", "claims.csv", "scenario.toml", "sweeps"}
    assert [each.name for each in (first / "sweeps").iterdir()] == ["S2BE"]
    assert set(pd.read_csv(first / "claims.csv").verdict) == {UNDECIDED}
    panel = pd.read_csv(first / "S2B.csv")
    assert list(panel) == ["imitation", "imitator_share", "delta_fp"]
    assert len(panel) == 49 * 49

    gameable.reproduce(first, out=again)
    for name in names - {"sweeps"}:
        assert (first / name).read_bytes() == (again / name).read_bytes()
    invoke("sweep", first / "sweeps" / "S2BE", "--out", swept)
    assert pd.read_csv(swept / "summary.csv")[list(panel)].equals(panel)


@pytest.mark.parametrize(
    ("slope", "error", "verdict"),
    [(1, 0.1, "holds"), (-1, 0.1, "fails"), (1, 1, UNDECIDED), (0, 0, UNDECIDED)],
)
def test_a_verdict_follows_the_numbers(slope, error, verdict):
    axes = GRIDS["S4"].axes
    cells = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    summary = cells.assign(delta_fp=slope * (cells.improve_cost - cells.penalty), delta_fp_se=error)
    rises, falls, jumps = (claim.verdict for claim in panel_claims("S4", summary, 100))
    assert (rises, falls) == (verdict, verdict)
    assert jumps != "holds"  # a smooth slope is no jump


def test_the_claims_of_barsotti_et_al_on_transparency_hold():
    claims = gameable.reproduce("S1", replicates=10, workers=1).claims
    assert claims.verdict.tolist() == ["holds"] * 3


def test_the_claims_of_ebrahimi_et_al_hold_as_corrected(tmp_path):
    result = gameable.reproduce("E1", "E2", out=tmp_path)
    claims = result.claims
    mistaken = claims.claim.str.contains("as printed|γ = 2|γ = 0.5")
    assert claims.verdict.tolist() == ["fails" if each else "holds" for each in mistaken]
    utilities = pd.read_csv(tmp_path / "E2.csv").institution_utility
    assert utilities.tolist() == [8192, 8327, 8087, 15392, 14265, 15275]
    assert result.firms["firm-actual"].metrics.institution_utility[0] >= 0.998 * 15544
    people = pd.read_csv(tmp_path / "E1.csv")
    replayed = gameable.run(tmp_path / "runs" / "bias-regions").people
    assert people.biased_x1.to_numpy() == pytest.approx(replayed.reported_x1)
    assert (tmp_path / "E1.pdf").read_bytes().startswith(b"%PDF")
