"""One button: a blend of methods, chosen from the image itself."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from ..utils.aliases import Floats, State, Tick
from ..utils.ticks import in_turn
from . import auto_time, candidates
from .base import UNBOUNDED, Fitted, Geometry, ImpulseFilter, Method, Noise, Rival
from .blend import Blend, learn_terms
from .candidates import Candidate
from .core import spots
from .core.inference import runtime
from .core.inpaint import filled
from .core.spot_limits import fit_filters
from .frame_trial import try_candidates
from .low_rank import LowRank
from .network import Network
from .series import Series
from .svr_median import SVRMedian
from .training import TrainingSet

# The network keeps nearly all of a clear spot, and some of one too faint to be sure of. Giving back
# the rest of either would add more noise than light. These are a share, and standard errors.
_SPOT_LEEWAY, _LOWEST_SPOT = 0.1, 3.3
# A stack of more voxels than this is a wait of seconds to hours, so Auto spends less on each.
_LARGE_STACK = 2**20
# Of the network, as a rule and over a large stack, for each quality.
_PASSES = {"fast": (2, 1), "best": (4, 4)}
# Impulses rarer than this are just set to a local mean, which the denoising then refines.
_DENSE_IMPULSES = 0.005
# That of a fiftieth of a photon. A few photons cannot show that a background is darker.
_LEAST_SPREAD = 0.15


class Auto(Method):
    """Filters impulses, blends the candidates of least estimated error, and restores faint spots.

    The `candidates` are tried once, by `frame_trial`; `core.risk` says how they are judged with
    no clean image. `core.spots` says how spots get their intensity back. Along a series,
    `auto_time` tries the ways in which frames can help each other.
    """

    name: ClassVar[str] = "auto"
    weighs_time: ClassVar[bool] = True
    iterated: ClassVar[bool] = True
    # Its trial needs the true noise, and a change of strength should not change the method.
    fits_at_strength: ClassVar[bool] = False

    quality: Literal["fast", "best"] = Field(
        "fast",
        title="Quality",
        description="best takes several times as long, for a slightly better result.",
    )
    use_network: bool = Field(
        True,
        title="Use the pretrained network",
        description="Start from a network that was trained on other images. Without it, all is "
        "learned from your image, which takes several times as long.",
    )
    keep_spots: bool = Field(
        True,
        title="Keep faint spots bright",
        description="Give small bright spots that clearly stand out of the noise their full "
        "intensity back.",
    )
    mend_impulses: bool | None = Field(
        None,
        title="Remove hot pixels",
        description="First replace lone pixels: hot and dead ones, and salt and pepper. "
        "Automatic: only if the image shows that the detector made them.",
    )
    use_slices: bool | None = Network.model_fields["use_slices"]  # type: ignore[assignment]
    patch_depth: int | None = LowRank.model_fields["patch_depth"]  # type: ignore[assignment]
    search_depth: int | None = LowRank.model_fields["search_depth"]  # type: ignore[assignment]

    def resolve(self, geometry: Geometry) -> Self:
        depths = self.model_dump(include={"patch_depth", "search_depth"})
        if self.use_slices is False:
            depths = {"patch_depth": 1, "search_depth": 0}
        settled = LowRank(**depths).resolve(geometry).model_dump(include=set(depths))
        use_network = self.use_network and runtime() is not None
        # Slices that lie too far apart for patches still help the network.
        wanted = self.use_slices or (self.use_slices is None and self.patch_depth != 1)
        deep = use_network and wanted and geometry.shape[0] > 1
        deep = deep or settled["patch_depth"] != 1 or settled["search_depth"] > 0
        return self.model_copy(update=settled | {"use_network": use_network, "use_slices": deep})

    def check_training(self) -> None:
        """The dictionary of K-SVD + TV is learned from them."""

    def example_halo(self) -> tuple[int, ...]:
        """The network may span slices where the patches of that dictionary do not."""
        depth, *plane = self.halo()
        return depth if self._spans_depth else 0, *plane

    def impulse_filter(self, share: float | None) -> ImpulseFilter | None:
        if not (share is not None if self.mend_impulses is None else self.mend_impulses):
            return None
        return SVRMedian(
            detector="strict" if self.mend_impulses else "hot-pixels",
            n_iter=3 if (share or 0) > _DENSE_IMPULSES else 0,
            patch_depth=3 if self._spans_depth else 1,
        )

    def halo(self) -> tuple[int, ...]:
        """By which tiles are cut. Each is then read with its blend's own."""
        rows = self._candidates()[: 2 if self.use_network else 1]
        return tuple(np.max([row.term.method.halo() for row in rows], axis=0).tolist())

    def stack_tile(self) -> tuple[int, int]:
        return self._candidates()[0].term.method.stack_tile()

    def fit(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> Fitted:
        trying, learning = in_turn(tick, [4, 1])
        # A limit is in noise levels, and few photons have less noise than 1.
        spread = float(np.sqrt(np.median(training.variances(filled(training.noisy[0])))))
        rows = [
            _with_limit(row, round(max(spread, _LEAST_SPREAD), 2))
            for row in self._candidates(bool(training.clean), training.pixels)
        ]
        weights, errors, pieces = try_candidates(rows, training, noise, rng, trying)

        used = [row.term for row, weight in zip(rows, weights, strict=True) if weight]
        if not weights[0] and any(term.needs_baseline for term in used):
            used.insert(0, rows[0].term)
        names = [row.term.name for row in rows]
        by_name = dict(zip(names, weights, strict=True))
        by_network = (
            self.use_network
            and weights[0] + sum(by_name[t.name] for t in used if t.of_baseline) > 0.5
        )
        blend = Blend(
            terms=tuple(used),
            weights={term.name: by_name[term.name] for term in used},
            has_baseline=used[0] is rows[0].term,
            spot_shapes=spots.shapes(self._spans_depth) if self.keep_spots else (),
            spot_leeway=_SPOT_LEEWAY if by_network else 0,
            errors=dict(zip(names, errors, strict=True)),
        )
        state = learn_terms(used, training, noise, rng, learning)
        if blend.spot_shapes:
            lowest = _LOWEST_SPOT if by_network else 0
            state |= _spot_state(pieces, training, noise, blend.spot_shapes, rng, lowest)
        return Fitted(blend, state)

    def fit_series(
        self,
        runs: TrainingSet,
        geometry: Geometry,
        rival: Rival | None,
        noise: Noise,
        rng: np.random.Generator,
        tick: Tick,
    ) -> Fitted | None:
        series = Series(window_depth=None if self._spans_depth else 1).resolve(geometry)
        return auto_time.choose(
            series,
            runs,
            geometry,
            rival,
            noise,
            rng,
            tick,
            quality=self.quality,
            keep_spots=self.keep_spots,
        )

    @property
    def _spans_depth(self) -> bool:
        return self.patch_depth != 1

    def _candidates(self, has_examples: bool = False, pixels: int = 0) -> list[Candidate]:
        """With their automatic parameters settled, for planes unless Auto reaches across slices."""
        geometry = UNBOUNDED if self.use_slices else Geometry((1, *UNBOUNDED.shape[1:]))
        is_large = bool(self.use_slices) and pixels > _LARGE_STACK
        passes = _PASSES[self.quality][is_large]
        network = Network(n_passes=passes, use_slices=self.use_slices) if self.use_network else None
        rows = candidates.candidates(
            self.quality,
            self.patch_depth,
            self.search_depth,
            network,
            has_examples=has_examples,
            is_large=is_large,
        )
        return [
            row._replace(
                term=row.term.model_copy(update={"method": row.term.method.resolve(geometry)})
            )
            for row in rows
        ]


def _with_limit(row: Candidate, factor: float) -> Candidate:
    limit = row.term.limit and row.term.limit * factor
    return row._replace(term=row.term.model_copy(update={"limit": limit}))


def _spot_state(
    pieces: Sequence[tuple[Floats, Floats]],
    training: TrainingSet,
    noise: Noise,
    shapes: Sequence[spots.Shape],
    rng: np.random.Generator,
    lowest: float,
) -> State:
    """The noise's spread on each background, and each component's filters."""
    darkest = min(float(estimate.min()) for _, estimate in pieces)
    levels = darkest + np.linspace(0, 2, 24) ** 2
    variances = training.variances(levels.astype(np.float32).reshape(1, -1, 1, 1)).ravel()
    spreads = np.array([levels, np.sqrt(variances).clip(_LEAST_SPREAD, 1)])
    filters = [
        fit_filters(
            [(noisy[c], estimate[c]) for noisy, estimate in pieces],
            kind,
            spreads,
            shapes,
            rng,
            lowest,
        )
        for c, kind in enumerate(noise)
    ]
    return {"spot_spreads": spreads, "spot_filters": np.array(filters)}
