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


def _cell(panel, across, up):
    if panel in ("S1A", "S1B", "S3A"):
        return {"phi": across, "sigma": up}
    if panel == "S4":
        return {"phi": 1, "sigma": 0.01, "c_i": across, "c_d": up, "c_f": 0.5}
    phi = {"S2A": 0.5, "S2D": 0.5, "S2C": 0.9, "S2F": 0.9}.get(panel, 0.7)
    return {"phi": phi, "sigma": 0.001, "alpha": across, "imitators": round(up * PEOPLE)}


def bare_panel(panel, cells, runs):
    """The panel's values at `cells`, a table whose first two columns are its axes."""
    model = BareModel(runs, epsilon=0.1 if panel.startswith("S3") else 0)
    tp, fp = np.transpose(
        [np.mean(model.deltas(**_cell(panel, *row[:2])), axis=1) for row in cells.to_numpy()]
    )
    return tp if panel == "S1B" else tp / (tp + fp) if panel in ("S2D", "S2E", "S2F") else fp


def most_rmse(panel):
    return {"S4": 0.9, "S2D": 0.05, "S2E": 0.05, "S2F": 0.05}.get(panel, 0.6)
