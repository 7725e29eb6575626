"""The box that a file is dropped on."""

from collections.abc import Callable
from typing import Any

import solara
from solara import component_vue

from gameable.dashboard.files import FileReceiver
from gameable.dashboard.limits import field
from gameable.dashboard.session import Session
from gameable.views.dashboard.panels import Event
from gameable.views.style import label


@solara.component
def FileDrop(session: Session, what: str, hint: str, take: Callable[[str, bytes], None], size: str) -> None:
    """`take(name, content)` is called within `answering`. `size` is large or slim."""
    receiver = solara.use_memo(FileReceiver, [])
    receipt, set_receipt = solara.use_state({"serial": 0, "more": False})

    def piece(event: Any, buffers: list[memoryview] | None = None) -> None:
        more, name = False, label(field(event, "name"))
        with session.answering():
            content = receiver.add(
                name, field(event, "size"), field(event, "offset"), buffers[0] if buffers else b""
            )
            more = content is None
            if content is not None:
                take(name, content)
        set_receipt(lambda old: {"serial": old["serial"] + 1, "more": more})

    _Drop(what=what, hint=hint, size=size, receipt=receipt, event_piece=piece)


@component_vue("templates/drop.vue")
def _Drop(what: str, hint: str, size: str, receipt: dict[str, Any], event_piece: Event) -> None: ...
