"""What is computed, how it is run, and plain errors for bad settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from dask.system import CPU_COUNT
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..algorithms import METHODS, Method
from ..algorithms.core.inference import Device, check_device
from ..noise import GaussianNoise, Modality, NoiseKind, NoiseModel, PoissonGaussianNoise
from ..utils.threads import thread_pool
from .progress import ProgressCallback, Tracker, Workers

Fields = TypeVar("Fields", bound=BaseModel)
#: The fields of `PoissonGaussianNoise` that users can type beside the settings.
CAMERA = ("gain", "offset", "read_noise")
#: All that a form or a command can say about the noise.
NOISE_KEYWORDS = ("noise", "sigma", "modality", *CAMERA)


class Settings(BaseModel):
    """What all methods share. Each of these bears on the result."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    strength: float = Field(
        1.0,
        ge=0.01,
        le=10,
        title="Strength",
        description="Multiplies the noise level. Above 1 smooths more; below 1 keeps more "
        "detail, and more noise.",
    )
    noise: NoiseKind | NoiseModel | list[NoiseModel] = Field(
        "auto",
        title="Noise model",
        description="The kind of noise to measure. auto chooses from the image. gaussian: the "
        "same at every brightness. poisson-gaussian: photon noise. rician: magnitude MRI.",
    )
    sigma: float | None = Field(
        None,
        ge=0,
        title="Noise σ",
        description="The standard deviation of white Gaussian noise, in the image's units, if "
        "you know it. Automatic: measured from the image.",
    )
    modality: Modality | None = Field(
        None,
        title="Modality",
        description="mri: a magnitude MRI, even if it is masked or cropped. scan: a medical scan, "
        "which is an MRI if its background looks like one's. other: no MRI. Automatic: what the "
        "file says, or else the image.",
    )
    remove_stripes: bool | None = Field(
        None,
        title="Remove stripes",
        description="Count lines that run across the image, along rows or columns, as noise. "
        "Automatic: only if they look like a detector's offsets.",
    )
    span_time: bool | None = Field(
        None,
        title="Use time",
        description="Let the frames of a movie, or the bands of a spectrum, help each other. "
        "no is strictly frame by frame. Automatic: Auto does wherever that lowers the error, and "
        "the methods for single images only measure the noise from them.",
    )
    seed: int = Field(
        0,
        ge=0,
        title="Random seed",
        description="Picks the pixels to learn from. The same seed gives the same result.",
    )
    spacing: list[Annotated[float, Field(gt=0)]] | None = Field(
        None, description="The step along each axis, in any unit."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.sigma is not None and self.noise not in ("auto", "gaussian"):
            raise ValueError("sigma is a noise model of its own; give sigma or noise, not both")
        return self

    @property
    def knows_noise(self) -> bool:
        return self.sigma is not None or not isinstance(self.noise, str)

    def fit_hangs_on_strength(self, method: Method) -> bool:
        return method.fits_at_strength or self.knows_noise

    def rng(self, purpose: int) -> np.random.Generator:
        """A generator for one purpose, so that no step's draws move another's."""
        return np.random.default_rng([self.seed, purpose])

    def known_noise(self, channel: int, n_channels: int, colours: int) -> list[NoiseModel] | None:
        """The models given for a channel's colours, or None if they are to be measured."""
        if self.sigma is not None:
            return [GaussianNoise(sigma=self.sigma)] * colours
        if isinstance(self.noise, NoiseModel):
            return [self.noise] * colours
        if isinstance(self.noise, str):
            return None
        if len(self.noise) != n_channels * colours:
            raise ValueError(
                f"noise: {len(self.noise)} models for {n_channels * colours} channels; "
                "give one model, or one for each channel"
            )
        return self.noise[channel * colours : (channel + 1) * colours]


class Execution(BaseModel):
    """How the work is run. None of this is saved in a model, or makes a result another."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tile_size: int | None = Field(
        None,
        ge=8,
        title="Tile size",
        description="The edge, in pixels, of the pieces that are worked on one at a time. "
        "Smaller tiles need less memory.",
    )
    threads: int | None = Field(
        None,
        ge=1,
        le=1024,
        title="Threads",
        description="How many processor cores to use. Automatic: all of them.",
    )
    device: Device = Field(
        "cpu",
        title="Device",
        description="Where the pretrained network runs. A GPU needs its own build of "
        "onnxruntime. All else runs on the processor.",
    )
    check_noise: bool = Field(
        True,
        title="Check that the noise fits",
        description="With a saved model, refuse an image whose noise is clearly not the model's.",
    )

    @model_validator(mode="after")
    def _check_device(self) -> Self:
        if self.device != "cpu":
            check_device(self.device)
        return self

    @contextmanager
    def start(self, progress: ProgressCallback | None) -> Iterator[Workers]:
        """Threads for `thread_map`, and one tracker of progress, until the block ends."""
        tracker = Tracker(progress)
        with thread_pool(self.threads or int(CPU_COUNT), self.device) as pool:
            try:
                yield Workers(pool, tracker.part)
            except BaseException as error:
                tracker.abort(error)
                raise
        tracker.finish()


def parse(method: str, keywords: dict[str, Any]) -> tuple[Method, Settings, Execution]:
    """The method called `method`, and the keywords shared out among the three."""
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method: {method!r} is unknown; choose from {', '.join(METHODS)}")
    own = dict(keywords)
    settings, execution = take(Settings, own), take(Execution, own)
    return validated(METHODS[method], own), settings, execution


def take(kind: type[Fields], keywords: dict[str, Any]) -> Fields:
    """Make `kind` of those keywords that are its fields, and remove them."""
    return validated(kind, {n: keywords.pop(n) for n in kind.model_fields if n in keywords})


def validated(kind: type[Fields], values: dict[str, Any]) -> Fields:
    """``kind(**values)``, with errors of one line that name the argument."""
    if unknown := values.keys() - kind.model_fields.keys():
        known = ", ".join(kind.model_fields)
        raise TypeError(f"{min(unknown)}: no such parameter; {kind.__name__} takes {known}")
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["loc"]:
            message = f"{first['loc'][0]}: {message}, not {first['input']!r}"
        raise ValueError(message) from None


def with_camera(values: dict[str, Any]) -> dict[str, Any]:
    """Turn the camera numbers of a form or a command, if it has any, into a noise model."""
    camera = {name: values.pop(name) for name in CAMERA if name in values}
    if not camera:
        return values
    if "gain" not in camera:
        raise ValueError("gain: is needed with an offset or a read noise; enter it, or clear them")
    if "sigma" in values or values.get("noise", "auto") not in ("auto", "poisson-gaussian"):
        raise ValueError("gain: describes photon noise; clear it, or σ and the noise model")
    return values | {"noise": validated(PoissonGaussianNoise, camera)}
