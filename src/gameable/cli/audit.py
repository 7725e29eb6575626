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
    from gameable.batch.audit.audit import REPORT_FILE, Audit, check_audit_folder
    from gameable.batch.audit.evidence import run_audit
    from gameable.batch.audit.report.assumptions import drawn_outcomes
    from gameable.batch.audit.report.findings import findings
    from gameable.batch.audit.request import prepare_audit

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
    check_audit_folder(out, setup, request)
    with progress_bar("Auditing") as progress:
        audit = run_audit(setup, seed, request=request, progress=progress)
    Audit(audit).save(out)  # first, so that a closed pipe loses nothing
    drawn = drawn_outcomes(audit)
    lines = [" ".join(words) if topic in _IN_FULL else words[0] for topic, words in findings(audit).items()]
    print_list("Notes", [note for note in setup.notes if note != drawn])
    print_list("Findings", [line.replace("`", "").strip() for line in (*lines, drawn) if line])
    say(f"The report is {out / REPORT_FILE}")
