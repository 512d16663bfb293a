"""PNG and JPEG, through Pillow, and NumPy's own NPY. None of them holds a calibration."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ...pipeline.running.sinks import cast
from ...pipeline.view.axes import guess_axes
from ...utils.aliases import Tick
from ..arrays import RawArray, pieces
from ..dataset import Dataset, plain
from .base import Entry, Format, Options, check_letters, library
from .palettes import through_palette

# Where a PNG states its bit depth and colour type.
_PNG_DEPTH, _PNG_COLOUR = 24, 25


def read_picture(path: Path, _: Entry) -> Dataset:
    with Image.open(path, formats=["PNG", "JPEG"]) as picture, path.open("rb") as file:
        if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
            raise ValueError("an animated PNG cannot be read; save its frames as a TIFF")
        start, note = file.read(32), ""
        if picture.format == "PNG" and start[_PNG_DEPTH] == 16 and start[_PNG_COLOUR]:
            # Pillow would keep only 8 bits of each colour.
            values = library("imagecodecs", "all").png_decode(path.read_bytes())
            values = values[..., [0, 0, 0, 1]] if values.shape[-1] == 2 else values
        else:
            upright = ImageOps.exif_transpose(picture)
            if picture.mode == "P" and not picture.has_transparency_data:
                palette = np.reshape(upright.getpalette() or [], (-1, 3)).astype(np.uint8)
                values = through_palette(np.asarray(upright), palette)
            elif picture.mode in ("P", "PA", "LA", "CMYK"):
                values = np.asarray(upright.convert("RGB" if picture.mode == "CMYK" else "RGBA"))
            else:
                values = np.asarray(upright)
            if picture.mode == "P" and values.ndim == 3:
                note = "its palette was read as colours; for the indices, save it as greyscale"
        native = {"dpi": picture.info["dpi"]} if all(picture.info.get("dpi", [0])) else {}
    return plain(values, "YXS"[: values.ndim], note=note, native=native)


def check_png(dataset: Dataset) -> None:
    check_letters(dataset, "YXS", "PNG")
    dtype = dataset.data.dtype.name
    if dtype not in ("uint8", "uint16"):
        raise ValueError(f"PNG cannot hold {dtype}; keep an 8 or 16-bit type, or write TIFF")
    if dtype == "uint16" and "S" in dataset.letters:
        library("imagecodecs", "all")


def write_png(path: Path, dataset: Dataset, options: Options, tick: Tick) -> str | None:
    data = dataset.ordered("YXS").data
    values = next(pieces(data, data.shape)).astype(data.dtype.newbyteorder("="))
    if dataset.black is not None:
        values = cast(dataset.black - values, values.dtype)
    if values.ndim == 3 and values.itemsize == 2:
        path.write_bytes(library("imagecodecs", "all").png_encode(values))
    else:
        Image.fromarray(values).save(path, "PNG", dpi=dataset.native.get("dpi"))
    notes = {
        "its values were inverted, so that it looks the same": dataset.black is not None,
        "its source asks to be shown turned, which PNG cannot": dataset.native.get("orientation", 1)
        != 1,
    }
    return "; ".join(note for note, applies in notes.items() if applies)


def read_npy(path: Path, _: Entry) -> Dataset:
    data = np.lib.format.open_memmap(path, "r")
    lazy = RawArray(path, data.shape, data.dtype, data.offset) if data.flags.c_contiguous else data
    # Planes three or four pixels wide are far less likely than colour.
    labels = [""] * (data.ndim - 1) + ["S" if data.ndim > 2 else ""]
    letters = guess_axes(labels[: data.ndim], data.shape)
    return plain(lazy, letters, note="its last axis was taken as colour" if "S" in letters else "")


def write_npy(path: Path, dataset: Dataset, options: Options, tick: Tick) -> None:
    data = dataset.data
    header = {"descr": data.dtype.str, "fortran_order": False, "shape": tuple(data.shape)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for part in pieces(data, data.shape[-2 - (dataset.letters[-1] == "S") :]):
            tick(0)
            file.write(part.tobytes())


PNG = Format("PNG", (".png",), read_picture, write_png, check_png)
JPEG = Format("JPEG", (".jpg", ".jpeg"), read_picture, converted="tif")
NPY = Format("NPY", (".npy",), read_npy, write_npy)
