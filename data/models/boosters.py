"""The own model files of XGBoost, LightGBM and CatBoost, which those libraries score."""

import json
import re
from typing import Any

from scipy.special import expit

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.rules.black_box.adapter import input_count, input_names
from gameable.core.rules.black_box.layout import coded
from gameable.data.models.wrapped import Inputs, WrappedModel, library


class _CodedModel(WrappedModel):
    """A `booster` that is given the codes of categories, which is quicker than letting it find them."""

    booster: Any

    def inputs(self, table: Inputs) -> Matrix:
        return coded(self._in_order(table))

    def library_scores(self, table: Inputs) -> Column:
        """The second class's probability, for numbers or a DataFrame."""
        raise NotImplementedError

    def _probability(self, table: Inputs) -> Column:
        return self.library_scores(self.inputs(table))


class XGBoostModel(_CodedModel):
    """From JSON or UBJSON."""

    def __init__(self, content: bytes) -> None:
        xgboost = library("xgboost", "an XGBoost model")
        # XGBoost reads on past the end of a file that is cut short, until memory runs out.
        if re.match(rb'\{\s*"', content):
            json.loads(content)
            self.file_name = "model.json"
        elif re.search(rb"(?s)\x07version\[.{10,45}\}\Z", content[-60:]):
            self.file_name = "model.ubj"
        else:
            raise ValueError("it is cut short")
        self.booster = booster = xgboost.Booster(model_file=bytearray(content))
        super().__init__(content, booster.num_features(), booster.feature_names)
        learner = json.loads(booster.save_config())["learner"]
        self._objective, shape = learner["objective"]["name"], learner["learner_model_param"]
        outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
        expected = {"binary:logistic": 1, "reg:logistic": 1, "binary:logitraw": 1, "multi:softprob": 2}
        if expected.get(self._objective) != outputs:
            raise _no_classifier("XGBoost", self._objective, "binary:logistic")
        self._linear = learner["gradient_booster"]["name"] == "gblinear"
        # After early stopping an XGBClassifier predicts with its best trees, and a Booster with all.
        best = booster.attr("best_iteration") if booster.attr("scikit_learn") else None
        self.best_iteration = None if best is None else int(best)

    def library_scores(self, table: Inputs) -> Column:
        if self._linear:
            matrix = library("xgboost", "an XGBoost model").DMatrix(table)
            answers = self.booster.predict(matrix, validate_features=False)
        else:
            rounds = 0, 0 if self.best_iteration is None else self.best_iteration + 1
            answers = self.booster.inplace_predict(table, iteration_range=rounds, validate_features=False)
        answers = answers.reshape(len(table), -1)[:, -1]
        return expit(answers.astype(float)) if self._objective == "binary:logitraw" else answers


class LightGBMModel(_CodedModel):
    """From the text that `Booster.save_model` writes."""

    file_name = "model.txt"

    def __init__(self, content: bytes) -> None:
        lightgbm = library("lightgbm", "a LightGBM model")
        # LightGBM finds its trees by their stated sizes, and ends the process if they are not there.
        text = content.decode().replace("\r\n", "\n")
        if "\nend of trees" not in text:
            raise ValueError("it is cut short")
        text = re.sub(r"(?m)^tree_sizes=.*\n", "", text, count=1)
        self.booster = booster = lightgbm.Booster(model_str=text)
        super().__init__(content, booster.num_feature(), booster.feature_name())
        objective = found[1] if (found := re.search(r"(?m)^objective=(\S+)", text)) else "custom"
        expected = {"binary": 1, "cross_entropy": 1, "multiclass": 2}
        if expected.get(objective) != booster.num_model_per_iteration():
            raise _no_classifier("LightGBM", objective, "binary")

    def library_scores(self, table: Inputs) -> Column:
        return self.booster.predict(table).reshape(len(table), -1)[:, -1]


class CatBoostModel(WrappedModel):
    """From the `.cbm` file that `save_model` writes."""

    file_name = "model.cbm"

    def __init__(self, content: bytes) -> None:
        self.booster = booster = library("catboost", "a CatBoost model").CatBoostClassifier()
        booster.load_model(blob=content)
        # The tables of categories follow the trees, and CatBoost does not notice if their end is missing.
        if _bytes_after_trees(content) < _bytes_after_trees(cbm_of(booster)):
            raise ValueError("it is cut short")
        super().__init__(content, input_count(booster), input_names(booster))
        if len(booster.classes_) != 2:
            raise _no_classifier("CatBoost", booster.get_all_params()["loss_function"], "Logloss")
        self.classes_ = booster.classes_
        self.names_its_classes = self.classes_.tolist() != [0, 1]

    def predict(self, table: Inputs) -> Column:
        return self.booster.predict(table)

    def _probability(self, table: Inputs) -> Column:
        return self.booster.predict_proba(table)[:, 1]


def cbm_of(model: Any) -> bytes:
    """What a CatBoost model's `save_model` would write."""
    return bytes(model._serialize_model())


def _bytes_after_trees(content: bytes) -> int:
    return len(content) - int.from_bytes(content[4:8], "little")


def _no_classifier(kind: str, objective: str, wanted: str) -> InputError:
    return InputError(
        f"The {kind} model, with the objective {objective}, does not give the probability of one of two "
        f"classes. Fit it with the objective {wanted}."
    )
