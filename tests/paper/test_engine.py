"""The hooks of workflow/rules/engine.smk. If Snakemake changed, each would silently do nothing."""

import logging
import signal
import subprocess
import sys
import time

import pytest

from spectrisk.paper import console

# A cluster in miniature: a job's output is lost, and only its status comes back.
EXECUTOR = """
import subprocess
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

common_settings = CommonSettings(True, False, False)

class Executor(RemoteExecutor):
    def run_job(self, job):
        info = SubmittedJobInfo(job)
        if subprocess.run({command}, shell=True, capture_output=True).returncode:
            self.report_job_error(info, msg="node7 lost it. ")
        else:
            self.report_job_success(info)

    async def check_active_jobs(self, jobs):
        for job in jobs:
            yield job

    def cancel_jobs(self, jobs):
        pass
"""


def test_a_job_runs_in_a_warm_fork_and_the_terminal_shows_its_progress_alone(checkout):
    check = 'import sys\nprint("warm:", "cvxpy" in sys.modules)\nimport json'
    checkout.edit("scripts/accept.py", "import json", check)
    output = checkout.run("accept")
    assert f"warm: {sys.platform == 'linux'}" in output
    assert "0 of 1 jobs" in output and "1 of 1 jobs" in output
    assert "rule accept" not in output and "rule accept" in checkout.log()


@pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only there")
def test_the_process_that_forks_has_one_thread(checkout):
    check = 'import psutil\nprint("threads:", psutil.Process().parent().num_threads())\nimport json'
    checkout.edit("scripts/accept.py", "import json", check)
    assert "threads: 1\n" in checkout.run("accept")


def test_a_job_with_a_progress_bar_leaks_no_semaphore(checkout):
    checkout.edit("scripts/accept.py", "import json", "import json, tqdm\ntqdm.tqdm.get_lock()")
    assert "leaked" not in checkout.run("accept")


def test_a_failure_on_a_cluster_shows_the_rule_and_its_cause(checkout, tmp_path, monkeypatch):
    def run(command):
        (plugin / "__init__.py").write_text(EXECUTOR.format(command=command))
        cluster = "--executor", "mock", "--jobs", "1", "--seconds-between-status-checks", "1"
        return checkout.run("--until", "formula", *cluster, succeeds=False)

    (plugin := tmp_path / "plugins/snakemake_executor_plugin_mock").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(plugin.parent), prepend=":")
    checkout.folder = checkout.folder.rename(tmp_path / "shared")
    checkout.configure(alpha=0.5, sweep={"parameter": "penalty.l1", "values": [0, 0.1]})
    assert "formula mine failed: ill-posed at alpha = 0.5" in run("self.format_job_exec(job)")
    output = run("'false'")  # The log of the first run is still there.
    assert "formula mine failed and left no log" in output and "ill-posed" not in output
    assert "The executor says: node7 lost it" in output


def test_sigterm_names_itself_and_the_jobs_that_it_met(checkout):
    wait = 'import pathlib, time\npathlib.Path("begun").touch()\ntime.sleep(1)\nwith logged'
    checkout.edit("scripts/formula.py", "with logged", wait)
    process = checkout.start("--until", "formula")
    while process.poll() is None and not (checkout.folder / "begun").exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    output = process.communicate()[0]
    assert "Got SIGTERM during: formula mine." in output and "STOPPED by SIGTERM" in output
    assert process.returncode and "The cause is above" not in output


def test_the_installation_of_an_environment_is_announced(checkout, tmp_path, monkeypatch):
    (conda := tmp_path / "conda").write_text(
        '#!/bin/sh\ncase "$*" in\n--version) echo conda 25.1.0;;\n*--json*) echo \''
        '{"platform": "linux-64", "conda_prefix": "/", "get": {"channel_priority": "strict"}}\';;\n'
        "*) echo no such package; exit 1;;\nesac"
    )
    conda.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    output = checkout.run("accept", "--sdm", "conda", succeeds=False)
    assert "may take several minutes" in output.partition("no such package")[0] != output


def test_a_long_installation_shows_signs_of_life_until_the_jobs_start(monkeypatch, capsys):
    def tell(**fields):
        terminal.filter(logging.makeLogRecord({"levelno": logging.INFO} | fields))

    monkeypatch.setattr(console, "_HEARTBEAT", 0.01)
    terminal = console.Console("receipt", str)
    tell(event="workflow_started", msg="Creating conda environment")
    time.sleep(0.2)
    tell(event="run_info", stats={"total": 1})
    time.sleep(0.1)
    assert capsys.readouterr().err.count("Still installing") > 1
    time.sleep(0.1)
    assert not capsys.readouterr().err


def test_reproduce_passes_sigterm_on(tmp_path):
    command = [sys.executable, "-c", "from spectrisk.cli import main; exit(main())", "reproduce"]
    command += [tmp_path, "--scale", "smoke", "--cores", "1", "--config", "only=finite_size"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        next(line for line in run.stderr if "0 of" in line)
        run.terminate()
        assert "STOPPED by SIGTERM" in run.stdout.read()
