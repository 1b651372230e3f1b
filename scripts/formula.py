"""Evaluate the replica formula for each panel of a figure."""

import pandas as pd

from spectrisk.paper.jobs import logged
from spectrisk.paper.studies.sweep.formula import evaluate
from spectrisk.specs.plan import Plan
from spectrisk.tables import write_table

with logged(snakemake) as job:
    tables = [evaluate(Plan(**plan)).assign(experiment=name) for name, plan in job.plans.items()]
    write_table(pd.concat(tables), snakemake.output[0])
