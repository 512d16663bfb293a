"""NIfTI, through nibabel. Its axes are X, Y, Z, T; ours are the reverse."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...pipeline.sinks import cast
from ..arrays import pieces
from ..dataset import Axis, Dataset
from .base import Format, Options, Tick, check_letters, check_type, library

_UNITS = {"millimeter": "mm", "micrometer": "micron", "meter": "meter"}
_TIMES = {"second": "sec", "millisecond": "msec", "microsecond": "usec"}
# Geometry and timing alone are carried over. The text fields and extensions may name a patient.
_KEPT = (
    "pixdim xyzt_units toffset dim_info slice_start slice_end slice_code slice_duration "
    "qform_code sform_code quatern_b quatern_c quatern_d qoffset_x qoffset_y qoffset_z "
    "srow_x srow_y srow_z"
)
_TYPES = "uint8 int8 uint16 int16 uint32 int32 uint64 int64 float32 float64"


def read(path: Path, _: int) -> Dataset:
    image = library("nibabel", "medical").load(path)
    header, shape = image.header, image.shape
    if len(shape) > 5 or image.get_data_dtype().names:
        raise ValueError("only NIfTI images of plain numbers, with up to five axes, can be read")
    space, time = header.get_xyzt_units()
    units = [space] * 3 + [time, None]
    axes = tuple(map(Axis.of, "XYZTC"[: len(shape)], header.get_zooms(), units))
    native = {key: header[key].copy() for key in _KEPT.split()}
    packed = path.suffix.lower() == ".gz"
    data = np.asanyarray(image.dataobj).T if packed else _Reversed(image.dataobj)
    stored = image.get_data_dtype(), image.dataobj.slope, image.dataobj.inter
    return Dataset(
        data, axes[::-1], affine=image.affine, native={"nifti": native, "stored": stored}
    )


class _Reversed:
    """nibabel's proxy, which reads and rescales as it is sliced, with its axes reversed."""

    def __init__(self, proxy: Any) -> None:
        self._proxy, self.shape = proxy, proxy.shape[::-1]
        self.dtype = np.asarray(proxy[tuple(slice(n - 1, n) for n in proxy.shape)]).dtype

    def __getitem__(self, key: tuple[slice, ...]) -> Any:
        return self._proxy[key[::-1]].T


def check(dataset: Dataset) -> None:
    check_letters(dataset, "CTZYX", "NIfTI")
    check_type(dataset, _TYPES, "NIfTI")
    library("nibabel", "medical")


def write(path: Path, dataset: Dataset, options: Options, tick: Tick) -> None:
    nibabel = library("nibabel", "medical")
    dataset = dataset.ordered("CTZYX")
    ndim = 1 + max("XYZTC".index(letter) for letter in dataset.letters)
    shape = [dataset.size(letter) for letter in "XYZTC"[:ndim]]
    header = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape)
    if "nifti" in dataset.native and dataset.affine is not None:
        for key, value in dataset.native["nifti"].items():
            header[key] = value
    else:
        _calibrate(header, dataset)

    # Values that were stored as scaled integers are read as floats, and go back the same way.
    dtype, slope, intercept = dataset.data.dtype, 1.0, 0.0
    if options.keep_type and "stored" in dataset.native:
        dtype, slope, intercept = dataset.native["stored"]
    header.set_data_dtype(dtype.newbyteorder("="))
    header.set_slope_inter(slope, intercept)
    header.set_data_offset(header.single_vox_offset)
    count = np.prod(shape[2:], dtype=int)
    with nibabel.openers.Opener(str(path), "wb") as file:
        header.write_to(file)
        for done, plane in enumerate(pieces(dataset.data, dataset.data.shape[-2:])):
            tick(done / count)
            if (slope, intercept) != (1, 0):
                plane = cast((plane - intercept) / slope, header.get_data_dtype())
            file.write(plane.astype(header.get_data_dtype()).tobytes())


def _calibrate(header: Any, dataset: Dataset) -> None:
    x, t = dataset.axis("X"), dataset.axis("T")
    unit = x.unit and (x.unit if x.unit in _UNITS else "micrometer")
    time = t.unit and (t.unit if t.unit in _TIMES else "second")
    space = [dataset.axis(letter) for letter in "XYZ"]
    affine = dataset.affine
    if affine is None:
        affine = np.diag([*(axis.step_in(unit) for axis in space), 1])
        affine[:3, 3] = [replace(axis, step=axis.origin).step_in(unit) for axis in space]
    code = "aligned" if dataset.affine is None else "scanner"
    header.set_qform(affine, code)
    header.set_sform(affine, code)
    header["pixdim"][4] = t.step_in(time)
    header.set_xyzt_units(_UNITS.get(unit or ""), _TIMES.get(time or ""))


NIFTI = Format("NIfTI", (".nii.gz", ".nii"), read, write, check)
