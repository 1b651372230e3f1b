"""The native back end."""

from spectrisk.solvers.native.elastic_net import elastic_nets
from spectrisk.solvers.native.logistic import LogisticPath
from spectrisk.solvers.native.proximal import separable

__all__ = ["LogisticPath", "elastic_nets", "separable"]
