"""Draw the problems of an experiment."""

import json
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array
from spectrisk.experiments.model import Problem
from spectrisk.experiments.parts import make_prior
from spectrisk.experiments.streams import Streams


class Draws(NamedTuple):
    """Several draws of one problem, along the first axis."""

    F: Array  # if reduced, with as few as min(M, N) rows
    x0: Array
    y: Array
    unexplained: Array  # the squared noise in the rows that the reduction leaves out


def draw(problem: Problem, streams: list[Streams], reduced: bool = True) -> Draws:
    """One draw for each stream. It depends on the problem and the stream alone."""
    design, prior = problem.design(), make_prior(problem.prior)
    (rows, columns), count = problem.shape(), len(streams)
    kept = design.n_reduced(columns) if reduced else rows
    sample = design.sample_reduced if reduced else design.sample
    # Where a file is kept must not change the numbers.
    identity = problem.model_dump(exclude={"ensemble": {"file"}, "prior": {"file"}})
    point = json.dumps(identity, sort_keys=True)
    shapes = (kept, columns), (columns,), (kept,), ()
    F, x0, y, unexplained = (np.empty((count, *shape)) for shape in shapes)
    for k, stream in enumerate(streams):
        rng = stream(point)
        F[k], x0[k] = sample(columns, rng), prior.sample(columns, rng)
        noise = rng.normal(scale=problem.noise_variance**0.5, size=rows)
        y[k], unexplained[k] = F[k] @ x0[k] + noise[:kept], noise[kept:] @ noise[kept:]
    return Draws(F, x0, y, unexplained)
