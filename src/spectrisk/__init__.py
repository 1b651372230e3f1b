"""How wrong is a regularized regression, and how much should it be regularized?"""

from importlib import import_module
from typing import Any

# Loaded on first use, so that nobody pays for scikit-learn, cvxpy or numba without calling them.
_HOMES = {
    "ConvergenceError": "errors",
    "IllPosedError": "errors",
    "LepskiiRegressor": "estimators.lepskii",
    "ReplicaClassifier": "estimators.replica",
    "ReplicaRegressor": "estimators.replica",
    "bayes_optimal": "theory.bayes",
    "forecast": "estimators.forecast",
    "learning_curve": "theory.learning",
    "optimize": "theory",
    "predict": "theory",
    "simulate": "simulation.curves",
    "solve": "solvers",
}
_MODULES = (
    "channels",
    "ensembles",
    "losses",
    "penalties",
    "priors",
    "spectral",
    "transforms",
    "vamp",
)
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
