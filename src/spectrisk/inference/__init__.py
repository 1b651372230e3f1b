"""The noise, the error and the best penalty from data alone, and when not to trust them."""

from spectrisk.inference.design_checks import check_design

__all__ = ["check_design"]
