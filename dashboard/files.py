"""A visitor's file, from pieces of bytes to a table or a model. No name is opened, and no code is run."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import solara
from solara import component_vue

from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.limits import field, whole_number
from gameable.dashboard.session import Session
from gameable.data.files import size_text
from gameable.data.models.files import load_model
from gameable.data.tables import limits as table_limits
from gameable.data.tables.formats.binary import ZIP_MARKS, open_zip, refusing_damage
from gameable.data.tables.reading import Table, read_table_bytes
from gameable.views.dashboard.panels import Event
from gameable.views.style import label

# The command line's advice, which a visitor cannot take.
_ON_TRUST, _PICKLES_TOO = re.compile(r"If you trust whoever.*"), re.compile(r"; a pickle or joblib file.*")
_NO_TRUST = "The dashboard never loads such a file. Save a plain model with skops.io.dump or save_model."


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


def uploaded_table(name: str, content: bytes) -> Table:
    with table_limits.limited_to(limits.UNPACKED_BYTES):
        table = read_table_bytes(content, name)
    if table.frame.shape[1] > limits.UPLOAD_COLUMNS:
        raise InputError(
            f"{name} has {table.frame.shape[1]:,} columns, and the limit for uploads is "
            f"{limits.UPLOAD_COLUMNS}. Keep only those that the model uses. {limits.BEYOND}"
        )
    return table


def uploaded_model(name: str, content: bytes) -> Any:
    with TemporaryDirectory(prefix="gameable-") as folder, table_limits.limited_to(limits.UNPACKED_BYTES):
        if content.startswith(ZIP_MARKS):
            with refusing_damage(name, "zip file"), open_zip(content, name) as archive:
                table_limits.check_unpacked_size(sum(each.file_size for each in archive.infolist()), name)
        # A faulty points table is told from an unknown file by its ending alone.
        path = Path(folder, "model.csv" if name.lower().endswith((".csv", ".xlsx")) else "model")
        path.write_bytes(content)
        try:
            return load_model(path)
        except InputError as error:
            message = _ON_TRUST.sub(_NO_TRUST, str(error))
            raise InputError(_PICKLES_TOO.sub(".", message).replace(str(path), name)) from None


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
