"""A model is read as its own library reads it, however the model and the table were saved."""

import json
import zipfile
from io import BytesIO

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
import xgboost
from scipy import stats
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import gameable
from gameable import InputError
from gameable.data.models.boosters import XGBoostModel
from gameable.data.models.files import load_model

ROWS = 160
SPELLINGS = [
    ["own", "rent", "other", "family"],
    ["Åre", "São Tomé", "Köln", "Oslo"],
    [60, 12, 36, 24],
    np.array([1, 2, 3, 5], dtype=np.int8),
    ["60", "12", "36", "24"],
    ["060", "012", "036", "024"],
]
FIXED = {"explanation": "none", "label": "repaid", "favorable": 1, "seed": 1}


def applicants(seed=0, first=SPELLINGS[0], second=SPELLINGS[2]):
    """Those with the first kind of `home` are never declined, so no batch of movers has that level."""
    rng = np.random.default_rng(seed)
    home, term = rng.integers(4, size=(2, ROWS))
    inputs = pd.DataFrame({"income": rng.normal(50, 12, ROWS).round(1), "home": np.array(first)[home]})
    inputs = inputs.assign(debt=rng.beta(4, 6, ROWS).round(3), term=np.array(second)[term])
    merit = (inputs.income - 50) / 6 - 6 * (inputs.debt - 0.4) + rng.logistic(size=ROWS) / 2
    return inputs, (merit + np.array([12, -2, 1, -2])[home] + np.array([1, -2, 2, -1])[term] > 0).astype(int)


INPUTS, REPAID = applicants()
NUMBERS = INPUTS[["income", "debt"]]
CATEGORIES = ["home", "term"]


def small_xgboost(**settings):
    return xgboost.XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1, enable_categorical=True, **settings)


def small_lightgbm(**settings):
    small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1, "learning_rate": 0.4}
    return lightgbm.LGBMClassifier(n_estimators=6, num_leaves=6, n_jobs=1, verbose=-1, **small, **settings)


def small_catboost(categories=CATEGORIES):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return catboost.CatBoostClassifier(10, 0.4, depth=3, cat_features=categories, **quiet)


def one_hot_logistic():
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, CATEGORIES), remainder=StandardScaler())
    return make_pipeline(columns, LogisticRegression())


def skops_file(model, path):
    skops.io.dump(model, path)


LIBRARIES = {
    "xgboost": (small_xgboost, "model.ubj", lambda model, path: model.save_model(path)),
    "lightgbm": (small_lightgbm, "model.txt", lambda model, path: model.booster_.save_model(path)),
    "catboost": (small_catboost, "model.cbm", lambda model, path: model.save_model(path)),
    "histogram": (
        lambda: HistGradientBoostingClassifier(max_iter=6, learning_rate=0.4),
        "m.skops",
        skops_file,
    ),
    "one-hot": (one_hot_logistic, "m.skops", skops_file),
}


def first_decisions(inputs, model, repaid=REPAID, **settings):
    result = gameable.run(data=inputs.assign(repaid=repaid), learner=model, **FIXED | settings)
    return result.people.accepted_before.to_numpy()


def saved(table, form, folder):
    if form == "frame":
        return table
    path = folder / f"table.{form}"
    table.to_csv(path, index=False) if form == "csv" else table.to_parquet(path)
    return path


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("library", LIBRARIES)
def test_first_and_final_decisions_are_the_librarys_own(library, seed, tmp_path):
    """The six seeds cross three forms of table with object and file. The rest is drawn."""
    rng = np.random.default_rng([seed, list(LIBRARIES).index(library)])
    inputs, repaid = applicants(seed, SPELLINGS[seed], SPELLINGS[rng.integers(2, len(SPELLINGS))])
    inputs = inputs[rng.permutation(inputs.columns)]
    typed = inputs.copy()
    for name in CATEGORIES:
        levels = pd.Index(inputs[name].unique())[rng.permutation(4)]
        typed[name] = pd.Categorical(inputs[name], levels, ordered=rng.random() < 0.3)
    make, file_name, save = LIBRARIES[library]
    learner = model = make().fit(typed, repaid)
    if seed % 2:
        save(model, learner := str(tmp_path / file_name))
    table = (typed if rng.random() < 0.5 else inputs).assign(repaid=repaid)
    table = saved(table[rng.permutation(table.columns)], ["csv", "parquet", "frame"][seed % 3], tmp_path)

    explanation = rng.choice(["weights", "counterfactual"]).item()
    people = gameable.run(data=table, learner=learner, **FIXED | {"explanation": explanation}).people
    reported = typed.assign(income=people.reported_income, debt=people.reported_debt)
    np.testing.assert_array_equal(people.accepted_before, model.predict(typed))
    np.testing.assert_array_equal(people.accepted, model.predict(reported))
    assert (people.accepted & ~people.accepted_before).any()
    assert (
        "reported_term" not in people or (people.reported_term.astype(int) == inputs.term.astype(int)).all()
    )


def test_a_booster_in_a_pipeline_gets_its_own_levels():
    typed = INPUTS.astype(dict.fromkeys(CATEGORIES, "category"))
    columns = make_column_transformer((StandardScaler(), ["income"]), remainder="passthrough")
    for booster in (small_lightgbm(), small_xgboost()):
        model = make_pipeline(columns.set_output(transform="pandas"), booster).fit(typed, REPAID)
        np.testing.assert_array_equal(first_decisions(INPUTS, model), model.predict(typed))


@pytest.mark.parametrize("as_file", [False, True])
def test_bare_codes_stay_codes_beside_an_ordered_category(as_file):
    home = INPUTS.home.map({"own": 1, "rent": 2, "other": 4, "family": 7})
    inputs, typed = (
        INPUTS.assign(home=home),
        INPUTS.assign(home=home, term=pd.Categorical(INPUTS.term, ordered=True)),
    )
    model = small_lightgbm().fit(typed, REPAID, categorical_feature=["home"])
    np.testing.assert_array_equal(
        first_decisions(inputs, model.booster_ if as_file else model), model.predict(typed)
    )
    model = small_xgboost(feature_types=["q", "c", "q", "q"]).fit(inputs, REPAID)
    learner = model.get_booster() if as_file else model
    np.testing.assert_array_equal(first_decisions(inputs, learner), model.predict(inputs))
    with pytest.raises(InputError, match="knows none of the values in 'home'"):
        first_decisions(INPUTS, learner)


def test_lightgbm_levels_that_fit_two_columns_are_not_guessed():
    rng = np.random.default_rng(0)
    inputs = NUMBERS.assign(grade=rng.integers(3, size=ROWS), cards=rng.integers(3, size=ROWS))
    typed = inputs.assign(grade=pd.Categorical(inputs.grade, [2, 0, 1], ordered=True))
    model = small_lightgbm().fit(typed, REPAID)
    with pytest.raises(InputError, match="'grade' or of 'cards'"):
        first_decisions(inputs, model)
    np.testing.assert_array_equal(first_decisions(typed, model), model.predict(typed))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_table_that_does_not_fit_is_refused_with_the_cause(library):
    model = LIBRARIES[library][0]().fit(INPUTS.astype(dict.fromkeys(CATEGORIES, "category")), REPAID)
    with pytest.raises(InputError, match="knows none of the values in 'home'"):
        first_decisions(INPUTS.assign(home=INPUTS.home.str.upper()), model)
    with pytest.raises(InputError, match=r"needs columns.*'home', 'debt'"):
        first_decisions(INPUTS.drop(columns=["home", "debt"]), model)


def test_a_common_level_that_the_model_never_met_is_pointed_out():
    model, inputs = one_hot_logistic().fit(INPUTS, REPAID), INPUTS.replace({"rent": "Rented"})
    with pytest.warns(UserWarning, match="not fitted on 'Rented' in 'home'"):
        np.testing.assert_array_equal(first_decisions(inputs, model), model.predict(inputs))


def test_codes_that_the_table_spells_out_are_refused():
    model = small_xgboost().fit(INPUTS.assign(home=pd.factorize(INPUTS.home)[0]), REPAID)
    with pytest.raises(InputError, match="takes 'home' as numbers"):
        first_decisions(INPUTS.astype({"home": "category"}), model)


def test_scores_that_are_not_the_librarys_own_are_refused(monkeypatch):
    model = small_xgboost().fit(INPUTS.astype(dict.fromkeys(CATEGORIES, "category")), REPAID)
    right = XGBoostModel.inputs
    monkeypatch.setattr(XGBoostModel, "inputs", lambda self, table: right(self, table) * [1, 0, 1, 1])
    with pytest.raises(InputError, match="differ from its library's own"):
        first_decisions(INPUTS, model.get_booster())


@pytest.mark.parametrize("by_batch", [lambda rows: rows - rows.mean(), lambda rows: rows.rank(pct=True)])
def test_a_model_whose_answer_depends_on_the_batch_is_refused(by_batch):
    model = make_pipeline(FunctionTransformer(by_batch), LogisticRegression()).fit(NUMBERS, REPAID)
    with pytest.raises(InputError, match="depends on the other rows"):
        first_decisions(NUMBERS, model)


def test_raw_margins_decide_but_are_no_probabilities():
    model = small_xgboost(objective="binary:logitraw").fit(NUMBERS, REPAID)
    people = gameable.run(
        data=NUMBERS.assign(repaid=REPAID), learner=model, **FIXED | {"explanation": "weights"}
    ).people
    reported = NUMBERS.assign(income=people.reported_income, debt=people.reported_debt)
    np.testing.assert_array_equal(people.accepted, model.predict(reported))
    assert (people.accepted & ~people.accepted_before).any()
    with pytest.raises(InputError, match="outside 0 to 1"):
        first_decisions(NUMBERS, model, cutoff=0.7)
    chance = expit(model.predict(NUMBERS, output_margin=True))
    np.testing.assert_array_equal(first_decisions(NUMBERS, model.get_booster(), cutoff=0.7), chance >= 0.7)


@pytest.mark.parametrize("labels", [("bad", "good"), (False, True), (0, 1)])
def test_catboost_keeps_its_classes_threshold_and_spellings_in_a_result_folder(labels, tmp_path):
    inputs = INPUTS.assign(term=INPUTS.term.astype(float), insured=INPUTS.home == "rent").drop(columns="home")
    as_text, repaid = inputs.astype({"term": str, "insured": str}), np.array(labels)[REPAID]
    model = small_catboost(["term", "insured"]).fit(as_text, repaid)
    model.set_probability_threshold(0.6)
    own = model.predict_proba(as_text)[:, 1] > 0.6
    np.testing.assert_array_equal(
        first_decisions(inputs, model, repaid, favorable=labels[1], out=tmp_path), own
    )
    assert (tmp_path / "model.cbm").exists()
    np.testing.assert_array_equal(gameable.run(tmp_path).people.accepted_before, own)


def test_catboost_is_fitted_here_and_retrained():
    own = small_catboost().fit(INPUTS, REPAID)
    for model in (small_catboost(), make_pipeline(small_catboost()), own):
        np.testing.assert_array_equal(first_decisions(INPUTS, model), own.predict(INPUTS))
        first_decisions(INPUTS, model, rounds=2, retrain_every=1)


def test_an_unfitted_catboost_does_not_stop_a_result_from_being_stored(tmp_path):
    with pytest.warns(UserWarning, match="learner"):
        first_decisions(INPUTS, small_catboost(), out=tmp_path)
    assert not (tmp_path / "model.cbm").exists()


def test_catboost_refusals(tmp_path):
    model, path = small_catboost().fit(INPUTS, REPAID), tmp_path / "model.cbm"
    with pytest.raises(InputError, match="no blank in a category, and 'home'"):
        first_decisions(INPUTS.replace({"own": None}), model)
    model.save_model(path)
    with pytest.raises(InputError, match="cannot be retrained"):
        first_decisions(INPUTS, str(path), rounds=2, retrain_every=1)
    content = path.read_bytes()
    for size in (len(content) // 3, len(content) - 50):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="damaged"):
            load_model(path)
    regressor = catboost.CatBoostRegressor(2, verbose=0, allow_writing_files=False).fit(NUMBERS, REPAID)
    with pytest.raises(InputError, match="objective RMSE"):
        first_decisions(NUMBERS, regressor)


@pytest.mark.parametrize("removed", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_a_logit_takes_names_only_if_it_was_given_them(named, removed):
    inputs = NUMBERS.set_axis(["x2", "x1"], axis=1)
    result = sm.Logit(REPAID, sm.add_constant(inputs if named else inputs.to_numpy())).fit(disp=0)
    own = result.predict() > 0.5
    if removed:
        result.remove_data()
    table = inputs[["x1", "x2"]] if named and not removed else inputs
    np.testing.assert_array_equal(first_decisions(table, result), own)


def test_onnx_with_rewritten_names_and_with_labels_picked_from_a_list():
    inputs = NUMBERS.set_axis(["12m income", "debt/income (%)"], axis=1).astype("float32")
    model = make_pipeline(make_column_transformer((StandardScaler(), [0, 1])), KNeighborsClassifier())
    words = np.array(["bad", "good"])[REPAID]
    graph = to_onnx(model.fit(inputs, words), inputs[:1], options={"zipmap": False})
    accepted = first_decisions(inputs.iloc[:, ::-1], graph, words, favorable="good")
    np.testing.assert_array_equal(accepted, model.predict(inputs) == "good")


def test_a_search_over_a_distribution_loads_without_running_its_state(tmp_path):
    search = RandomizedSearchCV(
        LogisticRegression(), {"C": stats.loguniform(0.1, 10)}, n_iter=2, cv=2, random_state=0
    )
    path, mark = tmp_path / "m.skops", tmp_path / "ran"
    code = json.dumps(json.dumps(f"open({str(mark)!r}, 'w')\n"))[:-3].encode()
    with (
        zipfile.ZipFile(BytesIO(skops.io.dumps(search.fit(NUMBERS, REPAID)))) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        assert b'"\\"\\\\ndef _parse_args' in old.read("schema.json")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"\\"\\\\ndef _parse_args', code + b"def _parse_args"))
    loaded = load_model(path)
    assert not mark.exists()
    np.testing.assert_array_equal(loaded.predict(NUMBERS), search.predict(NUMBERS))
    assert loaded.fit(NUMBERS, REPAID).cv_results_["params"] == search.cv_results_["params"]
