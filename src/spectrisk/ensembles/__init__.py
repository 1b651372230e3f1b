"""Laws of the M × N design F. Each draws matrices and knows its limiting spectrum.

`alpha` = M/N may be an array, which makes a curve for the theory.
"""

from spectrisk.ensembles.base import Ensemble
from spectrisk.ensembles.catalogue import (
    Empirical,
    Gaussian,
    GaussianProduct,
    Geometric,
    Listed,
    Orthogonal,
    Rotated,
    SingularLaw,
    SubsampledDCT,
    UniformSingular,
    haar,
)
from spectrisk.ensembles.covariance import Correlated, RandomFeatures, TeacherStudent
from spectrisk.ensembles.given import Fixed

__all__ = [
    "Correlated",
    "Empirical",
    "Ensemble",
    "Fixed",
    "Gaussian",
    "GaussianProduct",
    "Geometric",
    "Listed",
    "Orthogonal",
    "RandomFeatures",
    "Rotated",
    "SingularLaw",
    "SubsampledDCT",
    "TeacherStudent",
    "UniformSingular",
    "haar",
]
