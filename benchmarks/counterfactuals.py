"""Counterfactuals on a 100-tree forest: gameable's batched search against DiCE's random method.

DiCE is needed for this benchmark alone, so give it an environment of its own:

    python -m venv ../dice-env && ../dice-env/bin/pip install . dice-ml
    ../dice-env/bin/python benchmarks/counterfactuals.py [TAIWAN.csv.gz] [--all-features]

It uses the Taiwan credit data if a path is given or ../shared/data has it, and synthetic data otherwise.
gameable's time is that of a whole `gameable.run`, divided by the number of rejected people.
DiCE has its defaults, except that its last step uses binary search instead of the slower linear one.
Times are CPU times on one thread. A cost is the Euclidean length of a move, in model coordinates.
"""

import argparse
import contextlib
import importlib.util
import io
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import gameable

TAIWAN = Path(__file__).resolve().parents[2] / "shared" / "data" / "taiwan_default.csv.gz"
TAIWAN_MUTABLE = ["LIMIT_BAL", "BILL_AMT1", "BILL_AMT2", "PAY_AMT1", "PAY_AMT2"]
TAIWAN_PERSONAL = ["SEX", "EDUCATION", "MARRIAGE", "AGE"]
TRAINING_ROWS = APPLICANTS = 10_000
DICE_SECONDS = 35
LARGE_PEOPLE, LARGE_ROUNDS, LARGE_TRIES = 100, 10, 2_000


@dataclass
class Task:
    training: pd.DataFrame
    good: np.ndarray
    forest: RandomForestClassifier
    applicants: pd.DataFrame  # with their outcome, `good`
    mutable: list[str]

    def __post_init__(self) -> None:
        table = self.training.to_numpy()
        lower, upper = np.quantile(table, [0.25, 0.75], axis=0)
        self.unit = np.where(upper > lower, 2 * (upper - lower), 12**0.5 * table.std(axis=0))
        self.low, self.high = table.min(axis=0), table.max(axis=0)
        self.whole = (table == table.round()).all(axis=0)
        self.movable = self.training.columns.isin(self.mutable)
        inputs = self.applicants[self.training.columns]
        self.rejected = inputs[self.forest.predict(inputs) == 0]

    def lead(self, table: np.ndarray) -> np.ndarray:
        """Positive where the forest's `predict` accepts."""
        chances = self.forest.predict_proba(pd.DataFrame(table, columns=self.training.columns))
        return chances[:, 1] - chances[:, 0] - 1e-12

    def costs(self, points: np.ndarray) -> np.ndarray:
        """The cost of the first people's points; NaN where there is none or the forest rejects it."""
        start = self.rejected.to_numpy()[: len(points)]
        points = np.where(np.isnan(points), start, points)
        assert np.allclose(points[:, ~self.movable], start[:, ~self.movable])
        return np.where(self.lead(points) > 0, np.linalg.norm((points - start) / self.unit, axis=1), np.nan)


def load_task(path: Path | None, all_features: bool) -> Task:
    if path is None:
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.lognormal(0, 0.6, (30_000, 20)), columns=[f"x{i}" for i in range(20)])
        merit = np.log(table.to_numpy()) @ rng.normal(size=20) + np.sin(3 * table["x0"])
        good = (merit + rng.logistic(size=len(table)) > -1.5).to_numpy()
        mutable = list(table.columns[: 19 if all_features else 5])
    else:
        table = pd.read_csv(path).drop(columns="ID").astype(float)
        good = table.pop("default payment next month").to_numpy() == 0
        mutable = list(table.columns.drop(TAIWAN_PERSONAL)) if all_features else TAIWAN_MUTABLE
    training, training_good = table[:TRAINING_ROWS], good[:TRAINING_ROWS].astype(int)
    forest = RandomForestClassifier(100, random_state=0).fit(training, training_good)
    applicants = table.assign(good=good.astype(int))[TRAINING_ROWS:][:APPLICANTS].reset_index(drop=True)
    return Task(training, training_good, forest, applicants, mutable)


def run_gameable(task: Task, count: int) -> tuple[np.ndarray, float]:
    """The points for the first `count` rejected people, and the seconds per person."""
    chosen, columns = task.rejected.index[:count], task.training.columns
    features = {
        name: {"change": "fake", "min": low, "max": high, "integer": bool(whole), "unit": unit}
        if name in task.mutable
        else {"change": "none", "unit": unit}
        for name, low, high, whole, unit in zip(
            columns, task.low, task.high, task.whole, task.unit, strict=True
        )
    }
    start = time.process_time()
    people = gameable.run(
        data=task.applicants.loc[: chosen[-1]],
        label="good",
        favorable=1,
        features=features,
        learner=task.forest,
        explanation="counterfactual",
        # Everyone hears the point exactly, and finds it worth going to.
        feedback_noise=0,
        detection=0,
        benefit=1e6,
        seed=1,
    ).people
    seconds = time.process_time() - start
    return people.loc[chosen, "reported_" + columns].to_numpy(dtype=float), seconds / count


def run_dice(task: Task) -> tuple[np.ndarray, float]:
    """The points for as many people as DiCE manages in its time, and the seconds per person."""
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    columns = list(task.training.columns)
    data = dice_ml.Data(
        dataframe=task.training.assign(good=task.good), continuous_features=columns, outcome_name="good"
    )
    dice = dice_ml.Dice(data, dice_ml.Model(model=task.forest, backend="sklearn"), method="random")
    points: list[np.ndarray] = []
    start = time.process_time()
    while time.process_time() - start < DICE_SECONDS and len(points) < len(task.rejected):
        point = np.full(len(columns), np.nan)
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(UserConfigValidationException),  # how DiCE says that it found nothing
            warnings.catch_warnings(action="ignore"),
        ):
            person = task.rejected.iloc[[len(points)]]
            found = dice.generate_counterfactuals(
                person,
                total_CFs=1,
                desired_class=1,
                features_to_vary=task.mutable,
                random_seed=0,
                posthoc_sparsity_algorithm="binary",
            ).cf_examples_list[0]
            shown = found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse
            point = shown[columns].to_numpy(dtype=float)[0]
        points.append(point)
    return np.array(points), (time.process_time() - start) / len(points)


def run_large_search(task: Task) -> np.ndarray:
    """Who has a way in, by a plain genetic search, one person at a time, that shares no code with ours."""
    rng = np.random.default_rng(1)
    training, shape = task.training.to_numpy(), (LARGE_TRIES, task.training.shape[1])
    found = np.zeros(min(LARGE_PEOPLE, len(task.rejected)), dtype=bool)
    for person, start in enumerate(task.rejected.to_numpy()[: len(found)]):
        elite = start[None]
        for _ in range(LARGE_ROUNDS):
            observed = np.take_along_axis(training, rng.integers(len(training), size=shape), axis=0)
            anywhere = rng.uniform(task.low, task.high, shape)
            fresh = np.where(
                rng.random(shape) < 0.75, observed, np.where(task.whole, anywhere.round(), anywhere)
            )
            changes = task.movable & (rng.random(shape) < rng.uniform(0.1, 1, (LARGE_TRIES, 1)))
            tries = np.vstack([elite, np.where(changes, fresh, rng.choice(elite, LARGE_TRIES))])
            lead = task.lead(tries)
            elite = tries[np.argsort(-lead)[:30]]
            if lead.max() > 0:
                found[person] = True
                break
    return found


def compare_with_dice(task: Task, ours: np.ndarray, batch_seconds: float) -> None:
    points, dice_seconds = run_dice(task)
    theirs, ours = task.costs(points), ours[: len(points)]
    _, same_seconds = run_gameable(task, len(points))
    both = np.isfinite(ours) & np.isfinite(theirs)
    print(f"DiCE: {1e3 * dice_seconds:.0f} ms a person, for the first {len(points)} people")
    print(f"  gameable on the whole batch: {dice_seconds / batch_seconds:.0f} times as fast (target 100)")
    print(f"  gameable on those people alone: {dice_seconds / same_seconds:.0f} times as fast")
    print(f"  ways in: gameable {np.isfinite(ours).sum()}, DiCE {np.isfinite(theirs).sum()}")
    if both.any():
        print(
            f"  median cost where both find one: gameable {np.median(ours[both]):.3f}, "
            f"DiCE {np.median(theirs[both]):.3f}; gameable's is no higher for "
            f"{(ours[both] <= theirs[both] + 1e-9).sum()} of {both.sum()}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=TAIWAN if TAIWAN.exists() else None)
    parser.add_argument("--all-features", action="store_true", help="let 19 features move instead of 5")
    arguments = parser.parse_args()
    task = load_task(arguments.data, arguments.all_features)
    source = "synthetic data" if arguments.data is None else arguments.data.name
    print(f"{source}: {len(task.rejected)} rejected people, {len(task.mutable)} mutable features")

    run_gameable(task, 10)  # imports are not timed, for either
    points, seconds = run_gameable(task, len(task.rejected))
    ours = task.costs(points)
    print(f"gameable: {1e3 * seconds:.2f} ms a person, a way in for {np.isfinite(ours).mean():.1%}")
    exists = run_large_search(task)
    found = np.isfinite(ours[: len(exists)])
    print(
        f"A search of {LARGE_ROUNDS * LARGE_TRIES:,} tries a person finds a way in for {exists.sum()} of "
        f"{len(exists)}; gameable for {found[exists].mean():.1%} of those (target 95%) "
        f"and {found[~exists].sum()} others"
    )
    if importlib.util.find_spec("dice_ml"):
        compare_with_dice(task, ours, seconds)
    else:
        print("DiCE is not installed, so it was not measured. See --help.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
