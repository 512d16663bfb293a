"""What the non-local methods have in common: a first estimate, scales, and rounds over groups."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy import ndimage

from ..noise import UnitNoise
from ..utils.aliases import Floats, Mask, State, Tick, Values
from ..utils.ticks import in_turn, part_of
from .base import Geometry, Noise
from .core import scales
from .core.groups import Accumulator, Grouping, Triple
from .core.matching import Members
from .core.patches import in_bands
from .ddtf import TightFrame, starting_filters
from .patchwise import PATCH_VOXELS, PatchGeometry, noise_by_scale

# Less noise than this along a direction is taken as this much; see `core.whitening`.
_LEAST_VARIANCE = 0.1
# The share of the residual that matching sees, so that it finds what the estimate has lost.
_MATCHED_RESIDUAL = 0.22
_COARSE_SHARE = 0.7
_AREA = 37
# The mean of fewer patches, as in a tiny image, is noisier than the first estimate.
_LEAST_GROUP = 12


class Round(NamedTuple):
    """One pass over all the groups."""

    feedback: float  # the share of the last residual that is put back before filtering
    shrinkage: float  # the noise variance that the filter assumes
    guidance: float = 0  # the share of the residual that the filter is fitted to


class Chain(NamedTuple):
    """Rounds with one kind of group, each starting from the result of the one before."""

    patch_shape: Triple
    group_size: int
    radius: int
    rounds: Sequence[Round]

    @property
    def stride(self) -> Triple:
        """The steps between reference patches."""
        depth, size, _ = self.patch_shape
        step = min(4, size if depth > 1 else round(2 * size / 3))
        return min(depth, 3), step, step


#: Takes a guide, the data, a shrinkage and some groups, and scatters what it removes from them.
GroupFilter = Callable[[Floats, Floats, float, Members, Accumulator], None]


class GroupMethod(PatchGeometry):
    """Starts from thresholded DCT patches, and refines that in rounds over groups of patches."""

    patch_voxels: ClassVar[int] = 36
    most_patch_voxels: ClassVar[int] = 256
    iterated: ClassVar[bool] = True
    usual_group_size: ClassVar[int] = 32

    group_size: int | None = Field(
        None,
        ge=16,
        le=256,
        title="Group size",
        description="How many look-alike patches are denoised together; up to twice this under "
        "correlated noise. Automatic: 32 to 48.",
    )
    search_radius: int | None = Field(
        None,
        ge=4,
        le=64,
        title="Search radius",
        description="How far to look for look-alikes, in pixels. Automatic: 16 in planes, less "
        "in volumes.",
    )
    search_depth: int | None = Field(
        None,
        ge=0,
        le=16,
        title="Search depth",
        description="How many slices to look through on either side, or frames when patches "
        "span time. Automatic: 4, or none if the patch depth is 1.",
    )
    n_scales: int = Field(
        3,
        ge=1,
        le=4,
        title="Scales",
        description="How many sizes of the image are denoised, each half the one before. More "
        "removes broad blotches from very noisy images.",
    )

    @abstractmethod
    def chains(self) -> list[Chain]:
        """The chains to run. Their results are averaged."""

    @abstractmethod
    def group_filter(
        self, grouping: Grouping, covariance: Values, state: State, component: int, scale: int
    ) -> GroupFilter:
        """The filter for one component at one scale, given the noise of its patches."""

    def footprint(self, patch_shape: Triple) -> Mask:
        """The pixels of a patch that are filtered."""
        return np.ones(patch_shape, bool)

    def chain(
        self, rounds: Sequence[Round], size: float = 1, count: float = 1, reach: int = 1
    ) -> Chain:
        """A chain with these multiples of the patch size, group size and search radius."""
        assert self.search_radius
        assert self.group_size
        depth, edge, _ = self.patch_shape
        edge = round(size * edge)
        return Chain(
            (depth, edge, edge), round(count * self.group_size), reach * self.search_radius, rounds
        )

    def resolve(self, geometry: Geometry) -> Self:
        resolved = super().resolve(geometry)
        thickness = resolved.patch_shape[0]
        depth = 4 * (thickness > 1) if self.search_depth is None else self.search_depth
        depth = min(depth, geometry.shape[0] - thickness)
        settled = {
            "group_size": self.group_size or self.usual_group_size,
            "search_depth": depth,
            # About as many candidates in a volume as in a plane.
            "search_radius": self.search_radius or max(4, round(16 / math.sqrt(2 * depth + 1))),
        }
        return resolved.model_copy(update=settled)

    def halo(self) -> Triple:
        # Strictly each round reaches further, but the pull of a far pixel is too weak to see.
        assert self.search_depth is not None
        depth, size, _ = self._largest_patch
        reach = max(chain.radius for chain in self.chains()) + scales.reach(size, self.n_scales)
        return max(depth - 1, self.search_depth), reach, reach

    def alignment(self) -> int:
        return int(2 ** (self.n_scales - 1))

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        pyramid, chains = [tile], self.chains()
        while len(pyramid) < self.n_scales:
            if min(pyramid[-1].shape[2:]) < 2 * self._largest_patch[1]:
                break
            pyramid.append(scales.halve(pyramid[-1]))
        by_scale = list(zip(*(noise_by_scale(kind, len(pyramid)) for kind in noise), strict=True))

        results = []
        steps = in_turn(tick, [image.size for image in pyramid])
        for scale, (image, step) in enumerate(zip(pyramid, steps, strict=True)):
            kinds, levels = zip(*by_scale[scale], strict=True)
            level = np.array(levels, np.float32)[:, None, None, None]
            noisy = image / level
            guide = [self.first_estimate(*pair, step) for pair in zip(noisy, kinds, strict=True)]
            refined = [
                self._refine(chain, noisy, guide, kinds, state, scale, part)
                for chain, part in zip(chains, in_turn(step, [1] * len(chains)), strict=True)
            ]
            results.append(level * np.mean(refined, axis=0))
        result = scales.merge(results, _COARSE_SHARE)
        # Matching favours the commonest patches, so under the skewed noise of few photons it
        # loses light. Over a wide area, nothing may be lost.
        lost = tile - result
        for _ in range(2):
            lost = ndimage.uniform_filter(lost, (1, 1, _AREA, _AREA))
        return result + lost

    def widened(self, block: Floats) -> Floats:
        """A (component, Z, Y, X) block to learn from, mirrored where it is smaller than a patch."""
        missing = np.maximum(np.subtract(self._largest_patch, block.shape[1:]), 0)
        return np.pad(block, [(0, 0), *((0, n) for n in missing)], mode="symmetric")

    def first_estimate(self, image: Floats, noise: UnitNoise, tick: Tick) -> Floats:
        """A (Z, Y, X) image with its patches thresholded in the DCT. It reports no progress."""
        depth = min(self.patch_shape[0], 4)
        size = int(math.sqrt(PATCH_VOXELS / depth))
        shape = tuple(np.minimum((depth, size, size), image.shape).tolist())
        filters = starting_filters("dct", shape).astype(np.float32)
        denoise = TightFrame(wiener=False).denoiser(filters, noise, shape)
        return in_bands(partial(denoise, partial(tick, 0)), image, size - 1, lambda _: None)

    @property
    def _largest_patch(self) -> Triple:
        return max(chain.patch_shape for chain in self.chains())

    def _refine(
        self,
        chain: Chain,
        noisy: Floats,
        guide: Sequence[Floats],
        noise: Noise,
        state: State,
        scale: int,
        tick: Tick,
    ) -> Floats:
        assert self.search_depth is not None
        if np.less(noisy.shape[1:], chain.patch_shape).any():
            return np.stack(guide)
        footprint = self.footprint(chain.patch_shape)
        window = (2 * self.search_depth + 1, 2 * chain.radius, 2 * chain.radius)
        # Patches that share their noise average less of it away, so a group needs more of them.
        count = round(chain.group_size * min(2, float(np.sum(noise[0].autocovariance ** 2))))
        grouping = Grouping(noisy.shape[1:], footprint, window, count, chain.stride)
        if grouping.count < _LEAST_GROUP:
            return np.stack(guide)
        filters = [
            self.group_filter(grouping, _patch_noise(kind, footprint), state, component, scale)
            for component, kind in enumerate(noise)
        ]
        images, estimates = ([grouping.flat(image) for image in stack] for stack in (noisy, guide))
        for number, (feedback, shrinkage, guidance) in enumerate(chain.rounds):
            step = partial(part_of, part_of(tick, number, len(chain.rounds)), count=len(images) + 1)
            if number % 2 == 0:
                # Colours are grouped as their luminance is, which has the least noise.
                likeness = estimates[0] + _MATCHED_RESIDUAL * (images[0] - estimates[0])
                groups = grouping.match(likeness, number, step(0))
            for c, (image, estimate) in enumerate(zip(images, estimates, strict=True)):
                data, model = (
                    estimate + part * (image - estimate) for part in (feedback, guidance)
                )
                remove = partial(filters[c], model, data, shrinkage)
                estimates[c] = grouping.subtract(data, groups, remove, estimate, step(1 + c))
        return np.stack([grouping.image(estimate) for estimate in estimates])


def _patch_noise(noise: UnitNoise, footprint: Mask) -> Values:
    """The covariance of the noise in a patch, with no direction all but free of it."""
    cells = np.flatnonzero(footprint)
    covariance = noise.covariance(footprint.shape)[np.ix_(cells, cells)]
    if np.array_equal(covariance, np.eye(len(cells))):
        return covariance
    variances, directions = np.linalg.eigh(covariance)
    return directions * np.maximum(variances, _LEAST_VARIANCE) @ directions.T
