"""A network as a table with a row per tie: `source`, `target`, and optionally `weight` and `type`."""

from pathlib import Path

import networkx
import numpy as np
import pandas as pd
from scipy import sparse

from gameable.core.errors import InputError
from gameable.data.folders import write_csv
from gameable.data.tables.columns import folded, is_numeric
from gameable.data.tables.limits import MAX_ROWS
from gameable.data.tables.reading import read_table

_ALIASES = {"from": "source", "to": "target"}
_FORM = "An edge list has the columns source and target, and may have weight and type."


def read_edge_list(path: str | Path) -> networkx.Graph:
    """People are numbered in the table's order. A row with no target names someone with no ties."""
    table = read_table(path)
    roles = {name: _ALIASES.get(folded(name), folded(name)) for name in table.frame}
    table.require(name for name, role in roles.items() if role in ("source", "target", "weight", "type"))
    frame = table.frame.rename(columns=roles)
    if not {"source", "target"} <= set(frame) or not frame.columns.is_unique:
        raise InputError(f"{path} has the columns {', '.join(frame.columns[:8])}. {_FORM}")
    sources, targets = (_people(frame[name], path) for name in ("source", "target"))
    if np.isnan(sources).any():
        raise InputError(f"{path}, data row {np.isnan(sources).argmax() + 1} has no source. Fill it in.")
    linked = ~np.isnan(targets)
    edges = frame[linked]
    weights = edges.get("weight", pd.Series(1.0, edges.index))
    if len(edges) and (not is_numeric(weights) or weights.hasnans or (weights < 0).any()):
        raise InputError(f"{path}: each tie's weight must be a number, 0 or more.")
    graph = networkx.DiGraph() if _directed(edges, path) else networkx.Graph()
    graph.add_nodes_from(np.union1d(sources, targets[linked]).astype(int).tolist())
    ends = (each[linked].astype(int).tolist() for each in (sources, targets))
    for source, target, weight in zip(*ends, weights.astype(float).tolist(), strict=True):
        if graph.get_edge_data(source, target, {"weight": weight})["weight"] != weight:
            raise InputError(f"{path} gives the tie between {source} and {target} two weights. Keep one.")
        graph.add_edge(source, target, weight=weight)
    return graph


def write_edge_list(adjacency: sparse.csr_array, path: Path, *, directed: bool) -> bool:
    """Write the sparse matrix of who looks at whom, if it can be read again, and say whether it was."""
    matrix = sparse.coo_array(adjacency if directed else sparse.triu(adjacency))
    edges = pd.DataFrame(
        {"source": matrix.row, "target": pd.array(matrix.col, "Int64"), "weight": matrix.data}
    )
    alone = np.setdiff1d(np.arange(matrix.shape[0]), np.concatenate([matrix.row, matrix.col]))
    frame = pd.concat([edges, pd.DataFrame({"source": alone})], ignore_index=True)
    if len(frame) > MAX_ROWS:
        return False
    write_csv(frame.assign(type="directed" if directed else "undirected"), path)
    return True


def _people(column: pd.Series, path: str | Path) -> np.ndarray:
    present = column.dropna()
    if len(present) and not (is_numeric(present) and ((present % 1 == 0) & (present.abs() < 2**53)).all()):
        raise InputError(
            f"{path}: the column {column.name} must hold people's numbers, in the order of the table's rows."
        )
    return column.to_numpy(dtype=float, na_value=np.nan)


def _directed(edges: pd.DataFrame, path: str | Path) -> bool:
    kinds = set(map(folded, edges["type"].unique())) if "type" in edges else set()
    if len(kinds) > 1 or kinds - {"directed", "undirected"}:
        raise InputError(f"{path}: type must be directed for every tie, or undirected for every tie.")
    return "directed" in kinds
