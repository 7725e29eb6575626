import io
import pickle
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer

import gameable
from gameable.core.errors import InputError
from gameable.data.models.files import as_classifier, load_model, model_file_name, save_model

PEOPLE = pd.DataFrame({"income": np.arange(60.0), "city": ["a", "b", "c"] * 20})
REPAID = np.arange(60) % 7 < PEOPLE["income"] / 10


def fitted(classifier):
    columns = make_column_transformer(
        (OneHotEncoder(), ["city"]), (SimpleImputer(), make_column_selector(dtype_include=np.number))
    )
    return make_pipeline(columns, classifier).fit(PEOPLE, REPAID)


def doubled(values):
    return 2 * values


class TouchesWhenLoaded:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def assert_round_trip(model, path):
    assert save_model(model, path)
    np.testing.assert_array_equal(load_model(path).predict_proba(PEOPLE), model.predict_proba(PEOPLE))


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        RandomForestClassifier(2, random_state=0),
        GradientBoostingClassifier(n_estimators=2),
        KNeighborsClassifier(),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        GridSearchCV(LogisticRegression(), {"tol": [0.1]}, cv=KFold(2), scoring="roc_auc"),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_pipelines_load_without_trust(classifier, tmp_path):
    assert_round_trip(fitted(classifier), tmp_path / "model.skops")


def test_histogram_boosting_with_categories(tmp_path):
    model = HistGradientBoostingClassifier(max_iter=2, categorical_features=["city"]).fit(PEOPLE, REPAID)
    assert_round_trip(model, tmp_path / "model.skops")


def test_lightgbm(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    model = fitted(lightgbm.LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1))
    assert_round_trip(model, tmp_path / "model.skops")


@pytest.mark.parametrize(("function", "name"), [(doubled, "doubled"), (np.load, "numpy.load")])
def test_other_types_are_refused_by_name(function, name, tmp_path):
    model = make_pipeline(FunctionTransformer(function), LogisticRegression())
    assert not save_model(model, tmp_path / "model.skops")
    assert list(tmp_path.iterdir()) == []
    skops.io.dump(model, tmp_path / "model.skops")
    with pytest.raises(InputError, match=f"{name}.*--trust-pickle"):
        load_model(tmp_path / "model.skops")
    assert load_model(tmp_path / "model.skops", trust_pickle=True)[0].func is function


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_joblib_needs_trust_whatever_its_extension(compress, tmp_path):
    joblib.dump(LogisticRegression(tol=0.5), tmp_path / "model.skops", compress=compress)
    with pytest.raises(InputError, match=r"is a pickle or joblib file.*--trust-pickle"):
        load_model(tmp_path / "model.skops")
    assert load_model(tmp_path / "model.skops", trust_pickle=True).tol == 0.5


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_an_untrusted_pickle_is_never_run(protocol, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(TouchesWhenLoaded(tmp_path / "ran"), protocol))
    with pytest.raises(InputError, match="--trust-pickle"):
        load_model(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize("content", [b"", b"a,b\n", b"PK\x03\x04", skops.io.dumps([1])], ids=range(4))
def test_files_that_hold_no_model(content, trust, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged|not a skops|not a model"):
        load_model(tmp_path / "model", trust_pickle=trust)


@pytest.mark.parametrize(
    "classifier",
    [
        make_pipeline(SplineTransformer(), LogisticRegression()),
        make_pipeline(SimpleImputer(missing_values=pd.NA), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"max_iter": range(100, 102)}, cv=2),
    ],
    ids=["spline", "NA", "range"],
)
def test_ordinary_settings_load_without_trust(classifier, tmp_path):
    assert_round_trip(fitted(classifier), tmp_path / "model.skops")


def saved_by_another_version(path, old="", new=""):
    """A skops file as scikit-learn 0.99 might have written it, with `new` for `old`."""
    model = LogisticRegression().fit(PEOPLE[["income"]], REPAID)
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(model))) as source, zipfile.ZipFile(path, "w") as copy:
        for member in source.namelist():
            content = source.read(member)
            if member == "schema.json":
                content = content.decode().replace(sklearn.__version__, "0.99.1").replace(old, new)
            copy.writestr(member, content)
    return path


BOTH_VERSIONS = rf"scikit-learn 0\.99\.1, and this is {sklearn.__version__}"


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize("change", [("._logistic", "._moved"), ('"LogisticRegression"', '"Renamed"')])
def test_a_model_that_another_version_cannot_load_names_both(change, trust, tmp_path):
    with pytest.raises(InputError, match=BOTH_VERSIONS) as caught:
        load_model(saved_by_another_version(tmp_path / "model.skops", *change), trust_pickle=trust)
    assert "damaged" not in str(caught.value)


def test_a_model_that_fails_only_when_asked_names_both_versions(tmp_path):
    path = saved_by_another_version(tmp_path / "model.skops", '"intercept_', '"offset_')
    with pytest.warns(UserWarning, match=BOTH_VERSIONS), pytest.raises(InputError, match=BOTH_VERSIONS):
        gameable.run(data=PEOPLE.assign(repaid=REPAID), label="repaid", favorable=True, learner=path)


def test_a_points_table_is_one_model_as_a_frame_a_sheet_or_a_stored_file(tmp_path):
    points = pd.DataFrame({"feature": "city", "bin": ["a", "b"], "points": [1, 5]})
    card = as_classifier(points)
    assert as_classifier(points.copy()) is card
    points.to_excel(tmp_path / "card.xlsx", index=False)
    assert save_model(card, tmp_path / model_file_name(card))
    assert load_model(tmp_path / "points.csv") == load_model(tmp_path / "card.xlsx") == card


def test_a_zipped_scenario_is_not_called_a_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "scenario.zip", "w") as archive:
        archive.writestr("scenario/scenario.toml", "seed = 1")
    with pytest.raises(InputError, match=r"Unzip it.*scenario/scenario\.toml"):
        gameable.run(tmp_path / "scenario.zip")
