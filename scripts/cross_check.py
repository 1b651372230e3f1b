"""Solve the first draws of a figure's native experiments with both solvers."""

import pandas as pd

from spectrisk.paper.jobs import logged
from spectrisk.paper.simulation import cross_check, draw_groups
from spectrisk.paper.streams import Streams
from spectrisk.specs.model import Model, grouped
from spectrisk.tables import write_table

with logged(snakemake) as job:
    rows = []
    for name, models in job.models.items():
        groups = [g for g in grouped(Model(**model) for model in models) if g.suits_cvxpy()]
        if not groups:
            print(f"{name}: not checked against cvxpy, as its penalty or loss has no `expression`")
            continue
        largest = max(job.max_features, min(group.problem.shape()[1] for group in groups))
        streams = [Streams(job.seed, name, index) for index in range(job.draws)]
        small = [group for group in groups if group.problem.shape()[1] <= largest]
        drawn = zip(small, draw_groups(small, streams), strict=True)
        rows += [(name, cross_check(group, draws)) for group, draws in drawn]
    write_table(pd.DataFrame(rows, columns=["experiment", "disagreement"]), snakemake.output[0])
