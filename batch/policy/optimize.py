"""`gameable.optimize`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gameable.batch.policy.report import cautions, front_figure, policy_files, verdict, write_policy_search
from gameable.batch.policy.search import PolicySearch, search_policy
from gameable.batch.stored import stored_options
from gameable.batch.sweep.plan import stored_axes
from gameable.data.files import user_path
from gameable.data.folders import check_result_folder, result_folder
from gameable.model.scenario import prepare

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_STORED = ("vary", "maximize", "minimize", "require", "replicates")


@dataclass(frozen=True, eq=False, repr=False)
class Optimization(PolicySearch):
    """Has `winner`, `confirmed`, `policies`, `front` and `confirmation`. Print it for the verdict."""

    def __repr__(self) -> str:
        return "\n".join([*verdict(self), *cautions(self)])

    def plot(self) -> "Figure":
        """The trade-off between the Institution's utility and people's welfare."""
        return front_figure(self)

    def save(self, folder: str | Path) -> None:
        with result_folder(folder) as staging:
            write_policy_search(self, staging)


def optimize(
    scenario: str | Path | None = None,
    *,
    vary: Mapping[str, Any] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    require: str | Iterable[str] | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    **parameters: Any,
) -> Optimization:
    """Find the best policy that meets the requirements, and confirm it on fresh seeds.

    `vary` maps parameters to the values to try: by default, feedback noise, detection and the threshold
    shift. The goal is to maximize `institution_utility` unless another metric is named. `require` lists
    bounds on metrics' means, such as "tpr_gap<=0.05". Any parameter may be set by keyword.
    """
    setup = prepare(scenario, parameters)
    given = dict(zip(_STORED, (vary, maximize, minimize, require, replicates), strict=True))
    options = _stored_options(scenario, vary is None)
    if maximize is not None or minimize is not None:
        options |= {"maximize": None, "minimize": None}
    options |= {name: value for name, value in given.items() if value is not None}
    if out is not None:
        check_result_folder(out, policy_files(setup))
    search = search_policy(setup, **options, seed=seed, workers=workers, progress=progress)
    result = Optimization(*(getattr(search, field.name) for field in fields(search)))
    if out is not None:
        result.save(out)
    return result


def _stored_options(scenario: str | Path | None, with_axes: bool) -> dict[str, Any]:
    """The [optimize] table of a scenario file."""
    stored = stored_options(scenario, "optimize", (*_STORED, "not_stored"))
    options = {name: stored[name] for name in _STORED if name in stored}
    if with_axes and "vary" in stored:
        path = user_path(str(scenario))
        options["vary"] = stored_axes(stored, path if path.is_dir() else path.parent, ())
    return options
