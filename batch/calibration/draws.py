"""A calibration's draws as its folder holds them, and as the commands that build on it read them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.validation import check_name
from gameable.data.files import user_path
from gameable.data.folders import write_atomically, write_csv

DRAWS_FILE, VERDICT_FILE = "draws.csv", "calibration.json"


def read_draws(calibration: Any) -> pd.DataFrame:
    """A row per draw and a column per parameter, from a result folder, a `Calibration` or such a table."""
    return _opened(calibration)[0]


def measured(calibration: Any) -> dict[str, bool]:
    """Whether the data identified each parameter. A bare table of draws is no evidence that they did."""
    return _opened(calibration)[1]


def write_draws(draws: pd.DataFrame, verdict: Mapping[str, Any], folder: Path) -> None:
    """`verdict` has `fits`, and under `estimates` an entry for each parameter, with `identified`."""
    write_csv(draws, folder / DRAWS_FILE)
    write_atomically(folder / VERDICT_FILE, json.dumps(verdict, indent=1, allow_nan=False) + "\n")


def _opened(calibration: Any) -> tuple[pd.DataFrame, dict[str, bool]]:
    identified: Mapping[str, Any]
    if isinstance(calibration, pd.DataFrame):
        draws, fits, identified = calibration, True, {}
    elif isinstance(calibration, str | Path):
        draws, fits, identified = _stored(user_path(calibration))
    elif all(hasattr(calibration, name) for name in ("draws", "fits", "estimates")):
        draws, fits, identified = calibration.draws, calibration.fits, calibration.estimates["identified"]
    else:
        raise InputError(
            "The calibration must be the result of `calibrate`, its folder or a DataFrame of draws, not a "
            f"{type(calibration).__name__}."
        )
    if not fits:
        raise InputError(
            "No setting explained the later table in this calibration, so its draws measure nothing. "
            "Calibrate again with wider ranges or other parameters, or go on without a calibration."
        )
    return _checked(draws), {name: bool(identified.get(name, False)) for name in draws.columns}


def _stored(folder: Path) -> tuple[pd.DataFrame, bool, dict[str, bool]]:
    try:
        verdict = json.loads((folder / VERDICT_FILE).read_bytes())
        identified = {name: each["identified"] is True for name, each in verdict["estimates"].items()}
        draws = pd.read_csv(folder / DRAWS_FILE, engine="pyarrow")  # exact in every version of pandas
        return draws, verdict["fits"] is True, identified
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
