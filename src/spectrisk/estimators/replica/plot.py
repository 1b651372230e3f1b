"""Draw the curve behind a fit's penalty."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from spectrisk.estimators.replica.regressor import ReplicaRegressor

_REACH = 100  # how far below the chosen λ₁ the predicted curve is shown


def draw(model: "ReplicaRegressor", ax: Axes | None = None) -> Figure:
    """The predicted error and the estimate at the chosen λ₁, or the cross-validation curve."""
    ax = ax or Figure(figsize=(6, 4), layout="constrained").add_subplot()
    l1, error = model.curve_
    if model.selection_ == "replica":
        shown = l1 >= model.l1_ / _REACH
        ax.plot(l1[shown], error[shown], label="replica formula, fitted prior and noise")
        label = "this fit ± 2 standard errors"
        ax.errorbar(model.l1_, model.mse_, 2 * model.mse_std_, fmt="o", capsize=3, label=label)
        ax.set_ylabel(r"error in the coefficients, $\|\hat x - x_0\|^2/N$")
        title = "Chosen by the replica formula"
    else:
        ax.plot(l1, error, label="cross-validation")
        ax.plot(model.l1_, error.min(), "o", label="this fit")
        ax.set_ylabel("held-out squared error in $y$")
        title = fill(f"Chosen by cross-validation, as {model.reason_}", 65)
    if model.l1_ > 0:  # otherwise nothing in y depends on X, and the curve is one point
        ax.set(xscale="log", yscale="log" if error.min() > 0 else "linear")
    ax.set_xlabel(r"$\lambda_1$" + (rf", at $\lambda_2$ = {model.l2_:.3g}" if model.l2_ else ""))
    # The reason may quote a column's name, which must stay text.
    ax.set_title(title, fontsize="medium", parse_math=False, usetex=False)
    ax.legend(frameon=False)
    figure: Any = ax.get_figure(root=True)
    return figure
