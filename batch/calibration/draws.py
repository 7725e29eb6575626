"""A calibration's draws as its folder holds them, and as the commands that build on it read them."""

import json
import math
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.validation import check_name
from gameable.data.files import user_path
from gameable.data.folders import write_atomically, write_csv

DRAWS_FILE, VERDICT_FILE = "draws.csv", "calibration.json"


class _Opened(NamedTuple):
    draws: pd.DataFrame
    fits: bool
    identified: Mapping[str, Any]
    fixed: Mapping[str, Any]


def read_draws(calibration: Any, beside: Parameters | None = None) -> pd.DataFrame:
    """A row per draw and a column per parameter, from a result folder, a `Calibration` or such a table.

    It warns if they were fitted under other behaviour than that of the parameters which they go `beside`.
    """
    opened = _opened(calibration)
    now = {} if beside is None else fixed_behaviour(beside, opened.draws.columns)
    for name in (name for name, value in opened.fixed.items() if now.get(name, value) != value):
        warnings.warn(
            f"The calibration was fitted with {name} = {opened.fixed[name]}, but here it is {now[name]}. "
            "Its draws may not hold: use the scenario that was calibrated, or set that value.",
            stacklevel=3,
        )
    return opened.draws


def fixed_behaviour(parameters: Parameters, fitted: Collection[str]) -> dict[str, Any]:
    """The plain settings of how people respond, apart from those that are fitted."""
    return {
        name: value
        for name, value in parameters
        if (ABOUT[name].kind == "behaviour" or name == "feedback_noise")
        and ABOUT[name].simulated
        and isinstance(value, str | int | float)
        and math.isfinite(0 if isinstance(value, str) else value)
        and name not in fitted
    }


def measured(calibration: Any) -> dict[str, bool]:
    """Whether the data identified each parameter. A bare table of draws is no evidence that they did."""
    opened = _opened(calibration)
    return {name: bool(opened.identified.get(name, False)) for name in opened.draws.columns}


def write_draws(draws: pd.DataFrame, verdict: Mapping[str, Any], folder: Path) -> None:
    """`verdict` has `fits`, and under `estimates` an entry for each parameter, with `identified`."""
    write_csv(draws, folder / DRAWS_FILE)
    write_atomically(folder / VERDICT_FILE, json.dumps(verdict, indent=1, allow_nan=False) + "\n")


def _opened(calibration: Any) -> _Opened:
    if isinstance(calibration, pd.DataFrame):
        opened = _Opened(calibration, True, {}, {})
    elif isinstance(calibration, str | Path):
        opened = _stored(user_path(calibration))
    elif all(hasattr(calibration, name) for name in ("draws", "fits", "estimates")):
        identified = calibration.estimates["identified"]
        opened = _Opened(calibration.draws, calibration.fits, identified, getattr(calibration, "fixed", {}))
    else:
        raise InputError(
            "The calibration must be the result of `calibrate`, its folder or a DataFrame of draws, not a "
            f"{type(calibration).__name__}."
        )
    if not opened.fits:
        raise InputError(
            "No setting explained the later table in this calibration, so its draws measure nothing. "
            "Calibrate again with wider ranges or other parameters, or go on without a calibration."
        )
    return opened._replace(draws=_checked(opened.draws))


def _stored(folder: Path) -> _Opened:
    try:
        verdict = json.loads((folder / VERDICT_FILE).read_bytes())
        identified = {name: each["identified"] is True for name, each in verdict["estimates"].items()}
        draws = pd.read_csv(folder / DRAWS_FILE, engine="pyarrow")  # exact in every version of pandas
        return _Opened(draws, verdict["fits"] is True, identified, dict(verdict.get("fixed", {})))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} holds no calibration: there is no {Path(error.filename).name} in it. Give the folder "
            "that `gameable calibrate` wrote."
        ) from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read the calibration in {folder}: {error!r:.200}. Calibrate again."
        ) from None


def _checked(draws: pd.DataFrame) -> pd.DataFrame:
    if draws.empty or draws.columns.has_duplicates:
        raise InputError("A calibration needs at least one draw, and one column for each parameter.")
    for name, column in draws.items():
        check_name(str(name).partition(".")[0])
        if column.dtype.kind not in "iuf" or not np.isfinite(column.to_numpy(float, na_value=np.nan)).all():
            raise InputError(f"The calibration's draws of {name} must all be finite numbers.")
    return draws.reset_index(drop=True)
