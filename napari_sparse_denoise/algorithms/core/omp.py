"""Error-bounded orthogonal matching pursuit over many signals at once.

For each signal x, approximately minimise ‖a‖₀ subject to ‖x − Da‖² ≤ bound. This is Batch-OMP
[1]: after one product Dᵀx, the pursuit works on the Gram matrix alone. We keep the
correlations of each orthonormalised atom with the whole dictionary, which gives the next row
of the Cholesky factor for free and leaves one triangular solve, at the end.

[1] R. Rubinstein, M. Zibulevsky, M. Elad, "Efficient implementation of the K-SVD algorithm
    using batch orthogonal matching pursuit", Technion CS-2008-08, 2008.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...utils.aliases import Floats, Indices
from . import simd
from .jit import kernel
from .linalg import add_scaled, dot, multiply_rows
from .simd import LANES, absolute, add, fma, if_greater, largest, load, multiply, splat, store

# Signals whose correlations are held at once: few enough to stay in the fastest caches.
_GROUP = 32
# Signals that take their steps in turn, so that one's latency hides behind the others' work.
_LOCKSTEP = 4
# An atom with less than this share of its energy outside the support adds only rounding error.
_DEPENDENT = 1e-4


class Codes(NamedTuple):
    """Signal ``i`` is the sum of ``weights[i, k] * dictionary[atoms[i, k]]``, k < ``counts[i]``."""

    counts: NDArray[np.int32]
    atoms: NDArray[np.int32]
    weights: Floats

    @classmethod
    def empty(cls, n_signals: int, sparsity: int) -> "Codes":
        shape = (n_signals, sparsity)
        return cls(
            np.zeros(n_signals, np.int32), np.empty(shape, np.int32), np.empty(shape, np.float32)
        )

    def part(self, rows: slice) -> "Codes":
        return Codes(self.counts[rows], self.atoms[rows], self.weights[rows])

    def usage(self, n_atoms: int) -> NDArray[np.intp]:
        """How many signals use each atom."""
        usage = np.zeros(n_atoms, np.intp)
        _count_users(self, usage)
        return usage


class Coder:
    """Codes signals over `atoms`, the unit-norm rows of a matrix. Threads may share one."""

    def __init__(self, atoms: NDArray[Any]) -> None:
        self._atoms = simd.padded(atoms)
        width = len(atoms) + -len(atoms) % (4 * LANES)
        self._columns = simd.padded(np.pad(atoms.T, [(0, 0), (0, width - len(atoms))]))
        self._gram = simd.zeros(len(atoms), width)
        multiply_rows(self._atoms, np.arange(len(atoms)), self._columns, self._gram)

    def encode(self, signals: Floats, bound: float, codes: Codes, least: float = 0) -> None:
        """Fill `codes`, adding atoms until the squared residual is within `bound` or it is full.

        A signal also stops when the best atom would explain no more energy than `least`.

        `signals` has one signal a row and is padded by `simd.padded`.
        """
        if signals.shape[1] != self._atoms.shape[1] or len(signals) != len(codes.counts):
            raise ValueError("signals must be padded rows, as long as the atoms, one for each code")
        width, sparsity = self._gram.shape[1], codes.atoms.shape[1]
        work = _Work(
            correlations=simd.zeros(_GROUP, width),
            basis=simd.zeros(sparsity * _LOCKSTEP, width),
            factor=np.empty((_LOCKSTEP, sparsity, sparsity), np.float32),
            rows=np.empty(_GROUP, np.intp),
            excess=np.empty(_GROUP, np.float32),
            live=np.empty(_LOCKSTEP, np.intp),
            choice=np.empty(_LOCKSTEP, np.intp),
        )
        _encode(signals, self._columns, self._gram, float(bound), float(least), work, codes)

    def subtract(self, signals: Floats, codes: Codes) -> None:
        """Turn `signals` into their residuals, in place."""
        _subtract(signals, self._atoms, codes)


class _Work(NamedTuple):
    """Scratch memory for one group of signals, and for those of it that are in lockstep."""

    correlations: Floats  # of each signal's residual with every atom
    basis: Floats  # correlations of each orthonormalised atom, by signal and then by step
    factor: Floats  # Cholesky factors, with their diagonals inverted
    rows: Indices  # which signals are in the group
    excess: Floats  # energy that each still has above the bound
    live: Indices  # which of those in lockstep need another atom
    choice: Indices  # the atom that each takes next


@kernel
def _encode(
    signals: Floats,
    columns: Floats,
    gram: Floats,
    bound: float,
    least: float,
    work: _Work,
    codes: Codes,
) -> None:
    waiting = 0
    for i in range(len(signals)):
        # Signals already within the bound, often most of them, skip the product.
        codes.counts[i] = 0
        work.rows[waiting] = i
        work.excess[waiting] = dot(signals, i, signals, i) - bound
        waiting += int(work.excess[waiting] > 0)
        if waiting == _GROUP or i == len(signals) - 1:
            multiply_rows(signals, work.rows[:waiting], columns, work.correlations)
            for first in range(0, waiting, _LOCKSTEP):
                _pursue(first, min(_LOCKSTEP, waiting - first), least, gram, work, codes)
            waiting = 0


@kernel
def _pursue(first: int, size: int, least: float, gram: Floats, work: _Work, codes: Codes) -> None:
    """Code `size` signals of the group, an atom each in turn."""
    correlations, basis, factor, rows, excess, live, choice = work
    counts, atoms, weights = codes
    width = gram.shape[1]
    for s in range(size):
        live[s] = s
    n_live = size
    for step in range(atoms.shape[1]):
        for s in live[:n_live]:
            if step:
                _deflate(first + s, s, step - 1, weights[rows[first + s], step - 1], gram, work)
            choice[s] = _most_correlated(correlations, (first + s) * width)

        still_live = 0
        for s in live[:n_live]:
            atom, row = choice[s], rows[first + s]
            outside = np.float32(1)
            for j in range(step):
                overlap = basis[s * atoms.shape[1] + j, atom]
                factor[s, step, j] = overlap
                outside -= overlap * overlap
            if outside < _DEPENDENT or correlations[first + s, atom] ** 2 <= least * outside:
                continue
            factor[s, step, step] = np.float32(1) / np.sqrt(outside)
            weight = correlations[first + s, atom] * factor[s, step, step]
            atoms[row, step], weights[row, step], counts[row] = atom, weight, step + 1
            excess[first + s] -= weight * weight
            live[still_live] = s
            still_live += int(excess[first + s] > 0)
        n_live = still_live
        if not n_live:
            break

    # So far the weights belong to the orthonormalised atoms.
    for s in range(size):
        row = rows[first + s]
        for i in range(counts[row] - 1, -1, -1):
            weight = weights[row, i] * factor[s, i, i]
            weights[row, i] = weight
            for j in range(i):
                weights[row, j] -= factor[s, i, j] * weight


@kernel
def _deflate(k: int, s: int, step: int, weight: float, gram: Floats, work: _Work) -> None:
    """Take the atom that signal `k` (`s` in lockstep) chose at `step` out of its correlations."""
    width = gram.shape[1]
    basis, correlations, factor = work.basis, work.correlations, work.factor[s, step]
    start, own = work.choice[s] * width, s * (len(basis) // _LOCKSTEP) * width
    scale, taken = splat(factor[step]), splat(-weight)
    # Four vectors at a time: the loop over earlier atoms is too short to pay for itself on one.
    for at in range(0, width, 4 * LANES):
        a, b = load(gram, start + at), load(gram, start + at + LANES)
        c, d = load(gram, start + at + 2 * LANES), load(gram, start + at + 3 * LANES)
        for j in range(step):
            overlap, row = splat(-factor[j]), own + j * width + at
            a = fma(overlap, load(basis, row), a)
            b = fma(overlap, load(basis, row + LANES), b)
            c = fma(overlap, load(basis, row + 2 * LANES), c)
            d = fma(overlap, load(basis, row + 3 * LANES), d)
        for i, outside in enumerate((a, b, c, d)):
            direction, place = multiply(outside, scale), at + i * LANES
            store(basis, own + step * width + place, direction)
            store(
                correlations,
                k * width + place,
                fma(taken, direction, load(correlations, k * width + place)),
            )


@kernel
def _most_correlated(correlations: Floats, start: int) -> int:
    """``argmax(abs(row))`` of the row at flat position `start`, without a branch."""
    best = best_at = splat(0)
    numbers = simd.lane_numbers()
    for at in range(start, start + correlations.shape[1], LANES):
        size = absolute(load(correlations, at))
        best_at = if_greater(size, best, numbers, best_at)
        best = if_greater(size, best, size, best)
        numbers = add(numbers, splat(LANES))
    return int(largest(if_greater(splat(largest(best)), best, splat(0), best_at)))


@kernel
def _count_users(codes: Codes, usage: Indices) -> None:
    for i in range(len(codes.counts)):
        for k in range(codes.counts[i]):
            usage[codes.atoms[i, k]] += 1


@kernel
def _subtract(signals: Floats, dictionary: Floats, codes: Codes) -> None:
    counts, atoms, weights = codes
    for i in range(len(signals)):
        for k in range(counts[i]):
            add_scaled(signals, i, -weights[i, k], dictionary, np.intp(atoms[i, k]))
