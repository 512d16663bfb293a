"""Denoising in a data-driven tight frame."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ..noise import UnitNoise
from ..noise.squares import cosines
from ..utils.aliases import Floats, Tick, Values
from .core import simd
from .core.jit import kernel
from .core.linalg import multiply
from .core.patches import PatchGrid, Shape, sample_patches
from .core.simd import LANES
from .patchwise import PATCH_VOXELS, Encoder, Filter, PatchMethod, ScaleTrainingSet

_SAMPLED_VALUES = 10_000 * PATCH_VOXELS
# Less noise than this along a filter is taken as this much; see `core.whitening`.
_LEAST_VARIANCE = 0.1


class TightFrame(PatchMethod):
    """Shrinkage in an undecimated frame whose filters are learned from the image.

    With g the image and W the convolution with n filters of n pixels each, learning [1]_
    minimises ::

        ‖v − Wg‖² + λ²‖v‖₀    subject to    WᵀW = I

    by turns over v (a hard threshold) and over the filters (one SVD). Both steps are exact, so
    the objective never rises. Denoising thresholds in that frame and transforms back.

    Notes
    -----
    We depart from the paper in these ways.

    - A second pass applies Wiener gains taken from the first (`wiener`).
    - The image is also denoised at half size, with filters of its own (`n_scales`).
    - Patches that keep fewer coefficients weigh more in the average.
    - The constant filter is neither learned nor shrunk, so local means are kept.
    - Under correlated noise each filter's threshold follows the noise along it.

    References
    ----------
    .. [1] J.-F. Cai, H. Ji, Z. Shen and G.-B. Ye, "Data-driven tight frame construction and
           image denoising", Appl. Comput. Harmon. Anal. 37(1), 2014.
    """

    name: ClassVar[str] = "ddtf"
    as_published: ClassVar[tuple[str, ...]] = ("start", "learning_threshold")

    start: Literal["dct", "haar"] = Field(
        "dct",
        title="Starting filters",
        description="What learning starts from. dct: cosine waves. haar: square waves.",
    )
    n_iter: int = Field(
        14,
        ge=0,
        le=1000,
        title="Learning rounds",
        description="How many times the filters are refined. 0 keeps the starting ones.",
    )
    learning_threshold: float = Field(
        3.5,
        gt=0,
        le=20,
        title="Learning cut",
        description="Only responses this many times the noise shape the filters.",
    )
    threshold: float = Field(
        2.6,
        gt=0,
        le=20,
        title="Threshold",
        description="Responses below this many times the noise are removed.",
    )
    wiener: bool = Field(
        True,
        title="Second, Wiener pass",
        description="Denoise again, guided by the first result. It recovers faint detail and "
        "takes about twice as long.",
    )

    @property
    def n_passes(self) -> int:
        return 1 + self.wiener

    def check_training(self) -> None:
        if not self.n_iter:
            raise ValueError("training: n_iter=0 learns nothing; leave out one or the other")

    def learn_atoms(self, examples: ScaleTrainingSet, tick: Tick) -> Floats:
        size = math.prod(examples.patch_shape)
        count = max(_SAMPLED_VALUES // max(size, PATCH_VOXELS), 20 * size)
        patches = sample_patches(examples.blocks, examples.patch_shape, count, examples.rng)[
            :, :size
        ]
        covariance = examples.noise.covariance(examples.patch_shape)
        if examples.clean and patches.any():
            # Whatever their units, treat them as if their contrast were thrice the noise.
            patches = patches * (3 / patches.std())
        filters = starting_filters(self.start, examples.patch_shape)
        # A patch with less energy than the threshold can have no response above it.
        lowest = self.learning_threshold**2 * _variances(filters[1:], covariance).min()
        patches = patches[
            np.einsum("ij,ij->i", patches, patches) > max(lowest, 1.1 * np.trace(covariance))
        ]
        rounds = refine(patches, filters, covariance, self.learning_threshold)
        for done in range(self.n_iter):
            tick(done / self.n_iter)
            if examples.watch:
                examples.watch(examples, filters.astype(np.float32))
            filters = next(rounds)
        usage = np.sum((patches @ filters[1:].T.astype(np.float32)) ** 2, axis=0)
        order = np.r_[
            0, 1 + np.argsort(-usage / _variances(filters[1:], covariance), kind="stable")
        ]
        return filters[order].astype(np.float32)

    def denoiser(self, atoms: Floats, noise: UnitNoise, patch_shape: Shape) -> Filter:
        variances = simd.zeros(1, len(atoms)) + 1
        variances[0, : len(atoms)] = _variances(atoms, noise.covariance(patch_shape))
        return partial(
            self._denoise, simd.padded(atoms.T), simd.padded(atoms), variances, patch_shape
        )

    def weights(self, atoms: Floats, noise: UnitNoise, patch_shape: Shape) -> Encoder:
        cuts = self.threshold * np.sqrt(_variances(atoms, noise.covariance(patch_shape)))

        def weigh(patches: Floats) -> Floats:
            responses = patches[:, : atoms.shape[1]] @ atoms.T
            return responses * (np.abs(responses) > cuts)

        return weigh

    def _denoise(
        self,
        analysis: Floats,
        synthesis: Floats,
        variances: Floats,
        patch_shape: Shape,
        tick: Callable[[], None],
        image: Floats,
    ) -> Floats:
        grid = PatchGrid(image.shape, patch_shape)
        result = image
        for wiener in (False, True)[: self.n_passes]:
            removed, weights = np.zeros_like(image), []
            for positions in grid.batches():
                tick()
                responses = multiply(grid.gather(image, positions), analysis)
                guide = multiply(grid.gather(result, positions), analysis) if wiener else responses
                weights.append(np.empty(len(positions), np.float32))
                _shrink(
                    responses, guide, variances, 0.0 if wiener else self.threshold**2, weights[-1]
                )
                grid.scatter(multiply(responses, synthesis), weights[-1], positions, removed)
            result = image - removed / grid.coverage(np.concatenate(weights))
        return result


def starting_filters(kind: str, patch_shape: Shape) -> Values:
    """An orthonormal basis of patches as rows, the constant one first."""
    z, y, x = map(cosines if kind == "dct" else _haar, patch_shape)
    return np.asarray(np.kron(z, np.kron(y, x)), float)


def refine(
    patches: Floats, filters: Values, covariance: Values, threshold: float
) -> Iterator[Values]:
    """Yield ever better orthonormal filters for zero-mean `patches`; the first stays constant."""
    constant, basis = filters[:1], filters[1:]
    coordinates = patches @ basis.T.astype(np.float32)
    covariance = basis @ covariance @ basis.T
    rotation = np.eye(len(basis))
    while True:
        responses = coordinates @ rotation.T.astype(np.float32)
        cuts = (threshold * np.sqrt(_variances(rotation, covariance))).astype(np.float32)
        responses *= np.abs(responses) > cuts
        # A filter that nothing uses is free; the slight pull keeps it where it is.
        left, _, right = np.linalg.svd(responses.T @ coordinates + 1e-3 * rotation)
        rotation = left @ right
        yield np.vstack([constant, rotation @ basis])


def _variances(filters: Values | Floats, covariance: Values) -> Values:
    return np.maximum(np.sum(filters @ covariance * filters, axis=1), _LEAST_VARIANCE)


def _haar(length: int) -> Values:
    """The Haar basis, with unequal halves where `length` is no power of two."""
    rows, spans = [np.ones(length)], [(0, length)]
    for start, stop in spans:
        if stop - start > 1:
            middle = (start + stop) // 2
            rows.append(np.zeros(length))
            rows[-1][start:middle], rows[-1][middle:stop] = stop - middle, start - middle
            spans += [(start, middle), (middle, stop)]
    return np.array(rows) / np.linalg.norm(rows, axis=1, keepdims=True)


@kernel
def _shrink(
    responses: Floats, guide: Floats, variances: Floats, cut: float, weights: Floats
) -> None:
    """Leave in `responses` what a threshold removes or, with no `cut`, Wiener's rule."""
    width = responses.shape[1]
    zero, one, minus = simd.splat(0), simd.splat(1), simd.splat(-1)
    for i in range(len(responses)):
        kept = zero
        for at in range(0, width, LANES):
            variance, power = simd.load(variances, at), simd.load(guide, i * width + at)
            power = simd.multiply(power, power)
            if cut:
                loss = simd.if_greater(power, simd.multiply(simd.splat(cut), variance), zero, one)
            else:
                loss = simd.divide(variance, simd.add(power, variance))
            gain = simd.fma(minus, loss, one)
            kept = simd.fma(gain, gain, kept)
            simd.store(
                responses, i * width + at, simd.multiply(loss, simd.load(responses, i * width + at))
            )
        weights[i] = 1 / (1 + simd.total(kept))
