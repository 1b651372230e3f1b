"""Draw one batch of an experiment's problems."""

import numpy as np

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import batch_streams, logged
from spectrisk.paper.simulation import draw
from spectrisk.specs.model import Problem

with logged(snakemake):
    streams = batch_streams(snakemake)
    arrays = {
        f"{name}{index}": array
        for index, problem in enumerate(snakemake.params.problems)
        for name, array in draw(Problem(**problem), streams)._asdict().items()
    }
    with atomic(snakemake.output[0]) as path:
        np.savez(path, **arrays)
