"""The Vue templates, which lay out what Python has worked out."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from typing import Any

import solara


def vue(template: str, /, **props: Any) -> solara.Element:
    """The template of this name, which reads the `props`. It calls one that is named `event_run` as `run`.

    Give it a long list as JSON text or as bytes, since Solara and Vue would each walk through the list.
    """
    return _component(template, tuple(props))(**props)


@cache
def _component(template: str, props: tuple[str, ...]) -> Callable[..., solara.Element]:
    def declaration() -> None:
        """Solara learns a template's props from the signature of a function."""

    vars(declaration)["__signature__"] = Signature(
        [Parameter(name, Parameter.KEYWORD_ONLY) for name in props]
    )
    return solara.component_vue(f"templates/{template}.vue")(declaration)
