"""The replica formula at a plan's points and along its curves."""

import numpy as np
import pandas as pd

from spectrisk.arrays import Values
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles.covariance import Covariates
from spectrisk.specs.model import curves
from spectrisk.specs.plan import Plan, Point
from spectrisk.theory.prediction import Prediction, predict

CURVE_POINTS = 250
CURVE_ENSEMBLES = 50  # along an ensemble's own parameter, which takes a call for each point
CURVE_SAMPLED = 20  # where the formula is sampled


def evaluate(plan: Plan) -> pd.DataFrame:
    """A row for each simulated point, in order, then the rows of the curves, without `point`."""
    table = _theory(plan, plan.points, realized=True)
    table["point"] = table.index
    if plan.control:
        points = [p._replace(model=plan.control.applied(p.model)) for p in plan.points]
        differs = [wrong.model != p.model for wrong, p in zip(points, plan.points, strict=True)]
        table["control"] = _theory(plan, points, realized=True).theory.where(differs)
    sweep = plan.sweep
    xs = sweep.points()
    if sweep.parameter != "n_features":
        count = CURVE_ENSEMBLES if sweep.parameter.startswith("ensemble") else CURVE_POINTS
        count = CURVE_SAMPLED if table.theory_stderr.any() else count
        xs = sweep.between(min(xs), max(xs), count)
    # Along α, rounding M would make a staircase of the curve.
    curve = _theory(plan, plan.along(sorted(xs)), realized=sweep.parameter != "alpha")
    return pd.concat([table, curve], ignore_index=True)


def _theory(plan: Plan, points: list[Point], realized: bool) -> pd.DataFrame:
    (theory, residual), stderr = np.full((2, len(points)), np.nan), np.zeros(len(points))
    name = "overlap" if plan.quantity == "inflation" else plan.quantity
    for curve in curves([point.model for point in points], realized):
        p = predict(**curve.arguments())
        if not hasattr(p, name):
            raise ValueError(f"quantity: the formula for this model gives no {plan.quantity}")
        unit = curve.prior.second_moment if plan.quantity == "inflation" else 1
        theory[curve.points] = getattr(p, name) / unit
        if hasattr(p, "stderr"):
            stderr[curve.points] = getattr(p.stderr, name) / unit
        if curve.is_least_squares and not isinstance(curve.design, Covariates):
            noise = np.vecdot(*curve.channel.noise())
            residual[curve.points] = slides_residual(curve.design.spectrum(), p, noise)
    series, xs = [plan.series().index(p.series) for p in points], [p.x for p in points]
    columns = {"theory": theory, "theory_stderr": stderr, "slides_residual": residual}
    return pd.DataFrame({"series": series, "x": xs} | columns)


def slides_residual(spectrum: Spectrum, p: Prediction, noise_variance: Values) -> Values:
    """How far a prediction is from the slides' τ₁R² = (E − ΔV)R′ + ΔR, with R = R(−V) = A₁."""
    A1, A2 = np.expand_dims(p.A1, -1), np.expand_dims(p.A2, -1)
    kept = A2 / (spectrum.values + A2)
    slope = spectrum.average(((A1 - spectrum.values) * kept) ** 2, p.A1**2)
    slope = slope / spectrum.average(kept**2, 1.0)
    terms = np.array([p.mse * slope, -noise_variance * p.V * slope, noise_variance * p.A1])
    rounding = 1e-12 * p.A1**2 * np.where(p.prior.second_moment, p.prior.second_moment, 1.0)
    return np.abs(terms.sum(0) - p.tau1 * p.A1**2) / (np.abs(terms).sum(0) + rounding)
