"""What a run on a user's table takes for granted, in sentences."""

from collections import defaultdict
from typing import Any

from gameable.core.features import Feature
from gameable.data.tables.columns import quoted_list
from gameable.data.tables.inputs import model_inputs
from gameable.model.scenario import Setup

CAUSAL = (
    "Improvement is taken to be causal: someone who really changes a feature gets the chance of a good "
    "outcome that such people have in the table. Where a feature only goes with the outcome, the gains from "
    "improving are overstated."
)
_MAX_NAMES = 30


def assumptions(setup: Setup) -> tuple[str, ...]:
    unknown = setup.dataset.unknown_outcomes
    return (*([unknown.sentence] if unknown else []), *inferred(setup), *column_order(setup), *causal(setup))


def column_order(setup: Setup) -> tuple[str, ...]:
    """Nothing can check the order of columns for a model that was fitted on a bare array."""
    if setup.source.table is None or setup.parameters.weights is not None:
        return ()
    if not isinstance(model_inputs(setup.parameters), int):
        return ()
    return (
        "The model was fitted on unnamed columns, which are taken to be, in this order: "
        f"{quoted_list(list(setup.source.schema.inputs), _MAX_NAMES)}. "
        "If it had another order, list that in `features`.",
    )


def causal(setup: Setup) -> tuple[str, ...]:
    applies = setup.source.table is not None and setup.source.schema.space.improvable.any()
    return (CAUSAL,) if applies else ()


def inferred(setup: Setup) -> tuple[str, ...]:
    """A sentence for each kind of column whose part was inferred, not stated."""
    inference, p = setup.dataset.inference, setup.parameters
    kinds: dict[str, list[Any]] = defaultdict(list)
    for name in inference.reasons:
        kinds[_kind(inference.features[name])].append(name)
    for name in inference.reasons:
        if codes := inference.features[name].missing_codes:
            kinds[f"Cells of {' or '.join(map(str, codes))} stand for no value and never change"].append(name)
    for name, why in inference.left_out.items():
        if name not in (p.label, *setup.group_columns):
            kinds[f"Left out ({why[0].lower()}{why[1:].rstrip('.')})"].append(name)
    if doubtful := list(setup.doubtful):
        kinds["Doubtful guesses, to check first"] = doubtful
    return tuple(f"{kind}: {quoted_list(names, _MAX_NAMES)}." for kind, names in kinds.items())


def _kind(feature: Feature) -> str:
    if feature.formula:
        return "Computed from other columns, which they follow"
    if feature.categorical:
        return "Fixed, as categories"
    if feature.change == "none":
        return "Fixed, as probable codes, flags, dates, past or outside facts, or personal traits"
    if feature.change == "improve":
        return "Chosen for real and never faked, as the size or term of the loan"
    return "Can be improved or faked, within the range seen in the table"
