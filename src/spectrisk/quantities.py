"""The named answers that the formula and a simulation share."""

from types import SimpleNamespace
from typing import Any

from spectrisk.arrays import Values


class Quantities(SimpleNamespace):
    """Numbers, or arrays along a curve, with the names and meanings of a `Prediction`'s.

    One that has no meaning in a model is absent.
    """

    mse: Values
    prediction_error: Values
    training_residual: Values
    active_fraction: Values
    true_positive_rate: Values
    false_discovery_rate: Values
    overlap: Values
    self_overlap: Values
    test_error: Values
    training_error: Values
    training_loss: Values
    test_loss: Values

    def __getattr__(self, name: str) -> Any:
        known = ", ".join(each for each in NAMES if each in vars(self))
        raise AttributeError(f"this model has no {name}: it has {known}")


NAMES = list(Quantities.__annotations__)
# These compare x̂ with x₀, so they need a fit that sees the very columns of the responses.
OF_THE_SIGNAL = "mse", "true_positive_rate", "false_discovery_rate", "overlap", "prediction_error"
