"""Compile a loss's native solver once, so that the jobs after this one load it from the cache."""

import numpy as np

from spectrisk.losses import Logistic
from spectrisk.paper.jobs import logged
from spectrisk.penalties import Lasso
from spectrisk.solvers import solve

with logged(snakemake):
    loss = Logistic() if snakemake.wildcards.loss == Logistic.kind else None
    solve(np.eye(2), np.ones(2), Lasso([0.4, 0.1]), solver="native", loss=loss)
