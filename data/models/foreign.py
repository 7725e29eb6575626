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


def foreign_file(content: bytes, name: str) -> WrappedModel | None:
    """The model in a file's `content`, if it is of one of these kinds."""
    content = content.removeprefix(codecs.BOM_UTF8)
    kind = next((kind for kind, (_, start) in _KINDS.items() if re.match(start, content)), None)
    return None if kind is None else _opened(kind, content, name)


def foreign_object(model: Any) -> WrappedModel | None:
    """The wrapper for one of these libraries' own objects. Their scikit-learn classifiers need none."""
    kinds, name = class_names(model), f"The {type(model).__name__}"
    if ("xgboost", "Booster") in kinds:
        with refusing_damage(name, "XGBoost model"):
            return _opened(XGBoostModel, bytes(model.save_raw("ubj")), name)
    if ("lightgbm", "Booster") in kinds:
        return _opened(LightGBMModel, model.model_to_string().encode(), name)
    if ("catboost", "CatBoost") in kinds and ("catboost", "CatBoostClassifier") not in kinds:
        with refusing_damage(name, "CatBoost model"):
            return _opened(CatBoostModel, cbm_of(model), name)
    if ("onnx", "ModelProto") in kinds or ("onnx_ml_pb2", "ModelProto") in kinds:
        return _opened(OnnxModel, model.SerializeToString(), name)
    if ("onnxruntime", "InferenceSession") in kinds:
        return _opened(OnnxModel, model._model_bytes or read_bytes(model._model_path, MAX_MODEL_BYTES), name)
    if type(model).__module__.startswith("statsmodels."):
        return _opened(LogitModel, coefficients_of(model), name)
    return None


def _opened(kind: Reader, content: bytes, name: str) -> WrappedModel:
    with refusing_damage(name, _KINDS[kind][0]):
        return _wrapper(kind, content)


@lru_cache(maxsize=8)
def _wrapper(kind: Reader, content: bytes) -> WrappedModel:
    """Fits are cached by the model's identity. Going by content, one that was trained further is new."""
    return kind(content)
