import numpy as np
import pytest

from spectrisk.paper.config import load


def spoil(column, change, where):
    return lambda table: table.assign(
        **{column: np.where(table.eval(where), table.eval(change), table[column])}
    )


def test_each_claim_can_fail(study, can_fail):
    settings, figure, draws = study("real_rows")
    faults = {
        "toeplitz.agrees": spoil("theory", "control", "series == 'c = 0.9'"),
        "toeplitz.control": spoil("control", "theory", "part == 'toeplitz'"),
        "features.agrees": spoil("theory", "control", "part == 'features'"),
        "features.control": spoil("control", "theory", "part == 'features'"),
        "features.peak": spoil("mean", "mean * 0.5", "part == 'features' and x == 60"),
        "real.miss": spoil("theory", "control", "part == 'real'"),
        "real.control": spoil("control", "mean * 1.01", "part == 'real'"),
    }
    can_fail(
        lambda table: figure.claims(settings, table), figure.summarize(settings, draws), faults
    )


def test_a_refit_must_leave_rows_to_test_it(raw_config):
    raw_config["studies"]["real_rows"]["real"]["n_samples"] = {"breast_cancer": [100, 569]}
    with pytest.raises(ValueError, match="only 569 rows"):
        load(raw_config)
