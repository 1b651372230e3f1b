import numpy as np
import pytest

from spectrisk.paper.config import load


def spoil(column, factor, where):
    return lambda table: table.assign(
        **{column: np.where(table.eval(where), factor, 1) * table[column]}
    )


def test_each_claim_can_fail(study, can_fail):
    settings, figure, draws = study("planning")
    faults = {
        "phase.line": spoil("theory", 1.01, "series == 'LASSO' and part == 'phase'"),
        "phase.order": spoil("theory", 1.1, "series == 'Bayes-VAMP'"),
        "phase.recovery": spoil("mean", 0, "series == 'above'"),
        "limit.lasso": spoil("theory", 100, "series == 'LASSO' and part == 'limit'"),
        "limit.ridge": spoil("theory", 100, "series == 'ridge'"),
        "limit.vamp": spoil("theory", 1.3, "series == 'Bayes-VAMP'"),
        "limit.floor": spoil("theory", 0.9, "series == 'Bayes-optimal'"),
        "rates.*.agrees": spoil("theory", 10, "part == 'rates'"),
        "rates.*.slope": spoil("slope", 1.07, "part == 'rates'"),  # as if r = 1 did not saturate
        "rates.*.lepskii": spoil("mean", 3, "quantity == 'lepskii'"),
        "forecast.miss": spoil("theory", 0.85, "part == 'forecast'"),
        "forecast.covers": spoil("covered", 0.5, "part == 'forecast'"),
    }
    can_fail(
        lambda table: figure.claims(settings, table), figure.summarize(settings, draws), faults
    )


def test_a_forecast_must_leave_rows_to_check_it(raw_config):
    raw_config["studies"]["planning"]["forecast"] = {"diabetes": 200}
    with pytest.raises(ValueError, match="at most 88 rows"):
        load(raw_config)
