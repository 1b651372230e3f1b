import os
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import yaml

from spectrisk.paper.config import load
from spectrisk.paper.streams import Streams

ROOT = Path(__file__).parents[2]


@pytest.fixture
def raw_config():
    """config.yaml without shared references, so that a test can change one place."""
    dumper = type("Dumper", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
    config = yaml.safe_load((ROOT / "config.yaml").read_text("utf-8"))
    return yaml.safe_load(yaml.dump(config, Dumper=dumper, sort_keys=False))


@pytest.fixture
def can_fail():
    """Check that each of `judge(data)`'s claims is failed by one of the `faults`.

    `faults` maps a pattern of ids to a function that spoils the data. All that it matches must
    fail, and by more than chance in the few sound draws may already have made them.
    """

    def check(judge, data, faults):
        sound, caught = {claim.id: claim for claim in judge(data)}, set()
        assert [c.id for c in sound.values() if not (c.holds or c.sampled)] == []
        for pattern, fault in faults.items():
            aimed = [claim for claim in judge(fault(data)) if fnmatchcase(claim.id, pattern)]
            assert aimed, pattern
            for claim in aimed:
                change = claim.measured - sound[claim.id].measured
                assert not claim.holds, claim
                assert change > 0 if claim.relation == "<=" else change < 0, claim
                caught.add(claim.id)
        assert caught == set(sound)

    return check


@pytest.fixture
def study(raw_config):
    """A study's settings, its module `figure`, and its draws at the smoke scale."""

    def run(name, **changes):
        raw_config["studies"][name] |= changes
        config = load(raw_config | {"scale": "smoke"})
        settings, package = config.studies[name], f"spectrisk.paper.studies.{name}"
        measure = import_module(f"{package}.measure").measure
        streams = [Streams(config.seed, name, draw) for draw in range(settings.draws)]
        draws = [measure(settings, each).assign(draw=each.draw) for each in streams]
        return settings, import_module(f"{package}.figure"), pd.concat(draws, ignore_index=True)

    return run


class Checkout:
    """A copy of the project, in which a user's config adds the experiment `mine`."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("src", "scripts", "workflow", "profiles", "envs", "figures"):
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(ROOT / name, folder)
        self.configure()

    def configure(self, **changes):
        experiment = {
            "ensemble": "gaussian",
            "alpha": 2,
            "n_features": 40,
            "prior": {"kind": "gauss_bernoulli", "rho": 0.3},
            "noise_variance": 0.01,
            "penalty": "lasso",
            "sweep": {"parameter": "penalty.l1", "values": [0.03, 0.1]},
            "draws": 30,
        }
        # Validating the others would take a third of each start.
        others = yaml.safe_load((ROOT / "config.yaml").read_text("utf-8"))["experiments"]
        dropped = dict.fromkeys(name for name in others if not name.startswith("figure1"))
        experiments = dropped | {"mine": experiment | changes}
        config = {"only": ["mine"], "experiments": experiments, "studies": None}
        (self.folder / "mine.yaml").write_text(yaml.safe_dump(config))

    def edit(self, file, old, new):
        path = self.folder / file
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def start(self, *arguments, python=sys.executable, **options):
        command = [python, "-m", "snakemake", "--cores", "2", *arguments]
        return subprocess.Popen(
            [*command, "--configfile", "mine.yaml"],
            cwd=self.folder,
            env={k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *arguments, succeeds=True, **options):
        process = self.start(*arguments, **options)
        output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def pending(self):
        """The rules that a run would execute."""
        lines = self.run("--dry-run").splitlines()
        return {
            line.split()[1].rstrip(":")
            for line in lines
            if line.startswith(("rule ", "localrule "))
        }

    def log(self):
        """Snakemake's full log of the latest run."""
        return max(self.folder.glob(".snakemake/log/*")).read_text("utf-8")

    def contents(self, pattern):
        return {path.name: path.read_bytes() for path in self.folder.glob(pattern)}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "a checkout")
