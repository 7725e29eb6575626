"""Rewiring a network so that people are tied to their own kind."""

import numpy as np

Tie = tuple[int, int]

_ATTEMPTS = 30  # at each tie: a small kind or a dense network may have no room for it


def rewire_to_like(
    ties: np.ndarray, kinds: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """As many ties, with `share` of those between unlike people now between like ones, if there is room.

    Ties are rows of two people. They trade ends, which keeps everyone's degree; only the few that find
    no partner move one end instead.
    """
    unlike = ties[kinds[ties[:, 0]] != kinds[ties[:, 1]]]
    chosen = random.permutation(unlike)[: round(share * len(unlike))]
    present = {_tie(one, other) for one, other in ties.tolist()}
    for rewire in (_trade_ends, _move_one_end):
        for _ in range(_ATTEMPTS):
            if len(chosen):
                chosen = rewire(random.permuted(random.permutation(chosen), axis=1), kinds, present, random)
                chosen = chosen[kinds[chosen[:, 0]] != kinds[chosen[:, 1]]]
    return np.fromiter(present, dtype=np.dtype((np.int64, 2)))


def _tie(one: int, other: int) -> Tie:
    return (one, other) if one < other else (other, one)


def _trade_ends(
    chosen: np.ndarray, kinds: np.ndarray, present: set[Tie], random: np.random.Generator
) -> np.ndarray:
    """Turn a–b and c–d into a–c and b–d, where a and c are alike. Returns the ties as they now are."""
    chosen = chosen[np.lexsort((kinds[chosen[:, 1]], kinds[chosen[:, 0]]))]
    first_kind, rows = kinds[chosen[:, 0]].tolist(), chosen.tolist()
    for row in range(random.integers(2), len(rows) - 1, 2):
        (a, b), (c, d) = rows[row : row + 2]
        traded = _tie(a, c), _tie(b, d)
        if first_kind[row] == first_kind[row + 1] and a != c and b != d and present.isdisjoint(traded):
            present.difference_update((_tie(a, b), _tie(c, d)))
            present.update(traded)
            rows[row : row + 2] = traded
    return np.array(rows)


def _move_one_end(
    chosen: np.ndarray, kinds: np.ndarray, present: set[Tie], random: np.random.Generator
) -> np.ndarray:
    """Turn a–b into a–c, where c is anyone like a. Returns the ties as they now are."""
    by_kind = np.argsort(kinds, kind="stable")
    start, stop = (np.searchsorted(kinds[by_kind], kinds[chosen[:, 0]], side) for side in ("left", "right"))
    rows = chosen.tolist()
    for row, c in enumerate(by_kind[random.integers(start, stop)].tolist()):
        a, b = rows[row]
        if a != c and _tie(a, c) not in present:
            present.remove(_tie(a, b))
            present.add(_tie(a, c))
            rows[row] = a, c
    return np.array(rows)
