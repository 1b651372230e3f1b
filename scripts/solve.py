"""Solve one batch, and write a row for each draw and point."""

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged, span
from spectrisk.paper.simulation import csv_lines, load
from spectrisk.specs.model import Model, grouped

with logged(snakemake) as job, atomic(snakemake.output[0]) as path:
    groups, numbers = grouped(Model(**m) for m in job.models), span(snakemake.wildcards.batch)
    with path.open("w") as file:
        file.writelines(csv_lines(groups, load(snakemake.input[0]), numbers, job.solver))
