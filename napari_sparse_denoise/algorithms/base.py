"""What a denoising method is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from ..noise import UnitNoise
from .core.linalg import Floats

#: What a method has learned: plain arrays by name.
State = dict[str, NDArray[Any]]
#: The noise of each component.
Noise = Sequence[UnitNoise]
#: Takes the share of the work that is done, and raises to cancel it.
Tick = Callable[[float], None]


@dataclass(frozen=True)
class Geometry:
    """The (Z, Y, X) size of an image, and its Z step as a multiple of its pixel size."""

    shape: tuple[int, int, int]
    anisotropy: float = 1.0


@dataclass(frozen=True)
class Samples:
    """Blocks to learn from, with axes (component, Z, Y, X). NaN marks pixels to leave out."""

    noisy: list[Floats]
    clean: list[Floats] | None = None

    def crops(self, pixels: int, rng: np.random.Generator) -> list[Floats]:
        """Random pieces of the noisy blocks that hold measurements, about `pixels` in all."""
        pieces = [
            piece
            for block in self.noisy
            for slab in np.array_split(block, -(-block.shape[1] // 8), axis=1)
            for strip in np.array_split(slab, -(-block.shape[2] // 64), axis=2)
            for piece in np.array_split(strip, -(-block.shape[3] // 64), axis=3)
        ]
        pieces = [pieces[i] for i in rng.permutation(len(pieces))]
        pieces.sort(key=lambda piece: np.isnan(piece).mean() > 0.5)
        return pieces[: np.searchsorted(np.cumsum([p[0].size for p in pieces]), pixels) + 1]


class Method(BaseModel, ABC):
    """A denoising method. Its fields are its parameters, from which forms and docs are derived.

    A method sees float32 arrays with axes (component, Z, Y, X). There is one component, or up
    to three for colour, luminance first. A 2D image has a Z of 1.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    title: ClassVar[str]
    #: True to see the image's own values, not ones rescaled to noise of unit variance.
    raw_values: ClassVar[bool] = False

    def resolve(self, geometry: Geometry) -> Self:
        """A copy whose automatic parameters are settled for an image of this geometry."""
        return self

    def check_training(self) -> None:
        """Raise `ValueError` unless, with these parameters, clean images would be used."""
        raise ValueError(f"training: {self.title} does not learn from clean images; leave it out")

    @abstractmethod
    def learn(self, samples: Samples, noise: Noise, rng: np.random.Generator, tick: Tick) -> State:
        """Learn all that `apply` needs."""

    @abstractmethod
    def halo(self) -> tuple[int, int, int]:
        """How far along Z, Y and X one pixel can change the result at another."""

    def alignment(self) -> int:
        """Tiles start at multiples of this along Y and X, for a method that works on a grid."""
        return 1

    @abstractmethod
    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        """Denoise a tile whose values are all finite, leaving it as it is."""

    def atoms(self, state: State) -> Floats | None:
        """What to show of `state`, with axes (component, atom, Z, Y, X), most used first."""
        return None


def part_of(tick: Tick, index: int, count: int) -> Tick:
    """A tick for one of `count` equal steps of the work."""
    return lambda fraction: tick((index + fraction) / count)


def shared_by(tick: Tick, count: int) -> list[Tick]:
    """Ticks for `count` equal parts of the work that run at the same time."""
    done = [0.0] * count

    def report(index: int, fraction: float) -> None:
        done[index] = fraction
        tick(sum(done) / count)

    return [partial(report, index) for index in range(count)]


def named(prefix: int, state: State) -> State:
    """A state with a number before each name, so that it can be merged with others."""
    return {f"{prefix}.{name}": array for name, array in state.items()}


def part_named(state: State, prefix: int) -> State:
    """What `named` put into `state` under this number."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in state.items() if name.startswith(start)}
