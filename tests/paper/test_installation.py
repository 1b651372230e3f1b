"""The pins and the conda environment against what pyproject.toml declares."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
DECLARED = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]


def pinned():
    return (ROOT / "envs/requirements.txt").read_text("utf-8").splitlines()


def conda():
    *packages, pip = yaml.safe_load((ROOT / "envs/environment.yaml").read_text())["dependencies"]
    from_the_caller = [line for line in pinned() if line.startswith(("snakemake=", "filelock="))]
    return [name.replace("-base", "") for name in packages] + pip["pip"] + from_the_caller


@pytest.mark.parametrize("environment", [pinned, conda])
def test_an_environment_meets_every_floor(environment):
    found = filter(None, (re.match(r"([\w.-]+)[>=]+([\d.]*\d)", line) for line in environment()))
    versions = [(canonicalize_name(match[1]), match[2]) for match in found]
    for wanted in (r for r in map(Requirement, DECLARED) if r.specifier):
        given = [version for name, version in versions if name == canonicalize_name(wanted.name)]
        assert given and all(version in wanted.specifier for version in given), wanted
