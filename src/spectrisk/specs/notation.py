"""The slides' symbols for parameters and quantities, as plot labels."""

_SYMBOLS = {
    "alpha": r"$\alpha$",
    "noise_variance": r"$\Delta$",
    "n_features": "$N$",
    "penalty.l1": r"$\lambda_1$",
    "penalty.l2": r"$\lambda_2$",
    "penalty.p": "$p$",
    "prior.rho": r"$\rho$",
    "mse": r"$E = \|\hat{x} - x_0\|^2 / N$",
    "prediction_error": r"$\|F(\hat{x} - x_0)\|^2 / N$",
    "training_residual": r"$\|y - F\hat{x}\|^2 / M$",
}


def label(name: str) -> str:
    return _SYMBOLS.get(name, plain(name.rpartition(".")[2]))


def plain(text: str) -> str:
    """Words from a config, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$").replace("_", " ")
