import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import decompose, decompose_kernel

kinds = st.sampled_from(["dense", "sparse", "kernel"])


@given(st.integers(2, 20), st.integers(3, 20), kinds, st.booleans(), st.booleans())
def test_every_route_gives_the_singular_value_decomposition(n, p, kind, weighted, centred):
    rng = np.random.default_rng([n, p])
    X, Y = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7), rng.normal(size=(n, 2))
    X[:, 0], X[:, 1] = 0.1, rng.normal(size=n)
    w = rng.uniform(0.2, 3, n) if weighted else np.ones(n)
    F, y = (np.sqrt(w)[:, None] * (A - centred * np.average(A, 0, w)) for A in (X, Y))
    matrix = {"dense": X, "sparse": sparse.csr_array(X), "kernel": X @ X.T}[kind]
    data = Dataset(matrix, Y, w if weighted else None, centred=centred)
    found = (decompose_kernel if kind == "kernel" else decompose)(data)

    singular = np.linalg.svd(F, compute_uv=False)
    singular = singular[singular > 1e-10]
    U = np.vstack([block for _, block in found.left_blocks()])
    V = X.T @ found.right_vectors() if kind == "kernel" else found.right_vectors()
    np.testing.assert_allclose(found.eigenvalues, singular**2, atol=1e-10)
    np.testing.assert_allclose(V.T @ V, np.eye(len(singular)), atol=1e-6)
    np.testing.assert_allclose(U * singular @ V.T, F, atol=1e-7)
    for one, target in zip(found.by_target(), y.T, strict=True):
        np.testing.assert_allclose(one.scores, target @ U, atol=1e-7)
        assert one.residual == pytest.approx(np.sum((target - U @ one.scores) ** 2), abs=1e-7)


@pytest.mark.parametrize("shape", [(40_000, 200), (200, 40_000)])
def test_a_sparse_matrix_stays_sparse(shape):
    X = sparse.random_array(shape, density=0.005, format="csr", rng=0)
    tracemalloc.start()
    decompose(Dataset(X, np.arange(shape[0]) % 7.0, centred=True)).expand(np.ones((199, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(shape) / 8


def test_a_matrix_past_the_limit_is_refused():
    with pytest.raises(MemoryError, match="limit of 46,000"):
        decompose(Dataset(sparse.eye_array(50_000, format="csr"), np.ones(50_000)))
