"""Rewiring a network so that people are tied to their own kind."""

import numpy as np

Tie = tuple[int, int]

_ATTEMPTS = 20  # by each method: a small kind or a dense network may have no room for a tie


def rewire_to_like(
    ties: np.ndarray, kinds: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """As many ties, with `share` of those between unlike people now between like ones, if there is room.

    Ties are rows of two people. They trade ends, which keeps everyone's degree; only the few that find
    no partner move one end instead.
    """

    def unlike(rows: np.ndarray) -> np.ndarray:
        return kinds[rows[:, 0]] != kinds[rows[:, 1]]

    def shuffled(rows: np.ndarray) -> np.ndarray:
        return random.permuted(random.permutation(rows), axis=1)

    present = {_tie(one, other) for one, other in ties.tolist()}
    pending = shuffled(ties[unlike(ties)])[: round(share * unlike(ties).sum())]
    spare = shuffled(ties[~unlike(ties)])
    for attempt in range(3 * _ATTEMPTS):
        if not len(pending):
            break
        if attempt < _ATTEMPTS:
            pending = _trade_ends(shuffled(pending), kinds, present)
        elif attempt < 2 * _ATTEMPTS:
            # What is left belongs mostly to hubs, who cannot trade with themselves: lend them partners.
            lent, spare = spare[: len(pending)], spare[len(pending) :]
            pending = _trade_ends(shuffled(np.concatenate([pending, lent])), kinds, present)
        else:
            pending = _move_one_end(shuffled(pending), kinds, present, random)
        pending = pending[unlike(pending)]
    return np.fromiter(present, dtype=np.dtype((np.int64, 2)))


def _tie(one: int, other: int) -> Tie:
    return (one, other) if one < other else (other, one)


def _trade_ends(ties: np.ndarray, kinds: np.ndarray, present: set[Tie]) -> np.ndarray:
    """Turn a–b and c–d into a–c and b–d, where a and c are alike. Returns the ties as they now are."""
    ties = ties[np.argsort(kinds[ties[:, 0]], kind="stable")]
    first_kind, rows = kinds[ties[:, 0]].tolist(), ties.tolist()
    for row in range(0, len(rows) - 1, 2):
        (a, b), (c, d) = rows[row : row + 2]
        traded = _tie(a, c), _tie(b, d)
        if first_kind[row] == first_kind[row + 1] and a != c and b != d and present.isdisjoint(traded):
            present.difference_update((_tie(a, b), _tie(c, d)))
            present.update(traded)
            rows[row : row + 2] = traded
    return np.array(rows)


def _move_one_end(
    ties: np.ndarray, kinds: np.ndarray, present: set[Tie], random: np.random.Generator
) -> np.ndarray:
    """Turn a–b into a–c, where c is anyone like a. Returns the ties as they now are."""
    by_kind = np.argsort(kinds, kind="stable")
    start, stop = (np.searchsorted(kinds[by_kind], kinds[ties[:, 0]], side) for side in ("left", "right"))
    rows = ties.tolist()
    for row, c in enumerate(by_kind[random.integers(start, stop)].tolist()):
        a, b = rows[row]
        if a != c and _tie(a, c) not in present:
            present.remove(_tie(a, b))
            present.add(_tie(a, c))
            rows[row] = a, c
    return np.array(rows)
