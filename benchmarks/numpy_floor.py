"""The S1 experiment in bare NumPy: two metrics, no agents, no scikit-learn and nothing written."""

import numpy as np

REPLICATES, PEOPLE, BENEFIT, IMPROVE_COST, FAKE_COST, PENALTY = 200, 100, 1.0, 3.0, 1.5, 4.5
DETECTIONS = np.linspace(0.2, 1, 50)[:49]
NOISES = np.linspace(0.01, 0.5, 50)[:49]


def thresholds(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The boundary of each replicate's L2-regularised logistic regression, by Newton's method."""
    design, ridge = np.stack([x, np.ones_like(x)], axis=-1), np.diag([1.0, 0.0])
    theta = np.zeros((len(x), 2))
    for _ in range(8):
        chance = 1 / (1 + np.exp(-np.einsum("rpf,rf->rp", design, theta)))
        slope = np.einsum("rpf,rp->rf", design, chance - y) + theta @ ridge
        curvature = np.einsum("rpf,rp,rpg->rfg", design, chance * (1 - chance), design) + ridge
        theta -= np.linalg.solve(curvature, slope[..., None])[..., 0]
    return -theta[:, 1:] / theta[:, :1]


def mean_deltas() -> np.ndarray:
    """ΔTP and ΔFP, shaped (detections, noises, 2). All cells share people. Only the rejected act."""
    random = np.random.default_rng(0)
    everyone = random.random((REPLICATES, PEOPLE))
    shortfall = thresholds(everyone, everyone >= 0.5) - everyone
    x, shortfall = everyone[shortfall > 0], shortfall[shortfall > 0]
    luck = random.standard_normal(len(x))
    deltas = np.empty((len(DETECTIONS), len(NOISES), 2))
    for column, noise in enumerate(NOISES):
        gap = np.maximum(shortfall + noise * luck, 1e-12)
        for row, detection in enumerate(DETECTIONS):
            balance = detection * (IMPROVE_COST - FAKE_COST) / (BENEFIT + PENALTY)
            fake = np.minimum(gap, balance ** (detection / (1 - detection)))
            improve = gap - fake
            loss = IMPROVE_COST * improve + FAKE_COST * fake + fake ** (1 / detection) * (BENEFIT + PENALTY)
            accepted = (loss < BENEFIT) & (luck >= 0)
            good = np.count_nonzero(accepted & (x + improve >= 0.5))
            deltas[row, column] = good, np.count_nonzero(accepted) - good
    return deltas / REPLICATES


if __name__ == "__main__":
    print(*mean_deltas().mean(axis=(0, 1)))
