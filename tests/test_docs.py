"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest
import yaml

import spectrisk as sr
from spectrisk.cli import main
from spectrisk.paper.config import load

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def merged(base, change):
    both = isinstance(base, dict) and isinstance(change, dict)
    return base | {k: merged(base.get(k), v) for k, v in change.items()} if both else change


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")  # for the tutorial's data
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), vars(module))
        elif language == "yaml":
            base = yaml.safe_load((ROOT / "config.yaml").read_text("utf-8"))
            assert load(merged(base, yaml.safe_load(text))).figure_settings()
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if line.startswith(("spectrisk predict", "spectrisk fit", "spectrisk apply")):
                    assert main(shlex.split(line, comments=True)[1:]) == 0, line
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs/api.rst").read_text("utf-8"), re.MULTILINE)
    assert set(listed) == set(sr.__all__)


def test_the_readme_shows_real_output(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    _, (_, command), (_, shown), *_ = blocks(ROOT / "README.md")
    assert main(shlex.split(command)[1:]) == 0
    printed = capsys.readouterr().out.splitlines()
    assert [line for line in shown.splitlines() if line not in printed] == ["  ...", "  ..."]


def test_a_penalty_of_ones_own_takes_under_twenty_lines():
    _, definition = blocks(ROOT / "docs/own-penalty.md")[0]
    assert "(penalties.Penalty)" in definition and len(definition.splitlines()) < 20
