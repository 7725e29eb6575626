"""`gameable run`."""

from contextlib import nullcontext

from gameable.cli import options
from gameable.cli.terminal import messages, output, print_list, print_table, printable, progress_bar, say


def command(
    scenario: options.Scenario = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    out: options.OptionalOut = None,
) -> None:
    """Simulate one scenario, and show the decisions before and after people respond."""
    from gameable.batch.run import run_files, simulate
    from gameable.data.folders import check_result_folder
    from gameable.model.scenario import open_scenario, prepare
    from gameable.views.run_text import heading, run_tables, what_happened

    opened = open_scenario(scenario)
    setup = prepare(opened, options.settings(assignments, model, trust_pickle))
    if out is not None:
        check_result_folder(out, run_files(setup))
    watched = setup.parameters.rounds > 1 and messages.is_terminal
    with progress_bar("Rounds") if watched else nullcontext() as progress:
        result = simulate(setup, setup.chosen_seed(seed), progress)
    # Written first, so that a closed pipe loses nothing.
    if out is not None:
        result.save(out)

    output.print(printable(heading(result.model)), style="bold")
    output.print()
    for headings, *rows in run_tables(result.model):
        print_table(headings, rows)
    output.print(what_happened(result.model))
    output.print()
    reminders = [
        f"This is a single run. To repeat all that the scenario was saved from, use `gameable {name}`."
        for name in (opened.sections if opened.seed is not None else ())
    ]
    print_list("Notes", [*result.notes, *reminders])
    advice = ["`gameable init` writes what was inferred to a scenario file that you can correct."]
    print_list("Assumptions", [*result.assumptions, *(advice if setup.guesses else ())])
    say("Add --out DIR to keep the tables and pictures." if out is None else f"Results are in {out}")
