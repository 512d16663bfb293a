"""Sparse coding by an augmented Lagrangian (ALM).

Minimise ½‖x − Da‖² + λ‖z‖₁ subject to a = z, by turns: a least-squares step for a, a soft
threshold for z, and a step for the multiplier.
"""

import numpy as np

from ...utils.aliases import Floats
from .omp import Codes

_COUPLING = 1.0


def lasso(signals: Floats, atoms: Floats, penalty: float, n_iter: int = 12) -> Floats:
    """The weights z, one row for each signal. `atoms` has one atom a row."""
    # (DᵀD + coupling)⁻¹ by Woodbury's identity, so that each step costs two thin products.
    gram = atoms.T @ atoms + _COUPLING * np.eye(atoms.shape[1])
    back = np.linalg.solve(gram, atoms.T).astype(np.float32)
    sparse = np.zeros((len(signals), len(atoms)), np.float32)
    multiplier = np.zeros_like(sparse)
    for _ in range(n_iter):
        weights = sparse - multiplier
        weights += (signals - weights @ atoms) @ back
        weights += multiplier
        multiplier = np.clip(weights, -penalty / _COUPLING, penalty / _COUPLING)
        sparse = weights - multiplier
    return sparse


def largest_weights(weights: Floats, sparsity: int) -> Codes:
    """The `sparsity` largest non-zero weights of each row."""
    sizes = -np.abs(weights)
    atoms = np.argpartition(sizes, sparsity - 1, axis=1)[:, :sparsity]
    order = np.argsort(np.take_along_axis(sizes, atoms, axis=1), axis=1)  # Zeros go last.
    atoms = np.take_along_axis(atoms, order, axis=1)
    kept = np.take_along_axis(weights, atoms, axis=1)
    return Codes(np.count_nonzero(kept, axis=1).astype(np.int32), atoms.astype(np.int32), kept)
