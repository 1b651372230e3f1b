import io

import pandas as pd
import pytest

from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.own_data import Settings, figure
from spectrisk.paper.studies.own_data.measure import measure

CONFIG = {
    "draws": 4,
    "n_features": 120,
    "prior": {"kind": "gauss_bernoulli", "rho": 0.2},
    "signal_to_noise": [20, 100],
    "designs": {
        "drawn": {"ensemble": "gaussian", "alpha": 1},
        "real": {"data": "diabetes", "rows": 200},
    },
    "levels": [0.95],
    "folds": 3,
    "shown_draws": 2,
    "tolerances": {
        "accepted": 0.95,
        "within_two": 0.5,
        "interval": 0.25,
        "coverage": 0.05,
        "nonzero_coverage": 0.75,
        "false_discoveries": 0.25,
        "test_error": 1.3,
        "prediction_interval": 0.06,
        "estimate": 0.35,
        "bias": 0.3,
        "solvers": 1e-3,
        "declined": 0.9,  # of version 1
    },
}
SETTINGS = Settings(**CONFIG)


@pytest.fixture(scope="module")
def measured():
    draws = [measure(SETTINGS, Streams(0, "own_data", k)).assign(draw=k) for k in range(4)]
    return pd.concat(draws, ignore_index=True)


def failures(measured):
    table = pd.read_csv(io.StringIO(figure.summarize(SETTINGS, measured).to_csv(index=False)))
    return " ".join(claim.claim for claim in figure.claims(SETTINGS, table) if not claim.holds)


def test_the_claims_hold_and_the_figure_draws(measured):
    assert failures(measured) == ""
    figure.draw(SETTINGS, figure.summarize(SETTINGS, measured)).savefig(io.BytesIO(), dpi=20)


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("accepted", lambda a: 0 * a, "get an error estimate"),
        ("estimate", lambda e: e / 4, "factor of 2"),
        ("estimate", lambda e: e / 2, "unbiased"),
        ("estimate", lambda e: e * 2, "near the true error"),
        ("interval", lambda i: 0 * i, "interval holds"),
        ("coverage_0.95", lambda c: c - 0.1, "at their level"),
        ("nonzero_coverage", lambda c: c - 0.3, "nonzero"),
        ("false_discoveries", lambda f: f + 0.3, "false discoveries"),
        ("test_estimate", lambda e: e / 2, "test_error_"),
        ("test_covered", lambda c: c - 0.15, "prediction intervals"),
        ("solvers", lambda gap: gap + 0.01, "solver"),
    ],
)
def test_each_claim_can_fail(measured, column, change, words):
    assert words in failures(measured.assign(**{column: change(measured[column])}))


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
def test_impossible_settings_are_refused(change, words):
    with pytest.raises(ValueError, match=words):
        Settings(**CONFIG | change)
