"""Solve one batch, and write a row for each draw and point."""

import numpy as np

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged, span
from spectrisk.paper.simulation import Draws, measure
from spectrisk.specs.model import Model, grouped

with logged(snakemake) as job, np.load(snakemake.input[0]) as arrays:
    first, tables = span(snakemake.wildcards.batch).start, []
    for index, group in enumerate(grouped(Model(**model) for model in job.models)):
        draws = Draws(*(arrays[f"{name}{index}"] for name in Draws._fields))
        tables.append(measure(group, draws, job.solver, first))
    rows = np.vstack([np.column_stack(list(table.values())) for table in tables])
    with atomic(snakemake.output[0]) as path:
        np.savetxt(path, rows, "%.12g", ",", header=",".join(tables[0]), comments="")
