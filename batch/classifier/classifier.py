"""`gameable.StrategicClassifier`: a scikit-learn estimator that is fitted for the response to it."""

import warnings
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from gameable.batch.calibration.draws import Changes, Draws
from gameable.batch.classifier.inputs import (
    LABEL,
    WEIGHT,
    as_frame,
    checked_outcomes,
    good_class,
    known_outcomes,
    two_classes,
    weights_column,
)
from gameable.batch.classifier.scenario import (
    Published,
    behaviour_of,
    draws_of,
    facing,
    only_draws,
    plain_data,
    settled,
    stated_settings,
    without_tables,
)
from gameable.batch.classifier.scores import (
    estimated_scores,
    estimator_of,
    in_own_units,
    knocked_out,
    linear_terms,
)
from gameable.batch.classifier.search import ClassifierSearch, fitted_estimator, trained
from gameable.batch.compare.ledger import ledger_of
from gameable.core import counting
from gameable.core.arrays import Column
from gameable.core.errors import InputError, first_few
from gameable.core.people.frames import people_frame
from gameable.model.play import play_rounds
from gameable.model.scenario import Setup, layered, prepare
from gameable.model.sources import load_table

_PEOPLE_PER_INPUT = 100  # with this many, outcomes and the logistic model of them count alike
_MOST_DRAWS = 8
_ROUNDING = 1e-12  # of the size of a score's terms


class StrategicClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier that maximises the Institution's utility after people have responded to it.

    Fit it to honest applications. `score` is the accuracy on `X` as it is given, which a rule that expects
    gaming gives up on purpose; `utility` judges after the response.

    Parameters
    ----------
    estimator : classifier, optional
        Only its threshold is tuned. A fitted one is used as it is, and an unfitted one is copied and fitted.
        By default the weights and the threshold of a linear rule are searched for.
    scenario : dict, str or Path, optional
        How people behave and what decisions are worth: parameters by name, a preset's name or a scenario
        file. Its own people, rule, `capacity` and rounds are ignored. **Without `features` the columns are
        inferred:** every quantity can be faked and improved within its observed range, while text, flags,
        codes and personal traits are fixed, and identifiers are left out. With `features`, only those are
        inputs. An array's columns are named by position, or as ``x0``, ``x1`` and so on.
    calibration : Calibration, str, Path or DataFrame, optional
        The result of `calibrate`, its folder or its draws. The mean utility over a spread of the draws is
        maximised, and `respond` and `utility` use each parameter's median.
    favorable : optional
        The class that means accept. By default ``classes_[1]``.
    shrinkage : float or "auto"
        From 0 to 1: how far each outcome is replaced by its chance under a logistic model, so that the
        search cannot chase luck. "auto" is 100·inputs / (100·inputs + rows), and 0 with an `estimator`.
    effort : float
        Scales how many rules are tried, and on how many people. 0.25 is a quick fit.
    random_state : int, RandomState or None
        Settles the luck of the simulated people.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    favorable_ : object
        The class that means accept.
    coef_ : ndarray of shape (1, n_features_in_)
        Without an `estimator`: the weights in the data's units; 0 for a category or an unused column.
    intercept_ : ndarray of shape (1,)
        Without an `estimator`. Like `coef_`, it is signed so that a positive score means ``classes_[1]``.
    levels_ : dict
        Without an `estimator`: by column, pairs of a value and its score, for categories, missing codes and
        blanks (None). That score takes the place of weight × value. An unseen category scores 0, the mean.
    estimator_ : classifier
        With an `estimator`: the fitted one.
    threshold_ : float
        With an `estimator`: the score for the good class that acceptance needs, in its decision function or
        else in log-odds.
    scenario_ : dict
        The behaviour that was fitted for, with every input under `features`.
    columns_ : list
        What the columns of `X` are called in `scenario_` and `levels_`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only after a fit to a DataFrame with names.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> model = StrategicClassifier(scenario={"fake_cost": 2}).fit(X, X.sum(axis=1) > 0)
    >>> bool(model.predict(model.respond(X)).sum() > model.predict(X).sum())
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        scenario: Mapping[str, Any] | str | Path | None = None,
        *,
        calibration: Any = None,
        favorable: Any = None,
        shrinkage: float | str = "auto",
        effort: float = 1.0,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.scenario = scenario
        self.calibration = calibration
        self.favorable = favorable
        self.shrinkage = shrinkage
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the rule.

        Parameters
        ----------
        X : DataFrame or array-like of shape (people, columns)
            Applications from before anyone could respond. Categories and blanks need no encoding.
        y : array-like of shape (people,)
            The outcomes, of two classes, with a blank where one is unknown. Such a person responds and counts
            at their chance of a good outcome, but no model is fitted to them.
        sample_weight : array-like of shape (people,), optional
            How many applicants each row stands for.

        Returns
        -------
        StrategicClassifier

        Raises
        ------
        InputError
            If the table or the scenario cannot be used.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._check_parameters()
        frame = as_frame(X)
        validate_data(self, X if isinstance(X, pd.DataFrame) else frame.to_numpy(), y, skip_check_array=True)
        # A fitted classifier is handed on, so it keeps no table that came with its scenario or calibration.
        self.scenario, self.calibration = without_tables(self.scenario), only_draws(self.calibration)
        draws = None if self.calibration is None else draws_of(self.calibration)
        if draws and draws.is_empty:
            warnings.warn(draws.sentence, stacklevel=2)
            draws = self.calibration = None
        fixed = {name: each for name, each in draws.fixed.items() if "." not in name} if draws else {}
        y, stated = checked_outcomes(y, len(frame)), layered(fixed, stated_settings(self.scenario))
        self.classes_ = two_classes(known_outcomes(y))
        self.favorable_ = good_class(self.classes_, self.favorable, stated)
        self.columns_, behaviour = behaviour_of(stated, frame, named=hasattr(self, "feature_names_in_"))
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        table = frame.set_axis(self.columns_, axis="columns")
        weights = weights_column(sample_weight, len(frame))
        own = {"label": LABEL, "favorable": self.favorable_}
        if weights or stated.get("sample_weight") in self.columns_:
            own["sample_weight"] = WEIGHT if weights else stated["sample_weight"]
        setup = prepare(None, {**behaviour, **own, "data": table.assign(**{LABEL: y}, **weights)})
        behaviours = draws.spread(max(round(_MOST_DRAWS * self.effort), 3)) if draws else [{}]
        if self.estimator is None:
            self._fit_linear(setup, behaviours)
        else:
            setup = setup.varied({"learner": self.estimator})  # the estimator may read fewer inputs
            self._fit_threshold(setup, behaviours)
        medians = draws.typical if draws else {}
        self.scenario_ = settled(layered(behaviour, medians), setup.varied(medians))
        return self

    def decision_function(self, X: Any) -> Column:
        """How far past the boundary each application is. A positive score means ``classes_[1]``.

        Parameters
        ----------
        X : DataFrame or array-like of shape (people, columns)

        Returns
        -------
        ndarray of shape (people,)
            Whoever is on the boundary, to within rounding error, is put a hair on its good side. Whoever
            is knocked out is on the bad side.
        """
        table = self._table(X)
        margin = self._margin(table)
        return self._sign * np.where(knocked_out(table, self.scenario_), -np.abs(margin), margin)

    def predict(self, X: Any) -> Column:
        """Decide on applications as they are reported. Knock-outs hold; there is no `lottery` and no check.

        Parameters
        ----------
        X : DataFrame or array-like of shape (people, columns)

        Returns
        -------
        ndarray of shape (people,)
            Of `classes_`.
        """
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def respond(self, X: Any) -> Any:
        """The table as people would report it, once they know this rule.

        Parameters
        ----------
        X : DataFrame or array-like of shape (people, columns)
            Honest applications. They are one population: people look at each other, and a false category
            is one that occurs among them.

        Returns
        -------
        DataFrame or ndarray
            Like `X`, with its columns and index. A column's type is widened where a move needs that.
        """
        table = self._named(X)
        # Outcomes play no part in the response, so everyone's is a sure good one.
        scenario = {**self.scenario_, "outcome": lambda table: np.ones(len(table))}
        setup = facing(self._margin, scenario, self._table(X).assign(**{LABEL: True}))
        crowd = trained(setup, self._seed)
        crowd.classify()
        crowd.adapt()
        people = crowd.people
        honest = people_frame(people, people.arrivals.start)
        for name, column in people_frame(people, people.reported).items():
            if not column.equals(honest[name]):
                table[name] = column
        if isinstance(X, pd.DataFrame):
            return table.set_axis(X.columns, axis="columns").set_axis(X.index)
        return table.to_numpy()

    def utility(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The Institution's utility per applicant, after they have responded to this rule.

        With the default `tp_gain` and `fp_loss` it ranks rules against fakers as accuracy after the
        response does. To select by it, give ``scoring=StrategicClassifier.utility``.

        Parameters
        ----------
        X : DataFrame or array-like of shape (people, columns)
            Honest applications.
        y : array-like of shape (people,)
            Their outcomes, which change for those who improve as a logistic fit to this table says.
        sample_weight : array-like of shape (people,), optional
            How many applicants each row stands for.

        Returns
        -------
        float
        """
        table = self._table(X)
        y = checked_outcomes(y, len(table))
        classes, found = self.classes_.tolist(), pd.unique(known_outcomes(y)).tolist()
        if unknown := [each for each in found if each not in classes]:
            raise InputError(f"y holds classes that the fit never saw: {first_few(map(repr, unknown))}.")
        good = pd.Series(y).map({each: each == self.favorable_ for each in classes})
        table = table.assign(**{LABEL: good}, **weights_column(sample_weight, len(table)))
        ledger = ledger_of(play_rounds(facing(self._margin, self.scenario_, table), self._seed))
        return ledger.total("institution_utility").value / ledger.applicants

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scenario_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # on people who have not responded
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Paths, features and a calibration as plain data, which skops can store."""
        scenario, calibration = without_tables(self.scenario), only_draws(self.calibration)
        if isinstance(calibration, pd.DataFrame):
            calibration = calibration.to_dict("list")
        elif isinstance(calibration, Draws):
            calibration = {**calibration.table.to_dict("list"), "fixed": calibration.fixed}
        return super().__getstate__() | plain_data({"scenario": scenario, "calibration": calibration})

    def _check_parameters(self) -> None:
        is_share = isinstance(self.shrinkage, Real) and 0 <= float(self.shrinkage) <= 1
        if not (is_share or self.shrinkage == "auto"):
            raise InputError(f'shrinkage must be "auto" or a number from 0 to 1, not {self.shrinkage!r:.40}.')
        if not (isinstance(self.effort, Real) and 0 < float(self.effort) <= 100):
            raise InputError(f"effort must be a number above 0 and at most 100, not {self.effort!r:.40}.")
        predicts = hasattr(self.estimator, "predict") or hasattr(self.estimator, "predict_proba")
        if not (predicts or self.estimator is None):
            raise InputError(
                f"estimator must be a classifier, not {self.estimator!r:.40}. Give a scenario as scenario=."
            )

    def _fit_linear(self, setup: Setup, behaviours: list[Changes]) -> None:
        crowds = [trained(setup.varied(each), self._seed) for each in behaviours]
        prior, people = _PEOPLE_PER_INPUT * len(setup.source.schema.features), crowds[0].people
        known = counting.effective_size(people.outcome_known, people.weight).item()
        shrinkage = prior / (prior + known) if self.shrinkage == "auto" else float(self.shrinkage)
        rule = ClassifierSearch(crowds, shrinkage, self.effort).best_linear_rule()
        weights, intercept, levels = in_own_units(rule, people)
        sign = self._sign
        self.coef_ = sign * np.array([[weights.get(name, 0.0) for name in self.columns_]])
        self.intercept_ = np.array([sign * intercept])
        self.levels_ = {
            name: [[value, sign * score] for value, score in each] for name, each in levels.items()
        }

    def _fit_threshold(self, setup: Setup, behaviours: list[Changes]) -> None:
        rule, seen = fitted_estimator(setup, self._seed, self.effort)
        self.estimator_, self._scoring = estimator_of(rule)
        self.threshold_ = 0.0
        # The threshold is tuned on the very score that people will be told of.
        published = setup.varied({**Published(self._margin).settings, "features": setup.parameters.features})
        crowds = [trained(published.varied(each), self._seed) for each in behaviours]
        shrinkage = 0.0 if self.shrinkage == "auto" else float(self.shrinkage)
        tuned: Any = ClassifierSearch(crowds, shrinkage, self.effort, seen).best_threshold()
        self.threshold_ = tuned.raised_by

    def _table(self, X: Any) -> pd.DataFrame:
        """`X` as the model reads it."""
        table, words = self._named(X), self.scenario_.get("missing_values")
        return table if words is None else load_table(table, words).frame

    def _named(self, X: Any) -> pd.DataFrame:
        """`X` under the names of `columns_`. A DataFrame may do without columns that are no inputs."""
        check_is_fitted(self)
        frame, named = as_frame(X), hasattr(self, "feature_names_in_")
        if named and set(self.scenario_["features"]) <= set(frame.columns) <= set(self.columns_):
            return frame
        checked = X if isinstance(X, pd.DataFrame) else frame.to_numpy()
        validate_data(self, checked, reset=False, skip_check_array=True)
        return frame.set_axis(self.columns_, axis="columns")

    @property
    def _sign(self) -> int:
        """Turns a score for the good class into one for ``classes_[1]``, and back."""
        return 1 if self.favorable_ == self.classes_[1] else -1

    def _margin(self, table: pd.DataFrame) -> Column:
        """The score past the boundary, which is never 0. It leaves knock-outs aside."""
        if hasattr(self, "estimator_"):
            score = estimated_scores(table, self.estimator_, self._scoring)
            margin, size = score - self.threshold_, np.abs(score) + abs(self.threshold_)
        else:
            weights = dict(zip(self.columns_, self.coef_[0], strict=True))
            inputs = linear_terms(table, self.scenario_["features"], weights, self.levels_)
            terms = np.column_stack([*inputs, np.full(len(table), self.intercept_[0])])
            margin, size = self._sign * terms.sum(axis=1), np.abs(terms).sum(axis=1)
        return np.where(margin >= -_ROUNDING * size, np.maximum(margin, np.finfo(float).tiny), margin)
