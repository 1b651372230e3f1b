"""The diagnostic plot of a fitted LepskiiRegressor."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spectrisk import spectral


def draw(
    path: spectral.Path,
    index: int,
    noise_variance: float,
    kappa: float,
    axes: Sequence[Axes] | None = None,
) -> Figure:
    """Left: the rule's test along the path. Right: the components of y against the noise."""
    if axes is None:
        axes = Figure(figsize=(7.2, 2.9), layout="constrained").subplots(1, 2)
    if len(axes) != 2:
        raise ValueError(f"the plot needs two axes, got {len(axes)}")
    test, components = axes

    ratios = spectral.disagreement(path, noise_variance, kappa)
    test.plot(path.lambdas, np.where(ratios > 0, ratios, np.nan), ".-")
    test.axhline(1, color="0.4", linestyle="--", label="threshold")
    test.set(xlabel="$\\lambda$", ylabel="worst distance / threshold")
    test.set_title("Disagreement with smaller $\\lambda$")

    projection = path.projection
    shown = projection.scores != 0
    components.plot(projection.eigenvalues[shown], projection.scores[shown] ** 2, ".", alpha=0.6)
    if noise_variance > 0:
        components.axhline(noise_variance, color="0.4", linestyle="--", label="noise $\\sigma^2$")
    components.set(xlabel="eigenvalue $t_i$", ylabel="squared score $z_i^2$")
    components.set_title("Components of $y$")

    chosen = path.lambdas[index]
    for panel in axes:
        if not shown.any():  # a constant y or X leaves nothing to scale a logarithmic axis by
            panel.set(xlim=(path.lambdas[-1], 2 * chosen), ylim=(0.1, 10))
        panel.axvline(chosen, color="C1", label=f"$\\hat\\lambda$ = {chosen:.3g}")
        panel.set(xscale="log", yscale="log")
        panel.legend()
    figure = test.get_figure(root=True)
    assert figure is not None
    return figure
