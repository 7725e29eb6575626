"""The types that a model file may hold beyond those that skops trusts by itself.

Each is named in full. Trusting a whole package would admit functions such as `numpy.load`, which a
FunctionTransformer would then call.
"""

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


def is_vetted(type_name: str) -> bool:
    return type_name in _VETTED
