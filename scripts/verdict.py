"""Say where the figures are, and fail the run if a claim failed."""

from spectrisk.pipeline.jobs import logged
from spectrisk.pipeline.verdict import require_passed

with logged(snakemake):
    for figure, folder in snakemake.params.places.items():
        print(f"{folder}/{figure}.png, .pdf and .csv")
    require_passed(snakemake.input[0])
