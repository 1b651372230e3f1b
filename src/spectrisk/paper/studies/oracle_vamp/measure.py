from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from spectrisk import vamp
from spectrisk.arrays import Array, Values
from spectrisk.ensembles import Gaussian
from spectrisk.paper.means import with_errors
from spectrisk.paper.simulation import disagreement, draw
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.oracle_vamp import Settings
from spectrisk.penalties import ElasticNet
from spectrisk.priors import GaussBernoulli
from spectrisk.solvers import solve
from spectrisk.specs.model import Scenario
from spectrisk.theory import Prediction, predict

_RELIABLE = 1e-7  # a step this much smaller than the first has lost digits to rounding


def fixed_point(settings: Settings, alpha: float, l2: Values) -> Prediction:
    prior, penalty = GaussBernoulli(settings.rho), ElasticNet(settings.l1, l2)
    return predict(Gaussian(alpha), prior, penalty, settings.noise_variance)


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """A row for each shape, λ₂ and solved problem. `step k` traces the first iterations."""
    penalty, tables = ElasticNet(settings.l1, settings.l2_values), []

    def minimizers(F: Array, y: Array) -> Array:
        return solve(F, y, penalty, solver="native").x

    for shape in settings.shapes:
        rows, n = settings.solved(*shape)
        runs = pd.DataFrame(_runs(settings, streams, *shape)).assign(n_features=n)
        rngs = [streams("solved", rows, n, k) for k in range(settings.errors_per_draw)]
        tables.append(with_errors(runs, _problem(settings, rows, n), rngs, minimizers))
    return pd.concat(tables)


def _problem(settings: Settings, rows: int, n: int) -> Scenario:
    prior = {"kind": "gauss_bernoulli", "rho": settings.rho}
    law = {"ensemble": "gaussian", "alpha": rows / n, "n_features": n, "prior": prior}
    return Scenario.model_validate(law | {"noise_variance": settings.noise_variance})


def _runs(settings: Settings, streams: Streams, rows: int, n: int) -> Iterator[dict[str, Any]]:
    F, x0, y, _ = (array[0] for array in draw(_problem(settings, rows, n), [streams]))
    B2 = streams("start", rows, n).normal(scale=settings.start_scale, size=n)
    eigenvalues = np.pad(np.linalg.svd(F, compute_uv=False) ** 2, (0, max(n - rows, 0)))
    p = fixed_point(settings, rows / n, np.array(settings.l2_values))
    exact = checked = np.full((len(settings.l2_values), n), np.nan)
    if streams.draw < settings.cvxpy_draws:
        exact, checked = (solve(F, y, p.penalty, solver=name).x for name in ("native", "cvxpy"))
    for k, (l2, A1, A2) in enumerate(np.column_stack([settings.l2_values, p.A1, p.A2])):
        options: dict[str, Any] = {"start": B2 / A2, "max_iterations": settings.max_iterations}
        run = vamp.oracle(F, y, p.penalty.at(k), A1, A2, history=True, **options)
        assert run.history is not None
        steps = A2 * np.linalg.norm(np.diff(run.history.r2, axis=0), axis=1) / n
        steps = steps[np.minimum.accumulate(steps) > _RELIABLE * steps[:1]]
        bounds = vamp.lipschitz_bounds(eigenvalues, A1, A2, l2)
        largest = (steps[1:] / steps[:-1]).max(initial=0)
        yield {
            "alpha": rows / n,
            "l2": l2,
            "rate": _rate(steps),
            "converged": run.converged,
            "over_sharp": largest / bounds.sharp,
            "over_slides": largest / bounds.slides if A2 >= A1 else np.nan,
            "limit": np.abs(run.x - checked[k]).max() if run.converged else np.nan,
            "solvers": disagreement(exact[k], checked[k], x0),
            **{f"step {i}": s for i, s in enumerate(steps[: settings.traced_iterations], 1)},
        }


def _rate(steps: Array) -> float:
    """The mean factor by which a step changes, over the later half of the run."""
    late = steps[(len(steps) - 1) // 2 :]
    return (late[-1] / late[0]) ** (1 / (len(late) - 1)) if len(late) > 1 else 0.0
