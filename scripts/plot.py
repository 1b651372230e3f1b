"""Write a figure, its numbers and its claims."""

from importlib import import_module

import matplotlib.style

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import logged
from spectrisk.paper.results import claims_table, judged, read_draws, read_rows
from spectrisk.paper.style import stamp
from spectrisk.tables import write_table

with logged(snakemake) as job:
    study, output = import_module(f"spectrisk.paper.studies.{job.study}.figure"), snakemake.output
    steps = {step: read_rows(file) for step, file in job.steps.items()}
    settings = study.Settings(**job.settings, **steps)
    measured = read_draws(snakemake.input.draws, job.draws)
    table = study.summarize(settings, measured)
    claims = judged([*study.claims(settings, table)], measured, settings.optional)
    write_table(table, output.csv)
    if job.study != "sweep":  # whose claims are named after their experiments
        claims = [claim.within(job.study) for claim in claims]
    write_table(claims_table(claims, job.smoke), output.claims)
    # The same input gives the same bytes, whatever the date or the user's matplotlibrc.
    with matplotlib.style.context(job.style, after_reset=True):
        figure = study.draw(settings, table)
        if job.stamp:
            stamp(figure, job.stamp)
        for file, metadata in [(output.pdf, {"CreationDate": None}), (output.png, {})]:
            with atomic(file) as path:
                figure.savefig(path, metadata=metadata, bbox_inches="tight", pad_inches=0.04)
            figure.set_layout_engine("none")  # laid out once, so both files agree
