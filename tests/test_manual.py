"""The manual's code runs, its links lead somewhere, and its generated tables are current."""

import json
import os
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

from gameable.cli import main
from gameable.core.features import Feature

REPO = Path(__file__).resolve().parents[1]
PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def runnable(page):
    """Python blocks, files (a block that starts with `# name.toml`) and `$ gameable` commands, in order."""
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield "python", text
        elif language == "toml" and re.match(r"# \S+\.toml\n", text):
            yield "file", text
        elif language == "console":
            commands = re.findall(r"^\$ (gameable .*)", text.replace("\\\n", " "), re.MULTILINE)
            yield from (("command", each) for each in commands if not each.startswith("gameable serve"))


@pytest.mark.filterwarnings("error::gameable.IdleParameterWarning", "ignore:Failed to validate hooks")
@pytest.mark.parametrize("page", [page for page in PAGES if any(runnable(page))], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for kind, text in runnable(page):
        if kind == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif kind == "file":
            Path(text.split()[1]).write_text(text, encoding="utf-8")
        else:
            with pytest.raises(SystemExit) as stopped:
                main(shlex.split(text, comments=True)[1:])
            assert not stopped.value.code, text
    if page.name == "tutorial-monitor.md":
        check_the_evidence_finds(liars=namespace["lies"].sum(), share=0.6)


def check_the_evidence_finds(liars, share):
    """The tutorial makes its later table without the model, so the truth is known."""
    crossed = json.loads(Path("watch/monitor.json").read_text(encoding="utf-8"))["crossed"]
    responsive = pd.read_csv("fitted/estimates.csv", index_col="parameter").loc["responsive_share"]
    assumed, measured = (
        pd.read_csv(f"{audit}/audit_responses.csv", index_col="measure").loc["gamed"]
        for audit in ("assumed", "measured")
    )

    assert 0 < crossed["low"] < liars < crossed["high"]
    assert responsive.identified
    assert responsive.low < share < responsive.high
    assert measured.people_low < liars < measured.people_high < assumed.people_low


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    readme = PAGES[0].read_text(encoding="utf-8")

    assert broken == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_site_lists_every_page_once():
    listed = re.findall(r"[\w-]+\.md$", (REPO / "mkdocs.yml").read_text(encoding="utf-8"), re.MULTILINE)

    assert sorted(listed) == sorted(page.name for page in PAGES[1:])


def test_the_generated_tables_are_current():
    generator = runpy.run_path(os.fspath(REPO / "docs" / "generate.py"))
    for page in generator["PAGES"]:
        text = page.read_text(encoding="utf-8")
        assert generator["regenerated"](text) == text, "Run `make docs`."


def test_every_key_of_a_feature_is_described():
    page = (REPO / "docs" / "parameters.md").read_text(encoding="utf-8")
    keys = re.findall(r"^\| (`[^|]+)", page.partition("\n## Features\n")[2], re.MULTILINE)

    assert set(Feature.model_fields) <= set(re.findall(r"\w+", " ".join(keys)))
