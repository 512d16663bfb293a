"""Non-locally centralised sparse representation."""

import math
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from ..utils.aliases import Floats, Indices, State, Tick, Values
from ..utils.threads import thread_map
from ..utils.ticks import part_of
from .base import Noise, check_shape
from .core import simd
from .core.dictionaries import unit_rows
from .core.groups import Accumulator, Grouping, Layout, gather, scatter
from .core.inpaint import filled
from .core.jit import kernel
from .core.linalg import dot, multiply_rows
from .core.matching import Members
from .core.patches import sample_patches
from .core.simd import LANES, fma, if_greater, load, multiply, splat, store
from .ddtf import starting_filters
from .groupwise import Chain, GroupFilter, GroupMethod, Round
from .training import TrainingSet

_ROUNDS = [Round(1.2, 0.2), Round(0.18, 0.8), Round(0.09, 0.07)]
_SAMPLED_PIXELS = 2**18
_SAMPLED_VALUES = 2**21
# Patches with less than this variance, in noise levels, are flat and teach nothing.
_FLAT = 0.05
_CLUSTERING_ROUNDS = 8


class NCSR(GroupMethod):
    """Shrinks each patch's code towards the mean code of its look-alikes.

    Patches are clustered, and each cluster gets its principal components Φ. With β the mean
    code of a patch's group and σⱼ the spread of the group's j-th code, NCSR [1]_ minimises ::

        ½‖y − Φα‖² + λ Σⱼ |αⱼ − βⱼ| / σⱼ

    which is a soft threshold. The data y are the estimate plus a share of its residual.

    Notes
    -----
    We depart from the paper in these ways.

    - The clusters are learned once, from a DCT threshold of the image, and serve every scale.
    - A whole group takes the basis of its mean, and all its patches are estimated together, so
      that three rounds are enough.
    - The image is also denoised at smaller sizes (`n_scales`).

    References
    ----------
    .. [1] W. Dong, L. Zhang, G. Shi and X. Li, "Nonlocally centralized sparse representation for
           image restoration", IEEE Trans. Image Process. 22(4), 2013.
    """

    name: ClassVar[str] = "ncsr"

    n_clusters: int = Field(
        48,
        ge=1,
        le=256,
        title="Clusters",
        description="Into how many kinds the patches are sorted. Each kind gets patterns of its "
        "own.",
    )

    def check_training(self) -> None:
        """The clusters are learned from them."""

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        size = math.prod(self.patch_shape)
        blocks = training.clean or [self.widened(b) for b in training.crops(_SAMPLED_PIXELS, rng)]
        if not any(all(np.greater_equal(b.shape[1:], self.patch_shape)) for b in blocks):
            raise ValueError(f"training: no image holds a patch of {self.patch_shape} (Z, Y, X)")

        def examples(component: int, tick: Tick, block: Floats) -> Floats:
            image = block[component]
            if training.clean:
                return image
            estimate = self.first_estimate(filled(image[None])[0], noise[component], tick)
            return np.where(np.isnan(image), image, estimate)

        learned = []
        for component in range(len(noise)):
            step = part_of(tick, component, len(noise))
            images = thread_map(partial(examples, component, step), blocks)
            patches = sample_patches(images, self.patch_shape, _SAMPLED_VALUES // size, rng)
            patches = patches[:, :size]
            if training.clean and patches.any():
                patches *= 3 / patches.std()  # Whatever their units, well above `_FLAT`.
            learned.append(self._learn_bases(patches, rng, step))
        centres, bases = (np.array(arrays, np.float32) for arrays in zip(*learned, strict=True))
        return {"centres": centres, "bases": bases}

    def _learn_bases(
        self, patches: Floats, rng: np.random.Generator, tick: Tick
    ) -> tuple[Values, Values]:
        """Each cluster's centre and principal components, the flat cluster's first."""
        cosines = starting_filters("dct", self.patch_shape)
        patches = patches[np.mean(patches**2, axis=1) > _FLAT]
        centres = np.zeros((self.n_clusters, len(cosines)))
        bases = np.tile(cosines, (self.n_clusters, 1, 1))
        count = min(self.n_clusters - 1, len(patches) // len(cosines))
        if count:
            shapes = patches / np.linalg.norm(patches, axis=1, keepdims=True)
            # k-means on the sphere, in which a patch and its negative are of one kind.
            found = shapes[rng.choice(len(shapes), count, replace=False)]
            for _ in range(_CLUSTERING_ROUNDS):
                tick(0)
                likeness = shapes @ found.T
                labels = np.abs(likeness).argmax(axis=1)
                votes = np.sign(likeness) * (labels[:, None] == np.arange(count))
                found = unit_rows(votes.T @ shapes)
            sizes = np.bincount(labels, minlength=count)
            for place, label in enumerate(np.argsort(-sizes, kind="stable"), start=1):
                tick(place / count)
                own = patches[labels == label] @ cosines[1:].T
                centres[place] = found[label]
                # Where a cluster is small, the slow cosines come first.
                prior = np.diag(1 / np.arange(1, len(cosines)))
                bases[place, 1:] = np.linalg.eigh(own.T @ own + prior)[1].T[::-1] @ cosines[1:]
        return centres, bases

    def check_state(self, state: State, n_components: int) -> None:
        size = math.prod(self.patch_shape)
        check_shape(state, "centres", n_components, self.n_clusters, size)
        check_shape(state, "bases", n_components, self.n_clusters, size, size)

    def chains(self) -> list[Chain]:
        return [self.chain(_ROUNDS)]

    def group_filter(
        self, grouping: Grouping, covariance: Values, state: State, component: int, scale: int
    ) -> GroupFilter:
        bases = state["bases"][component]
        clusters = _Clusters(
            simd.padded(state["centres"][component]),
            simd.padded(bases.swapaxes(1, 2).reshape(-1, grouping.size)),
            simd.padded(bases.reshape(-1, grouping.size)),
            simd.padded(np.sum(bases @ covariance.astype(np.float32) * bases, axis=2)),
        )
        return partial(_filter, grouping, clusters)


class _Clusters(NamedTuple):
    centres: Floats
    analysis: Floats  # each cluster's basis as columns, one below the other
    synthesis: Floats  # likewise as rows
    variances: Floats  # of the noise along each


def _filter(
    grouping: Grouping,
    clusters: _Clusters,
    guide: Floats,
    data: Floats,
    shrinkage: float,
    members: Members,
    sums: Accumulator,
) -> None:
    work = grouping.rows(), grouping.rows(), grouping.rows(), np.arange(grouping.count)
    _centralise(guide, data, members, grouping.layout, clusters, float(shrinkage), work, sums)


@kernel
def _centralise(
    guide: Floats,
    data: Floats,
    groups: Members,
    layout: Layout,
    clusters: _Clusters,
    shrinkage: float,
    work: tuple[Floats, Floats, Floats, Indices],
    sums: Accumulator,
) -> None:
    """Soft-threshold each code's distance from its group's mean code."""
    rows, expected, codes, numbers = work
    count, width = groups.shape[1], rows.shape[1]
    size = len(clusters.analysis) // len(clusters.centres)
    for members in groups:
        gather(guide, members, layout, rows)
        cluster, best = 0, math.sqrt(_FLAT * size)
        for other in range(1, len(clusters.centres)):
            likeness = abs(dot(rows, count, clusters.centres, other))
            if likeness > best:
                cluster, best = other, likeness
        own = slice(cluster * size, (cluster + 1) * size)
        multiply_rows(rows, numbers, clusters.analysis[own], expected)
        gather(data, members, layout, rows)
        multiply_rows(rows, numbers, clusters.analysis[own], codes)
        kept = splat(0)
        for at in range(0, width, LANES):
            power = splat(1e-12)
            for i in range(count):
                power = fma(load(expected, i * width + at), load(expected, i * width + at), power)
            variance = multiply(splat(shrinkage), load(clusters.variances, cluster * width + at))
            high = simd.divide(variance, simd.square_root(multiply(splat(1 / count), power)))
            low = multiply(splat(-1), high)
            for i in range(count):
                code = load(codes, i * width + at)
                kept = simd.add(kept, if_greater(simd.absolute(code), high, splat(1), splat(0)))
                code = if_greater(code, high, high, code)
                store(codes, i * width + at, if_greater(low, code, low, code))
        multiply_rows(codes, numbers, clusters.synthesis[own], rows)
        scatter(rows, members, layout, 1.0, 1 / (1 + simd.total(kept) / count), sums)
