"""The image's way: measure, fit, apply."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Geometry
from ..algorithms.patchwise import Watch
from ..utils.aliases import Floats, Window
from ..utils.threads import batches, thread_map
from .fitting.channel import ChannelModel
from .fitting.fit import fit, sample_examples
from .fitting.measure import measure, measure_blind
from .fitting.mismatch import mismatch
from .fitting.series_axis import RUN_FRAMES, check_series, find_runs, frame_geometry, may_use_time
from .model import Model
from .progress import ProgressCallback, Workers
from .recipe import Recipe
from .running import preview
from .running.apply import apply
from .running.schedule import Schedule, schedule
from .running.sinks import Sink
from .view.array import ArrayView
from .view.span import Span
from .view.tiles import grow, within

# Fitting a channel takes about as long as denoising this many pixels, or thrice its own.
_FIT_COST = 700_000
_MEASURING = "Measuring the noise"


class Plan:
    """A recipe for one image. Bad arguments raise here; nothing is read yet.

    `recipe` may be a method's name or a `Model`, with the `keywords` of `Recipe.of`.
    """

    def __init__(
        self, image: Any, recipe: Recipe | str | Model, *, axes: str | None, **keywords: Any
    ) -> None:
        self.recipe = recipe if isinstance(recipe, Recipe) else Recipe.of(recipe, **keywords)
        self.settings, self.execution = self.recipe.settings, self.recipe.execution
        self.view = ArrayView(image, axes)
        self.span = self._span_of(self.view)
        self.method = self.recipe.method
        self._saved: Sequence[ChannelModel] | None = None
        for method in self.recipe.model.methods if self.recipe.model else [self.method]:
            method.check_installed()
        if self.recipe.model:
            self._saved = self._for_each_channel(self.recipe.model.channels)
        else:
            check_series(self.method, self.settings, self.view)
            stack = self.geometry()
            frame = frame_geometry(self.view, stack) if self.method.series else stack
            self.method = self.method.resolve(frame)
            self.settings.known_noise(0, self.view.n_channels, self.view.n_colours)
        try:
            self._examples = [self._example(example) for example in self.recipe.examples]
        except (TypeError, ValueError) as error:
            raise type(error)(f"training: {error}") from None

    def run_into(self, sink: Sink, progress: ProgressCallback | None = None) -> Model:
        """Denoise the sink's region. The values are those that a full run gives there.

        The model that is returned holds the region's channels.
        """
        return self._run(sink, progress, quick=False)

    def _run(
        self,
        sink: Sink,
        progress: ProgressCallback | None,
        *,
        quick: bool,
        fitted: Sequence[ChannelModel] | None = None,
    ) -> Model:
        channels, window = self.view.split(sink.region)
        fitting: float = (
            0 if self._saved or fitted else min(_FIT_COST, 3 * math.prod(self.view.extent))
        )
        fitting *= self.method.learning_cost
        share = fitting / (fitting + math.prod(part.stop - part.start for part in window))
        with self.execution.start(progress) as workers:
            step = partial(self.channel_model, workers, share / len(channels))
            models = dict(zip(channels, fitted or thread_map(step, channels), strict=True))
            pieces, chunk = self.schedule(models, window)
            if quick:
                pieces = preview.shortened(pieces, models, self.view, window)
            sink.begin(chunk)
            apply(models, self.span, pieces, sink, workers, 1 - share)
        return Model(self.method, self.settings, tuple(models.values()), self.execution)

    def schedule(self, models: Mapping[int, ChannelModel], window: Window) -> Schedule:
        """The tiles in which a window of these channels is denoised."""
        return schedule(
            models, self.view, window, self.halo, self.execution.tile_size, self.method.stack_tile()
        )

    def channel_model(
        self, workers: Workers, share: float, channel: int, watch: Watch | None = None
    ) -> ChannelModel:
        """Measure and fit a channel as if it were alone, or take it from the saved model."""
        if self._saved:
            self._check_noise(self._saved[channel], channel, workers)
            return self._saved[channel]
        view, settings = self.view, self.settings
        measurement = measure(view, channel, settings, self.span, workers.stage(_MEASURING, 0))
        tick = workers.stage("Learning", share)
        model = fit(
            self.method,
            measurement,
            settings,
            tick,
            runs=find_runs(
                self.method, settings, view, channel, self.geometry(), measurement, tick
            ),
            clean=partial(sample_examples, self._examples, view, channel, settings.rng(2), tick),
            watch=watch,
        )
        tick(1)
        return model

    def run(
        self, progress: ProgressCallback | None = None, region: Window | None = None
    ) -> tuple[Floats, Model]:
        """As `run_into`, in memory, for a region with a slice for each axis; by default for all."""
        sink = Sink(self.view, region)
        return sink.out, self.run_into(sink, progress)

    def preview(
        self,
        region: Window,
        progress: ProgressCallback | None = None,
        fitted: Sequence[ChannelModel] | None = None,
    ) -> tuple[Floats, Model]:
        """As `run`, but of a lazy image it reads, and fits on, only the region and its halo.

        A large region of a series is denoised with just the nearest frames. Models that were
        `fitted` to the region's channels before are used as they are.
        """
        plan = self
        if self.previews_locally and not fitted:
            halo = list(self.halo)
            axis = int(self.view.size("T") == 1)
            if self.method.series or (may_use_time(self.method, self.settings) and not axis):
                frames = preview.affordable_frames(self.view.split(region)[1], axis)
                halo[axis] = min(frames, RUN_FRAMES) // 2
            outer = grow(region, self.view.per_axis(halo), self.view.shape)
            plan, region = copy.copy(self), within(region, outer)[1:]
            plan.view = self.view.crop(outer)
        sink = Sink(plan.view, region)
        return sink.out, plan._run(sink, progress, quick=True, fitted=fitted)

    def fit(self, progress: ProgressCallback | None = None) -> Model:
        """A model to keep. It knows the noise that the image showed, even if another was given."""
        if self.recipe.model:
            return self.recipe.model

        def one(workers: Workers, channel: int) -> ChannelModel:
            model = self.channel_model(workers, 1 / self.view.n_channels, channel)
            if not (model.measured and self.settings.knows_noise):
                return model
            tick = workers.stage(_MEASURING, 0)
            shown = measure_blind(self.view, channel, self.settings, self.span, tick)
            return replace(model, measured=tuple(shown))

        with self.execution.start(progress) as workers:
            models = thread_map(partial(one, workers), range(self.view.n_channels))
        return Model(self.method, self.settings, tuple(models), self.execution)

    @property
    def halo(self) -> tuple[int, ...]:
        """The method's, along T, Z, Y and X. A series is also cut into segments."""
        return self.span.place(self.method.halo(), 0)

    @property
    def previews_locally(self) -> bool:
        return self.view.is_lazy and not self._saved

    def geometry(self) -> Geometry:
        """That of the stacks that the method sees."""
        spacing = self.settings.spacing
        # A saved model's spacing is that of the image that it was fitted on.
        foreign = self._saved and len(spacing or ()) != len(self.view.shape)
        anisotropy = self.view.anisotropy(None if foreign else spacing)
        shape = self.span.pick(self.view.extent)
        return Geometry(shape, 1.0 if self.span is Span.SLICE else anisotropy)

    def changes(self, result: Floats, region: Window | None = None) -> NDArray[np.uint8]:
        """1 at each pixel where a region's result differs from the image, in any colour."""
        view, region = self.view, region or self.view.everything()
        changed = np.zeros(result.shape, np.uint8)
        for part in batches(len(result), max(1, 2**22 * len(result) // result.size)):
            rows = slice(region[0].start + part.start, region[0].start + part.stop)
            before = np.asarray(view.data[(rows, *region[1:])], np.float32)
            changed[part] = (before != result[part]) & ~np.isnan(before)
        return changed.max(axis=view.axes.index("S")) if "S" in view.axes else changed

    def _span_of(self, view: ArrayView) -> Span:
        """That of the channels that are no series."""
        method, model = self.recipe.method, self.recipe.model
        chose = method.weighs_time and not (model and model.spans_time_as_depth)
        spans = self.settings.span_time and not (method.series or chose)
        return Span.SLICE if spans and view.size("T") > 1 else Span.FRAME

    def _example(self, example: Any) -> tuple[ArrayView, Span]:
        """A clean image has the noisy one's axes, or just those spanned; more make a stack."""
        axes, ndim = self.view.axes, len(getattr(example, "shape", ()))
        if ndim < len(axes):
            halo = self.span.place(self.method.example_halo(), 0)
            spanned = [a for a, reach in zip("TZ", halo, strict=False) if reach]
            axes = "".join(letter for letter in axes if letter in (*spanned, *"YXS"))
        view = ArrayView(example, axes.rjust(ndim, "Q"))
        return view, self._span_of(view)

    def _for_each_channel(self, models: tuple[ChannelModel, ...]) -> tuple[ChannelModel, ...]:
        """A saved model's channels, as one for each of the image's, if their axes fit."""
        view = self.view
        if len(models[0].stabiliser.noise) != view.n_colours:
            kind = "a grey" if view.n_colours > 1 else "an RGB"
            raise ValueError(f"axes: the model was fitted on {kind} image; check S, or fit anew")
        along = {model.along for model in models if model.is_series}
        reaches = self.halo if not all(model.is_series for model in models) else (0, 0)
        for letter, reach in zip("TZ", reaches, strict=False):
            if (reach or letter in along) and view.size(letter) == 1:
                parts, lack = ("slices", "depth") if letter == "Z" else ("frames", "time")
                raise ValueError(
                    f"axes: the model's patches span {parts}, but {view.axes!r} with shape "
                    f"{view.shape} has no {lack}; mark its {letter} axis, or fit anew"
                )
        if "Z" in along and view.size("T") > 1:
            raise ValueError(
                "axes: the model took a stack's slices for a movie's frames; "
                "mark the frames as Z and any other time axis as Q, or fit anew"
            )
        if len(models) == view.n_channels:
            return models
        if len(models) == view.size("C"):  # For each of a stack of separate images.
            return models * (view.n_channels // len(models))
        raise ValueError(
            f"axes: the model has {len(models)} channel(s), but {view.axes!r} with shape "
            f"{view.shape} has {view.n_channels}; mark the axes as when fitting, or fit anew"
        )

    def _check_noise(self, model: ChannelModel, channel: int, workers: Workers) -> None:
        if not (self.execution.check_noise and model.measured):
            return
        tick = workers.stage(_MEASURING, 0)
        shown = measure_blind(self.view, channel, self.settings, self.span, tick)
        for found, *known in zip(shown, model.stabiliser.noise, model.measured, strict=True):
            if reason := mismatch(found, known):
                where = f"in channel {channel}, " if self.view.n_channels > 1 else ""
                raise ValueError(
                    f"noise: {where}{reason}; fit a model on this image, or turn off check_noise"
                )
