"""Finding the images in files and folders, and opening them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..pipeline.view.backing import holds_zarr
from .arrays import loaded
from .dataset import Dataset
from .formats import Entry, Format, dicom, format_of
from .formats.base import explained
from .formats.hdf5 import HDF5
from .formats.ome_zarr import OME_ZARR

_LISTED_ARRAYS = 20


@dataclass(frozen=True)
class Source:
    """One image: number `number` of the `count` at a path, which for a DICOM series is its folder.

    Something that cannot be read is a source too, with an `error`, so that it gets named.
    """

    path: Path
    format: Format | None = None
    entry: Entry = Entry()  # noqa: RUF009
    number: int = 0
    count: int = 1
    error: Exception | None = None

    def __str__(self) -> str:
        return str(self.path.parent / self.name)

    @property
    def name(self) -> str:
        which = self.entry.label or f"image {self.number + 1}"
        return f"{self.path.name} ({which})" if self.count > 1 else self.path.name

    @property
    def tag(self) -> str:
        """What tells it, in a file's name, from the others at its path."""
        label = re.sub(r"[^\w.]+", "-", self.entry.label) or self.number + 1
        return f"-{label}" if self.count > 1 else ""

    @property
    def is_series(self) -> bool:
        return self.format is dicom.DICOM and len(self.entry.files) > 1

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file or store that it is read from."""
        return self.entry.files or (self.path,)

    @property
    def protected(self) -> tuple[Path, ...]:
        """What no result may replace or lie in."""
        if self.is_series or (self.format is None and os.path.isdir(self.path)):  # noqa: PTH112
            return self.entry.files
        return (self.path, *self.entry.files)

    def check(self) -> Format:
        """Raise the error that finding it gave, if any."""
        if self.error or not self.format:
            raise self.error or ValueError("is not in a format that can be read")
        return self.format

    def read(self) -> Dataset:
        """Raises `ValueError` if it cannot be read, and `ImportError` for a missing library."""
        kind = self.check()
        with explained(kind.name):
            return kind.read(self.path, self.entry)


def sources_in(
    path: Path, skipped: Collection[Path] = (), dataset: str | None = None
) -> list[Source]:
    """The images of a file, or of a folder and those within it but for hidden and `skipped` ones.

    `dataset` picks among the arrays of an HDF5 file, by name or by a pattern.
    """
    # A cluster's workers have another working folder.
    path = Path(os.path.abspath(path))  # noqa: PTH100
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    return distinct(_search(path, skipped, dataset))


def distinct(sources: Iterable[Source]) -> list[Source]:
    """Each image once, though it can be found through any of the files that it is spread over."""
    first: dict[object, Source] = {}
    for source in sources:
        first.setdefault((frozenset(source.files), source.entry.key), source)
    # A plain file does not know that a companion makes it part of a larger image.
    shared = {path for source in first.values() if len(source.files) > 1 for path in source.files}
    return [
        source
        for source in first.values()
        if not (source.files == (source.path,) and source.entry.key == 0 and source.path in shared)
    ]


def _search(path: Path, skipped: Collection[Path], dataset: str | None) -> list[Source]:
    try:
        if not path.is_dir():
            return _in_file(
                path, format_of(path) or (dicom.DICOM if dicom.is_dicom(path) else None), dataset
            )
        if format_of(path) is OME_ZARR or holds_zarr(path):
            return _in_file(path, OME_ZARR, dataset)
        members = [member for member in sorted(path.iterdir()) if not member.name.startswith(".")]
    except OSError as error:
        return [Source(path, error=error)]

    found, slices, filled = [], [], set[Path]()
    for member in members:
        try:
            kind = format_of(member)
            if member in filled or Path(os.path.realpath(member)) in skipped:
                continue
            if member.is_dir():
                found += _search(member, {*skipped, path.resolve()}, dataset)
            elif kind is dicom.DICOM or (not kind and member.is_file() and dicom.is_dicom(member)):
                slices.append(member)
            elif kind:
                found += (new := _in_file(member, kind, dataset))
                filled.update(file for source in new for file in source.entry.fills)
        except OSError as error:
            found.append(Source(member, error=error))
    return found + _in_slices(path, slices)


def _in_file(path: Path, kind: Format | None, dataset: str | None) -> list[Source]:
    if kind is None:
        return [Source(path)]
    try:
        with explained(kind.name):
            entries = kind.entries(path)
        if not entries:
            raise ValueError("holds no image")
        if kind is HDF5 and entries[0].label:
            entries = _chosen(entries, dataset)
    except (ImportError, MemoryError, ValueError) as error:
        return [Source(path, kind, error=error)]
    homes = [entry.home or path for entry in entries]
    counts, numbers, sources = Counter(homes), Counter[Path](), []
    for home, entry in zip(homes, entries, strict=True):
        sources.append(Source(home, format_of(home) or kind, entry, numbers[home], counts[home]))
        numbers[home] += 1
    return sources


def _chosen(entries: list[Entry], dataset: str | None) -> list[Entry]:
    if dataset is None and len(entries) == 1:
        return entries
    name = (dataset or "").strip("/")
    exact = [entry for entry in entries if entry.label == name]
    if chosen := exact or [entry for entry in entries if fnmatchcase(entry.label, name)]:
        return chosen
    names = [entry.label for entry in entries]
    if len(names) > _LISTED_ARRAYS:
        names[_LISTED_ARRAYS:] = ["..."]
    problem = "holds several arrays" if dataset is None else f"has no image named {dataset!r}"
    raise ValueError(f"{problem}; choose the dataset from: {', '.join(names)}")


def _in_slices(folder: Path, slices: list[Path]) -> list[Source]:
    try:
        entries = dicom.group(slices)
    except ImportError as error:
        return [Source(folder, error=error)]
    found = [Source(entry.files[0], dicom.DICOM, entry) for entry in entries]
    series = [source for source in found if source.is_series]
    return [source for source in found if not source.is_series] + [
        replace(source, path=folder, number=number, count=len(series))
        for number, source in enumerate(series)
    ]


def only_source(path: Path, dataset: str | None = None) -> Source:
    """The one image at a path."""
    sources = sources_in(path, dataset=dataset)
    if len(sources) != 1:
        raise ValueError(f"{path}: holds {len(sources)} images, and one is needed here")
    return sources[0]


def read_image(path: str | os.PathLike[str], *, dataset: str | None = None) -> NDArray[Any]:
    """The values of a file or DICOM folder, as the command and `denoise_file` see them.

    A medical image has its slowest axis first, and its rescale applied. `dataset` names the array
    in an HDF5 file that holds several.
    """
    return loaded(only_source(Path(path), dataset).read().data)
