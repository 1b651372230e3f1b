"""Draw one batch of an experiment's problems."""

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import batch_streams, logged
from spectrisk.paper.simulation import draw_groups, save
from spectrisk.specs.model import Model, grouped

with logged(snakemake) as job:
    groups = grouped(Model(**model) for model in job.models)
    drawn = list(draw_groups(groups, batch_streams(job.seed, snakemake.wildcards)))
    with atomic(snakemake.output[0]) as path:
        save(path, drawn)
