"""Writing results: folders that are replaced all at once, and CSV that is safe to open in a spreadsheet."""

import errno
import os
import re
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from gameable.core.errors import InputError
from gameable.data.files import user_path
from gameable.data.manifests import MANIFEST, Manifest, digest, refuse_losses

SET_ASIDE = "earlier-results"
SWEEP_RECORD, SWEEP_RUNS = ".gameable-sweep.json", "runs"
_LOCK = ".gameable-lock"
_WRITING = ".gameable-writing"
_READY = ".gameable-ready"
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# A spreadsheet set up for semicolons or tabs starts a new cell in the middle of ours.
_FORMULA_AFTER_SEPARATOR = re.compile(r"(?<=[;\t\r\n])(?=[ \"]*[=+\-@])")


def check_result_folder(
    path: str | Path | None, names: Iterable[str] = (), *, for_sweep: bool = False
) -> None:
    """Refuse a folder that cannot take results. `names` are files that the command is going to write."""
    if path is None:
        return
    folder = user_path(path)
    with _as_input_error(folder):
        nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
        if not nearest.is_dir():
            raise InputError(f"Cannot write results to {folder}: {nearest} is not a folder. Choose another.")
        tempfile.TemporaryFile(dir=nearest).close()
        if not for_sweep and (folder / SWEEP_RECORD).exists() and (folder / SWEEP_RUNS).exists():
            raise InputError(
                f"{folder} holds a sweep, which these results would spoil. Choose another folder."
            )
        if not (folder / _READY).exists():
            refuse_losses(folder, names)


@contextmanager
def result_folder(path: str | Path, *, for_sweep: bool = False) -> Iterator[Path]:
    """Yield an empty folder whose files replace the earlier results at `path` if the block succeeds."""
    check_result_folder(path, for_sweep=for_sweep)
    folder = user_path(path).absolute()
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    staging = folder / _WRITING
    try:
        with _locked(folder):
            with _as_input_error(folder):
                _finish_swap(folder)
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
            try:
                with _naming_failed_writes(staging):
                    yield staging
                with _as_input_error(folder):
                    _commit(folder, staging)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except BaseException:
        for each in created:
            with suppress(OSError):
                each.rmdir()
        raise


def write_atomically(path: str | Path, content: bytes | str) -> None:
    """Write a file (text as UTF-8) so that a reader sees either all of it or what was there before."""
    with _as_input_error(Path(path)):
        target = user_path(path).resolve()
        if not (nearest := next(each for each in target.parents if each.exists())).is_dir():
            raise NotADirectoryError(f"{nearest} is not a folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.parent / f".gameable-{secrets.token_hex(8)}.tmp"
        try:
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV, without its index. Text that looks like a formula gets a leading apostrophe."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufcmM":
            cells = [_as_plain_text(cell) for cell in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    header = [_as_plain_text(str(name)) for name in frame.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text(frame)` as UTF-8, all at once."""
    write_atomically(path, csv_text(frame))


def write_summary(folder: Path, findings: str, notes: Sequence[str], assumptions: Sequence[str] = ()) -> None:
    """Write summary.txt: what a command printed."""
    lines = [findings]
    for title, sentences in (("Notes", notes), ("Assumptions", assumptions)):
        lines += ["", title, *(f"- {sentence}" for sentence in sentences)] if sentences else []
    (folder / "summary.txt").write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")


def set_aside(folder: Path, name: str) -> None:
    """Move a file that may hold the user's work out of the way of new results."""
    shelves = (folder / (SET_ASIDE if number == 1 else f"{SET_ASIDE}-{number}") for number in count(1))
    free = (each for each in shelves if not (each.is_symlink() or each.is_file()))
    target = next(each / name for each in free if not os.path.lexists(each / name))
    with _as_input_error(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(target)


def _commit(folder: Path, staging: Path) -> None:
    names, earlier = _files_under(staging), Manifest.read(folder)
    refuse_losses(folder, names)
    # A changed file that is in nobody's way stays, and is the user's from now on.
    replaces = {name: each for name, each in earlier.files.items() if not earlier.is_changed(folder, name)}
    plan = Manifest({name: digest(staging / name) for name in names}, replaces)
    write_atomically(staging / MANIFEST, plan.text())
    with _signals_deferred():
        staging.rename(folder / _READY)
        _finish_swap(folder)


def _finish_swap(folder: Path) -> None:
    """Move committed results into place. Safe to repeat from any point of interruption."""
    ready = folder / _READY
    if not ready.is_dir() or ready.is_symlink():
        return
    if (ready / MANIFEST).exists():
        plan, waiting = Manifest.read(ready), _files_under(ready)
        moved = set(plan.files) - set(waiting)
        # Old files go first, so that the folder never holds results of two runs side by side.
        for name in sorted({*plan.replaces, *waiting} - moved):
            _remove(folder, name, {plan.replaces.get(name), plan.files.get(name)} - {None})
        for name in waiting:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (ready / name).replace(folder / name)
        (ready / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(ready)


def _files_under(folder: Path) -> list[str]:
    names = (each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.is_file())
    return sorted(name for name in names if name != MANIFEST)


def _remove(folder: Path, name: str, digests: set[str | None]) -> None:
    """Clear away one earlier result and the folders that this leaves empty, never outside `folder`.

    It is deleted only if it has one of the digests, which shows that nobody has changed it.
    """
    root = folder.resolve()
    target = root / name
    if not target.is_relative_to(root) or target.parent.resolve() != target.parent or target.is_dir():
        return
    if digest(target) in digests:
        target.unlink()
    elif os.path.lexists(target):
        set_aside(root, target.relative_to(root).as_posix())
    for parent in target.relative_to(root).parents[:-1]:
        with suppress(OSError):
            (root / parent).rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / _LOCK, timeout=0)
    with _as_input_error(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Wait, or choose another folder.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and a polite kill until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {
        number: signal.signal(number, lambda caught, _: received.append(caught))
        for number in numbers
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in received:
            signal.raise_signal(caught)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _failed_write(path, error) from error


@contextmanager
def _naming_failed_writes(staging: Path) -> Iterator[None]:
    """Libraries write some results themselves. Other errors in the block, such as a closed pipe, pass."""
    try:
        yield
    except OSError as error:
        file = Path(str(error.filename))
        if file.is_relative_to(staging):
            raise _failed_write(file, error) from error
        if error.errno in _DISK_FAULTS and error.filename is None:
            raise _failed_write(staging, error) from error
        raise


def _failed_write(path: Path, error: OSError) -> InputError:
    place = Path(*(part for part in path.parts if part != _WRITING))
    cause = os.strerror(error.errno) if error.errno else error
    return InputError(f"Cannot write to {place}: {cause}. Mend that, or choose another place.")


def _as_plain_text(cell: object) -> object:
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    # Python before 3.13 leaves a bare carriage return unquoted, and it would start a new row.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return ("'" if _FORMULA.match(cell) else "") + _FORMULA_AFTER_SEPARATOR.sub("'", cell)
