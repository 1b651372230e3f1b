"""Recover f from noisy values of its integral, once for each sample size."""

import numpy as np
import pandas as pd

from spectrisk import channels, spectral
from spectrisk.arrays import Array, Values
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.lepskii_inverse import Settings


def _truth(amplitudes: list[float], u: Array) -> tuple[Array, Array]:
    """f(u) = Σ aᵢ cos((i − ½)πu), and its integral from 0."""
    frequencies = np.pi * (np.arange(len(amplitudes)) + 0.5)
    phases = np.outer(u, frequencies)
    return np.cos(phases) @ amplitudes, np.sin(phases) @ (amplitudes / frequencies)


def _true_dimension(lam: Array) -> Array:
    """N(λ) for the eigenvalues ((i − ½)π)⁻², summed in closed form."""
    return np.tanh(lam**-0.5) / (2 * np.sqrt(lam))


def _sample(settings: Settings, n: int, rng: np.random.Generator) -> pd.DataFrame:
    operator, x = spectral.Integration(), np.sort(rng.random(n))
    integral = _truth(settings.amplitudes, x)[1]
    y = channels.GaussianNoise(settings.noise_std**2).sample(integral, rng)
    decomposition = spectral.decompose_kernel(operator.kernel(x, x), y)
    path = spectral.Path(decomposition)
    noise = spectral.residual_noise(path.projection)
    u = (np.arange(settings.grid_points) + 0.5) / settings.grid_points
    f = _truth(settings.amplitudes, u)[0]
    estimate = path.coefs[spectral.lepskii(path, noise)] @ operator.representers(x, u)
    lam = np.array(settings.lambdas)
    dimension = spectral.effective_dimension(path.projection.eigenvalues, lam)

    # Each quantity is a position, a value and the truth.
    quantities: dict[str, tuple[Values, Values, Values]] = {
        "relative error": (0, np.sum((estimate - f) ** 2) / np.sum(f**2), 0),
        "residual noise": (0, noise, settings.noise_std**2),
        "split noise": (0, spectral.split_noise(decomposition, rng), settings.noise_std**2),
        "dimension": (lam, dimension, _true_dimension(lam)),
    }
    if n == max(settings.n_samples):
        quantities |= {"reconstruction": (u, estimate, f), "data": (x, y, integral)}
    rows = [(name, n, *row) for name, each in quantities.items() for row in np.broadcast(*each)]
    return pd.DataFrame(rows, columns=["quantity", "n_samples", "position", "value", "truth"])


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    return pd.concat(_sample(settings, n, streams(n)) for n in settings.n_samples)
