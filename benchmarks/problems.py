"""The solvers' benchmark problems, and a duality gap that shares no code with the library."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectrisk import ensembles
from spectrisk.priors import GaussBernoulli

MAX_GAP = 1e-7


class Problem(NamedTuple):
    F: np.ndarray
    y: np.ndarray
    l1: np.ndarray  # Descending.
    l2: float = 0.0

    def gap(self, x):
        """The worst relative duality gap on the path, at the textbook dual points."""
        F, y, l1, l2 = self
        r = y - x @ F.T
        correlation, squares = r @ F, (r**2).sum(1) + l2 * (x**2).sum(1)
        primal = squares / 2 + l1 * np.abs(x).sum(1)
        shrink = np.minimum(1, l1 / np.abs(correlation - l2 * x).max(1))
        dual = shrink * (r @ y) - shrink**2 * squares / 2
        if l2:
            excess = np.maximum(np.abs(correlation) - l1[:, None], 0)
            dual = np.maximum(dual, r @ y - (r**2).sum(1) / 2 - (excess**2).sum(1) / (2 * l2))
        return ((primal - dual) / primal).max()


def observe(F, noise_variance=0.01, rho=0.3):
    rng = np.random.default_rng(1)
    signal = GaussBernoulli(rho).sample(F.shape[1], rng)
    return F, F @ signal + np.sqrt(noise_variance) * rng.standard_normal(len(F))


def draw(design, n_features, **signal):
    return observe(design.sample(n_features, np.random.default_rng(0)), **signal)


def relative(data, end, count=1, l2=0.0):
    """λ₁ = end · ‖Fᵀy‖∞, or a geometric path from ‖Fᵀy‖∞ down to it."""
    F, y = data
    return Problem(F, y, np.abs(y @ F).max() * np.geomspace(end, 1, count)[::-1], l2)


def left_panel():
    designs = ensembles.Gaussian(2), ensembles.Orthogonal(2)
    return [Problem(*draw(design, 100), np.linspace(0.1, 0.01, 10)) for design in designs]


def right_panel(count):
    designs = map(ensembles.UniformSingular, np.linspace(0.5, 3, count))
    return [Problem(*draw(d, 250, noise_variance=0.05), np.array([0.1, 1e-4])) for d in designs]


def tecator():
    path = Path(__file__).parents[1] / "tests/data/tecator.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    table -= table.mean(axis=0)
    return table[:, 1:].copy(), table[:, 0].copy()


def tuned():
    """Named lists of problems: those that the solver's constants were chosen on."""
    yield "Figure 1, left", left_panel()
    yield "Figure 1, right", right_panel(11)
    for shape, alpha in [("4,000 × 2,000", 2), ("1,000 × 2,000", 0.5)]:
        designs = ensembles.Gaussian(alpha), ensembles.Geometric(alpha, 1e3)
        for name, design in zip(["Gaussian", "κ = 1,000"], designs, strict=True):
            data = draw(design, 2000, rho=0.1)
            yield f"{shape}, {name}, one λ₁", [relative(data, 0.02)]
            yield f"{shape}, {name}, path", [relative(data, 0.01, 50)]
    data = draw(ensembles.UniformSingular(1), 1000, noise_variance=0.05)
    yield "1,000 × 1,000, uniform, λ₁ = 1e-4", [Problem(*data, np.array([1e-4]))]
    data = draw(ensembles.Gaussian(0.05), 10_000, rho=0.002)
    yield "500 × 10,000, very sparse, one λ₁", [relative(data, 0.1)]
    yield "500 × 10,000, very sparse, path", [relative(data, 0.05, 50)]
    data = draw(ensembles.Gaussian(0.5), 1000)
    yield "500 × 1,000, elastic net, one λ₁", [relative(data, 0.02, l2=0.1)]
    yield "500 × 1,000, elastic net, path", [relative(data, 0.01, 50, l2=0.1)]
    data = observe((np.random.default_rng(2).random((8000, 400)) < 0.1) / np.sqrt(800))
    yield "8,000 × 400, zeros and ones, one λ₁", [relative(data, 0.01)]
    yield "215 × 100, Tecator, path", [relative(tecator(), 1e-4, 50)]


def untuned():
    """Shapes and spectra that played no part in choosing them."""
    rng = np.random.default_rng(3)
    F = rng.standard_normal((400, 2500)) / 20
    for j in range(1, F.shape[1]):
        F[:, j] = 0.8 * F[:, j - 1] + 0.6 * F[:, j]
    data = observe(F, rho=0.03)
    yield "400 × 2,500, autoregressive, one λ₁", [relative(data, 0.03)]
    yield "400 × 2,500, autoregressive, path", [relative(data, 0.02, 30)]
    data = draw(ensembles.SubsampledDCT(0.3), 3000, rho=0.05)
    yield "900 × 3,000, subsampled DCT, one λ₁", [relative(data, 0.03)]
    data = draw(ensembles.GaussianProduct(1.2, 2.0), 600)
    yield "720 × 600, Gaussian product, elastic net, path", [relative(data, 0.001, 30, l2=0.01)]
    data = observe(rng.standard_t(3, (3000, 700)) * rng.lognormal(size=700) / 100)
    yield "3,000 × 700, heavy tails, unequal columns, one λ₁", [relative(data, 0.001)]
    F = rng.standard_normal((300, 5)) @ rng.standard_normal((5, 900))
    data = observe((F + rng.standard_normal(F.shape)) / 40, rho=0.05)
    yield "300 × 900, five factors, path", [relative(data, 0.005, 40)]
