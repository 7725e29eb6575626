"""Other models beside the audited one: on held-out people, at the same approval rate after the response."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.agents.anticipation.thresholds import search_shifts
from gameable.batch.audit.trials import Trials
from gameable.batch.classifier.scenario import behaviour_of, settled
from gameable.batch.compare.comparison import Comparison
from gameable.batch.compare.ledger import Ledger
from gameable.core import counting
from gameable.core.arrays import Column, ratio
from gameable.core.errors import InputError
from gameable.core.people.population import People, draw_seed
from gameable.core.rules.black_box.adapter import matched_columns
from gameable.core.rules.card.rule import card_behind
from gameable.core.rules.card.scorecard import Scorecard, is_bare_card
from gameable.core.rules.learners import learn
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.core.streams import generator
from gameable.data.files import user_path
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
_HALVINGS = 8  # to find one model's cutoff
_AIM, _SAME_RATE = 0.001, 0.01  # differences in the approval rate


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
    new_to_audited: bool = False  # it is known not to have been fitted to the judged
    saved: str | None = None  # the best challenger that a file can hold
    model: Any = None  # that one; one that was fitted here has its cutoff built in

    @property
    def file(self) -> str:
        return Path(BEST_FILE).with_suffix(Path(model_file_name(self.model)).suffix).name

    @property
    def best(self) -> pd.Series | None:
        """The row of the challenger with the most utility, of those that reach the approval rate."""
        ranked = _ranked(self.table)
        return None if ranked.empty else ranked.iloc[0]

    def write(self, folder: Path) -> None:
        if self.saved and not save_model(self.model, folder / self.file):
            warnings.warn(f"{self.file} is not written, as it would hold code of your own.", stacklevel=2)


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    return table[table.same_rate & (table.kind != AUDITED)].sort_values(
        "gain", ascending=False, kind="stable"
    )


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


def compare_challengers(trials: Trials, given: Sequence[Challenger]) -> ChallengerResults:
    """Its table is empty, with a note, where there can be none."""
    if trials.setup.source.table is None:
        return _none("Challengers are fitted to a table with outcomes, and a preset has none.")
    test = _HeldOutTest(trials)
    good, audited = test.training.qualified, test.audited
    if min(good.sum(), (~good).sum(), audited.rows) < _FEWEST_OF_A_CLASS:
        return _none("Too few applicants have each outcome to fit a model and hold some out.")
    entrants = [(each, test.rule_of(each)) for each in given]  # a file that cannot serve is refused first
    if not 0 < (rate := audited.rate("accepted").value) < 1:
        everyone = "everyone" if rate else "nobody"
        return _none(
            f"Once people respond, {everyone} held out is accepted. At that rate no model can differ."
        )
    own, notes = [], []
    for kind, fit in ((REFIT, _refit), (STRATEGIC, _strategic)):
        try:
            challenger = Challenger(kind, fit(test), kind)
            own.append((challenger, test.rule_of(challenger)))
        except InputError as error:
            notes.append(f"There is no {'refit' if kind == REFIT else 'strategic classifier'}. {error}")
    rows, models = [_row(Challenger(AUDITED, None, AUDITED), audited, audited)], {}
    for each, rule in (*own, *entrants):
        raised, ledger = _at_rate(test, rule, rate)
        rows.append(_row(each, ledger, audited))
        if each.kind != GIVEN:
            models[each.name] = _with_cutoff(each.model, raised, test.outcomes[1])
            continue
        rows[-1]["setting"] = " and ".join([*test.needs[each.name], _setting(each.model, rule, raised)])
        # One that was given unfitted is saved as it was fitted here.
        if _can_be_saved(
            model := each.model if card_behind(rule) else getattr(rule, "estimator", each.model)
        ):
            models[each.name] = model
    table = pd.DataFrame(rows)
    saved = next((name for name in _ranked(table).model if name in models), None)
    return ChallengerResults(
        table, tuple(notes), audited.rows, len(good), test.new_to_audited, saved, models.get(saved or "")
    )


def _none(why: str) -> ChallengerResults:
    return ChallengerResults(notes=(why,))


def _can_be_saved(model: Any) -> bool:
    with TemporaryDirectory() as folder:
        return save_model(model, Path(folder, model_file_name(model)))


class _HeldOutTest:
    """One round in which the `counted` are judged by models fitted to others, the `training`."""

    def __init__(self, trials: Trials) -> None:
        audited, source, apart = trials.audited, trials.setup.source, trials.setup.dataset.training
        seed, whole, held_out = audited.result.seed, audited.result.parameters, audited.held_out is not None
        # A slow scenario has small trials, and so a small test.
        size = min(_MOST_JUDGED, 2 * trials.size, audited.ledger.rows)
        if not isinstance(whole.network, str | None):
            size = audited.ledger.rows  # the user's graph has a node for each
        elif held_out:
            size = min(round(size / whole.holdout), audited.ledger.rows, 2 * _MOST_JUDGED)
        elif apart is None:
            size = min(size, max(round(_HELD_OUT * source.size), 2))
        self.setup = trials.setup.varied({**trials.sample_of(size), "rounds": 1})
        arrivals = source.draw(draw_seed(source, self.setup.parameters, seed), size)
        self._people, rows = People.arriving(source, arrivals), np.asarray(arrivals.rows)[0]
        random = generator(seed, "challengers")
        if held_out:
            self.counted = ~np.isin(rows, audited.fitted_rows)
        else:
            self.counted = random.random(size) < (_HELD_OUT if apart is None and size == source.size else 1)
        self._comparison = Comparison(self.setup, [seed], audited.ledger.applicants, counted=self.counted)
        self.audited = self.ledger(audited.published)

        others = np.arange(apart.size) if apart else np.setdiff1d(np.arange(source.size), rows[self.counted])
        source = apart or source
        chosen = np.sort(random.permutation(others)[:_MOST_FITTED])
        self.applicants = People.arriving(source, source.draw(0, source.size).only(chosen))
        self.training = Training(self.applicants)  # those of them whose outcome is known
        assert source.table is not None
        known_rows = np.asarray(self.training.people.arrivals.rows)[0]
        self.inputs = source.table.iloc[known_rows].reset_index(drop=True)
        self.outcomes: tuple[Any, Any] = getattr(source, "outcomes", (0, 1))
        self.needs: dict[str, list[str]] = defaultdict(list)  # the settings that a given model needs
        self.new_to_audited = bool(apart or held_out) and audited.fitted_here

    def labels(self, people: People) -> pd.Series:
        """The outcomes as the table spells them, with a blank for one that is unknown."""
        labels = pd.Series(np.where(people.qualified[0], self.outcomes[1], self.outcomes[0]))
        known = people.outcome_known[0]
        return labels if known.all() else labels.astype(object).where(known)

    def ledger(self, rule: Rule) -> Ledger:
        return self._comparison.ledger({}, rule=rule)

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


def _refit(test: _HeldOutTest) -> Any:
    """A logistic regression that takes every input, and reads only those that cannot be faked."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    schema = test.setup.source.schema
    features, formulas, faked = schema.features, schema.space.formulas, set(schema.space.fakeable_inputs)
    derived = [name for name, each in features.items() if each.formula]
    faked |= {
        name for name in derived if formulas and faked & {schema.names[at] for at in formulas.ancestors(name)}
    }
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


def _at_rate(test: _HeldOutTest, rule: Rule, wanted: float) -> tuple[float, Ledger]:
    """The extra score at which the rule approves the `wanted` share after the response, and its ledger there.

    No outcome is looked at, so the people stay held out.
    """
    scores, weight = test.scores(rule), test.audited.weight
    aim = max(_AIM, 0.5 / len(scores))

    def excess(ledger: Ledger) -> float:
        return ledger.rate("accepted").value - wanted

    def closeness(ledger: Ledger) -> float:
        return -max(abs(excess(ledger)) - aim, 0.0)

    def ceiling(lenient: Ledger | None, strict: Ledger | None) -> float:
        between = (lenient is None or excess(lenient) > 0) and (strict is None or excess(strict) < 0)
        return 0.0 if between else -np.inf

    # The start is right if nobody responds. It is on nobody's score, so that rounding cannot decide.
    step = float(scores.std()) / 4 or 1.0
    start = counting.quantile(scores, 1 - wanted, weight).item() + step / 1000
    tried = search_shifts(
        lambda raised: test.ledger(rule.raised(raised)),
        closeness,
        step,
        _HALVINGS,
        first=[start],
        ceiling=ceiling,
    )
    return max(tried.items(), key=lambda each: closeness(each[1]))


def _setting(model: Any, rule: Any, raised: float) -> str:
    """What to set, with the user's own model, to ask for so much more score."""
    if is_bare_card(model) and (card := card_behind(rule.raised(raised))):
        return f"threshold={card.threshold:.8g}"
    shift = rule.raised(raised).shift if hasattr(rule, "shift") else ratio(raised, rule.steepness, 0.0).item()
    return f"threshold_shift={shift:.6g}"


def _with_cutoff(model: Any, raised: float, good: Any) -> Any:
    linear = model[-1] if hasattr(model, "steps") else model
    linear.intercept_ = linear.intercept_ - (raised if linear.classes_[1] == good else -raised)
    return model


def _row(challenger: Challenger, ledger: Ledger, audited: Ledger) -> dict[str, Any]:
    rate = ledger.rate("accepted").value
    return {
        "model": challenger.name,
        "kind": challenger.kind,
        "approval_rate_before": ledger.rate("accepted_before").value,
        "approval_rate": rate,
        "same_rate": abs(rate - audited.rate("accepted").value) <= max(_SAME_RATE, 1.5 / ledger.rows),
        **ledger.count("gamed").columns("gamed"),
        **ledger.rate("fp", "accepted").columns("bad_rate"),
        **ledger.total("institution_utility").columns("institution_utility"),
        **(ledger - audited).total("institution_utility").columns("gain"),
        "setting": "",
    }
