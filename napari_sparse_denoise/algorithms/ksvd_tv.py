"""K-SVD with two-stage learning and a total-variation term."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ..utils.aliases import Floats, State, Tick
from .base import Noise, check_shape
from .core import scales
from .core.total_variation import chambolle
from .ksvd import KSVD, with_default
from .training import TrainingSet

_TV_STEPS = 24
# Those steps spread a change by about four pixels; at this distance it is lost in rounding.
_TV_REACH = 12
# The variance of the noise that K-SVD leaves behind, as it bears on the TV weight.
_LEFTOVER = 0.0055
_MOST_WEIGHT = 0.1


class KSVDTV(KSVD):
    """K-SVD whose patch average u is followed by total-variation smoothing [1]_ ::

        minimise ½‖x − u‖² + weight · TV(x)

    The dictionary is learned in two stages: with ALM coding, then with OMP.

    Notes
    -----
    It departs from the paper as `KSVD` does, and in its weight. Under a Laplace prior on the
    gradient, the best weight is the variance of the noise left in u over u's mean gradient. So
    smooth, very noisy images get much smoothing, and detailed ones almost none. In a volume,
    patches span Z but TV stays within each slice: along Z it would shift the outer slices' means.

    References
    ----------
    .. [1] Zhang, Ma and Wu, 2017. :DOI:`10.14081/j.cnki.hgdxb.2017.01.001`
    """

    name: ClassVar[str] = "ksvd_tv"
    as_published: ClassVar[tuple[str, ...]] = (*KSVD.as_published, "coder")
    # In the heavy noise that this method is for, the coarser scales are much the better.
    coarse_share: ClassVar[float] = 0.95

    # TV removes stray specks, so the coding can afford to keep more.
    n_scales: int = with_default("n_scales", 3)
    n_iter: int = with_default("n_iter", 16)
    tolerance: float = with_default("tolerance", 0.95)
    significance: float = with_default("significance", 3.4)

    coder: Literal["two-stage", "omp", "alm"] = Field(
        "two-stage",
        title="Learning coder",
        description="How patches are coded while learning. omp: greedily. alm: by convex "
        "optimisation, slowly. two-stage: alm for the first eighth of the rounds, then omp.",
    )
    tv_weight: float | None = Field(
        None,
        ge=0,
        le=2,
        title="TV weight",
        description="How strongly flat areas are smoothed afterwards, as a multiple of the noise. "
        "Automatic: up to 0.1, and less the more detail the image has.",
    )

    @property
    def lasso_rounds(self) -> int:
        return {"omp": 0, "alm": self.n_iter, "two-stage": -(-self.n_iter // 8)}[self.coder]

    def halo(self) -> tuple[int, ...]:
        depth, rows, columns = super().halo()
        return depth, rows + _TV_REACH, columns + _TV_REACH

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        state = super().learn(training, noise, rng, lambda done: tick(0.9 * done))
        if self.tv_weight is not None:
            return state | {"tv_weight": np.full(len(noise), self.tv_weight)}
        slopes = []
        for block in training.crops(30_000, rng):
            tile = np.nan_to_num(block)
            smooth = super().apply(tile, state, noise, lambda _: tick(0.9)) + (block - tile)
            steps = np.diff(smooth, axis=2)[..., :-1], np.diff(smooth, axis=3)[:, :, :-1]
            slopes.append(np.hypot(*steps).reshape(len(noise), -1))
        means = np.ma.masked_invalid(np.hstack(slopes)).mean(axis=1).filled(1)
        # Correlated noise leaves more behind: its slow part is stronger.
        white = np.sum(scales.WEIGHTS**2)
        leftover = _LEFTOVER * np.array([n.halved(scales.WEIGHTS)[1] / white for n in noise])
        return state | {"tv_weight": leftover / np.maximum(means, leftover / _MOST_WEIGHT)}

    def check_state(self, state: State, n_components: int) -> None:
        super().check_state(state, n_components)
        check_shape(state, "tv_weight", n_components)

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        averages = super().apply(tile, state, noise, lambda done: tick(0.8 * done))
        for done, (c, z) in enumerate(np.ndindex(tile.shape[:2])):
            tick(0.8 + 0.2 * done / (len(tile) * tile.shape[1]))
            averages[c, z] = chambolle(averages[c, z], float(state["tv_weight"][c]), _TV_STEPS)
        return averages
