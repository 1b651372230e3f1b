"""Vector approximate message passing: the algorithm, its state evolution, and Oracle-VAMP."""

from spectrisk.vamp.algorithm import Result, oracle, run
from spectrisk.vamp.bayesian import Posterior, bayes
from spectrisk.vamp.contraction import Bounds, lipschitz_bounds
from spectrisk.vamp.evolution import Evolution, state_evolution
from spectrisk.vamp.iteration import History

__all__ = [
    "Bounds",
    "Evolution",
    "History",
    "Posterior",
    "Result",
    "bayes",
    "lipschitz_bounds",
    "oracle",
    "run",
    "state_evolution",
]
