import errno
import json
import os
from pathlib import Path

import pandas as pd
import pytest

import gameable
from gameable.core.errors import InputError
from gameable.data.folders import check_result_folder, result_folder, write_atomically
from gameable.data.manifests import MANIFEST


def write(folder, files, *, fail=False):
    with result_folder(folder) as staging:
        for name, text in files.items():
            write_atomically(staging / name, text)
        if fail:
            raise RuntimeError


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != MANIFEST)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_new_results_replace_all_earlier_ones_and_spare_the_users_files(tmp_path):
    write(tmp_path, {"a.csv": "old", "plots/b.png": "old"})
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, {"a.csv": "new"})
    assert contents(tmp_path) == {"a.csv": "new", "notes.txt": "mine"}
    assert not (tmp_path / "plots").exists()


def test_a_failed_run_leaves_the_earlier_results(tmp_path):
    write(tmp_path, {"a.csv": "old"})
    with pytest.raises(RuntimeError):
        write(tmp_path, {"a.csv": "new"}, fail=True)
    assert contents(tmp_path) == {"a.csv": "old"}


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(RuntimeError):
        write(tmp_path / "deep" / "out", {"a.csv": "new"}, fail=True)
    assert list(tmp_path.iterdir()) == []


def test_a_users_file_is_never_overwritten(tmp_path):
    (tmp_path / "scenario.toml").write_text("mine")
    with pytest.raises(InputError, match="not written by gameable"):
        check_result_folder(tmp_path, ["scenario.toml"])
    with pytest.raises(InputError, match="not written by gameable"):
        write(tmp_path, {"a.csv": "new", "scenario.toml": "new"})
    assert contents(tmp_path) == {"scenario.toml": "mine"}


def test_an_interrupted_swap_is_finished_by_the_next_run(tmp_path, monkeypatch):
    write(tmp_path, {"a.csv": "old", "b.csv": "old"})
    replace = Path.replace

    def fail_on_b(source, target):
        if target == tmp_path / "b.csv":
            raise OSError("disk unplugged")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_on_b)
        with pytest.raises(InputError, match="disk unplugged"):
            write(tmp_path, {"a.csv": "new", "b.csv": "new"})
    assert "old" not in contents(tmp_path).values()
    with pytest.raises(RuntimeError):
        write(tmp_path, {}, fail=True)
    assert contents(tmp_path) == {"a.csv": "new", "b.csv": "new"}


def test_one_run_at_a_time(tmp_path):
    with result_folder(tmp_path), pytest.raises(InputError, match="Another run"):
        write(tmp_path, {})


def test_a_manifest_cannot_delete_outside_its_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    write(tmp_path / "out", {})
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"files": ["../mine", str(tmp_path / "mine")]}))
    write(tmp_path / "out", {})
    assert contents(tmp_path) == {"mine": "mine"}


def test_a_file_is_not_a_result_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        check_result_folder(tmp_path / "file" / "out")


def test_a_changed_result_is_neither_replaced_nor_deleted(tmp_path):
    write(tmp_path, {"a.csv": "old", "b.csv": "old"})
    written = (tmp_path / "b.csv").stat()
    (tmp_path / "b.csv").write_text("own")
    os.utime(tmp_path / "b.csv", ns=(written.st_atime_ns, written.st_mtime_ns))
    with pytest.raises(InputError, match=r"b\.csv was changed"):
        check_result_folder(tmp_path, ["a.csv", "b.csv"])
    with pytest.raises(InputError, match=r"b\.csv was changed"):
        write(tmp_path, {"a.csv": "new", "b.csv": "new"})
    for _ in range(2):
        write(tmp_path, {"a.csv": "new"})
        assert contents(tmp_path) == {"a.csv": "new", "b.csv": "own"}


def test_a_deleted_result_is_written_again(tmp_path):
    write(tmp_path, {"a.csv": "old"})
    (tmp_path / "a.csv").unlink()
    write(tmp_path, {"a.csv": "new"})
    assert contents(tmp_path) == {"a.csv": "new"}


def test_a_folder_without_digests_stays_usable_and_loses_nothing(tmp_path):
    files = {"a.csv": "old", "same.csv": "same", "edited.csv": "own"}
    for name, text in {**files, MANIFEST: json.dumps({"files": list(files)})}.items():
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 1060 if name == "edited.csv" else 1000))
    with pytest.raises(InputError, match=r"edited\.csv was changed"):
        check_result_folder(tmp_path, files)
    for _ in range(2):
        write(tmp_path, {"a.csv": "new", "same.csv": "same"})
        assert contents(tmp_path) == {**files, "a.csv": "new", "earlier-results/a.csv": "old"}


def test_one_command_does_not_remove_the_results_of_another(tmp_path):
    audit = {"report.html": "audit", "metrics.csv": "audit"}
    write(tmp_path, audit)
    write(tmp_path, audit)
    with pytest.raises(InputError, match="`gameable audit`"):
        gameable.run(n_people=10, out=tmp_path)
    assert contents(tmp_path) == audit
    for name in audit:
        (tmp_path / name).unlink()
    write(tmp_path, {"metrics.csv": "run"})
    for command in (
        lambda: gameable.audit("lending", out=tmp_path),
        lambda: gameable.optimize(vary={"detection": [0, 1]}, out=tmp_path),
        lambda: gameable.sensitivity(ranges={"detection": (0, 1)}, out=tmp_path),
        lambda: gameable.reproduce(out=tmp_path),
    ):
        with pytest.raises(InputError, match="`gameable run`"):
            command()
    assert contents(tmp_path) == {"metrics.csv": "run"}


def test_a_rewritten_block_of_a_sweep_is_set_aside(tmp_path):
    options = {"vary": {"detection": [0.5]}, "replicates": 2, "n_people": 10, "workers": 1, "out": tmp_path}
    gameable.sweep(**options)
    (part,) = (tmp_path / "runs").iterdir()
    pd.DataFrame({"mine": [1]}).to_parquet(part)
    assert len(gameable.sweep(**options).runs) == 2
    assert list(pd.read_parquet(tmp_path / "earlier-results/runs" / part.name)) == ["mine"]


@pytest.mark.parametrize("writer", [(os, "fsync"), (pd.DataFrame, "to_parquet")])
def test_a_full_disk_names_the_path_and_leaves_the_earlier_results(writer, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "write failed")

    write(tmp_path, {"metrics.csv": "old"})
    monkeypatch.setattr(*writer, full)
    with pytest.raises(InputError, match=rf"Cannot write to {tmp_path}(/metrics\.csv)?: No space left"):
        gameable.run(n_people=10, out=tmp_path)
    assert contents(tmp_path) == {"metrics.csv": "old"}


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is not a folder"):
        write_atomically(tmp_path / "file/deep/a.toml", "")
