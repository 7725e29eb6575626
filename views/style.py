"""The look that every picture shares."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW = "#56B4E9", "#CC79A7", "#F0E442"
INK, GREY, SILVER, PALE = "#222222", "#8A8F98", "#B4BBC5", "#E4E6EA"
SERIES = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, INK, YELLOW)
ROLE_COLOURS = {"first_mover": BLUE, "imitator": ORANGE, "perceiver": PURPLE}
REGION_COLOURS = {0: PALE, 1: BLUE, 2: VERMILION, 3: ORANGE, 4: GREEN, 5: PURPLE, 6: SKY}
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_LONGEST_LABEL = 48
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a column may be called $x_{$
    "figure.constrained_layout.use": True,
    "savefig.dpi": 160,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "grid.color": PALE,
    "legend.frameon": False,
    "svg.hashsalt": "gameable",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Make and save figures within this. Use `matplotlib.figure.Figure`, as pyplot keeps global state."""
    import matplotlib
    from cycler import cycler

    with matplotlib.rc_context({**_SETTINGS, "axes.prop_cycle": cycler(color=SERIES)}):
        yield


def save_figure(figure: "Figure", path: Path) -> None:
    with house_style(), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(path)


def label(text: object) -> str:
    """A user's name for a column or group, on one short line."""
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()
    return line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 1]}…"
