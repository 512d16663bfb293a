"""Putting the frames of a stack in order, along contrast, time and depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...dataset import Axis
from ..base import library
from . import timing
from .tags import Tags, frame_count

#: Direction cosines and pixel sizes that differ by less are taken as equal.
SAME = 1e-3
# Positions are written to a few decimals, so those within this many millimetres are one.
_SAME_PLACE = 0.002
_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_PARTS = {"M", "P", "R", "I", "MAGNITUDE", "PHASE", "REAL", "IMAGINARY", "WATER", "FAT"}


class Place(NamedTuple):
    """Where a plane is stored. In a mosaic it is one `tile` of `tiles`."""

    file: int
    frame: int
    tile: int = 0
    tiles: int = 1

    def within(self, frame: NDArray[Any]) -> NDArray[Any]:
        """A view of the plane in its frame."""
        side = int(np.ceil(np.sqrt(self.tiles)))
        (row, column), (height, width) = divmod(self.tile, side), np.array(frame.shape[:2]) // side
        return frame[row * height : (row + 1) * height, column * width : (column + 1) * width]


@dataclass(frozen=True)
class Layout:
    """`places` are in the reading order of the leading axes, whose sizes are `counts`."""

    places: list[Place]
    counts: tuple[int, ...]
    axes: tuple[Axis, ...]
    affine: NDArray[np.float64]


class _Plane(NamedTuple):
    place: Place
    position: Any
    contrast: tuple[Any, ...]
    timing: timing.Timing


def arrange(files: Sequence[Any]) -> Layout:
    """Raises `ValueError` unless the planes of these files fill an even grid."""
    first = Tags(files[0])
    planes = [plane for number, file in enumerate(files) for plane in _planes(file, number)]
    cosines = _cosines(first)
    normal = np.cross(*cosines) / np.linalg.norm(np.cross(*cosines))
    (height, width), unit = first.pixel_size()
    depths = np.array([plane.position @ normal for plane in planes])
    levels = _levels(depths, min(_SAME_PLACE, width / 10))
    contrasts = sorted({plane.contrast for plane in planes})
    cells: list[list[list[_Plane]]] = [[[] for _ in range(levels.max() + 1)] for _ in contrasts]
    for plane, level in zip(planes, levels, strict=True):
        cells[contrasts.index(plane.contrast)][level].append(plane)
    if len({len(cell) for row in cells for cell in row}) > 1:
        raise ValueError("some positions have more images than others; is a file missing?")
    steps = []
    for cell in (cell for row in cells for cell in row):
        order, step = timing.in_order([plane.timing for plane in cell])
        cell[:] = [cell[i] for i in order]
        steps.append(step)
    # Each repeat of each contrast is a stack.
    stacks = [stack for row in cells for stack in zip(*row, strict=True)]
    positions = np.array([[plane.position for plane in stack] for stack in stacks])
    counts = len(contrasts), len(cells[0][0]), len(stacks[0])

    move = _move(positions, normal, first)
    affine = np.eye(4)
    affine[:3] = np.c_[cosines[0] * width, cosines[1] * height, move, positions[0, 0]]
    leading = (
        Axis("C"),
        _time_axis(first, steps[0]),
        Axis.of("Z", f"{move @ normal:.6g}", "mm"),  # Less than the move, if the gantry was tilted.
    )
    coloured = files[0].SamplesPerPixel > 1 or "PALETTE" in files[0].PhotometricInterpretation
    axes = [axis for axis, count in zip(leading, counts, strict=True) if count > 1]
    axes += [Axis.of("Y", height, unit), Axis.of("X", width, unit), *[Axis("S")] * coloured]
    places = [plane.place for stack in stacks for plane in stack]
    return Layout(places, tuple(n for n in counts if n > 1), tuple(axes), _LPS_TO_RAS @ affine)


def _cosines(tags: Tags) -> NDArray[np.float64]:
    """The directions of X and of Y."""
    stated = tags.numbers("ImageOrientationPatient")
    return np.eye(3)[:2] if stated is None or not stated.any() else stated.reshape(2, 3)


def plane_of(tags: Tags) -> NDArray[np.float64]:
    """A frame's direction cosines and pixel sizes, which those of one stack share."""
    return np.r_[_cosines(tags).flat, tags.pixel_size()[0]]


def _levels(depths: NDArray[np.float64], same: float) -> NDArray[np.intp]:
    """The number of each plane's slice."""
    order = np.argsort(depths)
    levels = np.empty(len(depths), np.intp)
    levels[order] = np.cumsum(np.diff(depths[order], prepend=depths.min()) > same)
    return levels


def _move(positions: NDArray[np.float64], normal: Any, tags: Tags) -> NDArray[np.float64]:
    """From one slice to the next, given the (stack, slice) positions."""
    count = positions.shape[1]
    move = normal * abs(tags.number("SpacingBetweenSlices", "SliceThickness") or 1)
    if count > 1:
        move = (positions[0, -1] - positions[0, 0]) / (count - 1)
    off = positions - positions[0, 0] - np.outer(range(count), move)
    if np.linalg.norm(off, axis=-1).max() > np.linalg.norm(move) / 10:
        raise ValueError("the slices of the series are not evenly spaced; is one missing?")
    return move


def _time_axis(tags: Tags, step: float | None) -> Axis:
    """Repeats at one place are time, unless nothing says that they are at one place."""
    if step is None and "MOSAIC" in (tags.get("ImageType") or []):
        step = (tags.number("RepetitionTime") or 0) / 1000
    if tags.get("ImagePositionPatient", *timing.SIGNS) is None and step is None:
        return Axis("Q")
    return Axis.of("T", step and float(f"{1000 * step:.9g}"), "ms")


def _planes(file: Any, number: int) -> list[_Plane]:
    count, first, planes = frame_count(file), Tags(file), []
    offsets, seconds = _offsets(first, count), timing.frame_times(first, count)
    normal, shared = np.cross(*_cosines(first)), plane_of(first)
    vectors = [first.numbers(f"{name}Vector") for name in ("EnergyWindow", "Detector")]
    for frame in range(count):
        tags = Tags(file, frame)
        if np.abs(plane_of(tags) - shared).max() > SAME:
            raise ValueError("its frames differ in orientation or pixel size")
        position = tags.numbers("ImagePositionPatient")
        position = (np.zeros(3) if position is None else position) + offsets[frame] * normal
        kinds = [
            *np.ravel(tags.get("FrameType", "ImageType") or [])[2:],
            tags.get("ComplexImageComponent"),
        ]
        contrast = (
            tags.number("EffectiveEchoTime", "EchoNumbers") or 0,
            tuple(sorted(_PARTS.intersection(kinds))),
            *(vector[frame] for vector in vectors if vector is not None),
        )
        when = timing.timing(tags, seconds[frame])
        planes.append(_Plane(Place(number, frame), position, contrast, when))
    return _mosaic(file, planes[0]) if "MOSAIC" in (file.get("ImageType") or []) else planes


def _offsets(tags: Tags, count: int) -> NDArray[np.float64]:
    """How far each frame lies from the first, in a file that gives only that one's position."""
    listed = tags.numbers("GridFrameOffsetVector", "SliceLocationVector")
    spacing = tags.number("SpacingBetweenSlices")
    if listed is None and (slices := tags.numbers("SliceVector")) is not None:
        listed = slices * (spacing or tags.number("SliceThickness") or 1)
    others = "PerFrameFunctionalGroupsSequence", "FrameIncrementPointer", "FrameTime"
    if listed is None and spacing and tags.get(*others) is None:
        listed = spacing * np.arange(count, dtype=float)
    return np.zeros(count) if listed is None else listed - listed[0]


def _mosaic(file: Any, whole: _Plane) -> list[_Plane]:
    wrappers = library("nibabel.nicom.dicomwrappers", "medical", "nibabel")
    mosaic = wrappers.wrapper_from_data(file)
    if not mosaic.is_mosaic:
        raise ValueError("it is a mosaic of slices, and the Siemens tags that place them are gone")
    move, count = mosaic.slice_normal * mosaic.voxel_sizes[2], mosaic.n_mosaic
    if file.Rows % mosaic.mosaic_size or file.Columns % mosaic.mosaic_size:
        raise ValueError(f"it is a mosaic whose size does not fit its {count} slices")
    return [
        whole._replace(
            place=whole.place._replace(tile=tile, tiles=count),
            position=mosaic.image_position + tile * move,
        )
        for tile in range(count)
    ]
