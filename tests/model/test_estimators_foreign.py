"""Other libraries' models, against each library's own predictions."""

import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from estimator_cases import loans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gameable
from gameable.core.rules.black_box.encoders import encoded_inputs
from gameable.core.rules.black_box.reading import read_layout
from gameable.data.models import foreign as foreign_models
from gameable.data.models.files import as_classifier, load_model, model_file_name, save_model

TAIWAN = Path(__file__).parents[3] / "shared" / "data" / "taiwan_default.csv.gz"
TYPED = {"town": "category", "branch": "category"}
NUMERIC = ["monthly income", "debt", "cards"]


@cache
def applicants(missing=0.0):
    """Inputs with a text category and a coded one, and 1 for those who defaulted."""
    table, repaid = loans(count=200, missing=missing)
    branch = np.where(repaid == 1, 30, 10) + np.arange(200) % 3 * 10
    return table.drop(columns="age").assign(branch=branch), 1 - repaid


def run(table, default, learner, **settings):
    data = table.assign(default=default)
    return gameable.run(data=data, **{"label": "default", "favorable": 0, "learner": learner, **settings})


def probabilities(model, table, rows=slice(None)):
    return model.predict_proba(read_layout(model, table, table, ()).inputs_from(table[rows]))


def xgboost_booster(table, default, rounds=5, **settings):
    xgboost = pytest.importorskip("xgboost")

    def matrix(rows):
        typed = rows.astype({name: kind for name, kind in TYPED.items() if name in rows})
        return xgboost.DMatrix(typed, default, enable_categorical=True)

    booster = xgboost.train(
        {"objective": "binary:logistic", "max_depth": 3, **settings}, matrix(table), rounds
    )
    return booster, lambda rows: booster.predict(matrix(rows))


def lightgbm_booster(table, default, types=TYPED, **settings):
    lightgbm = pytest.importorskip("lightgbm")
    types = {name: kind for name, kind in types.items() if name in table}
    settings = {"objective": "binary", "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1, **settings}
    booster = lightgbm.train(settings, lightgbm.Dataset(table.astype(types), default), 8)
    return booster, lambda rows: booster.predict(rows.astype(types))


def logit(table, default, terms='np.log(Q("monthly income")) + town * debt + I(cards ** 2) + branch'):
    formulas = pytest.importorskip("statsmodels.formula.api")
    result = formulas.logit(f"default ~ {terms}", table.assign(default=default)).fit(disp=0)
    return result, result.predict


def array_logit(table, default):
    api = pytest.importorskip("statsmodels.api")
    numeric = list(table.select_dtypes("number"))
    result = api.Logit(default, api.add_constant(table[numeric])).fit(disp=0)
    return result, lambda rows: result.predict(api.add_constant(rows[numeric]))


def onnx_session(table, default, zipmap=True):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")

    def tidy(rows):
        return rows.astype(dict.fromkeys(NUMERIC, np.float32)).rename(columns=lambda n: n.replace(" ", "_"))

    encoder = make_column_transformer((OneHotEncoder(), list(TYPED)), remainder=StandardScaler())
    model = make_pipeline(encoder, LogisticRegression()).fit(tidy(table), default)
    proto = skl2onnx.to_onnx(model, tidy(table)[:1], options={"zipmap": zipmap})
    return runtime.InferenceSession(proto.SerializeToString()), lambda rows: model.predict_proba(tidy(rows))[
        :, 1
    ]


def onnx_tensor(table, default):
    skl2onnx = pytest.importorskip("skl2onnx")
    numeric = list(table.select_dtypes("number"))
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(table[numeric].to_numpy(), default)
    proto = skl2onnx.to_onnx(model, np.zeros((1, len(numeric)), np.float32), options={"zipmap": False})
    return proto, lambda rows: model.predict_proba(rows[numeric].to_numpy())[:, 1]


KINDS = [
    (xgboost_booster, 0.1, ("town", "branch")),
    (lightgbm_booster, 0.1, ("town", "branch")),
    (logit, 0.0, ("town",)),
    (array_logit, 0.0, ()),
    (onnx_session, 0.0, ("town", "branch")),
    (onnx_tensor, 0.0, ()),
]
MOVING = {"monthly income": "fake", "town": "none", "debt": "fake", "cards": "none", "branch": "none"}


@pytest.mark.parametrize(("make", "missing", "categories"), KINDS)
def test_the_model_itself_decides_and_is_stored(make, missing, categories, tmp_path):
    table, default = applicants(missing)
    model, risk = make(table, default)
    features = {name: how for name, how in MOVING.items() if categories or name != "town"}
    result = run(table, default, model, features=features, out=tmp_path / "out")
    reported = table.assign(**{name: result.people[f"reported_{name}"] for name in NUMERIC})
    np.testing.assert_array_equal(result.people.accepted_before, risk(table) <= 0.5)
    clear = np.abs(risk(reported) - 0.5) > 1e-5
    np.testing.assert_array_equal(result.people.accepted[clear], (risk(reported) <= 0.5)[clear])
    assert result.metrics.gamed.item() > 0
    pd.testing.assert_frame_equal(gameable.run(tmp_path / "out").metrics, result.metrics)

    wrapper = as_classifier(model)
    assert as_classifier(model) is wrapper
    assert encoded_inputs(wrapper) == categories
    assert (tmp_path / "out" / model_file_name(wrapper)).exists()
    # Few rows, so that some categories are absent.
    few = probabilities(pickle.loads(pickle.dumps(wrapper)), table[list(features)], slice(2))
    np.testing.assert_allclose(few[:, 1], risk(table)[:2], atol=1e-6)


@pytest.mark.skipif(not TAIWAN.exists(), reason="the Taiwan data is not here")
@pytest.mark.parametrize("make", [xgboost_booster, lightgbm_booster, array_logit, onnx_tensor])
def test_first_decisions_on_real_data(make):
    table = pd.read_csv(TAIWAN, nrows=1500)
    inputs, default = table[["LIMIT_BAL", "AGE", "PAY_0", "BILL_AMT1"]], table.iloc[:, -1]
    model, risk = make(inputs, default)
    result = run(inputs, default, model, n_people=1500, features=dict.fromkeys(inputs, "none"))
    np.testing.assert_array_equal(result.people.accepted_before, risk(inputs) <= 0.5)


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_an_xgboost_classifiers_file_stops_early_as_it_does(name, tmp_path):
    xgboost = pytest.importorskip("xgboost")
    table, default = applicants(0.1)
    table = table.assign(town=table.town.replace({"North": "Nörth", "South": "São Tomé"})).astype(TYPED)
    model = xgboost.XGBClassifier(n_estimators=30, early_stopping_rounds=5, enable_categorical=True)
    model.fit(table[:100], default[:100], eval_set=[(table[100:], default[100:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model(tmp_path / name)
    found = probabilities(load_model(tmp_path / name), table.astype({"town": object}))
    np.testing.assert_allclose(found, model.predict_proba(table), atol=1e-6)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_fitted_classifiers_get_their_codes_as_categories(library, tmp_path):
    module = pytest.importorskip(library)
    table, default = applicants(0.1)
    table = table.drop(columns="town")
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=4, enable_categorical=True)
    else:
        model = module.LGBMClassifier(n_estimators=8, verbose=-1, min_data_per_group=5, cat_smooth=1)
    typed = table.astype({"branch": "category"})
    features = {**dict.fromkeys(table, "none"), "debt": "fake"}
    result = run(table, default, model.fit(typed, default), features=features, out=tmp_path)
    np.testing.assert_array_equal(result.people.accepted_before, model.predict(typed) == 0)
    pd.testing.assert_frame_equal(gameable.run(tmp_path).metrics, result.metrics)


@pytest.mark.parametrize(
    ("good", "bad"), [("good", "bad"), ("paid", "unpaid"), (1, 2), (0, 1), (True, False)]
)
def test_an_unfitted_xgboost_classifier_takes_any_labels(good, bad):
    xgboost = pytest.importorskip("xgboost")
    table, default = applicants(0.1)
    model = xgboost.XGBClassifier(n_estimators=4)
    features = dict.fromkeys(table, "none")
    result = run(table, np.where(default, bad, good), model, favorable=good, features=features)
    own = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, random_state=0)
    typed = table.astype({"town": "category"})
    np.testing.assert_array_equal(result.people.accepted_before, own.fit(typed, default).predict(typed) == 0)


def test_lightgbm_with_an_ordered_category_and_windows_lines(tmp_path):
    table, default = applicants(0.1)
    types = {"town": pd.CategoricalDtype(["West", "North", "South"], ordered=True), "branch": "category"}
    booster, risk = lightgbm_booster(table, default, types)
    (tmp_path / "m.txt").write_bytes(booster.model_to_string().replace("\n", "\r\n").encode())
    found = probabilities(load_model(tmp_path / "m.txt"), table)
    np.testing.assert_allclose(found[:, 1], risk(table))


def test_a_booster_that_is_trained_further_is_a_new_model():
    table, default = applicants()
    booster, _ = xgboost_booster(table[NUMERIC], default)
    before = as_classifier(booster)
    booster.update(sys.modules["xgboost"].DMatrix(table[NUMERIC], default), 5)
    assert (as_classifier(booster).predict_proba(table) != before.predict_proba(table)).any()


@pytest.mark.parametrize(
    "terms", ["0 + town + debt", "C(town, Sum) * many + debt", "town:size + np.sqrt(debt) + I(-debt / 3)"]
)
@pytest.mark.parametrize("link", ["Logit", "Probit"])
def test_binomial_glms_and_contrasts(terms, link):
    api = pytest.importorskip("statsmodels.api")
    table, default = applicants()
    table = table.assign(size=np.array(["s", "m", "l", "xl"])[np.arange(200) % 4], many=table.cards > 2)
    family = api.families.Binomial(getattr(api.families.links, link)())
    formula = f"default ~ {terms}"
    result = api.GLM.from_formula(formula, table.assign(default=default), family=family).fit()
    np.testing.assert_allclose(as_classifier(result).predict_proba(table)[:, 1], result.predict(table))


def test_a_logit_on_bare_arrays_takes_columns_in_order():
    api = pytest.importorskip("statsmodels.api")
    table, default = applicants()
    design = api.add_constant(table[NUMERIC].to_numpy(), prepend=False)
    result = api.Logit(default.to_numpy(), design).fit(disp=0)
    accepted = run(table[NUMERIC], default, result).people.accepted_before
    np.testing.assert_array_equal(accepted, result.predict(design) <= 0.5)


def test_the_good_class_is_asked_for_unless_evident():
    table, default = applicants()
    model, risk = array_logit(table, default)
    words, chance = np.where(default, "bad", "good"), np.arange(200) % 2
    for labels, good, advised in (
        (words, "good", 0),
        (words, "bad", 1),
        (1 - default, 1, 0),
        (chance, 0, "VALUE"),
        (chance, 1, "VALUE"),
    ):
        with pytest.raises(gameable.InputError, match=f"--set favorable_class={advised}"):
            run(table, labels, model, favorable=good)
    result = run(table, words, model, favorable="good", favorable_class=0)
    np.testing.assert_array_equal(result.people.accepted_before, risk(table) <= 0.5)


@pytest.mark.parametrize("make", [xgboost_booster, lightgbm_booster, logit, onnx_session])
def test_a_column_that_the_table_lacks_is_named(make):
    table, default = applicants()
    with pytest.raises(gameable.InputError, match=r"needs columns.*'debt'"):
        run(table.drop(columns="debt"), default, make(table, default)[0])


@pytest.mark.parametrize(
    ("make", "package"),
    [(xgboost_booster, "xgboost"), (lightgbm_booster, "lightgbm"), (onnx_tensor, "onnxruntime")],
)
def test_cut_files_and_absent_libraries(make, package, tmp_path, monkeypatch):
    assert save_model(as_classifier(make(*applicants())[0]), tmp_path / "whole")
    content = (tmp_path / "whole").read_bytes()
    (tmp_path / "cut").write_bytes(content[: len(content) // 3])
    with pytest.raises(gameable.InputError, match="damaged"):
        load_model(tmp_path / "cut")
    foreign_models._wrapper.cache_clear()
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(gameable.InputError, match=f"pip install .*{package}"):
        load_model(tmp_path / "whole")


def test_models_that_cannot_be_read_say_why(tmp_path):
    table, default = applicants()
    for model, why in [
        (xgboost_booster(table, default, objective="reg:squarederror")[0], "objective reg:squarederror"),
        (lightgbm_booster(table, default, objective="regression")[0], "objective regression"),
        (logit(table, default, "bs(debt, df=3)")[0], r"bs\(debt"),
        (logit(table, default)[0].model, "not fitted"),
    ]:
        with pytest.raises(gameable.InputError, match=why):
            as_classifier(model)
    with pytest.raises(gameable.InputError, match="'town' is blank"):
        run(table.assign(town=table.town.mask(table.index == 3)), default, logit(table, default)[0])
    stored = as_classifier(logit(table, default)[0]).content
    (tmp_path / "m.json").write_bytes(stored.replace(b'"log(', b'"print('))
    with pytest.raises(gameable.InputError, match="not plain arithmetic"):
        load_model(tmp_path / "m.json")


def test_onnx_with_outside_parts_is_refused():
    proto, _ = onnx_tensor(*applicants())
    weights = proto.graph.initializer.add(name="weights")
    weights.data_location = weights.EXTERNAL
    with pytest.raises(gameable.InputError, match="other files"):
        as_classifier(proto)
    proto.graph.node[0].domain = "com.example"
    with pytest.raises(gameable.InputError, match="custom operator"):
        as_classifier(proto)


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_names_its_classes(zipmap):
    table, default = applicants()
    words = np.where(default, "bad", "good")
    session, chance_of_good = onnx_session(table, words, zipmap)
    accepted = run(table, words, session, favorable="good").people.accepted_before
    np.testing.assert_array_equal(accepted, chance_of_good(table) > 0.5)
