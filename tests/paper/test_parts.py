"""The pipeline's pieces, without Snakemake."""

import shutil
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectrisk as sr
from spectrisk.cli import main
from spectrisk.paper import batches, keys
from spectrisk.paper.batches import Cost
from spectrisk.paper.claims import Claim
from spectrisk.paper.keys import key, sources
from spectrisk.paper.results import judged, moved_numbers, read_draws
from spectrisk.paper.run import Run, planning

PACKAGE = Path(sr.__file__).parent
SCRIPTS = Path(__file__).parents[2] / "scripts"


@given(st.integers(1, 200), st.integers(1, 200), st.floats(0.5, 40))
def test_more_draws_keep_the_batches_and_cover_each_draw_once(draws, more, seconds):
    with tempfile.TemporaryDirectory() as name:
        folder, cost = Path(name), Cost(seconds, 0, 0, 1)
        kept = batches.plan(folder, draws, cost)[::2]  # as a killed run might leave them
        for batch in kept:
            (folder / f"{batch}.csv").touch()
        plan = batches.plan(folder, draws + more, cost)
    spans = [tuple(map(int, batch.split("-"))) for batch in plan]
    assert set(kept) <= set(plan)
    assert (spans[0][0], spans[-1][1]) == (0, draws + more)
    assert all(first[1] == second[0] for first, second in pairwise(spans))


def test_a_job_depends_on_the_code_that_it_imports():
    def parts(script, **options):
        files = sources(SCRIPTS / script, **options) - {SCRIPTS / script}
        return {file.relative_to(PACKAGE).parts for file in files}

    solving = parts("solve.py", skip=("spectrisk.solvers.native",))
    assert {
        ("penalties", "base.py"),
        ("ensembles", "base.py"),
        ("solvers", "certificates.py"),
    } <= solving
    assert not any("theory" in path or "native" in path or "plot.py" in path for path in solving)
    assert ("solvers", "convex.py") in solving
    assert ("solvers", "native", "active_set.py") in parts("solve.py")
    formula = parts("formula.py")  # under a covariance, it solves for samples of the signal
    assert {("theory", "root.py"), ("solvers", "quadratic.py")} <= formula
    assert not any({"estimators", "inference"} & {*path} for path in formula)


@pytest.mark.parametrize("measured", [np.nan, [], pd.Series([1, np.nan]), [[1, 1], [np.nan, 1]]])
def test_a_claim_with_a_missing_measurement_fails(measured):
    assert not Claim.at_most("id", "x", measured, 1).holds
    assert not Claim.at_least("id", "x", measured, 1).holds


def test_the_worst_measurement_decides_a_claim():
    assert Claim.at_most("id", "x", [1, 3], 2)[2:6] == (3, "<=", 2, 2)
    assert Claim.at_least("id", "x", [1, 3], 2)[2:6] == (1, ">=", 2, 1)


def test_a_nan_among_the_draws_fails_the_claims_unless_it_means_unmeasured(tmp_path):
    file = tmp_path / "study/key/0-3.csv"
    file.parent.mkdir(parents=True)
    file.write_text("draw,case,error,solvers\n0,NA,1,0\n1,NA,1,\n2,NA,,\n")
    claims = [Claim.at_most("id", "x", 0, 1)]
    assert judged(claims, read_draws([file], {"study": 2}), ("solvers",)) == claims
    (claim,) = judged(claims, read_draws([file], {"study": 3}), ("solvers",))
    assert not claim.holds and claim.claim.endswith("measurements of error]")


def test_a_key_follows_a_users_imports_of_any_form(tmp_path, monkeypatch):
    files = {
        "own_code/__init__.py": "",
        "own_code/inner/penalty.py": "from . import near\nfrom ..far import x",
        "own_code/inner/near.py": "",
        "own_code/far.py": "import numpy, own_helper",
        "own_helper.py": "",
    }
    for name, text in (files | {"own_code/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert sources("own_code.inner.penalty") == {tmp_path / name for name in files}


def test_a_key_follows_a_file_in_any_settings(tmp_path):
    with pytest.raises(FileNotFoundError):
        key({"models": {"a": [{"prior": {"kind": "empirical", "file": str(tmp_path / "x")}}]}})


def test_a_key_changes_when_two_files_trade_contents(tmp_path):
    def key_with(*contents):
        for name, text in zip("ab", contents, strict=True):
            (tmp_path / name).write_text(text)
        keys._digest.cache_clear()
        return key([{"file": str(tmp_path / name)} for name in "ab"])

    assert key_with("1", "2") == key_with("1", "2") != key_with("2", "1")


@pytest.fixture
def tables(tmp_path):
    (tmp_path / "figures").mkdir()
    table = pd.DataFrame({"panel": ["a", "b"], "mean": [1.0, 2.0], "check_gap": [1e-3, 1e-3]})

    def write(name, **changes):
        table.assign(**changes).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def test_verification_names_what_moved_and_nothing_else(tables):
    old = tables("figures/f.csv")
    assert moved_numbers(tables("new.csv", mean=[1.00001, 2.0], check_gap=0.0), old) == []
    (line,) = moved_numbers(tables("new.csv", mean=[1.0, 2.001]), old)
    assert line.startswith("f: line 3 (panel=b") and line.endswith("mean moved from 2.0 to 2.001")
    assert moved_numbers(tables("new.csv", mean=[1.0, np.nan]), old)
    assert moved_numbers(tables("new.csv", extra=1), old)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_verification_is_not_fooled_by_an_overwritten_table(tables, tmp_path):
    tables("figures/f.csv")
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add"]):
        subprocess.run(git + arguments, check=True, capture_output=True)
    assert moved_numbers(tables("new.csv", mean=5.0), tables("figures/f.csv", mean=5.0))


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    """The files of an earlier run that passed."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").mkdir()
    files = [Path(name) for name in ("results/claims.csv", "results/claims.passed", "report.html")]
    for file in files:
        file.touch()
    return files


@pytest.mark.parametrize("code", ["1 / 0", "def"])
def test_a_fault_in_a_users_module_leaves_no_verdict(raw_config, verdict, monkeypatch, code):
    Path("broken.py").write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    raw_config["experiments"]["figure1_left"]["penalty"] = "broken.Penalty"
    with pytest.raises((ZeroDivisionError, SyntaxError)), planning([]):
        Run(raw_config, SCRIPTS.parent)
    assert not any(map(Path.exists, verdict))


def test_a_config_that_is_not_yaml_leaves_no_verdict(verdict):
    Path("mine.yaml").write_text("only: [")
    assert main(["reproduce", ".", "--configfile", "mine.yaml"]) == 1
    assert not any(map(Path.exists, verdict))


@pytest.mark.parametrize(
    "option", ["-n", "-np", "--dry-run", "--executor dryrun", "--summary", "--lint", "--dag", "-l"]
)
def test_a_command_that_runs_no_job_keeps_the_verdict_despite_a_typo(verdict, option):
    with pytest.raises(SystemExit, match="Invalid config"), planning(option.split()):
        raise ValueError("a typo")
    assert all(map(Path.exists, verdict))


@pytest.mark.parametrize("options", ["--config drawz=1 -n", "--configfile mine.yaml -n", "--typo"])
def test_so_does_reproduce(verdict, options):
    Path("mine.yaml").write_text("only: [")
    assert main(["reproduce", ".", "--report", "copy.html", *options.split()]) != 0
    assert all(map(Path.exists, verdict)) and not Path("copy.html").exists()
