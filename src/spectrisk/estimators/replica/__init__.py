"""The elastic net, tuned by cross-validation, with an interval for each coefficient."""

from spectrisk.estimators.replica.classifier import ReplicaClassifier
from spectrisk.estimators.replica.regressor import ReplicaRegressor

__all__ = ["ReplicaClassifier", "ReplicaRegressor"]
