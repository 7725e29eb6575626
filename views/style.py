"""The look that every picture shares."""

import base64
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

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

_LONGEST_LABEL, _END = 48, 20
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


@contextmanager
def new_figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure of this size in inches. What is drawn on it within the block has the house style."""
    from matplotlib.figure import Figure

    with house_style():
        yield Figure(figsize=(width, height))


def save_figure(figure: "Figure", file: Path | BinaryIO, format: str = "png", **options: Any) -> None:
    """`options` are those of `Figure.savefig`."""
    with house_style(), every_script(figure):
        figure.savefig(file, format=format, **options)


def data_uri(figure: "Figure") -> str:
    """The figure as the `src` of an image in a page."""
    content = io.BytesIO()
    save_figure(figure, content)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


@contextmanager
def every_script(figure: "Figure") -> Iterator[None]:
    """Within this the figure's text is drawn in fonts that have it, or under a note on what is missing."""
    from matplotlib.font_manager import findfont, get_font
    from matplotlib.text import Text

    with warnings.catch_warnings(), ExitStack() as afterwards:
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        texts, usual = figure.findobj(Text), get_font(findfont("DejaVu Sans"))
        letters = {each for text in texts for each in text.get_text() if each.isprintable()}
        unusual = frozenset(each for each in letters if not usual.get_char_index(ord(each)))
        families, missing = _fonts_for(unusual)
        for text in texts if families else ():
            text.set_fontfamily([*text.get_fontfamily(), *families])
        scripts = ", ".join(sorted({unicodedata.name(each, "unknown").split()[0] for each in missing})[:4])
        if missing:
            words = (
                f"Boxes stand for {scripts} characters. Install a font that has them, such as a Noto Sans."
            )
            note = figure.text(0, 0, words, size=7, color=VERMILION, va="bottom", backgroundcolor="white")
            afterwards.callback(note.remove)
        yield


@cache
def _fonts_for(letters: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    """Installed families that have these letters, and the letters that none has."""
    from matplotlib.font_manager import fontManager, get_font

    families = []
    for font in sorted(fontManager.ttflist, key=lambda each: ("Sans" not in each.name, each.name)):
        # The last resort has a box for every letter.
        is_plain = font.style == "normal" and font.weight == 400 and not font.name.startswith("Last Resort")
        if letters and is_plain:
            face = get_font(font.fname)
            if found := {each for each in letters if face.get_char_index(ord(each))}:
                families.append(font.name)
                letters -= found
    return tuple(families), letters


def label(text: object) -> str:
    """A user's name for a column or group, on one short line. Long ones often differ only at the end."""
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()
    return line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - _END - 1]}…{line[-_END:]}"
