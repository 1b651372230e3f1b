"""Solve one batch, and write a row for each draw and point."""

import numpy as np

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import batch_streams, logged
from spectrisk.paper.simulation import Draws, measure
from spectrisk.specs.model import Model, grouped

with logged(snakemake), np.load(snakemake.input.matrices[0]) as arrays:
    first, tables = batch_streams(snakemake)[0].draw, []
    for index, group in enumerate(grouped(Model(**model) for model in snakemake.params.models)):
        draws = Draws(*(arrays[f"{name}{index}"] for name in Draws._fields))
        tables.append(measure(group, draws, snakemake.wildcards.solver, first))
    rows = np.vstack([np.column_stack(list(table.values())) for table in tables])
    with atomic(snakemake.output[0]) as path:
        np.savetxt(path, rows, "%.12g", ",", header=",".join(tables[0]), comments="")
