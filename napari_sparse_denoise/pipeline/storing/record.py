"""How a result was made, as plain values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ...algorithms.core.inference import Device
from ...noise import NoiseKind
from ...noise.saved import from_saved
from ..settings import Settings, parse, validated
from .methods_text import PLUGIN, methods_text
from .migrations import record_from_1
from .program import program

_FORMAT = 2


class Record(BaseModel):
    """How a result was made. It holds no name of a file or a layer. See `read_record`.

    Attributes
    ----------
    method, parameters
        The method's name, and its parameters with the automatic ones settled.
    strength, sigma, modality, remove_stripes, span_time, seed, tile_size, spacing
        The shared settings.
    noise_setting
        The kind of noise that was measured, or the models that were given.
    noise
        The model that was used for each channel and colour.
    choices
        What Auto chose for each channel, in words.
    blends
        The same as data, where it is known: the ``terms`` with their parameters, their ``weights``,
        and every candidate's estimated ``errors``.
    replaced_hot_pixels
        Whether that was done before denoising, in any channel.
    model
        The digest of the fitted model that was applied, if one was.
    weights, device
        The digests of the pretrained network's weights and where it ran, if it was used.
    learned_from
        ``"image"`` itself, clean ``"training"`` images, or the image of a fitted ``"model"``.
    axes, shape
        Those of the raw image.
    region
        For a preview, its start and stop along each axis.
    dtype
        The type that it was stored in. Integers were rounded and clipped.
    references, versions
        The papers behind it, and the releases of the plugin, its libraries and Python.
    """

    model_config = ConfigDict(frozen=True)

    format: Literal[2] = 2
    method: str
    parameters: dict[str, Any]
    strength: float
    sigma: float | None
    modality: str | None = None
    remove_stripes: bool | None = None
    span_time: bool | None
    seed: int
    tile_size: int | None
    spacing: list[float] | None
    noise_setting: NoiseKind | list[dict[str, Any]]
    noise: list[dict[str, Any]]
    choices: list[str]
    blends: list[dict[str, Any] | None]
    replaced_hot_pixels: bool = False
    model: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    weights: list[str] = []
    device: Device | None = None
    learned_from: Literal["image", "training", "model"]
    axes: str
    shape: list[int]
    region: list[list[int]] | None
    dtype: str = Field(pattern=r"^(u?int(8|16|32|64)|float(16|32|64|128))$")
    references: list[str]
    versions: dict[str, str]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The record in ``layer.metadata["sparse_denoise"]``. Raises `ValueError` if it is none."""
        if isinstance(values.get("format"), int) and values["format"] > _FORMAT:
            raise ValueError(f"the record is from a newer release; update {PLUGIN}")
        try:
            values = record_from_1(values) if values.get("format") == 1 else values
            record = validated(cls, {k: v for k, v in values.items() if k in cls.model_fields})
            parse(record.method, record.keywords())
        except TypeError as error:
            raise ValueError(str(error)) from None
        return record

    def describes(self, shape: Sequence[int]) -> bool:
        """Whether it can be the record of an image of this shape, whose file may reorder axes."""
        own = [stop - start for start, stop in self.region] if self.region else self.shape
        return sorted(n for n in own if n > 1) == sorted(n for n in shape if n > 1)

    def keywords(self) -> dict[str, Any]:
        """The keywords with which `denoise` makes the result, but for `axes` and `training`."""
        noise: Any = self.noise_setting
        if not isinstance(noise, str):
            noise = [from_saved(fields) for fields in noise]
            noise = noise[0] if len(noise) == 1 else noise
        shared = self.model_dump(include={*Settings.model_fields, "tile_size"} - {"noise"})
        every = {"noise": noise} | shared | self.parameters
        return {name: value for name, value in every.items() if value is not None}

    def as_python(self, **known: str) -> str:
        """A program that puts the result into ``result``, bit for bit on the same machine.

        It needs the variable ``image``, and ``training`` or ``model`` if one was used. A keyword
        of such a name is the Python expression for it.
        """
        return program(self, known)

    def as_methods(self) -> str:
        """A paragraph for the methods section of a paper, and its references."""
        return methods_text([self])
