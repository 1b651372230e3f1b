"""Solve the first draws of a figure's native experiments with both solvers."""

import pandas as pd

from spectrisk.paper.jobs import logged
from spectrisk.paper.simulation import cross_check
from spectrisk.paper.streams import Streams
from spectrisk.specs.model import Model, grouped
from spectrisk.tables import write_table

with logged(snakemake) as job:
    rows = []
    for name, models in job.models.items():
        groups = [g for g in grouped(Model(**model) for model in models) if g.suits_cvxpy()]
        if not groups:
            print(f"{name}: not checked against cvxpy, as its penalty has no `expression`")
            continue
        largest = max(job.max_features, min(group.problem.shape()[1] for group in groups))
        streams = [Streams(job.seed, name, index) for index in range(job.draws)]
        small = [group for group in groups if group.problem.shape()[1] <= largest]
        rows += [(name, cross_check(group, streams)) for group in small]
    write_table(pd.DataFrame(rows, columns=["experiment", "disagreement"]), snakemake.output[0])
