"""`gameable run`."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

from gameable.cli import options
from gameable.cli.parsing import parse_settings
from gameable.cli.terminal import messages, output, print_list, print_table, printable, progress_bar

if TYPE_CHECKING:
    from gameable.batch.run import Run


def command(
    scenario: options.Scenario = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    out: options.OptionalOut = None,
) -> None:
    """Simulate one scenario, and show the decisions before and after people respond."""
    settings = options.with_model(parse_settings(assignments), model, trust_pickle)

    from gameable.batch.run import run_files, simulate, write_run
    from gameable.data.folders import check_result_folder, result_folder
    from gameable.model.scenario import open_scenario, prepare

    opened = open_scenario(scenario)
    setup = prepare(opened, settings)
    notes = [
        f"This is a single run. To repeat all that the scenario was saved from, use `gameable {name}`."
        for name in (opened.sections if opened.seed is not None else ())
    ]
    if out is not None:
        check_result_folder(out, run_files(setup))
    watched = setup.parameters.rounds > 1 and messages.is_terminal
    with progress_bar("Rounds") if watched else nullcontext() as progress:
        result = simulate(setup, setup.chosen_seed(seed), progress)
    # Written first, so that a closed pipe loses nothing.
    if out is not None:
        with result_folder(out) as folder:
            write_run(result, folder)
    _show(result, notes)
    ending = "Add --out DIR to keep the tables and pictures." if out is None else f"Results are in {out}"
    output.print(printable(ending), soft_wrap=True)


def _show(result: "Run", notes: list[str]) -> None:
    from gameable.views.run_text import heading, run_tables, what_happened

    output.print(printable(heading(result.model)), style="bold")
    output.print()
    for headings, *rows in run_tables(result.model):
        print_table(headings, rows)
    output.print(what_happened(result.model))
    output.print()
    print_list("Notes", [*result.notes, *notes])
    advice = ["`gameable init` writes what was inferred to a scenario file that you can correct."]
    inference = result.model.setup.dataset.inference
    print_list("Assumptions", [*result.assumptions, *(advice if inference and inference.reasons else ())])
