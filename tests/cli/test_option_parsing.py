"""`--set` and `--vary`, as people type them."""

import random
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

from gameable import InputError
from gameable.cli.parsing import parse_axes, parse_settings
from gameable.core.parameters import ABOUT
from gameable.model.scenario import prepare


@pytest.mark.parametrize(
    ("typed", "name", "value"),
    [
        ("detection=1", "detection", 1.0),
        (" Feedback Noise = .25 ", "feedback_noise", 0.25),
        ("threshold-shift=−0.1", "threshold_shift", -0.1),
        ("n_people=1e3", "n_people", 1000),
        ("enforce=Yes", "enforce", True),
        ("standardize=0", "standardize", False),
        ("budget=None", "budget", None),
        ("anticipate=none", "anticipate", "none"),
        ("learner='Simplex_Logistic'", "learner", "simplex-logistic"),
        ("learner=Models/Mine.skops", "learner", "Models/Mine.skops"),
        ("label=2019", "label", "2019"),
        ("favorable=01", "favorable", "01"),
        ("favorable=none", "favorable", "none"),
        ("favorable=<=50K", "favorable", "<=50K"),
        ("label=owner's loan, repaid [y/n]", "label", "owner's loan, repaid [y/n]"),
        ('label="a = b"', "label", "a = b"),
        ("unfavorable=no", "unfavorable", "no"),
        ("missing_values=0", "missing_values", "0"),
        ("outcome=Forest", "outcome", "Forest"),
        ("amount='none'", "amount", "none"),
        ("group=none", "group", None),
        ("group='none'", "group", "none"),
        (r'data="C:\new\table.csv"', "data", r"C:\new\table.csv"),
        ("weights=[0.5, -2.0]", "weights", [0.5, -2.0]),
        ("weights=.5,-.25", "weights", [0.5, -0.25]),
        ("weights={net income=.5, debt=-1}", "weights", {"net income": 0.5, "debt": -1.0}),
        ("weights.a.b=2", "weights.a.b", 2.0),
        ("features=income, 2019, 01", "features", ["income", "2019", "01"]),
        ("features=[1.10, 2.50]", "features", ["1.10", "2.50"]),
        ('features={"a,b" = {Change="fake", min=0}}', "features", {"a,b": {"change": "fake", "min": 0.0}}),
        ("features={a=none, b={max=none}}", "features", {"a": "none", "b": {"max": None}}),
        ("features.Net Income.Max=none", "features.Net Income.max", None),
        ('features."a=b".change=FAKE', "features.a=b.change", "fake"),
        ("groups={A={}, B={budget=none, norm=l1}}", "groups", {"A": {}, "B": {"budget": None, "norm": "l1"}}),
        ("groups={B.budget=1.5}", "groups", {"B": {"budget": 1.5}}),
        ("groups={B.budget=.5, B.norm=l1}", "groups", {"B": {"budget": 0.5, "norm": "l1"}}),
        ("Groups.B.Cost_Power=2", "groups.B.cost_power", 2),
    ],
)
def test_a_setting_gets_its_name_and_type(typed, name, value):
    assert repr(parse_settings([typed])) == repr({name: value})


def test_the_last_of_a_repeated_setting_counts_and_the_user_is_told():
    with pytest.warns(UserWarning, match="detection is set twice"):
        assert parse_settings(["detection=0.1", "Detection=0.2"]) == {"detection": 0.2}


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("detection=0:1:11", [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]),
        ("threshold_shift=0.3:-0.3:3", [0.3, 0.0, -0.3]),
        ("detection=0.5:0.5:1", [0.5]),
        ("n_people=100:200:4", [100, 133, 167, 200]),
        ("groups.B.budget=0:1:2", [0.0, 1.0]),
        ("budget=none, 1", [None, 1.0]),
        ("detection=[0, 1]", [0.0, 1.0]),
        ("enforce=false,TRUE", [False, True]),
        ("network=none,small_world", [None, "small-world"]),
        ("weights=[1.0,0.0],[0.5,0.5]", [[1.0, 0.0], [0.5, 0.5]]),
        ("label=12:00,'a,b'", ["12:00", "a,b"]),
    ],
)
def test_an_axis_gets_its_values(typed, values):
    assert repr(*parse_axes([typed]).values()) == repr(values)


def test_a_range_is_numpys_without_its_noise():
    assert parse_axes(["detection=0.2:1:50"])["detection"] == pytest.approx(
        np.linspace(0.2, 1, 50), abs=1e-15
    )


@pytest.mark.parametrize(
    ("parse", "typed", "message"),
    [
        (parse_settings, ["detection"], "KEY=VALUE"),
        (parse_settings, ["detection="], "has no value"),
        (parse_settings, ["detectoin=1"], "Did you mean 'detection'"),
        (parse_settings, ["seed=1"], "--seed"),
        (parse_settings, ["weights=[1,"], "closing ]"),
        (parse_settings, ["groups={B}"], "name = value"),
        (parse_settings, ["weights=" + "[" * 5000 + "]" * 5000], "too deeply"),
        (parse_axes, ["detection=0:1"], "START:STOP:COUNT"),
        (parse_axes, ["detection=0:inf:3"], "START:STOP:COUNT"),
        (parse_axes, ["detection=0:1:0.1"], "not a step"),
        (parse_axes, ["detection=0:1:1"], "from 2 up"),
        (parse_axes, ["detection=0,,1"], "lacks a value"),
        (parse_axes, ["detection=1,1.0"], "repeats a value"),
        (parse_axes, ["rounds=1:3:9"], "whole numbers"),
        (parse_axes, ["rounds=1.5:3:2"], "whole numbers"),
        (parse_axes, ["detection=0,1", "detection=2"], "varied twice"),
    ],
)
def test_a_slip_is_named(parse, typed, message):
    with pytest.raises(InputError, match=message):
        parse(typed)


@pytest.mark.parametrize("count", ["100001", "99999999999999999999", "1e300"])
def test_a_huge_count_is_refused_without_allocating(count):
    parse_axes(["detection=0:1:2"])
    tracemalloc.start()
    with pytest.raises(InputError, match="limit is 100,000"):
        parse_axes([f"detection=0:1:{count}"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


@pytest.mark.filterwarnings("ignore:.*set twice")
def test_nothing_but_input_errors_comes_of_random_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(1)
    names = [*ABOUT, *["weights", "features", "groups"] * 8, "groups.B.budget", "features.income.min"]
    names += ["weights.x", "features.", "groups..", "features.income.change", "groups.B.groups", "data.x"]
    pieces = [*"[]{}=,:.'\"\\ -#\n\0é١~/", "none", "true", "1", "0.5", "1e999", "nan", "9" * 30, "9" * 5000]
    pieces += ["B", "income", "budget", "min", "{B={budget=", "{income={", "}}", "1:2:3", "2020-01-01"]
    accepted = 0
    for _ in range(3000):
        value = "".join(rng.choices(pieces, k=rng.randint(0, 5)))
        typed = rng.choice(names) + rng.choice(["=", "=", "=", " = ", rng.choice(pieces)]) + value
        with suppress(InputError):
            parse_axes([typed])
        with suppress(InputError):
            prepare("lending", parse_settings([typed]))
            accepted += 1
    assert accepted > 30


def test_knockouts_are_one_condition_or_a_list():
    conditions = ["dti > 45", "job == 'none, really'"]

    assert parse_settings([f"knockouts={conditions}"]) == {"knockouts": conditions}
    assert parse_settings(["knockouts=job == 'none'"]) == {"knockouts": "job == 'none'"}
