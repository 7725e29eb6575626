"""Reports as single HTML pages, which share one stylesheet and in which users' text stays text."""

from pathlib import Path
from typing import TYPE_CHECKING

from gameable.views import style, text

if TYPE_CHECKING:
    from jinja2 import Environment


def templates(folder: Path, **names: object) -> "Environment":
    """The templates in `folder`. Each can include report.css, and use `style`, `text` and these `names`."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": text.percent, "label": style.label}
    environment.globals |= {"style": style, "text": text, **names}
    return environment
