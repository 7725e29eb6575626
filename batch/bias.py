"""`gameable.bias_effect`: what people's bias does to the firm, by Proposition 3 of Ebrahimi et al."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.batch.run import Run, simulate
from gameable.core.arrays import Column
from gameable.core.beliefs.bias import REGIONS
from gameable.core.counting import total
from gameable.core.errors import InputError
from gameable.core.rounds.payoffs import utility
from gameable.model.scenario import Setup, prepare
from gameable.views.text import number

LOST_REGIONS = (1, 3, 6)  # accepted if rational, rejected if biased
GAINED_REGION = 2  # the other way round, for those whom the wrong move happens to carry in


@dataclass(frozen=True, eq=False, repr=False)
class BiasEffect:
    """The result of `bias_effect`: three runs on the same people. Print it for the findings in words.

    Attributes
    ----------
    rational : Run
        Nobody is biased.
    unaware : Run
        People are biased, and the firm keeps the same rule.
    aware : Run
        People are biased, and the firm expects it.
    """

    rational: Run
    unaware: Run
    aware: Run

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
        parts = {meaning: region == code for code, meaning in REGIONS.items()}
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
        """The findings in words."""
        return "\n\n".join(map(" ".join, (_on_bias(self), _on_regions(self), _on_awareness(self))))

    def __repr__(self) -> str:
        return self.summary

    def _worth(self, chosen: pd.Series) -> float:
        people = self.unaware.people
        return _tally(self.unaware, chosen.to_numpy(bool), people.qualified_before.to_numpy())["utility"]


def bias_effect(
    scenario: str | Path | None = None, *, seed: int | None = None, **parameters: Any
) -> BiasEffect:
    """Compare the firm's utility with rational people, with biased ones, and when it expects their bias.

    Parameters
    ----------
    scenario : str or Path, optional
        A preset's name, a scenario file or a result folder. It needs perceivers, one round and a linear rule.
    seed : int, optional
        By default the scenario file's, or else 0.
    **parameters
        Any of the manual's parameters, laid over the scenario's.

    Returns
    -------
    BiasEffect
        With the tables `utilities`, `regions` and `accepted_sets`, and a `summary` in words.

    Raises
    ------
    InputError
        If a parameter cannot be used, or the scenario is not of that kind.

    Examples
    --------
    >>> bias_effect("bias-harms").difference < 0
    True
    """
    setup = prepare(scenario, parameters)
    setup.warn_of_idle()
    return analyse_bias(setup, setup.chosen_seed(seed))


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


def _compared(parts: Mapping[str, Column], rational: Run, other: Run, name: str) -> pd.DataFrame:
    rows = []
    for who, members in parts.items():
        row: dict[str, Any] = {"who": who, "people": _count(rational, members)}
        for suffix, run in (("rational", rational), (name, other)):
            counts = _tally(run, members & run.people.accepted.to_numpy(), run.people.qualified.to_numpy())
            row |= {f"{count}_{suffix}": value for count, value in counts.items()}
        rows.append(row | {"difference": row[f"utility_{name}"] - row["utility_rational"]})
    return pd.DataFrame(rows)


def _count(run: Run, chosen: Column) -> float:
    return total(chosen, run.model.history.latest.people.weight).item()


def _tally(run: Run, accepted: Column, qualified: Column) -> dict[str, Any]:
    tp, fp = _count(run, accepted & qualified), _count(run, accepted & ~qualified)
    return {"tp": tp, "fp": fp, "utility": float(utility(tp, fp, run.parameters))}


def _on_bias(effect: BiasEffect) -> list[str]:
    rational, unaware, _ = map(number, effect.utilities.utility)
    if not effect.difference:
        return [f"Bias makes no difference to the firm: its utility is {rational} either way."]
    return [
        f"Bias {'helps' if effect.difference > 0 else 'harms'} the firm by",
        f"{number(abs(effect.difference))}: under the same rule, its utility is {rational} with rational",
        f"people and {unaware} with biased ones.",
    ]


def _on_regions(effect: BiasEffect) -> list[str]:
    if effect.unmet_conditions:
        return [
            f"Proposition 3's identity does not apply here, as {' and '.join(effect.unmet_conditions)}.",
            f"It would give {number(effect.gained - effect.lost)}, and the measured difference is",
            f"{number(effect.difference)}. The table `regions` still adds up to the measured one.",
        ]
    lost = effect.regions[effect.regions.region.isin(LOST_REGIONS)]
    gained = effect.regions.iloc[GAINED_REGION]
    return [
        f"In regions 1, 3 and 6, {number(lost.tp_rational.sum())} qualified and",
        f"{number(lost.fp_rational.sum())} unqualified people get in only if they are rational; they are",
        f"worth {number(effect.lost)}. In region 2, {number(gained.tp_unaware)} qualified and",
        f"{number(gained.fp_unaware)} unqualified people get in only because they are biased; they are",
        f"worth {number(effect.gained)}.",
        "The second sum less the first is the whole difference.",
    ]


def _on_awareness(effect: BiasEffect) -> list[str]:
    rational, unaware, aware = effect.utilities.utility
    dropped, added, _ = effect.accepted_sets.itertuples()
    sentences = [
        f"A firm that expects the bias reaches {number(aware)}, which is {_against(aware, unaware)} the",
        f"unaware firm and {_against(aware, rational)} the rational run. Against that run it loses",
        f"{number(dropped.people)} people worth {number(dropped.utility_rational)} and gains",
        f"{number(added.people)} worth {number(added.utility_aware)}.",
    ]
    if effect.unaware.parameters.anticipate == "none":
        sentences.append(
            "The unaware firm here expects no response at all, so those gaps include the gain from "
            "expecting any; set anticipate='rational' to isolate awareness of the bias."
        )
    return sentences


def _against(value: float, other: float) -> str:
    if value == other:
        return "level with"
    return f"{number(abs(value - other))} {'above' if value > other else 'below'}"
