"""The manual's commands and examples."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from kr.cli import app
from kr.ontology.catalogue import catalogue
from kr.syntax.analysis import from_data
from kr.syntax.yaml import read_yaml
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    return [shlex.split(line, comments=True)[1:] for line in re.findall(r"^kr (?:'[^']*'|[^'\n])*", text, re.MULTILINE)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_tutorial_runs_from_top_to_bottom(simulated, monkeypatch):
    monkeypatch.delenv("KR_STORE")
    for folder in simulated.parent.glob("p?"):
        shutil.copytree(folder, folder.name)
    page, printed = ROOT / "docs/tutorial.md", ""
    for words in commands(page):
        done = CliRunner().invoke(app, words[: words.index(">")] if ">" in words else words, catch_exceptions=False)
        assert done.exit_code == 0, (words, done.output)
        printed += done.stdout
        if ">" in words:
            Path(words[-1]).write_text(done.stdout, "utf-8")
        if words[0] == "init":
            Path("study.yaml").write_text(blocks(page, "yaml")[0])
    assert "rise: supported (step group, confirmatory)" in printed and ": identical." in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_option_step_and_link_in_a_page_exists(page):
    group = typer.main.get_command(app)
    for words in commands(page):
        command = next(group.commands[word] for word in words if word in group.commands)
        known = {name for each in (*group.params, *command.params) for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, words
    for step in re.findall(r"^\s*\w+: +\{use: .*", "".join(blocks(page, "yaml")), re.MULTILINE):
        Path("one.yaml").write_text(f"analysis: a\nsteps:\n  {step.strip()}", "utf-8")
        assert from_data(read_yaml(Path("one.yaml"), "analysis").data, catalogue()).steps
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_python_example(simulated, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(simulated)])
    runpy.run_path(str(ROOT / "examples/python_api.py"))
    printed = capsys.readouterr().out
    assert printed.startswith("rise is supported") and printed.endswith("identical\n")


def test_the_finger_tapping_study_fits_the_published_metadata(shared, project):
    study, data = ROOT / "examples/finger-tapping/study.yaml", shared / "data/bids/tapping"
    assert project.add(study, data=data).participants == 5 and project.check(study=study, data=data).passed
