# Reproduce the figures, and give a verdict on each claim. docs/architecture.md is the map.

import os

from snakemake.utils import min_version

min_version("9.27")


configfile: f"{workflow.basedir}/config.yaml"


report: os.path.abspath("results/summary.rst")


include: "workflow/rules/common.smk"
include: "workflow/rules/sweeps.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        rules.publish.output,
        rules.verdict.output,
