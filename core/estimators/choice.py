"""Settling which fitted model judges a round: the user's own as it is, or a copy fitted to the people."""

from typing import Any

import numpy as np

from gameable.core.errors import InputError
from gameable.core.estimators.classifier import Cases, Classifier, scoring_method
from gameable.core.estimators.fitting import built_in, fitted_copy, fitted_to_frame, is_fitted
from gameable.core.estimators.good_class import check_not_reversed, classes_of, evident_class, named_class
from gameable.core.estimators.inputs import Layout, working_layout
from gameable.core.learners import Training
from gameable.core.parameters import Parameters

_SAMPLE = 2000


def classifier_for(estimator: Any, training: Training, parameters: Parameters) -> Classifier | None:
    """None where a fit is due but everyone has the same outcome."""
    people, source = training.people, training.people.source
    cases = Cases.of(people, people.reported)
    if isinstance(estimator, str):
        return None if training.one_class else _built_in(estimator, cases, training, parameters)
    if not is_fitted(estimator, cases.take(slice(2)).frame(source)):
        return None if training.one_class else _newly_fitted(estimator, cases, training, parameters)
    if parameters.retrains and not hasattr(estimator, "fit"):
        raise InputError(
            f"The model ({type(estimator).__name__}) has no fit method, so it cannot be retrained. "
            "Remove retrain_every."
        )
    given = _as_given(estimator, cases, training, parameters)
    if training.previous is None:
        return given
    if training.one_class:
        return None
    labels = np.where(training.qualified, given.classes[given.good], given.classes[1 - given.good])
    refitted = fitted_copy(estimator, given.layout.of(cases.frame(source)), labels)
    return _judge(refitted, given.layout, given.classes[given.good], training, parameters)


def _built_in(name: str, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    source = training.people.source
    frame = cases.frame(source)
    inputs = tuple(frame.columns)
    layout = Layout(inputs, tuple(str(each) for each in inputs))
    model = fitted_copy(built_in(name, list(inputs), source.schema), layout.of(frame), training.qualified)
    return _judge(model, layout, True, training, parameters)


def _newly_fitted(estimator: Any, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    """Fitted on the table's own labels, which are what a setting such as `class_weight` refers to."""
    source = training.people.source
    bad, good = _outcomes(training)
    if parameters.favorable_class is not None and named_class([bad, good], parameters.favorable_class) == 0:
        raise InputError(
            f"The model is fitted here, on labels in which {good!r} is good. Remove favorable_class."
        )
    labels = np.where(training.qualified, good, bad)
    model = fitted_to_frame(estimator, cases.frame(source), labels, source.schema)
    return _judge(model, _layout(model, cases, training), good, training, parameters)


def _as_given(estimator: Any, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    layout, classes = _layout(estimator, cases, training), classes_of(estimator)
    if parameters.favorable_class is not None:
        return _judge(estimator, layout, parameters.favorable_class, training, parameters)
    good = classes[evident_class(classes, _outcomes(training))]
    classifier = _judge(estimator, layout, good, training, parameters)
    if training.previous is None:
        some = slice(None, None, len(cases.values) // _SAMPLE + 1)
        check_not_reversed(classifier.score(cases.take(some)), training.qualified[some], good)
    return classifier


def _judge(model: Any, layout: Layout, good: Any, training: Training, parameters: Parameters) -> Classifier:
    classes = classes_of(model)
    source = training.people.source
    return Classifier(model, source, layout, classes, named_class(classes, good), parameters.cutoff)


def _layout(model: Any, cases: Cases, training: Training) -> Layout:
    source = training.people.source
    sample = cases.sample(_SAMPLE).frame(source)
    return working_layout(model, scoring_method(model), sample, source.schema.categories)


def _outcomes(training: Training) -> tuple[Any, Any]:
    """The bad and the good label. Only tables name them."""
    return getattr(training.people.source, "outcomes", (0, 1))
