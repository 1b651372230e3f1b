"""The hooks of workflow/rules/engine.smk. If Snakemake changed, each would silently do nothing."""

import sys


def test_a_job_runs_in_a_warm_fork_and_the_terminal_shows_its_progress_alone(checkout):
    check = 'import sys\nprint("warm:", "cvxpy" in sys.modules)\nimport json'
    checkout.edit("scripts/accept.py", "import json", check)
    output = checkout.run("accept")
    assert f"warm: {sys.platform == 'linux'}" in output
    assert "0 of 1 jobs" in output and "1 of 1 jobs" in output
    assert "rule accept" not in output and "rule accept" in checkout.log()
