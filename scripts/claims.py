"""Gather every figure's claims, and write the report's first page."""

import pandas as pd

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged
from spectrisk.paper.keys import versions
from spectrisk.paper.report import summary
from spectrisk.paper.results import read_rows
from spectrisk.tables import write_table

with logged(snakemake) as job:
    claims = pd.concat(
        read_rows(file).assign(figure=figure, run=label)
        for file, (figure, label) in zip(snakemake.input.claims, job.labels.items(), strict=True)
    )
    provenance = job.provenance | versions()  # here, in the jobs' environment
    write_table(claims, snakemake.output.table)
    write_table(
        pd.DataFrame(provenance.items(), columns=["item", "value"]), snakemake.output.provenance
    )
    with atomic(snakemake.output.summary) as path:
        path.write_text(summary(claims.to_dict("records"), provenance), "utf-8")
