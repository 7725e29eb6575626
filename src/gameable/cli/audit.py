"""`gameable audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.optimize import AllowMisleading, Calibration
from gameable.cli.parsing import parse_settings
from gameable.cli.terminal import output, print_list, printable, progress_bar
from gameable.core.errors import InputError

_Subject = Annotated[
    str,
    Argument(
        metavar="DATA|SCENARIO",
        help="A table of applicants; or a preset, a scenario file or a result folder.",
        show_default=False,
    ),
]
_Monitor = Annotated[
    Path | None,
    Option("--monitor", metavar="DIR", help="Take the share of liars from this monitor's verified sample."),
]
_Challengers = Annotated[
    list[str] | None,
    Option(
        "--challenger",
        metavar="FILE",
        help="Another model to compare: a file, strategic or refit. Repeatable.",
    ),
]
_IN_FULL = (
    "exposure",
    "law",
    "concerns",
    "loss",
    "advice",
    "gaming",
    "harm",
)  # the others are headlines alone


def command(
    subject: _Subject,
    out: options.Out,
    label: options.Label = None,
    favorable: options.Favorable = None,
    group: options.Group = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    assignments: options.Set = None,
    seed: options.Seed = None,
    allow_misleading: AllowMisleading = None,
    calibration: Calibration = None,
    monitor: _Monitor = None,
    challenger: _Challengers = None,
) -> None:
    """Report who could lie their way past a model, what that would cost, and what to change."""
    settings = parse_settings(assignments)
    for name, value in (("label", label), ("favorable", favorable), ("group", group)):
        if value is not None and settings.setdefault(name, value) != value:
            raise InputError(f"--{name} and --set {name} disagree. Keep one of them.")
    if model or not challenger:  # or else the trust is for the challengers
        settings = options.with_model(settings, model, trust_pickle)

    from gameable.batch.audit.audit import REPORT_FILE, audit_files, write_audit
    from gameable.batch.audit.evidence import run_audit
    from gameable.batch.audit.report.assumptions import drawn_outcomes
    from gameable.batch.audit.report.findings import findings
    from gameable.batch.audit.request import prepare_audit
    from gameable.data.folders import check_result_folder, result_folder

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
    lines = [f"{headline} {detail * (topic in _IN_FULL)}" for topic, headline, detail in findings(audit)]
    print_list("Notes", [note for note in setup.notes if note.replace("`", "") != drawn])
    print_list("Findings", [*(line.removesuffix(drawn).strip() for line in lines), *filter(None, [drawn])])
    output.print(printable(f"The report is {out / REPORT_FILE}"), soft_wrap=True)
