"""The whole pipeline at the smoke scale, through `spectrisk reproduce`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.xdist_group("smoke")
FIGURES = set(json.loads((Path(__file__).parents[2] / "figures/settings.json").read_text()))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With a `profiles/default` of its own, which is not ours to read."""
    home = tmp_path_factory.mktemp("home")
    (home / "profiles/default").mkdir(parents=True)
    (home / "profiles/default/config.yaml").write_text("dry-run: true")
    return home


def reproduce(home, *arguments):
    command = [
        Path(sys.executable).with_name("spectrisk"),
        "reproduce",
        "default",
        "--scale",
        "smoke",
    ]
    environment = os.environ | {"HOME": str(home)}
    done = subprocess.run(
        [*command, *arguments], cwd=home, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(home):
    (home / "default").mkdir()  # Snakemake would take this for a profile too
    output = reproduce(home, "--cores", "2", "--report", "report.html")
    assert "claims passed in this smoke run" in output
    return home / "default"


def test_every_figure_is_made_and_every_claim_passes(folder):
    claims = pd.read_csv(folder / "results/claims.csv")
    assert claims.passed.all() and set(claims.figure) == FIGURES and set(claims.run) == {"smoke"}
    made = {path.name for path in (folder / "figures").iterdir()}
    assert made == {f"{name}.{kind}" for name in FIGURES for kind in ("pdf", "png", "csv")}


def test_figure_1_has_its_numbers(folder):
    table = pd.read_csv(folder / "figures/figure1.csv")
    names = "panel ensemble alpha n_features noise_variance l1 l2 theory mean stderr draws solver"
    assert set(names.split()) <= set(table.columns)
    assert set(table.ensemble) == {"gaussian", "orthogonal", "uniform"}
    first = table.iloc[0]
    assert (first.l1, first.solver, first.theory) == (0.01, "cvxpy", pytest.approx(0.0149031564))


def test_nothing_is_left_outside_the_folder_and_no_matrix_inside(home, folder):
    assert set(home.iterdir()) == {folder, home / "profiles"}
    assert not list(folder.rglob("*.npz"))


def test_a_second_run_has_nothing_to_do(home, folder):
    assert "Nothing to be done" in reproduce(home)


def test_the_report_has_the_claims_the_figures_and_their_origin(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "claims passed in this smoke run" in page and "scikit-learn" in page
    assert all(f"{name}.png" in page for name in FIGURES)
    captions = re.findall(r'"caption": "((?:[^"\\]|\\.)*)", "mime_type": "image/png"', page)
    assert len(captions) == len(FIGURES) and all("seed: 2020" in text for text in captions)
