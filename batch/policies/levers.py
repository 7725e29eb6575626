"""What a policy search tries, and how often, unless it is told."""

import numpy as np

from gameable.model.setup import Setup

# Distances are shares of the features' span.
_FINE = {
    "feedback_noise": (0, 0.05, 0.1, 0.2, 0.4),
    "detection": (0, 0.25, 0.5, 0.75, 1),
    "threshold_shift": (-0.2, -0.15, -0.1, -0.05, 0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4),
}
_COARSE = {
    "feedback_noise": (0, 0.2),
    "detection": (0, 0.5, 1),
    "threshold_shift": (-0.2, -0.1, 0, 0.1, 0.2, 0.4),
}
_DISTANCES = ("feedback_noise", "threshold_shift")

# Work is counted in features of people who are free to move.
_WORK = 100_000_000
_HEAVY_RUN = 100_000
_REPLICATES = 3, 200
_CONFIRMATIONS = 20, 1000


def usual_levers(setup: Setup) -> dict[str, list[float]]:
    """A grid over noise, detection and the threshold, as far as they matter. It is coarser for slow runs."""
    schema, p = setup.source.schema, setup.parameters
    span = float(f"{np.median(schema.spread / schema.unit):.1g}")
    levers = {}
    for name, values in (_FINE if _work(setup) < _HEAVY_RUN else _COARSE).items():
        if setup.idle_reason(name):
            continue
        scaled = (float(f"{value * (span if name in _DISTANCES else 1):.6g}") for value in values)
        levers[name] = sorted({*scaled, getattr(p, name)})
    return levers


def usual_replicates(setup: Setup, cells: int) -> int:
    return int(np.clip(_WORK // (cells * _work(setup)), *_REPLICATES))


def confirming_replicates(replicates: int) -> int:
    """More than the search had, since only two policies are run."""
    return max(int(np.clip(5 * replicates, *_CONFIRMATIONS)), replicates)


def _work(setup: Setup) -> int:
    """A rough measure of one run."""
    p, schema = setup.parameters, setup.source.schema
    per_person = len(schema.names) * (4 if schema.limits.binding else 1)
    if not (p.surely_linear and all(each.vectorized for each in setup.cast.classes)):
        per_person += 1000
    work = int(p.n_people or 0) * per_person * p.rounds
    return 30 * max(work, 10_000) if p.anticipates else work
