"""Gather every figure's claims, and write the report and the verdict."""

from pathlib import Path

import pandas as pd

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged
from spectrisk.paper.keys import versions
from spectrisk.paper.report import Report
from spectrisk.paper.results import read_rows
from spectrisk.tables import write_table

with logged(snakemake) as job:
    output, figures = snakemake.output, job.figures
    claims = pd.concat(
        read_rows(file).assign(figure=name, run=figures[name]["label"])
        for file, name in zip(snakemake.input.claims, figures, strict=True)
    )
    report = Report(claims, Path(job.texts), smoke=job.provenance["scale"] == "smoke")
    provenance = job.provenance | versions()  # here, in the jobs' environment
    write_table(report.table(), output.table)
    write_table(pd.DataFrame(provenance.items(), columns=["item", "value"]), output.provenance)
    texts = {output.page: report.page(figures, provenance), output.verdict: report.verdict()}
    for file, text in texts.items():
        with atomic(file) as path:
            path.write_text(text, "utf-8")
