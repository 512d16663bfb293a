"""A layer as a dataset to be saved: its file's calibration, with the user's changes to it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from napari.utils.transforms import CompositeAffine
from numpy.typing import NDArray

from ...io.arrays import Calibrated
from ...io.dataset import Axis, Dataset, plain
from ...pipeline.view.axes import guess_axes
from .source import FILE_KEY, METADATA_KEY


def dataset_of(data: Any, attributes: Mapping[str, Any], letters: str | None = None) -> Dataset:
    """`attributes` are a layer's, as napari gives them to a writer."""
    metadata, ndim = attributes["metadata"], len(attributes["scale"])
    recorded = metadata.get(METADATA_KEY, {}).get("axes", "")
    if letters is None and len(recorded) == len(data.shape):
        letters = recorded
    file = metadata[FILE_KEY].fitted_to(tuple(data.shape)) if metadata.get(FILE_KEY) else None
    if file is None or ("S" in file.letters) != attributes["rgb"]:
        guessed = guess_axes(attributes["axis_labels"], data.shape[:ndim])
        file = plain(data, letters or (f"{guessed}S" if attributes["rgb"] else guessed))
    elif coefficients := file.native.get("unapplied"):
        data = Calibrated(data, coefficients)
    file = replace(file, data=data)

    parts = {key: attributes[key] for key in ("scale", "translate", "rotate", "shear")}
    matrix = np.asarray(attributes["affine"]) @ CompositeAffine(**parts).affine_matrix
    units: list[Any] = [str(unit) for unit in attributes["units"]]
    opened = _matrix(file.axes[:ndim])
    if file.affine is None and set(units) == {"pixel"} and np.allclose(parts["scale"], 1):
        # napari's own reader drops the calibration.
        matrix, units = opened @ matrix, [axis.unit for axis in file.axes[:ndim]]
    return _moved(file, file.as_written(letters or file.letters), matrix, units)


def _matrix(axes: tuple[Axis, ...]) -> NDArray[np.float64]:
    matrix = np.diag([*(axis.step for axis in axes), 1])
    matrix[:-1, -1] = [axis.origin for axis in axes]
    return matrix


def _moved(
    file: Dataset, dataset: Dataset, matrix: NDArray[np.float64], units: list[Any]
) -> Dataset:
    """`dataset`, which is `file` under the user's letters, where `matrix` puts it."""
    axes, steps = list(dataset.axes), np.linalg.norm(matrix[:-1, :-1], axis=0)
    for i in reversed(range(len(units))):
        shown = steps[i], units[i], matrix[i, -1]
        was, letter = file.axes[i], axes[i].letter
        now = Axis.of(was.letter if was.letter in "TZYX" else "X", *shown)
        same = now.unit == was.unit and np.allclose(
            [now.step, now.origin], [was.step, was.origin], 1e-9, 0
        )
        if same or (letter == "T" and now == Axis(now.letter)):
            continue
        if letter == "Q":
            # Only depth and time have a step in any format, and the user has given this one.
            free = [c for c in "ZT" if c not in (axis.letter for axis in axes)]
            letter = next((c for c in free if Axis.of(c, *shown).unit), [*free, "Q"][0])
        axes[i] = Axis.of(letter, *shown)
    dataset = replace(dataset, axes=tuple(axes))

    placed = _in_space(matrix, dataset.letters)
    before = _in_space(_matrix(file.axes[: len(units)]), dataset.letters)
    if dataset.affine is None:
        directions = placed[:3, :3] / np.linalg.norm(placed[:3, :3], axis=0)
        return dataset if np.allclose(directions, np.eye(3)) else replace(dataset, affine=placed)
    if np.allclose(placed, before, 1e-9, 0):
        return dataset
    return replace(dataset, affine=dataset.affine @ np.linalg.solve(before, placed))


def _in_space(matrix: NDArray[np.float64], letters: str) -> NDArray[np.float64]:
    """The part of a layer's matrix that takes (X, Y, Z) indices to places."""
    present = [i for i, letter in enumerate("XYZ") if letter in letters]
    rows = [*(letters.index("XYZ"[i]) for i in present), -1]
    part = np.eye(4)
    part[np.ix_([*present, 3], [*present, 3])] = matrix[np.ix_(rows, rows)]
    return part
