# Reproduce the figures, and give a verdict on each claim. docs/architecture.md is the map.

import os
import shlex
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

ROOT = Path(workflow.basedir)
if (ROOT / "src/spectrisk").is_dir():  # a checkout runs its own code, in any environment
    sys.path.insert(0, str(ROOT / "src"))
    search_path = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
    shell.prefix("export PYTHONPATH={search_path:q}; ")
# Snakemake puts this path into commands unquoted, which fails in a folder with spaces.
sys.executable = shlex.quote(sys.executable)

from spectrisk.paper.run import Run


configfile: f"{workflow.basedir}/config.yaml"


report: os.path.abspath("results/summary.rst")


RUN = Run(config, ROOT)
WORK, FORMATS = RUN.work, ("pdf", "png", "csv")
ENVIRONMENT = str(ROOT / "envs/environment.yaml")


include: "workflow/rules/draws.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/results.smk"


onstart:
    RUN.start(rules.claims.output.receipt)


rule all:
    default_target: True
    input:
        expand(f"{WORK}/figures/{{figure}}.{{kind}}", figure=RUN.figures, kind=FORMATS),
        rules.claims.output,
        rules.publish.output,
        rules.verdict.output,
