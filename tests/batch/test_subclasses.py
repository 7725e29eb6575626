"""A subclass of the model as the scenario of `run`, `sweep` and `sensitivity`."""

import mesa
import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import InputError, StrategicModel
from gameable.model import scenario

pytestmark = pytest.mark.filterwarnings("error::gameable.core.errors.IdleParameterWarning")
ENGINES = pytest.mark.parametrize("engine", ["fast", "mesa"])


def add_reporters(model, **reporters):
    model.datacollector = mesa.DataCollector({**model.datacollector.model_reporters, **reporters})


class Taxed(StrategicModel):
    """A tax takes part of the benefit."""

    def __init__(self, tax=0.0, staff=1, benefit=1.0, **parameters):
        self.tax, self.staff = tax, staff
        super().__init__(**{"n_people": 30, "rounds": 2, "benefit": benefit * (1 - tax), **parameters})
        add_reporters(self, wages=lambda model: 10 * model.staff, tax="tax", mood=lambda model: "calm")


@ENGINES
def test_every_cell_goes_through_the_constructor(engine):
    options = {"replicates": 3, "seed": 5, "workers": 1}
    vary = {"tax": [0.5, 0.75], "benefit": [0.25, 0.125]}
    with pytest.warns(UserWarning, match="'mood' is blank: a sweep keeps only numbers") as warned:
        runs = gameable.sweep(Taxed, vary, staff=3, engine=engine, **options).runs
    assert sum("is blank" in str(each.message) for each in warned) == 1
    net = [0.125, 0.0625, 0.03125]
    plain = gameable.sweep(vary={"benefit": net}, n_people=30, rounds=2, **options).runs
    expected = pd.concat([plain[plain.benefit == net[each]] for each in (0, 1, 1, 2)], ignore_index=True)
    assert expected.groupby("benefit").movers.sum().nunique() == 3
    pd.testing.assert_frame_equal(runs[plain.columns[1:]], expected[plain.columns[1:]], check_exact=True)
    assert set(runs.wages) == {30}
    assert runs.mood.isna().all()
    assert "tax_se" not in runs


@ENGINES
def test_an_own_step_and_collector_are_read_once_a_round(engine):
    class Counting(StrategicModel):
        def __init__(self, stop=3, seed=None):
            super().__init__(n_people=10, rounds=3, seed=seed)
            self.stop, self.total = stop, 0
            self.datacollector = mesa.DataCollector({"total": "total", "movers": lambda model: 0.5})
            self.datacollector.collect(self)

        def step(self):
            super().step()
            self.total += self.round
            self.datacollector.collect(self)
            self.running = self.round < self.stop

    summary = gameable.sweep(Counting, {"stop": [2, 3]}, replicates=2, engine=engine, workers=1).summary
    np.testing.assert_array_equal(summary.total, [1, 3, np.nan, 1, 3, 6])
    assert summary.replicates.tolist() == [2, 2, 0, 2, 2, 2]
    assert set(summary.movers.dropna()) == {0.5}


def test_a_subclass_of_a_subclass_reads_its_table_once(monkeypatch):
    r, read, real = np.random.default_rng(0), [], scenario.load_table
    table = pd.DataFrame({"a": r.normal(size=60), "y": r.random(60) < 0.5})
    monkeypatch.setattr(scenario, "load_table", lambda *given: read.append(given) or real(*given))

    class Lender(Taxed):
        def __init__(self, size, **parameters):
            super().__init__(data=table, label="y", favorable=True, n_people=size, **parameters)

    with pytest.warns(UserWarning, match="'mood' is blank"):
        runs = gameable.sweep(Lender, {"size": [40, 60], "tax": [0, 0.5]}, replicates=2, workers=1).runs
    assert (runs.tp + runs.fp + runs.tn + runs.fn).equals(runs["size"])
    assert len(read) == 1


def test_sensitivity_finds_the_keyword_that_a_reporter_follows():
    ranges = {"staff": (1, 4), "tax": (0, 1 / 2)}
    found = gameable.sensitivity(Taxed, ranges, metric="wages", samples=8, replicates=1, rounds=1, workers=1)
    assert set(found.points.wages) == {10, 20, 30, 40}
    assert found.indices.set_index("parameter").total.to_dict()["tax"] == 0


class Closed(StrategicModel):
    def __init__(self, rng=None):
        super().__init__(rng=rng)


class Seeded(StrategicModel):
    def __init__(self, **parameters):
        super().__init__(**{**parameters, "rng": 7})


class Stuck(StrategicModel):
    def step(self):
        pass


@pytest.mark.parametrize(
    ("model", "settings", "said"),
    [
        (Taxed, {"staf": 2}, "Taxed has no parameter 'staf'.*staff"),
        (Taxed, {"detecton": 1}, "detection"),
        (Taxed, {"detection": -1}, "detection must be at least 0"),
        (Closed, {"detection": 1}, "Closed does not take detection"),
        (Seeded, {}, "does not take its seed"),
        (Stuck, {}, "played no round"),
        (gameable.FirstMover, {}, "agent_classes"),
    ],
)
def test_a_slip_is_named(model, settings, said):
    with pytest.raises(InputError, match=said):
        gameable.run(model, **settings)
    with pytest.raises(InputError, match=said):
        gameable.sweep(model, {name: [value] for name, value in settings.items()}, replicates=1)


def test_a_saved_run_is_never_replayed_as_the_stock_model(tmp_path):
    with pytest.warns(UserWarning, match="cannot be stored"):
        gameable.run(Taxed, staff=2, rounds=1, seed=3, out=tmp_path)
    assert pd.read_csv(tmp_path / "metrics.csv").wages.tolist() == [20]
    with pytest.raises(InputError, match=r"Taxed\(staff=2, rounds=1\).*seed=3"):
        gameable.run(tmp_path)


def test_a_sweep_resumes_only_with_the_same_class_and_keywords(tmp_path):
    def paying(wage):
        class Paying(StrategicModel):
            def __init__(self, staff=1, **parameters):
                super().__init__(n_people=10, **parameters)
                add_reporters(self, wages=lambda model: wage * staff)

        return Paying

    options = {"vary": {"detection": [0.3, 0.7]}, "replicates": 2, "out": tmp_path, "plot": "wages"}
    assert gameable.sweep(paying(10), **options).resumed == 0
    again = gameable.sweep(paying(10), **options)
    assert (again.resumed, again.summary.wages.tolist()) == (4, [10, 10])
    for model, settings in ((paying(11), {}), (paying(10), {"staff": 2})):
        with pytest.raises(InputError, match="different sweep"):
            gameable.sweep(model, **options, **settings)
