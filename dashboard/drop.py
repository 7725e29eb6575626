"""The box that a file is dropped on."""

from collections.abc import Callable
from typing import Any

import solara

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.limits import field, whole_number
from gameable.dashboard.session import Session
from gameable.data.files import size_text
from gameable.views.dashboard.vue import vue
from gameable.views.style import label


class FileReceiver:
    """Gathers a file that arrives in pieces, and refuses it as soon as it is known to be too large."""

    def __init__(self) -> None:
        self._content = bytearray()

    def add(self, name: str, size: Any, offset: Any, piece: bytes | memoryview) -> bytes | None:
        """The content, once its last piece is here."""
        content, self._content = self._content if offset else bytearray(), bytearray()
        stated = whole_number(size, "A file's size", 0, 2**63)
        if max(stated, len(content) + len(piece)) > limits.UPLOAD_BYTES:
            raise InputError(
                f"{name} is larger than the limit of {size_text(limits.UPLOAD_BYTES)} for uploads. "
                f"If it is a table, compress it or use a sample of its rows. {limits.BEYOND}"
            )
        if offset != len(content):
            raise InputError(f"A part of {name} was lost on the way. Upload it again.")
        content += piece
        if len(content) < stated:
            self._content = content
            return None
        return bytes(content)


@solara.component
def FileDrop(
    session: Session, what: str, hint: str, take: Callable[[Session, str, bytes], None], size: str
) -> None:
    """`take(session, name, content)` is called within `answering`. `size` is large or slim."""
    receiver = solara.use_memo(FileReceiver, [])
    receipt, set_receipt = solara.use_state({"serial": 0, "more": False})

    def piece(event: Any, buffers: list[memoryview] | None = None) -> None:
        more, name = False, label(field(event, "name"))
        with session.answering():
            sent = buffers[0] if buffers else b""
            content = receiver.add(name, field(event, "size"), field(event, "offset"), sent)
            more = content is None
            if content is not None:
                take(session, name, content)
        set_receipt(lambda old: {"serial": old["serial"] + 1, "more": more})

    vue("drop", what=what, hint=hint, size=size, receipt=receipt, event_piece=piece)
