"""A small network that was trained beforehand to remove noise of unit variance."""

import itertools
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from ..noise import UnitNoise
from ..utils.aliases import Floats, State, Tick
from ..utils.threads import current_device, thread_map
from ..utils.ticks import shared_by
from .base import Denoiser, Geometry, Noise
from .core import inference

#: The newest weights, for planes and for stacks.
PLANES, STACKS = "3d472f95cbf7", "c65f1a0abc6f"
#: All that were ever released, with the slices that they see on each side. Saved models name them.
WEIGHTS = {PLANES: 0, STACKS: inference.NEIGHBOURS}

# The network works on cells of this edge.
_CELL = 8
# Strictly a pixel reaches 80, but beyond this its pull is about a hundredth of the noise.
_HALO = 32
# The longest edge that is run at once, which bounds memory and the wait for Cancel.
_EDGE = 640
# Whether each pass flips Z, Y and X. Shifting the cells as well gained nothing on held-out images.
_PASSES = ((1, 1, 1), (-1, -1, -1), (1, -1, 1), (-1, 1, -1))


class Network(Denoiser):
    """A U-Net [1]_ that estimates the mean of the stabilised image, given the noise's correlation.

    As in FFDNet [2]_ it works on 2 × 2 cells and is told what the noise is like, so one set of
    weights serves every instrument. For a stack it also sees three slices on each side. Each colour
    component goes through it alone. `training/` has its layers and its recipe.

    References
    ----------
    .. [1] O. Ronneberger, P. Fischer and T. Brox, "U-Net: convolutional networks for biomedical
           image segmentation", MICCAI 2015.
    .. [2] K. Zhang, W. Zuo and L. Zhang, "FFDNet: toward a fast and flexible solution for
           CNN-based image denoising", IEEE Trans. Image Process. 27(9), 2018.
    """

    name: ClassVar[str] = "network"
    iterated: ClassVar[bool] = True
    learning_cost: ClassVar[float] = 0

    use_slices: bool | None = Field(
        None,
        title="Use neighbouring slices",
        description="Let the slices of a Z stack help each other; no is slice by slice. "
        "Automatic: wherever there is a Z.",
    )
    n_passes: int = Field(
        1,
        ge=1,
        le=len(_PASSES),
        title="Passes",
        description="Average so many runs, on flipped copies. Each takes as long as "
        "the first, for a slightly better result.",
    )
    weights: str | None = Field(
        None,
        pattern="^[0-9a-f]{12}$",
        title="Weights",
        description="The digest of the weights, as a record gives it. Automatic: the newest.",
    )

    def resolve(self, geometry: Geometry) -> Self:
        deep = geometry.shape[0] > 1 and self.use_slices is not False
        weights = self.weights or (STACKS if deep else PLANES)
        settled = {"use_slices": deep and bool(WEIGHTS.get(weights)), "weights": weights}
        return self.model_copy(update=settled)

    def check_installed(self) -> None:
        if self.weights not in (None, *WEIGHTS):
            raise ValueError(
                f"weights: this release has {' and '.join(WEIGHTS)}, not {self.weights}; "
                "update napari-sparse-denoise"
            )
        if not inference.runtime():
            raise ValueError(
                "method: the pretrained network needs onnxruntime; install that, or do without"
            )

    def halo(self) -> tuple[int, ...]:
        assert self.weights, "resolve() comes first"
        return WEIGHTS[self.weights] if self.use_slices else 0, _HALO, _HALO

    def stack_tile(self) -> tuple[int, int]:
        return 20, 256

    def draft(self) -> Self:
        return self.model_copy(update={"n_passes": 1})

    def alignment(self) -> int:
        return _CELL

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        assert self.weights, "resolve() comes first"
        run = inference.load(self.weights, current_device())
        planes = list(np.ndindex(tile.shape[:2]))
        # A lone plane is halved, so that two threads can share it.
        least = 1 if len(planes) * self.n_passes > 1 else 2
        parts = list(
            itertools.product(planes, _bands(tile.shape[2], least), _bands(tile.shape[3], 1))
        )
        steps, reach = shared_by(tick, len(parts)), WEIGHTS[self.weights]
        result = tile.copy()

        def denoise(number: int) -> None:
            (c, z), *window = parts[number]
            outer = [slice(max(0, part.start - _HALO), part.stop + _HALO) for part in window]
            inner = [
                slice(p.start - o.start, p.stop - o.start)
                for p, o in zip(window, outer, strict=True)
            ]
            first, last = (0, None) if self.use_slices else (z, z + 1)
            stack, passes = tile[c, first:last, *outer], shared_by(steps[number], self.n_passes)

            def one(k: int) -> Floats:
                passes[k](0)
                change = _one_pass(run, stack, z - first, reach, noise[c], _PASSES[k])
                passes[k](1)
                return change[*inner]

            result[c, z, *window] += np.mean(thread_map(one, range(self.n_passes)), axis=0)

        thread_map(denoise, range(len(parts)))
        return result


def _one_pass(
    run: Callable[[Floats, Floats], Floats],
    stack: Floats,
    z: int,
    reach: int,
    noise: UnitNoise,
    flips: tuple[int, int, int],
) -> Floats:
    """The change to make to one slice of a stack, as found in a flipped copy."""
    place = z if flips[0] == 1 else len(stack) - 1 - z
    slices, present = inference.with_neighbours(stack[:: flips[0]], place, reach)
    height, width = slices.shape[1:]
    # This way of mirroring is the nearest to the image's own edge.
    padded = np.pad(slices, [(0, 0), (0, -height % _CELL), (0, -width % _CELL)], "symmetric")
    flip = np.s_[..., :: flips[1], :: flips[2]]
    change = run(np.ascontiguousarray(padded[flip]), inference.condition(noise, present))
    return change[flip][:height, :width]


def _bands(length: int, least: int) -> list[slice]:
    """Nearly equal parts of an axis, which start at whole cells. A short one is not cut."""
    count = max(-(-length // _EDGE), least if length > _EDGE // 2 else 1)
    starts = [length * k // count // _CELL * _CELL for k in range(count)]
    return [slice(*ends) for ends in itertools.pairwise([*starts, length])]
