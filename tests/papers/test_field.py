"""The results of `reproduce field`, at small sizes, against values worked out apart from their scripts."""

import ast
import inspect
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

import gameable
from gameable.batch.papers import UNDECIDED
from gameable.batch.papers.field import FIELD, OBSERVED, script
from gameable.batch.papers.field_plots import field_figure
from gameable.batch.papers.reproduce import NAMES, chosen_names

pytestmark = pytest.mark.filterwarnings("error::gameable.IdleParameterWarning")
STUDY = Path(__file__).resolve().parents[3] / "shared" / "data" / "ebrahimi_user_study.csv"


def verdicts(name, table):
    assert field_figure(name, table).axes[0].has_data()
    return [claim.verdict for claim in FIELD[name](table)]


@pytest.mark.parametrize("name", FIELD)
def test_a_script_uses_public_names_only(name):
    for node in ast.walk(ast.parse(inspect.getsource(script(name)))):
        if isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("gameable")
        if isinstance(node, ast.Import):
            assert not any(each.name.startswith("gameable.") for each in node.names)
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            assert getattr(node.value, "id", "") != "gameable" or node.attr in gameable.__all__


def test_hardt():
    table = script("hardt").measure(people=5000)
    naive, wary = table[table.anticipate == "none"], table[table.anticipate == "rational"]

    assert naive.accuracy.tolist() == pytest.approx([0.7475, 0.74, 0.71, 0.66, 0.59, 0.5], abs=0.025)
    assert wary.accuracy.to_numpy() == pytest.approx(0.75, abs=0.025)
    assert (wary.threshold - wary.reach).to_numpy() == pytest.approx(0.5, abs=0.06)
    assert table.accuracy.to_numpy() == pytest.approx(table.accuracy_expected, abs=0.025)
    assert verdicts("hardt", table.assign(accuracy=0.75)) == ["fails", "holds"]


def test_milli():
    table = script("milli").measure()
    densities = {"burden": lambda x: x, "burden_a": lambda x: x * x, "burden_b": lambda x: x * (1 - x)}

    for name, density in densities.items():
        paid = [quad(lambda x, t, f: 4 * (t - x) * f(x), 0, t, (t, density))[0] for t in table.threshold]
        expected = np.array(paid) / quad(density, 0, 1)[0]
        assert table[f"{name}_expected"].to_numpy() == pytest.approx(expected)
        assert table[name].to_numpy() == pytest.approx(expected, abs=0.015)
    assert table.accuracy.iloc[[0, -1]].tolist() == pytest.approx([0.6875, 0.75], abs=0.012)
    assert verdicts("milli", table) == ["holds"] * 3
    assert verdicts("milli", table[::-1]) == ["fails"] * 3


def test_miller():
    table = script("miller").measure(people=60_000)
    causal, blind = table[table.weight == 0.5].itertuples()

    assert causal.movers_expected == pytest.approx(norm.cdf(np.sqrt(5 / 6)) - 0.5)
    assert causal.qualifying_expected == pytest.approx(0.0607, abs=1e-4)
    assert [causal.movers, blind.movers] == pytest.approx([0.3193, 0.219], abs=0.006)
    assert causal.qualifying == pytest.approx(0.0607, abs=0.003)
    assert verdicts("miller", table) == ["holds"] * 2
    assert verdicts("miller", table.assign(follows=~table.follows)) == ["holds", "fails"]


def test_kleinberg():
    table = script("kleinberg").measure(people=50)

    assert table.study.tolist() == table.weight.between(1 / 3, 2 / 3).tolist()
    assert table.cheat.tolist() == (table.weight > 2 / 3).tolist()
    assert verdicts("kleinberg", table) == ["holds"]
    assert verdicts("kleinberg", table.assign(study=1.0)) == ["fails"]


def test_perdomo():
    table = script("perdomo").measure(people=200, rounds=8)

    for sensitivity, course in table.groupby("sensitivity"):
        weights = course.weight.to_numpy()
        assert weights[1:] == pytest.approx(weights[0] - sensitivity * weights[:-1])
    assert table.distance.to_numpy() == pytest.approx(table.distance_expected)
    assert verdicts("perdomo", table) == ["holds"] * 2
    assert verdicts("perdomo", table.assign(distance=0.9 ** table["round"])) == ["fails"] * 2


def test_braverman():
    table = script("braverman").measure(people=20_000)
    narrow, enough = (table[table.lottery == each].iloc[0] for each in (0.35, 0.4))

    assert table.accuracy[table.lottery == 0].to_numpy() == pytest.approx(0.5)
    assert narrow.movers > enough.movers == 0
    assert enough.accuracy_expected == pytest.approx(2 * quad(lambda d: norm.cdf(d / 0.4), 0, 0.5)[0])
    assert enough.accuracy == pytest.approx(0.721, abs=0.025)
    assert verdicts("braverman", table) == ["holds"] * 2
    assert verdicts("braverman", table.assign(movers=0.1)) == ["holds", "fails"]


def test_ghalme():
    table = script("ghalme").measure(people=5000)

    assert table.error.iloc[0] == 0
    assert table.error.iloc[-1] == pytest.approx(0.2386, abs=0.02)
    assert verdicts("ghalme", table) == ["holds"] * 2
    assert verdicts("ghalme", table.assign(error=0.1)) == ["fails"] * 2


def test_fonseca_and_a_folder_whose_script_and_scenario_give_it_again(tmp_path, capsys):
    first, again = tmp_path / "first", tmp_path / "again"
    result = gameable.reproduce("Fonseca", seed=3, out=first)
    table = result.tables["fonseca"]

    assert table[table.reach == 0.3][["movers", "reliability"]].iloc[0].tolist() == pytest.approx(
        [0.25, 0.2], abs=0.001
    )
    assert result.claims[["verdict", "against"]].to_numpy().tolist() == [["holds", "closed form"]] * 2
    assert result.claims.measured.to_numpy() == pytest.approx(result.claims.expected, abs=0.003)
    names = {each.name for each in first.glob("[!.]*")}
    assert names == {"claims.csv", "scenario.toml", *(f"fonseca.{x}" for x in ("csv", "png", "pdf", "py"))}
    assert runpy.run_path(first / "fonseca.py", run_name="__main__")["measure"](3).equals(table)
    assert "reliability" in capsys.readouterr().out
    gameable.reproduce(first, out=again)
    assert all((first / name).read_bytes() == (again / name).read_bytes() for name in names)


def test_the_user_study(monkeypatch):
    study = script("study")
    gammas = {(0.78, 0.22): (1, 0.649, 0.647, 0.5), (0.6, 0.15, 0.15, 0.1): (1, 0.56, 0.55, 0.5)}
    monkeypatch.setattr(study, "GAMMAS", gammas)
    table = study.measure(people=200)
    hours = table.groupby(["features", "gamma"]).hours.agg(lambda each: each.round().tolist())

    assert table.groupby(["features", "gamma"]).hours.sum().to_numpy() == pytest.approx(10, abs=0.1)
    assert hours[2].to_dict() == {1: [8, 2], 0.649: [8, 2], 0.647: [6, 4], 0.5: [6, 4]}
    assert (hours[4, 0.56], hours[4, 0.55]) == ([8, 0, 0, 2], [6, 0, 0, 4])
    assert verdicts("study", table) == ["holds", "holds", "holds", "fails"]


@pytest.mark.skipif(not STUDY.exists(), reason="The study's table is not in the repository.")
def test_the_observed_hours_are_the_published_ones():
    published = pd.read_csv(STUDY)
    for features, weights in ((2, ".78 .22"), (4, ".6 .15 .15 .1")):
        rows = published[published.weights == weights].itertuples()
        assert OBSERVED[features] == {row.n: tuple(map(float, row.mean_hours.split())) for row in rows}


def welfare_from_reports(**behaviour):
    """1,000 for each report that reaches the published line, less the length of each move."""
    run = gameable.run("bias-helps", population_seed=0, n_people=2000, anticipate="rational", **behaviour)
    start, reported = (run.people.filter(like=stage).to_numpy() for stage in ("start_", "reported_"))
    accepted = reported @ run.rules.filter(like="weight_").iloc[0].to_numpy() >= run.rules.threshold[0] - 1e-8
    return np.mean(1000 * accepted - np.linalg.norm(reported - start, axis=1))


def test_welfare():
    table = script("welfare").measure(populations=3, gammas=(0.3,), n_people=2000)
    unaware, aware = (table[table.firm == each] for each in ("unaware", "aware"))

    rational, biased = (
        welfare_from_reports(**each) for each in ({"perceiver_share": 0}, {"prelec_gamma": 0.3})
    )
    assert unaware.query("who == 'everyone'").welfare.iloc[0] == pytest.approx(biased - rational)
    assert (unaware.welfare < 0).all()
    assert aware.welfare.mean() > unaware.welfare.mean()
    for values, verdict in (([5, 6, 7], "holds"), ([-5, -6, -7], "fails"), ([-5, 6, 7], UNDECIDED)):
        assert verdicts("welfare", table.assign(welfare=np.repeat(values, 4)))[-1] == verdict


def test_the_field_is_made_only_when_named():
    assert chosen_names([]) == chosen_names(["all"]) == list(NAMES)
    assert chosen_names(["field"]) == list(FIELD)
    assert chosen_names(["Milli,s4"]) == ["S4", "milli"]


def test_a_folder_of_the_two_papers_replays_though_it_has_a_name_of_the_field(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    Path("study/claims.csv").touch()
    Path("study/scenario.toml").write_text('[reproduce]\nfigures = ["S4"]\nreplicates = 1\n')
    Path("fonseca").mkdir()
    replayed = gameable.reproduce("study", workers=1)

    assert replayed.names == ["S4"]
    assert list(replayed.claims) == ["figure", "claim", "verdict", "evidence"]
    assert gameable.reproduce("fonseca").names == ["fonseca"]
