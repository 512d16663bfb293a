"""A model as one NPZ file: a JSON header and plain arrays. The manual describes the format."""

import hashlib
import json
import os
import secrets
import zipfile
import zlib
from collections import ChainMap
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from ...algorithms import METHODS, Fitted, ImpulseFilter, Method
from ...algorithms.base import SavedDenoiser, SavedMethod, UnknownMethodError
from ...noise import Correlation, InvalidPixels
from ...noise.saved import BUILT_IN, SavedNoise
from ..fitting.channel import ChannelModel
from ..fitting.components import Components
from ..fitting.stabiliser import Stabiliser
from ..settings import Settings, validated
from .migrations import model_from_1

FORMAT, VERSION = "napari-sparse-denoise model", 2
#: The most that a file may hold, unpacked. A channel's model is rarely over a megabyte.
MOST_BYTES = 10**9


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Stage(_Entry):
    """A fitted method, with the file's name for each array of its state."""

    method: SavedDenoiser
    arrays: dict[str, str]


class _Channel(_Entry):
    impulse_filter: _Stage | None
    invalid: list[InvalidPixels]
    noise: list[SavedNoise] = Field(min_length=1, max_length=3)
    origin: list[float]
    mixing: list[list[float]]
    correlations: list[Correlation]
    denoiser: _Stage | None
    measured: list[SavedNoise]
    conservation: int = Field(ge=0, le=64)
    along: Literal["T", "Z"] = "T"
    repeats: bool = False


class _Header(_Entry):
    format: str
    version: Literal[2]
    written_by: str
    method: SavedMethod
    settings: dict[str, Any]
    channels: list[_Channel] = Field(min_length=1)


def _arrays(method: Method, settings: Settings, channels: Sequence[ChannelModel]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}

    def stage(fitted: Fitted | None) -> _Stage | None:
        if fitted is None:
            return None
        names = {name: str(len(arrays) + number) for number, name in enumerate(fitted.state)}
        arrays.update({names[name]: array for name, array in fitted.state.items()})
        return _Stage(method=fitted.method, arrays=names)

    entries = [
        _Channel(
            impulse_filter=stage(channel.impulse_filter),
            invalid=list(channel.invalid),
            noise=list(channel.stabiliser.noise),
            origin=channel.stabiliser.origin.tolist(),
            mixing=channel.components.mixing.tolist(),
            correlations=list(channel.components.correlations),
            denoiser=stage(channel.denoiser),
            measured=list(channel.measured),
            conservation=channel.conservation,
            along=channel.along,
            repeats=channel.repeats,
        )
        for channel in channels
    ]
    # Noise that was given is kept with each channel.
    kind = settings.noise if isinstance(settings.noise, str) else "auto"
    header = _Header(
        format=FORMAT,
        version=2,
        written_by=version("napari-sparse-denoise"),
        method=method,
        settings=settings.model_dump(exclude={"noise"}) | {"noise": kind},
        channels=entries,
    )
    return arrays | {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)}


def digest(method: Method, settings: Settings, channels: Sequence[ChannelModel]) -> str:
    """Of all that the model's file would hold. Saving and loading it changes nothing."""
    arrays = _arrays(method, settings, channels)
    header = json.loads(arrays.pop("header").tobytes(), parse_int=float) | {"written_by": ""}
    total = hashlib.sha256(json.dumps(header).encode())
    for name, values in sorted(arrays.items()):
        array = np.asarray(values)
        total.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return total.hexdigest()


def write(path: Path, method: Method, settings: Settings, channels: Sequence[ChannelModel]) -> None:
    """Write the file under another name, and rename it once it is whole."""
    for kind in {type(n) for c in channels for n in c.stabiliser.noise} - {*BUILT_IN}:
        raise TypeError(f"noise: a {kind.__name__} cannot be saved; only the built-in kinds")
    arrays = _arrays(method, settings, channels)
    if (size := sum(np.asarray(array).nbytes for array in arrays.values())) > MOST_BYTES:
        raise ValueError(f"the model holds {size / 1e9:.1f} GB, and a file at most 1 GB")

    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[Method, Settings, tuple[ChannelModel, ...]]:
    """The parts of a model. Raises `ValueError` for any file that is not a whole one."""
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise ValueError(f"{path}: is not a Sparse denoise model")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                return _read(archive)
        except _Refusal as refusal:
            raise ValueError(f"{path}: {refusal}") from None
        except UnknownMethodError as error:
            raise ValueError(
                f"{path}: uses the method {error.args[0]!r:.40}, which this release lacks; "
                "update napari-sparse-denoise"
            ) from None
        except _DAMAGE as error:
            reason = str(error).partition("\n")[0][:100] or type(error).__name__
            raise ValueError(f"{path}: the model is damaged ({reason})") from None


class _Refusal(Exception):
    """Why a file that is not damaged cannot be opened."""


# What the zip, NPY and JSON readers raise for bytes that are not as they were written.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _read(archive: Any) -> tuple[Method, Settings, tuple[ChannelModel, ...]]:
    if (size := sum(member.file_size for member in archive.zip.infolist())) > MOST_BYTES:
        raise _Refusal(f"holds {size / 1e9:,.1f} GB, and a model at most 1 GB")
    text = np.asarray(archive["header"]).tobytes() if "header" in archive.files else b""
    if FORMAT.encode() not in text:
        raise _Refusal("is not a Sparse denoise model")
    fields = json.loads(text)
    if fields["version"] > VERSION:
        raise _Refusal(
            f"is a model of format {fields['version']}, and this release reads up to {VERSION}; "
            "update napari-sparse-denoise"
        )
    archive = ChainMap({}, archive)
    header = validated(_Header, model_from_1(fields, archive) if fields["version"] == 1 else fields)
    if header.method.name not in METHODS:
        raise UnknownMethodError(header.method.name)
    channels = tuple(_channel(entry, header.method, archive) for entry in header.channels)
    return header.method, validated(Settings, header.settings), channels


def _channel(entry: _Channel, method: Method, archive: Any) -> ChannelModel:
    stabiliser = Stabiliser(tuple(entry.noise), np.array(entry.origin))
    colours, noisy, count = len(entry.noise), len(stabiliser.colours), len(entry.correlations)
    if (len(entry.origin), len(entry.invalid)) != (noisy, colours) or len(entry.measured) % colours:
        raise ValueError("its colours do not agree")
    components = Components(np.reshape(entry.mixing, (count, noisy)), tuple(entry.correlations))

    def fitted(stage: _Stage | None) -> Fitted | None:
        if stage is None:
            return None
        state = {name: _finite(archive[key]) for name, key in stage.arrays.items()}
        return Fitted(stage.method, state)

    first, second = fitted(entry.impulse_filter), fitted(entry.denoiser)
    if first and not isinstance(first.method, ImpulseFilter):
        raise ValueError(f"{first.method.name} is no impulse filter")
    fits = not second or method.weighs_time or second.method.series == method.series
    if bool(second) != bool(count) or not fits:
        raise ValueError("its denoiser does not fit the rest")
    if second:
        second.method.check_state(second.state, count)
    invalid, measured = tuple(entry.invalid), tuple(entry.measured)
    rest = entry.conservation, entry.along, entry.repeats
    return ChannelModel(first, invalid, stabiliser, components, second, measured, *rest)


def _finite(array: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite(array).all():
        raise ValueError("an array is not finite")
    return array
