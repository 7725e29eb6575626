"""Cards as other tools export them and as people type them, and what is checked beside the table."""

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import InputError
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rules.card.meaning import bins_by_input
from gameable.core.rules.card.tally import Tally
from gameable.data.models.cards.reading import as_scorecard, read_points_table, write_points_table
from gameable.model.scenario import prepare

YEARS = np.arange(40)
BANDS = np.digitize(YEARS, [5, 15])


def table_of(cells):
    count = len(cells)
    return pd.DataFrame({"x": cells, "cash": np.linspace(0, 1, count), "y": np.arange(count) % 2})


def frame_of(bins):
    rows = [("x", each, place) for place, each in enumerate(bins)]
    return pd.DataFrame([*rows, ("cash", "(-inf, inf)", 0)], columns=["feature", "bin", "points"])


def settings_of(card, cells, **more):
    return {"data": table_of(cells), "label": "y", "favorable": 1, "learner": card, "threshold": 0} | more


def points(card, cells):
    """What each cell gets. In a card of `frame_of`, that is the number of its bin."""
    setup = prepare(None, settings_of(card, cells))
    people = People.arriving(setup.source, setup.source.draw(0, len(cells)))
    card, source = setup.parameters.learner, setup.source
    return Tally(bins_by_input(card, source), card.base, source.schema).total(Cases.everyone(people)).tolist()


@pytest.mark.parametrize(
    "bins",
    [
        ["(-inf, 5.00)", "[5.00, 15.00)", "[15.00, inf)", "Special", "Missing"],  # optbinning
        ["[-inf,5.0)%,%missing", "[5.0,15.0)", "[15.0,inf)"],  # scorecardpy
        ["[-inf ~ 5.0)", "[5.0 ~ 15.0)", "[15.0 ~ inf)", "nan"],  # toad
        ["x< 5, _MISSING_", "5<= x< 15", "15<= x"],  # SAS Enterprise Miner
        ["low-<5", "5-<15", "15-high"],  # a SAS format
        ["x LT 5", "5 LE x LT 15", "x GE 15"],
        ["00.[-inf ~ 5.0)", "01.[5.0 ~ 15.0)", "02.[15.0 ~ inf)", "03.nan"],
        ["less than 5", "between 5 and 14", "over 14"],
        ["<5", "5-14", "15+"],
        ["< 5", "5 – 15", "15+"],
        ["≤4", "4 - 14", "> 14"],
        ["0 to 4", "5 to under 15", "15 or more"],
        ["under 5 years", "5..14 years", "15 years and over"],
        ["X < 5", "x >= 5 and x < 15", "X >= 15"],
        ["up to 4", ">4 & <=14", "more than 14"],
        ["0, 1, 2, 3, 4", "else", "at least 15"],
    ],
    ids="|".join,
)
def test_ranges_in_every_notation(bins, tmp_path):
    assert points(frame_of(bins), YEARS) == BANDS.tolist()
    write_points_table(as_scorecard(frame_of(bins)), tmp_path / "card.csv")
    assert points(tmp_path / "card.csv", YEARS) == BANDS.tolist()


@pytest.mark.parametrize(
    ("bins", "cells", "expected"),
    [
        (["<$20,000", "$20,000-39,999", "$40,000+"], [19_999, 20_000, 39_999, 40_000], [0, 1, 1, 2]),
        (["<20k", "20-40k", "40k+"], [19_999, 20_000, 39_999, 40_000], [0, 1, 1, 2]),
        (["[0, 1,000)", "[1,000, 2,000)"], [999, 1000], [0, 1]),
        (["<35%", "35-70%", "70%+"], [0.2, 0.35, 0.69, 0.7], [0, 1, 1, 2]),
        (["<35%", "35-70%", "70%+"], [20, 35, 69, 70], [0, 1, 1, 2]),
        (["-10 to -1", "0", "1-10"], [-10, -1, 0, 1], [0, 0, 1, 2]),
        (["0-10", "10-20"], [0, 9.5, 10.5, 20], [0, 0, 1, 1]),
        (["[12 36]", "[60 24]"], [12, 24, 36, 60], [0, 1, 0, 1]),
        (["1, 2", "Any other value"], [1, 2, 3, 4], [0, 0, 1, 1]),
        (["-9999.0", "[-inf,4)", "[4,inf)"], [-9999, 1, 4, 5], [0, 1, 2, 2]),
        (["(-inf, 0.7)", "[0.7, inf)"], np.float32([0.6, 0.7, 0.8]), [0, 1, 1]),
        (["(-inf, 0.1]", "(0.1, inf)"], np.float32([0.05, 0.1, 0.2]), [0, 0, 1]),
        (["a%,%b, c", "b", "c"], ["a", "b, c", "b", "c"], [0, 0, 1, 2]),
        (["a,b, c", "d"], ["a", "b, c", "d"], [0, 0, 1]),
        (["$1-19,999", "$20,000-39,999"], ["$1-19,999", "$20,000-39,999"], [0, 1]),
        (["[0, 5)", "[5, 9)"], ["[0, 5)", "[5, 9)"], [0, 1]),
        (["OWN, _MISSING_", "RENT, _UNKNOWN_"], ["own", None, "rent", "boat"], [0, 0, 1, 1]),
    ],
    ids=lambda each: str(each[0]),
)
def test_the_table_settles_what_a_bin_means(bins, cells, expected):
    assert points(frame_of(bins), cells) == expected


@pytest.mark.parametrize(
    "ends",
    [[(None, 5), (5, 15), (15, None)], [(0, 4), (5, 14), (15, 39)], [("-inf", 5), (5, 15), (15, "inf")]],
)
def test_columns_for_the_lower_and_upper_end(ends, tmp_path):
    rows = [("x", None, *each, place) for place, each in enumerate(ends)]
    rows += [("x", "Missing", None, None, 7), ("cash", None, 0, 1, 0)]
    card = pd.DataFrame(rows, columns=["Variable", "Attribute", "bin_min", "Upper bound", "Scorecard_Points"])
    card.to_csv(tmp_path / "card.csv", index=False)

    for given in (card, tmp_path / "card.csv"):
        assert points(given, [*YEARS, np.nan]) == [*BANDS, 7]


def test_the_dicts_of_scorecardpy_and_toad():
    frame = frame_of(["[-inf,5)", "[5,15)", "[15,inf)"]).rename(columns={"feature": "variable"})
    base = pd.DataFrame({"variable": ["basepoints"], "bin": [np.nan], "points": [400]})
    toad = {"x": {"[-inf ~ 5)": 0, "[5 ~ 15)": 1, "[15 ~ inf)": 2}, "cash": {"[-inf ~ inf)": 0}}

    assert (
        points({"basepoints": base, **dict(list(frame.groupby("variable")))}, YEARS) == (400 + BANDS).tolist()
    )
    assert points(toad, YEARS) == BANDS.tolist()


def pmml(kind, *attributes, more=""):
    listed = "".join(f'<Attribute partialScore="{score}">{test}</Attribute>' for score, test in attributes)
    cash = f'<Attribute partialScore="0">{compare("greaterOrEqual", 0, "cash")}</Attribute>'
    return f"""<?xml version="1.0"?>
    <PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><DataDictionary>
    <DataField name="x" optype="{kind}"/><DataField name="cash" optype="continuous"/></DataDictionary>
    <Scorecard initialScore="100"><MiningSchema><MiningField name="x" {more}/></MiningSchema><Characteristics>
    <Characteristic name="one">{listed}</Characteristic><Characteristic name="two">{cash}</Characteristic>
    </Characteristics></Scorecard></PMML>"""


def compare(operator, value=None, field="x"):
    return f'<SimplePredicate field="{field}" operator="{operator}" value="{value}"/>'


BETWEEN = (
    f'<CompoundPredicate booleanOperator="and">{compare("greaterThan", 5)}{compare("lessThan", 15)}'
    "</CompoundPredicate>"
)
AMONG = '<SimpleSetPredicate field="x" booleanOperator="isIn"><Array>a "b c"</Array></SimpleSetPredicate>'
RANGES = (7, compare("equal", -9)), (1, compare("lessOrEqual", 5)), (2, BETWEEN), (3, "<True/>")
CELLS = [-9, -8, 5, 5.5, 15, np.nan]


@pytest.mark.parametrize(
    ("text", "cells", "expected"),
    [
        (pmml("continuous", *RANGES), CELLS, [7, 1, 1, 2, 3, 3]),
        (pmml("continuous", (9, compare("isMissing")), *RANGES), CELLS, [7, 1, 1, 2, 3, 9]),
        (pmml("continuous", *RANGES, more='missingValueReplacement="6"'), CELLS, [7, 1, 1, 2, 3, 2]),
        (
            pmml("categorical", (1, AMONG), (2, compare("notEqual", "d")), (3, "<True/>")),
            ["a", "b c", "d", "e"],
            [1, 1, 3, 2],
        ),
    ],
    ids=["first true attribute", "blanks", "blanks replaced", "categories"],
)
def test_a_pmml_scorecard(text, cells, expected, tmp_path):
    (tmp_path / "card.pmml").write_text(text)
    write_points_table(read_points_table(tmp_path / "card.pmml"), tmp_path / "card.csv")

    for name in ("card.pmml", "card.csv"):
        assert points(tmp_path / name, cells) == [100 + each for each in expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (pmml("continuous", (1, BETWEEN.replace('"x"', '"z"', 1))), "reads 2 fields"),
        (pmml("continuous", (1, "<True/><ComplexPartialScore/>")), "ComplexPartialScore"),
        (pmml("continuous", *RANGES, more='outliers="asExtremeValues"'), "outliers"),
        (pmml("continuous", *RANGES).replace("Scorecard", "TreeModel"), "holds no Scorecard"),
        (pmml("continuous", *RANGES)[:-20], "not a sound PMML"),
    ],
    ids=lambda each: each[:20],
)
def test_pmml_that_no_points_table_can_express(text, cause, tmp_path):
    (tmp_path / "card.xml").write_text(text)
    with pytest.raises(InputError, match=cause):
        points(tmp_path / "card.xml", CELLS)


@pytest.mark.parametrize(
    ("bins", "cells", "more", "cause"),
    [
        (["<5", "five or so", "else"], YEARS, {}, "'five or so' of 'x' was not understood"),
        (["0-10", "10-40"], YEARS, {}, "meet at 10"),
        (["<35", "35+"], YEARS / 100, {}, "Every applicant falls in one bin of 'x'"),
        (["<5", "5+"], YEARS, {"threshold": 600}, "best score is 1"),
        (["home owner", "else"], ["homeowner", "tenant"] * 20, {}, "Spell them alike"),
        (["(-inf, 1)", "[1, 1)", "[1, inf)"], YEARS, {}, "rounded together"),
        (["(-inf, 0.20)", "[0.20, inf)", "Special"], 0.19 + YEARS / 2000, {}, "show_digits"),
        (["(-inf, 5)", "[5, inf)", "Special"], [-9, *YEARS], {}, "Special: -9"),
        (["[0, inf)", "Special: -7", "Missing"], [-7, *YEARS], {"missing_values": [-7]}, "into a blank"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_card_that_does_not_fit_the_table_stops_the_run(bins, cells, more, cause):
    with pytest.raises(InputError, match=cause):
        gameable.run(**settings_of(frame_of(bins), cells, **more))


def test_a_confirmed_card_runs_and_replays(tmp_path):
    card = frame_of(["<35", "35+"])
    card.loc[len(card)] = "Card confirmed", None, None
    result = gameable.run(**settings_of(card, YEARS / 100, threshold=9))
    result.save(tmp_path / "run")

    assert not result.people.accepted.any()
    pd.testing.assert_frame_equal(gameable.run(tmp_path / "run").metrics, result.metrics)


@pytest.mark.parametrize("cell", ["", "#REF!", "n/a"])
def test_base_points_need_a_number(cell, tmp_path):
    (tmp_path / "card.csv").write_text(f"feature,bin,points\nBase points,,{cell}\nx,<5,0\nx,5+,1\n")
    with pytest.raises(InputError, match="line 2"):
        read_points_table(tmp_path / "card.csv")


@pytest.mark.filterwarnings("ignore")
def test_the_table_that_optbinning_exports_scores_as_its_model_does(tmp_path):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    inputs = pd.DataFrame(
        {"x": random.choice([12, 24, 36, 48, 60], 600), "cash": random.integers(0, 900, 600)}
    )
    bad = (inputs.x.isin([24, 60]) - inputs.cash / 400 + random.logistic(size=600) > -1).astype(int)
    process = BinningProcess(["x", "cash"], categorical_variables=["x"], max_n_prebins=6)
    model = Scorecard(process, LogisticRegression()).fit(inputs, bad)
    model.table().to_csv(tmp_path / "card.csv")
    threshold = np.median(model.score(inputs)) + 1e-6

    result = gameable.run(
        data=inputs.assign(bad=bad),
        label="bad",
        favorable=0,
        learner=tmp_path / "card.csv",
        threshold=threshold,
    )
    assert result.people.accepted_before.tolist() == (model.score(inputs) >= threshold).tolist()


def test_a_feature_with_no_bin_but_special_is_named():
    with pytest.raises(InputError, match="'x' has no bin but Special"):
        points(frame_of(["Special"]), YEARS)
