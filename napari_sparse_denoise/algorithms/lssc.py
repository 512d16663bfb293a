"""Simultaneous sparse coding of groups of like patches."""

import math
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..utils.aliases import Floats, Indices, State, Tick, Values
from .base import Geometry, Noise, check_shape, up_to
from .core import simd
from .core.groups import Accumulator, Grouping, Layout, gather, scatter
from .core.jit import kernel
from .core.linalg import add_scaled, dot, multiply_rows
from .core.matching import Members
from .core.simd import LANES, fma, if_greater, load, multiply, splat, store
from .groupwise import Chain, GroupFilter, GroupMethod, Round
from .ksvd import KSVD, check_sparsity, with_default
from .training import TrainingSet

_ROUNDS = [Round(1.7, 0.45), Round(0.35, 0.3), Round(0.04, 0.2)]
# An atom is taken if it explains this much of each patch, in units of the noise's variance.
_LEAST_ENERGY = 0.025
# An atom with less than this share of its energy outside the support adds only rounding error.
_DEPENDENT = 1e-2
# Of each pixel of a group, in units of the noise's variance.
_MOST_UNEXPLAINED = 0.1


class LSSC(GroupMethod):
    """Codes all the patches of a group with the same few atoms of a learned dictionary.

    With X a group as rows and D the dictionary, LSSC [1]_ minimises ::

        ‖X − AD‖² + λ‖A‖₀,∞

    where the last term counts the atoms that any patch uses. Simultaneous OMP finds them.

    Notes
    -----
    We depart from the paper in these ways.

    - The group's mean is kept, and only the patches' differences from it are coded.
    - The atoms are chosen for the current estimate. The data, which are that estimate plus a
      share of its residual, are projected onto them with Wiener gains, in three rounds.
    - The dictionary is K-SVD's, and is not learned again from the groups.
    - The image is also denoised at smaller sizes (`n_scales`).

    References
    ----------
    .. [1] J. Mairal, F. Bach, J. Ponce, G. Sapiro and A. Zisserman, "Non-local sparse models for
           image restoration", ICCV 2009.
    """

    name: ClassVar[str] = "lssc"

    n_atoms: int = with_default("n_atoms", 128)
    sparsity: int | None = Field(
        None,
        ge=1,
        le=256,
        title="Sparsity",
        description="The most atoms that one group may share; most groups need far fewer. "
        "Automatic: as many as a patch has pixels.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        check_sparsity(self.sparsity, self.n_atoms)
        return self

    def resolve(self, geometry: Geometry) -> Self:
        resolved = super().resolve(geometry)
        sparsity = self.sparsity or min(math.prod(resolved.patch_shape), self.n_atoms)
        return resolved.model_copy(update={"sparsity": sparsity})

    def check_training(self) -> None:
        """The dictionary is learned from them."""

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        shared = self.model_dump(include={"patch_size", "patch_depth", "n_scales", "n_atoms"})
        ksvd = KSVD(**shared, sparsity=self.sparsity)
        widened = TrainingSet([self.widened(block) for block in training.noisy], training.clean)
        return ksvd.learn(widened, noise, rng, tick)

    def check_state(self, state: State, n_components: int) -> None:
        sizes: list[int | range] = [*up_to(self.n_scales), self.n_atoms, *self.patch_shape]
        check_shape(state, "dictionary", n_components, *sizes)

    def chains(self) -> list[Chain]:
        return [self.chain(_ROUNDS)]

    def group_filter(
        self, grouping: Grouping, covariance: Values, state: State, component: int, scale: int
    ) -> GroupFilter:
        assert self.sparsity
        by_scale = state["dictionary"][component]
        atoms = by_scale[min(scale, len(by_scale) - 1)].reshape(self.n_atoms, -1)
        # The dictionary has no constant atom, but patches of a group differ in brightness too.
        atoms = np.vstack([np.full(grouping.size, grouping.size**-0.5), atoms[:-1]])
        dictionary = _Dictionary(*(simd.padded(matrix) for matrix in (atoms, atoms.T, covariance)))
        return partial(_filter, grouping, dictionary, min(self.sparsity, grouping.size))


class _Dictionary(NamedTuple):
    atoms: Floats
    columns: Floats
    noise: Floats  # the covariance of a patch's noise


class _Work(NamedTuple):
    rows: Floats
    kept: Floats
    correlations: Floats  # of each patch's residual with every atom
    scores: Floats  # the energy of each atom's correlations, and the atom's outside the support
    overlaps: Floats  # of the latest orthonormalised atom with every atom
    basis: Floats  # the orthonormalised atoms
    coloured: Floats  # those times the noise's covariance
    analysis: Floats  # those as columns, times their gains
    codes: Floats
    energies: Floats  # of the guide along each of them
    numbers: Indices


def _filter(
    grouping: Grouping,
    dictionary: _Dictionary,
    sparsity: int,
    guide: Floats,
    data: Floats,
    shrinkage: float,
    members: Members,
    sums: Accumulator,
) -> None:
    count, size, n_atoms = grouping.count, grouping.size, len(dictionary.atoms)
    work = _Work(
        rows=grouping.rows(),
        kept=grouping.rows(),
        correlations=simd.zeros(count, n_atoms),
        scores=simd.zeros(2, n_atoms),
        overlaps=simd.zeros(1, n_atoms),
        basis=simd.zeros(sparsity, size),
        coloured=simd.zeros(sparsity, size),
        analysis=simd.zeros(size, sparsity),
        codes=simd.zeros(count, sparsity),
        energies=np.zeros(sparsity, np.float32),
        numbers=np.arange(max(count, sparsity)),
    )
    _code(guide, data, members, grouping.layout, dictionary, float(shrinkage), work, sums)


@kernel
def _code(
    guide: Floats,
    data: Floats,
    groups: Members,
    layout: Layout,
    dictionary: _Dictionary,
    shrinkage: float,
    work: _Work,
    sums: Accumulator,
) -> None:
    count, rows, basis = groups.shape[1], work.rows, work.basis
    for members in groups:
        gather(guide, members, layout, rows)
        left = 0.0
        for i in range(count):
            left += dot(rows, i, rows, i)
        least = _LEAST_ENERGY * count
        used = _pursue(count, least, dictionary, work) if left > least else 0
        multiply_rows(basis, work.numbers[:used], dictionary.noise, work.coloured)
        kept = 0.0
        for step in range(used):
            variance = dot(basis, step, work.coloured, step)
            gain = work.energies[step] / (work.energies[step] + shrinkage * count * variance)
            kept += gain
            left -= work.energies[step]
            for j in range(len(work.analysis)):
                work.analysis[j, step] = gain * basis[step, j]
        gather(data, members, layout, rows)
        if used:
            multiply_rows(rows, work.numbers[:count], work.analysis, work.codes)
            multiply_rows(work.codes, work.numbers[:count], basis[:used], work.kept)
            for i in range(count):
                add_scaled(rows, i, np.float32(-1), work.kept, i)
        # A group that its atoms cannot explain keeps most of what is left of it.
        most = _MOST_UNEXPLAINED * count * len(work.analysis)
        scatter(rows, members, layout, most / max(most, left), 1 / (1 + kept), sums)


@kernel
def _pursue(count: int, least: float, dictionary: _Dictionary, work: _Work) -> int:
    """Choose atoms for all of a group's patches, each the one that explains most; how many."""
    correlations, scores, overlaps, basis = (
        work.correlations,
        work.scores,
        work.overlaps,
        work.basis,
    )
    width = scores.shape[1]
    multiply_rows(work.rows, work.numbers[:count], dictionary.columns, correlations)
    for at in range(0, width, LANES):
        total = splat(0)
        for i in range(count):
            total = fma(
                load(correlations, i * width + at), load(correlations, i * width + at), total
            )
        store(scores, at, total)
        store(scores, width + at, splat(1))

    for step in range(len(basis)):
        atom = _best_atom(scores)
        outside = scores[1, atom]
        if outside < _DEPENDENT or not scores[0, atom] > least * outside:
            return step
        work.energies[step] = scores[0, atom] / outside
        scale = np.float32(1) / np.sqrt(outside)
        _orthonormalise(dictionary.atoms, atom, step, basis)
        multiply_rows(basis, work.numbers[step : step + 1], dictionary.columns, overlaps)
        for i in range(count):
            work.codes[i, 0] = -scale * correlations[i, atom]
        for at in range(0, width, LANES):
            overlap, total = load(overlaps, at), splat(0)
            for i in range(count):
                left = fma(splat(work.codes[i, 0]), overlap, load(correlations, i * width + at))
                store(correlations, i * width + at, left)
                total = fma(left, left, total)
            store(scores, at, total)
            store(
                scores,
                width + at,
                simd.subtract(load(scores, width + at), multiply(overlap, overlap)),
            )
    return len(basis)


@kernel
def _orthonormalise(atoms: Floats, atom: int, step: int, basis: Floats) -> None:
    """Make ``basis[step]`` the atom's part outside the rows before it, of unit length."""
    for j in range(basis.shape[1]):
        basis[step, j] = atoms[atom, j]
    for j in range(step):
        add_scaled(basis, step, -dot(basis, step, basis, j), basis, j)
    scale = np.float32(1) / np.sqrt(dot(basis, step, basis, step))
    for j in range(basis.shape[1]):
        basis[step, j] *= scale


@kernel
def _best_atom(scores: Floats) -> int:
    width = scores.shape[1]
    best = best_at = splat(0)
    for at in range(0, width, LANES):
        outside = load(scores, width + at)
        score = if_greater(
            outside, splat(_DEPENDENT), simd.divide(load(scores, at), outside), splat(0)
        )
        best_at = if_greater(score, best, simd.add(simd.lane_numbers(), splat(at)), best_at)
        best = if_greater(score, best, score, best)
    return int(simd.largest(if_greater(splat(simd.largest(best)), best, splat(0), best_at)))
