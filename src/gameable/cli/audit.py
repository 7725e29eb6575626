"""`gameable audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gameable.cli import options
from gameable.cli.terminal import print_list, progress_bar, say

Monitor = Annotated[
    Path | None, Option(metavar="DIR", help="Take the share of liars from this monitor's verified sample.")
]
Challengers = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Another model to compare: a file, strategic or refit. Repeatable."),
]
# The topics whose findings are printed with their detail. The others are headlines alone.
_IN_FULL = ("exposure", "law", "concerns", "loss", "advice", "gaming", "harm")


def command(
    subject: Annotated[str, options.SUBJECT],
    out: options.Out,
    label: options.Label = None,
    favorable: options.Favorable = None,
    group: options.Group = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    assignments: options.Set = None,
    seed: options.Seed = None,
    allow_misleading: options.AllowMisleading = None,
    calibration: options.Calibration = None,
    monitor: Monitor = None,
    challenger: Challengers = None,
) -> None:
    """Report who could lie their way past a model, what that would cost, and what to change."""
    from gameable.batch.audit.audit import REPORT_FILE, audit_files, write_audit
    from gameable.batch.audit.evidence import run_audit
    from gameable.batch.audit.report.assumptions import drawn_outcomes
    from gameable.batch.audit.report.findings import findings
    from gameable.batch.audit.request import prepare_audit
    from gameable.data.folders import check_result_folder, result_folder

    trusts_model = trust_pickle and bool(model or not challenger)  # or else the trust is for the challengers
    settings = options.settings(
        assignments, model, trusts_model, label=label, favorable=favorable, group=group
    )
    setup, request = prepare_audit(
        subject,
        settings,
        allow_misleading=allow_misleading,
        model_file=model,
        calibration=calibration,
        monitor=monitor,
        challengers=challenger or None,
        trust_pickle=trust_pickle,
    )
    seed = setup.chosen_seed(seed)
    check_result_folder(out, audit_files(setup, calibrated=request.draws is not None))
    with progress_bar("Auditing") as progress:
        audit = run_audit(setup, seed, request=request, progress=progress)
    # Written first, so that a closed pipe loses nothing.
    with result_folder(out) as folder:
        write_audit(audit, folder)
    drawn = drawn_outcomes(audit).replace("`", "")
    lines = [f"{head} {detail}" if topic in _IN_FULL else head for topic, head, detail in findings(audit)]
    print_list("Notes", [note for note in setup.notes if note.replace("`", "") != drawn])
    print_list("Findings", [*(line.removesuffix(drawn).strip() for line in lines), *filter(None, [drawn])])
    say(f"The report is {out / REPORT_FILE}")
