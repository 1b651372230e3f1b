"""Say where the figures are, and fail the run if a claim failed."""

from spectrisk.paper.jobs import logged
from spectrisk.paper.verdict import require_passed

with logged(snakemake):
    for figure, folder in snakemake.params.places.items():
        print(f"{folder}/{figure}.png, .pdf and .csv")
    require_passed(snakemake.input[0])
