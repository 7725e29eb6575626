"""Completing parameters against their population, and refusing those that do not fit it."""

from typing import Any

from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.population import Source
from gameable.data.columns import find_column, find_value
from gameable.model.origins import Origin

MAX_CELLS = 200_000_000  # people × features
MAX_TIES = 20_000_000


def resolved(parameters: Parameters, origin: Origin) -> Parameters:
    source = origin.source
    people = parameters.n_people or source.size
    _check_size(people, parameters, source)
    _check_learner(parameters, source)
    settled = {
        "n_people": people,
        "groups": _groups(parameters, source),
        "weights": _weights(parameters, source),
    }
    return parameters.model_copy(update={**origin.settled, **settled})


def _check_size(people: int, parameters: Parameters, source: Source) -> None:
    if source.table is not None and people > source.size:
        raise InputError(f"n_people is {people:,}, but the table has only {source.size:,} rows.")
    if people * len(source.schema.names) > MAX_CELLS:
        raise InputError(
            f"{people:,} people with {len(source.schema.names):,} features are past the limit of "
            f"{MAX_CELLS:,} values. Lower n_people."
        )
    network = parameters.network
    if isinstance(network, str):
        if (ties := people * min(parameters.network_degree, people) // 2) > MAX_TIES:
            raise InputError(
                f"The network would have {ties:,} ties, and the limit is {MAX_TIES:,}. "
                "Lower n_people or network_degree."
            )
    elif network is not None and len(network) != people:
        raise InputError(
            f"The network has {len(network):,} nodes, but there are {people:,} people. "
            "Give it one node per person, including those with no ties, or set n_people."
        )


def _check_learner(parameters: Parameters, source: Source) -> None:
    categories = source.schema.categories
    if categories and parameters.weights is None and parameters.learner == "simplex-logistic":
        raise InputError(
            f"simplex-logistic takes numeric features only, but {categories[0]!r} is a category. "
            "List the numeric ones in `features`, or choose another learner."
        )


def _groups(parameters: Parameters, source: Source) -> dict[Any, dict[str, Any]] | None:
    if not parameters.groups:
        return None
    if not source.groups:
        raise InputError("`groups` needs `group`, the column that says who is in which.")
    groups: dict[Any, dict[str, Any]] = {}
    for name, overrides in parameters.groups.items():
        exact = name in source.groups
        group = (
            source.groups[source.groups.index(name)] if exact else find_value(source.groups, name, "group")
        )
        if group in groups:
            raise InputError(f"`groups` lists {group!r} twice. Keep one entry.")
        groups[group] = overrides
    return groups


def _weights(parameters: Parameters, source: Source) -> dict[Any, float] | list[float] | None:
    weights, schema = parameters.weights, source.schema
    if isinstance(weights, list) and len(weights) != len(schema.names):
        raise InputError(
            f"weights has {len(weights)} numbers, but there are {len(schema.names)} numeric features: "
            f"{', '.join(map(str, schema.names[:40]))}. Give one for each, or give them by name."
        )
    if not isinstance(weights, dict):
        return weights
    named = {find_column(schema.features, name, "weight's"): weight for name, weight in weights.items()}
    if len(named) < len(weights):
        raise InputError("weights names a column twice. Keep one entry.")
    if category := next((name for name in named if name in schema.categories), None):
        raise InputError(f"{category!r} is a category, so it cannot have a weight. Turn it into 0/1 columns.")
    return named
