"""MRC, through mrcfile."""

from pathlib import Path

import numpy as np

from ..arrays import RawArray, pieces
from ..dataset import Axis, Dataset
from .base import Format, Options, Tick, check_letters, check_type, library

_KEPT = "nxstart nystart nzstart mx my mz cella cellb mapc mapr maps ispg origin exttyp"


def read(path: Path, _: int) -> Dataset:
    # Permissive, because many programs leave out a stamp that says nothing about the data.
    with library("mrcfile", "mrc").mmap(path, permissive=True) as file:
        header, data = file.header, file.data
        if data is None:
            raise ValueError("the file is cut short, or is not an MRC file")
        # Space group 0 marks a stack of images, such as a tilt series: no patch may span it.
        letters = {2: "YX", 3: "ZYX" if header.ispg else "TYX", 4: "TZYX"}[data.ndim]
        sizes = dict(zip((1, 2, 3), file.voxel_size.item(), strict=True))
        along = {"Z": int(header.maps), "Y": int(header.mapr), "X": int(header.mapc)}
        axes = tuple(Axis.of(c, sizes.get(along.get(c, 0)), "angstrom") for c in letters)
        native = {key: header[key].copy() for key in _KEPT.split()}
        return Dataset(
            RawArray(path, data.shape, data.dtype, header.nbytes + int(header.nsymbt)),
            axes,
            native={"mrc": (native, np.array(file.extended_header))},
        )


def check(dataset: Dataset) -> None:
    check_letters(dataset, "TZYX" if "T" in dataset.letters else "QZYX", "MRC")
    check_type(dataset, "int8 int16 uint16 float16 float32", "MRC")
    library("mrcfile", "mrc")


def write(path: Path, dataset: Dataset, options: Options, tick: Tick) -> None:
    mrcfile, dataset = library("mrcfile", "mrc"), dataset.ordered("TQZYX")
    shape, dtype = dataset.data.shape, dataset.data.dtype.newbyteorder("=")
    fields, extended = dataset.native.get("mrc", ({}, None))
    mode = mrcfile.utils.mode_from_dtype(dtype)
    with mrcfile.new_mmap(path, shape, mode, extended_header=extended) as file:
        if len(shape) == 3 and "Z" not in dataset.letters:
            file.set_image_stack()
        space = [dataset.axis(letter) for letter in "XYZ"]
        file.voxel_size = [axis.step_in("angstrom") * axis.is_calibrated for axis in space]
        for key, value in fields.items():
            file.header[key] = value
        if len(shape) == 3:
            file.header.ispg = max(1, file.header.ispg) if "Z" in dataset.letters else 0
        offset = file.header.nbytes + int(file.header.nsymbt)

    # By plain writes: a mapped file would stay in memory, and crash on a full disk.
    planes: list[tuple[float, ...]] = []
    with path.open("r+b") as out:
        out.seek(offset)
        for plane in pieces(dataset.data, shape[-2:]):
            tick(len(planes) / np.prod(shape[:-2]))
            out.write(plane.astype(dtype).tobytes())
            planes.append(
                (plane.min(), plane.max(), plane.mean(dtype=float), plane.var(dtype=float))
            )
    lows, highs, means, variances = np.transpose(planes)
    with mrcfile.mmap(path, "r+") as file:
        file.header.dmin, file.header.dmax, file.header.dmean = (
            lows.min(),
            highs.max(),
            means.mean(),
        )
        file.header.rms = np.sqrt(variances.mean() + means.var())
        if not np.isfinite(means).all():
            file.reset_header_stats()


MRC = Format("MRC", (".mrc", ".map", ".rec", ".mrcs", ".st"), read, write, check)
