"""The one-feature model in bare NumPy, sharing no code, settings or random numbers with the package."""

import numpy as np

PEOPLE = 100


def _thresholds(x, y):
    """L2-regularised logistic regression for every run at once, by Newton's method."""
    design = np.stack([x, np.ones_like(x)], axis=-1)
    ridge, beta = np.diag([1.0, 0.0]), np.zeros((len(x), 2))
    for _ in range(12):
        p = 1 / (1 + np.exp(-np.einsum("rnk,rk->rn", design, beta)))
        gradient = np.einsum("rnk,rn->rk", design, p - y) + beta @ ridge
        hessian = np.einsum("rnk,rn,rnl->rkl", design, p * (1 - p), design) + ridge
        beta -= np.linalg.solve(hessian, gradient[..., None])[..., 0]
    return -beta[:, 1:] / beta[:, :1]


class BareModel:
    def __init__(self, runs, epsilon):
        self.random, self.epsilon = np.random.default_rng(7), epsilon
        self.x = self.random.random((runs, PEOPLE))
        self.y = self._outcomes(self.x)
        self.threshold = _thresholds(self.x, self.y)

    def _outcomes(self, x):
        if not self.epsilon:
            return x >= 0.5
        return self.random.random(x.shape) < 1 / (1 + np.exp((0.5 - x) / self.epsilon))

    def deltas(self, phi, sigma, alpha=0.0, imitators=0, c_i=3.0, c_f=1.5, c_d=4.5):
        """Each run's change in true and in false positives."""
        x, rejected = self.x, self.x < self.threshold
        gap = np.maximum(0, self.threshold + sigma * self.random.normal(size=x.shape) - x) * rejected
        if phi < 1:
            fake = np.minimum(gap, (phi * (c_i - c_f) / (1 + c_d)) ** (phi / (1 - phi)))
        else:
            fake = gap * (c_d < c_i - 1 - c_f)
        risk = np.minimum(1, fake ** (1 / phi))
        worthwhile = 1 - risk - c_i * (gap - fake) - c_f * fake - risk * c_d > 0
        moves = np.stack([gap - fake, fake]) * worthwhile
        pool = rejected[:, imitators:].sum(axis=1, keepdims=True)
        mean = moves[..., imitators:].sum(axis=-1, keepdims=True) / np.maximum(pool, 1)
        blend = alpha * (pool > 0) * rejected[:, :imitators]
        moves[..., :imitators] += blend * (mean - moves[..., :imitators])
        accepted, y = x + moves.sum(axis=0) >= self.threshold, self._outcomes(x + moves[0])
        return (
            (accepted & y).sum(axis=1) - (~rejected & self.y).sum(axis=1),
            (accepted & ~y).sum(axis=1) - (~rejected & ~self.y).sum(axis=1),
        )
