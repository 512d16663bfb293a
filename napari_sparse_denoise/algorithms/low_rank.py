"""Low-rank shrinkage of groups of like patches."""

from functools import partial
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from ..utils.aliases import Floats, Indices, Mask, State, Values
from .core import simd
from .core.groups import Accumulator, Grouping, Layout, Triple, gather, scatter
from .core.jit import kernel
from .core.linalg import gram, invert, multiply_rows
from .core.matching import Members
from .core.simd import LANES
from .groupwise import Chain, GroupFilter, GroupMethod, Round

# Found by a numerical search on photographs, for all noise levels at once. The first round
# overshoots to win back detail, the second cleans up, and the rest settle.
_FAST = [Round(1.5, 0.13), Round(0.41, 0.69), Round(0.29, 0.4), Round(0.06, 0.26)]
_BEST = [
    Round(feedback, shrinkage, guidance=0.04)
    for feedback, shrinkage in zip(
        (2.1, 0.21, 0.18, 0.15, 0.12, 0.1, 0.08, 0.06),
        (0.15, 0.88, 0.43, 0.21, 0.1, 0.07, 0.09, 0.12),
        strict=True,
    )
]
# Beside a bright edge, less noise than this share of the variance is lost in float32.
_ROUNDING = 1e-5


class LowRank(GroupMethod):
    """Shrinks each group of like patches towards the few directions in which it really varies.

    With X a group's patches in the current estimate, C their covariance and Σ the noise's, each
    round replaces the patches y of the data by ::

        mean + C(C + λΣ)⁻¹(y − mean)

    Under white noise that scales each singular direction of X by s²/(s² + λ), which is one
    reweighted least-squares step on the log-determinant, a smooth measure of rank. The data
    are the estimate plus a share of its residual, as in WNNM [1]_.

    Notes
    -----
    We depart from WNNM in these ways.

    - The directions come from the estimate, as in NL-Bayes [2]_ and LIChI [3]_. One small
      inverse then does the work of an SVD.
    - The first estimate is a DCT threshold, so that four rounds are enough.
    - The image is also denoised at smaller sizes (`n_scales`).

    References
    ----------
    .. [1] S. Gu, L. Zhang, W. Zuo and X. Feng, "Weighted nuclear norm minimization with
           application to image denoising", CVPR 2014.
    .. [2] M. Lebrun, A. Buades and J.-M. Morel, "A nonlocal Bayesian image denoising algorithm",
           SIAM J. Imaging Sci. 6(3), 2013.
    .. [3] S. Herbreteau and C. Kervrann, "Linear combinations of patches are unreasonably
           effective for single-image denoising", IEEE Trans. Image Process. 33, 2024.
    """

    name: ClassVar[str] = "low_rank"
    learning_cost: ClassVar[float] = 0.05
    usual_group_size: ClassVar[int] = 48

    quality: Literal["fast", "best"] = Field(
        "fast",
        title="Quality",
        description="best searches twice as far, for twice the rounds, with two sizes of patch. "
        "It takes about ten times as long, for a slightly better result.",
    )

    def chains(self) -> list[Chain]:
        if self.quality == "fast":
            return [self.chain(_FAST)]
        return [self.chain(_BEST, 5 / 6, 5 / 6, 2), self.chain(_BEST, 4 / 3, 5 / 3, 2)]

    def draft(self) -> Self:
        return self.model_copy(update={"quality": "fast", "n_scales": 1})

    def footprint(self, patch_shape: Triple) -> Mask:
        cells = np.ones(patch_shape, bool)
        if patch_shape == (1, 6, 6):
            # Without its corners it fills whole vectors, which more than halves the work.
            cells[:, ::5, ::5] = False
        return cells

    def group_filter(
        self, grouping: Grouping, covariance: Values, state: State, component: int, scale: int
    ) -> GroupFilter:
        noise = np.eye(grouping.size + -grouping.size % 4)
        noise[: grouping.size, : grouping.size] = covariance
        white = np.array_equal(noise, np.eye(len(noise)))
        return partial(_filter, grouping, simd.padded(noise), white)


class _Work(NamedTuple):
    rows: Floats
    removed: Floats
    matrix: Floats
    product: Floats
    scratch: Floats
    numbers: Indices


def _filter(
    grouping: Grouping,
    noise: Floats,
    white: bool,
    guide: Floats,
    data: Floats,
    shrinkage: float,
    members: Members,
    sums: Accumulator,
) -> None:
    matrix, product, scratch = (simd.zeros(n, len(noise)) for n in (len(noise), len(noise), 8))
    numbers = np.arange(max(grouping.count, len(noise)))
    work = _Work(grouping.rows(), grouping.rows(), matrix, product, scratch, numbers)
    _shrink(guide, data, members, grouping.layout, noise, white, float(shrinkage), work, sums)


@kernel
def _shrink(
    guide: Floats,
    data: Floats,
    groups: Members,
    layout: Layout,
    noise: Floats,
    white: bool,
    shrinkage: float,
    work: _Work,
    sums: Accumulator,
) -> None:
    """Scatter λΣ(C + λΣ)⁻¹(y − mean) for each group, C being the guide's covariance."""
    rows, removed, matrix, product, scratch, numbers = work
    count, size = groups.shape[1], len(noise)
    for members in groups:
        gather(guide, members, layout, rows)
        gram(rows, count, matrix)
        highest = np.float32(0)
        for i in range(size):
            highest = max(highest, matrix[i, i])
        level = shrinkage * count
        scale = 1 / (highest + level)
        for at in range(0, matrix.size, LANES):
            total = simd.fma(simd.splat(level), simd.load(noise, at), simd.load(matrix, at))
            simd.store(matrix, at, simd.multiply(simd.splat(scale), total))
        for i in range(size):
            matrix[i, i] += np.float32(_ROUNDING)
        invert(matrix, scratch)
        if not white:
            multiply_rows(matrix, numbers[:size], noise, product)
        loss = matrix if white else product
        kept = float(size)
        for i in range(size):
            kept -= level * scale * loss[i, i]
        gather(data, members, layout, rows)
        multiply_rows(rows, numbers[:count], loss, removed)
        # A group that keeps fewer dimensions carries less noise.
        scatter(removed, members, layout, level * scale, 1 / (1 + max(kept, 0.0)), sums)
