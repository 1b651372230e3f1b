"""Gather every figure's claims, and write the report's first page."""

from pathlib import Path

import pandas as pd

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged
from spectrisk.paper.report import summary
from spectrisk.tables import write_table

with logged(snakemake):
    claims = pd.concat(
        pd.read_csv(file).assign(figure=Path(file).stem, run=run)
        for file, run in zip(snakemake.input.claims, snakemake.params.runs, strict=True)
    )
    provenance = snakemake.params.provenance
    write_table(claims, snakemake.output.table)
    write_table(
        pd.DataFrame(provenance.items(), columns=["item", "value"]), snakemake.output.provenance
    )
    with atomic(snakemake.output.summary) as path:
        path.write_text(summary(claims.to_dict("records"), provenance), "utf-8")
