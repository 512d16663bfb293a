"""What a denoising method is. What it cites, says and shows is in `catalogue`."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from ..noise import UnitNoise
from ..utils.aliases import Floats, State, Tick
from .training import TrainingSet

#: The noise of each component.
Noise = Sequence[UnitNoise]
# Every class that has a name, offered to users or not, for a saved model to find.
_CLASSES: dict[str, type["Method"]] = {}


@dataclass(frozen=True)
class Geometry:
    """The (Z, Y, X) size of a frame, and its Z step as a multiple of its pixel size."""

    shape: tuple[int, ...]
    anisotropy: float = 1.0


#: For a method whose depths are settled already.
UNBOUNDED = Geometry((2**31,) * 3)


class Method(BaseModel, ABC):
    """Something that can be fitted to a channel. Its fields are its parameters.

    Forms, flags and the manual's tables are derived from them. Most methods are a `Denoiser`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    #: True for a `SeriesDenoiser`.
    series: ClassVar[bool] = False
    #: True if its `fit_series` chooses whether to use time.
    weighs_time: ClassVar[bool] = False
    #: True if `halo` is where a pixel's pull has faded, not ended, so that tiles differ slightly.
    iterated: ClassVar[bool] = False
    #: False if noise that was measured is fitted to as it is, whatever the strength.
    fits_at_strength: ClassVar[bool] = True
    #: Its parameters that serve only to reproduce a paper's recipe.
    as_published: ClassVar[tuple[str, ...]] = ()
    #: How long fitting takes, as a multiple of the usual, to share out the progress bar.
    learning_cost: ClassVar[float] = 1

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if "name" in vars(cls):
            _CLASSES[cls.name] = cls

    @abstractmethod
    def fit(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> "Fitted":
        """The denoiser for a channel, with what it learned."""

    def fit_series(
        self,
        runs: TrainingSet,
        geometry: Geometry,
        rival: "Rival | None",
        noise: Noise,
        rng: np.random.Generator,
        tick: Tick,
    ) -> "Fitted | None":
        """A `SeriesDenoiser` for runs of frames of this geometry, unless the `rival` is as good."""
        return None

    @abstractmethod
    def halo(self) -> tuple[int, ...]:
        """How far one pixel can change the result, along Z, Y and X."""

    def stack_tile(self) -> tuple[int, int]:
        """How deep and wide a tile of a stack may be, for the memory that it needs."""
        return 24, 192

    def resolve(self, geometry: Geometry) -> Self:
        """A copy whose automatic parameters are settled for an image of this geometry."""
        return self

    def parts(self) -> list["Method"]:
        """Itself, and all the methods that it runs."""
        return [self]

    def check_installed(self) -> None:
        """Raise `ValueError` if this machine lacks something that it needs."""

    @classmethod
    def takes_examples(cls) -> bool:
        """Whether, with some parameters, it learns from clean images."""
        return cls.check_training is not Method.check_training

    def example_halo(self) -> tuple[int, ...]:
        """That of the part which learns from clean images. They need only the axes it spans."""
        return self.halo()

    def check_training(self) -> None:
        """Raise `ValueError` unless, with these parameters, clean images would be used."""
        raise ValueError(f"training: {self.name} does not learn from clean images; leave it out")

    def impulse_filter(self, share: float | None) -> "ImpulseFilter | None":
        """What to run first on a channel with this share of impulses, or with none."""
        return None


class Denoiser(Method):
    """Sees float32 tiles with axes (component, Z, Y, X), whose noise has unit variance.

    There is one component, or up to three for colour, luminance first. A 2D image has a Z of 1.
    """

    @abstractmethod
    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        """Denoise a tile whose values are all finite, leaving it as it is."""

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        """Learn all that `apply` needs."""
        return {}

    def fit(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> "Fitted":
        return Fitted(self, self.learn(training, noise, rng, tick))

    def draft(self) -> Self:
        """A quicker stand-in that takes the same state, for a preview that is on the move."""
        return self

    def alignment(self) -> int:
        """Tiles start at multiples of this along Y and X, for a method that works on a grid."""
        return 1

    def check_state(self, state: State, n_components: int) -> None:
        """Raise `ValueError` unless a state from a file fits, as kernels check no bounds."""


class SeriesDenoiser(Denoiser):
    """Sees a whole segment of frames at once: its tiles have axes (component, T, Z, Y, X).

    A long series is cut into segments that overlap, and those are faded into each other.
    """

    series: ClassVar[bool] = True
    iterated: ClassVar[bool] = True

    @abstractmethod
    def segment(self) -> int:
        """About how many frames it wants."""

    def fit_series(
        self,
        runs: TrainingSet,
        geometry: Geometry,
        rival: "Rival | None",
        noise: Noise,
        rng: np.random.Generator,
        tick: Tick,
    ) -> "Fitted":
        return self.fit(runs, noise, rng, tick)

    def grid(self) -> tuple[int, ...]:
        """Tiles start and end at multiples of this along Z, Y and X."""
        return 1, 1, 1

    def cost(self) -> float:
        """Its time for a pixel, as a multiple of the series method's, to size a preview."""
        return 1


class ImpulseFilter(Denoiser):
    """Replaces single pixels and leaves the rest. It sees each colour's own values."""

    def impulse_filter(self, share: float | None) -> Self:
        return self


class Fitted(NamedTuple):
    method: Denoiser
    state: State


class Rival(NamedTuple):
    """How an image would be denoised if the `axis` along which its runs lie were no series.

    It is the `fallback` where there may be more noise than was modelled, unseen by the repeats.
    """

    axis: Literal["T", "Z"]
    fit: Callable[[Tick], Fitted]
    fallback: bool


class UnknownMethodError(LookupError):
    """A file names a method that this release lacks."""


def _from_saved(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    if saved["name"] not in _CLASSES:
        raise UnknownMethodError(saved["name"])
    method = _CLASSES[saved["name"]](**saved["parameters"])
    settled = (m.model_dump(exclude_none=True).keys() for m in (method, method.resolve(UNBOUNDED)))
    if operator.ne(*settled):
        raise ValueError("a parameter is missing")
    return method


_READ = BeforeValidator(_from_saved)
_WRITE = PlainSerializer(lambda method: {"name": method.name, "parameters": method.model_dump()})
#: Fields that hold a resolved method, which is saved as its name and all its parameters.
SavedMethod = Annotated[Method, _READ, _WRITE]
SavedDenoiser = Annotated[Denoiser, _READ, _WRITE]


def check_shape(state: State, name: str, *sizes: int | range) -> None:
    """Raise `ValueError` unless an array has these sizes, or sizes in these ranges."""
    shape = state[name].shape
    allowed = [size if isinstance(size, range) else [size] for size in sizes]
    if len(shape) != len(sizes) or not all(map(operator.contains, allowed, shape)):
        raise ValueError(f"{name} has the shape {shape}")


def up_to(*sizes: int) -> list[range]:
    return [range(1, size + 1) for size in sizes]


def prefixed(prefix: int | str, state: State) -> State:
    """A state with a prefix before each name, so that it can be merged with others."""
    return {f"{prefix}.{name}": array for name, array in state.items()}


def under_prefix(state: State, prefix: int | str) -> State:
    """What `prefixed` put into `state`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in state.items() if name.startswith(start)}
