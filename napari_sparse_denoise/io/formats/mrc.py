"""MRC, with mrcfile's description of its header."""

import gzip
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...utils.aliases import Tick
from ..arrays import RawArray, check_memory, pieces
from ..dataset import Axis, Dataset
from .base import CUT_SHORT, Entry, Format, Options, check_letters, check_type, library

_TYPES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2"}
_OTHER_MODES = {3: "complex", 4: "complex", 16: "RGB", 101: "4-bit"}
# Stacks of images, such as tilt series, whatever their space group.
_STACKS = (".mrcs", ".st", ".ali")
# Where IMOD and Priism mark their files, as indices of 4-byte and of 2-byte words.
_IMOD_STAMP, _IMOD_FLAGS, _IMOD = 38, 39, 1146047817
_PRIISM_MARK, _PRIISM = 48, -16224
_SIGNED_BYTES, _ORIGIN_AS_STANDARD = 1, 4
_ORDER = ("mapc", "mapr", "maps")


def read(path: Path, _: Entry) -> Dataset:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        header = _header(file.read(1024))
        shape, dtype = _shape(header), _dtype(header)
        offset, length = header.nbytes + int(header["nsymbt"]), math.prod(shape) * dtype.itemsize
        if size < offset + length:
            raise ValueError(CUT_SHORT)
        extended = file.read(offset - header.nbytes)
        if packed:
            check_memory(length)
        data: Any = (
            np.frombuffer(file.read(length), dtype).reshape(shape)
            if packed
            else RawArray(path, shape, dtype, offset)
        )
    # No patch may span a stack of images, which space group 0 marks.
    stack = not header["ispg"] or path.suffix.lower() in _STACKS
    letters = {2: "YX", 3: "TYX" if stack else "ZYX", 4: "TZYX"}[len(shape)]
    space, affine = _geometry(header)
    axes = tuple(space.get(letter, Axis(letter)) for letter in letters)
    stated = () if "Z" in letters else (space["Z"],)
    return Dataset(
        data, axes, affine=affine, native={"mrc": (header, extended, axes)}, stated=stated
    )


def _header(raw: bytes) -> Any:
    """In the byte order in which it makes sense. Many programs leave out the stamp that says."""
    layout = library("mrcfile.dtypes", "mrc", "mrcfile").HEADER_DTYPE
    if len(raw) < layout.itemsize:
        raise ValueError(CUT_SHORT)
    readings = (np.frombuffer(raw, layout.newbyteorder(order)).reshape(()) for order in "<>")
    sound = [
        header
        for header in readings
        if int(header["mode"]) in _TYPES | _OTHER_MODES
        and min(int(header[name]) for name in ("nx", "ny", "nz")) > 0 <= header["nsymbt"]
    ]
    if not sound:
        raise ValueError("it does not begin with an MRC header")
    header = min(sound, key=lambda header: math.prod(_shape(header))).copy()
    if _words(header, "i2")[_PRIISM_MARK] == _PRIISM:
        raise ValueError("it is a DeltaVision file, whose planes mix channels; save it as OME-TIFF")
    if kind := _OTHER_MODES.get(int(header["mode"])):
        raise ValueError(f"it holds {kind} values (mode {header['mode']}); save it as real numbers")
    return header


def _words(header: Any, kind: str) -> Any:
    """A view of the header as numbers, for the fields that only some programs have."""
    return header.reshape(1).view(header.dtype["mode"].str[0] + kind)


def _imod_flags(header: Any) -> int | None:
    words = _words(header, "i4")
    return int(words[_IMOD_FLAGS]) if words[_IMOD_STAMP] == _IMOD else None


def _origin_sign(header: Any) -> int:
    """IMOD counts it the other way, unless it says otherwise."""
    flags = _imod_flags(header)
    return 1 if flags is None or flags & _ORIGIN_AS_STANDARD else -1


def _shape(header: Any) -> tuple[int, ...]:
    nx, ny, nz, mz, group = (int(header[name]) for name in ("nx", "ny", "nz", "mz", "ispg"))
    if 401 <= group <= 630 and mz > 0 and nz % mz == 0:
        return nz // mz, mz, ny, nx
    return (ny, nx) if nz == 1 and not group else (nz, ny, nx)


def _dtype(header: Any) -> np.dtype[Any]:
    """Bytes are signed by the standard. IMOD says when they are not, and elsewhere the range."""
    code, flags = _TYPES[int(header["mode"])], _imod_flags(header)
    unsigned = (
        header["dmin"] >= 0 and header["dmax"] > 127 if flags is None else not flags & _SIGNED_BYTES
    )
    return np.dtype(header.dtype["mode"].str[0] + ("u1" if code == "i1" and unsigned else code))


def _geometry(header: Any) -> tuple[dict[str, Axis], Any]:
    """The axes of columns, rows and sections; and an affine if they are swapped or skewed."""
    along = [int(header[name]) - 1 for name in _ORDER]
    along = along if sorted(along) == [0, 1, 2] else [0, 1, 2]
    counts = np.array([header[f"m{letter}"] for letter in "xyz"], float)
    steps = (header["cella"].item() / np.where(counts > 0, counts, np.inf))[along]
    steps = steps.astype(np.float32).astype(float)
    origins = _origin_sign(header) * np.array(header["origin"].item())[along]
    if not origins.any():
        origins = steps * [header[f"n{letter}start"] for letter in "xyz"]
    axes = {c: Axis.of(c, s, "angstrom", o) for c, s, o in zip("XYZ", steps, origins, strict=True)}

    angles = np.radians([angle or 90 for angle in header["cellb"].item()])
    (a, b, c), sine = np.cos(angles), np.sin(angles[2])
    if not steps.all() or (along == [0, 1, 2] and np.allclose([a, b, c], 0, atol=1e-6)):
        return axes, None
    tilt = (a - b * c) / sine
    cell = np.array([[1, c, b], [0, sine, tilt], [0, 0, np.sqrt(1 - b**2 - tilt**2)]])[:, along]
    affine = np.eye(4)
    affine[:3] = np.c_[cell * steps, cell @ origins]
    return axes, affine


def check(dataset: Dataset) -> None:
    check_letters(dataset, "TZYX" if "T" in dataset.letters else "QZYX", "MRC")
    check_type(dataset, "int8 uint8 int16 uint16 float16 float32", "MRC")
    library("mrcfile", "mrc")


def write(path: Path, dataset: Dataset, options: Options, tick: Tick) -> None:
    """Unsigned bytes become 16-bit, as programs do not agree on how to read them."""
    mrcfile, dataset = library("mrcfile", "mrc"), dataset.ordered("TQZYX")
    shape = dataset.data.shape
    mode = mrcfile.utils.mode_from_dtype(dataset.data.dtype.newbyteorder("="))
    with mrcfile.new(path) as file:
        fresh = np.array(file.header)
    # The source's header goes whole, as its spare fields say how to read the extended one.
    source, extended, axes = dataset.native.get("mrc", (fresh, b"", ()))
    header = source.copy()
    header["nx"], header["ny"], header["nz"] = shape[-1], shape[-2], math.prod(shape[:-2])
    header["mode"], header["map"], header["nversion"] = mode, fresh["map"], fresh["nversion"]
    order = header.dtype["mode"].str[0]
    header["machst"] = mrcfile.utils.machine_stamp_from_byte_order(order)
    if _imod_flags(header) is not None and mode == 0:
        _words(header, "i4")[_IMOD_FLAGS] |= _SIGNED_BYTES
    if axes != dataset.axes:
        _calibrate(header, dataset)

    planes: list[tuple[float, ...]] = []
    with path.open("wb") as out:
        out.write(header.tobytes() + extended)
        for plane in pieces(dataset.data, shape[-2:]):
            tick(len(planes) / header["nz"])
            out.write(plane.astype(order + _TYPES[mode]).tobytes())
            with np.errstate(invalid="ignore"):
                mean, variance = plane.mean(dtype=float), plane.var(dtype=float)
            planes.append((plane.min(), plane.max(), mean, variance))
        lows, highs, means, variances = np.array(planes, float).T
        # The standard's way to say that they are not known.
        summary: Any = 0, -1, -2, -1
        if np.isfinite(means).all():
            summary = lows.min(), highs.max(), means.mean(), np.sqrt(variances.mean() + means.var())
        header["dmin"], header["dmax"], header["dmean"], header["rms"] = summary
        out.seek(0)
        out.write(header.tobytes())


def _calibrate(header: Any, dataset: Dataset) -> None:
    group = 0 if "Z" not in dataset.letters else 401 if len(dataset.axes) == 4 else 1
    header["ispg"] = header["ispg"] if 0 < header["ispg"] < 401 and group == 1 else group
    for number, (letter, field) in enumerate(zip("XYZ", _ORDER, strict=True)):
        axis = dataset.axis(letter).in_unit("angstrom")
        name = "xyz"[int(header[field]) - 1 if 1 <= header[field] <= 3 else number]
        header[f"m{name}"], header[f"n{letter.lower()}start"] = dataset.size(letter), 0
        header["cella"][name] = axis.step * dataset.size(letter) if axis.is_calibrated else 0
        header["origin"][name] = _origin_sign(header) * axis.origin


MRC = Format("MRC", (".mrc", ".map", ".rec", *_STACKS), read, write, check)
PACKED_MRC = replace(MRC, suffixes=(".map.gz", ".mrc.gz"), write=None, converted="mrc")
