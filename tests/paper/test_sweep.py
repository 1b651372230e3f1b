"""The sweep study: its draws, its tables, and that each of its claims can fail."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spectrisk.errors import ConvergenceError
from spectrisk.paper import simulation
from spectrisk.paper.claims import Agreement
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.sweep import CrossCheck, Experiment, Settings, figure, formula
from spectrisk.simulation import measurement

LASSO = {
    "ensemble": "gaussian",
    "alpha": 2,
    "n_features": 60,
    "prior": {"kind": "gauss_bernoulli", "rho": 0.2},
    "noise_variance": 0.01,
    "penalty": "elastic_net",
    "sweep": {"parameter": "penalty.l1", "values": [0.03, 0.1]},
    "draws": 60,
    "solver": "native",
    "figure": "f",
    "panel": "p",
}
RELEASED_COLUMNS = (
    "panel series parameter x ensemble alpha n_features prior noise_variance penalty l1 l2 "
    "quantity solver exempt theory mean stderr draws q10 median q90 control allowed check_gap "
    "check_slides"
)


def drawn(experiment, numbers=None):
    streams = [Streams(0, "test", number) for number in numbers or range(experiment.draws)]
    return list(simulation.draw_groups(experiment.groups, streams))


def run(**changes):
    """The settings and the solved draws, as the jobs would leave them."""
    e = Experiment(**LASSO | changes)
    lines = simulation.csv_lines(e.groups, drawn(e), range(e.draws), e.solver)
    check = simulation.cross_check(e.groups[0], drawn(e, [0])[0])
    settings = Settings(
        agreement=Agreement(standard_errors=4, finite_size=3),
        experiments={"e": e},
        sample=CrossCheck(draws=1, max_features=100, tolerance=1e-3),
        formula=formula.evaluate(e).assign(experiment="e"),
        cross_check=pd.DataFrame({"experiment": ["e"], "disagreement": check}),
    )
    return settings, pd.read_csv(io.StringIO("".join(lines))).assign(experiment="e")


def judge(data):
    settings, draws = data
    return list(figure.claims(settings, figure.summarize(settings, draws)))


def spoil(step, **columns):
    def fault(data):
        settings, draws = data
        if step == "draws":
            return settings, draws.assign(**columns)
        return settings.model_copy(update={step: getattr(settings, step).assign(**columns)}), draws

    return fault


def test_each_claim_of_double_descent_can_fail(can_fail):
    data = run(
        penalty={"kind": "ridge", "l2": 0.005},
        noise_variance=0.1,
        sweep={"parameter": "alpha", "values": [0.4, 1, 2.8]},
        compare={"parameter": "ensemble", "values": ["gaussian", "orthogonal"]},
        peak={"series": ["gaussian"], "between": [0.9, 1.1], "height": 1.5},
    )
    faults = {
        "e.agrees": spoil("formula", theory=lambda t: 1.07 * t.theory),
        "e.equation": spoil("formula", slides_residual=1e-5),
        "e.solvers": spoil("cross_check", disagreement=0.01),
        "e.peak.gaussian": spoil("draws", mse=lambda d: d.mse.where(d.point != 1, 0.1)),
        "e.peak.orthogonal": spoil("draws", mse=lambda d: d.mse.where(d.point != 4, 1)),
    }
    can_fail(judge, data, faults)
    assert list(figure.summarize(*data)) == RELEASED_COLUMNS.split()


def test_a_control_and_published_values_can_fail(can_fail):
    data = run(  # without a penalty, the error is Δα/(α − 1)
        sweep={"parameter": "alpha", "values": [2, 5]},
        control={"parameter": "noise_variance", "value": 0.02},
        published={"source": "a textbook", "points": [[5, 0.0125]], "tolerance": 1e-6},
    )
    assert all(claim.holds for claim in judge(data))
    faults = {
        "e.control": spoil("formula", control=lambda t: 1.001 * t.theory),
        "e.published": spoil("formula", theory=lambda t: 1.0001 * t.theory),
    }
    can_fail(lambda d: [c for c in judge(d) if c.id in faults], data, faults)
    assert [c.status(smoke=True) for c in judge(data) if c.id == "e.control"] == ["untested"]


def test_the_agreement_counts_exempt_points_and_catches_what_it_says():
    data = run(exempt={"penalty.l1": [0.1, 0.1]})
    claim, row = judge(data)[0], figure.summarize(*data).iloc[0]
    assert "at 1 points, and 1 more are exempt" in claim.claim
    for share, holds in [(0.9, True), (1.2, False)]:
        theory = row["mean"] * (1 - share * claim.resolution)
        assert judge(spoil("formula", theory=theory)(data))[0].holds == holds


@pytest.mark.parametrize(
    "changes",
    [
        {"quantity": "active_fraction", "sweep": {"parameter": "penalty.l1", "values": [5]}},
        {"noise_variance": 0, "sweep": {"parameter": "penalty.l2", "values": [0, 1e-3]}},
    ],
    ids=["nothing active", "exact recovery"],
)
def test_a_right_theory_passes_where_every_draw_gives_zero(changes):
    data = run(**changes)
    assert all(claim.holds for claim in judge(data))
    assert not judge(spoil("formula", theory=0.02)(data))[0].holds


def test_a_shared_rotation_is_saved_once_and_depends_on_no_other_point(tmp_path):
    def at(*alphas):
        sweep = {"parameter": "alpha", "values": list(alphas)}
        return drawn(Experiment(**LASSO | {"ensemble": "uniform", "sweep": sweep}), [3, 4])

    simulation.save(tmp_path / "batch.npz", at(0.5, 1, 2, 3))
    assert Path(tmp_path / "batch.npz").stat().st_size < 2 * (2 * 60 * 60 * 8)
    kept, (alone,) = next(simulation.load(tmp_path / "batch.npz")), at(0.5)
    for one, other in zip(kept.problems(), alone.problems(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-13)


def test_a_failed_draw_stops_the_batch(monkeypatch):
    def solve(*arguments, **options):
        raise ConvergenceError("missed")

    monkeypatch.setattr(measurement, "solve", solve)
    with pytest.raises(ConvergenceError, match=r"missed, on a draw of .*gaussian"):
        run()


def test_a_sampled_formula_agrees_with_correlated_draws_and_rejects_its_control(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(formula, "CURVE_SAMPLED", 2)
    np.savetxt(file := tmp_path / "s.csv", 0.8 ** np.abs(np.subtract.outer(range(60), range(60))))
    data = run(ensemble={"kind": "correlated", "file": str(file)}, control="gaussian")
    assert data[0].formula.theory_stderr.all() and all(claim.holds for claim in judge(data))


def test_random_features_are_tested_on_rows_that_a_draw_keeps():
    features = {"kind": "random_features", "input_ratio": 0.5, "activation": "relu"}
    ridge = {"penalty": "ridge", "sweep": {"parameter": "penalty.l2", "values": [0.01, 0.1]}}
    data = run(ensemble=features, quantity="test_error", **ridge)
    assert all(claim.holds for claim in judge(data))
    with pytest.raises(ValueError, match="teacher has no mse"):
        run(ensemble=features)
