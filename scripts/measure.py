"""Measure one batch of a study's draws."""

from importlib import import_module

import pandas as pd
from pydantic import create_model

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import batch_streams, logged
from spectrisk.paper.studies import study_settings

with logged(snakemake) as job:
    study, streams = snakemake.wildcards.name, batch_streams(job.seed, snakemake.wildcards)
    measure = import_module(f"spectrisk.paper.studies.{study}.measure").measure
    # A draw is kept when these two change, so it must not see them.
    hidden = {"draws": (None, None), "tolerances": (None, None)}
    settings = create_model(study, __base__=study_settings(study), **hidden)(**job.settings)
    draws = [measure(settings, each).assign(draw=each.draw) for each in streams]
    with atomic(snakemake.output[0]) as path:
        pd.concat(draws).to_csv(path, index=False)
