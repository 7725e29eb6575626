"""Loading and saving fitted models without running code from the file, unless the user asks for that."""

import contextlib
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.core.errors import InputError
from gameable.core.rules.black_box.adapter import SAVED_WITH, other_version
from gameable.core.rules.black_box.boosters import class_names
from gameable.core.rules.card.scorecard import Scorecard
from gameable.data.files import read_bytes
from gameable.data.folders import write_atomically
from gameable.data.models.boosters import CatBoostModel, cbm_of
from gameable.data.models.cards.reading import (
    as_scorecard,
    is_points_table,
    read_points_table,
    write_points_table,
)
from gameable.data.models.distributions import as_plain_distribution
from gameable.data.models.foreign import MAX_MODEL_BYTES, foreign_file, foreign_object
from gameable.data.models.wrapped import WrappedModel
from gameable.data.tables.formats.binary import ZIP_MARKS, open_zip, read_member, refusing_damage

# Types beyond skops' own list that hold only data, and so are loaded without trust.
_SCORES = {
    "_classification": "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score "
    "log_loss matthews_corrcoef precision_score recall_score",
    "_ranking": "average_precision_score roc_auc_score",
    "_scorer": "_Scorer _CurveScorer _PassthroughScorer _MultimetricScorer",
    "_dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64 ChebyshevDistance64",
}
_NAMES_BY_MODULE = {
    "builtins": "object dict range",
    "collections": "OrderedDict defaultdict",
    # skops checks the function inside a partial like any other.
    "functools": "partial",
    "numpy": "dtype number integer floating",
    "scipy.interpolate._bsplines": "BSpline _BSpline",
    "pandas.api.typing": "NAType",
    "pandas._libs.missing": "NAType",
    "gameable.batch.classifier.classifier": "StrategicClassifier",
    "gameable.data.models.distributions": "Distribution",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRFClassifier",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy._external.array_api_compat.numpy._aliases": "asarray",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector _RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum WhiteKernel",
    "sklearn.model_selection._split": "KFold StratifiedKFold RepeatedKFold RepeatedStratifiedKFold "
    "ShuffleSplit StratifiedShuffleSplit GroupKFold StratifiedGroupKFold TimeSeriesSplit",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    **{f"sklearn.metrics.{module}": names for module, names in _SCORES.items()},
}
_VETTED = frozenset(
    f"{module}.{name}" for module, names in _NAMES_BY_MODULE.items() for name in names.split()
)

# Pickle protocols 2 to 5, then 0 and 1, then the compressors that joblib uses.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05]|c[\w.]+\r?\n\w+\r?\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\0\0|\x04\"M\x18"
)
_OPT_IN = (
    "If you trust whoever made it, give it with --model and --trust-pickle, or load it yourself in Python"
)


def load_model(path: str | Path, *, trust_pickle: bool = False) -> Any:
    """The model in a file, told by its content. A pickle or joblib file needs `trust_pickle`."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    if content.startswith(ZIP_MARKS) and b"schema.json" in content:
        model = _load_skops(content, str(path), trust_all=trust_pickle)
    elif (foreign := foreign_file(content, str(path))) is not None:
        model = foreign
    elif Path(path).suffix.lower() in (".csv", ".xlsx") or is_points_table(path):
        model = read_points_table(path)
    elif content.startswith(ZIP_MARKS):
        model = _load_skops(content, str(path), trust_all=False)  # which words the fault
    elif trust_pickle:
        model = _load_pickle(content, str(path))
    elif _PICKLE.match(content):
        raise InputError(
            f"{path} is a pickle or joblib file, and loading one can run any code. {_OPT_IN}. "
            "Or save the model with skops.io.dump."
        )
    else:
        raise InputError(
            f"{path} is not a skops model file, an XGBoost (JSON or UBJSON), LightGBM, CatBoost (.cbm) or "
            "ONNX model, or a points table. Save the model with skops.io.dump or its own save_model; "
            "a pickle or joblib file needs --trust-pickle."
        )
    if not isinstance(model, pd.DataFrame):  # a pickled table is more likely a slip than a points table
        model = as_classifier(model)
    if not is_model(model):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model. Save the classifier itself.")
    return model


def as_classifier(model: Any) -> Any:
    """The card or wrapper for a points table or another library's object; anything else as it is."""
    if (card := as_scorecard(model)) is not None:
        return card if card is model else _first_equal(card)
    return foreign_object(model) or model


@lru_cache(maxsize=8)
def _first_equal(card: Scorecard) -> Scorecard:
    """Fits are cached by the model's identity."""
    return card


def model_file_name(model: object) -> str:
    """What `save_model` calls this model's file in a result folder."""
    if isinstance(model, Scorecard):
        return "points.csv"
    if isinstance(model, WrappedModel):
        return model.file_name
    return CatBoostModel.file_name if _is_fitted_catboost(model) else "model.skops"


def save_model(model: Any, path: str | Path) -> bool:
    """Write the model's file if `load_model` can load it back without trust, and say whether it did."""
    if isinstance(model, Scorecard):
        write_points_table(model, path)
        return True
    if isinstance(model, WrappedModel):
        content: bytes | None = model.content
    else:
        content = cbm_of(model) if _is_fitted_catboost(model) else _safe_skops(model)
    if content is not None:
        write_atomically(path, content)
    return content is not None


def _is_fitted_catboost(model: Any) -> bool:
    return ("catboost", "CatBoost") in class_names(model) and model.is_fitted()


def _safe_skops(model: Any) -> bytes | None:
    import skops.io

    try:
        content = skops.io.dumps(model)
        loaded = _load_skops(content, "The model", trust_all=False)
    except Exception:  # A user's estimator may hold anything, and skops has no one error for that.
        return None
    return content if len(content) <= MAX_MODEL_BYTES and is_model(loaded) else None


def is_model(model: object) -> bool:
    methods = ("predict_proba", "decision_function", "predict")
    return isinstance(model, Scorecard) or any(hasattr(model, method) for method in methods)


def _load_skops(content: bytes, name: str, *, trust_all: bool) -> Any:
    import sklearn
    import skops.io

    with refusing_damage(name, "skops file"):
        with open_zip(content, name) as archive:
            if "schema.json" not in archive.namelist():
                raise InputError(f"{name} is not a skops model file. Save the model with skops.io.dump.")
            schema = read_member(archive, "schema.json")
            if b'"NAType"' in schema or b'_frozen"' in schema:
                content = _mended(archive, schema)

        def load() -> Any:
            types = skops.io.get_untrusted_types(data=content)
            if not trust_all and (refused := [each for each in types if each not in _VETTED]):
                raise InputError(
                    f"{name} holds types that could run code when loaded: {', '.join(refused[:10])}. "
                    f"{_OPT_IN}."
                )
            return skops.io.loads(content, trusted=types)

        stated = re.findall(rb'"_sklearn_version": *\{[^{}]*?"content": *"\\"([\w.+]+)', schema)
        others = [each.decode() for each in stated if each.decode() != sklearn.__version__]
        return _minding_versions(load, name, others)


def _load_pickle(content: bytes, name: str) -> Any:
    import joblib

    with refusing_damage(name, "pickle or joblib file"):
        return _minding_versions(lambda: joblib.load(io.BytesIO(content)), name, [])


def _minding_versions(load: Callable[[], Any], name: str, others: list[str]) -> Any:
    """What `load` gives. `others` are the other versions of scikit-learn that the file is known to be of."""
    from sklearn.exceptions import InconsistentVersionWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InconsistentVersionWarning)
        try:
            model, failed = load(), None
        except Exception as error:  # an old or new class may lack anything
            model, failed = None, error
    for each in caught:
        if isinstance(each.message, InconsistentVersionWarning):
            others.append(each.message.original_sklearn_version)
        else:
            warnings.warn(each.message, stacklevel=2)
    if isinstance(failed, ModuleNotFoundError) and not (others and str(failed.name).startswith("sklearn")):
        raise InputError(f"{name} needs the package {failed.name!r}. Install it.") from failed
    if failed is not None and others:
        cause = failed if isinstance(failed, InputError) else f"{name} cannot be loaded here."
        raise InputError(f"{cause} {other_version(others[0])}") from failed
    if failed is not None:
        raise failed
    if others:  # it may load, and fail only when it is asked
        warnings.warn(f"{name} may decide differently here. {other_version(others[0])}", stacklevel=2)
        with contextlib.suppress(AttributeError):
            setattr(model, SAVED_WITH, others[0])
    return model


def _mended(archive: zipfile.ZipFile, schema: bytes) -> bytes:
    """The skops file without the state of `pd.NA`, which refuses to take it back, or of a distribution."""

    def bare(node: dict[str, Any]) -> dict[str, Any]:
        return {**node, "content": None} if node.get("__class__") == "NAType" else as_plain_distribution(node)

    mended = io.BytesIO()
    with zipfile.ZipFile(mended, "w") as copy:
        copy.writestr("schema.json", json.dumps(json.loads(schema, object_hook=bare)))
        for member in set(archive.namelist()) - {"schema.json"}:
            copy.writestr(member, read_member(archive, member))
    return mended.getvalue()
