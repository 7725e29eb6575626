"""A stored scenario gives exactly the same results, wherever its folder is."""

import datetime
import shutil
import tomllib
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import gameable
from gameable import FirstMover, InputError
from gameable.batch.run import simulate
from gameable.data.tables.reading import Table
from gameable.data.tables.stored import read_stored_table, store_table
from gameable.model.saving import scenario_files, write_scenario, write_tables
from gameable.model.scenario import prepare

PEOPLE = 60


def applicants():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"income": rng.normal(50, 10, PEOPLE), "debt": rng.integers(0, 40, PEOPLE)})
    frame["repaid"] = frame["income"] - frame["debt"] + rng.normal(0, 5, PEOPLE) > 30
    return frame.assign(town=rng.choice(["north", "south"], PEOPLE), id=np.arange(PEOPLE))


def table(**changes):
    return {"data": applicants(), "label": "repaid", "favorable": True, **changes}


def pipeline():
    categories = make_column_selector(dtype_include="category")
    columns = make_column_transformer((OneHotEncoder(), categories), (StandardScaler(), ["income", "debt"]))
    return make_pipeline(columns, LogisticRegression())


def weighted(kind):
    graph = kind()
    graph.add_nodes_from(f"p{each}" for each in range(100))
    rng = np.random.default_rng(0)
    graph.add_weighted_edges_from(
        (f"p{a}", f"p{b}", rng.random()) for a, b in rng.integers(80, size=(400, 2))
    )
    return {"network": graph, "imitator_share": 0.5}


def labelled_network():
    frame = applicants().set_axis([f"p{each}" for each in range(PEOPLE)])
    order = np.random.default_rng(0).permutation(frame.index)
    return table(data=frame, network=nx.path_graph(order), imitator_share=0.5)


def typed_categories():
    return applicants().astype({"town": pd.CategoricalDtype(["south", "unused", "north"])})


def renamed(*names):
    return applicants().set_axis(pd.Index(names, tupleize_cols=False), axis="columns")


CASES = {
    "defaults": lambda: {},
    "unset budget": lambda: {"preset": "bias-regions", "budget": None},
    "unset population seed": lambda: {"preset": "bias-harms", "population_seed": None, "n_people": 80},
    "learner over a scorecard": lambda: {"preset": "bias-regions", "learner": "svm", "standardize": True},
    "preset features and groups": lambda: {
        **{"preset": "lending", "n_people": 80, "features.debt_ratio.max": None, "budget": 0.1},
        **{"features": {"on_time_share": {"direction": "any", "min": None}}, "groups.b.budget": None},
    },
    "groups that are not text": lambda: {"groups": {2: {"benefit": 2}, 1.5: {}, (1, "a"): {}, "x": {}}},
    "groups that are numbers": lambda: {"groups": {np.int64(1): {"benefit": 2}, np.int64(0): {}}},
    "rounds": lambda: {"rounds": 4, "retrain_every": 1, "turnover": 0.3, "enforce": True, "holdout": 0.2},
    "inferred": table,
    "a sample": lambda: table(n_people=40, group="town", groups={"NORTH": {"improve_cost": 1}}),
    "numbered columns": lambda: table(data=renamed(0, 1, 2, 3, 4), label=2, group=3),
    "odd columns": lambda: table(
        data=renamed(' a\n"b" ', ("t", 1), "none", "Unnamed: 0", "id"), label="none"
    ),
    "interval groups": lambda: table(
        data=applicants().assign(band=lambda f: pd.cut(f["debt"], [-1, 20, 40])),
        group="band",
        groups={pd.Interval(20, 40): {"benefit": 3}},
    ),
    "mixed groups": lambda: table(
        data=applicants().assign(town=[1, "a", None] * 20), group="town", groups={1: {"benefit": 3}}
    ),
    "mixed and binned inputs": lambda: table(
        data=applicants().assign(town=[1, "a", None] * 20, band=lambda f: pd.cut(f["debt"], 3))
    ),
    "missing cells": lambda: table(
        data=applicants().assign(debt=lambda f: f["debt"].astype("Int16").shift(2))
    ),
    "scorecard": lambda: table(weights={"debt": -1, "income": 1}, threshold=30),
    "unfitted pipeline": lambda: table(data=typed_categories(), learner=pipeline()),
    "fitted pipeline": lambda: table(
        data=typed_categories(),
        learner=pipeline().fit(typed_categories().drop(columns="repaid"), applicants()["repaid"]),
    ),
    "undirected": lambda: weighted(nx.Graph),
    "directed": lambda: weighted(nx.DiGraph),
    "parallel ties": lambda: weighted(nx.MultiGraph),
    "no ties": lambda: {"network": nx.empty_graph(100), "imitator_share": 0.5},
    "ties by label": labelled_network,
    "chances in a numbered column": lambda: table(
        data=applicants().assign(chance=0.5).rename(columns={"chance": 7}), outcome="7"
    ),
}


def stored(setup, tmp_path, sections=None):
    (tmp_path / "first").mkdir()
    write_scenario(setup, 5, tmp_path / "first", sections)
    return shutil.move(tmp_path / "first", tmp_path / "moved")


def assert_same(one, other):
    for name in ("metrics", "people", "groups", "rules"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


@pytest.mark.parametrize("case", CASES)
def test_a_moved_folder_replays_exactly(case, tmp_path):
    setup = prepare(None, CASES[case]())
    folder = stored(setup, tmp_path)
    assert sorted(each.name for each in folder.iterdir()) == sorted(scenario_files(setup))
    first, again = simulate(setup, 5), gameable.run(folder)
    assert first.metrics["movers"].any()
    assert_same(first, again)
    write_tables(again.model, folder)
    assert len(pd.read_parquet(folder / "people.parquet")) == len(first.people)


def test_the_original_file_may_go_and_of_unused_columns_only_the_id_is_copied(tmp_path):
    unused = {name: [f"{name} {row}" for row in range(PEOPLE)] for name in ("surname", "ssn")}
    applicants().assign(**unused).to_csv(tmp_path / "loans.csv", index=False)
    setup = prepare(None, table(data=tmp_path / "loans.csv"))
    folder = stored(setup, tmp_path)
    (tmp_path / "loans.csv").unlink()
    assert_same(simulate(setup, 5), gameable.run(folder / "scenario.toml"))
    assert list(pd.read_parquet(folder / "data.parquet")) == ["income", "debt", "repaid", "town", "id"]
    text = tomllib.loads((folder / "scenario.toml").read_text(encoding="utf-8"))
    assert (text["format"], text["seed"], text["versions"]["numpy"]) == (2, 5, np.__version__)


@pytest.mark.parametrize(
    ("settings", "cell"),
    [
        (lambda: {"preset": "bias-regions", "features.x1.change": "none"}, {"imitator_share": 0.5}),
        (lambda: {"n_people": 50, "features": None}, {"preset": "lending"}),
        (lambda: table(groups={}, features=None), {"group": "town"}),
    ],
)
def test_a_stored_sweep_settles_each_cell_as_it_did(settings, cell, tmp_path):
    setup = prepare(None, settings())
    folder = stored(setup, tmp_path, {"sweep": {"vary": {name: [value] for name, value in cell.items()}}})
    assert_same(simulate(setup.varied(cell), 5), simulate(prepare(folder).varied(cell), 5))


class Idler(FirstMover):
    def plan(self, belief):
        return None


def own_model():
    return make_pipeline(FunctionTransformer(lambda frame: frame[["income"]]), LogisticRegression())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("agent_classes", lambda: {"agent_classes": {Idler: 0.5}}),
        ("learner", lambda: table(learner=own_model())),
        ("data", lambda: table(data=applicants().assign(town=[1j, 2] * 30).astype({"town": object}))),
    ],
)
def test_what_cannot_be_stored_must_be_given_again(name, settings, tmp_path):
    given = settings()
    setup = prepare(None, given)
    with pytest.warns(UserWarning, match=f"{name} = .*cannot be stored"):
        folder = stored(setup, tmp_path)
    with pytest.raises(InputError, match=f"{name} = .*could not be stored.*Give it again"):
        gameable.run(folder)
    assert_same(simulate(setup, 5), gameable.run(folder, **{name: given[name]}))


def test_a_stored_table_keeps_its_names_and_types(tmp_path):
    frame = pd.DataFrame(
        {
            0: np.array([1, 2, 3], dtype=np.uint8),
            " a ": np.array([0.1, np.nan, 3], dtype=np.float32),
            "a": pd.array([True, None, False], "boolean"),
            "": pd.Series(["x", None, np.nan], dtype=object),
            "text": pd.Series(["x", "", " y"], dtype=object),
            "string": pd.array(["x", None, "y"], "string"),
            "ordered": pd.Categorical([3, None, 1], [3, 2, 1], ordered=True),
            "money": [Decimal("1.10"), Decimal(2), None],
            datetime.date(2020, 1, 1): pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
        }
    )
    assert store_table(Table(frame, ("A note.",)), tmp_path / "data.parquet")
    copy = read_stored_table(tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(copy.frame, frame, check_exact=True)
    assert (copy.notes, copy.frame[""][1]) == (("A note.",), None)


@pytest.mark.parametrize("use", [{"amount": "loan"}, {"knockouts": ["loan > 8"]}])
def test_a_refused_column_of_test_data_is_not_used(use):
    data = applicants().assign(loan=5.0)
    with pytest.raises(InputError, match="'loan' is infinite"):
        prepare(None, table(data=data, test_data=data.assign(loan=np.inf), **use))
