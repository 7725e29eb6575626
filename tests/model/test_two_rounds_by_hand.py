"""Two rounds of thirteen people, small enough to work on paper. No expected number comes from the code.

The rule accepts when 4·income + 3·tenure ≥ 60. Only income can change, and it cannot pass 12.
The margin is a distance of 0.4 and ‖(4, 3)‖ = 5, so people aim at 62: a step of (62 − score) / 4.
A fake of f is caught with chance f / 10, and then costs the benefit and a penalty of 5.

             benefit   a unit improved   a unit faked, with its risk   so the rejected
    group A       10                 5   1   + (10 + 5) / 10 = 2.5     fake, if the step is below 10 / 2.5 = 4
    group B       12                 2   1.5 + (12 + 5) / 10 = 3.2     improve, if it is below 12 / 2 = 6

A burden is the least effort to the true line, with no margin and no risk: (60 − score) / 4 faked units,
at 1 each in A and 1.5 in B. A good loan gains 2 and a bad one loses 5.
"""

import numpy as np
import pandas as pd
import pytest

import gameable

APPLICANTS = pd.DataFrame(
    [
        #                  person  score  step  burden
        ("A", 12, 8, 1),  # 0      72           0       accepted
        ("A", 2, 20, 0),  # 1      68                   accepted
        ("A", 6, 10, 1),  # 2      54     2     1.5     fakes, and is not caught
        ("A", 5, 10, 0),  # 3      50     3             fakes, and is not caught
        ("A", 7, 10, 0),  # 4      58     1             fakes twice, and is caught the first time
        ("A", 8, 6, 1),   # 5      50     3     2.5     fakes twice, and is caught both times
        ("A", 4, 6, 1),   # 6      34     7     6.5     too far to be worth it
        ("A", 10, 2, 1),  # 7      46                   shut out: 54 at most
        ("B", 6, 8, 1),   # 8      48     3.5   4.5     improves
        ("B", 11, 0, 1),  # 9      44                   shut out: 48 at most
        ("B", 3, 2, 0),   # 10     18                   54 at most, but only the qualified count as shut out
        ("B", 3, 17, 0),  # 11     63                   accepted
        ("B", 1, 6, 1),   # 12     22     10    14.25   too far to be worth it
    ],
    columns=["side", "income", "tenure", "repaid"],
)  # fmt: skip
CAUGHT = {1: [4, 5], 2: [5]}


class Inspector(gameable.Institution):
    """Takes the dice out of detection, and notes the chances that it was given."""

    def __init__(self, model):
        super().__init__(model)
        self.risks = []

    def detect(self, risk, crowd):
        self.risks.append(risk.ravel().tolist())
        return np.isin(np.arange(len(APPLICANTS)), CAUGHT[len(self.risks)])


def played(rounds):
    return gameable.run(
        data=APPLICANTS,
        label="repaid",
        favorable=1,
        group="side",
        features={"income": {"change": "both", "max": 12}, "tenure": {"change": "none"}},
        standardize=False,
        weights={"income": 4, "tenure": 3},
        threshold=60,
        margin=0.4,
        feedback_noise=0,
        benefit=10,
        improve_cost=5,
        fake_cost=1,
        groups={"B": {"benefit": 12, "improve_cost": 2, "fake_cost": 1.5}},
        penalty=5,
        detection=1,
        detection_scale=10,
        enforce=True,
        agent_classes=Inspector,
        tp_gain=2,
        fp_loss=5,
        rounds=rounds,
    )


def those_with(values):
    """The people whose value is not 0, and their values."""
    return {person: value for person, value in enumerate(values) if value}


def test_the_metrics_of_both_rounds():
    expected = {
        "round": (1, 2),
        # At first 0, 1 and 11 are in. Round 2 opens with 2, 3 and 8 too, as caught fakes are withdrawn.
        "tp_before": (1, 3),
        "fp_before": (2, 3),
        "tn_before": (3, 2),
        "fn_before": (7, 5),
        "accuracy_before": ((1 + 3) / 13, (3 + 2) / 13),
        "institution_utility_before": (2 * 1 - 5 * 2, 2 * 3 - 5 * 3),
        # 2, 3 and 8 get in, and then 4.
        "tp": (3, 3),
        "fp": (3, 4),
        "tn": (2, 1),
        "fn": (5, 5),
        "accuracy": ((3 + 2) / 13, (3 + 1) / 13),
        "institution_utility": (2 * 3 - 5 * 3, 2 * 3 - 5 * 4),
        "delta_tp": (2, 0),
        "delta_fp": (1, 1),
        "improvement_share": (2 / 3, 0),
        "movers": (5, 2),
        "improvers": (1, 0),
        "fakers": (4, 2),
        "caught": (2, 1),
        # A fake that was not caught stays: 2 and 3, and then 4 as well.
        "gamed": (2, 3),
        "gamed_fp": (1, 2),
        # Benefits in A and in B, less fakes, improvement and penalties.
        "welfare": (4 * 10 + 2 * 12 - (2 + 3 + 1 + 3) - 2 * 3.5 - 2 * 5, 5 * 10 + 2 * 12 - (1 + 3) - 5),
        # Of the 8 qualified, 6 can reach the line. Improving ends 8's burden; faking does not end 2's.
        "social_burden": ((1.5 + 2.5 + 6.5 + 4.5 + 14.25) / 6, (1.5 + 2.5 + 6.5 + 14.25) / 6),
        "shut_out": (2, 2),
        "acceptance_gap": (4 / 8 - 2 / 5, 5 / 8 - 2 / 5),
        "tpr_gap": (2 / 5 - 1 / 3, 2 / 5 - 1 / 3),
        "fpr_gap": (2 / 3 - 1 / 2, 3 / 3 - 1 / 2),
        "burden_gap": (18.75 / 2 - 10.5 / 4, 14.25 / 2 - 10.5 / 4),
    }
    metrics = played(2).metrics

    for name, values in expected.items():
        assert metrics[name].tolist() == pytest.approx(values), name


def test_the_groups_in_both_rounds():
    expected = {  # A and B in round 1, then in round 2
        "people": (8, 5, 8, 5),
        "acceptance_rate": (4 / 8, 2 / 5, 5 / 8, 2 / 5),
        "tpr": (2 / 5, 1 / 3, 2 / 5, 1 / 3),
        "fpr": (2 / 3, 1 / 2, 3 / 3, 1 / 2),
        "accuracy": ((2 + 1) / 8, (1 + 1) / 5, (2 + 0) / 8, (1 + 1) / 5),
        "institution_utility": (2 * 2 - 5 * 2, 2 - 5, 2 * 2 - 5 * 3, 2 - 5),
        "welfare": (40 - 9 - 10, 24 - 7, 50 - 4 - 5, 24),
        "social_burden": (10.5 / 4, 18.75 / 2, 10.5 / 4, 14.25 / 2),
        "shut_out": (1, 1, 1, 1),
    }
    groups = played(2).groups

    assert groups.group.tolist() == ["A", "B", "A", "B"]
    for name, values in expected.items():
        assert groups[name].tolist() == pytest.approx(values), name


@pytest.mark.parametrize(
    ("rounds", "risks", "costs", "accepted", "gamed"),
    [
        (1, {2: 0.2, 3: 0.3, 4: 0.1, 5: 0.3}, {2: 2, 3: 3, 4: 1 + 5, 5: 3 + 5, 8: 2 * 3.5},
         [0, 1, 2, 3, 8, 11], [2, 3]),
        (2, {4: 0.1, 5: 0.3}, {4: 1, 5: 3 + 5}, [0, 1, 2, 3, 4, 8, 11], [2, 3, 4]),
    ],
)  # fmt: skip
def test_each_person_after_each_round(rounds, risks, costs, accepted, gamed):
    result = played(rounds)
    people, benefit = result.people, APPLICANTS.side.map({"A": 10, "B": 12})

    assert those_with(people.real_income - APPLICANTS.income) == pytest.approx({8: 3.5})
    assert those_with(people.reported_income - people.real_income) == pytest.approx({2: 2, 3: 3, 4: 1, 5: 3})
    assert those_with(result.model.institution.risks[-1]) == pytest.approx(risks)
    assert list(those_with(people.caught)) == CAUGHT[rounds]
    assert list(those_with(people.accepted)) == accepted
    assert list(those_with(people.gamed)) == gamed
    assert those_with(people.cost) == pytest.approx(costs)
    assert people.payoff.tolist() == pytest.approx((benefit * people.accepted - people.cost).tolist())
