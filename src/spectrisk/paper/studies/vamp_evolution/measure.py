import numpy as np
import pandas as pd

from spectrisk import vamp
from spectrisk.arrays import Array
from spectrisk.paper.means import with_errors
from spectrisk.paper.simulation import draw
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.vamp_evolution import Settings
from spectrisk.specs.parts import make_penalty

EDGES = np.arange(-3.75, 4, 0.5)  # in standard deviations


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """For each model, iteration and message: the share below each of EDGES, and the errors."""
    return pd.concat(_of_model(settings, streams, name) for name in settings.models)


def _of_model(settings: Settings, streams: Streams, name: str) -> pd.DataFrame:
    model, count = settings.models[name], settings.iterations
    penalty = make_penalty([model.penalty])

    def iterates(F: Array, y: Array) -> list[Array]:
        history = vamp.run(F, y, penalty, max_iterations=count, history=True).history
        assert history is not None
        steps = np.minimum(np.arange(count), len(history.x) - 1)  # a converged run stays put
        return [rows[steps] for rows in (history.x, history.r1, history.r2)]

    F, x0, y, _ = (array[0] for array in draw(model.problem(), [streams], reduced=False))
    _, r1, r2 = iterates(F, y) - x0
    U, _, Vt = np.linalg.svd(F, full_matrices=False)
    # UVᵀ is Haar like Vᵀ, but free of the SVD's arbitrary signs.
    messages = {"r1": r1, "r2": r2, "rotated r2": r2 @ Vt.T @ U.T}
    columns = {"model": name, "iteration": np.arange(count) + 1}
    rows = pd.concat(
        pd.DataFrame(columns | {"message": m} | _shares(e)) for m, e in messages.items()
    )
    rngs = [streams("error", name, k) for k in range(settings.errors_per_draw)]
    return with_errors(rows, model.problem(), rngs, lambda F, y: iterates(F, y)[0][rows.index])


def _shares(errors: Array) -> dict[str, Array]:
    scale = np.sqrt(np.mean(errors**2, axis=1, keepdims=True))
    return {f"below {edge}": np.mean(errors < edge * scale, axis=1) for edge in EDGES}
