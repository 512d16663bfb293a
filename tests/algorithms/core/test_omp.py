import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import orthogonal_mp

from napari_sparse_denoise.algorithms.core import simd
from napari_sparse_denoise.algorithms.core.dictionaries import unit_rows
from napari_sparse_denoise.algorithms.core.linalg import multiply_rows
from napari_sparse_denoise.algorithms.core.omp import Coder, Codes


def encode(atoms, signals, bound, sparsity):
    codes = Codes.empty(len(signals), sparsity)
    Coder(atoms).encode(simd.padded(signals), bound, codes)
    dense = np.zeros((len(signals), len(atoms)))
    for i, count in enumerate(codes.counts):
        dense[i, codes.atoms[i, :count]] = codes.weights[i, :count]
    return dense, codes


def test_recovers_planted_codes(rng):
    atoms = unit_rows(rng.standard_normal((200, 64)))
    planted = np.zeros((101, 200))
    for row in planted:
        row[rng.choice(200, 3, replace=False)] = rng.choice([-1, 1], 3) * rng.uniform(1, 2, 3)
    np.testing.assert_allclose(encode(atoms, planted @ atoms, 1e-3, 10)[0], planted, atol=1e-4)


@given(st.integers(12, 70), st.integers(10, 150), st.integers(2, 45), st.integers(1, 6))
def test_matches_scikit_learn(size, n_atoms, n_signals, sparsity):
    rng = np.random.default_rng([size, n_atoms, n_signals])
    atoms = unit_rows(rng.standard_normal((n_atoms, size)))
    signals = rng.standard_normal((n_signals, size))
    expected = orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=sparsity).T
    np.testing.assert_allclose(encode(atoms, signals, 0, sparsity)[0], expected, atol=1e-4)


def test_stops_at_the_error_bound_and_gives_no_atom_within_it(rng):
    atoms = unit_rows(rng.standard_normal((128, 36)))
    signals = rng.standard_normal((300, 36)) * rng.uniform(0.3, 2, (300, 1))
    dense, codes = encode(atoms, signals, 30, 30)
    inside = np.sum(signals**2, axis=1) <= 30
    assert 50 < inside.sum() < 250
    assert not codes.counts[inside].any()
    expected = orthogonal_mp(atoms.T, signals[~inside].T, tol=30).T
    np.testing.assert_allclose(dense[~inside], expected, atol=1e-3)
    np.testing.assert_array_equal(codes.usage(128), np.count_nonzero(dense, axis=0))

    residuals = simd.padded(signals)
    Coder(atoms).subtract(residuals, codes)
    np.testing.assert_allclose(residuals[:, :36], signals - dense @ atoms, atol=1e-4)


def test_an_atom_that_explains_too_little_is_not_taken():
    signals = simd.padded(np.array([[5.0, -4, 2.9, 1], [2, 2, 2, 2]]))
    codes = Codes.empty(2, 4)
    Coder(np.eye(4)).encode(signals, 0, codes, least=9)
    assert codes.counts.tolist() == [2, 0]


def test_duplicate_and_zero_atoms_give_the_projection_on_their_span(rng):
    basis = np.eye(16)[:3]
    atoms = np.vstack([basis, basis, np.zeros((2, 16))])
    signals = rng.standard_normal((20, 16))
    dense, _ = encode(atoms, signals, 0, 8)
    np.testing.assert_allclose(dense @ atoms, signals @ basis.T @ basis, atol=1e-5)


def test_unpadded_signals_are_refused():
    with pytest.raises(ValueError, match="padded"):
        Coder(np.eye(5)).encode(np.zeros((2, 5), np.float32), 0, Codes.empty(2, 1))


@given(st.integers(1, 30), st.integers(1, 70), st.integers(1, 70))
def test_product_matches_numpy_and_does_not_depend_on_neighbours(rows, depth, columns):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((rows, depth)), rng.standard_normal((depth, columns))
    together, alone = simd.zeros(rows, columns), simd.zeros(1, columns)
    multiply_rows(simd.padded(a), np.arange(rows), simd.padded(b), together)
    multiply_rows(simd.padded(a), np.array([rows - 1]), simd.padded(b), alone)
    np.testing.assert_allclose(together[:, :columns], a @ b, atol=1e-4)
    np.testing.assert_array_equal(alone[0], together[-1])
