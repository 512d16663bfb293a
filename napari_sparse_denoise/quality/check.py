"""`check`: what denoising did to an image, with no ground truth."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..noise import NoiseModel, RicianNoise
from ..pipeline.fitting.channel import ChannelModel
from ..pipeline.fitting.measure import measure
from ..pipeline.model import Model
from ..pipeline.plan import Plan
from ..pipeline.progress import ProgressCallback
from ..pipeline.settings import NOISE_KEYWORDS, Execution, Settings, take, validated
from ..pipeline.storing.record import Record
from ..pipeline.view.array import ArrayView
from ..pipeline.view.lazy import as_dask
from ..pipeline.view.span import Span
from ..utils.aliases import Floats
from ..utils.text import channel_labels
from .spots import NoTrial, Spots, SpotTrial
from .survey import Survey
from .verdict import HEADLINES, ChannelCheck, Grade, judge

# Planting takes seconds for each channel, and a stack of separate images may have thousands.
_MOST_PLANTED = 6
_MOST_LISTED = 8
_NO_MODEL = "that takes one of our own results, with its model or record"


class CheckOptions(BaseModel):
    """The numbers that a check takes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    spot_width: float = Field(
        1.3,
        ge=0.5,
        le=8,
        title="Spot width (px)",
        description="The standard deviation of the planted spots, in pixels: their full width at "
        "half height over 2.35.",
    )
    peak: float | None = Field(
        None,
        gt=0,
        title="PSNR peak",
        description="The peak for PSNR and SSIM, such as 255. Automatic: the span of the "
        "reference's values.",
    )


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """The outcome of `check`. Printing it gives the verdict.

    Attributes
    ----------
    channels
        One `ChannelCheck` for each channel and colour, in the order of `estimate_noise`.
    map
        Where detail was removed, with the image's axes but for colour: one value for each square
        of 16 × 16 pixels, above 1 where the residual is clearly stronger than the noise.
    record
        The result's record, if that was given as the model.
    """

    channels: list[ChannelCheck]
    map: Floats
    record: Record | None
    _survey: Survey

    def __repr__(self) -> str:
        return self.verdict

    @property
    def grade(self) -> Grade:
        """The worst grade of any channel that could be judged."""
        grades = [channel.grade for channel in self.channels if channel.grade != "unknown"]
        return min(grades, key=list(HEADLINES).index, default="unknown")

    @property
    def listed(self) -> list[ChannelCheck]:
        """The channels that the verdict and the report show: of very many, the worst."""
        if len(self.channels) <= _MOST_LISTED:
            return self.channels
        order = list(HEADLINES)
        ranked = sorted(self.channels, key=lambda c: (order.index(c.grade), c.spots is None))
        return ranked[:_MOST_LISTED]

    @property
    def verdict(self) -> str:
        """In plain words, a paragraph for each channel."""
        return "\n\n".join([*map(repr, self.listed), self.remainder]).rstrip()

    @property
    def remainder(self) -> str:
        """A sentence on the channels that are not listed, if there are any."""
        more = len(self.channels) - len(self.listed)
        return f"… and {more:,} more, of which none is worse." if more else ""

    def with_record(self, record: Record | None) -> "Check":
        """The same check, whose report also says how the result was made."""
        return replace(self, record=record)

    @property
    def residual(self) -> Any:
        """Raw minus denoised, as float32, NaN where masked. A dask array if either is lazy."""
        images = self._survey.raw, self._survey.denoised
        if not any(image.is_lazy for image in images):
            return _difference(*(image.data for image in images))
        planes = (as_dask(image.data, image.axes) for image in images)
        return da.map_blocks(_difference, *planes, meta=np.empty(0, np.float32))

    def save_report(
        self, path: str | os.PathLike[str], *, title: str = "", overwrite: bool = False
    ) -> None:
        """Write one HTML file with the verdict and its plots. It loads nothing from elsewhere.

        A file at `path` is replaced only with `overwrite`.
        """
        from .report import page  # Importing matplotlib takes a second.

        path = Path(path)
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path}: exists; choose another name, or allow overwrite")
        text = page(self.listed, len(self.channels), self.record, title)
        path.write_text(text, encoding="utf-8", errors="replace")


def check(
    raw: Any,
    denoised: Any,
    *,
    axes: str | None = None,
    model: Model | Record | None = None,
    labels: Any = None,
    reference: Any = None,
    noise: str | NoiseModel | Sequence[NoiseModel] = "auto",
    sigma: float | None = None,
    modality: str | None = None,
    plant_spots: bool = True,
    spot_width: float = 1.3,
    peak: float | None = None,
    progress: ProgressCallback | None = None,
) -> Check:
    """Find out what denoising did to an image. The result may be any tool's.

    Parameters
    ----------
    raw, denoised : array_like
        Of the same shape. They are read a tile at a time, and never changed.
    axes : str, optional
        As for `denoise`. By default those of a `Record`.
    model : Model or Record, optional
        What made the result. With it, faint spots are planted in the raw image and denoised too.
        ``fit(raw)`` is the model of ``denoise(raw)``.
    labels : array_like of int, optional
        Objects whose mean intensities are compared. It may lack the channel, time or depth axes.
    reference : array_like, optional
        A clean image in the same units, for PSNR and SSIM.
    noise, sigma, modality
        As for `denoise`. By default the noise is measured anew, whatever the model was told.
    plant_spots : bool
        False leaves that test out, which takes most of the time.
    spot_width : float
        The standard deviation of the planted spots, in pixels.
    peak : float, optional
        The peak for PSNR and SSIM. By default the span of the reference's values.
    progress : callable, optional
        As for `denoise`.

    Examples
    --------
    >>> import numpy as np
    >>> raw = np.random.default_rng(0).normal(100, 10, (128, 128))
    >>> check(raw, np.full_like(raw, 105)).grade
    'biased'
    """
    options = validated(CheckOptions, {"spot_width": spot_width, "peak": peak})
    if not isinstance(model, Model | Record | None):
        raise TypeError("model: must be a Model, as from fit(raw), or a Record")
    record = model if isinstance(model, Record) else None
    denoised, labels, reference = (_turned_like(raw, x) for x in (denoised, labels, reference))
    axes = axes or (record.axes if record and len(record.axes) == len(np.shape(raw)) else None)
    plan, untested = _plan(raw, model, axes)
    image = plan.view if plan else ArrayView(raw, axes)
    untested = untested if plant_spots else ""
    if noise == "auto" and sigma is None and model and _is_rician(model):
        noise = "rician"  # A cropped or masked MRI does not show it.
    made = model.settings if isinstance(model, Model) else model
    settings = validated(
        Settings,
        {
            "noise": noise,
            "sigma": sigma,
            "modality": modality or (made and made.modality),
            # What the user declared to be stripes is no lost detail.
            "remove_stripes": made and made.remove_stripes,
        },
    )
    settings.known_noise(0, image.n_channels, image.n_colours)
    survey = Survey(image, denoised, reference, labels, options.peak)

    count, colours = image.n_channels, image.n_colours
    planted = (
        set(np.linspace(0, count - 1, _MOST_PLANTED).round().tolist())
        if plan and plant_spots
        else set()
    )
    # Planting in a channel takes about as long as measuring this many pixels.
    planting = 2e7 * len(planted) / (2e7 * len(planted) + np.prod(image.shape, dtype=float))
    names = iter(channel_labels(range(count) if count > 1 else None, colours))
    channels = []
    with Execution().start(progress) as workers:
        for channel in range(count):
            tick = workers.stage("Measuring the noise", 0)
            span = plan.span if plan else Span.FRAME
            measured = measure(image, channel, settings, span, tick)
            invalid, models = measured.invalid, measured.noise
            spots: Sequence[Spots | None] = [None] * colours
            reason = untested
            if plan and channel in planted:
                fitted = plan.channel_model(workers, 0, channel)
                widths = _widths(plan, fitted, options.spot_width)
                trial = SpotTrial(plan, fitted, invalid, models, widths, np.random.default_rng(0))
                tick = workers.stage("Planting spots", planting / len(planted))
                try:
                    spots = trial.run(survey.denoised, channel, tick)
                except NoTrial as error:
                    reason = str(error)
                tick(1)
            for colour, outcome in enumerate(spots):
                tick = workers.stage("Measuring what was removed", (1 - planting) / count / colours)
                found = survey.measure(channel, colour, invalid[colour], models[colour], tick)
                channels.append(judge(next(names), found, outcome, reason))
    marks = survey.map.max(axis=image.axes.index("S")) if "S" in image.axes else survey.map
    return Check(channels, marks, record, survey)


def check_options(**keywords: Any) -> None:
    """Raise, before any image is read, for a keyword that `check` would refuse."""
    take(CheckOptions, keywords)
    validated(Settings, {name: keywords.pop(name) for name in NOISE_KEYWORDS if name in keywords})
    validated(CheckOptions, keywords)


def _turned_like(raw: Any, other: Any) -> Any:
    """An xarray with its dimensions in the raw one's order."""
    if hasattr(raw, "dims") and hasattr(other, "dims") and set(other.dims) <= set(raw.dims):
        return other.transpose(*raw.dims, missing_dims="ignore")
    return other


def _plan(raw: Any, model: Model | Record | None, axes: str | None) -> tuple[Plan | None, str]:
    """The plan that made the result, or else why it is not known."""
    if not isinstance(model, Record):
        return (Plan(raw, model, axes=axes, check_noise=False), "") if model else (None, _NO_MODEL)
    if model.learned_from != "image":
        return None, "the result came from a model or from clean examples; give that model"
    if (model.shape, model.axes) != (list(np.shape(raw)), (axes or "").upper()):
        return None, "the record is of an image with another shape or other axes"
    return Plan(raw, model.method, axes=axes, **model.keywords()), ""


def _widths(plan: Plan, fitted: ChannelModel, width: float) -> Any:
    """A spot is round in space where patches span Z. Otherwise it lies in one slice or frame."""
    depth = width / max(1, plan.geometry().anisotropy)
    is_round = plan.halo[1] and not fitted.is_series and depth >= 0.5
    return np.array([depth if is_round else 0, width, width])


def _is_rician(model: Model | Record) -> bool:
    if isinstance(model, Record):
        return all(noise.get("kind") == RicianNoise.__name__ for noise in model.noise)
    return all(isinstance(noise, RicianNoise) for noise in model.noise)


def _difference(raw: Any, denoised: Any) -> Any:
    result = np.empty(raw.shape, np.float32)
    before, after = np.ma.getdata(raw), np.ma.getdata(denoised)
    with np.errstate(invalid="ignore", over="ignore"):
        np.subtract(before, after, out=result, dtype=float, casting="same_kind")
    np.copyto(result, np.nan, where=np.ma.getmask(raw) | np.ma.getmask(denoised))
    return result
