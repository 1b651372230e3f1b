"""Draw one batch of an experiment's problems."""

import numpy as np

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import batch_streams, logged
from spectrisk.paper.simulation import draw
from spectrisk.specs.model import Model, grouped

with logged(snakemake) as job:
    streams = batch_streams(job.seed, snakemake.wildcards)
    arrays = {
        f"{name}{index}": array
        for index, group in enumerate(grouped(Model(**model) for model in job.models))
        for name, array in draw(group.problem, streams)._asdict().items()
    }
    with atomic(snakemake.output[0]) as path:
        np.savez(path, **arrays)
