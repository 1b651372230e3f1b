"""The elastic net, tuned and assessed by the replica formula."""

from spectrisk.estimators.replica.classifier import ReplicaClassifier
from spectrisk.estimators.replica.regressor import ReplicaRegressor

__all__ = ["ReplicaClassifier", "ReplicaRegressor"]
