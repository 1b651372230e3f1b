"""`spectrisk reproduce`: the pipeline, from an installed package."""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkout's workflow files. An editable install still lives in the checkout.
_COPY = _PACKAGE / "paper/project"
_WORKFLOW = _COPY if _COPY.is_dir() else _PACKAGE.parents[1]
_CACHES = ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TMPDIR")


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Further arguments, after DIR, go to Snakemake. Nothing is written outside DIR."
    parser.set_defaults(further=[])
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where figures/ and results/ go")
    add("--scale", choices=("smoke", "default", "paper"), help="default: the config's")
    repeated: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--configfile", **repeated, type=Path, metavar="FILE", help="merged over config.yaml")
    add("--config", "-C", **repeated, metavar="KEY=VALUE", help="such as solver=native")
    add("--cores", "-c", default="all", metavar="N", help="default: all")


def run(args: Namespace) -> int:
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
    settings = args.config + ([f"scale={args.scale}"] if args.scale else [])
    command = [sys.executable, "-m", "snakemake", *(word for word in args.further if word != "--")]
    command += [
        "--snakefile",
        _WORKFLOW / "Snakefile",
        "--directory",
        folder,
        "--cores",
        args.cores,
    ]
    command += ["--configfile", *configs, *(["--config", *settings] if settings else [])]
    environment = dict.fromkeys(_CACHES, str(scratch)) | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, env=os.environ | environment).returncode
