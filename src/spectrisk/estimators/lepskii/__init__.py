"""Spectral regression, tuned by the Lepskii rule."""

from spectrisk.estimators.lepskii.regressor import LepskiiRegressor

__all__ = ["LepskiiRegressor"]
