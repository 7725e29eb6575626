"""The record of what a command wrote in a result folder, which tells its results from the user's work."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from gameable.core.errors import InputError

MANIFEST = ".gameable-files.json"

# A file that only this command writes. An audit writes a run's files too, so it comes first.
_COMMAND_BY_FILE = {
    "report.html": "audit",
    "monitor.json": "monitor",
    "policies.csv": "optimize",
    "calibration.json": "calibrate",
    "indices.csv": "sensitivity",
    "claims.csv": "reproduce",
    "summary.csv": "sweep",
    "metrics.csv": "run",
}
# A manifest is written last, but copying a folder dates its files in any order.
_COPYING_SECONDS = 0.1


@dataclass(frozen=True)
class Manifest:
    """Each file's name with its digest, which is None in a folder from version 0.1."""

    files: Mapping[str, str | None] = field(default_factory=dict)
    replaces: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A damaged manifest claims nothing, so nothing is deleted on its word."""
        try:
            record = json.loads((folder / MANIFEST).read_bytes())
            return cls(_entries(record, "files", "digests"), _entries(record, "replaces", "replaced_digests"))
        except (OSError, ValueError, AttributeError, TypeError):
            return cls()

    def text(self) -> str:
        names = {"files": list(self.files), "replaces": list(self.replaces)}
        return json.dumps({**names, "digests": self.files, "replaced_digests": self.replaces}, indent=1)

    def is_changed(self, folder: Path, name: str) -> bool:
        """Whether one of its files is no longer as written. Without a digest, only its date can show that."""
        file = folder / name
        if self.files[name] is not None or file.is_symlink() or not file.is_file():
            return os.path.lexists(file) and (digest(file) or "") != self.files[name]
        return file.stat().st_mtime > (folder / MANIFEST).stat().st_mtime + _COPYING_SECONDS


def digest(file: Path) -> str | None:
    """None for what is not a plain file."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def refuse_losses(folder: Path, names: Iterable[str]) -> None:
    """Refuse to write these files if that would cost another command's results or the user's own work."""
    names, manifest = list(names), Manifest.read(folder)
    earlier, command = _command(manifest.files), _command(names)
    still_there = any((folder / each).exists() for each in manifest.files)
    if still_there and earlier and command not in (None, earlier):
        raise InputError(
            f"{folder} holds the results of another command, `gameable {earlier}`, which those of "
            f"`gameable {command}` would replace. Choose another folder with --out, or delete this one."
        )
    for name in names:
        target = folder / name
        parents = [folder / parent for parent in Path(name).parents[:-1]]
        in_the_way = [each for each in parents if each.is_symlink() or each.is_file()]
        if os.path.lexists(target) and (name not in manifest.files or target.is_dir()):
            in_the_way.append(target)
        if in_the_way:
            problem = f"{in_the_way[0]} was not written by gameable"
        elif name in manifest.files and manifest.is_changed(folder, name):
            problem = f"{target} was changed after gameable wrote it"
        else:
            continue
        raise InputError(
            f"{problem}, and the results would overwrite it. Choose another folder with --out, or move it."
        )


def _command(names: Iterable[str]) -> str | None:
    return next((command for name, command in _COMMAND_BY_FILE.items() if name in names), None)


def _entries(record: dict[str, Any], names: str, digests: str) -> dict[str, str | None]:
    return {
        name: record.get(digests, {}).get(name) for name in record.get(names, ()) if isinstance(name, str)
    }
