"""K-SVD denoising."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..noise import UnitNoise
from ..utils.aliases import Floats, Tick
from .base import Geometry
from .core import simd
from .core.dictionaries import dct_dictionary, global_dictionary
from .core.learning import learn_dictionary
from .core.linalg import energies
from .core.omp import Coder, Codes
from .core.patches import PatchGrid, Shape, sample_patches
from .core.whitening import Whitening
from .patchwise import PATCH_VOXELS, Encoder, Filter, PatchMethod, ScaleTrainingSet

_SAMPLED_VALUES = 100_000 * PATCH_VOXELS
# Learning stops coding sooner than denoising does, so that atoms take up less noise.
_LEARNING_TOLERANCE = 1.23
_LEARNING_SPARSITY = 12
_CLEAN_SPARSITY = 6
_ROUNDING = 1e-4
# The most energy that a patch may lose, as a multiple of the bound.
_MOST_REMOVED = 2


class KSVD(PatchMethod):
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
    as_published: ClassVar[tuple[str, ...]] = ("dictionary", "tolerance", "significance")

    dictionary: Literal["adaptive", "global", "dct"] = Field(
        "adaptive",
        title="Dictionary",
        description="Where the patterns come from. adaptive: learned from this image, usually "
        "best. global: learned beforehand from clean photographs. dct: fixed cosine waves.",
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

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        check_sparsity(self.sparsity, self.n_atoms)
        return self

    def resolve(self, geometry: Geometry) -> Self:
        resolved = super().resolve(geometry)
        sparsity = self.sparsity or min(math.prod(resolved.patch_shape) // 2, 32, self.n_atoms)
        return resolved.model_copy(update={"sparsity": sparsity})

    @property
    def lasso_rounds(self) -> int:
        """How many of the first rounds of learning code by ALM instead of OMP."""
        return 0

    def check_training(self) -> None:
        if self.dictionary == "dct":
            raise ValueError('training: dictionary="dct" is fixed; leave out one or the other')

    def learn_atoms(self, examples: ScaleTrainingSet, tick: Tick) -> Floats:
        assert self.sparsity
        shape, rng, clean, watch = (
            examples.patch_shape,
            examples.rng,
            examples.clean,
            examples.watch,
        )
        size = math.prod(shape)
        whitening = Whitening(examples.noise, shape)
        count = _SAMPLED_VALUES // max(size, PATCH_VOXELS)
        patches = whitening.forward(sample_patches(examples.blocks, shape, count, rng))
        energy = energies(patches)
        if clean:
            # A fixed number of atoms, unlike an error bound, does not depend on their units.
            bound = _ROUNDING * float(energy.sum()) / max(1, len(patches))
            sparsity = min(_CLEAN_SPARSITY, self.sparsity)
        else:
            bound = size * max(self.tolerance, _LEARNING_TOLERANCE) ** 2
            sparsity = min(_LEARNING_SPARSITY, self.sparsity)
        start = global_dictionary if self.dictionary == "global" else dct_dictionary
        atoms, usage = learn_dictionary(
            patches[rng.permutation(np.flatnonzero(energy > bound))],
            whitening.forward_atoms(start(shape, self.n_atoms)),
            bound=bound,
            sparsity=sparsity,
            n_iter=self.n_iter if clean or self.dictionary == "adaptive" else 0,
            lasso_rounds=self.lasso_rounds,
            tick=tick,
            watch=watch and (lambda atoms: watch(examples, whitening.backward_atoms(atoms))),
        )
        return whitening.backward_atoms(atoms[np.argsort(-usage, kind="stable")])

    def denoiser(self, atoms: Floats, noise: UnitNoise, patch_shape: Shape) -> Filter:
        whitening = Whitening(noise, patch_shape)
        return partial(self._denoise, Coder(whitening.forward_atoms(atoms)), whitening, patch_shape)

    def weights(self, atoms: Floats, noise: UnitNoise, patch_shape: Shape) -> Encoder:
        assert self.sparsity
        sparsity, whitening = self.sparsity, Whitening(noise, patch_shape)
        coder = Coder(whitening.forward_atoms(atoms))
        lengths = np.sqrt(energies(whitening.forward(simd.padded(atoms))))

        def weigh(patches: Floats) -> Floats:
            codes = Codes.empty(len(patches), sparsity)
            bound = atoms.shape[1] * self.tolerance**2
            coder.encode(whitening.forward(patches), bound, codes, self.significance**2)
            rows, places = np.nonzero(np.arange(sparsity) < codes.counts[:, None])
            used = codes.atoms[rows, places]
            weights = np.zeros((len(patches), len(atoms)), np.float32)
            weights[rows, used] = codes.weights[rows, places] / lengths[used]
            return weights

        return weigh

    def _denoise(
        self,
        coder: Coder,
        whitening: Whitening,
        shape: Shape,
        tick: Callable[[], None],
        image: Floats,
    ) -> Floats:
        assert self.sparsity
        grid = PatchGrid(image.shape, shape)
        bound = grid.size * self.tolerance**2
        most = np.float32(_MOST_REMOVED * bound)
        removed = np.zeros_like(image)
        weights: list[Floats] = []
        for positions in grid.batches():
            tick()
            patches = whitening.forward(grid.gather(image, positions))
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
        return image - removed / grid.coverage(np.concatenate(weights))


def check_sparsity(sparsity: int | None, n_atoms: int) -> None:
    if (sparsity or 0) > n_atoms:
        raise ValueError(
            f"sparsity ({sparsity}) cannot be above n_atoms ({n_atoms}); "
            "lower sparsity or raise n_atoms"
        )


def with_default(name: str, default: Any) -> Any:
    """One of K-SVD's fields, with another default."""
    field = KSVD.model_fields[name]
    bounds = {key: value for bound in field.metadata for key, value in asdict(bound).items()}
    return Field(default, title=field.title, description=field.description, **bounds)
