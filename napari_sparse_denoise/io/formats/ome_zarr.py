"""OME-Zarr 0.4 and 0.5, through zarr. A result is written a chunk at a time, and can resume."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...algorithms.base import in_turn
from ...pipeline.axes import guess_axes
from ...pipeline.image import Window
from ...pipeline.sinks import cast
from ...pipeline.tiles import grid
from ..arrays import Transposed
from ..dataset import Axis, Dataset, plain
from .base import Format, Options, Tick, check_letters, library

_ORDER = "TQCSZYX"
_TYPES = {"T": "time", "C": "channel", "S": "channel", "Z": "space", "Y": "space", "X": "space"}
_OWN = "napari-sparse-denoise"
# The pyramid ends with the first level whose planes are no larger than this.
_TOP_EDGE = 512


def count(path: Path) -> int:
    return len(_images(path))


def read(path: Path, number: int) -> Dataset:
    return read_levels(path, number)[0]


def read_levels(path: Path, number: int = 0) -> list[Dataset]:
    """Each level of the pyramid, finest first."""
    node = _images(path)[number]
    if hasattr(node, "shape"):
        names = getattr(node.metadata, "dimension_names", None) or [""] * node.ndim
        return [plain(node, guess_axes(node.attrs.get("_ARRAY_DIMENSIONS", names), node.shape))]
    attributes = _attributes(node)
    scales = attributes["multiscales"][0]
    described = [a if isinstance(a, dict) else {"name": a} for a in scales.get("axes", "tczyx")]
    labels = [a["type"] if a.get("type") in ("time", "channel") else a["name"] for a in described]
    if node.attrs.get(_OWN, {}).get("rgb"):
        labels[labels.index("channel")] = "S"
    channels = attributes.get("omero", {}).get("channels", [])
    names = tuple(str(channel.get("label", "")) for channel in channels)

    levels = []
    for level in scales["datasets"]:
        array = node[level["path"]]
        steps, origins = np.ones(array.ndim), np.zeros(array.ndim)
        for move in (m for part in (level, scales) for m in part.get(_MOVES, None) or []):
            steps = steps * move.get("scale", 1)
            origins = origins * move.get("scale", 1) + move.get("translation", 0)
        units = (axis.get("unit") for axis in described)
        axes = tuple(map(Axis.of, guess_axes(labels, array.shape), steps, units, origins))
        dataset = Dataset(array, axes)
        named = len(names) == dataset.size("C") and all(names)
        levels.append(replace(dataset, channel_names=names if named else ()))
    return levels


_MOVES = "coordinateTransformations"


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _images(path: Path) -> list[Any]:
    """The store if it is an image, and else those in it, as in a plate or from bioformats2raw."""

    def search(node: Any) -> list[Any]:
        if hasattr(node, "shape") or "multiscales" in _attributes(node):
            return [node]
        names = sorted(node.group_keys(), key=lambda name: (len(name), name))
        return [image for name in names for image in search(node[name])]

    if images := search(library("zarr", "zarr").open(path, mode="r")):
        return images
    raise ValueError("the store holds no OME-Zarr image; give the path of an array in it")


def check(dataset: Dataset) -> None:
    check_letters(dataset, _ORDER, "OME-Zarr")
    if len(set(dataset.letters) & set("QCS")) > 1:
        raise ValueError(
            f"OME-Zarr has one axis for channels, colour or separate images, and the axes are "
            f"{dataset.letters}; write TIFF, or mark one as T or Z"
        )
    library("zarr", "zarr")


class Store:
    """An OME-Zarr being written. `data` is its finest level, with the dataset's own axes.

    It takes up what an earlier run left at `path`, and is no OME-Zarr until it is finished.
    """

    def __init__(self, path: Path, like: Dataset, chunks: Sequence[int], options: Options) -> None:
        self._path, self._version, self._like = path, options.zarr_version, like.ordered(_ORDER)
        self._moves = sorted(range(len(chunks)), key=lambda i: _ORDER.index(like.letters[i]))
        self._chunks = [chunks[i] for i in self._moves]
        zarr_format = 2 if self._version == "0.4" else 3
        self._group = library("zarr", "zarr").open_group(path, mode="a", zarr_format=zarr_format)
        self._finest = self._level(0, self._like.data.shape)
        self.data = Transposed(self._finest, np.argsort(self._moves).tolist())

    def has(self, key: Window) -> bool:
        """Whether the chunk at `key` is there. zarr renames a chunk into place once it is whole."""
        index = tuple(key[i].start // n for i, n in zip(self._moves, self._chunks, strict=True))
        return (self._path / "0" / self._finest.metadata.encode_chunk_key(index)).exists()

    def finish(self, tick: Tick) -> None:
        """Add the coarser levels and the metadata."""
        like, finer = self._like, self._finest
        factors = self._factors()
        steps = in_turn(tick, [1 / math.prod(factor) for factor in factors])
        for number in range(1, len(factors)):
            step = factors[number] // factors[number - 1]
            level = self._level(number, tuple((finer.shape // step).tolist()))
            _shrink(finer, step, level, steps[number])
            finer = level

        axes = [
            {"name": axis.letter.replace("S", "C").lower()}
            | ({"type": _TYPES[axis.letter]} if axis.letter in _TYPES else {})
            | ({"unit": axis.unit} if axis.unit else {})
            for axis in like.axes
        ]
        step, origin = np.transpose([(axis.step, axis.origin) for axis in like.axes])
        levels = [
            {
                "path": str(number),
                _MOVES: [
                    {"type": "scale", "scale": (step * factor).tolist()},
                    {
                        "type": "translation",
                        "translation": (origin + step * (factor - 1) / 2).tolist(),
                    },
                ],
            }
            for number, factor in enumerate(factors)
        ]
        scales = {"name": "denoised", "type": "mean", "axes": axes, "datasets": levels}
        metadata: dict[str, Any] = {"multiscales": [scales]}
        if like.channel_names:
            metadata["omero"] = {"channels": self._channels(finer)}
        if self._version == "0.4":
            scales["version"] = self._version
        else:
            metadata = {"ome": {"version": self._version} | metadata}
        self._group.attrs.update(metadata | {_OWN: {"rgb": "S" in like.letters}})

    def _level(self, number: int, shape: tuple[int, ...]) -> Any:
        # Chunks of zeros are written too, or they would look unfinished.
        config = {"write_empty_chunks": True}
        if str(number) in self._group:
            return self._group[str(number)].with_config(config)
        names = [letter.replace("S", "C").lower() for letter in self._like.letters]
        layout: dict[str, Any] = {"dimension_names": names}
        if self._version == "0.4":
            layout = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
        dtype = self._like.data.dtype.newbyteorder("=")
        chunks = tuple(np.minimum(self._chunks, shape).tolist())
        return self._group.create_array(
            str(number), shape=shape, dtype=dtype, chunks=chunks, config=config, **layout
        )

    def _factors(self) -> list[Any]:
        """By how much each level is smaller along each axis. Z waits until voxels are cubes."""
        like = self._like
        shape, letters = np.array(like.data.shape), np.array(list(like.letters))
        spacing = np.array(like.spacing or np.ones(len(shape)))
        factors = [np.ones(len(shape), int)]
        while (shape // factors[-1])[-2:].max() > _TOP_EDGE:
            steps = spacing * factors[-1]
            halved = np.isin(letters, ["Y", "X"]) | ((letters == "Z") & (steps < 1.5 * steps[-1]))
            factors.append(factors[-1] * (1 + (halved & (shape // factors[-1] > 1))))
        return factors

    def _channels(self, top: Any) -> list[dict[str, Any]]:
        """Names, and the display ranges that must go with them, from each middle plane."""
        channels = []
        for number, name in enumerate(self._like.channel_names):
            sizes = zip(self._like.letters[:-2], top.shape, strict=False)
            key = [number if letter == "C" else size // 2 for letter, size in sizes]
            plane = np.ma.masked_invalid(top[tuple(key)]).compressed()
            low, high = (float(plane.min()), float(plane.max())) if len(plane) else (0, 1)
            window = {"min": low, "max": high, "start": low, "end": high}
            channels.append({"label": name, "color": "FFFFFF", "active": True, "window": window})
        return channels


def _shrink(finer: Any, factors: Any, level: Any, tick: Tick) -> None:
    chunks = grid(tuple(slice(0, n) for n in level.shape), level.chunks)
    for done, key in enumerate(chunks):
        tick(done / len(chunks))
        pairs = list(zip(key, factors.tolist(), strict=True))
        block = finer[tuple(slice(part.start * f, part.stop * f) for part, f in pairs)]
        cells = [n for part, f in pairs for n in (part.stop - part.start, f)]
        with np.errstate(invalid="ignore"):
            means = block.reshape(cells).mean(axis=tuple(range(1, len(cells), 2)), dtype=float)
        level[key] = cast(means, level.dtype)


def write(path: Path, dataset: Dataset, options: Options, tick: Tick) -> None:
    edges = {"Z": 16, "Y": _TOP_EDGE, "X": _TOP_EDGE, "S": 4}
    shape = dataset.data.shape
    chunks = [min(edges.get(c, 1), n) for c, n in zip(dataset.letters, shape, strict=True)]
    store = Store(path, dataset, chunks, options)
    for key in grid(tuple(map(partial(slice, 0), shape)), chunks):
        tick(0)
        store.data[key] = np.asarray(dataset.data[key])
    store.finish(tick)


OME_ZARR = Format("OME-Zarr", (".ome.zarr", ".zarr"), read, write, check, count)
