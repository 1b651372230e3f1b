from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from spectrisk.paper import simulation
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.finite_size import Settings
from spectrisk.specs.model import grouped

_ENTRIES_HELD = 10**7  # at once, of the matrices of one size


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """The error of each problem. On the first draw, cvxpy solves one of each small size again."""
    tables = []
    for name, case in settings.cases.items():
        for n, count in case.sizes:
            (group,) = grouped([case.at(n)])
            own = [replace(streams, experiment=f"{streams.experiment}/{k}") for k in range(count)]
            step = max(1, _ENTRIES_HELD // prod(group.problem.shape()))
            batches = (own[k : k + step] for k in range(0, count, step))
            drawn = (d for batch in batches for d in simulation.draw_groups([group], batch))
            mse = np.vstack([simulation.measure(group, d, "native")["mse"] for d in drawn])[:, 0]
            checked = streams.draw == 0 and n <= settings.cross_check_max_features
            first = simulation.draw_groups([group], own[:1])
            gap = simulation.cross_check(group, next(first)) if checked else np.nan
            tables.append(pd.DataFrame({"case": name, "n_features": n, "mse": mse, "solvers": gap}))
    return pd.concat(tables)
