"""Fail the run if a claim failed."""

from spectrisk.paper.jobs import logged
from spectrisk.paper.results import require_passed

with logged(snakemake):
    require_passed(snakemake.input[0])
