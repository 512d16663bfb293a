"""A model as one NPZ file: a JSON header and plain arrays. The manual describes the format."""

import hashlib
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from ..algorithms import Method, State
from ..noise import KINDS, Correlation, Gaps, NoiseModel
from .channel import Channel, Mender
from .settings import Settings, make_method, validated
from .stabiliser import Stabiliser

FORMAT, VERSION = "napari-sparse-denoise model", 1
#: The most that a file may hold, unpacked. A channel's model is rarely over a megabyte.
MOST_BYTES = 10**9


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Noise(_Entry):
    kind: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, model: NoiseModel) -> "_Noise":
        names = {kind: name for name, kind in KINDS.items()}
        return cls(kind=names.get(type(model), type(model).__name__), fields=model.model_dump())

    def build(self) -> NoiseModel:
        return validated(KINDS[self.kind], self.fields)


class _Method(_Entry):
    name: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, method: Method) -> "_Method":
        return cls(name=method.name, parameters=method.model_dump())

    def build(self) -> Method:
        method = make_method(self.name, self.parameters)
        method.check_resolved()
        return method


class _Channel(_Entry):
    noise: list[_Noise] = Field(min_length=1, max_length=3)
    measured: list[_Noise]
    correlations: list[Correlation]
    gaps: list[Gaps]
    origin: list[float]
    mixing: list[list[float]]
    state: list[str]
    mender: _Method | None
    mender_state: list[str]


class _Header(_Entry):
    format: str
    version: Literal[1]
    written_by: str
    method: _Method
    settings: dict[str, Any]
    channels: list[_Channel] = Field(min_length=1)


def _arrays(method: Method, settings: Settings, channels: Sequence[Channel]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for number, channel in enumerate(channels):
        arrays |= {f"{number}/state/{name}": array for name, array in channel.state.items()}
        if channel.mender:
            arrays |= {f"{number}/mender/{name}": a for name, a in channel.mender.state.items()}
    # Known noise is kept with each channel. How to run is for the machine that runs it to say.
    kept = settings.model_dump(exclude={"noise", "tile_size", "threads"})
    header = _Header(
        format=FORMAT,
        version=1,
        written_by=version("napari-sparse-denoise"),
        method=_Method.of(method),
        settings=kept | {"noise": settings.noise if isinstance(settings.noise, str) else "auto"},
        channels=[_describe(channel) for channel in channels],
    )
    arrays["header"] = np.frombuffer(header.model_dump_json().encode(), np.uint8)
    return arrays


def digest(method: Method, settings: Settings, channels: Sequence[Channel]) -> str:
    """A digest of all that the model's file would hold."""
    total = hashlib.sha256()
    for name, values in sorted(_arrays(method, settings, channels).items()):
        array = np.asarray(values)
        total.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return total.hexdigest()


def write(path: Path, method: Method, settings: Settings, channels: Sequence[Channel]) -> None:
    """Write the file under another name, and rename it once it is whole."""
    for kind in {type(n) for c in channels for n in c.stabiliser.noise} - {*KINDS.values()}:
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


def read(path: Path) -> tuple[Method, Settings, tuple[Channel, ...]]:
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
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _read(archive: Any) -> tuple[Method, Settings, tuple[Channel, ...]]:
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
    header = validated(_Header, dict(fields))
    method = header.method.build()
    channels = (_build(entry, method, archive, n) for n, entry in enumerate(header.channels))
    return method, validated(Settings, header.settings), tuple(channels)


def _describe(channel: Channel) -> _Channel:
    stabiliser, mender = channel.stabiliser, channel.mender
    return _Channel(
        noise=[_Noise.of(model) for model in stabiliser.noise],
        measured=[_Noise.of(model) for model in channel.measured],
        correlations=list(stabiliser.correlations),
        gaps=list(channel.gaps),
        origin=stabiliser.origin.tolist(),
        mixing=stabiliser.mixing.tolist(),
        state=list(channel.state),
        mender=_Method.of(mender.method) if mender else None,
        mender_state=list(mender.state) if mender else [],
    )


def _build(entry: _Channel, method: Method, archive: Any, number: int) -> Channel:
    noise = tuple(model.build() for model in entry.noise)
    noisy = sum(not model.is_noiseless for model in noise)
    components = len(entry.correlations)
    if (len(entry.origin), len(entry.gaps), len(entry.measured)) != (noisy, len(noise), len(noise)):
        raise ValueError("its colours do not agree")
    mixing = np.reshape(entry.mixing, (components, noisy))
    stabiliser = Stabiliser(noise, np.array(entry.origin), mixing, tuple(entry.correlations))

    def arrays(part: str, names: list[str]) -> State:
        return {name: _finite(archive[f"{number}/{part}/{name}"]) for name in names}

    state = arrays("state", entry.state)
    if components and not method.raw_values:
        method.check_state(state, components)
    mender = entry.mender and Mender(entry.mender.build(), arrays("mender", entry.mender_state))
    if mender and not mender.method.raw_values:
        raise ValueError(f"{mender.method.title} mends no impulses")
    measured = tuple(model.build() for model in entry.measured)
    return Channel(stabiliser, tuple(entry.gaps), state, mender or None, measured)


def _finite(array: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite(array).all():
        raise ValueError("an array is not finite")
    return array
