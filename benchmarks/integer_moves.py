"""How near the cost of a bounded or whole-step move comes to an exact solver's, on small random cases."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gameable.core.solvers.linear import best_response

# The cases and the reference solvers are those of the tests; the seed is not.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "core"))
from ratio_cards import cost_ratios, drawn_case
from response_cases import achieved_loss, enumerated_loss, random_case, random_integer_case, slsqp_loss


def compare(title: str, count: int, draw: Callable[[], Any], solve: Callable[[Any], float]) -> None:
    """Cases in which the reference stays put are left out, as they are too easy to agree on."""
    ratios: list[float] = []
    while len(ratios) < count:
        case = draw()
        best = solve(case)
        if best < case.costs.benefit:
            found = achieved_loss(best_response(case), case)
            ratios.append((found + 1e-9) / (best + 1e-9))
    close = np.less_equal(ratios, 1.01)
    print(
        f"{title}: {close.sum():,} of {count:,} ({close.mean():.2%}) within 1%; "
        f"cost ratio {np.quantile(ratios, 0.99):.4f} at the 99th percentile, {max(ratios):.4f} at worst"
    )


def compare_cards(*, monotone: bool) -> None:
    ratios = np.hstack(
        [cost_ratios(*drawn_case(seed, whole=True, monotone=monotone)) for seed in range(100, 124)]
    )
    print(
        f"A card with ratios, {'steady' if monotone else 'random'} points: {(ratios <= 1.01).sum():,} of "
        f"{len(ratios):,} within 1%; {np.isinf(ratios).sum()} find no way in; "
        f"cost ratio {ratios[np.isfinite(ratios)].max():.2f} at worst"
    )


def main() -> None:
    rng, start = np.random.default_rng(1), time.process_time()
    compare("Whole steps, against enumeration", 3000, lambda: random_integer_case(rng), enumerated_loss)
    compare("Bounded, against SLSQP", 500, lambda: random_case(rng, rng.integers(2, 6)), slsqp_loss)
    compare_cards(monotone=True)
    compare_cards(monotone=False)
    print(f"{time.process_time() - start:.0f} s of CPU")


if __name__ == "__main__":
    main()
