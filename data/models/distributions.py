"""The SciPy distributions of a stored parameter search, read as plain data.

SciPy executes a string from a distribution's state as it restores it, so that state is never loaded.
"""

from typing import Any


class Distribution:
    """Draws as SciPy's distribution of this `name` does, which is all that a search asks of one."""

    name: str
    args: tuple[Any, ...]
    kwds: dict[str, Any]

    def rvs(self, size: int | None = None, random_state: Any = None) -> Any:
        from scipy import stats

        family = getattr(stats, self.name)
        if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise ValueError(f"SciPy has no distribution called {self.name!r}")
        return family.rvs(*self.args, **self.kwds, size=size, random_state=random_state)


def as_plain_distribution(node: dict[str, Any]) -> dict[str, Any]:
    """A node of a skops schema. One of a frozen distribution becomes that of a `Distribution`."""
    if node.get("__class__") not in ("rv_continuous_frozen", "rv_discrete_frozen"):
        return node
    state = node["content"]["content"]
    name = state["dist"]["content"]["content"]["name"]
    kept = {"name": name, "args": state["args"], "kwds": state["kwds"]}
    return {
        **node,
        "__class__": "Distribution",
        "__module__": __name__,
        "content": {**node["content"], "content": kept},
    }
