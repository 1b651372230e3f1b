import io

import pandas as pd
import pytest

from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.own_data import Settings, figure
from spectrisk.paper.studies.own_data.measure import measure

GAUSSIAN = {"ensemble": "gaussian", "alpha": 1}
CONFIG = {
    "draws": 4,
    "n_features": 200,
    "prior": {"kind": "gauss_bernoulli", "rho": 0.2},
    "signal_to_noise": [20, 100],
    "designs": {"plain": GAUSSIAN, "collinear": GAUSSIAN | {"column_correlation": 0.9}},
    "levels": [0.95],
    "folds": 3,
    "shown_draws": 2,
    "tolerances": {
        "accepted": 0.8,
        "estimate": 0.3,
        "bias": 0.3,
        "coverage": 0.03,
        "over_oracle": 1.1,
        "over_validation": 1.05,
        "declined": 0.9,
        "solvers": 1e-3,
    },
}
SETTINGS = Settings(**CONFIG)


@pytest.fixture(scope="module")
def measured():
    draws = [measure(SETTINGS, Streams(0, "own_data", k)).assign(draw=k) for k in range(4)]
    return pd.concat(draws, ignore_index=True)


def failures(measured):
    table = pd.read_csv(io.StringIO(figure.summarize(SETTINGS, measured).to_csv(index=False)))
    return " ".join(claim.claim for claim in figure.claims(SETTINGS, table) if not claim.passed)


def test_the_claims_hold_and_the_figure_draws(measured):
    assert failures(measured) == ""
    figure.draw(SETTINGS, figure.summarize(SETTINGS, measured)).savefig(io.BytesIO(), dpi=20)


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("accepted", lambda a: 0 * a, "checks pass"),
        ("accepted", lambda a: 0 * a + 1, "declines"),
        ("estimate", lambda e: e / 2, "unbiased"),
        ("estimate", lambda e: e * 2, "near the true error"),
        ("coverage_0.95", lambda c: c - 0.1, "cover"),
        ("oracle", lambda e: e / 1.2, "oracle"),
        ("validation", lambda e: e / 1.3, "CV"),
        ("solvers", lambda gap: gap + 0.01, "solver"),
    ],
)
def test_each_claim_can_fail(measured, column, change, words):
    assert words in failures(measured.assign(**{column: change(measured[column])}))


@pytest.mark.parametrize(
    "change", [{"levels": [1]}, {"folds": 150}, {"prior": {"kind": "gauss_bernoulli", "rho": 0}}]
)
def test_impossible_settings_are_refused(change):
    with pytest.raises(ValueError, match=r"levels|fold|signal"):
        Settings(**CONFIG | change)
