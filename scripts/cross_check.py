"""Solve the first draws of a figure's native experiments with both solvers."""

import json

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged
from spectrisk.paper.simulation import cross_check, draw
from spectrisk.paper.streams import Streams
from spectrisk.specs.model import Model, grouped

with logged(snakemake):
    params, worst = snakemake.params, {}
    for name, models in params.models.items():
        groups = [g for g in grouped(Model(**model) for model in models) if g.suits_cvxpy()]
        if not groups:
            print(f"{name}: not checked against cvxpy, as its penalty has no `expression`")
            continue
        largest = max(params.max_features, min(group.problem.shape()[1] for group in groups))
        streams = [Streams(params.seed, name, index) for index in range(params.draws)]
        worst[name] = max(
            cross_check(group, draw(group.problem, streams))
            for group in groups
            if group.problem.shape()[1] <= largest
        )
    with atomic(snakemake.output[0]) as path:
        path.write_text(json.dumps(worst))
