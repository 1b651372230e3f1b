from dataclasses import replace

import numpy as np
import pandas as pd

from spectrisk.experiments.model import grouped
from spectrisk.experiments.streams import Streams
from spectrisk.experiments.sweep import solves
from spectrisk.experiments.sweep.draws import draw
from spectrisk.studies.finite_size.settings import Settings


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """The error of each problem. On the first draw, cvxpy solves one of each small size again."""
    tables = []
    for name, case in settings.cases.items():
        for n, count in case.sizes:
            (group,) = grouped([case.at(n)])
            repeats = [
                replace(streams, experiment=f"{streams.experiment}/{k}") for k in range(count)
            ]
            mse = solves.measure(group, draw(group.problem, repeats), "native", 0)["mse"]
            checked = streams.draw == 0 and n <= settings.cross_check_max_features
            gap = solves.cross_check(group, draw(group.problem, repeats[:1])) if checked else np.nan
            tables.append(pd.DataFrame({"case": name, "n_features": n, "mse": mse, "solvers": gap}))
    return pd.concat(tables)
