import numpy as np
import pytest
from scipy import sparse

from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.packed import add, dot, pack_dense, pack_sparse


@pytest.mark.parametrize("is_sparse", [False, True])
def test_packed_columns_have_the_weighted_centred_inner_products(is_sparse):
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, (30, 4)) * (rng.random((30, 4)) < 0.4)
    weights, scale = rng.uniform(0.5, 2, 30), rng.uniform(0.5, 2, 4)
    F = np.sqrt(weights)[:, None] * (X - np.average(X, 0, weights)) / scale
    data = Dataset(sparse.csr_array(X), np.zeros(30), weights, centred=True)
    columns = pack_sparse(data, *data.implicit, scale) if is_sparse else pack_dense(F.T)
    x, vector = rng.normal(size=4), np.zeros(31)
    for j, amount in enumerate(x):
        add(columns, j, amount, vector)
    np.testing.assert_allclose([dot(columns, j, vector) for j in range(4)], F.T @ F @ x)
