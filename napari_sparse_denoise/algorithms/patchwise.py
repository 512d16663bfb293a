"""What the methods that learn and denoise patch by patch, at several scales, have in common."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from ..noise import UnitNoise
from ..utils.aliases import Floats, State, Tick
from ..utils.threads import thread_map
from ..utils.ticks import part_of, shared_by
from .base import Denoiser, Geometry, Noise, check_shape, up_to
from .core import scales
from .core.patches import Shape, in_bands
from .training import TrainingSet

PATCH_VOXELS = 64
_MOST_ATOMS = 2048

#: Denoises a (Z, Y, X) image, calling the function that it is given between batches.
Filter = Callable[[Callable[[], None], Floats], Floats]
#: Gives, for patches as `PatchGrid.gather` makes them, the weight of each atom in each.
Encoder = Callable[[Floats], Floats]
#: Is shown a scale's atoms before each round of learning.
Watch = Callable[["ScaleTrainingSet", Floats], None]


@dataclass(frozen=True)
class ScaleTrainingSet:
    """What to learn from at one scale of one component: blocks in which `noise` has variance 1."""

    blocks: list[Floats]
    clean: bool
    noise: UnitNoise
    patch_shape: Shape
    rng: np.random.Generator
    watch: Watch | None = None


class PatchGeometry(Denoiser):
    """A method with patches, whose shape follows the image's voxels."""

    patch_voxels: ClassVar[int] = PATCH_VOXELS
    most_patch_voxels: ClassVar[int] = 1024

    patch_size: int | None = Field(
        None,
        ge=2,
        le=16,
        title="Patch size",
        description="Width and height of a patch, in pixels. Larger suits smooth, very noisy "
        "images. Automatic: 6 to 8 for planes, less for volumes.",
    )
    patch_depth: int | None = Field(
        None,
        ge=1,
        le=16,
        title="Patch depth",
        description="How many slices of a Z stack a patch spans; 1 denoises slice by slice. "
        "Automatic: about as deep as it is wide, going by the voxel size.",
    )

    @model_validator(mode="after")
    def _check_patch(self) -> Self:
        if (self.patch_depth or 1) * (self.patch_size or 1) ** 2 > self.most_patch_voxels:
            raise ValueError(
                f"patch_size² × patch_depth can be at most {self.most_patch_voxels}; lower either"
            )
        return self

    @property
    def patch_shape(self) -> tuple[int, int, int]:
        assert self.patch_depth, "resolve() comes first"
        assert self.patch_size
        return self.patch_depth, self.patch_size, self.patch_size

    def resolve(self, geometry: Geometry) -> Self:
        ratio = max(geometry.anisotropy, 1)
        if self.patch_size is None:
            # A cube in space. Two slices still help when they lie several pixels apart.
            cube = round((self.patch_voxels / ratio**2) ** (1 / 3))
            depth = max(cube, 2 if ratio <= 8 else 1)
        else:
            depth = max(1, round(self.patch_size / ratio))
            depth = min(depth, self.most_patch_voxels // self.patch_size**2)
        depth = min(self.patch_depth or depth, geometry.shape[0])
        size = self.patch_size or round(math.sqrt(self.patch_voxels / depth))
        return self.model_copy(update={"patch_size": size, "patch_depth": depth})


class PatchMethod(PatchGeometry):
    """Learns a set of atoms for each component and scale, and merges the scales' results."""

    coarse_share: ClassVar[float] = 0.8

    n_scales: int = Field(
        2,
        ge=1,
        le=4,
        title="Scales",
        description="How many sizes of the image are denoised, each half the one before. More "
        "removes broad blotches from very noisy images. The paper uses 1.",
    )

    @abstractmethod
    def learn_atoms(self, examples: ScaleTrainingSet, tick: Tick) -> Floats:
        """Unit-norm atoms as rows, most used first."""

    @abstractmethod
    def denoiser(self, atoms: Floats, noise: UnitNoise, patch_shape: Shape) -> Filter:
        """The denoiser for one scale."""

    @abstractmethod
    def weights(self, atoms: Floats, noise: UnitNoise, patch_shape: Shape) -> Encoder:
        """The weights with which that denoiser, in its first pass, rebuilds patches."""

    @property
    def n_passes(self) -> int:
        """How many times over that denoiser goes through the patches, each widening its reach."""
        return 1

    def halo(self) -> tuple[int, ...]:
        depth, size, _ = (self.n_passes * (extent - 1) for extent in self.patch_shape)
        reach = scales.reach(size, self.n_scales)
        return depth, reach, reach

    def alignment(self) -> int:
        return int(2 ** (self.n_scales - 1))

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        extent = np.max([block.shape[1:] for block in training.noisy], axis=0)
        shape = tuple(int(n) for n in np.minimum(self.patch_shape, extent))
        if training.clean and not any(
            all(np.greater_equal(b.shape[1:], shape)) for b in training.clean
        ):
            raise ValueError(f"training: no image holds a patch of {shape} (Z, Y, X)")
        # A scale must be wide enough for a patch.
        n_scales = min(self.n_scales, 1 + int(np.log2(np.min(extent[1:] / shape[1:]))))
        by_scale: list[ScaleTrainingSet] = []
        for component, finest in enumerate(noise):
            blocks = [block[component] for block in training.clean or training.noisy]
            for scale, (unit_noise, level) in enumerate(noise_by_scale(finest, n_scales)):
                blocks = [scales.halve(block) for block in blocks] if scale else blocks
                scaled = [block / level for block in blocks]
                watch = None if by_scale else training.watch
                by_scale.append(
                    ScaleTrainingSet(
                        scaled, bool(training.clean), unit_noise, shape, rng.spawn(1)[0], watch
                    )
                )
        work = list(zip(by_scale, shared_by(tick, len(by_scale)), strict=True))
        atoms = thread_map(lambda pair: self.learn_atoms(*pair), work)
        return {"dictionary": np.reshape(atoms, (len(noise), n_scales, -1, *shape))}

    def check_state(self, state: State, n_components: int) -> None:
        sizes = up_to(self.n_scales, _MOST_ATOMS, *self.patch_shape)
        check_shape(state, "dictionary", n_components, *sizes)

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        _, n_scales, n_atoms, *shape = state["dictionary"].shape
        results = []
        for component, (image, finest) in enumerate(zip(tile, noise, strict=True)):
            denoised = []
            for scale, (unit_noise, level) in enumerate(noise_by_scale(finest, n_scales)):
                image = scales.halve(image) if scale else image
                atoms = state["dictionary"][component, scale].reshape(n_atoms, -1)
                step = part_of(tick, component * n_scales + scale, len(tile) * n_scales)
                denoiser = self.denoiser(atoms, unit_noise, tuple(shape))
                run = partial(run_padded, partial(denoiser, partial(step, 0)), shape)
                reach = self.n_passes * (shape[1] - 1)
                denoised.append(level * in_bands(run, image / level, reach, step))
            results.append(scales.merge(denoised, self.coarse_share))
        return np.stack(results)


def noise_by_scale(noise: UnitNoise, count: int) -> Iterator[tuple[UnitNoise, float]]:
    """For each scale, finest first: the shape of its noise, and its level."""
    level = 1.0
    for _ in range(count):
        yield noise, level
        noise, factor = noise.halved(scales.WEIGHTS)
        level *= factor


def run_padded(
    denoise: Callable[[Floats], Floats], patch_shape: Sequence[int], image: Floats
) -> Floats:
    """Denoise an image that may be smaller than a patch, as under a model from a larger one."""
    missing = [(0, max(0, p - n)) for n, p in zip(image.shape, patch_shape, strict=True)]
    return denoise(np.pad(image, missing, mode="symmetric"))[tuple(map(slice, image.shape))]
