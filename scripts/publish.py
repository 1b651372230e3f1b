"""Copy the figures to figures/."""

from shutil import copyfile

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged

with logged(snakemake):
    for source, target in zip(snakemake.input.files, snakemake.output.files, strict=True):
        with atomic(target) as path:
            copyfile(source, path)
