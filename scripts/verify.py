"""Fail unless the regenerated numbers are the committed ones and every claim passed."""

from pathlib import Path

from spectrisk.paper.jobs import logged
from spectrisk.paper.results import ABSOLUTE, RELATIVE, moved_numbers, require_passed

with logged(snakemake) as job:
    tables = [Path(file) for file in snakemake.input.tables]
    faults = [f"{figure}: its settings are not the committed ones" for figure in job.unlike]
    faults += [
        f"{figure}: is committed, but the config no longer makes it" for figure in job.absent
    ]
    for table in tables:
        if table.stem not in job.unlike:
            faults += moved_numbers(table, Path(job.committed, table.name))
    require_passed(snakemake.input[0], faults)
    print(
        f"{len(tables)} figures have the committed numbers (rtol {RELATIVE:g}, atol {ABSOLUTE:g})."
    )
