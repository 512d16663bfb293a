"""K-SVD denoising."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..noise import UnitNoise
from .base import Geometry, Method, Noise, Samples, State, Tick, part_of, shared_by
from .core import scales
from .core.dictionaries import dct_dictionary, global_dictionary
from .core.learning import learn_dictionary
from .core.linalg import Floats, energies
from .core.omp import Coder, Codes
from .core.patches import PatchGrid, Shape, in_bands, sample_patches
from .core.threads import thread_map
from .core.whitening import Whitening

_PATCH_VOXELS = 64
_MAX_PATCH_VOXELS = 1024
_SAMPLED_VALUES = 100_000 * _PATCH_VOXELS
# Learning stops coding this much sooner than denoising does, so that atoms take up less noise.
_LEARNING_MARGIN = 1.18
_LEARNING_SPARSITY = 12
_CLEAN_SPARSITY = 6
_ROUNDING = 1e-4
# The most energy that a patch may lose, as a multiple of the bound.
_MOST_REMOVED = 2


class KSVD(Method):
    """Sparse coding of all overlapping patches over a fixed or learned dictionary.

    With y the noisy image and Rᵢ the i-th patch of n pixels, K-SVD [1]_ minimises ::

        λ‖x − y‖² + Σᵢ μᵢ‖aᵢ‖₀ + Σᵢ ‖Daᵢ − Rᵢx‖²

    Each patch, less its mean, is coded by OMP until its squared residual is at most
    n·(tolerance·σ)², and the image is a weighted average of the patch estimates.

    Notes
    -----
    We depart from the paper in these ways.

    - An atom must stand out of the noise (`significance`). The bound alone lets every patch of
      unusually strong noise take atoms, and real detectors make many of those.
    - The image is also denoised at half size, with a dictionary of its own (`n_scales`).
    - Patches are whitened first where noise is correlated.
    - Patches with fewer atoms carry less noise and weigh more. λ is zero.
    - Each round of learning takes fresh patches, and codes them to a looser bound.
    - A patch that its atoms cannot bring near the bound keeps most of its residual, so that
      no patch ever loses more than noise could explain.

    References
    ----------
    .. [1] M. Elad and M. Aharon, "Image denoising via sparse and redundant representations
           over learned dictionaries", IEEE Trans. Image Process. 15(12), 2006.
           :DOI:`10.1109/TIP.2006.881969`
    """

    name: ClassVar[str] = "ksvd"
    title: ClassVar[str] = "K-SVD"

    dictionary: Literal["adaptive", "global", "dct"] = Field(
        "adaptive",
        title="Dictionary",
        description="Where the patterns come from. adaptive: learned from this image, usually "
        "best. global: learned beforehand from clean photographs. dct: fixed cosine waves.",
    )
    patch_size: int | None = Field(
        None,
        ge=2,
        le=16,
        title="Patch size",
        description="Width and height of a patch, in pixels. Larger suits smooth, very noisy "
        "images. Automatic: 8 for planes, less for volumes.",
    )
    patch_depth: int | None = Field(
        None,
        ge=1,
        le=16,
        title="Patch depth",
        description="How many slices of a Z stack a patch spans; 1 denoises slice by slice. "
        "Automatic: about as deep as it is wide, going by the voxel size.",
    )
    n_atoms: int = Field(
        256,
        ge=8,
        le=2048,
        title="Atoms",
        description="How many patterns the dictionary holds. More can follow richer textures, "
        "and take longer.",
    )
    n_iter: int = Field(
        10,
        ge=0,
        le=1000,
        title="Learning rounds",
        description="How many times the dictionary is refined.",
    )
    sparsity: int | None = Field(
        None,
        ge=1,
        le=256,
        title="Sparsity",
        description="The most atoms that one patch may use; most patches need far fewer. "
        "Automatic: half the pixels of a patch, up to 32.",
    )
    tolerance: float = Field(
        1.06,
        ge=0.5,
        le=2,
        title="Tolerance",
        description="A patch takes atoms until what is left is at most this many times the "
        "noise. The paper uses 1.15. To smooth more or less, change the strength instead.",
    )

    significance: float = Field(
        3.6,
        ge=0,
        le=10,
        title="Significance",
        description="How many times the noise an atom must reach to be used. Lower keeps fainter "
        "detail, and more specks of noise. The paper uses 0.",
    )
    n_scales: int = Field(
        2,
        ge=1,
        le=4,
        title="Scales",
        description="How many sizes of the image are denoised, each half the one before. More "
        "removes broad blotches from very noisy images. The paper uses 1.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.sparsity or 0) > self.n_atoms:
            raise ValueError(
                f"sparsity ({self.sparsity}) cannot be above n_atoms ({self.n_atoms}); "
                "lower sparsity or raise n_atoms"
            )
        if (self.patch_depth or 1) * (self.patch_size or 1) ** 2 > _MAX_PATCH_VOXELS:
            raise ValueError(
                f"patch_size² × patch_depth can be at most {_MAX_PATCH_VOXELS}; lower either"
            )
        return self

    def resolve(self, geometry: Geometry) -> Self:
        ratio = max(geometry.anisotropy, 1)
        if self.patch_size is None:
            # A cube in space. Two slices still help when they lie several pixels apart.
            cube = round((_PATCH_VOXELS / ratio**2) ** (1 / 3))
            depth = max(cube, 2 if ratio <= 8 else 1)
        else:
            depth = max(1, round(self.patch_size / ratio))
            depth = min(depth, _MAX_PATCH_VOXELS // self.patch_size**2)
        depth = min(self.patch_depth or depth, geometry.shape[0])
        size = self.patch_size or round(math.sqrt(_PATCH_VOXELS / depth))
        sparsity = self.sparsity or min(depth * size**2 // 2, 32, self.n_atoms)
        return self.model_copy(
            update={"patch_size": size, "patch_depth": depth, "sparsity": sparsity}
        )

    def check_training(self) -> None:
        if self.dictionary == "dct":
            raise ValueError('training: dictionary="dct" is fixed; leave out one or the other')

    def halo(self) -> tuple[int, int, int]:
        depth, size, _ = self._patch_shape
        reach = scales.reach(size - 1, self.n_scales)
        return depth - 1, reach, reach

    def alignment(self) -> int:
        return int(2 ** (self.n_scales - 1))

    def learn(self, samples: Samples, noise: Noise, rng: np.random.Generator, tick: Tick) -> State:
        extent = np.max([block.shape[1:] for block in samples.noisy], axis=0)
        shape = tuple(int(n) for n in np.minimum(self._patch_shape, extent))
        # A scale must be wide enough for a patch.
        n_scales = min(self.n_scales, 1 + int(np.log2(np.min(extent[1:] / shape[1:]))))
        if samples.clean and not any(
            np.all(np.greater_equal(b.shape[1:], shape)) for b in samples.clean
        ):
            raise ValueError(f"training: no image holds a patch of {shape} (Z, Y, X)")
        learn = partial(self._learn_scale, shape, bool(samples.clean))
        jobs = []
        for component, unit_noise in enumerate(noise):
            blocks = [block[component] for block in samples.clean or samples.noisy]
            for whitening, level in _scales(unit_noise, shape, n_scales):
                scaled = [block / level for block in blocks]
                jobs.append(partial(learn, scaled, whitening, rng.spawn(1)[0]))
                blocks = [scales.halve(block) for block in blocks]

        ticks = shared_by(tick, len(jobs))
        dictionaries = thread_map(lambda i: jobs[i](ticks[i]), range(len(jobs)))
        return {"dictionary": np.reshape(dictionaries, (len(noise), n_scales, -1, *shape))}

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        _, n_scales, _, *shape = state["dictionary"].shape
        results = []
        for component, (image, unit_noise) in enumerate(zip(tile, noise, strict=True)):
            denoised = []
            for scale, (whitening, level) in enumerate(_scales(unit_noise, shape, n_scales)):
                image = scales.halve(image) if scale else image
                atoms = state["dictionary"][component, scale].reshape(self.n_atoms, -1)
                step = part_of(tick, component * n_scales + scale, len(tile) * n_scales)
                coder = Coder(whitening.forward_atoms(atoms))
                code = partial(self._denoise, coder, whitening, tuple(shape), partial(step, 0))
                denoised.append(level * in_bands(code, image / level, shape[1] - 1, step))
            results.append(scales.merge(denoised))
        return np.stack(results)

    def atoms(self, state: State) -> Floats:
        return state["dictionary"][:, 0]

    @property
    def _patch_shape(self) -> tuple[int, int, int]:
        assert self.patch_depth, "resolve() comes first"
        assert self.patch_size
        return self.patch_depth, self.patch_size, self.patch_size

    def _learn_scale(
        self,
        shape: Shape,
        clean: bool,
        blocks: list[Floats],
        whitening: Whitening,
        rng: np.random.Generator,
        tick: Tick,
    ) -> Floats:
        assert self.sparsity
        size = math.prod(shape)
        count = _SAMPLED_VALUES // max(size, _PATCH_VOXELS)
        patches = whitening.forward(sample_patches(blocks, shape, count, rng))
        energy = energies(patches)
        if clean:
            # A fixed number of atoms, unlike an error bound, does not depend on their units.
            bound = _ROUNDING * float(energy.sum()) / max(1, len(patches))
            sparsity = min(_CLEAN_SPARSITY, self.sparsity)
        else:
            bound = size * (self.tolerance * _LEARNING_MARGIN) ** 2
            sparsity = min(_LEARNING_SPARSITY, self.sparsity)
        start = global_dictionary if self.dictionary == "global" else dct_dictionary
        atoms, usage = learn_dictionary(
            patches[rng.permutation(np.flatnonzero(energy > bound))],
            whitening.forward_atoms(start(shape, self.n_atoms)),
            bound=bound,
            sparsity=sparsity,
            n_iter=self.n_iter if clean or self.dictionary == "adaptive" else 0,
            tick=tick,
        )
        return whitening.backward_atoms(atoms[np.argsort(-usage, kind="stable")])

    def _denoise(
        self,
        coder: Coder,
        whitening: Whitening,
        shape: Shape,
        tick: Callable[[], None],
        image: Floats,
    ) -> Floats:
        assert self.sparsity
        # Only a model from a larger image meets a tile smaller than its patches.
        missing = [(0, max(0, p - n)) for n, p in zip(image.shape, shape, strict=True)]
        padded = np.pad(image, missing, mode="symmetric")
        grid = PatchGrid(padded.shape, shape)
        bound = grid.size * self.tolerance**2
        most = np.float32(_MOST_REMOVED * bound)
        removed = np.zeros_like(padded)
        weights: list[Floats] = []
        for positions in grid.batches():
            tick()
            patches = whitening.forward(grid.gather(padded, positions))
            codes = Codes.empty(len(patches), self.sparsity)
            coder.encode(patches, bound, codes, self.significance**2)
            coder.subtract(patches, codes)
            weights.append(np.reciprocal(1 + codes.counts, dtype=np.float32))
            shares = np.divide(most, np.maximum(most, energies(patches)))
            grid.scatter(
                whitening.backward(patches),
                shares.astype(np.float32) * weights[-1],
                positions,
                removed,
            )
        padded -= removed / grid.coverage(np.concatenate(weights))
        return padded[tuple(map(slice, image.shape))]


def _scales(
    noise: UnitNoise, shape: Sequence[int], count: int
) -> Iterator[tuple[Whitening, float]]:
    """For each scale, finest first: how to whiten its patches, and its noise level."""
    level = 1.0
    for _ in range(count):
        yield Whitening(noise, shape), level
        noise, factor = noise.halved(scales.WEIGHTS)
        level *= factor
