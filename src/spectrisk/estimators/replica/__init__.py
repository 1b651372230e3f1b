"""The elastic net, tuned and assessed by the replica formula."""

from spectrisk.estimators.replica.regressor import ReplicaRegressor

__all__ = ["ReplicaRegressor"]
