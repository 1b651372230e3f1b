"""Each claim of each study fails when what it claims is false."""

import numpy as np
import pytest

from spectrisk import spectral
from spectrisk.paper.config import load
from spectrisk.paper.studies.lepskii_theorem import Bed
from spectrisk.paper.studies.lepskii_theorem.measure import sample


def spoil(column, change, where=None):
    """A fault: `change` maps the rows to the column's new values, in those that `where` selects."""

    def fault(rows):
        new = change(rows) if callable(change) else change * rows[column]
        return rows.assign(
            **{column: np.where(rows.eval(where), new, rows[column]) if where else new}
        )

    return fault


def from_draws(settings, figure, draws):
    return lambda rows: figure.claims(settings, figure.summarize(settings, rows)), draws


def from_table(settings, figure, draws):
    """For a study with claims on the theory, which no fault in the draws can reach."""
    return lambda table: figure.claims(settings, table), figure.summarize(settings, draws)


SOLVERS_DIFFER = spoil("solvers", lambda rows: rows.solvers + 0.01)


def test_finite_size(study, can_fail):
    faults = {
        "*.agrees": spoil("mse", 1.5),
        "*.exponent": spoil("mse", 2, "n_features > 25"),
        "peak.shrinks": spoil("mse", 20, "n_features > 25"),
        "solvers": SOLVERS_DIFFER,
    }
    can_fail(*from_draws(*study("finite_size")), faults)


def test_oracle_vamp(study, can_fail):
    faults = {
        "bound.sharp": spoil("over_sharp", 1.5),
        "bound.slides": spoil("over_slides", 1.5),
        "inequalities": spoil("A2", 0.1),
        "converges": spoil("rate", lambda table: table.rate + 1),
        "limit": spoil("check_limit", lambda table: table.check_limit + 1e-5),
        "agrees": spoil("mean", 1.5),
        "continuation": spoil("mean", 1.5, "rate > 1"),
        "solvers": spoil("check_solvers", lambda table: table.check_solvers + 0.01),
    }
    judge, table = from_table(*study("oracle_vamp"))
    can_fail(judge, table, faults)
    statuses = {claim.id: claim.status() for claim in judge(table.assign(rate=0.5))}
    assert statuses["continuation"] == "untested"


def test_bayes_vamp(study, can_fail):
    faults = {
        "sensing.agrees": spoil("mean", 2, "series == 'Bayes-VAMP'"),
        "*.estimate": spoil("mean", 2, "series == 'own estimate'"),
        "perceptron.agrees": spoil("mean", 2, "part == 'perceptron'"),
        "perceptron.limit": spoil("theory", 0.999, "series == 'best logistic fit'"),
        "perceptron.thresholds": spoil("theory", 1.002, "part == 'thresholds'"),
        "photograph.lepskii": spoil("mean", 1.25, "series == 'deblurred'"),
    }
    can_fail(*from_table(*study("bayes_vamp")), faults)


def test_vamp_evolution(study, can_fail):
    def swapped(first, second):
        return spoil("message", lambda table: table.message.replace({first: second, second: first}))

    faults = {
        "agrees": spoil("mean", 1.5, "kind == 'error' and iteration == 4"),
        "fixed_point": spoil("check_limit", lambda table: table.check_limit + 1e-5),
        "gaussian.first": swapped("r1", "r2"),
        "gaussian.second": swapped("rotated r2", "r2"),
        "gaussian.control": spoil("mean", 0.03, "message == 'r2'"),
    }
    can_fail(*from_table(*study("vamp_evolution")), faults)


def test_lepskii_rates(study, can_fail):
    slower = spoil("error", lambda rows: rows.error * rows.n_samples**0.5)
    faster = spoil("error", lambda rows: rows.error / rows.n_samples**0.6, "filter == 'tikhonov'")
    settings, figure, draws = study("lepskii_rates")
    table = figure.summarize(settings, draws).assign(slope=-0.8)  # as if r = 1 had saturated
    held = {claim.id for claim in figure.claims(settings, table) if claim.holds}
    assert "landweber0.5.oracle.prediction" in held and "landweber1.oracle.prediction" not in held
    judge, draws = from_draws(settings, figure, draws)
    can_fail(judge, draws, {"*tion": slower, "*.misses": faster})
    saturating = {claim.id for claim in judge(draws) if claim.id.endswith("misses")}
    assert len(saturating) == 6 and all(name.startswith("tikhonov2.") for name in saturating)


@pytest.mark.parametrize("r", [0.6, 1, 2])
def test_no_slope_passes_both_as_saturated_and_as_the_theorems(study, r):
    cases = [{"filter": name, "r": r} for name in ("landweber", "tikhonov")]
    settings, figure, draws = study("lepskii_rates", cases=cases, draws=2, n_samples=[200, 400])
    table, seen = figure.summarize(settings, draws), set()
    for slope in np.arange(-1, -0.3, 0.01):
        claims = [*figure.claims(settings, table.assign(slope=slope))]
        passed = {claim.id for claim in claims if claim.status() == "passed"}
        for name in (name for name in passed if name.startswith("tikhonov") and "pred" in name):
            assert name.replace("tikhonov", "landweber").removesuffix(".misses") not in passed
        seen |= passed
    assert (f"tikhonov{r}.oracle.prediction" in seen) == (r == 2)


def test_lepskii_theorem(study, can_fail):
    def slower(where):
        return spoil("value", lambda rows: rows.value * rows.n_samples**0.3, where)

    faults = {
        "low_noise.*": slower("part == 'low noise'"),
        "rule.*": slower("choice == 'published rule'"),
        "bound.assumption": spoil("value", 2, "choice == 'assumption'"),
        "bound.joint": spoil("value", 2.5, "choice == 'balancing'"),
        "bound.prediction": spoil("value", 5, "choice == 'balancing'"),
        "bound.reconstruction": spoil("value", 20, "choice == 'balancing'"),
        "bound.control": spoil("value", lambda rows: 0.5, "choice == 'smallest'"),
    }
    can_fail(*from_draws(*study("lepskii_theorem")), faults)


def test_a_rule_with_three_times_the_threshold_breaks_slide_20(study, raw_config, monkeypatch):
    balance = spectral.balance
    monkeypatch.setattr(spectral, "balance", lambda *given: balance(*given[:-1], 3 * given[-1]))
    small = {"n_features": 64, "n_samples": [10**6, 10**7], "fitted_from": 2}
    beds = {k: raw_config["studies"]["lepskii_theorem"][k] | small for k in ("rule", "low_noise")}
    judge, draws = from_draws(*study("lepskii_theorem", **beds))
    assert {claim.id: claim.status() for claim in judge(draws)}["bound.joint"] == "failed"


@pytest.mark.parametrize("n", [5, 10**12])
def test_a_sample_of_any_size_has_the_moments_of_its_rows(n):
    """For independent rows with X = ±√μ and noise ±σ, by the variance of a mean."""
    bed = Bed(s=0.5, r=[1], noise_std=0.3, n_features=3, n_samples=[2, 3], fitted_from=2)
    rng, moments = np.random.default_rng(0), []
    for _ in range(1500):
        X, y, truth, mu = sample(bed, 1, n, rng)
        covariance = X.T @ X / len(X)
        np.testing.assert_allclose(np.diag(covariance), mu)
        cross = covariance / np.sqrt(np.outer(mu, mu))
        noise = X.T @ (y - X @ truth) / len(X) / (0.3 * np.sqrt(mu))
        moments.append(np.sqrt(n) * np.r_[cross[np.triu_indices(3, 1)], noise])
    moments = np.array(moments)
    np.testing.assert_allclose(moments.T @ moments / len(moments), np.eye(6), atol=0.15)


def test_lepskii_rules(study, can_fail):
    faults = {
        "oracle.*": spoil("ratio", 2, "rule == 'lepskii'"),
        "validation": spoil("ratio", lambda rows: 1.0, "rule == 'gcv'"),
    }
    can_fail(*from_draws(*study("lepskii_rules")), faults)


def test_lepskii_inverse(study, can_fail):
    faults = {
        "recovery": spoil("value", 5, "quantity == 'relative error'"),
        "noise.*": spoil("value", lambda rows: rows.value + 2 * rows.truth),
        "dimension": spoil("value", 1.2, "quantity == 'dimension'"),
        "dimension.factor": spoil("value", 0.6, "quantity == 'dimension' and draw < 2"),
    }
    judge, draws = from_draws(*study("lepskii_inverse"))
    can_fail(judge, draws, faults)
    split = draws.query("quantity == 'split noise' and n_samples == 240")
    (shown,) = (claim.measured for claim in judge(draws) if claim.id == "noise.split")
    assert shown == pytest.approx(abs((split.value / split.truth).mean() - 1))


def test_lepskii_replica(study, can_fail):
    faults = {"*.agrees": spoil("error", 1.5), "*.regret": spoil("l2", 5, "kind == 'lepskii'")}
    can_fail(*from_draws(*study("lepskii_replica")), faults)


def test_own_data(study, can_fail):
    designs = {
        "drawn": {"ensemble": "gaussian", "alpha": 1},
        "real": {"data": "diabetes", "rows": 200},
    }
    faults = {
        "accepted": spoil("accepted", 0.5),
        "within_two": spoil("estimate", 0.25),
        "bias": spoil("estimate", 0.4),
        "estimate": spoil("estimate", 2.5),
        "interval": spoil("interval", 0),
        "coverage": spoil("coverage_0.95", 0.7),
        "nonzero": spoil("nonzero_coverage", 0.7),
        "discoveries": spoil("false_discoveries", lambda rows: rows.false_discoveries + 0.2),
        "test_error": spoil("test_estimate", 0.5),
        "prediction": spoil("test_covered", 0.8),
        "solvers": SOLVERS_DIFFER,
    }
    can_fail(*from_draws(*study("own_data", designs=designs, draws=3)), faults)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"levels": [1]}, "levels"),
        ({"folds": 150}, "fold"),
        ({"prior": {"kind": "gauss_bernoulli", "rho": 0}}, "signal"),
        ({"designs": {"a": {"data": "digits", "alpha": 1}}}, "either"),
        ({"designs": {"a": {"data": "diabetes", "rows": 440}}}, "a quarter"),
    ],
)
def test_impossible_settings_of_own_data_are_refused(raw_config, change, words):
    raw_config["studies"]["own_data"] |= change
    with pytest.raises(ValueError, match=words):
        load(raw_config)
