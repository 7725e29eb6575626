"""Smallest lies under linear rules and cards, against enumeration and closed forms."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gameable
from gameable.core.exposure import additive
from gameable.core.exposure.intervals import span
from gameable.core.moves.formulas import Formula
from gameable.core.rules.black_box.trees import ensemble
from gameable.core.rules.card.scorecard import Bin, Interval, Scorecard

JOBS = ["none", "part", "full"]
KNOCKOUTS = {
    "a > 9": lambda t: t.a > 9,
    "b <= 3": lambda t: t.b <= 3,
    "a / b >= 2": lambda t: t.a / t.b >= 2,
    "a + c < b": lambda t: t.a + t.c < t.b,
    "c == 4": lambda t: t.c == 4,
    "c is blank": lambda t: t.c.isna(),
    "ratio > 1.5": lambda t: t.ratio > 1.5,
    "job == 'none'": lambda t: t.job == "none",
    "flag > 0": lambda t: t.flag > 0,
}


class Drawn:
    """A small table of whole numbers, a rule and knock-outs, with the decision written out plainly."""

    def __init__(self, seed, card):
        rng, n = np.random.default_rng(seed), 40
        t = pd.DataFrame({"a": rng.integers(0, 13, n), "b": rng.integers(1, 11, n)})
        t["c"] = np.where(rng.random(n) < 0.2, np.nan, 2.0 * rng.integers(0, 6, n))
        t["flag"], t["job"], t["ratio"] = np.arange(n) % 2, np.resize(JOBS, n), t.a / t.b
        self.table, self.reads_ratio = t, seed % 2 == 1
        self.knockouts = [str(each) for each in rng.choice(list(KNOCKOUTS), seed % 3, replace=False)]
        self.features = {
            "a": {"min": 0, "max": 12, "integer": True, "direction": str(rng.choice(["any", "any", "up"]))},
            "b": {"min": 1, "max": 10, "integer": True, "direction": str(rng.choice(["any", "any", "down"]))},
            "c": {"min": 0, "max": 10, "step": 2, "blank": str(rng.choice(["fixed", "fill", "both"]))},
            "flag": {"change": str(rng.choice(["fake", "none"]))},
            "job": {"categorical": True, "change": str(rng.choice(["fake", "none"]))},
            "ratio": {"formula": "a / b"},
        }
        self.rule = self._card(rng) if card else self._weights(rng)
        self.threshold = float(np.round(np.quantile(self.score(t), 0.7)))

    def _weights(self, rng):
        weights = {name: float(rng.integers(-3, 4)) or 1.0 for name in ("a", "b", "c", "flag")}
        weights["ratio"] = float(rng.choice([-4, 4])) * self.reads_ratio
        self.score = lambda t: sum(
            w * t[name].fillna(self.table[name].median()) for name, w in weights.items()
        )
        return {"weights": weights}

    def _card(self, rng):
        bins, tables = [], {}
        for name in ("a", "b", "c", *["ratio"] * self.reads_ratio):
            inner = rng.choice(
                [0.5, 1, 1.5, 2, 3] if name == "ratio" else np.arange(1.0, 10), 3, replace=False
            )
            edges, right, points = (
                [-np.inf, *sorted(inner), np.inf],
                rng.random() < 0.5,
                rng.integers(0, 20, 5),
            )
            spans = [
                Interval(low, high, not right and low > -np.inf, right and high < np.inf)
                for low, high in pairwise(edges)
            ]
            bins += [Bin(name, float(own), (each,)) for own, each in zip(points, spans, strict=False)]
            bins += [Bin(name, float(points[4]), missing=True)]
            tables[name] = edges[1:-1], right, points
        jobs, flags = dict(zip(JOBS, rng.integers(0, 15, 3), strict=True)), rng.integers(0, 9, 2)
        bins += [Bin("job", float(own), values=(job,)) for job, own in jobs.items()]
        bins += [Bin("flag", float(own), values=(float(flag),)) for flag, own in enumerate(flags)]

        def score(t):
            total = t.job.map(jobs).to_numpy(float) + flags[t.flag.to_numpy(int)]
            for name, (edges, right, points) in tables.items():
                total += points[np.where(t[name].isna(), 4, np.digitize(t[name], edges, right))]
            return total

        self.score = score
        return {"learner": Scorecard(tuple(bins))}

    def accepts(self, t):
        accepted = np.asarray(self.score(t) >= self.threshold - 1e-9)
        for condition in self.knockouts:
            accepted = accepted & ~KNOCKOUTS[condition](t).to_numpy()
        return accepted

    def exposure(self, **parameters):
        settings = {"features": self.features, "threshold": self.threshold, "knockouts": self.knockouts}
        return gameable.exposure(self.table, **self.rule, **settings, **parameters)

    def smallest(self, person, fields=("a", "b", "c", "flag", "job")):
        """By enumeration: the smallest size without a switch, and with at most one."""
        if not hasattr(self, "grid"):
            cells = product(range(13), range(1, 11), [*range(0, 11, 2), np.nan], (0, 1), JOBS)
            grid = pd.DataFrame(cells, columns=["a", "b", "c", "flag", "job"]).eval("ratio = a / b")
            self.grid = {name: cells.to_numpy() for name, cells in grid[self.accepts(grid)].items()}
        grid, real = self.grid, self.table.iloc[person]
        size, switches, allowed = 0.0, 0, True
        for name in ("a", "b", "c"):
            sizes, change = self.table[name].abs(), grid[name] - real[name]
            base = np.fmax(abs(real[name]), sizes[sizes > 0].quantile(0.25))
            size = np.fmax(size, np.abs(change) / base)
            wrong_way = {"up": change < 0, "down": change > 0}.get(
                self.features[name].get("direction"), False
            )
            allowed = allowed & ~np.asarray(wrong_way) & ((name in fields) | ~(np.abs(change) > 0))
        blank = self.features["c"]["blank"]
        may_blank = blank == "both" or (blank == "fill" and np.isnan(real.c))
        for name, differs, may in (
            ("c", np.isnan(grid["c"]) != np.isnan(real.c), may_blank),
            *(
                (name, grid[name] != real[name], self.features[name]["change"] == "fake")
                for name in ("flag", "job")
            ),
        ):
            switches, allowed = switches + differs, allowed & (~differs | (may and name in fields))
        return [size[allowed & (size <= 1) & (switches <= most)].min(initial=np.inf) for most in (0, 1)]


def reported(found):
    return found.people.filter(like="reported_").rename(columns=lambda name: name.removeprefix("reported_"))


@pytest.mark.parametrize("card", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_sizes_and_fields_equal_enumeration(seed, card):
    case = Drawn(seed, card)
    found = case.exposure(lie_size=0.5)
    people = found.people
    assert people.person.tolist() == np.flatnonzero(~case.accepts(case.table)).tolist()
    expected = np.array([case.smallest(person) for person in people.person])
    for column, sizes in zip(("size", "size_with_switch"), expected.T, strict=True):
        np.testing.assert_allclose(people[column], sizes, atol=1e-12)
        np.testing.assert_array_equal(people[f"{column}_at_least"], people[column])
    assert case.accepts(reported(found))[np.isfinite(people.size_with_switch)].all()
    for row in found.table.itertuples():
        assert row.admitted == row.admitted_at_most == (expected[:, row.switches] <= row.size + 1e-12).sum()
    everything = set(found.fields.feature)
    for row in found.fields.itertuples():
        for count, fields in ((row.alone, {row.feature}), (row.if_verified, everything - {row.feature})):
            assert count == sum(case.smallest(person, fields)[1] <= 0.5 + 1e-12 for person in people.person)


def numbers(seed=0, n=200):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"income": rng.lognormal(4, 0.5, n), "debt": rng.lognormal(3, 0.7, n), "age": rng.uniform(20, 70, n)}
    )


FREE = {"income": {}, "debt": {}, "age": {"change": "none"}}


def bases(table):
    return table.clip(lower=table.quantile(0.25), axis=1)


def test_a_linear_rule_without_limits_has_the_closed_form():
    table, weights = numbers(), pd.Series({"income": 1.0, "debt": -2.0, "age": 0.5})
    features = FREE | {"debt": {"lie_base": 30}}
    found = gameable.exposure(table, weights=weights.to_dict(), threshold=60, features=features)
    size = ((60 - table @ weights) / (bases(table).income + 2 * 30)).iloc[found.people.person]
    np.testing.assert_allclose(found.people["size"], size.where(size <= 1, np.inf), atol=1e-11)
    assert (reported(found) @ weights >= 60)[np.isfinite(found.people["size"])].all()


def test_a_knockout_on_a_ratio_equals_a_linear_programme():
    """The score wants more debt and the knock-out less, so the best report is at no corner."""
    table = numbers(n=40)
    features = FREE | {"income": {"min": 1}}
    rule = {"weights": {"income": 1, "debt": 1.5}, "threshold": 110, "knockouts": ["debt / income > 0.4"]}
    found, base = gameable.exposure(table, features=features, lie_size=0, **rule), bases(table)
    for person, size, at_least in found.people[["person", "size", "size_at_least"]].itertuples(index=False):
        (x, y), (p, q) = table.iloc[person, :2], base.iloc[person, :2]
        rows = [[1, 0, -p], [-1, 0, -p], [0, 1, -q], [0, -1, -q], [-1, -1.5, 0], [-0.4, 1, 0]]
        best = linprog([0, 0, 1], rows, [x, -x, y, -y, -110, 0], bounds=[(1, None), (None, None), (0, 1)])
        assert size == at_least == pytest.approx(best.fun if best.success else np.inf, abs=1e-7)


def test_a_search_that_runs_out_keeps_both_bounds(monkeypatch):
    rule = {"weights": {"income": 1, "debt": 1.5}, "threshold": 110, "knockouts": ["debt / income > 0.4"]}
    exact = gameable.exposure(numbers(n=30), features=FREE, lie_size=0, **rule).people["size"]
    monkeypatch.setattr(additive, "_MOST_SPLITS", 2)
    found = gameable.exposure(numbers(n=30), features=FREE, lie_size=0, **rule)
    low, high = found.people.size_at_least, found.people["size"]
    assert (low <= exact + 1e-07).all()
    assert (exact <= high + 1e-07).all()
    assert (low < high).any()
    assert (low > 0).all()
    assert (found.table.admitted <= found.table.admitted_at_most).all()


@pytest.mark.parametrize(("closed", "admitted"), [(True, 1), (False, 0)])
def test_an_edge_at_exactly_the_size_counts_only_if_the_bin_includes_it(closed, admitted):
    low, high = Interval(-np.inf, 120, False, not closed), Interval(120, np.inf, closed, False)
    card = Scorecard((Bin("income", 0, (low,)), Bin("income", 10, (high,))))
    table = pd.DataFrame({"income": [100.0, 10.5, 20.5, 30.5, 130.5]})
    found = gameable.exposure(table, learner=card, threshold=10, features={"income": {}})
    assert found.at(0.2)["admitted"] == admitted
    assert found.people["size"][0] == pytest.approx(0.2)
    assert (found.people.reported_income[0] == 120) == closed
    assert f"income as {120 if closed else 120.01} instead of 100." in found.lie_of(0)


def test_a_lie_can_give_a_blank_ratio_a_value():
    table = pd.DataFrame({"income": [0, 10, 20, 40, 0], "debt": [1, 9, 9, 8, 50]}).eval(
        "ratio = debt / income"
    )
    spans = Interval(-np.inf, 0.5, False), Interval(0.5, np.inf)
    card = Scorecard((Bin("ratio", 10, spans[:1]), Bin("ratio", 0, spans[1:]), Bin("ratio", 5, missing=True)))
    features = {
        "income": {"min": 0, "lie_base": 10},
        "debt": {"change": "none"},
        "ratio": {"formula": "debt / income"},
    }
    found = gameable.exposure(table.replace(np.inf, np.nan), learner=card, threshold=10, features=features)
    np.testing.assert_allclose(found.people["size"], [0.2, 0.8, np.inf], atol=1e-7)
    np.testing.assert_array_equal(found.people.size_at_least, found.people["size"])


def test_a_lie_can_clear_a_knockout_on_a_ratio_that_has_no_value():
    table = pd.DataFrame({"income": [0, 10, 20], "debt": [1, 2, 3]})
    features = {"income": {"min": 0, "integer": True, "lie_base": 10}, "debt": {"change": "none"}}
    rule = {"weights": {"income": -1}, "threshold": -30, "knockouts": ["debt / income is blank"]}
    assert gameable.exposure(table, features=features, **rule).people["size"].tolist() == [0.1]


@pytest.mark.parametrize(("knockout", "way"), [("x > limit", 1), ("x <= limit", -1)])
def test_a_blank_limit_stops_no_lie(knockout, way):
    table = way * pd.DataFrame({"x": [100.0, 100.0, 100.0, 130.5], "limit": [np.nan, 110, 150, 150]})
    rule = {"weights": {"x": way}, "threshold": 120, "knockouts": [knockout]}
    found = gameable.exposure(table, features={"x": {}}, **rule)
    np.testing.assert_allclose(found.people["size"], [0.2, np.inf, 0.2])


def test_a_fitted_linear_model_is_exact_and_any_other_gives_at_least():
    table = numbers()
    good = table.income - 2 * table.debt + np.random.default_rng(1).normal(0, 15, len(table)) > 20
    for model, exact in ((LogisticRegression(), True), (KNeighborsClassifier(15), False)):
        fitted = make_pipeline(StandardScaler(), model).fit(table, good)
        found = gameable.exposure(table, learner=fitted, favorable_class=True, features=FREE)
        lies = np.isfinite(found.people["size"]).to_numpy()
        assert lies.mean() > 0.8
        assert fitted.predict(reported(found)[lies]).all()
        assert found.proved == exact
        assert repr(found).startswith("At least") != exact
        if exact:
            weights = model.coef_[0] / fitted[0].scale_
            size = -fitted.decision_function(table) / (bases(table).iloc[:, :2] @ np.abs(weights[:2]))
            np.testing.assert_allclose(found.people["size"][lies], size[found.people.person[lies]], atol=1e-6)
        else:
            assert (found.table.admitted_at_most == len(found.people)).all()


def test_trees_past_the_stated_size_are_probed_and_never_beat_the_exact_search(monkeypatch):
    table = numbers()
    model = GradientBoostingClassifier(n_estimators=20, random_state=0)
    model.fit(table, table.income - 2 * table.debt > 20)
    settings = {"learner": model, "favorable_class": True, "features": FREE}
    exact = gameable.exposure(table, **settings)
    monkeypatch.setattr(ensemble, "LARGEST_MODEL", 10)
    probed = gameable.exposure(table, **settings)
    assert exact.proved
    assert repr(probed).startswith("At least")
    assert (probed.people["size"] >= exact.people["size"] - 1e-6).all()
    assert probed.at()["admitted"] >= 0.9 * exact.at()["admitted"] > 0


def test_under_trees_a_knockout_whose_divisor_can_reach_0_is_soon_settled(monkeypatch):
    """The model wants an income below 20, and the knock-out one of at least 30."""
    table = pd.DataFrame({"income": np.linspace(1.5, 90, 30), "debt": np.resize([15, 16], 30)})
    model = GradientBoostingClassifier(n_estimators=20, random_state=0).fit(table, table.income < 20)
    settings = {"features": {"income": {"min": 0}, "debt": {"change": "none"}}, "favorable_class": True}
    monkeypatch.setattr(ensemble, "NODES_FOR_A_LIE", 20)
    found = gameable.exposure(table, learner=model, knockouts=["debt / income > 0.5"], **settings)
    assert np.isinf(found.people.size_at_least).tolist() == [True] * 30


@pytest.mark.parametrize(
    "text",
    [
        "x / y",
        "x * y - x",
        "x ** 2 + y ** 3",
        "x ** -1",
        "x ** 0.5",
        "log(x) * y",
        "max(x, -y, 1) / min(x, 2)",
        "2 ** x",
    ],
)
def test_a_formula_stays_within_its_span(text):
    rng, formula = np.random.default_rng(0), Formula.parsed(text, ["x", "y"], "It")
    ends = {name: np.sort(rng.integers(-3, 4, (2, 500)).astype(float), axis=0) for name in "xy"}
    least, most = span(formula, lambda name: ends[name][0], lambda name: ends[name][1])
    for _ in range(20):
        point = {
            name: low + (high - low) * rng.uniform(-0.3, 1.3, 500).clip(0, 1)
            for name, (low, high) in ends.items()
        }
        values = formula.value(point.get)
        assert (np.isnan(values) | ((values >= least - 1e-9) & (values <= most + 1e-9))).all()
