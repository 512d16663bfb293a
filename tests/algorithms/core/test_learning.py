import numpy as np
import pytest

from napari_sparse_denoise.algorithms.core import simd
from napari_sparse_denoise.algorithms.core.dictionaries import (
    dct_dictionary,
    global_dictionary,
    unit_rows,
)
from napari_sparse_denoise.algorithms.core.learning import learn_dictionary, update_atoms
from napari_sparse_denoise.algorithms.core.omp import Coder, Codes


def test_recovers_a_planted_dictionary(rng):
    planted = unit_rows(rng.standard_normal((50, 20)))
    chosen = np.argsort(rng.random((3000, 50)))[:, :3]
    signals = np.einsum("ik,ikj->ij", rng.standard_normal((3000, 3)), planted[chosen])
    signals += 0.02 * rng.standard_normal(signals.shape)
    atoms, usage = learn_dictionary(
        simd.padded(signals), unit_rows(signals[:50]), bound=0, sparsity=3, n_iter=60, tick=float
    )
    assert np.sum(np.abs(planted @ atoms.T).max(axis=1) > 0.99) >= 40
    assert usage.sum() == 9000


def test_sweep_matches_a_plain_numpy_power_step(rng):
    atoms = unit_rows(rng.standard_normal((12, 10)))
    signals = rng.standard_normal((200, 10))
    coder, codes, residuals = Coder(atoms), Codes.empty(200, 2), simd.padded(signals)
    coder.encode(residuals, 0, codes)
    coder.subtract(residuals, codes)
    weights = np.zeros((200, 12))
    np.put_along_axis(weights, codes.atoms, codes.weights, axis=1)
    dictionary = simd.padded(atoms)
    update_atoms(dictionary, residuals, codes, codes.usage(12))

    for j in range(12):
        users = weights[:, j] != 0
        error = signals[users] - weights[users] @ atoms + np.outer(weights[users, j], atoms[j])
        atoms[j] = unit_rows(weights[users, j][None] @ error)
        weights[users, j] = error @ atoms[j]
    np.testing.assert_allclose(dictionary[:, :10], atoms, atol=1e-5)
    np.testing.assert_allclose(residuals[:, :10], signals - weights @ atoms, atol=1e-4)


def test_duplicate_atoms_are_replaced(rng):
    start = unit_rows(np.tile(rng.standard_normal((4, 16)), (3, 1)))
    signals = simd.padded(rng.standard_normal((500, 16)))
    atoms, usage = learn_dictionary(signals, start, bound=0, sparsity=2, n_iter=4, tick=float)
    assert np.abs(np.tril(atoms @ atoms.T, -1)).max() < 0.99
    assert usage.min() > 0


@pytest.mark.parametrize("make", [dct_dictionary, global_dictionary])
@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 5, 8), (4, 4, 4), (2, 6, 6), (1, 2, 2)])
@pytest.mark.parametrize("n_atoms", [8, 256, 400])
def test_fixed_dictionaries_have_unit_atoms_of_any_shape(make, shape, n_atoms):
    atoms = make(shape, n_atoms)
    assert atoms.shape == (n_atoms, np.prod(shape))
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1)


@pytest.mark.parametrize("shape", [(1, 8, 8), (4, 4, 4)])
def test_the_complete_dct_is_orthonormal_and_the_overcomplete_one_spans(shape):
    basis = dct_dictionary(shape, 64)
    np.testing.assert_allclose(basis @ basis.T, np.eye(64), atol=1e-12)
    assert np.linalg.matrix_rank(dct_dictionary(shape, 256), 0.05) == 64
