"""Spectral regularization, and rules that choose its parameter from the data."""

from spectrisk.spectral.decomposition import Decomposition, decompose, decompose_kernel
from spectrisk.spectral.filters import Cutoff, Filter, IteratedTikhonov, Landweber, Tikhonov
from spectrisk.spectral.lepskii import balance, disagreement, lepskii
from spectrisk.spectral.noise import residual_noise
from spectrisk.spectral.path import Path
from spectrisk.spectral.projection import Projection, effective_dimension

__all__ = [
    "Cutoff",
    "Decomposition",
    "Filter",
    "IteratedTikhonov",
    "Landweber",
    "Path",
    "Projection",
    "Tikhonov",
    "balance",
    "decompose",
    "decompose_kernel",
    "disagreement",
    "effective_dimension",
    "lepskii",
    "residual_noise",
]
