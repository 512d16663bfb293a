"""Which images a TIFF holds, which pages make up each, and whether all of those are there."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import tifffile

from ..base import CUT_SHORT, Entry
from . import instruments, ome

# The most by which anything shrinks with no compression, PackBits, Deflate (twice) and LZW.
_MOST_SHRINKAGE = {1: 1, 32773: 64, 8: 1032, 32946: 1032, 5: 4096}
# Those, LZMA and Zstandard pack plain bytes, where others pack pictures.
_BYTE_CODECS = (32773, 8, 32946, 5, 34925, 50000)


@dataclass(frozen=True)
class TiffImage:
    """One image of an open file.

    It is all of tifffile's `series`, or else just `pages` of it. `ome` describes it alone.
    """

    file: tifffile.TiffFile
    series: Any
    shape: tuple[int, ...]
    axes: str
    pages: list[Any] | None = None
    ome: Element | None = None
    note: str = ""

    @property
    def is_contiguous(self) -> bool:
        """Whether its plain values lie in one piece in this file."""
        series = self.series
        plain = series.dtype.itemsize * 8 == series.keyframe.bitspersample
        own = self.pages is None and not series.is_multifile
        return plain and own and series.dataoffset is not None

    def all_pages(self) -> list[Any]:
        return list(self.series) if self.pages is None else self.pages


def entries(path: Path) -> list[Entry]:
    if path.suffix.lower() == ".ome":
        return ome.companion_entries(path)
    with _open(path) as file:
        if _is_micro_manager(file):
            return [
                Entry(number, tuple(sorted({_path(page) for page in image.all_pages() if page})))
                for number, image in _positions(file).items()
            ]
        if file.is_ome:
            return ome.entries(path, file.ome_metadata or "")
        return [Entry(number) for number in range(len(_series(file)))]


@contextmanager
def opened(path: Path, entry: Entry) -> Iterator[TiffImage]:
    key: Any = entry.key
    note = ""
    if isinstance(key, ome.Key):
        # Given one image alone, tifffile opens none of the others' files, and cannot mix them up.
        root = ome.isolated(path, key)
        with tifffile.TiffFile(path, omexml=ome.text(root), is_shaped=False) as file:
            series = file.series[0]
            if series.kind == "ome":
                yield TiffImage(file, series, series.shape, series.axes, ome=root)
                return
        key, note = 0, "its OME description is of other pixels, and was not used"
    with _open(path, is_ome=False if note else None) as file:
        if _is_micro_manager(file):
            yield _positions(file)[key]
            return
        series = _series(file)[key]
        image = TiffImage(file, series, series.shape, series.axes, note=note)
        if file.pages.first.is_scanimage and series.kind != "imagej":
            pages = list(series)
            sizes = instruments.scanimage_sizes(file, len(pages))
            shape, axes = (*sizes.values(), *series.keyframe.shape), "".join(sizes)
            image = replace(image, shape=shape, axes=axes + series.keyframe.axes, pages=pages)
        yield image


def _open(path: Path, **flags: Any) -> tifffile.TiffFile:
    """Open a file, without its description where that misleads."""
    # tifffile guesses where an old ScanImage file's pages lie, and can miss the last. That is
    # needed only past 2 GB, where their links overflow.
    flags["is_scanimage"] = False if path.stat().st_size < 2**31 else None
    with tifffile.TiffFile(path, **flags) as file:
        first, count = file.pages.first, len(file.pages)
        # Pillow copies a stack's description to the one page that it saves of it.
        stale = count == 1 and first.compression != tifffile.COMPRESSION.NONE
        stale &= (file.imagej_metadata or {}).get("images", 1) > 1
        # A stack that was written a page at a time has a description on each.
        by_page = (
            file.is_shaped and count > 1 and all(page.aspage().is_shaped for page in file.pages)
        )
    return tifffile.TiffFile(
        path, is_imagej=False if stale else None, is_shaped=False if by_page else None, **flags
    )


def _series(file: tifffile.TiffFile) -> list[Any]:
    """The file's images, without thumbnails."""
    return [series for series in file.series if not series.keyframe.is_reduced] or file.series


def _path(page: Any) -> Path:
    return Path(page.parent.filehandle.path)


def _is_micro_manager(file: tifffile.TiffFile) -> bool:
    return file.is_mmstack and file.series[0].kind == "mmstack"


def _positions(file: tifffile.TiffFile) -> dict[int, TiffImage]:
    """The stage positions in one of Micro-Manager's files, by their numbers."""
    series: Any = file.series[0]
    plane = series.keyframe.shape
    axes = series.axes[: -len(plane)]
    pages = np.fromiter((p if p and p.offset else None for p in series), object)
    pages = pages.reshape(series.shape[: -len(plane)])
    stacks = np.moveaxis(pages, axes.index("R"), 0) if "R" in axes else pages[None]
    own = [
        stack
        for stack in (stacks[i, ...] for i in range(len(stacks)))
        if any(page and page.parent is file for page in stack.flat)
    ]
    metadata = file.micromanager_metadata or {}
    numbers = np.unique(metadata["IndexMap"][:, 3]).tolist()
    axes, images = axes.replace("R", ""), {}
    for number, stack in zip(numbers, own, strict=True):
        note, root = "", None
        if axes.startswith("T"):
            whole = [all(frame) for frame in stack.reshape(len(stack), -1)]
            count, planned = sum(whole), int(metadata["Summary"]["Frames"])
            if 0 < count < planned and all(whole[:count]):
                note = f"only {count} of the {planned} planned time points are there"
                stack = stack[:count]
        with suppress(ParseError, IndexError):
            root = ome.position(file.ome_metadata or "", number)
        layout = (*stack.shape, *plane), axes + series.keyframe.axes
        images[number] = TiffImage(file, series, *layout, list(stack.flat), root, note)
    return images


def check_whole(image: TiffImage) -> None:
    """tifffile reads what there is of a file that is cut short, and fills in zeros."""
    file, series = image.file, image.series
    stated = 0
    if file.is_imagej and image.pages is None and image.ome is None and len(file.series) == 1:
        stated = (file.imagej_metadata or {}).get("images", 1) * series.keyframe.size
    handle, tiff = file.filehandle, file.tiff
    ended = True
    if image.pages is None or (handle.size < 2**31 and not file.is_mmstack):
        handle.seek(file.pages.next_page_offset or 0)
        ended = handle.read(tiff.offsetsize) == bytes(tiff.offsetsize)
    # OME's description comes last in the file, and is passed over if it cannot be read.
    first = file.pages.first
    handle.seek(first.offset)
    (n_tags,) = struct.unpack(tiff.tagnoformat, handle.read(tiff.tagnosize))
    ended &= len(first.tags) >= n_tags or bool(first.description)
    pages = [series.keyframe] if image.is_contiguous else image.all_pages()
    ended &= math.prod(image.shape) >= stated and all(map(_is_whole, pages))
    if not (ended and _has_last_rows(series.keyframe)):
        raise ValueError(f"{CUT_SHORT}: some of its planes or rows are missing")


def _has_last_rows(page: Any) -> bool:
    """Whether the last strip unpacks to its size. Newer releases of tifffile pad a short one."""
    packed = page.compression in _BYTE_CODECS and page.compression in tifffile.TIFF.DECOMPRESSORS
    if not packed or page.is_tiled or page.fillorder != 1 or page.is_subsampled:
        return True
    last = math.prod(page.chunked) - 1
    with Path(page.parent.filehandle.path).open("rb") as file:
        file.seek(page.dataoffsets[last])
        strip = tifffile.TIFF.DECOMPRESSORS[page.compression](file.read(page.databytecounts[last]))
    rows = (page.imagelength - 1) % page.rowsperstrip + 1
    return bool(8 * len(strip) >= rows * math.prod(page.shaped[-2:]) * np.min(page.bitspersample))


def _is_whole(page: Any) -> bool:
    if page is None:
        return False
    keyframe, counts = page.keyframe, page.databytecounts
    if keyframe.is_final and len(counts) == 1:
        counts = (counts[0] or keyframe.nbytes,)  # Some writers leave a lone strip's size open.
    elif len(counts) < math.prod(keyframe.chunked):
        return False
    ends = map(sum, zip(page.dataoffsets, counts, strict=False))
    if max(ends) > page.parent.filehandle.size:
        return False
    if not all(counts):  # Slide scanners leave out the tiles that they did not scan.
        return keyframe.is_tiled and any(counts)
    shrinkage = _MOST_SHRINKAGE.get(keyframe.compression, math.inf)
    size = keyframe.size * np.min(keyframe.bitspersample) // 8
    return keyframe.is_subsampled or sum(counts) * shrinkage >= size
