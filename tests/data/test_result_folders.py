import json
from pathlib import Path

import pytest

from gameable.core.errors import InputError
from gameable.data.folders import MANIFEST, check_result_folder, result_folder, write_atomically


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
