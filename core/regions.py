"""The six regions of Ebrahimi et al., where bias changes what a person does."""

import numpy as np

from gameable.core.arrays import Array

REGIONS = {
    0: "would not move either way",
    1: "believes they are accepted",
    2: "makes a futile effort",
    3: "undershoots",
    4: "overshoots",
    5: "makes a needless effort",
    6: "gives up",
}


def region(
    *, accepted: Array, rational_moves: Array, believes_accepted: Array, moves: Array, gets_in: Array
) -> Array:
    """Each person's region, from how they would fare as a rational and as a biased person."""
    conditions = [
        moves & accepted,
        moves & ~rational_moves,
        moves & gets_in,
        moves,
        rational_moves & believes_accepted,
        rational_moves,
    ]
    return np.select(np.broadcast_arrays(*conditions), [5, 2, 4, 3, 1, 6], 0)
