"""Say where the figures are, and fail the run if a claim failed."""

from spectrisk.paper.jobs import logged
from spectrisk.paper.results import require_passed

with logged(snakemake) as job:
    for figure, folder in vars(job).items():
        print(f"{folder}/{figure}.png, .pdf and .csv")
    require_passed(snakemake.input[0])
