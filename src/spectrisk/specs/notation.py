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
    "overlap": r"$\hat{x} \cdot x_0 / N$",
    "self_overlap": r"$\|\hat{x}\|^2 / N$",
    "inflation": r"$\hat{x} \cdot x_0 / \|x_0\|^2$",
}


def label(name: str) -> str:
    return _SYMBOLS.get(name, plain(short(name)))


def short(name: str) -> str:
    """`l1` for `penalty.l1`, and `variances[1]` for `channel.variances.1`."""
    inner = name.split(".")[1:] or [name]
    return inner[0] + "".join(f"[{position}]" for position in inner[1:])


def plain(text: str) -> str:
    """Words from a config, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$").replace("_", " ")
