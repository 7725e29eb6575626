"""Other models beside the audited one: on held-out people, each approving as many as it does today."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.audit.audited import HELD_OUT
from gameable.batch.audit.options import blended, first_day
from gameable.batch.audit.trials import Trials
from gameable.batch.classifier.scenario import behaviour_of, settled
from gameable.batch.compare.ledger import Ledger
from gameable.batch.intervals import tabulated
from gameable.core.arrays import ratio
from gameable.core.errors import InputError
from gameable.core.logistic import logit
from gameable.core.parameters import Parameters, learner_of
from gameable.core.people.population import People, draw_seed
from gameable.core.rules.learners import learn
from gameable.core.rules.names import matched_columns
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.core.streams import generator
from gameable.data.files import user_path
from gameable.data.models.files import as_classifier, is_model, load_model, model_file_name, save_model
from gameable.data.tables.columns import quoted_list
from gameable.data.tables.inputs import model_inputs

BEST_FILE = "challenger.skops"
AUDITED, REFIT, STRATEGIC = "audited", "refit", "strategic"
GIVEN = "given"

_MOST_JUDGED, _MOST_FITTED = 6000, 20_000
_FEWEST_OF_A_CLASS = 10
_EFFORT = 0.045  # the strategic classifier then tries its rules on a sample of 500
_MOST_CATEGORIES = 32
_SAME_RATE = 0.01  # a difference in the approval rate


class Challenger(NamedTuple):
    name: str
    model: Any
    kind: str = GIVEN


@dataclass(frozen=True, eq=False)
class ChallengerResults:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()  # why a challenger, or every one, is left out
    judged: int = 0
    fitted: int = 0
    saved: str | None = None  # the best of those that win, if a file can hold it
    model: Any = None

    @property
    def file(self) -> str:
        return Path(BEST_FILE).with_suffix(Path(model_file_name(self.model)).suffix).name

    def write(self, folder: Path) -> None:
        if self.saved:
            save_model(self.model, folder / self.file)


def read_challengers(given: Any, *, trust_pickle: bool = False) -> tuple[Challenger, ...]:
    """`given` is a model, its file or a built-in one's name; a list of them, or a dict of them by name."""
    if given is None:
        return ()
    if not isinstance(given, Mapping | list | tuple):
        given = [given]
    found: dict[str, Challenger] = {}
    for key, each in given.items() if isinstance(given, Mapping) else ((None, each) for each in given):
        if isinstance(each, str) and each in (REFIT, STRATEGIC):
            found[each] = Challenger(each, None, each)
            continue
        is_file = isinstance(each, str | Path)
        model = load_model(user_path(each), trust_pickle=trust_pickle) if is_file else as_classifier(each)
        if not (is_file or is_model(model)):
            raise InputError(
                f"A challenger must be a classifier, a model's file, strategic or refit, not {each!r:.40}."
            )
        name = str(key) if key is not None else Path(each).name if is_file else type(each).__name__
        while name in found or name in (AUDITED, REFIT, STRATEGIC):
            name += f" ({len(found) + 1})"
        found[name] = Challenger(name, model)
    return tuple(found.values())


def compare_challengers(trials: Trials, asked: Sequence[Challenger], responding: float) -> ChallengerResults:
    """The table is empty, with a note, where there can be none. `responding` is as for an `Option`."""
    if not asked:
        return ChallengerResults()
    if trials.setup.source.table is None:
        return _none("Challengers are fitted to a table with outcomes, and a preset has none.")
    test = _HeldOutTest(trials)
    good, audited = test.training.qualified, test.audited
    if min(good.sum(), (~good).sum(), audited.rows) < _FEWEST_OF_A_CLASS:
        return _none("Too few applicants have each outcome to fit a model and hold some out.")
    if not 0 < (rate := audited.rate("accepted_before").value) < 1:
        return _none(f"{'Everyone' if rate else 'Nobody'} held out is approved, so no model can differ.")
    rows, winners, notes = [_row(Challenger(AUDITED, None, AUDITED), audited, audited, responding)], [], []
    for each in sorted(asked, key=lambda each: each.kind != GIVEN):
        try:
            ledger, model, setting = _given(test, each) if each.kind == GIVEN else _built_in(test, each.kind)
        except InputError as error:
            if each.kind == GIVEN:
                raise
            notes.append(f"There is no {'refit' if each.kind == REFIT else 'strategic classifier'}. {error}")
            continue
        rows.append(row := _row(each, ledger, audited, responding, setting))
        if row["wins"] and _can_be_saved(model):
            winners.append((blended(row["gain_today"], row["gain"], responding).value, each.name, model))
    _, saved, model = max(winners, key=lambda each: each[0], default=(0, None, None))
    return ChallengerResults(tabulated(rows), tuple(notes), audited.rows, len(good), saved, model)


def _none(why: str) -> ChallengerResults:
    return ChallengerResults(notes=(why,))


def _can_be_saved(model: Any) -> bool:
    with TemporaryDirectory() as folder:
        return save_model(model, Path(folder, model_file_name(model)))


class _HeldOutTest:
    """One round in which the `counted` are judged by models fitted to others, the `training`."""

    def __init__(self, trials: Trials) -> None:
        audited, source, apart = trials.audited, trials.setup.source, trials.setup.dataset.training
        seed, whole, held_out = audited.result.seed, audited.setup.parameters, audited.held_out is not None
        # A slow scenario has small trials, and so a small test.
        size = min(_MOST_JUDGED, 2 * trials.size, audited.ledger.rows)
        if not isinstance(whole.network, str | None):
            size = audited.ledger.rows  # the user's graph has a node for each
        elif held_out:
            size = min(round(size / whole.holdout), audited.ledger.rows, 2 * _MOST_JUDGED)
        elif apart is None:
            size = min(size, max(round(HELD_OUT * source.size), 2))
        self.setup = trials.setup.varied({**trials.sample_of(size), "rounds": 1})
        arrivals = source.draw(draw_seed(source, self.setup.parameters, seed), size)
        self._people, rows = People.arriving(source, arrivals), np.asarray(arrivals.rows)[0]
        random = generator(seed, "challengers")
        if held_out:
            self.counted = ~np.isin(rows, audited.fitted_rows)
        else:
            self.counted = random.random(size) < (HELD_OUT if apart is None and size == source.size else 1)
        self._comparison = replace(trials.everyone, setup=self.setup, counted=self.counted)
        self.audited = self._comparison.ledger({}, rule=audited.published)

        others = np.arange(apart.size) if apart else np.setdiff1d(np.arange(source.size), rows[self.counted])
        source = apart or source
        chosen = np.sort(random.permutation(others)[:_MOST_FITTED])
        self.applicants = People.arriving(source, source.draw(0, source.size).only(chosen))
        self.training = Training(self.applicants)  # those of them whose outcome is known
        assert source.table is not None
        known_rows = np.asarray(self.training.people.arrivals.rows)[0]
        self.inputs = source.table[list(source.schema.inputs)].iloc[known_rows].reset_index(drop=True)
        self.outcomes: tuple[Any, Any] = getattr(source, "outcomes", (0, 1))

    def labels(self, people: People) -> pd.Series:
        """The outcomes as the table spells them, with a blank for one that is unknown."""
        labels = pd.Series(np.where(people.qualified[0], self.outcomes[1], self.outcomes[0]))
        known = people.outcome_known[0]
        return labels if known.all() else labels.astype(object).where(known)

    def matched(self, rule: Rule) -> tuple[Ledger, float]:
        """The rule's ledger when it approves as many today as the audited one, and the score added."""
        people, weight = self._people, self.audited.weight
        scores = rule.score_of(people, people.reported)[0, self.counted]
        allowed = ~np.broadcast_to(people.reports_knocked_out, (1, people.count))[0, self.counted]
        weight = np.ones(len(scores)) if weight is None else weight
        approved = pd.Series(weight * allowed).groupby(scores).sum()[::-1].cumsum()
        last = (approved - weight @ self.audited["accepted_before"][0]).abs().argmin()
        # Between two scores, so that rounding cannot decide.
        raised = float(np.append(approved.index, scores.min() - 1)[last : last + 2].mean())
        return self._comparison.ledger({}, rule=rule.raised(raised)), raised

    def parameters_for(self, model: Any, favorable_class: Any = None) -> Parameters:
        """The scenario's, with nothing that describes the audited rule."""
        threshold = 0.0 if learner_of(model).needs_threshold else None
        own = {"learner": model, "favorable_class": favorable_class, "threshold": threshold}
        return self.setup.parameters.model_copy(update={"weights": None, "cutoff": 0.5, **own})


def _given(test: _HeldOutTest, challenger: Challenger) -> tuple[Ledger, Any, str]:
    """The ledger of a user's model, the model to save, and what to set with it."""
    from gameable.core.rules.black_box.fitting import UnclearClass

    name, model, _ = challenger
    p, own = test.setup.parameters, test.parameters_for(model)
    if isinstance(wanted := model_inputs(own), tuple):
        found = matched_columns(wanted, list(test.inputs.columns))
        if absent := [each for each in wanted if found and found[str(each)] is None]:
            raise InputError(
                f"The challenger {name} reads {quoted_list(absent)}, which the audit has not as an input. "
                "List the inputs of every model under `features`."
            )
    settings = [] if p.cutoff == 0.5 else ["cutoff=0.5"]
    try:
        rule = learn(test.training, own)
    except InputError as doubt:
        # It may code its classes unlike the audited model, so the table's word comes first.
        likely = doubt.likely if isinstance(doubt, UnclearClass) else None
        good = p.favorable_class if likely is None else likely
        settings.append(f"favorable_class={good}")
        try:
            rule = learn(test.training, test.parameters_for(model, good))
        except InputError as error:
            raise InputError(f"The challenger {name} cannot be used. {error}") from error
    ledger, raised = test.matched(rule)
    stricter = rule.raised(raised)
    if learner_of(model).needs_threshold:
        threshold = stricter.threshold_and_weights(test.training.people.source)["threshold"]
        settings.append(f"threshold={threshold:.8g}")
    else:
        shift = getattr(stricter, "shift", ratio(raised, rule.steepness, 0.0).item())
        settings.append(f"threshold_shift={shift:.6g}")
    # One that was given unfitted is saved as it was fitted here.
    fitted = rule.deciding_estimator
    return ledger, model if fitted is None else fitted, " and ".join(settings)


def _built_in(test: _HeldOutTest, kind: str) -> tuple[Ledger, Any, str]:
    """As `_given`. The model is saved so that nothing need be set."""
    model = _refit(test) if kind == REFIT else _strategic(test)
    rule = learn(test.training, test.parameters_for(model, test.outcomes[1]))
    rule = rule.linear or rule
    ledger, raised = test.matched(rule)
    return ledger, _drop_in(model, rule, raised, test), ""


def _refit(test: _HeldOutTest) -> Any:
    """A logistic regression that takes every input, and reads only those that cannot be faked."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    schema = test.setup.source.schema
    features, faked = schema.inputs, set(schema.space.fakeable_inputs)
    reached = schema.space.with_derived(np.array([name in faked for name in schema.names]))
    faked |= set(compress(schema.names, reached))
    kept = [name for name in features if name not in faked]
    if len(kept) in (0, len(features)):
        raise InputError("No input can be faked." if kept else "Every input can be faked.")
    steps = []
    for place, (name, feature) in enumerate(features.items()):
        if name not in kept:
            continue
        if feature.categorical:
            step = OneHotEncoder(
                max_categories=_MOST_CATEGORIES, handle_unknown="ignore", sparse_output=False
            )
        else:
            blanks = (
                SimpleImputer(missing_values=each, add_indicator=True, keep_empty_features=True)
                for each in (np.nan, *feature.missing_codes)
            )
            step = make_pipeline(*blanks, StandardScaler())
        steps.append((f"input {place}", step, [place]))
    model = make_pipeline(ColumnTransformer(steps), LogisticRegression(solver="newton-cholesky"))
    return model.fit(
        test.inputs, test.labels(test.training.people), logisticregression__sample_weight=test.training.weight
    )


def _strategic(test: _HeldOutTest) -> Any:
    from gameable.batch.classifier.classifier import StrategicClassifier

    setup, p = test.setup, test.setup.parameters
    if not setup.source.schema.space.can_change:
        raise InputError("No input can change, so there is no response to fit for.")
    scenario = settled(behaviour_of(dict(setup.settings), test.inputs, named=True)[1], setup)
    for name in ("favorable_class", "missing_values", *(() if isinstance(p.network, str) else ("network",))):
        scenario.pop(name, None)
    # Groups, amounts and formulas may read columns that are no inputs.
    people = test.applicants
    frame, rows = people.source.frame, np.asarray(people.arrivals.rows)[0]
    assert frame is not None
    if not p.groups:
        scenario.pop("group", None)
    read = setup.columns_read - {p.label, p.sample_weight, *(() if p.groups else setup.group_columns)}
    columns = [*test.inputs.columns, *(each for each in frame if each in read - set(test.inputs.columns))]
    model = StrategicClassifier(scenario=scenario, favorable=test.outcomes[1], effort=_EFFORT)
    model.fit(
        frame[columns].iloc[rows], test.labels(people), None if people.weight is None else people.weight[0]
    )
    model.scenario_.pop("knockouts", None)  # as for the other models, they stay the scenario's
    return model


def _drop_in(model: Any, rule: Rule, raised: float, test: _HeldOutTest) -> Any:
    """The model that asks for so much more score, under the scenario's own `cutoff` and `threshold_shift`."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier

    p, good, linear = test.setup.parameters, test.outcomes[1], model[-1] if hasattr(model, "steps") else model
    raised -= logit(p.cutoff) + p.threshold_shift * np.asarray(rule.steepness).item()
    linear.intercept_ = linear.intercept_ - (raised if linear.classes_[1] == good else -raised)
    if p.cutoff == 0.5:
        return model
    if not hasattr(model, "predict_proba"):  # a cutoff needs one, so its score serves as log odds
        model = CalibratedClassifierCV(FrozenEstimator(model)).fit(
            test.inputs, test.labels(test.training.people)
        )
        (sigmoid,) = model.calibrated_classifiers_[0].calibrators
        sigmoid.a_, sigmoid.b_ = -1.0, 0.0
    # So that its own `predict` agrees too.
    wrapped = FixedThresholdClassifier(
        model, threshold=p.cutoff, pos_label=good, response_method="predict_proba"
    )
    wrapped.estimator_, wrapped.feature_names_in_ = model, model.feature_names_in_
    return wrapped


def _row(
    challenger: Challenger, ledger: Ledger, audited: Ledger, responding: float, setting: str = ""
) -> dict[str, Any]:
    """It `wins` if it clearly gains today or in the stress case, and loses in neither.

    Where a response is in evidence, the gain under that takes the place of today's.
    """
    today, gain = first_day(ledger, audited), (ledger - audited).total("institution_utility")
    gains = blended(today.gain, gain, responding), gain
    gap = today.approval - audited.rate("accepted_before").value
    same_rate = abs(gap) <= max(_SAME_RATE, 1.5 / ledger.rows)
    return {
        "model": challenger.name,
        "kind": challenger.kind,
        "approval_rate_before": today.approval,
        "bad_rate_today": today.bad_rate,
        "impact_ratio_today": today.impact_ratio,
        "gain_today": today.gain,
        "approval_rate": ledger.rate("accepted").value,
        "gamed": ledger.count("gamed"),
        "bad_rate": ledger.bad_rate(),
        "institution_utility": ledger.total("institution_utility"),
        "gain": gain,
        "same_rate": same_rate,
        "wins": same_rate and all(each.value >= 0 for each in gains) and any(each.sign > 0 for each in gains),
        "setting": setting,
    }
