"""K-SVD denoising."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..noise import UnitNoise
from .base import Geometry, Method, Samples, State, Tick, part_of
from .core.dictionaries import dct_dictionary, global_dictionary
from .core.learning import learn_dictionary
from .core.linalg import Floats, energies
from .core.omp import Coder, Codes
from .core.patches import PatchGrid, Shape, sample_patches

_PATCH_VOXELS = 64
_MAX_PATCH_VOXELS = 1024
_SAMPLED_VALUES = 160_000 * _PATCH_VOXELS
# Learning stops coding this much sooner than denoising does, so that atoms take up less noise.
_LEARNING_MARGIN = 1.07
_CLEAN_SPARSITY = 6
_ROUNDING = 1e-4
# The noisy image counts as one more estimate of each pixel, for every 64 from patches.
_FIDELITY = 1 / 64


class KSVD(Method):
    """Sparse coding of all overlapping patches over a fixed or learned dictionary.

    With y the noisy image and Rᵢ the i-th patch of n pixels, K-SVD [1]_ minimises ::

        λ‖x − y‖² + Σᵢ μᵢ‖aᵢ‖₀ + Σᵢ ‖Daᵢ − Rᵢx‖²

    Each patch, less its mean, is coded by OMP until its squared residual is at most
    n·(tolerance·σ)², and the image is the weighted average of y and the patch estimates.

    Notes
    -----
    We depart from the paper in these ways.

    - λ is n/64, where the paper's 30/σ depends on the image's units.
    - Each round of learning takes fresh patches, and codes them to a looser bound.
    - A patch that `sparsity` atoms cannot bring within the bound keeps most of its residual,
      so that no patch ever loses more than noise could explain.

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
        15,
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
        1.12,
        ge=0.5,
        le=2,
        title="Tolerance",
        description="A patch takes atoms until what is left is at most this many times the "
        "noise. The paper uses 1.15. To smooth more or less, change the strength instead.",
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
        depth, height, width = self._patch_shape
        return depth - 1, height - 1, width - 1

    def learn(
        self, samples: Samples, noise: UnitNoise, rng: np.random.Generator, tick: Tick
    ) -> State:
        components, *extent = np.max([block.shape for block in samples.noisy], axis=0)
        shape = tuple(int(n) for n in np.minimum(self._patch_shape, extent))
        dictionaries = [
            self._learn_component(samples, c, shape, rng, part_of(tick, c, components))
            for c in range(components)
        ]
        return {"dictionary": np.reshape(dictionaries, (components, self.n_atoms, *shape))}

    def apply(self, tile: Floats, state: State, noise: UnitNoise, tick: Tick) -> Floats:
        return np.stack(
            [
                self._apply_component(image, atoms, part_of(tick, c, len(tile)))
                for c, (image, atoms) in enumerate(zip(tile, state["dictionary"], strict=True))
            ]
        )

    def atoms(self, state: State) -> Floats:
        return state["dictionary"]

    @property
    def _patch_shape(self) -> tuple[int, int, int]:
        assert self.patch_depth, "resolve() comes first"
        assert self.patch_size
        return self.patch_depth, self.patch_size, self.patch_size

    def _learn_component(
        self, samples: Samples, component: int, shape: Shape, rng: np.random.Generator, tick: Tick
    ) -> Floats:
        assert self.sparsity
        size = math.prod(shape)
        blocks = [block[component] for block in samples.clean or samples.noisy]
        patches = sample_patches(blocks, shape, _SAMPLED_VALUES // max(size, _PATCH_VOXELS), rng)
        if samples.clean:
            # A fixed number of atoms, unlike an error bound, does not depend on their units.
            bound = _ROUNDING * float(energies(patches).sum()) / max(1, len(patches))
            sparsity = min(_CLEAN_SPARSITY, self.sparsity)
        else:
            bound, sparsity = size * (self.tolerance * _LEARNING_MARGIN) ** 2, self.sparsity
        informative = np.flatnonzero(energies(patches) > bound)
        if samples.clean and not len(informative):
            raise ValueError(f"training: no image holds a varied patch of {shape} (Z, Y, X)")
        start = global_dictionary if self.dictionary == "global" else dct_dictionary
        atoms, usage = learn_dictionary(
            patches[rng.permutation(informative)],
            start(shape, self.n_atoms),
            bound=bound,
            sparsity=sparsity,
            n_iter=self.n_iter if samples.clean or self.dictionary == "adaptive" else 0,
            tick=tick,
        )
        return atoms[np.argsort(-usage, kind="stable")]

    def _apply_component(self, image: Floats, atoms: Floats, tick: Tick) -> Floats:
        assert self.sparsity
        shape = atoms.shape[1:]
        # Only a model from a larger image meets a tile smaller than its patches.
        missing = [(0, max(0, p - n)) for n, p in zip(image.shape, shape, strict=True)]
        padded = np.pad(image, missing, mode="symmetric")
        grid = PatchGrid(padded.shape, shape)
        coder = Coder(atoms.reshape(len(atoms), -1))
        bound = np.float32(grid.size * self.tolerance**2)
        removed = np.zeros_like(padded)
        for positions, done in grid.batches():
            patches = grid.gather(padded, positions)
            codes = Codes.empty(len(patches), self.sparsity)
            coder.encode(patches, float(bound), codes)
            coder.subtract(patches, codes)
            shares = np.divide(bound, np.maximum(bound, energies(patches)))
            grid.scatter(patches, shares, positions, removed)
            tick(done)
        padded -= removed / (grid.coverage() + np.float32(_FIDELITY * grid.size))
        return padded[tuple(map(slice, image.shape))]
