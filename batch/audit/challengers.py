"""Other models beside the audited one: on held-out people, at the same approval rate after the response."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.audit.ledger import what_if
from gameable.batch.audit.trials import Trials
from gameable.batch.classifier.scenario import behaviour_of, settled
from gameable.batch.intervals import count, share, total
from gameable.core.arrays import Column, ratio
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.population import People, draw_seed
from gameable.core.people.schema import Schema
from gameable.core.rules.black_box.adapter import matched_columns
from gameable.core.rules.card.rule import card_behind
from gameable.core.rules.card.scorecard import Scorecard, is_bare_card
from gameable.core.rules.learners import learn
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.core.streams import generator
from gameable.data.files import user_path
from gameable.data.folders import write_atomically
from gameable.data.models.files import as_classifier, load_model, model_file_name, save_model
from gameable.data.tables.columns import quoted_list
from gameable.model.sources import model_inputs

BEST_FILE = "challenger.skops"
AUDITED, REFIT, STRATEGIC = "audited", "refit", "strategic"
GIVEN = "given"

_HELD_OUT = 0.3
_MOST_JUDGED, _MOST_FITTED = 6000, 20_000
_FEWEST_OF_A_CLASS = 10
_EFFORT = 0.045  # the strategic classifier then tries its rules on a sample of 500
_MOST_CATEGORIES = 32
_MOST_RUNS = 8  # to find one model's cutoff
_AIM, _SAME_RATE = 0.001, 0.01  # differences in the approval rate


class Challenger(NamedTuple):
    name: str
    model: Any
    kind: str = GIVEN


@dataclass(frozen=True, eq=False)
class Contest:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()  # why a challenger, or every one, is left out
    judged: int = 0
    fitted: int = 0
    new_to_audited: bool = False  # it is known not to have been fitted to the judged
    saved: str | None = None  # the best challenger that a file can hold
    model: Any = None  # that one, or its file's bytes; one that was fitted here has its cutoff built in
    file: str = BEST_FILE

    @property
    def best(self) -> pd.Series | None:
        """The row of the challenger with the most utility, of those that reach the approval rate."""
        ranked = _ranked(self.table)
        return None if ranked.empty else ranked.iloc[0]

    def write(self, folder: Path) -> None:
        if isinstance(self.model, bytes):
            write_atomically(folder / self.file, self.model)
        elif self.model is not None and not save_model(self.model, folder / self.file):
            warnings.warn(f"{self.file} is not written, as it would hold code of your own.", stacklevel=2)


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    return table[table.same_rate & (table.kind != AUDITED)].sort_values(
        "gain", ascending=False, kind="stable"
    )


def best_file(model: Any) -> str:
    """What this challenger is called in the audit's folder, if it wins."""
    return Path(BEST_FILE).with_suffix(Path(model_file_name(model)).suffix).name


def read_challengers(given: Any, *, trust_pickle: bool = False) -> tuple[Challenger, ...]:
    """`given` is a model or its file, a list of them, or a dict of them by name."""
    if given is None:
        return ()
    if not isinstance(given, Mapping | list | tuple):
        given = [given]
    found: dict[str, Challenger] = {}
    for key, each in given.items() if isinstance(given, Mapping) else ((None, each) for each in given):
        is_file = isinstance(each, str | Path)
        model = load_model(user_path(each), trust_pickle=trust_pickle) if is_file else as_classifier(each)
        if not is_file and not _can_decide(model):
            raise InputError(f"A challenger must be a classifier or a model's file, not {each!r:.40}.")
        name = str(key) if key is not None else Path(each).name if is_file else type(each).__name__
        while name in found or name in (AUDITED, REFIT, STRATEGIC):
            name += f" ({len(found) + 1})"
        found[name] = Challenger(name, model)
    return tuple(found.values())


def _can_decide(model: Any) -> bool:
    methods = "predict", "predict_proba", "decision_function"
    return isinstance(model, Scorecard) or any(hasattr(model, each) for each in methods)


def _packed(contest: Contest) -> Contest:
    """With its model as a file's bytes, if a file can hold it."""
    with TemporaryDirectory() as folder:
        file = Path(folder, contest.file)
        written = contest.model is not None and save_model(contest.model, file)
        return replace(contest, model=file.read_bytes()) if written else contest


def run_contest(trials: Trials, given: Sequence[Challenger]) -> Contest:
    """Its table is empty, with a note, where there can be none."""
    if trials.setup.source.table is None:
        return Contest(notes=("Challengers are fitted to a table with outcomes, and a preset has none.",))
    ground = _Ground(trials)
    good = ground.training.qualified
    if min(good.sum(), (~good).sum()) < _FEWEST_OF_A_CLASS or ground.counted.sum() < _FEWEST_OF_A_CLASS:
        return Contest(notes=("Too few applicants have each outcome to fit a model and hold some out.",))
    rules = {each.name: ground.rule_of(each) for each in given}  # a file that cannot serve is refused first
    audited = ground.ledger(trials.audited.published)
    if not 0 < (rate := audited.accepted.mean()) < 1:
        everyone = "everyone" if rate else "nobody"
        return Contest(
            notes=(
                f"Once people respond, {everyone} held out is accepted. At that rate no model can differ.",
            )
        )
    own, notes = [], []
    for kind, fit in ((REFIT, _refit), (STRATEGIC, _strategic)):
        try:
            challenger = Challenger(kind, fit(ground), kind)
            rules[kind] = ground.rule_of(challenger)
            own.append(challenger)
        except InputError as error:
            notes.append(f"There is no {'refit' if kind == REFIT else 'strategic classifier'}. {error}")
    rows = [_row(Challenger(AUDITED, None, AUDITED), audited, audited, trials.people)]
    for each in (*own, *given):
        rule = rules[each.name]
        raised, ledger = _at_rate(rule, ground.scores(rule), audited, ground.ledger)
        rows.append(_row(each, ledger, audited, trials.people))
        if each.kind == GIVEN:
            rows[-1]["setting"] = " and ".join([*ground.needs[each.name], _setting(each.model, rule, raised)])
        else:
            _build_in(each.model, raised, ground.outcomes[1])
    table = pd.DataFrame(rows)
    contest = Contest(table, tuple(notes), len(audited), len(good), ground.new_to_audited)
    models = {each.name: each.model for each in (*own, *given)}
    for name, kind in zip(_ranked(table).model, _ranked(table).kind, strict=True):
        if kind != GIVEN:
            return replace(contest, saved=name, model=models[name])
        # One that was given unfitted is saved as it was fitted here.
        model = models[name] if card_behind(rules[name]) else getattr(rules[name], "estimator", models[name])
        packed = _packed(replace(contest, saved=name, model=model, file=best_file(model)))
        if isinstance(packed.model, bytes):
            return packed
    return contest


class _Ground:
    """One round in which the `counted` are judged by models fitted to the others, the `training`."""

    def __init__(self, trials: Trials) -> None:
        self._seed, whole = trials.audited.result.seed, trials.audited.result.parameters
        source, apart = trials.setup.source, trials.setup.dataset.training
        held_out = trials.audited.ledger.held_out.to_numpy() > 0
        # A slow scenario has small trials, and so a small contest.
        size = min(_MOST_JUDGED, 2 * trials.size, trials.people)
        if not isinstance(whole.network, str | None):
            size = trials.people  # the user's graph has a node for each
        elif held_out.any():
            size = min(round(size / whole.holdout), trials.people, 2 * _MOST_JUDGED)
        elif apart is None:
            size = min(size, max(round(_HELD_OUT * source.size), 2))
        self.setup = trials.setup.varied(_one_round(whole, size))
        arrivals = source.draw(draw_seed(source, self.setup.parameters, self._seed), size)
        self._people, rows = People.arriving(source, arrivals), np.asarray(arrivals.rows)[0]
        random = generator(self._seed, "challengers")
        if held_out.any():
            audited_rows = np.asarray(trials.audited.first.people.arrivals.rows)[0]
            self.counted = ~np.isin(rows, audited_rows[~held_out])
        else:
            self.counted = random.random(size) < (_HELD_OUT if apart is None and size == source.size else 1)
        others = np.arange(apart.size) if apart else np.setdiff1d(np.arange(source.size), rows[self.counted])
        source = apart or source
        chosen = np.sort(random.permutation(others)[:_MOST_FITTED])
        self.training = Training(People.arriving(source, source.draw(0, source.size).only(chosen)))
        assert source.table is not None
        self.inputs = source.table.iloc[chosen].reset_index(drop=True)
        self.outcomes: tuple[Any, Any] = getattr(source, "outcomes", (0, 1))
        self.labels = np.where(self.training.qualified, self.outcomes[1], self.outcomes[0])
        self.needs: dict[str, list[str]] = defaultdict(list)  # the settings that a given model needs
        self.new_to_audited = bool(apart or held_out.any()) and _fitted_here(whole, self.inputs)

    def ledger(self, rule: Rule) -> pd.DataFrame:
        return what_if(self.setup.with_rule(rule), self._seed)[self.counted]

    def scores(self, rule: Rule) -> Column:
        """Of the judged, before anyone responds."""
        return rule.score_of(self._people, self._people.reported)[0, self.counted]

    def rule_of(self, challenger: Challenger) -> Rule:
        p = self.setup.parameters
        alone = {"learner": challenger.model, "weights": None, "cutoff": 0.5, "favorable_class": None}
        own = p.model_copy(update={**alone, "threshold": 0.0 if is_bare_card(challenger.model) else None})
        if challenger.kind != GIVEN:
            rule = learn(self.training, own.model_copy(update={"favorable_class": self.outcomes[1]}))
            return rule.linear or rule
        if isinstance(wanted := model_inputs(own), tuple):
            found = matched_columns(wanted, list(self.inputs.columns))
            if absent := [name for name in wanted if found and found[str(name)] is None]:
                raise InputError(
                    f"The challenger {challenger.name} reads {quoted_list(absent)}, which the audit has not "
                    "as an input. List the inputs of every model under `features`."
                )
        from gameable.core.rules.black_box.fitting import UnclearClass

        try:
            return learn(self.training, own)
        except InputError as error:
            # It may code its classes unlike the audited model, so the table's word comes first.
            likely = error.likely if isinstance(error, UnclearClass) else None
            if (good := p.favorable_class if likely is None else likely) is None:
                raise InputError(f"The challenger {challenger.name} cannot be used. {error}") from error
        self.needs[challenger.name].append(f"favorable_class={good}")
        try:
            return learn(self.training, own.model_copy(update={"favorable_class": good}))
        except InputError as error:
            raise InputError(f"The challenger {challenger.name} cannot be used. {error}") from error


def _one_round(p: Parameters, size: int) -> dict[str, Any]:
    """Changes after which a given rule is played once, as it is."""
    changes: dict[str, Any] = {"n_people": size, "rounds": 1, "anticipate": "none", "threshold_shift": 0.0}
    if p.learner == "optimal":
        changes["learner"] = "logistic"
    return changes | ({"capacity": p.with_people(size).capacity or 1} if p.capacity else {})


def _fitted_here(p: Parameters, inputs: pd.DataFrame) -> bool:
    if p.weights is not None or isinstance(p.learner, str):
        return p.weights is None
    from gameable.core.rules.black_box.fitting import is_fitted

    return not is_fitted(p.learner, inputs.head(2))


def _unfakeable(schema: Schema) -> list[Any]:
    """The inputs that no lie reaches, whether by a move, a false category, a blank or a formula."""

    def faked(name: Any) -> bool:
        each = schema.features[name]
        if each.formula and schema.space.formulas:
            return any(faked(schema.names[place]) for place in schema.space.formulas.ancestors(name))
        return each.change in (("fake",) if each.categorical else ("fake", "both")) or each.blank != "fixed"

    return [name for name in schema.features if not faked(name)]


def _refit(ground: _Ground) -> Any:
    """A logistic regression that takes every input, and reads only those that cannot be faked."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    from gameable.core.rules.black_box.fitting import fitted_copy

    features = ground.setup.source.schema.features
    kept = _unfakeable(ground.setup.source.schema)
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
    return fitted_copy(model, ground.inputs, ground.labels)


def _strategic(ground: _Ground) -> Any:
    from gameable.batch.classifier.classifier import StrategicClassifier

    setup, p = ground.setup, ground.setup.parameters
    if not setup.source.schema.space.can_change:
        raise InputError("No input can change, so there is no response to fit for.")
    scenario = settled(behaviour_of(dict(setup.settings), ground.inputs, named=True)[1], setup)
    for name in ("favorable_class", "missing_values", *(() if isinstance(p.network, str) else ("network",))):
        scenario.pop(name, None)
    # Groups, amounts and formulas may read columns that are no inputs.
    frame, rows = ground.training.people.source.frame, np.asarray(ground.training.people.arrivals.rows)[0]
    assert frame is not None
    if not p.groups:
        scenario.pop("group", None)
    read = setup.columns_read - {p.label, *(() if p.groups else setup.group_columns)}
    columns = [*ground.inputs.columns, *(each for each in frame if each in read - set(ground.inputs.columns))]
    model = StrategicClassifier(scenario=scenario, favorable=ground.outcomes[1], effort=_EFFORT)
    return model.fit(frame[columns].iloc[rows], ground.labels)


def _at_rate(
    rule: Rule, scores: Column, audited: pd.DataFrame, play: Callable[[Rule], pd.DataFrame]
) -> tuple[float, pd.DataFrame]:
    """The extra score at which the rule approves as many as the audited one does, and its ledger there.

    A rate is read as the score that would give it if nobody responded, which moves about one for one with
    the cutoff. No outcome is looked at, so the people stay held out.
    """
    levels, counts = np.unique(scores.round(9), return_counts=True)
    between = np.concatenate([levels[:1] - 1e-6, (levels[:-1] + levels[1:]) / 2, levels[-1:] + 1e-6])
    rejected = np.append(0, counts.cumsum()) / len(scores)

    def score_at(ledger: pd.DataFrame) -> float:
        return float(np.interp(1 - ledger.accepted.mean(), rejected, between))

    def miss(ledger: pd.DataFrame) -> float:
        return float(ledger.accepted.mean() - audited.accepted.mean())

    raised = wanted = score_at(audited)
    low, high, tried = -np.inf, np.inf, []
    for attempt in range(_MOST_RUNS):
        tried.append((raised, ledger := play(rule.raised(raised))))
        if abs(miss(ledger)) <= max(_AIM, 0.5 / len(scores)):
            break
        low, high = (raised, high) if miss(ledger) > 0 else (low, raised)
        step = wanted - score_at(ledger)
        if not np.isfinite(high - low):
            raised += np.sign(miss(ledger)) * max(abs(step) * 1.5**attempt, scores.std() * 2**attempt / 200)
        else:
            ends = [score_at(dict(tried)[each]) for each in (low, high)]
            raised = low + (high - low) * float(np.clip(np.interp(wanted, ends, [0, 1]), 0.1, 0.9))
    return min(tried, key=lambda each: abs(miss(each[1])))


def _setting(model: Any, rule: Any, raised: float) -> str:
    """What to set, with the user's own model, to ask for so much more score."""
    if is_bare_card(model) and (card := card_behind(rule.raised(raised))):
        return f"threshold={card.threshold:.8g}"
    shift = rule.raised(raised).shift if hasattr(rule, "shift") else ratio(raised, rule.steepness, 0.0).item()
    return f"threshold_shift={shift:.6g}"


def _build_in(model: Any, raised: float, good: Any) -> None:
    linear = model[-1] if hasattr(model, "steps") else model
    linear.intercept_ = linear.intercept_ - (raised if linear.classes_[1] == good else -raised)


def _row(challenger: Challenger, ledger: pd.DataFrame, audited: pd.DataFrame, people: int) -> dict[str, Any]:
    rate = ledger.accepted.mean()
    return {
        "model": challenger.name,
        "kind": challenger.kind,
        "approval_rate_before": ledger.accepted_before.mean(),
        "approval_rate": rate,
        "same_rate": bool(abs(rate - audited.accepted.mean()) <= max(_SAME_RATE, 1.5 / len(ledger))),
        **count(ledger.gamed, people).columns("gamed"),
        **share(ledger.fp.sum(), ledger.accepted.sum()).columns("bad_rate"),
        **total(ledger.institution_utility, people).columns("institution_utility"),
        **total(ledger.institution_utility - audited.institution_utility, people).columns("gain"),
        "setting": "",
    }
