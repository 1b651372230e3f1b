"""How wrong a fit is, from the data alone: on new rows, and in its coefficients."""

from spectrisk.inference.invariance import check_design

__all__ = ["check_design"]
