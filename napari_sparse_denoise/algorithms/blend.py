"""A weighted sum of denoisers' results: what Auto fits, and what a saved model then applies."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..utils.aliases import Floats, State, Tick
from ..utils.smoothing import quick_mean
from ..utils.ticks import in_turn
from .base import Denoiser, Method, Noise, SavedDenoiser, check_shape, prefixed, under_prefix, up_to
from .core import spots
from .training import TrainingSet

# Wide enough not to undo the limit.
_SPREAD = 14
_Depth = Annotated[float, Field(ge=0, le=8)]
_Width = Annotated[float, Field(ge=0.5, le=16)]


class Term(BaseModel):
    """A denoiser and how it is used.

    Attributes
    ----------
    name
        What users are told, and what its weight and its state are saved under.
    strength
        Multiplies the noise level that it assumes.
    limit
        The most, in noise levels, by which a pixel may differ from the baseline's result.
    keeps_total
        Whether what the limit holds back is spread around, so that no light is made.
    of_baseline
        Whether it is given the baseline's result, in place of the image.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    method: SavedDenoiser
    strength: float = Field(1, gt=0)
    limit: float | None = Field(None, gt=0)
    keeps_total: bool = False
    of_baseline: bool = False

    @property
    def needs_baseline(self) -> bool:
        return self.of_baseline or self.limit is not None

    def run(
        self, tile: Floats, baseline: Floats | None, state: State, noise: Noise, tick: Tick
    ) -> Floats:
        source = baseline if self.of_baseline and baseline is not None else tile
        own = under_prefix(state, self.name)
        result = self.strength * self.method.apply(source / self.strength, own, noise, tick)
        if self.limit is None or baseline is None:
            return result
        change = result - baseline
        held = change.clip(-self.limit, self.limit)
        if self.keeps_total:
            # A blur that is held back at a bright spot has still spread its light.
            held += quick_mean(change - held, _SPREAD).clip(-self.limit, self.limit)
        return baseline + held


def learn_terms(
    terms: Sequence[Term], training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
) -> State:
    state: State = {}
    steps = in_turn(tick, [0.01 + term.method.learning_cost for term in terms])
    for term, step in zip(terms, steps, strict=True):
        state |= prefixed(term.name, term.method.learn(training, noise, rng, step))
    return state


def run_terms(
    terms: Sequence[Term], tile: Floats, state: State, noise: Noise, tick: Tick
) -> list[Floats]:
    """Each term's result. If any needs a baseline, the first is that."""
    results: list[Floats] = []
    steps = in_turn(tick, [not term.needs_baseline for term in terms])
    for term, step in zip(terms, steps, strict=True):
        results.append(term.run(tile, results[0] if results else None, state, noise, step))
    return results


class Blend(Denoiser):
    """Holds all that it depends on, so no later change to Auto's candidates alters its result.

    Attributes
    ----------
    terms, weights
        The denoisers, and their weights by name.
    has_baseline
        Whether the first term is the baseline. It is there, with a weight that may be zero, if any
        other needs it.
    spot_shapes
        The shapes of the faint spots that get their light back, if any do.
    spots_keep_total
        Whether that light is taken from around them.
    spot_leeway
        The share of its height that a spot may lose and be left as it is.
    errors
        For every candidate that was tried, its estimated mean squared error as a share of the
        noise's variance. They share an offset, as uncertain as that variance.
    """

    name: ClassVar[str] = "blend"
    iterated: ClassVar[bool] = True

    terms: tuple[Term, ...] = Field(min_length=1)
    weights: dict[str, float]
    has_baseline: bool
    spot_shapes: tuple[tuple[_Depth, _Width], ...] = Field(max_length=32)
    spots_keep_total: bool = True
    spot_leeway: float = Field(0, ge=0, le=1)
    errors: dict[str, float] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if sorted(self.weights) != sorted(term.name for term in self.terms):
            raise ValueError("its weights are not those of its terms")
        if min(self.weights.values()) < 0 or not np.isclose(sum(self.weights.values()), 1):
            raise ValueError("its weights do not add up to 1")
        if any(term.needs_baseline for term in self.terms[: 1 if self.has_baseline else None]):
            raise ValueError("it lacks its baseline")
        return self

    def parts(self) -> list[Method]:
        return [self, *(part for term in self.terms for part in term.method.parts())]

    def halo(self) -> tuple[int, ...]:
        halos = [*(term.method.halo() for term in self.terms), spots.reach(self.spot_shapes)]
        # A filter of the baseline's result adds to its reach. Within a plane, that has room for it.
        halos += [(halos[0][0] + t.method.halo()[0], 0, 0) for t in self.terms if t.of_baseline]
        return tuple(np.max(halos, axis=0).tolist())

    def draft(self) -> Self:
        """One term alone: the first with a good share, as the quickest come first."""
        own = [term for term in self.terms if not term.needs_baseline]
        term = next((term for term in own if self.weights[term.name] > 1 / 3), own[0])
        terms = (term.model_copy(update={"method": term.method.draft()}),)
        return self.model_copy(update={"terms": terms, "weights": {term.name: 1.0}})

    def alignment(self) -> int:
        return int(np.lcm.reduce([term.method.alignment() for term in self.terms]))

    def check_state(self, state: State, n_components: int) -> None:
        if self.spot_shapes:
            check_shape(state, "spot_filters", n_components, len(self.spot_shapes), 3)
            check_shape(state, "spot_spreads", 2, *up_to(1000))
            if min(state["spot_filters"][..., 0].min(), state["spot_spreads"][1].min()) <= 0:
                raise ValueError("a spot's noise is not positive")
        for term in self.terms:
            term.method.check_state(under_prefix(state, term.name), n_components)

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        pairs = zip(self.terms, run_terms(self.terms, tile, state, noise, tick), strict=True)
        # As changes to the tile, which keeps their precision beside a bright object.
        blend = tile + sum(self.weights[term.name] * (result - tile) for term, result in pairs)
        del pairs
        for c, rows in enumerate(state["spot_filters"] if self.spot_shapes else ()):
            filters = [
                spots.Filter(shape, error, skew, state["spot_spreads"])
                for shape, (error, skew, _) in zip(self.spot_shapes, rows, strict=True)
            ]
            light = spots.restore(tile[c], blend[c], filters, rows[:, 2], self.spot_leeway)
            blend[c] += spots.from_around(light) if self.spots_keep_total else light
        return blend
