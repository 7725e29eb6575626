"""Telling the files and objects of XGBoost, LightGBM, CatBoost, statsmodels and ONNX, and wrapping them."""

import codecs
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gameable.core.rules.black_box.boosters import class_names
from gameable.data.files import read_bytes
from gameable.data.models.boosters import CatBoostModel, LightGBMModel, XGBoostModel, cbm_of
from gameable.data.models.logit import MARK, LogitModel, coefficients_of
from gameable.data.models.onnx_graphs import OnnxModel
from gameable.data.models.wrapped import WrappedModel
from gameable.data.tables.formats.binary import refusing_damage

MAX_MODEL_BYTES = 2_000_000_000
Reader = Callable[[bytes], WrappedModel]
# How each kind of file begins. ONNX has no mark, but starts with its version, and then a known field.
_KINDS: dict[Reader, tuple[str, bytes]] = {
    LogitModel: ("file of coefficients", rb'\s*\{\s*"' + MARK.encode()),
    XGBoostModel: ("XGBoost model", rb'\{(\s*"|[LlIiU][\x00-\x07]{1,8})(learner|version)'),
    LightGBMModel: ("LightGBM model", rb"tree\r?\nversion="),
    CatBoostModel: ("CatBoost model", rb"CBM1"),
    OnnxModel: ("ONNX model", rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]"),
}
# For each library's own class, what its file would hold.
_OBJECTS: dict[tuple[str, str], tuple[Reader, Callable[[Any], bytes]]] = {
    ("xgboost", "Booster"): (XGBoostModel, lambda model: bytes(model.save_raw("ubj"))),
    ("lightgbm", "Booster"): (LightGBMModel, lambda model: model.model_to_string().encode()),
    ("catboost", "CatBoost"): (CatBoostModel, cbm_of),
    ("onnx", "ModelProto"): (OnnxModel, lambda model: model.SerializeToString()),
    ("onnx_ml_pb2", "ModelProto"): (OnnxModel, lambda model: model.SerializeToString()),
    ("onnxruntime", "InferenceSession"): (
        OnnxModel,
        lambda model: model._model_bytes or read_bytes(model._model_path, MAX_MODEL_BYTES),
    ),
}


def foreign_file(content: bytes, name: str) -> WrappedModel | None:
    """The model in a file's `content`, if it is of one of these kinds."""
    content = content.removeprefix(codecs.BOM_UTF8)
    for kind, (title, start) in _KINDS.items():
        if re.match(start, content):
            with refusing_damage(name, title):
                return _wrapper(kind, content)
    return None


def foreign_object(model: Any) -> WrappedModel | None:
    """The wrapper for one of these libraries' own objects. Their scikit-learn classifiers need none."""
    if ("catboost", "CatBoostClassifier") in class_names(model):
        return None
    if type(model).__module__.startswith("statsmodels."):
        return _wrapper(LogitModel, coefficients_of(model))
    for known in class_names(model) & _OBJECTS.keys():
        kind, content_of = _OBJECTS[known]
        with refusing_damage(f"The {type(model).__name__}", _KINDS[kind][0]):
            return _wrapper(kind, content_of(model))
    return None


@lru_cache(maxsize=8)
def _wrapper(kind: Reader, content: bytes) -> WrappedModel:
    """Fits are cached by the model's identity. Going by content, one that was trained further is new."""
    return kind(content)
