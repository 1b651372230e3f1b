"""The whole pipeline at the smoke scale, through `spectrisk reproduce`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from spectrisk.paper.config import load

pytestmark = pytest.mark.xdist_group("smoke")
ROOT = Path(__file__).parents[2]
FIGURES = set(load(yaml.safe_load((ROOT / "config.yaml").read_text("utf-8"))).figures())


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
def output(home):
    (home / "default").mkdir()  # Snakemake would take this for a profile too
    return reproduce(home, "--cores", "2", "--report", "copy.html", "--report-after-run")


@pytest.fixture(scope="module")
def folder(home, output):
    return home / "default"


def test_the_terminal_gets_a_short_verdict_and_the_log_the_rest(folder, output):
    assert len(output.splitlines()) < 60 and "no evidence" in output and "Gerbelot" in output
    assert f"Report: {folder / 'report.html'}" in output
    assert "rule solve" in Path(re.search("Log: (.*)", output)[1]).read_text("utf-8")


def test_each_claim_has_its_own_id_and_a_result_and_each_result_has_claims(folder):
    claims = pd.read_csv(folder / "results/claims.csv")
    listed = yaml.safe_load((ROOT / "workflow/report/results.yaml").read_text("utf-8"))["results"]
    assert claims.id.is_unique and set(claims.result) == {*listed, "self_checks"}
    assert claims.resolution.notna().all()


def test_every_figure_is_made_and_no_claim_fails(folder):
    claims = pd.read_csv(folder / "results/claims.csv", index_col="id")
    assert claims.passed.all() and set(claims.figure) == FIGURES and set(claims.run) == {"smoke"}
    assert claims.passed.isna().equals(claims.status == "untested")
    assert claims.status["lepskii_rules.validation"] == "untested"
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
    again = reproduce(home)
    assert "Nothing to be done" in again and "Report: " in again


def test_the_report_has_the_claims_the_figures_and_their_origin(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "no evidence" in page and "scikit-learn" in page and "only some of the" not in page
    assert all(f'download="{name}.pdf"' in page for name in FIGURES)
    assert len(re.findall("(?<! )seed: 2020", page)) == page.count("<img") >= len(FIGURES)
    assert (folder / "copy.html").read_text("utf-8") == page
