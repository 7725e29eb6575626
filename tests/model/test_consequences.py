"""What a loan does to its borrower."""

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import InputError, StrategicModel


def scenario(count=4000, **score):
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, count)
    table = pd.DataFrame(
        {"score": x, "good": random.random(count) < x / 100, "side": np.resize(["A", "B"], count)}
    )
    return {
        "data": table,
        "label": "good",
        "favorable": True,
        "group": "side",
        "features": {"score": {"change": "none", "min": 0, "max": 100, "if_good": 5, "if_bad": -60} | score},
        "weights": [1],
        "threshold": 50,
        "outcome": chance,
        "seed": 1,
    }


def chance(real):
    return real.score / 100


def test_the_accepted_gain_by_their_outcome_within_limits_and_for_nothing():
    result = gameable.run(**scenario())
    people = result.people

    expected = (people.real_score + people.accepted * np.where(people.qualified, 5, -60)).clip(0, 100)
    np.testing.assert_allclose(people.after_score, expected, atol=1e-9)
    assert people.after_score.agg(["min", "max"]).tolist() == [0, 100]
    assert people.real_score.equals(people.start_score)
    assert not people.cost.any() and (people.action == "stayed").all()  # noqa: PT018
    means = (people.after_score - people.real_score).groupby(people.group).mean()
    np.testing.assert_allclose(result.groups.mean_consequence_score, means)
    assert result.metrics.mean_after_score[0] == pytest.approx(people.after_score.mean())


def test_the_next_round_starts_from_there_with_an_outcome_drawn_anew():
    result = gameable.run(**scenario(20_000), rounds=3, track_people=True)
    first, second, third = (
        rows.reset_index() for _, rows in result.model.history.people_by_round.groupby("round")
    )

    assert second.real_score.equals(first.after_score)
    assert second.qualified.equals(second.qualified_before)
    for earlier, later in ((first, second), (second, third)):
        surprises = [each.qualified - each.real_score / 100 for each in (earlier, later)]
        assert abs(np.corrcoef(*surprises)[0, 1]) < 0.03
        assert abs(surprises[1].mean()) < 0.01
    np.testing.assert_allclose(result.metrics.mean_before_score[1:], result.metrics.mean_after_score[:-1])


def test_a_newcomer_keeps_the_recorded_outcome_and_inherits_nothing():
    settings = scenario(300)
    people = gameable.run(**settings, rounds=3, turnover=1).people

    assert people.qualified.tolist() == settings["data"].good[people.row].tolist()
    assert people.real_score.equals(people.start_score)


def test_a_blank_stays_blank_and_a_standing_fake_keeps_to_the_limits():
    settings = scenario(300, change="fake", if_good=55, if_bad=55)
    settings["data"].loc[:9, "score"] = np.nan
    model = gameable.run(**settings | {"outcome": None}, rounds=2, detection=0).model

    assert model.people.after_score[:10].isna().all()
    assert (model.crowd.people.reported <= model.setup.source.schema.space.high + 1e-12).all()
    assert model.history.metrics.mean_after_score.iloc[-1] == pytest.approx(model.people.after_score.mean())


def test_consequences_can_be_replaced():
    class Discouraging(StrategicModel):
        def consequences(self, people, accepted):
            return np.where(accepted, 0.0, -10.0)[..., None]

    people = gameable.run(Discouraging, **scenario(200)).people

    np.testing.assert_allclose(
        people.after_score, (people.real_score - 10 * ~people.accepted).clip(0), atol=1e-9
    )


def test_both_engines_sweep_them_alike():
    settings = {
        "preset": "lending",
        "n_people": 60,
        "rounds": 3,
        "turnover": 0.2,
        "features.savings.if_good": 900,
    }
    vary = {"features.savings.if_bad": [0, -5000], "detection": [0.2, 1]}
    fast, mesa = (
        gameable.sweep(vary=vary, replicates=2, seed=0, engine=engine, workers=1, **settings).runs
        for engine in ("fast", "mesa")
    )

    pd.testing.assert_frame_equal(fast, mesa, check_exact=True)
    harmless, harmful = fast.groupby("features.savings.if_bad").mean_consequence_savings.mean()[[0, -5000]]
    assert harmful < harmless


def test_a_category_cannot_gain():
    with pytest.raises(InputError, match="if_good"):
        gameable.run(**scenario(50) | {"features": {"score": {}, "side": {"if_good": 1}}})
