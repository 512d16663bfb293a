"""Dictionary learning by K-SVD.

Minimise Σ‖aᵢ‖₀ subject to ‖xᵢ − Daᵢ‖² ≤ bound, by turns over the codes aᵢ and the atoms of
D [1]. Each atom and its weights get one power step towards the leading singular pair of what
they have to explain [2].

[1] M. Aharon, M. Elad, A. Bruckstein, IEEE Trans. Signal Process. 54(11), 2006.
[2] R. Rubinstein, M. Zibulevsky, M. Elad, Technion CS-2008-08, 2008.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...utils.aliases import Floats, Indices
from ...utils.threads import batches, thread_map
from . import simd
from .jit import kernel
from .lasso import largest_weights, lasso
from .linalg import add_scaled, dot, energies
from .omp import Coder, Codes

_BATCH = 2048
# An atom fitted to fewer signals than this would learn their noise.
_MIN_USES = 3
_DUPLICATE = 0.99
# The lasso's penalty is twice the noise, but at least this share of a signal's length.
_PENALTY = 0.1
_LASSO_VALUES = 40_000


def learn_dictionary(
    signals: Floats,
    atoms: NDArray[Any],
    *,
    bound: float,
    sparsity: int,
    n_iter: int,
    tick: Callable[[float], None],
    per_round: int = 10_000,
    lasso_rounds: int = 0,
    watch: Callable[[Floats], None] | None = None,
) -> tuple[Floats, Indices]:
    """Improve `atoms` (unit-norm rows) for `signals` (padded rows, in random order).

    Each round takes the next `per_round` signals or so: fresh ones teach more than the same
    ones again. Returns the atoms and how many signals used each in the last round. With
    ``n_iter=0`` it only counts. The first `lasso_rounds` code by ALM, on fewer signals.
    `watch` is shown the atoms before each round.
    """
    n_atoms, size = atoms.shape
    dictionary = simd.padded(atoms)
    shares = np.array_split(signals, max(1, round(len(signals) / per_round)))
    rounds = max(n_iter, 1)
    for done in range(rounds):
        if watch and n_iter:
            watch(dictionary[:, :size])
        share = shares[done % len(shares)]
        coder = Coder(dictionary[:, :size])
        if done < min(lasso_rounds, n_iter):
            tick(done / rounds)
            few = min(len(share), _LASSO_VALUES // size)
            share = share.take(range(done * few, (done + 1) * few), axis=0, mode="wrap")
            length = np.sqrt(energies(share).sum() / max(1, len(share)))
            penalty = max(2 * np.sqrt(bound / size), _PENALTY * length)
            codes = largest_weights(
                lasso(share[:, :size], dictionary[:, :size], float(penalty)), sparsity
            )
            residuals = share.copy()
            coder.subtract(residuals, codes)
        else:
            codes, residuals = _code(coder, share, bound, sparsity, partial(tick, done / rounds))
        usage = codes.usage(n_atoms)
        if n_iter:
            update_atoms(dictionary, residuals, codes, usage)
        if done < n_iter - 1:
            _replace_idle_atoms(dictionary, share, residuals, codes, usage < _MIN_USES)
    return np.ascontiguousarray(dictionary[:, :size]), usage


def _code(
    coder: Coder, signals: Floats, bound: float, sparsity: int, tick: Callable[[], None]
) -> tuple[Codes, Floats]:
    codes = Codes.empty(len(signals), sparsity)
    residuals = simd.zeros(*signals.shape)

    def code(rows: slice) -> None:
        tick()
        residuals[rows] = signals[rows]
        coder.encode(residuals[rows], bound, codes.part(rows))
        coder.subtract(residuals[rows], codes.part(rows))

    thread_map(code, batches(len(signals), _BATCH))
    return codes, residuals


def update_atoms(dictionary: Floats, residuals: Floats, codes: Codes, usage: Indices) -> None:
    """One K-SVD sweep over the atoms. Updates them, their weights and `residuals` in place."""
    ends = np.cumsum(usage)
    users = np.empty((ends[-1], 2), np.intp)
    _list_users(codes, ends - usage, users)
    scratch = simd.zeros(1, dictionary.shape[1])
    _update_atoms(dictionary, residuals, codes.weights, users, ends, scratch)


def _replace_idle_atoms(
    dictionary: Floats, signals: Floats, residuals: Floats, codes: Codes, unused: NDArray[np.bool_]
) -> None:
    """Put the worst represented signals in place of unused and duplicate atoms."""
    duplicate = (np.abs(np.tril(dictionary @ dictionary.T, -1)) > _DUPLICATE).any(axis=1)
    idle = np.flatnonzero(unused | duplicate)
    if not len(idle):
        return
    # Under an error bound all residuals are alike, and a poor fit shows as many atoms.
    errors = energies(residuals)
    cost = codes.counts + errors / (errors.max(initial=0) + 1e-30)
    worst = np.argsort(-cost, kind="stable")[: len(idle)]
    worst = worst[codes.counts[worst] > 0]
    dictionary[idle[: len(worst)]] = (
        signals[worst] / np.linalg.norm(signals[worst], axis=1)[:, None]
    )


@kernel
def _list_users(codes: Codes, cursors: Indices, users: Indices) -> None:
    """Sort the (signal, place in its code) pairs by atom."""
    for i in range(len(codes.counts)):
        for k in range(codes.counts[i]):
            atom = codes.atoms[i, k]
            users[cursors[atom], 0], users[cursors[atom], 1] = i, k
            cursors[atom] += 1


@kernel
def _update_atoms(
    dictionary: Floats,
    residuals: Floats,
    weights: Floats,
    users: Indices,
    ends: Indices,
    new: Floats,
) -> None:
    first = np.intp(0)  # Not a literal, for which numba would compile its callees again.
    for atom in range(len(dictionary)):
        start = ends[atom - 1] if atom else 0
        if ends[atom] - start < _MIN_USES:
            continue
        for j in range(new.shape[1]):
            new[0, j] = 0
        energy = np.float32(0)
        for user in range(start, ends[atom]):
            i, k = users[user, 0], users[user, 1]
            add_scaled(new, first, weights[i, k], residuals, i)
            energy += weights[i, k] * weights[i, k]
        add_scaled(new, first, energy, dictionary, atom)
        norm = 0.0
        for j in range(new.shape[1]):
            norm += float(new[0, j]) ** 2
        if not 0 < norm < np.inf:
            continue
        for j in range(new.shape[1]):
            new[0, j] /= np.sqrt(norm)
        for user in range(start, ends[atom]):
            i, k = users[user, 0], users[user, 1]
            add_scaled(residuals, i, weights[i, k], dictionary, atom)
            weights[i, k] = dot(residuals, i, new, first)
            add_scaled(residuals, i, -weights[i, k], new, first)
        for j in range(new.shape[1]):
            dictionary[atom, j] = new[0, j]
