"""The pins and the conda environment against what pyproject.toml declares."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def pinned():
    return (ROOT / "envs/requirements.txt").read_text("utf-8").splitlines()


def conda():
    *packages, pip = yaml.safe_load((ROOT / "envs/environment.yaml").read_text())["dependencies"]
    from_the_caller = [line for line in pinned() if line.startswith(("snakemake=", "filelock="))]
    return [name.replace("-base", "") for name in packages] + pip["pip"] + from_the_caller


@pytest.mark.parametrize("environment", [pinned, conda])
def test_an_environment_meets_every_floor_and_ceiling(environment):
    found = filter(None, (re.match(r"([\w.-]+)[>=]+([\d.]*\d)", line) for line in environment()))
    versions = [(canonicalize_name(match[1]), match[2]) for match in found]
    for wanted in (r for r in map(Requirement, PROJECT["dependencies"]) if r.specifier):
        given = [version for name, version in versions if name == canonicalize_name(wanted.name)]
        assert given and all(version in wanted.specifier for version in given), wanted


def test_the_newest_python_allowed_is_the_one_that_is_promised_and_tested():
    allowed = SpecifierSet(PROJECT["requires-python"])
    oldest, *_, newest = allowed.filter(f"3.{minor}" for minor in range(100))
    for file, words in {
        "README.md": f"Python {oldest} to {newest}",
        "Makefile": f"<= ({newest.replace('.', ', ')})",
        ".ci/newest": f"version={newest}\n",
        ".github/workflows/ci.yml": f'["{oldest}", "{newest}"]',
    }.items():
        assert words in (ROOT / file).read_text("utf-8"), file
