"""The package works when installed outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

pytestmark = pytest.mark.install

REPO = Path(__file__).resolve().parents[1]
CODE_FOLDERS = ("core", "data", "agents", "model", "batch", "views", "dashboard")


def run(*command, cwd):
    # These could point Python, or git in a hook, back at the checkout.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))
    }
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree as it is now, so that building leaves the checkout alone."""
    if not (shutil.which("git") and (REPO / ".git").exists()):
        pytest.skip("needs a git checkout")
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPO).split(
        "\0"
    ):
        if (REPO / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, copy / name)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Snapshot"]):
        run("git", *settings, *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built by way of a source distribution, which is thereby tested too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, source, tmp_path_factory):
    """A new environment that holds gameable alone, and borrows the dependencies of the running one."""
    home = tmp_path_factory.mktemp("installed").resolve()
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    # A folder named in a .pth file has its own .pth files ignored, the editable install's among them.
    (packages / "borrowed.pth").write_text(
        f"{sysconfig.get_path('purelib')}\n{sysconfig.get_path('platlib')}\n"
    )
    origin = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{source.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    run(home / "bin/python", "-m", "pip", "install", *offline, "--ignore-installed", origin, cwd=home)
    return home


def test_the_wheel_holds_all_the_code_and_its_assets_under_one_name(source, wheel):
    tracked = run("git", "ls-files", "-z", "src", *CODE_FOLDERS, cwd=source).split("\0")
    expected = {f"gameable/{name.removeprefix('src/gameable/')}" for name in tracked if name}
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == expected
    assert {"gameable/py.typed", "gameable/core/errors.py"} <= names


def test_the_installed_copy_is_the_one_imported(installed, tmp_path):
    modules = ["gameable", "gameable.cli", *(f"gameable.{name}" for name in CODE_FOLDERS)]
    script = "import importlib, sys\nfor name in sys.argv[1:]: print(importlib.import_module(name).__file__)"
    files = run(installed / "bin/python", "-c", script, *modules, cwd=tmp_path).splitlines()
    assert [Path(file).is_relative_to(installed) for file in files] == [True] * len(modules)


def test_the_installed_command_audits_booked_loans_under_xgboost(installed, tmp_path):
    rng = np.random.default_rng(0)
    past, table = (pd.DataFrame(rng.normal(50, 10, (200, 2)), columns=["income", "debt"]) for _ in range(2))
    before, repaid = (each @ [0.1, -0.1] + rng.logistic(size=200) > 0 for each in (past, table))
    model = XGBClassifier(n_estimators=10, max_depth=2).fit(past, before)
    model.save_model(tmp_path / "model.json")
    booked = model.predict(table) == 1
    table.assign(repaid=repaid.astype(int).where(booked)).to_csv(tmp_path / "loans.csv", index=False)
    options = ["--label", "repaid", "--favorable", "1", "--model", "model.json", "--out", "out"]
    options += ["--set", "favorable_class=1"]
    run(installed / "bin/gameable", "audit", "loans.csv", *options, cwd=tmp_path)

    people = pd.read_parquet(tmp_path / "out/people.parquet")
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert people["accepted_before"].tolist() == people["outcome_known"].tolist() == booked.tolist()
    assert people["qualified_before"][booked].tolist() == repaid[booked].tolist()
    assert people["gamed"].any()
    assert f"of the {(~booked).sum()} declined" in report
    assert "That count is exact" in report
    assert f"{people['gamed'].sum()} of 200 applicants" in report
    assert "@media print" in report
