import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from spectrisk.linalg.dataset import Dataset


@given(st.integers(0, 1000), st.booleans(), st.booleans(), st.booleans())
def test_every_product_is_that_of_the_explicit_matrix(seed, is_sparse, weighted, centred):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 6)) * (rng.random((30, 6)) < 0.5)
    X[:, 0], X[:, 1], X[:, 2] = 0.1, 0, 1.7e9 + rng.normal(size=30)
    w = rng.uniform(0.1, 3, 30) if weighted else np.ones(30)
    deviations = (X - X[0]) - np.average(X - X[0], axis=0, weights=w) if centred else X
    spread = np.sqrt(np.average(deviations**2, axis=0, weights=w))
    F = np.sqrt(w)[:, None] * deviations / np.where(spread > 0, spread, np.inf)

    matrix = sparse.csr_array(X) if is_sparse else X
    data = Dataset(matrix, X[:, 3], w if weighted else None, centred=centred).standardized()
    x, r, v = rng.normal(size=(2, 6)), rng.normal(size=(2, 30)), rng.random(6)
    for found, wanted in [
        (data.times(x), x @ F.T),
        (data.transpose_times(r), r @ F),
        (data.gram(), F.T @ F),
        (data.row_gram(v), F * v @ F.T),
        (data.columns(np.array([4, 2])), F[:, [4, 2]]),
        (data.norms, np.linalg.norm(F, axis=0)),
        (data.y, F[:, 3] * spread[3]),
        (data.F, F),
    ]:
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_sparse_matrix_is_not_copied_to_be_centred_and_scaled():
    X = sparse.random_array((20_000, 2_000), density=0.02, format="csr", rng=0)
    data = Dataset(X, np.ones(20_000), centred=True).standardized()
    tracemalloc.start()
    pull = data.transpose_times(data.times(np.eye(1, 2_000)[0]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.implicit[0] is X and peak < X.data.nbytes / 4
    assert pull[0] == pytest.approx(20_000)
