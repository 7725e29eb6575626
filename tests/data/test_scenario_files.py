"""Scenario files as people write them, and the files that they name."""

import pickle
import random

import networkx as nx
import pytest
from sklearn.linear_model import LogisticRegression

from gameable import InputError
from gameable.data.models.files import save_model
from gameable.data.scenarios import read_scenario, with_files_loaded
from gameable.data.tables.edge_lists import read_edge_list
from gameable.data.toml_files import comment, read_toml, table_lines


@pytest.fixture
def write(tmp_path):
    def written(text, name="scenario.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return written


def test_keys_lose_their_case_and_spaces_but_columns_and_groups_keep_theirs(write):
    scenario = read_scenario(
        write("""Format = 1
        SEED = 7
        " Feedback Noise " = 0.2
        [Features."Net Income"]
        Change = "fake"
        MAX = "None"
        [GROUPS.B]
        Improve-Cost = 4
        [Sweep]
        Replicates = 3""")
    )
    assert scenario.settings == {
        "feedback_noise": 0.2,
        "features": {"Net Income": {"change": "fake", "max": None}},
        "groups": {"B": {"improve_cost": 4}},
    }
    assert (scenario.seed, scenario.sections) == (7, {"sweep": {"replicates": 3}})


@pytest.mark.parametrize(
    "path", ['"new/table.csv"', r'"new\table.csv"', r"'.\new\table.csv'", r'"new\\table.csv "']
)
def test_paths_are_relative_to_the_file_with_either_slash(write, path):
    table = write("", "new/table.csv")
    assert read_scenario(write(f"data = {path}").parent).settings["data"].samefile(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 3\nnovelty = 1", "format 3.*Upgrade"),
        ("format = true", "format must be 1"),
        ("seed = -1", "seed must be a whole number"),
        ("detection = 1\nDetection = 2", "detection is set twice"),
        ("[featurs.x]", "Did you mean 'features'"),
        ("sweep = 1", r"\[sweep\]"),
        ("[versions]\nbudget = 1", "Move it above"),
        ("[groups.a]\nname = [1]", "name of group"),
    ],
)
def test_a_fault_is_named_with_its_file(write, text, message):
    with pytest.raises(InputError, match=rf"scenario\.toml: .*{message}"):
        read_scenario(write(text))


@pytest.mark.parametrize("name", ["loans.csv", "loans.CSV.gz", "loans.xlsx", "loans.txt"])
def test_a_table_in_place_of_a_scenario_is_pointed_to_data(write, name):
    with pytest.raises(InputError, match="--set data="):
        read_scenario(write("income,repaid\n1,0\n", name))


def test_a_folder_needs_a_scenario_and_a_scenario_needs_settings(tmp_path, write):
    with pytest.raises(InputError, match=r"has no scenario\.toml"):
        read_scenario(tmp_path)
    with pytest.raises(InputError, match="holds no settings"):
        read_scenario(write(""))


def test_other_versions_are_pointed_out(write):
    with pytest.warns(UserWarning, match=r"numpy 1\.0 \(now"):
        read_scenario(write('[versions]\nnumpy = "1.0"'))


def test_a_learner_loads_from_skops(write, tmp_path):
    save_model(LogisticRegression(max_iter=7), tmp_path / "Mine.skops")
    assert with_files_loaded(read_scenario(write('learner = "Mine.skops"')).settings)["learner"].max_iter == 7


def test_a_scenario_never_loads_a_pickle(write, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "model.skops").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(InputError, match=r"pickle.*--model"):
        with_files_loaded(read_scenario(write('learner = "model.skops"')).settings)
    with pytest.raises(InputError, match="no parameter 'trust_pickle'"):
        read_scenario(write('learner = "model.skops"\ntrust_pickle = true'))
    assert not (tmp_path / "ran").exists()


def test_an_edge_list_numbers_people_in_order_and_keeps_loners(write):
    graph = read_edge_list(write("From;To\n3;1\n4;\n1;2\n2;1\n", "ties.csv"))
    assert list(graph) == [1, 2, 3, 4]
    assert nx.utils.edges_equal(graph.edges, [(1, 3), (1, 2)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n0,1\n", "source and target"),
        ("source,target\nann,bob\n", "people's numbers"),
        ("source,target\n0,1\n,2\n", "no source"),
        ("source,target,weight\n0,1,-1\n", "0 or more"),
        ("source,target,weight\n0,1,1\n1,0,2\n", "two weights"),
        ("source,target,type\n0,1,directed\n1,2,undirected\n", "for every tie"),
    ],
)
def test_a_doubtful_edge_list_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_edge_list(write(text, "ties.csv"))


def test_any_text_survives_as_a_key_a_value_and_a_comment(write):
    rng = random.Random(0)
    pieces = [
        *"\"'\\\n\r\t\0\x1b\x7f#.,=[]{} “”−\u00a0\u200b\u2028😀é1",
        "True",
        "C:",
        ".csv",
        "\\u0041",
        '"""',
    ]
    for _ in range(400):
        key, value = ("".join(rng.choices(pieces, k=rng.randint(0, 5))) for _ in range(2))
        entries = {key: value, "list": [value, {key: value}]}
        lines = [*comment(value), *table_lines(("features", key), entries)]
        assert read_toml(write("\n".join(lines))) == {"features": {key: entries}}
