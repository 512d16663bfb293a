"""Which files of a folder make up one image."""

import filecmp
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..base import Entry, explained
from .layout import SAME, arrange, plane_of
from .tags import Tags, frame_count, load

# Two radiographs are never slices, whatever positions they state.
_PROJECTIONS = ("CR", "DX", "MG", "IO", "PX")


def is_dicom(path: Path) -> bool:
    """By its mark, as scanners often give their files no suffix."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR"


def entries(path: Path) -> list[Entry]:
    return [_entry((path,), [load(path)])]


def group(paths: Iterable[Path]) -> list[Entry]:
    """An entry for each stack, and for each file that stands alone or cannot be read.

    Reports, plans, label maps and the like are left out, and so are second copies of a slice.
    """
    stacks: dict[object, list[tuple[Any, dict[Path, Any]]]] = {}
    alone, seen = [], dict[str, list[Path]]()
    for path in paths:
        try:
            with explained("DICOM"):
                file = load(path)
                if not _is_image(file):
                    continue
                if (kind := _kind(file)) is None:
                    alone.append(_entry((path,), [file]))
                    continue
                names = "SOPInstanceUID", "InstanceNumber", "ImagePositionPatient"
                twins = seen.setdefault(str([kind, *map(file.get, names)]), [])
                if any(filecmp.cmp(path, twin, shallow=False) for twin in twins):
                    continue
                twins.append(path)
                _stack_for(file, stacks.setdefault(kind, []))[path] = file
        except ValueError:
            alone.append(Entry(files=(path,)))
    found = (stack for kind in stacks.values() for _, stack in kind)
    return alone + [_entry(tuple(stack), list(stack.values())) for stack in found]


def _is_image(file: Any) -> bool:
    """A file that is cut short may have lost its size, but not its class."""
    kind = file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID")
    if kind and ("Segmentation" in kind.name or "Spectroscopy" in kind.name):
        return False
    return "Rows" in file or not kind or "Image Storage" in kind.name or not kind.is_valid


def _kind(file: Any) -> object:
    """What the slices of a stack share, or None if the file is no slice."""
    placed = Tags(file).get("ImagePositionPatient")
    if not placed or frame_count(file) > 1 or file.get("Modality") in _PROJECTIONS:
        return None
    names = "SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel"
    return tuple(map(file.get, names)) if file.get(names[0]) else None


def _stack_for(file: Any, stacks: list[tuple[Any, dict[Path, Any]]]) -> dict[Path, Any]:
    """A series may also hold a localiser, or stacks at other angles."""
    own = plane_of(Tags(file))
    for plane, stack in stacks:
        if np.abs(own - plane).max() <= SAME:
            return stack
    stacks.append((own, {}))
    return stacks[-1][1]


def _entry(paths: tuple[Path, ...], files: list[Any]) -> Entry:
    letters = ""
    with suppress(ValueError), explained("DICOM"):
        letters = "".join(axis.letter for axis in arrange(files).axes)
    return Entry(files=paths, suffix="tif" if set(letters) & set("QS") else "")
