"""Spectral regularization, and rules that choose its parameter from the data.

`FILTERS` and `RULES` hold the names that `LepskiiRegressor` takes, and `KAPPA` its default `kappa`.
"""

from spectrisk.spectral import testbeds
from spectrisk.spectral.balancing import KAPPA, a_priori, balance, disagreement, lepskii, literal
from spectrisk.spectral.decomposition import Decomposition, decompose, decompose_kernel
from spectrisk.spectral.filters import (
    FILTERS,
    Cutoff,
    Filter,
    IteratedTikhonov,
    Landweber,
    Tikhonov,
)
from spectrisk.spectral.noise import residual_noise, split_noise
from spectrisk.spectral.operators import IntegralOperator, Integration, Operator
from spectrisk.spectral.path import Path
from spectrisk.spectral.projection import Projection, effective_dimension
from spectrisk.spectral.rules import (
    RULES,
    choose,
    discrepancy,
    gcv,
    hold_out,
    k_fold,
    leave_one_out,
)

__all__ = [
    "FILTERS",
    "KAPPA",
    "RULES",
    "Cutoff",
    "Decomposition",
    "Filter",
    "IntegralOperator",
    "Integration",
    "IteratedTikhonov",
    "Landweber",
    "Operator",
    "Path",
    "Projection",
    "Tikhonov",
    "a_priori",
    "balance",
    "choose",
    "decompose",
    "decompose_kernel",
    "disagreement",
    "discrepancy",
    "effective_dimension",
    "gcv",
    "hold_out",
    "k_fold",
    "leave_one_out",
    "lepskii",
    "literal",
    "residual_noise",
    "split_noise",
    "testbeds",
]
