"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gameable.core.errors import InputError

Scenario = Annotated[
    str | None,
    Argument(metavar="SCENARIO", help="A preset, a scenario file or a result folder.", show_default=False),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter. Repeat for more.")
]
Vary = Annotated[
    list[str] | None,
    Option("--vary", metavar="KEY=START:STOP:COUNT|V1,V2", help="Vary a parameter. Repeat for more."),
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="The seed; otherwise the scenario's, or 0.")]
Replicates = Annotated[int | None, Option("--replicates", metavar="R", help="Runs per setting.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
Workers = Annotated[int | None, Option("--workers", metavar="N", help="Processes; otherwise as many as pay.")]
Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]
OptionalOut = Annotated[
    Path | None, Option("--out", metavar="DIR", help="A folder for the results; otherwise none is written.")
]
Label = Annotated[str | None, Option("--label", metavar="COLUMN", help="The column that holds the outcome.")]
Favorable = Annotated[str | None, Option("--favorable", metavar="VALUE", help="The label's good value.")]
Group = Annotated[str | None, Option("--group", metavar="COLUMN", help="The column to report by.")]
Model = Annotated[
    Path | None,
    Option(
        "--model",
        metavar="FILE",
        help="Your own model: a skops, XGBoost, LightGBM or ONNX file, or a points table.",
    ),
]
TrustPickle = Annotated[
    bool, Option("--trust-pickle", help="Let a model be a pickle or joblib file, which can run any code.")
]


def with_model(settings: dict[str, Any], model: Path | None, trust_pickle: bool) -> dict[str, Any]:
    """The settings with the classifier that `--model` names as their learner."""
    if model is None:
        if trust_pickle:
            raise InputError("--trust-pickle applies only to the file that --model names. Add --model FILE.")
        return settings
    if rival := next((name for name in ("learner", "weights") if settings.get(name) is not None), None):
        raise InputError(f"--model and --set {rival} each give the rule. Keep one of them.")
    from gameable.data.models.files import load_model

    return {**settings, "learner": load_model(model, trust_pickle=trust_pickle)}
