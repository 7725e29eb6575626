"""No story is at odds with its result. The stories are read as a visitor would read them."""

import re

import pytest

from gameable import StrategicModel
from gameable.model.presets import PRESETS
from gameable.views.dashboard.snapshot import Snapshot
from gameable.views.dashboard.stories import story

DEMAND = r"(?:had to (reach|fall to) (-?[\d,.e+-]*\d)|(could not get them in|could be anything))"
HAIR = "had to go a hair past"
EXCUSES = ("the fake was caught", "a knock-out rule applies", "lost the draw")
OTHERS = {
    "knock-outs and checks": {"preset": "lending", "knockouts": ["debt_ratio > 0.5"], "enforce": True},
    "bias and noise": {"preset": "lending", "perceiver_share": 0.5, "imitator_share": 0.3, "turnover": 0.3},
    "thresholds by group": {"preset": "lending", "group_thresholds": "demographic_parity"},
    "ties for the last place": {"capacity": 30, "feedback_noise": 0},
}


def rounds_of(settings, rounds=3):
    model, run = StrategicModel(**{**settings, "rounds": rounds, "n_people": 250}, rng=0), None
    for _ in range(rounds):
        model.step()
        yield (run := Snapshot(model, earlier=run and run.watched))


def figure(text):
    return float(text.replace(",", ""))


def check_needed_values(tale, parts, row, features):
    """Returns whether the story says what the rule really asked."""
    named = re.match(rf"That (\w+) {DEMAND}", parts["Believed"])
    if not named:
        return False
    table = {name: cells for name, *cells in tale["features"]}
    assert named[1] in table
    low, high = features[named[1]].bounds
    demands = re.findall(DEMAND, parts["Believed"])
    for _, value, _ in demands:
        assert not value or low - 0.005 * abs(low) <= figure(value) <= high + 0.005 * abs(high)
    if HAIR in parts["Believed"]:
        assert not row["accepted"]
    elif re.search("which was right|it really (had|could)|in the end", parts["Believed"]):
        way, value, words = demands[-1]
        past = (figure(table[named[1]][-1]) - figure(value or "0")) * (1 if way == "reach" else -1)
        met = words == "could be anything" if words else past >= 0
        assert row["accepted"] == (met and not any(each in parts["Result"] for each in EXCUSES))
    return True


@pytest.mark.parametrize("name", [*PRESETS, *OTHERS])
def test_no_story_is_at_odds_with_its_result(name):
    checked = 0
    for run in rounds_of(OTHERS.get(name, {"preset": name})):
        people = run.people
        movers = people[people["action"] != "stayed"]
        stayers = people[(people["action"] == "stayed")].sort_values("accepted_before", kind="stable")
        for person in [
            *movers.sort_values("accepted", kind="stable")["person"][:20],
            *stayers["person"][:10],
        ]:
            tale, row = story(run, person), people.iloc[person]
            parts = dict(tale["parts"])
            assert not re.search(r"no value|\bnan\b|\binf\b", str(tale))
            assert bool(re.match("Accepted both|Rejected, then", parts["Result"])) == row["accepted"]
            assert parts["Chose"].startswith(("To stay", "To keep")) == (row["action"] == "stayed")
            if "which they were not" in parts["Believed"]:
                assert parts["Result"].startswith("Rejected")
            checked += check_needed_values(tale, parts, row, run.setup.source.schema.features)
    assert checked or not run.metrics["movers"].any()


def test_a_newcomer_is_not_taken_for_the_person_who_left():
    first, second, third = rounds_of({"preset": "limited-places"})
    left = [set(run.people.query("accepted")["person"]) for run in (first, second)]
    for person in range(40):
        arrived = 3 if person in left[1] else 2 if person in left[0] else None
        said = re.match(r"A newcomer in round (\d)", story(third, person)["who"])
        assert (said and int(said[1])) == arrived
