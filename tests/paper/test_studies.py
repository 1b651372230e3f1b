"""Each claim of each study fails when what it claims is false."""

import numpy as np
import pytest

from spectrisk.paper.config import load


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
    faster = spoil("error", lambda rows: rows.error / rows.n_samples**0.3, "filter == 'tikhonov'")
    settings, figure, draws = study("lepskii_rates")
    table = figure.summarize(settings, draws).assign(slope=-0.8)  # as if r = 1 had saturated
    held = {claim.id for claim in figure.claims(settings, table) if claim.holds}
    assert "landweber0.5.oracle.prediction" in held and "landweber1.oracle.prediction" not in held
    judge, draws = from_draws(settings, figure, draws)
    can_fail(judge, draws, {"*tion": slower, "*.misses": faster})
    saturating = {claim.id for claim in judge(draws) if claim.id.endswith("misses")}
    curves = "priori.prediction oracle.prediction lepskii.prediction lepskii.reconstruction"
    assert saturating == {f"tikhonov1.{curve}.misses" for curve in curves.split()}


def test_lepskii_rules(study, can_fail):
    faults = {
        "oracle.*": spoil("ratio", 2, "rule == 'lepskii'"),
        "validation": spoil("ratio", lambda rows: 1.0, "rule == 'gcv'"),
        "literal": spoil("ratio", lambda rows: 1.0, "rule == 'literal'"),
    }
    can_fail(*from_draws(*study("lepskii_rules")), faults)


def test_lepskii_inverse(study, can_fail):
    faults = {
        "recovery": spoil("value", 5, "quantity == 'relative error'"),
        "noise.*": spoil("value", lambda rows: rows.value + 2 * rows.truth),
        "dimension": spoil("value", 1.2, "quantity == 'dimension'"),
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
