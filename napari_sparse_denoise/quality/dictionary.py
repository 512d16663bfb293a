"""Watching a dictionary being learned, and seeing how the image is made of its atoms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..algorithms import describe
from ..algorithms.core.inpaint import filled
from ..algorithms.core.linalg import energies
from ..algorithms.core.omp import Coder, Codes
from ..algorithms.core.patches import PatchGrid, sample_patches
from ..algorithms.core.whitening import Whitening
from ..algorithms.patchwise import PatchMethod, ScaleTrainingSet
from ..pipeline.plan import Plan
from ..pipeline.progress import ProgressCallback
from ..pipeline.view.array import Block
from ..pipeline.view.tiles import grow, within
from ..utils.aliases import Floats

#: The error curve is what this many atoms leave of a patch. Under the methods' own bound the
#: error would stay level, and only the number of atoms would fall.
CURVE_ATOMS = 3
_SAMPLED, _JUDGED = 20_000, 2000


class Stage(NamedTuple):
    """The (atom, Z, Y, X) dictionary at one round, and its error as a multiple of the noise."""

    atoms: Floats
    error: float


class Parts(NamedTuple):
    """A (Z, Y, X) patch less its mean, in noise levels, as atoms from the strongest on."""

    block: Block
    patch: Floats
    numbers: list[int]
    weights: Floats
    rebuilt: Floats


class Explorer:
    """The finest dictionary of one channel, or of its luminance. Making one learns it.

    `watch` is called on a worker thread with each stage as it is reached.
    """

    def __init__(
        self,
        plan: Plan,
        channel: int,
        watch: Callable[[Stage], None] = lambda _: None,
        progress: ProgressCallback | None = None,
    ) -> None:
        if not isinstance(plan.method, PatchMethod):
            raise TypeError(f"method: {describe(plan.method).title} has no dictionary to explore")
        self.view, self.span, self.channel = plan.view, plan.span, channel
        self.stages: list[Stage] = []
        self._watch, self._judged = watch, np.zeros((0, 0), np.float32)
        with plan.execution.start(progress) as workers:
            self._fitted = plan.channel_model(workers, 1, channel, self._see)
        if not self._fitted.denoiser:
            raise ValueError("The image has no measurable noise, so nothing is learned.")
        self.atoms = self._fitted.denoiser.state["dictionary"][0, 0]
        self._shape = self.atoms.shape[1:]
        noise = self._fitted.components.unit_noise[0]
        rows = self.atoms.reshape(len(self.atoms), -1)
        self._weigh = plan.method.weights(rows, noise, self._shape)
        if self.stages:
            self._add_stage(self.atoms, Whitening(noise, self._shape))

    def usage(self, atom: int, block: Block, tick: Callable[[float], object]) -> Floats:
        """For each (Z, Y, X) pixel, the atom's mean absolute weight in the patches that hold it."""
        reach = self.span.place([size - 1 for size in self._shape], 0)
        outer = grow(block.window, reach, self.view.extent)
        seen = self._seen(block._replace(window=outer))
        image = np.ascontiguousarray(filled(seen[None])[0])
        grid = PatchGrid(image.shape, self._shape)
        weights, done = np.empty(len(grid), np.float32), 0
        for positions in grid.batches():
            tick(done / len(grid))
            weights[done : done + len(positions)] = self._weigh(grid.gather(image, positions))[
                :, atom
            ]
            done += len(positions)
        means = grid.coverage(np.abs(weights)) / grid.coverage(np.ones_like(weights))
        return np.where(np.isnan(seen), 0, means)[
            within(*map(self.span.pick, (block.window, outer)))[1:]
        ]

    def parts(self, pixel: Block) -> Parts:
        """The patch around a block's first pixel."""
        edges = self.span.place(self._shape, 1)
        sizes = zip(pixel.window, edges, self.view.extent, strict=True)
        starts = [min(max(part.start - size // 2, 0), whole - size) for part, size, whole in sizes]
        window = tuple(slice(at, at + size) for at, size in zip(starts, edges, strict=True))
        block = pixel._replace(window=window)
        seen = self._seen(block)
        if np.isnan(seen).all():
            raise ValueError("There is no measurement there, so nothing is coded.")
        image = np.ascontiguousarray(filled(seen[None])[0])
        patch = PatchGrid(self._shape, self._shape).gather(image, np.zeros(1, np.intp))
        (weights,) = self._weigh(patch)
        numbers = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
        rebuilt = np.tensordot(weights, self.atoms, 1)
        centred = patch[0, : image.size].reshape(self._shape)
        return Parts(block, centred, numbers.tolist(), weights[numbers], rebuilt)

    def _seen(self, block: Block) -> Floats:
        """The first component as the method sees it, with NaN where it is invalid."""
        values = self.view.measurements(block, self.span)
        values[self._fitted.find_invalid(values)] = np.nan
        return self._fitted.to_components(values)[0].astype(np.float32)

    def _see(self, examples: ScaleTrainingSet, atoms: Floats) -> None:
        whitening = Whitening(examples.noise, examples.patch_shape)
        if not self.stages:
            # A generator of our own, so that watching changes nothing of what is learned.
            rng = np.random.default_rng(0)
            patches = sample_patches(examples.blocks, examples.patch_shape, _SAMPLED, rng)
            patches = whitening.forward(patches)
            self._judged = patches[np.argsort(-energies(patches))[:_JUDGED]]
        self._add_stage(atoms.reshape(-1, *examples.patch_shape), whitening)

    def _add_stage(self, atoms: Floats, whitening: Whitening) -> None:
        coder = Coder(whitening.forward_atoms(atoms.reshape(len(atoms), -1)))
        left, codes = self._judged.copy(), Codes.empty(len(self._judged), CURVE_ATOMS)
        coder.encode(left, 0, codes)
        coder.subtract(left, codes)
        error = np.sqrt(energies(left).sum() / max(1, len(left)) / atoms[0].size)
        self.stages.append(Stage(atoms, float(error)))
        self._watch(self.stages[-1])
