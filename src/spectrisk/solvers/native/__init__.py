"""The native back end."""

from spectrisk.solvers.native.elastic_net import elastic_nets
from spectrisk.solvers.native.general import any_loss
from spectrisk.solvers.native.logistic import LogisticPath
from spectrisk.solvers.native.proximal import separable

__all__ = ["LogisticPath", "any_loss", "elastic_nets", "separable"]
