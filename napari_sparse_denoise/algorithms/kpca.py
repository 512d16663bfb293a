"""Denoising by kernel PCA."""

import itertools
import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from ..noise import UnitNoise
from ..utils.aliases import Floats, State, Tick, Values
from ..utils.threads import batches, thread_map
from ..utils.ticks import part_of
from .base import Geometry, Noise, check_shape, prefixed, under_prefix
from .core import simd
from .core.kernel_pca import KERNELS, Kernel, KernelPCA, Solver
from .core.patches import PatchGrid, Shape, sample_patches
from .core.whitening import Whitening
from .ddtf import TightFrame
from .patchwise import PatchGeometry, run_padded
from .training import TrainingSet

#: The longest side of an image that is denoised whole, given clean examples of its size.
WHOLE_SIDE = 64
_STRIDE = 2
_COMPONENTS = (4, 8, 16, 32, 64, 128)
_SCALES = (0.03, 0.3)
_TRIALS = 300
_BATCH = 256


class KPCA(PatchGeometry):
    """Projects onto the leading components of clean examples in a kernel's feature space.

    The result is a pre-image: a signal x for which ‖φ(x) − Pφ(y)‖ is small, P being the
    projection. The solvers are those of Jia (2009; inner products), Kwok and Tsang (2004;
    distances), Mika et al. (1999; a fixed point) and Bakir et al. (2004; kernel ridge).

    Notes
    -----
    We depart from the papers in these ways.

    - With no clean examples, patches of a first estimate by `TightFrame` stand in for them.
    - The number of components and the kernel's scale are those that best restore held-out
      examples to which noise was added. The papers choose against the truth.
    - The least-squares step is damped by the noise (`damping`).
    - A patch far from every example keeps most of what the pre-image would take away.
    """

    name: ClassVar[str] = "kpca"
    as_published: ClassVar[tuple[str, ...]] = ("solver", "kernel", "n_neighbours", "damping")
    patch_voxels: ClassVar[int] = 36

    solver: Solver = Field(
        "inner-product",
        title="Pre-image",
        description="The way back from feature space: from inner products with the nearest "
        "examples, from distances to them, by a fixed-point iteration, or by a learned ridge map.",
    )
    kernel: Kernel | None = Field(
        None,
        title="Kernel",
        description="inner-product needs tanh or polynomial; distance and fixed-point need rbf. "
        "Automatic: tanh for inner-product, else rbf.",
    )
    n_components: int | None = Field(
        None,
        ge=1,
        le=512,
        title="Components",
        description="How many components are kept. Automatic: the best on held-out examples.",
    )
    kernel_scale: float | None = Field(
        None,
        gt=0,
        le=100,
        title="Kernel scale",
        description="How far from linear the kernel is: its factor, times the squared length of "
        "a large example. Automatic: what works best on held-out examples.",
    )
    n_neighbours: int = Field(
        16,
        ge=2,
        le=100,
        title="Neighbours",
        description="How many near examples a pre-image is built from. The papers use 10.",
    )
    damping: float = Field(
        1.0,
        ge=0,
        le=100,
        title="Damping",
        description="The pull of a pre-image towards its neighbours' mean. The papers use 0.",
    )
    n_examples: int = Field(
        1000,
        ge=20,
        le=4000,
        title="Examples",
        description="The most examples to learn from. Time grows faster than their number.",
    )

    @model_validator(mode="after")
    def _check_pairing(self) -> Self:
        if self.kernel not in (None, *KERNELS[self.solver]):
            fit = " or ".join(KERNELS[self.solver])
            raise ValueError(
                f"solver {self.solver!r} cannot invert kernel {self.kernel!r}; use {fit}"
            )
        return self

    def resolve(self, geometry: Geometry) -> Self:
        kernel = self.kernel or KERNELS[self.solver][0]
        return super().resolve(geometry).model_copy(update={"kernel": kernel})

    def check_training(self) -> None:
        """Clean examples are always of use."""

    def halo(self) -> tuple[int, int, int]:
        # Far enough that an image to be denoised whole is never cut.
        return self.patch_shape[0] - 1, WHOLE_SIDE, WHOLE_SIDE

    def alignment(self) -> int:
        return _STRIDE

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        extent = tuple(np.max([block.shape[1:] for block in training.noisy], axis=0))
        alike = [b for b in training.clean or [] if b.shape[1:] == extent and not np.isnan(b).any()]
        whole = extent[0] == 1 and max(extent) <= WHOLE_SIDE and len(alike) >= 10
        shape = extent if whole else tuple(np.minimum(self.patch_shape, extent))
        clean = (
            alike if whole else training.clean or self._first_estimate(training, noise, rng, tick)
        )
        state = {"shape": np.array(shape), "whole": np.array(whole)}
        for c, unit_noise in enumerate(noise):
            blocks = [block[c] for block in clean]
            if whole:
                examples = rng.permutation(np.reshape(blocks, (len(blocks), -1))).astype(float)
                whitening = Whitening(UnitNoise(), (1, 1, 1))
            else:
                whitening = Whitening(unit_noise, shape)
                examples = self._varied_patches(blocks, shape, whitening, rng)
            model = self._best_model(
                examples, whole, rng, part_of(tick, len(noise) + c, 2 * len(noise))
            )
            arrays = {name: np.asarray(a) for name, a in asdict(model).items() if name != "kernel"}
            state |= prefixed(
                c, arrays | {"atoms": whitening.backward_atoms(self._components(model))}
            )
        return state

    def check_state(self, state: State, n_components: int) -> None:
        check_shape(state, "shape", 3)
        if not all(0 < size <= WHOLE_SIDE for size in state["shape"]):
            raise ValueError(f"its patches have the shape {state['shape']}")

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        assert self.kernel
        shape = tuple(state["shape"])
        if state["whole"] and tile.shape[1:] != shape:
            raise ValueError(f"image: this model takes whole images of {shape[1:]} pixels only")
        results = []
        for c, (image, unit_noise) in enumerate(zip(tile, noise, strict=True)):
            arrays = under_prefix(state, c)
            del arrays["atoms"]
            restore = partial(self._restore, KernelPCA(self.kernel, **arrays))
            if state["whole"]:
                results.append(restore(image.reshape(1, -1).astype(float)).reshape(shape))
            else:
                whitening = Whitening(unit_noise, shape)
                run = partial(_patchwise, restore, shape, whitening, part_of(tick, c, len(tile)))
                results.append(run_padded(run, shape, image))
        return np.array(results, np.float32)

    def _restore(self, model: KernelPCA, signals: Values) -> Values:
        return model.preimage(model.project(signals), self.solver, self.n_neighbours, self.damping)

    def _first_estimate(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> list[Floats]:
        extent = np.max([block.shape[1:] for block in training.noisy], axis=0)
        frame = TightFrame(n_iter=0, patch_depth=self.patch_depth).resolve(Geometry(tuple(extent)))
        state = frame.learn(training, noise, rng, lambda _: tick(0))
        crops = training.crops(300_000, rng)
        filled = [np.nan_to_num(crop) for crop in crops]
        return [
            frame.apply(tile, state, noise, part_of(tick, i, 2 * len(crops))) + (crop - tile)
            for i, (crop, tile) in enumerate(zip(crops, filled, strict=True))
        ]

    def _varied_patches(
        self, blocks: list[Floats], shape: Shape, whitening: Whitening, rng: np.random.Generator
    ) -> Values:
        """Patches in random order, favouring those with structure: flat ones are all alike."""
        size = math.prod(shape)
        patches = whitening.forward(sample_patches(blocks, shape, 50_000, rng))[:, :size].astype(
            float
        )
        if len(patches) < 10:
            return np.zeros((10, size))
        odds = np.sqrt(np.minimum(np.sum(patches**2, axis=1), 50 * size) + size / 10)
        count = min(self.n_examples + _TRIALS, max(10, len(patches) // 8))
        return patches[
            rng.permutation(rng.choice(len(patches), count, replace=False, p=odds / odds.sum()))
        ]

    def _best_model(
        self, examples: Values, whole: bool, rng: np.random.Generator, tick: Tick
    ) -> KernelPCA:
        assert self.kernel
        held = min(_TRIALS, len(examples) // 4)
        truth, rest = examples[:held], examples[held : held + self.n_examples]
        noise = rng.standard_normal(truth.shape)
        noisy = truth + (noise if whole else noise - noise.mean(axis=1, keepdims=True))
        large = np.quantile(np.sum(examples**2, axis=1), 0.9) + examples.shape[1]
        scales = [self.kernel_scale] if self.kernel_scale else _SCALES
        counts = [self.n_components] if self.n_components else _COMPONENTS
        fit = partial(KernelPCA.fit, kernel=self.kernel)

        def best_at(scale: float) -> tuple[float, int, KernelPCA]:
            tick(0)
            full, trials = fit(rest, scale=scale / large), []
            for done, count in enumerate(counts):
                tick(done / len(counts))
                model = full.keeping(count, self.solver)
                trials.append(
                    (float(np.sum((self._restore(model, noisy) - truth) ** 2)), count, model)
                )
            return min(trials, key=lambda trial: trial[0])

        _, count, model = min(thread_map(best_at, scales), key=lambda trial: trial[0])
        if len(rest) < self.n_examples:  # Examples are scarce: use the held-out ones too.
            model = fit(examples[: self.n_examples], scale=model.scale).keeping(count, self.solver)
        return model

    def _components(self, model: KernelPCA) -> Values:
        """How the pre-image changes from one end of each component to the other."""
        ends = 2 * np.diag(model.coordinates.std(axis=0))
        if not len(ends):
            return np.zeros((1, model.examples.shape[1]))
        high, low = (model.preimage(s * ends, self.solver, self.n_neighbours, 0) for s in (1, -1))
        return high - low


def _patchwise(
    restore: Callable[[Values], Values],
    shape: Shape,
    whitening: Whitening,
    tick: Tick,
    image: Floats,
) -> Floats:
    """Restore every other patch along Y and X, and average."""
    grid = PatchGrid(image.shape, shape)
    starts = (
        np.unique([*range(0, n, step), n - 1])
        for n, step in zip(grid.corners, (1, _STRIDE, _STRIDE), strict=True)
    )
    numbers = np.ravel_multi_index(np.ix_(*starts), grid.corners).ravel()
    weights, removed = np.zeros(len(grid), np.float32), np.zeros_like(image)
    most, finished = 1.5 * grid.size, itertools.count()

    def residuals(rows: slice) -> tuple[Floats, Values]:
        tick(next(finished) * _BATCH / len(numbers))
        patches = whitening.forward(grid.gather(image, grid.positions(numbers[rows])))[
            :, : grid.size
        ]
        rest = patches - restore(patches.astype(float))
        rest -= rest.mean(axis=1, keepdims=True)
        shares = most / np.maximum(most, np.sum(rest**2, axis=1))
        return whitening.backward(simd.padded(rest * shares[:, None])), shares

    parts = batches(len(numbers), _BATCH)
    for some in batches(len(parts), 64):
        for rows, (rest, shares) in zip(
            parts[some], thread_map(residuals, parts[some]), strict=True
        ):
            weights[numbers[rows]] = np.maximum(shares, 0.1)
            grid.scatter(rest, weights[numbers[rows]], grid.positions(numbers[rows]), removed)
    return image - removed / grid.coverage(weights)
