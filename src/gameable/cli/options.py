"""The arguments that several commands share, and the settings that they come to."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gameable.core.errors import InputError

Scenario = Annotated[
    str | None, Argument(metavar="SCENARIO", help="A preset, a scenario file or a result folder.")
]
SUBJECT = Argument(
    metavar="DATA|SCENARIO", help="A table of applicants; or a preset, a scenario file or a result folder."
)
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter. Repeat for more.")
]
Vary = Annotated[
    list[str] | None, Option(metavar="KEY=START:STOP:COUNT|V1,V2", help="Vary a parameter. Repeat for more.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The seed; otherwise the scenario's, or 0.")]
Replicates = Annotated[int | None, Option(metavar="R", help="Runs per setting.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Workers = Annotated[int | None, Option(metavar="N", help="Processes; otherwise as many as pay.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
OptionalOut = Annotated[
    Path | None, Option(metavar="DIR", help="A folder for the results; otherwise none is written.")
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column that holds the outcome.")]
Favorable = Annotated[str | None, Option(metavar="VALUE", help="The label's good value.")]
Group = Annotated[str | None, Option(metavar="COLUMN", help="The column to report by.")]
Model = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="Your own model: a skops, XGBoost, LightGBM or ONNX file, or a points table."
    ),
]
TrustPickle = Annotated[
    bool, Option("--trust-pickle", help="Let a model be a pickle or joblib file, which can run any code.")
]
Verified = Annotated[
    list[str] | None, Option(metavar="FEATURE=COLUMN", help="A feature's true values, where checked.")
]
Calibration = Annotated[
    Path | None, Option(metavar="DIR", help="Judge across the draws of this calibration.")
]
AllowMisleading = Annotated[bool | None, Option(help="Let the advice add noise to what applicants are told.")]


def settings(
    assignments: list[str] | None, model: Path | None = None, trust_pickle: bool = False, **flags: str | None
) -> dict[str, Any]:
    """What `--set` says, with the parameters that have `flags` of their own, and `--model` as the learner."""
    from gameable.cli.parsing import parse_settings
    from gameable.data.models.files import load_model

    given = parse_settings(assignments)
    for name, value in flags.items():
        if value is not None and given.setdefault(name, value) != value:
            raise InputError(f"--{name} and --set {name} disagree. Keep one of them.")
    if model is not None:
        if rival := next((name for name in ("learner", "weights") if given.get(name) is not None), None):
            raise InputError(f"--model and --set {rival} each give the rule. Keep one of them.")
        given["learner"] = load_model(model, trust_pickle=trust_pickle)
    elif trust_pickle:
        raise InputError("--trust-pickle applies only to the file that --model names. Add --model FILE.")
    return given
