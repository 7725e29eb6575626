"""Completing parameters against their people: names as the table spells them, and sizes within limits."""

from itertools import compress
from typing import Any

import pandas as pd

from gameable.core.errors import InputError, counted
from gameable.core.moves.space import refuse_hidden
from gameable.core.parameters import Parameters
from gameable.core.people.population import Source
from gameable.data.tables.columns import find_column, find_value, is_numeric
from gameable.model.sources import Dataset

MAX_CELLS = 200_000_000  # people × features
MAX_TIES = 20_000_000
MAX_PEERS_SEEN = 2_000_000_000
MAX_TRACKED = 2_000_000


def completed(parameters: Parameters, dataset: Dataset) -> Parameters:
    source = dataset.source
    people = parameters.n_people or source.size
    _check_size(people, parameters, source)
    _check_combinations(people, parameters, dataset)
    settled = {
        "n_people": people,
        "groups": _groups(parameters, source),
        "weights": _weights(parameters, source),
        "amount": _amount(parameters, source),
    }
    for table in filter(None, (dataset.table, dataset.test_table)):
        table.require([settled["amount"]])
    return parameters.model_copy(update={**dataset.settled, **settled})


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


def _check_combinations(people: int, parameters: Parameters, dataset: Dataset) -> None:
    p, source = parameters, dataset.source
    if (categories := source.schema.categories) and p.weights is None and p.learner == "simplex-logistic":
        raise InputError(
            f"simplex-logistic takes numeric features only, but {categories[0]!r} is a category. "
            "List the numeric ones in `features`, or choose another learner."
        )
    if p.capacity is not None and p.capacity > (applicants := dataset.applicants(people)):
        raise InputError(
            f"capacity is {p.capacity:,}, but there are only {applicants:,.0f} people. "
            "Lower it, or leave it unset."
        )
    if p.test_data is not None and p.holdout and source.table is not None:
        raise InputError("test_data and holdout both keep people out of training. Keep one of them.")
    if p.cost is not None and (switches := source.schema.space.switches):
        raise InputError(
            f"A `cost` of your own prices moves in numbers, but {switches[0].names[0]!r} can be "
            "switched to another value or a blank. Fix that feature, or leave `cost` unset."
        )
    if p.explanation == "peers" and people * p.peers > MAX_PEERS_SEEN:
        raise InputError(
            f"n_people × peers is {people * p.peers:,}, and the limit is {MAX_PEERS_SEEN:,}. Lower one."
        )
    if p.track_people and people * p.rounds > MAX_TRACKED:
        raise InputError(
            f"track_people would keep {people * p.rounds:,} records (people × rounds), and the limit is "
            f"{MAX_TRACKED:,}. Lower n_people or rounds."
        )


def _amount(parameters: Parameters, source: Source) -> Any:
    if parameters.amount is None:
        return None
    frame, schema = source.frame, source.schema
    name = find_column(schema.names if frame is None else frame.columns, parameters.amount, "amount")
    if frame is None:
        return name
    column = _without_codes(frame[name], source)
    if not is_numeric(column) or name in schema.categories or column.isna().all():
        raise InputError(f"The amount column {name!r} must hold numbers.")
    if (negative := (column < 0).to_numpy(dtype=bool, na_value=False)).any():
        raise InputError(
            f"The amount column {name!r} has a negative amount, {column[negative].iloc[0]:,} in row "
            f"{int(negative.argmax()) + 1:,}. Correct it, or choose another column."
        )
    return name


def blank_amounts(name: Any, source: Source) -> list[str]:
    if name is None or source.frame is None:
        return []
    blanks = int(_without_codes(source.frame[name], source).isna().sum())
    note = f"The amount {name!r} is blank in {counted(blanks, 'row')}. Such a loan counts as the median."
    return [note] if blanks else []


def _without_codes(column: pd.Series, source: Source) -> pd.Series:
    feature = source.schema.features.get(column.name)
    return column.mask(column.isin(feature.missing_codes)) if feature else column


def _groups(parameters: Parameters, source: Source) -> dict[Any, dict[str, Any]] | None:
    if not parameters.groups:
        return None
    if not source.groups:
        raise InputError("`groups` needs `group`, the column that says who is in which.")
    groups: dict[Any, dict[str, Any]] = {}
    for name, overrides in parameters.groups.items():
        group = (
            source.groups[source.groups.index(name)]
            if name in source.groups
            else find_value(source.groups, name, "group")
        )
        if group in groups:
            raise InputError(f"`groups` lists {group!r} twice. Keep one entry.")
        groups[group] = overrides
    return groups


def _weights(parameters: Parameters, source: Source) -> dict[Any, float] | list[float] | None:
    weights, schema = parameters.weights, source.schema
    if isinstance(weights, list) and len(weights) == (~schema.space.hidden).sum():
        given = iter(weights)
        weights = [0.0 if hidden else next(given) for hidden in schema.space.hidden]
    if isinstance(weights, list) and len(weights) != len(schema.names):
        raise InputError(
            f"weights has {len(weights)} numbers, but there are {len(schema.names)} numeric features: "
            f"{', '.join(map(str, schema.names[:40]))}. Give one for each, or give them by name."
        )
    if not isinstance(weights, dict):
        refuse_hidden(compress(schema.names, weights or ()), schema.features, "There is a weight on")
        return weights
    named = {find_column(schema.features, name, "weight's"): weight for name, weight in weights.items()}
    if len(named) < len(weights):
        raise InputError("weights names a column twice. Keep one entry.")
    refuse_hidden(compress(named, named.values()), schema.features, "There is a weight on")
    if category := next((name for name in named if name in schema.categories), None):
        raise InputError(f"{category!r} is a category, so it cannot have a weight. Turn it into 0/1 columns.")
    return named
