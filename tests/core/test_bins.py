"""The way into a points table, against enumeration in the data's own units."""

import itertools

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.data.models.cards.reading import as_scorecard

PEOPLE, TOP = 40, 6
JOBS = ["a", "b", "c"]


class Case:
    """A random card on a few features from 0 to TOP, with random costs and limits."""

    def __init__(self, seed, *, whole, lies=False, count=3):
        r = np.random.default_rng(seed)
        self.whole, self.lies, self.names = whole, lies, [f"x{i}" for i in range(count)]
        drawn = r.integers(0, TOP + 1, (PEOPLE, count)) if whole else r.uniform(0, TOP, (PEOPLE, count))
        self.table = pd.DataFrame(drawn * 1.0, columns=self.names)
        self.edges = {name: np.sort(r.choice(np.arange(1, TOP), 3, replace=False)) for name in self.names}
        self.points = {name: r.integers(0, 30, 5) for name in self.names}  # the last is for a blank
        self.right = {name: r.random() < 0.5 for name in self.names}
        self.features = {
            name: {
                "change": r.choice(["both", "both", "fake", "improve"]),
                "direction": r.choice(["any", "any", "up", "down"]),
                "min": 0,
                "max": r.choice([TOP, TOP - 1]),
                "unit": r.uniform(4, 12),
                "integer": whole,
            }
            for name in self.names
        }
        for each in self.features.values():
            each["fake_unit"] = each["unit"] * r.choice([1, 1, 0.5, 3])
            each["disclose"] = r.random() > 0.1
            each["check_rate"] = r.choice([0, 0.03, 0.1]) * lies
        self.job_points = dict(zip(JOBS, r.integers(0, 20, 3), strict=True))
        self.table["job"] = r.choice(JOBS, PEOPLE)
        self.features["job"] = {"change": "fake", "switch": 0.15, "check_rate": 0.02} if lies else {}
        self.table.loc[r.random(PEOPLE) < 0.15, "x0"] = np.nan
        self.features["x0"] |= {"blank": "both", "switch": 0.2} if lies else {}
        self.table["y"] = np.arange(PEOPLE) % 4 > 0
        self.settings = {
            "norm": r.choice(["l1", "l2"]),
            "cost_power": int(r.choice([1, 2])),
            "improve_cost": r.uniform(1, 3),
            "fake_cost": r.uniform(0.5, 2.5),
            "detection": r.choice([0, 0.5, 1, 2]),
            "penalty": r.uniform(0, 2),
            "benefit": 2.0,
            **([{}, {"budget": 0.45}, {"budget": 0.6, "budget_on": "cost"}][r.integers(3)]),
        }
        self.threshold = round(
            np.quantile(self.score(self.table[self.names].to_numpy(), self.table.job), 0.8)
        )

    def card(self):
        rows = [("job", job, points) for job, points in self.job_points.items()]
        for name in self.names:
            ends, (opens, closes) = [-np.inf, *self.edges[name], np.inf], "(]" if self.right[name] else "[)"
            bins = [f"{opens}{low}, {high}{closes}" for low, high in itertools.pairwise(ends)]
            rows += [(name, *each) for each in zip([*bins, "Missing"], self.points[name], strict=True)]
        return as_scorecard(pd.DataFrame(rows, columns=["feature", "bin", "points"]))

    def score(self, values, jobs):
        total = np.array([self.job_points[job] for job in jobs])
        for name, column in zip(self.names, values.T, strict=True):
            bins = np.where(np.isnan(column), 4, np.digitize(column, self.edges[name], self.right[name]))
            total = total + self.points[name][bins]
        return total

    def played(self, **more):
        return gameable.run(
            data=self.table,
            label="y",
            favorable=True,
            learner=self.card(),
            threshold=self.threshold,
            features=self.features,
            **({"imitator_share": 0, "perceiver_share": 0, "feedback_noise": 0} | self.settings | more),
        )

    def loss(self, improve, fake, blanked, new_job, *, effort_only=False):
        """Arrays have a row for each way in."""
        s, features = self.settings, [self.features[name] for name in self.names]
        unit, fake_unit, rate = (
            np.array([f[key] for f in features]) for key in ("unit", "fake_unit", "check_rate")
        )
        order = 1 if s["norm"] == "l1" else 2
        m = np.linalg.norm(improve / unit, order, axis=1)
        f = np.linalg.norm(np.column_stack([fake / fake_unit, 0.2 * blanked, 0.15 * new_job]), order, axis=1)
        effort = s["improve_cost"] * m ** s["cost_power"] + s["fake_cost"] * f ** s["cost_power"]
        if effort_only:
            return effort
        unseen = 1 - np.minimum(f, 1) ** (1 / s["detection"]) if s["detection"] else 1.0
        unchecked = np.where(np.abs(fake) > 1e-12, 1 - rate, 1).prod(axis=1) * (1 - rate[0] * blanked)
        loss = effort + (1 - unseen * unchecked * (1 - 0.02 * new_job)) * (s["benefit"] + s["penalty"])
        spent = effort if s.get("budget_on") == "cost" else m + f
        return np.where(spent <= s.get("budget", np.inf) + 1e-9, loss, np.inf)

    def ways(self, name, value, *, honest, hidden):
        """(improve, fake, reported, blank switched) for one feature."""
        feature, ways = self.features[name], [(0, 0, value, 0)]
        if hidden and not feature["disclose"]:
            return ways
        if self.lies and name == "x0" and not honest:
            fills = np.arange(0, feature["max"] + 0.1, 1 if self.whole else 0.5)
            ways += [(0, 0, each, 1) for each in (fills if np.isnan(value) else [np.nan])]
        near_edges = np.add.outer(self.edges[name], [-1e-7, 0, 1e-7]).ravel()
        for end in () if np.isnan(value) else np.arange(TOP + 1) if self.whole else near_edges:
            move = end - value
            if not move or move * {"any": 0, "up": 1, "down": -1}[feature["direction"]] < 0:
                continue
            if end > max(feature["max"], value) or (move > 0 and end > feature["max"]):
                continue
            fakes = np.arange(abs(move) + 1) * np.sign(move) if self.whole else np.linspace(0, move, 5)
            fakes = {"both": fakes, "fake": [move], "improve": [0]}[feature["change"]]
            ways += [(move - fake, fake, end, 0) for fake in fakes if not (honest and fake)]
        return ways

    def least(self, row, *, honest=False, effort_only=False):
        person = self.table.iloc[row]
        each = [
            np.array(self.ways(name, person[name], honest=honest, hidden=not effort_only))
            for name in self.names
        ]
        picks = np.indices([len(ways) for ways in each]).reshape(len(each), -1)
        improve, fake, values, blanked = np.stack([ways[at] for ways, at in zip(each, picks, strict=True)]).T
        least = np.inf
        for job in JOBS if self.lies and not honest else [person.job]:
            works = self.score(values, [job]) >= self.threshold
            new_job = np.full(works.sum(), job != person.job)
            losses = self.loss(
                improve[works], fake[works], blanked[works, 0], new_job, effort_only=effort_only
            )
            least = min(least, losses.min(initial=np.inf))
        return least

    def losses_of(self, people):
        start, real, told = (
            people[[f"{kind}_{name}" for name in self.names]].to_numpy()
            for kind in ("start", "real", "reported")
        )
        blanked, new_job = (
            np.isnan(told[:, 0]) != np.isnan(start[:, 0]),
            people.reported_job != self.table.job,
        )
        loss = self.loss(np.nan_to_num(real - start), np.nan_to_num(told - real), blanked, new_job.to_numpy())
        return loss, self.score(told, people.reported_job) >= self.threshold


def check(case, *, honest=False):
    people = case.played(honest_share=float(honest)).people
    losses, accepted = case.losses_of(people)
    before = case.score(case.table[case.names].to_numpy(), case.table.job) >= case.threshold
    assert (people.accepted_before == before).all()
    assert (people.accepted == accepted & ~people.caught).all()
    for row in np.flatnonzero(~before):
        least = case.least(row, honest=honest)
        if least < case.settings["benefit"] - 1e-6:
            assert accepted[row]
            assert losses[row] <= least + 1e-6
        assert losses[row] < case.settings["benefit"] if accepted[row] else losses[row] == 0
        if case.whole and accepted[row]:
            assert losses[row] >= least - 1e-9
    return (accepted & ~before).sum()


pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("lies", [False, True])
def test_no_way_in_is_cheaper(whole, lies):
    count = 2 if lies and not whole else 3
    cases = [Case(seed, whole=whole, lies=lies, count=count) for seed in range(6 if whole else 2)]
    assert sum(map(check, cases)) > 10


def test_the_honest_only_improve():
    assert sum(check(Case(seed, whole=True, lies=True), honest=True) for seed in range(10, 14)) > 5


@pytest.mark.parametrize("seed", range(20, 24))
def test_burden_is_the_least_effort(seed):
    case = Case(seed, whole=True, lies=seed % 2)
    run = case.played(benefit=0.0)
    rows = np.flatnonzero(case.table.y & ~run.people.accepted)
    least = np.array([case.least(row, effort_only=True) for row in rows])
    shut_out, metrics = np.isinf(least).sum(), run.metrics.iloc[-1]
    assert metrics.shut_out == shut_out
    mean = least[np.isfinite(least)].sum() / (case.table.y.sum() - shut_out)
    assert metrics.social_burden == pytest.approx(mean)


@pytest.mark.parametrize("seed", range(30, 33))
def test_features_that_are_all_alike(seed):
    case = Case(seed, whole=False)
    for name in case.names:
        case.features[name] |= {"change": "both", "fake_unit": 2 * case.features[name]["unit"]}
    assert check(case) > 0


@pytest.mark.parametrize(("norm", "second"), [("l1", "improve"), ("l2", "improve"), ("l2", "fake")])
def test_many_features(norm, second):
    """Too many choices for the narrow passes, and no split, so that enumeration is exact."""
    case = Case(3, whole=False, count=8)
    for place, name in enumerate(case.names):
        case.features[name] |= {
            "change": ["fake", second][place % 2],
            "direction": "any",
            "disclose": True,
        }
        case.points[name] = np.array([0, 7 + place, 17, 30 - place, 0])
    case.settings = {"norm": norm, "cost_power": 1, "improve_cost": 1.0, "fake_cost": 0.8}
    case.settings |= {"detection": 0.5, "penalty": 0.0, "benefit": 3.0}
    case.threshold = 190.0
    usual = case.ways

    def upwards(name, value, **how):
        past = case.edges[name] + 1e-7 * case.right[name]
        return [
            way
            for way in usual(name, value, **how)
            if not (way[0] or way[1]) or (way[2] > value and way[2] in past)
        ]

    case.ways = upwards
    assert check(case) > 20
