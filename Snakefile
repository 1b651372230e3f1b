# Reproduce the figures, and give a verdict on each claim. docs/architecture.md is the map.

import os
import shlex
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

ROOT = Path(workflow.basedir)
PYTHON, SEARCH_PATH = sys.executable, os.environ.get("PYTHONPATH", "")
if (ROOT / "src/spectrisk").is_dir():  # a checkout runs its own code, in any environment
    sys.path.insert(0, str(ROOT / "src"))
    SEARCH_PATH = os.pathsep.join(filter(None, [sys.path[0], SEARCH_PATH]))
    shell.prefix("export PYTHONPATH={SEARCH_PATH:q}; ")
# Snakemake puts this path into commands unquoted, which fails in a folder with spaces.
sys.executable = shlex.quote(sys.executable)

from spectrisk.paper.jobs import REPORT, VERDICT
from spectrisk.paper.run import Run, planning

with planning(sys.argv[1:], workflow.output_settings.dryrun):

    configfile: f"{workflow.basedir}/config.yaml"

    RUN = Run(config, ROOT)


WORK, FORMATS = RUN.work, ("pdf", "png", "csv")
ENVIRONMENT = str(ROOT / "envs/environment.yaml")


include: "workflow/rules/draws.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/engine.smk"


onstart:
    RUN.start(rules.claims.output.receipt)


onsuccess:
    CONSOLE.finish(log)


onerror:
    CONSOLE.finish(log, failed=True)


rule all:
    default_target: True
    input:
        expand(f"{WORK}/figures/{{figure}}.{{kind}}", figure=RUN.figures, kind=FORMATS),
        rules.claims.output,
        rules.publish.output,
        rules.verdict.output,
