"""Fail unless the regenerated numbers are the committed ones and every claim passed."""

from pathlib import Path

from spectrisk.paper.jobs import logged
from spectrisk.paper.verdict import require_passed
from spectrisk.paper.verify import ABSOLUTE, RELATIVE, moved_numbers

with logged(snakemake):
    params, tables = snakemake.params, [Path(file) for file in snakemake.input.tables]
    faults = [f"{figure}: its settings are not the committed ones" for figure in params.unlike]
    faults += [
        f"{figure}: is committed, but the config no longer makes it" for figure in params.absent
    ]
    for table in tables:
        if table.stem not in params.unlike:
            faults += moved_numbers(table, Path(params.committed, table.name))
    require_passed(snakemake.input.claims, faults)
    print(
        f"{len(tables)} figures have the committed numbers (rtol {RELATIVE:g}, atol {ABSOLUTE:g})."
    )
