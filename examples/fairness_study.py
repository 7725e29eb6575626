"""Who pays when the lender answers back, if one group finds it dearer to improve and to fake?

Run it with `python examples/fairness_study.py`.
"""

from typing import Any

import gameable

UNEQUAL: dict[str, Any] = {"groups": {"B": {"improve_cost": 6.0}}}  # twice group A's, and so is faking


def main() -> None:
    print("A lender that anticipates gaming raises its threshold. By group, in one run:")
    for anticipate in ("none", "actual"):
        result = gameable.run("lending", seed=1, anticipate=anticipate, **UNEQUAL)
        groups = result.groups.set_index("group")[["acceptance_rate", "tpr", "social_burden", "welfare"]]
        print(f"\nanticipate={anticipate}: utility {result.metrics.institution_utility.item():.0f}")
        print(groups.round(2).to_string())

    print("\nWhat is the best policy that keeps the groups' true positive rates close?")
    search = gameable.optimize(
        "lending",
        vary={"feedback_noise": [0.01, 0.1, 0.3], "threshold_shift": [-0.3, -0.2, -0.1, 0.0, 0.1]},
        require="tpr_gap<=0.1",
        replicates=20,
        seed=1,
        **UNEQUAL,
    )
    print(search)


if __name__ == "__main__":
    main()
