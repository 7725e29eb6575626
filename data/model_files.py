"""Loading and saving fitted models without running code from the file, unless the user asks for that."""

import io
import re
from pathlib import Path
from typing import Any

from gameable.core.errors import InputError
from gameable.data.files import read_bytes
from gameable.data.folders import write_atomically
from gameable.data.formats.binary import ZIP_MARKS, open_zip, refusing_damage

# Types beyond skops' own list that hold only data, and so are loaded without trust.
_SCORES = {
    "_classification": "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score "
    "log_loss matthews_corrcoef precision_score recall_score",
    "_ranking": "average_precision_score roc_auc_score",
    "_scorer": "_Scorer _CurveScorer _PassthroughScorer _MultimetricScorer",
    "_dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64 ChebyshevDistance64",
}
_NAMES_BY_MODULE = {
    "builtins": "object dict",
    "collections": "OrderedDict defaultdict",
    # skops checks the function inside a partial like any other.
    "functools": "partial",
    "numpy": "dtype number integer floating",
    "scipy.interpolate._bsplines": "BSpline",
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


MAX_MODEL_BYTES = 2_000_000_000

# Pickle protocols 2 to 5, then 0 and 1, then the compressors that joblib uses.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05]|c[\w.]+\r?\n\w+\r?\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\0\0|\x04\"M\x18"
)
_OPT_IN = "If you trust whoever made it, give it with --model and --trust-pickle"


def load_model(path: str | Path, *, trust_pickle: bool = False) -> Any:
    """The model in a skops file or, only with `trust_pickle`, in a pickle or joblib file."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    if content.startswith(ZIP_MARKS):
        model = _load_skops(content, str(path), trust_all=trust_pickle)
    elif trust_pickle:
        import joblib

        with refusing_damage(str(path), "pickle or joblib file"):
            model = joblib.load(io.BytesIO(content))
    elif _PICKLE.match(content):
        raise InputError(
            f"{path} is a pickle or joblib file, and loading one can run any code. {_OPT_IN}. "
            "Or save the model with skops.io.dump."
        )
    else:
        raise InputError(
            f"{path} is not a skops model file. Save the model with skops.io.dump; "
            "a pickle or joblib file needs --trust-pickle."
        )
    if not _is_model(model):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model. Save the classifier itself.")
    return model


def model_file_name(model: Any) -> str:
    """What `save_model` calls this model's file in a result folder."""
    return "model.skops"


def save_model(estimator: Any, path: str | Path) -> bool:
    """Write a skops file if `load_model` can load it back without trust, and say whether it did."""
    import skops.io

    try:
        content = skops.io.dumps(estimator)
        model = _load_skops(content, str(path), trust_all=False)
    except Exception:  # A user's estimator may hold anything, and skops has no one error for that.
        return False
    if len(content) > MAX_MODEL_BYTES or not _is_model(model):
        return False
    write_atomically(path, content)
    return True


def _is_model(model: Any) -> bool:
    return any(hasattr(model, method) for method in ("predict_proba", "decision_function", "predict"))


def _load_skops(content: bytes, name: str, *, trust_all: bool) -> Any:
    import skops.io

    with refusing_damage(name, "skops file"):
        with open_zip(content, name) as archive:
            if "schema.json" not in archive.namelist():
                raise InputError(f"{name} is not a skops model file. Save the model with skops.io.dump.")
        types = skops.io.get_untrusted_types(data=content)
        refused = [each for each in types if each not in _VETTED]
        if refused and not trust_all:
            raise InputError(
                f"{name} holds types that could run code when loaded: {', '.join(refused[:10])}. {_OPT_IN}."
            )
        try:
            return skops.io.loads(content, trusted=types)
        except ModuleNotFoundError as error:
            raise InputError(f"{name} needs the package {error.name!r}. Install it.") from error
