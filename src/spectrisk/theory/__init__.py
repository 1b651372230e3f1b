"""The replica formula: the error of penalized regression as M, N → ∞."""

from spectrisk.theory.optimum import Optimum, optimize
from spectrisk.theory.prediction import Prediction, predict

__all__ = ["Optimum", "Prediction", "optimize", "predict"]
