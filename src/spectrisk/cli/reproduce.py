"""`spectrisk reproduce`: the pipeline, from an installed package."""

import json
import os
import shutil
import signal
import subprocess
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from spectrisk.paper.jobs import REPORT, runs_jobs, withdraw_verdict

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkout's workflow files. An editable install still lives in the checkout.
_COPY = _PACKAGE / "paper/project"
_WORKFLOW = _COPY if _COPY.is_dir() else _PACKAGE.parents[1]
_CACHES = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TMPDIR")
_BAD_USAGE = 2  # the status of a command line that Snakemake cannot parse


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Further arguments, after DIR, go to Snakemake. Nothing is written outside DIR."
    parser.set_defaults(further=[])
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where report.html, figures/ and results/ go")
    add("--scale", choices=("smoke", "default", "paper"), help="default: the config's")
    repeated: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--configfile", "--configfiles", **repeated, type=Path, metavar="FILE", help="your changes")
    add("--config", "-C", **repeated, metavar="KEY=VALUE", help="such as solver=native")
    add("--cores", "-c", default="all", metavar="N", help="default: all")
    add("--report", nargs="?", const="report.html", metavar="FILE", help="copy the report to it")
    add("--report-after-run", action="store_true", help=SUPPRESS)  # Snakemake's word for the same
    add("--directory", "-d", "--snakefile", "-s", dest="reserved", help=SUPPRESS)


def run(args: Namespace) -> int:
    settings = args.config + ([f"scale={args.scale}"] if args.scale else [])
    _refuse_conflicts(args, settings)
    folder = args.folder.resolve()
    scratch = folder / ".snakemake/cache"
    # Snakemake works in DIR, but the user's relative paths start where the command was typed.
    origin = scratch / "origin.json"
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        origin.write_text(json.dumps({"data_folder": str(Path.cwd())}))
    except OSError as error:
        raise OSError(f"cannot write to {folder}: {error.strerror}") from None
    configs = [origin, *(file.resolve(strict=True) for file in args.configfile)]
    # Named in full, or a `default` or `profiles/default` in the user's folder would come first.
    profile = _WORKFLOW / "profiles/default/config.yaml"
    command: list[str | Path] = [sys.executable, "-m", "snakemake", "--workflow-profile", profile]
    command += (further := [word for word in args.further if word != "--"])
    command += ["--snakefile", _WORKFLOW / "Snakefile", "--directory", folder]
    command += ["--cores", args.cores, "--configfile", *configs]
    command += ["--config", *settings] if settings else []
    env = os.environ | dict.fromkeys(_CACHES, str(scratch)) | {"PYTHONDONTWRITEBYTECODE": "1"}
    status = _wait(subprocess.Popen(command, env=env))
    if status == _BAD_USAGE or not runs_jobs(further):
        return status
    if status and (folder / "results/claims.passed").exists():  # it failed before the Snakefile
        withdraw_verdict(folder)
    report = folder / REPORT
    if args.report and report.exists() and (copy := folder / args.report).resolve() != report:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(report, copy)
    return status


def _wait(snakemake: subprocess.Popen[bytes]) -> int:
    """Leave signals to Snakemake, which stops the jobs. Ctrl-C reaches it from the terminal."""
    on_term = signal.signal(signal.SIGTERM, lambda *_: snakemake.terminate())
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return snakemake.wait()
    finally:
        signal.signal(signal.SIGTERM, on_term)
        signal.signal(signal.SIGINT, on_interrupt)


def _refuse_conflicts(args: Namespace, settings: list[str]) -> None:
    """Snakemake would keep the last of two values, and say nothing."""
    if args.reserved:
        raise ValueError("takes no --directory or --snakefile: it runs its own workflow in DIR")
    if args.report_after_run and not args.report:
        raise ValueError("--report-after-run needs --report")
    keys = [setting.partition("=")[0] for setting in settings if "={" not in setting]  # maps merge
    if repeated := {key for key in keys if keys.count(key) > 1}:
        raise ValueError(f"{min(repeated)} may be given only once")
