"""What Auto fits along a series: the series method, and a blend of others where things move."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..utils.aliases import Floats, State, Tick, Window
from ..utils.threads import batches, thread_map
from ..utils.ticks import in_turn, part_of, shared_by
from .base import Denoiser, Method, Noise, SavedDenoiser, SeriesDenoiser, under_prefix
from .core import events, spots
from .core.local_wiener import local_wiener
from .core.spot_limits import plain_filters
from .series import Decomposition, Series

# The frames that block matching is given at once.
_SLAB = 40
# Beyond this, a pixel bears on block matching by less than a twentieth of the noise.
_REACH = 16
# The most components that are denoised as images, and the least variance of one.
_COMPONENTS, _WEAKEST = 6, 0.1


class TimeTerm(BaseModel):
    """A way to denoise a segment, with its share of a blend.

    Attributes
    ----------
    way
        ``series``: the series method's result. ``local``: that as the pilot of `local_wiener`.
        ``components``: that with `method` on the images of its strongest time courses.
        ``frames``: `method` on each frame. ``across``: `method` with time in place of depth.
        ``moving``: the same, with the still background taken out.
    strength
        Multiplies the noise level that `method` assumes.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    way: Literal["series", "local", "components", "frames", "across", "moving"]
    method: SavedDenoiser | None = None
    strength: float = Field(1, gt=0)
    weight: float = Field(1, gt=0, le=1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.method is None) != (self.way in ("series", "local")):
            raise ValueError("a term's method does not fit its way")
        if self.method and self.method.series:
            raise ValueError("a term's method must take stacks")
        return self

    @property
    def takes_whole_runs(self) -> bool:
        """Otherwise it looks only at the nearest frames."""
        return self.way in ("series", "local", "components")

    def run(
        self, tile: Floats, parts: Decomposition, state: State, noise: Noise, tick: Tick
    ) -> Floats:
        """Its result for a tile, of which `parts` are the series method's."""
        if self.way == "local":
            size = (3, 3, 3) if tile.shape[2] > 2 else (1, 5, 5)
            pairs = zip(tile, parts.estimate, strict=True)
            return np.stack([local_wiener(*pair, size, lambda: tick(0)) for pair in pairs])
        if (method := self.method) is None:
            return parts.estimate
        own = under_prefix(state, self.name)
        if self.way == "components":
            return _by_components(method, tile, parts.estimate, own, noise, tick)
        result = np.empty_like(tile)
        reach = 0 if self.way == "frames" else method.halo()[0]
        slabs = batches(tile.shape[1], 1 if self.way == "frames" else _SLAB)
        slices = [slice(None)] if self.way == "frames" else batches(tile.shape[2], 1)
        pieces = [(frames, z) for frames in slabs for z in slices]
        steps = shared_by(tick, len(pieces))

        def one(number: int) -> None:
            frames, z = pieces[number]
            start = max(0, frames.start - reach)
            values = tile[:, start : frames.stop + reach, z]
            if self.way == "moving":
                values = values - parts.mean[:, None, z]
            # One of T and Z has a single entry.
            stack = np.ascontiguousarray(values / self.strength).reshape(
                len(tile), -1, *tile.shape[3:]
            )
            stack = method.apply(stack, own, _along(noise, self.way), steps[number])
            values = self.strength * stack.reshape(values.shape)
            if self.way == "moving":
                values += parts.still[:, None, z]
            result[:, frames, z] = values[:, frames.start - start : frames.stop - start]

        thread_map(one, range(len(pieces)))
        return result


class TimeBlend(SeriesDenoiser):
    """The `local_dictionaries` where few patterns explain a window, and the `terms` elsewhere.

    Attributes
    ----------
    crowded
        The share of the sample that fell to the terms.
    calm_frames
        If none did, the length of its runs. A shorter segment is then as calm as those were.
    keep_spots
        Whether faint spots that move get their light back there.
    errors
        As for a `Blend`, in those places.
    """

    name: ClassVar[str] = "time_blend"

    local_dictionaries: Series
    terms: tuple[TimeTerm, ...] = Field(min_length=1)
    crowded: float = Field(ge=0, le=1)
    calm_frames: int = Field(ge=0)
    keep_spots: bool
    errors: dict[str, float] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not np.isclose(sum(term.weight for term in self.terms), 1):
            raise ValueError("its weights do not add up to 1")
        if None in self.local_dictionaries.model_dump().values():
            raise ValueError("a parameter is missing")
        return self

    def parts(self) -> list[Method]:
        methods = [self.local_dictionaries, *(term.method for term in self.terms if term.method)]
        return [self, *(part for method in methods for part in method.parts())]

    def segment(self) -> int:
        return self.local_dictionaries.segment()

    def grid(self) -> tuple[int, ...]:
        return self.local_dictionaries.grid()

    def halo(self) -> tuple[int, ...]:
        return tuple(np.maximum(self.local_dictionaries.halo(), (0, _REACH, _REACH)).tolist())

    def cost(self) -> float:
        return 1 + 10 * self.crowded * sum(not term.takes_whole_runs for term in self.terms)

    def check_state(self, state: State, n_components: int) -> None:
        for term in self.terms:
            if term.method:
                term.method.check_state(under_prefix(state, term.name), n_components)

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        series = self.local_dictionaries
        fitting, blending, searching = in_turn(tick, [1, self.cost() - 1, 0.2])
        parts = series.decompose(tile, noise, fitting, self.calm_frames)
        if parts.crowded.any() and any(term.way != "series" for term in self.terms):
            box = _box(parts.crowded)
            part = crop(parts, (slice(None), *box))
            blend = self._blend(tile[:, :, *box], part, state, noise, blending)
            blend -= part.estimate
            blend *= part.crowded
            parts.estimate[:, :, *box] += blend
        series.restore_events(tile, parts.estimate, noise, searching)
        return parts.estimate

    def _blend(
        self, tile: Floats, parts: Decomposition, state: State, noise: Noise, tick: Tick
    ) -> Floats:
        # As changes to the tile, which keeps their precision beside a bright object.
        blend = tile.copy()
        steps = in_turn(tick, [0.1 + bool(term.method) for term in self.terms])
        for term, step in zip(self.terms, steps, strict=True):
            blend += np.float32(term.weight) * (term.run(tile, parts, state, noise, step) - tile)
        if self.keep_spots and not all(term.takes_whole_runs for term in self.terms):
            for c, kind in enumerate(noise):
                jump = events.skew_of(tile[c] - blend[c])
                filters, limits = plain_filters(kind, spots.shapes(spans_depth=False), jump)
                for t in range(tile.shape[1]):
                    tick(1)
                    # A spot that stands still is the mean frame's affair.
                    moving = tile[c, t] - parts.mean[c], blend[c, t] - parts.still[c]
                    blend[c, t] += spots.from_around(spots.restore(*moving, filters, limits))
        return blend


def _by_components(
    method: Denoiser, tile: Floats, pilot: Floats, state: State, noise: Noise, tick: Tick
) -> Floats:
    """Where a few spectra or decays make up a whole scene, each one's image is denoised as such."""
    frames = pilot[0].reshape(tile.shape[1], -1)
    frames = frames - frames.mean(axis=1, keepdims=True)
    count = min(_COMPONENTS, len(frames) // 2)
    energies, courses = (x[..., -count:] for x in np.linalg.eigh(frames @ frames.T))
    courses = courses[:, energies > min(_WEAKEST * frames.shape[1], energies[-1] / 2)].T
    result = pilot.copy()
    for number, course in enumerate(courses):
        noisy, known = (np.tensordot(course, values, (0, 1)) for values in (tile, pilot))
        change = method.apply(noisy, state, noise, part_of(tick, number, len(courses))) - known
        result += course[:, None, None, None] * change[:, None]
    return result


def crop(parts: Decomposition, window: Window) -> Decomposition:
    """Views of a (T, Z, Y, X) window."""
    _, *space = window
    estimate, mean, still, crowded = parts
    return Decomposition(estimate[:, *window], mean[:, *space], still[:, *space], crowded[*space])


def _box(crowded: Floats) -> Window:
    places = np.nonzero(crowded)
    return tuple(slice(int(along.min()), int(along.max()) + 1) for along in places)


def _along(noise: Noise, way: str) -> Noise:
    """Each frame has noise of its own, even where the slices of one share theirs."""
    return noise if way == "frames" else [kind.in_planes() for kind in noise]
