"""A study's mean errors, from several problems in each draw and with control variates."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from spectrisk.arrays import Array
from spectrisk.averaging import estimate
from spectrisk.simulation.variance import VARIATE, variates
from spectrisk.specs.model import Scenario


def with_errors(
    rows: pd.DataFrame,
    problem: Scenario,
    rngs: list[np.random.Generator],
    estimator: Callable[[Array, Array], Array],
) -> pd.DataFrame:
    """`rows` once for each generator's problem, with the columns `problem`, `mse` and variates.

    `estimator(F, y)` gives an x̂ for each row.
    """
    source = problem.source(True)
    draws = source.draw(rngs)
    controls = pd.DataFrame(variates(source, draws)).add_prefix(VARIATE)
    tables = [
        rows.assign(problem=k, mse=np.mean((estimator(F, y) - x0) ** 2, axis=-1))
        for k, (F, x0, y, _) in enumerate(zip(*draws.problems(), strict=True))
    ]
    return pd.concat(tables).join(controls, on="problem")


def mean_errors(measured: pd.DataFrame, points: list[str]) -> pd.DataFrame:
    """The `mean`, `stderr` and `draws` at each point, of the rows that `with_errors` gave."""

    def at(rows: pd.DataFrame) -> pd.Series:
        mean, stderr = estimate(rows[["mse"]].to_numpy(), rows.filter(like=VARIATE).to_numpy())
        return pd.Series({"mean": mean.item(), "stderr": stderr.item(), "draws": len(rows)})

    return measured.groupby(points).apply(at, include_groups=False)
