"""An impulse filter that replaces bad pixels by support-vector regression."""

import threading
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import ndimage

from ..utils.aliases import Floats, Mask, State, Tick, Values
from ..utils.quiet import ignoring
from ..utils.threads import batches, thread_map
from ..utils.ticks import part_of
from .base import Geometry, ImpulseFilter, Noise, prefixed, under_prefix
from .core import impulses
from .training import TrainingSet

_FIRST_REACH = 5
_LINEAR_EXAMPLES = 12_000
# The share of good pixels that are hidden, as if impulses, to be learned from.
_HIDDEN = 0.04


class SVRMedian(ImpulseFilter):
    """Finds impulses and replaces only those. Every other pixel keeps its value.

    An impulse is first set to a mean of the good pixels near it. Each round then predicts it
    from its 5×5 neighbourhood by ε-insensitive regression with an RBF kernel [1]_ ::

        minimise ½‖w‖² + C Σᵢ max(0, |yᵢ − ⟨w, φ(xᵢ)⟩ − b| − ε)

    Notes
    -----
    We depart from the paper in these ways; ``detector="extremum", examples="ramps"`` is its recipe.

    - The detector is strict. Being the extreme of a window is true of two good pixels in nine.
    - The examples are good pixels of the image itself, hidden and filled as impulses are.
    - Neighbourhoods are freed of their mean and contrast, and the regression starts from a
      linear one.

    References
    ----------
    .. [1] Cai Yanmei, a median filter based on support-vector regression, Hohai University.
    """

    name: ClassVar[str] = "svr_median"
    as_published: ClassVar[tuple[str, ...]] = ("examples",)

    detector: Literal["strict", "hot-pixels", "extremum"] = Field(
        "strict",
        title="Detector",
        description="strict: salt and pepper, and pixels far from all their neighbours. "
        "hot-pixels: also weaker ones and pairs, but none whose neighbours glow. extremum: "
        "the paper's rule, any highest or lowest pixel of a 3×3 window; it changes many good ones.",
    )
    examples: Literal["image", "ramps"] = Field(
        "image",
        title="Learn from",
        description="image: this image's own good pixels. ramps: the paper's two grey ramps, "
        "with one round over 3×3 windows.",
    )
    n_iter: int = Field(
        3,
        ge=0,
        le=10,
        title="Rounds",
        description="How many times the replacements are refined. 0 leaves a plain local mean.",
    )
    n_examples: int = Field(
        1500,
        ge=50,
        le=5000,
        title="Examples",
        description="How many pixels each round's regression learns from. More is slower.",
    )
    patch_depth: int | None = Field(
        None,
        ge=1,
        le=3,
        title="Patch depth",
        description="1 predicts a pixel from its own slice; more also from the slices beside it. "
        "Automatic: 3 for a Z stack.",
    )

    def resolve(self, geometry: Geometry) -> Self:
        deep = geometry.shape[0] > 1 and self.patch_depth != 1 and self.examples == "image"
        return self.model_copy(update={"patch_depth": 3 if deep else 1})

    def halo(self) -> tuple[int, int, int]:
        reach = impulses.REACH + _FIRST_REACH + 2 * max(1, self.n_iter)
        return self.n_iter if self.patch_depth == 3 else 0, reach, reach

    def learn(
        self, training: TrainingSet, noise: Noise, rng: np.random.Generator, tick: Tick
    ) -> State:
        count = len(training.noisy[0])
        return {
            f"{c}.{name}": array
            for c in range(count)
            for name, array in self._learn(
                [b[c] for b in training.noisy], rng, part_of(tick, c, count)
            ).items()
        }

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        return np.stack(
            [
                self._filter(image, under_prefix(state, c), part_of(tick, c, len(tile)))
                for c, image in enumerate(tile)
            ]
        )

    def _detect(self, image: Floats, state: State) -> Mask:
        if self.detector == "extremum":
            return impulses.extrema(image)
        return impulses.detect(image, state, hot=self.detector == "hot-pixels")

    def _learn(self, blocks: list[Floats], rng: np.random.Generator, tick: Tick) -> State:
        state = impulses.describe(blocks)
        values = np.concatenate([block[~np.isnan(block)] for block in blocks])
        if not len(values):
            return state
        if self.examples == "ramps":
            return (
                state
                | {"range": np.array([values.min(), np.ptp(values) or 1])}
                | prefixed(0, _learn_ramps(rng))
            )

        # Enough of the sample to hide the examples in.
        enough = np.searchsorted(np.cumsum([block.size for block in blocks]), 400_000) + 1
        share = min(0.15, max(_HIDDEN, self.n_examples / len(values)))
        work = []
        for block in blocks[:enough]:
            bad = self._detect(block, state) | np.isnan(block)
            hidden = ~bad & (rng.random(block.shape) < share)
            work.append((_first_guess(block, bad | hidden), bad | hidden, hidden, block[hidden]))
        truth = np.concatenate([item[3] for item in work])
        for stage in range(self.n_iter if len(truth) >= 50 else 0):
            step = part_of(tick, stage, self.n_iter)
            step(0)
            around = np.vstack(
                [_neighbours(guess, hidden, self._offsets) for guess, _, hidden, _ in work]
            )
            regression = _learn_stage(around, truth, self.n_examples, rng)
            state |= prefixed(stage, regression)
            if stage < self.n_iter - 1:
                for guess, unknown, _, _ in work:
                    self._refine(guess, unknown, regression, step)
        return state

    def _filter(self, image: Floats, state: State, tick: Tick) -> Floats:
        bad = self._detect(image, state)
        if not bad.any():
            return image
        if "range" in state:
            low, span = state["range"]
            windows = (_neighbours(image, bad, _window(1)) - low) / span
            result = image.copy()
            result[bad] = low + span * _predict(
                windows.astype(np.float32), under_prefix(state, 0), tick
            )
            return result
        guess = _first_guess(image, bad)
        for stage in range(self.n_iter):
            if regression := under_prefix(state, stage):
                self._refine(guess, bad, regression, part_of(tick, stage, self.n_iter))
        return np.where(bad, guess, image).astype(np.float32)

    def _refine(self, guess: Values, unknown: Mask, regression: State, tick: Tick) -> None:
        around = _neighbours(guess, unknown, self._offsets)
        features, mean, spread = _normalise(around, regression["calm"])
        predicted = features @ regression["linear"] + _predict(features, regression, tick)
        # A little beyond its neighbours is a peak; far beyond would be a new impulse.
        low, high = around.min(axis=1), around.max(axis=1)
        guess[unknown] = np.clip(
            mean + spread * predicted, low - (high - low) / 4, high + (high - low) / 4
        )

    @property
    def _offsets(self) -> NDArray[np.intp]:
        plane = _window(2)
        beside = [_window(1) + (z, 0, 0) for z in (-1, 1) if self.patch_depth == 3]  # noqa: RUF005
        return np.vstack([plane[plane.any(axis=1)], *beside])


def _window(radius: int) -> NDArray[np.intp]:
    size = 2 * radius + 1
    return np.indices((1, size, size)).reshape(3, -1).T - np.array([0, radius, radius])


def _neighbours(image: Values | Floats, where: Mask, offsets: NDArray[np.intp]) -> Values:
    padded = np.pad(image, [(1, 1), (2, 2), (2, 2)], mode="reflect")
    strides = np.array(padded.strides) // padded.itemsize
    places = (np.argwhere(where) + np.array([1, 2, 2])) @ strides
    return padded.ravel(order="K")[places[:, None] + offsets @ strides].astype(float)


def _first_guess(image: Floats, unknown: Mask) -> Values:
    """Set unknown pixels to a mean of the nearest known ones in their plane."""
    sums = np.stack([np.where(unknown, 0, image), ~unknown]).astype(float)
    weights = np.exp(-2.0 * np.abs(np.arange(-_FIRST_REACH, _FIRST_REACH + 1)))
    for axis in (2, 3):
        sums = ndimage.correlate1d(sums, weights, axis, mode="constant")
    guess = np.nan_to_num(image).astype(float)
    return np.divide(sums[0], sums[1], out=guess, where=unknown & (sums[1] > 0))


def _normalise(around: Values, calm: Values) -> tuple[Floats, Values, Values]:
    mean = around.mean(axis=1)
    centred = around - mean[:, None]
    spread = np.sqrt(np.mean(centred**2, axis=1) + calm**2)
    return (centred / np.where(spread, spread, 1)[:, None]).astype(np.float32), mean, spread


def _learn_stage(around: Values, truth: Floats, count: int, rng: np.random.Generator) -> State:
    chosen = rng.permutation(len(truth))[:_LINEAR_EXAMPLES]
    around, truth = around[chosen], truth[chosen]
    calm = np.array(np.median(around.std(axis=1)))
    features, mean, spread = _normalise(around, calm)
    targets = np.clip((truth - mean) / np.where(spread, spread, np.inf), -4, 4)
    # Errors are counted in the image's units, so contrasty places matter most.
    weights = np.minimum(spread, np.quantile(spread, 0.98)) + 1e-30
    weights /= weights.mean()
    weighted = features.T * weights
    linear = np.linalg.solve(
        weighted @ features + 1e-4 * len(truth) * np.eye(len(weighted)), weighted @ targets
    )
    some = rng.choice(len(truth), min(count, len(truth)), replace=False, p=weights / weights.sum())
    errors = (targets - features @ linear)[some]
    scale = errors.std() or 1
    svr = _fit_svr(features[some], errors, C=scale, epsilon=scale / 2, gamma=1 / features.shape[1])
    return svr | {"calm": calm, "linear": linear}


def _learn_ramps(rng: np.random.Generator) -> State:
    ramp = np.tile(np.linspace(0, 1, 64), (64, 1))
    clean = np.stack([ramp, ramp.T])
    noisy = np.where(rng.random(clean.shape) < 0.1, rng.integers(0, 2, clean.shape), clean)
    found = impulses.extrema(noisy)
    windows = _neighbours(noisy, found, _window(1))
    return _fit_svr(windows, clean[found], C=1000, epsilon=0.001, gamma=0.03, max_iter=50_000)


# scikit-learn checks its arguments under `catch_warnings`, in which threads must not overlap.
_fitting = threading.Lock()


def _fit_svr(features: Values | Floats, targets: Values, **options: float) -> State:
    # Importing scikit-learn takes most of a second, which other methods should not pay.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVR

    with _fitting, ignoring(ConvergenceWarning):
        svr = SVR(**options).fit(features, targets)
    return {
        "vectors": svr.support_vectors_,
        "weights": svr.dual_coef_[0],
        "offset": svr.intercept_,
        "gamma": np.array(options["gamma"]),
    }


def _predict(features: Floats, svr: State, tick: Tick) -> Values:
    """As ``SVR.predict``, but by matrix products, which are many times as fast."""
    gamma = float(svr["gamma"])
    # Large weights cancel each other, and then float32 is not enough.
    dtype: Any = np.float32 if np.abs(svr["weights"]).sum() < 1e3 else np.float64
    vectors = (2 * gamma * svr["vectors"].T).astype(dtype)
    lengths = (gamma * np.sum(svr["vectors"] ** 2, axis=1)).astype(dtype)
    weights = svr["weights"].astype(dtype)

    def some(rows: slice) -> Values:
        tick(rows.start / len(features))
        kernel = features[rows] @ vectors
        kernel -= lengths
        kernel -= gamma * np.sum(features[rows] ** 2, axis=1, keepdims=True, dtype=dtype)
        return np.exp(kernel, out=kernel) @ weights + svr["offset"]

    return np.concatenate([np.zeros(0), *thread_map(some, batches(len(features), 256))])
