import numpy as np
import pandas as pd

from spectrisk import vamp
from spectrisk.arrays import Array
from spectrisk.paper.simulation import draw
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.vamp_evolution import Settings
from spectrisk.specs.parts import make_penalty

EDGES = np.arange(-3.75, 4, 0.5)  # in standard deviations


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """For each model, iteration and message: the error, and the share below each of EDGES."""
    tables = []
    for name, model in settings.models.items():
        F, x0, y, _ = (array[0] for array in draw(model.problem(), [streams], reduced=False))
        penalty, count = make_penalty([model.penalty]), settings.iterations
        history = vamp.run(F, y, penalty, max_iterations=count, history=True).history
        assert history is not None
        steps = np.minimum(np.arange(count), len(history.x) - 1)  # a converged run stays put
        x, r1, r2 = (rows[steps] - x0 for rows in (history.x, history.r1, history.r2))
        U, _, Vt = np.linalg.svd(F, full_matrices=False)
        rotation = U @ Vt  # Haar like Vᵀ, but free of the SVD's arbitrary signs
        for message, errors in {"r1": r1, "r2": r2, "rotated r2": r2 @ rotation.T}.items():
            columns = {"model": name, "iteration": np.arange(count) + 1, "message": message}
            tables.append(pd.DataFrame(columns | {"mse": np.mean(x**2, 1)} | _shares(errors)))
    return pd.concat(tables)


def _shares(errors: Array) -> dict[str, Array]:
    scale = np.sqrt(np.mean(errors**2, axis=1, keepdims=True))
    return {f"below {edge}": np.mean(errors < edge * scale, axis=1) for edge in EDGES}
