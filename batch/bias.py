"""`gameable.bias_effect`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.run import Run, simulate
from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.core.payoffs import utility
from gameable.core.response.beliefs import REGIONS
from gameable.model.scenario import Setup, prepare

LOST_REGIONS = (1, 3, 6)  # accepted if rational, rejected if biased
GAINED_REGION = 2  # the other way round, for those whom the wrong move happens to carry in


@dataclass(frozen=True, eq=False, repr=False)
class BiasEffect:
    """Three runs on the same people. Print it for the findings in words."""

    rational: Run  # nobody is biased
    unaware: Run  # people are biased, and the firm keeps the same rule
    aware: Run  # people are biased, and the firm expects it

    @cached_property
    def utilities(self) -> pd.DataFrame:
        """The firm's counts and utility in each run."""
        runs = {"rational": self.rational, "unaware": self.unaware, "aware": self.aware}
        rows = [run.metrics[["tp", "fp", "institution_utility"]] for run in runs.values()]
        table = pd.concat(rows).set_axis(pd.Index(list(runs), name="run"))
        return table.rename(columns={"institution_utility": "utility"})

    @property
    def difference(self) -> float:
        """The unaware firm's utility with biased people, less that with rational ones."""
        return float(self.utilities.utility["unaware"] - self.utilities.utility["rational"])

    @cached_property
    def regions(self) -> pd.DataFrame:
        """`difference`, region by region. People who are not perceivers have a last row, with no region."""
        region = self.unaware.people.region.fillna(-1).to_numpy()
        parts = {meaning: region == number for number, meaning in REGIONS.items()}
        if (region < 0).any():
            parts["is not a perceiver"] = region < 0
        table = _compared(parts, self.rational, self.unaware, "unaware")
        table.insert(0, "region", pd.array([*REGIONS, None][: len(parts)], dtype="Int64"))
        return table

    @cached_property
    def accepted_sets(self) -> pd.DataFrame:
        """Part (c): the aware firm's utility less that with rational people, by who is accepted in which."""
        rational, aware = (run.people.accepted.to_numpy() for run in (self.rational, self.aware))
        parts = {
            "accepted only in the rational run": rational & ~aware,
            "accepted only by the aware firm": aware & ~rational,
            "accepted in both": rational & aware,
        }
        return _compared(parts, self.rational, self.aware, "aware")

    @cached_property
    def lost(self) -> float:
        """What the people of regions 1, 3 and 6 would be worth to the firm if all were accepted."""
        people = self.unaware.people
        return self._worth(people.region.isin(LOST_REGIONS))

    @cached_property
    def gained(self) -> float:
        """What the accepted people of region 2 are worth to the firm."""
        people = self.unaware.people
        return self._worth(people.region.isin([GAINED_REGION]) & people.accepted)

    @cached_property
    def unmet_conditions(self) -> tuple[str, ...]:
        """Why `difference` need not equal `gained` less `lost`. Empty where the identity holds."""
        p, runs = self.unaware.parameters, (self.rational, self.unaware)
        unmet = {
            "feedback is noisy": any(each.feedback_noise for each in p.variants()),
            "some people imitate": p.has_role("imitator"),
            "some fakers are caught": any(run.metrics.caught.any() for run in runs),
            "outcomes change after the move": any(
                (run.people.qualified != run.people.qualified_before).any() for run in runs
            ),
            "your own agent classes take part": not self.unaware.model.setup.mix.built_in,
        }
        return tuple(reason for reason, applies in unmet.items() if applies)

    @property
    def summary(self) -> str:
        return "\n\n".join(map(" ".join, (self._on_bias(), self._on_regions(), self._on_awareness())))

    def __repr__(self) -> str:
        return self.summary

    def _worth(self, chosen: pd.Series) -> float:
        people = self.unaware.people
        return _tally(self.unaware, chosen.to_numpy(bool), people.qualified_before.to_numpy())["utility"]

    def _on_bias(self) -> list[str]:
        rational, unaware, _ = map(_number, self.utilities.utility)
        if not self.difference:
            return [f"Bias makes no difference to the firm: its utility is {rational} either way."]
        return [
            f"Bias {'helps' if self.difference > 0 else 'harms'} the firm by",
            f"{_number(abs(self.difference))}: under the same rule, its utility is {rational} with rational",
            f"people and {unaware} with biased ones.",
        ]

    def _on_regions(self) -> list[str]:
        if self.unmet_conditions:
            return [
                f"Proposition 3's identity does not apply here, as {' and '.join(self.unmet_conditions)}.",
                f"It would give {_number(self.gained - self.lost)}, and the measured difference is",
                f"{_number(self.difference)}. The table `regions` still adds up to the measured one.",
            ]
        lost = self.regions[self.regions.region.isin(LOST_REGIONS)]
        gained = self.regions.iloc[GAINED_REGION]
        return [
            f"In regions 1, 3 and 6, {lost.tp_rational.sum():,} qualified and {lost.fp_rational.sum():,}",
            f"unqualified people get in only if they are rational; they are worth {_number(self.lost)}.",
            f"In region 2, {gained.tp_unaware:,} qualified and {gained.fp_unaware:,} unqualified people get",
            f"in only because they are biased; they are worth {_number(self.gained)}.",
            "The second sum less the first is the whole difference.",
        ]

    def _on_awareness(self) -> list[str]:
        rational, unaware, aware = self.utilities.utility
        dropped, added, _ = self.accepted_sets.itertuples()
        sentences = [
            f"A firm that expects the bias reaches {_number(aware)}, which is {_against(aware, unaware)} the",
            f"unaware firm and {_against(aware, rational)} the rational run. Against that run it loses",
            f"{dropped.people:,} people worth {_number(dropped.utility_rational)} and gains {added.people:,}",
            f"worth {_number(added.utility_aware)}.",
        ]
        if self.unaware.parameters.anticipate == "none":
            sentences.append(
                "The unaware firm here expects no response at all, so those gaps include the gain from "
                "expecting any; set anticipate='rational' to isolate awareness of the bias."
            )
        return sentences


def analyse_bias(setup: Setup, seed: int) -> BiasEffect:
    """The scenario's own firm is the unaware one, but it never expects more than rational people."""
    p = setup.parameters
    if not p.has_role("perceiver"):
        raise InputError("Nobody is biased in this scenario. Set perceiver_share above 0.")
    if p.rounds > 1:
        raise InputError(f"Proposition 3 is about one round, not {p.rounds}. Set rounds to 1.")
    unaware = setup.varied({"anticipate": "rational"} if p.anticipate == "actual" else {})
    biased = simulate(unaware, seed)
    if "region" not in biased.people:
        raise InputError(
            "The regions of Proposition 3 exist only under a linear rule. Choose a linear learner, "
            "or compare perceiver_share 0 and 1 in a sweep."
        )
    return BiasEffect(
        simulate(_without_bias(unaware), seed), biased, simulate(setup.varied({"anticipate": "actual"}), seed)
    )


def _without_bias(setup: Setup) -> Setup:
    groups = setup.parameters.groups or {}
    biased_groups = [group for group, overrides in groups.items() if "perceiver_share" in overrides]
    return setup.varied(
        {"perceiver_share": 0, **{f"groups.{group}.perceiver_share": 0 for group in biased_groups}}
    )


def _compared(parts: Mapping[str, Array], rational: Run, other: Run, name: str) -> pd.DataFrame:
    rows = []
    for who, members in parts.items():
        row: dict[str, Any] = {"who": who, "people": int(members.sum())}
        for suffix, run in (("rational", rational), (name, other)):
            counts = _tally(run, members & run.people.accepted.to_numpy(), run.people.qualified.to_numpy())
            row |= {f"{count}_{suffix}": value for count, value in counts.items()}
        rows.append(row | {"difference": row[f"utility_{name}"] - row["utility_rational"]})
    return pd.DataFrame(rows)


def _tally(run: Run, accepted: Array, qualified: Array) -> dict[str, Any]:
    tp, fp = np.sum(accepted & qualified), np.sum(accepted & ~qualified)
    return {"tp": int(tp), "fp": int(fp), "utility": float(utility(tp, fp, run.parameters))}


def _number(value: float) -> str:
    return f"{value + 0:,.10g}"


def _against(value: float, other: float) -> str:
    if value == other:
        return "level with"
    return f"{_number(abs(value - other))} {'above' if value > other else 'below'}"


def bias_effect(
    scenario: str | Path | None = None, *, seed: int | None = None, **parameters: Any
) -> BiasEffect:
    """The firm's utility with rational people, with biased ones, and when it expects their bias.

    The result has the tables `utilities`, `regions` and `accepted_sets`, and a `summary` in words.
    """
    setup = prepare(scenario, parameters)
    setup.warn_of_idle()
    return analyse_bias(setup, setup.chosen_seed(seed))
