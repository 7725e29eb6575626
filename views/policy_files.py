"""The files of a policy search."""

from pathlib import Path
from typing import Any

from gameable.batch.policy import PolicySearch
from gameable.batch.sweeping.plan import plan_of
from gameable.batch.sweeping.section import section_of
from gameable.data.folders import write_atomically
from gameable.data.spreadsheets import write_csv
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.setup import Setup
from gameable.views.policy_plots import front_figure
from gameable.views.policy_text import cautions, verdict
from gameable.views.style import house_style

WINNER = "winner"


def policy_files(setup: Setup) -> list[str]:
    """What `write_policy_search` writes, at most."""
    scenario = scenario_files(setup)
    own = ["policies.csv", "front.csv", "front.png", "confirmation.csv", "failures.csv", "verdict.txt"]
    return [*own, *scenario, *(f"{WINNER}/{name}" for name in scenario)]


def write_policy_search(search: PolicySearch, folder: Path) -> None:
    write_scenario(search.setup, search.seed, folder, {"optimize": _options(search)})
    write_csv(search.policies, folder / "policies.csv")
    write_csv(search.front, folder / "front.csv")
    write_atomically(folder / "verdict.txt", "\n".join([*verdict(search), *cautions(search), ""]))
    with house_style():
        front_figure(search).savefig(folder / "front.png")
    if len(search.failures):
        write_csv(search.failures, folder / "failures.csv")
    if search.winner is not None:
        write_csv(search.confirmation, folder / "confirmation.csv")
        (folder / WINNER).mkdir()
        write_scenario(search.setup.varied(search.winner), search.seed, folder / WINNER)


def _options(search: PolicySearch) -> dict[str, Any]:
    plan = plan_of(search.setup, search.cells, search.replicates, search.seed, lambda: None)
    return {
        "maximize" if search.goal.maximized else "minimize": search.goal.metric,
        "require": [str(each) for each in search.requirements],
        **section_of(plan),
    }
