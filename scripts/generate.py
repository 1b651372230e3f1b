"""Draw one batch of an experiment's problems."""

import numpy as np

from spectrisk.experiments.model import Problem
from spectrisk.experiments.sweep.draws import draw
from spectrisk.outputs import atomic
from spectrisk.pipeline.jobs import batch_streams, logged

with logged(snakemake):
    streams = batch_streams(snakemake)
    arrays = {
        f"{name}{index}": array
        for index, problem in enumerate(snakemake.params.problems)
        for name, array in draw(Problem(**problem), streams)._asdict().items()
    }
    with atomic(snakemake.output[0]) as path:
        np.savez(path, **arrays)
