"""What the workflow promises about reruns, faults and the committed figures."""

import os
import re
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

MADE = "results/default/figures/*"


def test_only_what_a_change_affects_is_done_again(checkout):
    committed = checkout.contents("figures/*")
    checkout.run("--notemp")
    assert checkout.contents("results/default/matrices/mine/*/*.npz")
    checkout.run("--delete-temp-output")
    assert checkout.pending() == set()
    assert checkout.contents("figures/*") == committed

    closing = {"plot_mine", "claims", "publish", "verdict", "all"}
    checkout.configure(title="Edited")
    assert checkout.pending() == closing
    checkout.edit("src/spectrisk/theory/root.py", "_NEWTON_STEPS = ", "_NEWTON_STEPS = 1 + ")
    assert checkout.pending() == closing | {"formula"}
    # The formula may call the native solver, but these draws are solved by cvxpy.
    checkout.edit("src/spectrisk/solvers/native/__init__.py", "__all__", "# Edited.\n__all__")
    assert checkout.pending() == closing | {"formula"}
    checkout.edit("config.yaml", "seed: 2020", "seed: 1")
    assert checkout.pending() == closing | {"formula", "generate", "solve"}


def test_numbers_depend_on_neither_cores_nor_batches_nor_a_kill(checkout):
    checkout.configure(draws=12)
    checkout.run("--cores", "1")
    (first,) = checkout.folder.glob("results/default/draws/mine/*/*")
    solved_at = first.stat().st_mtime_ns

    checkout.configure(draws=30)
    killed = checkout.start(start_new_session=True)
    while killed.poll() is None and not checkout.contents(
        "results/default/logs/generate/*/*/12-30.log"
    ):
        time.sleep(0.02)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    checkout.run("--cores", "1")
    in_pieces = checkout.contents(MADE)
    assert first.stat().st_mtime_ns == solved_at and len(in_pieces) == 3

    (checkout.folder / "results").rename(checkout.folder / "earlier")
    (checkout.folder / "matplotlibrc").write_text("axes.facecolor: red")
    checkout.run("--cores", "8")
    assert checkout.contents(MADE) == in_pieces


def test_a_result_is_tied_to_its_settings_without_snakemakes_records(checkout):
    def run(noise_variance):
        shutil.rmtree(checkout.folder / ".snakemake", ignore_errors=True)
        checkout.configure(noise_variance=noise_variance)
        checkout.run()
        return checkout.log(), checkout.contents(MADE) | checkout.contents("results/claims.csv")

    (_, first), (_, second), (output, again) = run(0.01), run(0.04), run(0.01)
    assert all(first[name] != second[name] for name in first)
    assert again == first and "rule plot_mine" in output and "rule solve" not in output

    checkout.configure(alpha=0.5, sweep={"parameter": "penalty.l1", "values": [0, 0.1]})
    assert "formula mine failed: ill-posed at alpha = 0.5" in checkout.run(succeeds=False)
    assert not checkout.contents("results/claims.*")


def test_an_edit_to_a_module_that_is_imported_relatively_reruns_its_jobs(checkout):
    (checkout.folder / "src/spectrisk/paper/extra.py").touch()
    checkout.edit(
        "src/spectrisk/paper/streams.py", "import numpy", "from . import extra\nimport numpy"
    )
    before = checkout.run("--dry-run")
    (checkout.folder / "src/spectrisk/paper/extra.py").write_text("EDITED = True")
    (batch,) = set(re.findall(r"results/default/draws/\S+csv", before))
    assert batch not in checkout.run("--dry-run")


def test_only_our_quotes_let_snakemake_run_a_python_whose_path_has_spaces(checkout, tmp_path):
    (tmp_path / "my env").symlink_to(sys.prefix)
    python = tmp_path / "my env" / Path(sys.executable).relative_to(sys.prefix)
    afresh = "accept", "--sdm", "env-modules"  # with any such method, a job is a command
    checkout.run("accept", python=python)
    checkout.run(*afresh, python=python)
    checkout.edit("Snakefile", "sys.executable = shlex.quote(sys.executable)", "")
    # If this succeeds, Snakemake quotes the path itself, and the line above must go.
    assert "/my: " in checkout.run(*afresh, python=python, succeeds=False)


def test_a_five_percent_error_in_the_theory_fails_the_claims(checkout):
    checkout.configure(
        n_features=200,
        draws=800,
        penalty="ridge",
        sweep={"parameter": "penalty.l2", "values": [0.05]},
    )
    checkout.run()
    checkout.edit("src/spectrisk/theory/equations.py", "scalar.mse(", "1.05 * scalar.mse(")
    output = checkout.run(succeeds=False)
    assert (
        "FAILED mine: simulation agrees" in output and "FAILED mine: the formula solves" in output
    )
    assert len(checkout.contents(MADE)) == 3 and len(output.splitlines()) < 60
    assert "verdict failed" in (checkout.folder / "report.html").read_text("utf-8")
    assert not (checkout.folder / "results/claims.passed").exists()
    assert not pd.read_csv(checkout.folder / "results/claims.csv").passed.any()


def test_another_run_neither_overwrites_nor_passes_for_the_committed_figures(checkout):
    committed = checkout.contents("figures/*")
    output = checkout.run("all", "--config", "scale=smoke", "only=figure1")
    assert f"Figures: {checkout.folder}/results/smoke/figures/" in output
    assert checkout.contents("figures/*") == committed
    output = checkout.run("verify", "--config", "scale=smoke", "only=figure1", succeeds=False)
    assert "figure1: its settings are not the committed ones" in output


def test_a_matrix_file_shows_whether_the_formula_holds_on_it(checkout):
    F = np.random.default_rng(0).normal(size=(120, 60)) / 120**0.5
    checkout.configure(
        ensemble={"kind": "matrix", "file": "my design.csv"},
        alpha=None,
        n_features=None,
        draws=300,
        title=r"Error of $x_{0}$, $\notacommand$ {{ 6 * 7 }}",
    )
    np.savetxt(checkout.folder / "my design.csv", F, delimiter=";")
    checkout.run()
    table = pd.read_csv(checkout.folder / "results/default/figures/mine.csv")
    assert (set(table.alpha), set(table.n_features)) == ({2}, {60})
    np.savetxt(checkout.folder / "my design.csv", F * np.geomspace(1, 1e-3, 60) * 30)
    os.utime(checkout.folder / "my design.csv", (0, 0))  # contents decide, not dates
    assert "FAILED mine: simulation agrees" in checkout.run(succeeds=False)


def test_faults_show_their_cause_in_the_terminal(checkout):
    (checkout.folder / "results").mkdir()
    (checkout.folder / "results/claims.csv").write_text("an earlier verdict")
    checkout.configure(drawz=3)
    assert "Invalid config" in checkout.run("-n", succeeds=False)
    assert checkout.contents("results/*") == {"claims.csv": b"an earlier verdict"}
    assert "Invalid config: experiments.mine.drawz: unknown key\n" in checkout.run(succeeds=False)
    assert not checkout.contents("results/*")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    checkout.configure(draws=200)
    output = checkout.run(succeeds=False, preexec_fn=fill_the_disk)
    assert "failed: cannot write results/default/matrices/mine" in output
    assert "Error in rule" not in output and "Error in rule" in checkout.log()
    assert not list((checkout.folder / "results").rglob("*.npz"))

    (checkout.folder / "report.html").write_text("an earlier verdict")
    checkout.edit("config.yaml", "seed: 2020", "seed: [")
    assert "not valid JSON or YAML" in checkout.run(succeeds=False)
    assert not checkout.contents("report.html")


def test_a_job_that_is_killed_fails_the_run(checkout):
    checkout.edit(
        "scripts/formula.py", "with logged", "import os\nos.kill(os.getpid(), 9)\nwith logged"
    )
    output = checkout.run(succeeds=False)
    assert "A job was killed" in output and "formula mine failed" in output


def test_a_users_penalty_runs_from_the_config(checkout, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/own-penalty.md").read_text("utf-8")
    (checkout.folder / "my_module.py").write_text(
        page.split("```")[1].removeprefix("python"), "utf-8"
    )
    monkeypatch.setenv("PYTHONPATH", str(checkout.folder))
    sweep = {"parameter": "penalty.strength", "values": [0.03, 0.1]}
    checkout.configure(penalty="my_module.ReverseHuber", sweep=sweep, solver="native")
    output = checkout.run()
    assert "not checked against cvxpy" in output and "Your experiment: mine" in output
    checkout.edit("my_module.py", "step * self.strength", "2 * step * self.strength")
    assert {"solve", "formula"} <= checkout.pending()
