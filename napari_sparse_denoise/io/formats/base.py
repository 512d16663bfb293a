"""What a file format is, and how one asks for its library."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..dataset import Dataset

Tick = Callable[[float], None]


class Options(BaseModel):
    """How to write a result."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    keep_type: bool = Field(
        False,
        title="Keep the input's data type",
        description="Write the input's type, rounded and clipped, instead of float32.",
    )
    compress: bool = Field(
        False,
        title="Compress TIFF files",
        description="Compress TIFF output without loss. OME-Zarr always is.",
    )
    zarr_version: Literal["0.4", "0.5"] = Field(
        "0.4",
        title="OME-Zarr",
        description="The version of OME-Zarr to write. More programs read 0.4.",
    )
    overwrite: bool = Field(
        False,
        title="Replace other results",
        description="Replace an output that exists and was made in another way. An input is "
        "never replaced.",
    )


@dataclass(frozen=True)
class Format:
    """`read` takes a path and the number of an image in it, of which there are `count`.

    `check` raises `ValueError` for a dataset that `write` could not hold; it reads no pixels.
    `companions` are the other files that an image is read from.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Path, int], Dataset]
    write: Callable[[Path, Dataset, Options, Tick], None] | None = None
    check: Callable[[Dataset], None] = lambda _: None
    count: Callable[[Path], int] = lambda _: 1
    companions: Callable[[Path], list[Path]] = lambda _: []


def library(module: str, extra: str, package: str | None = None) -> Any:
    """Import an optional library, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = package or module
        raise ImportError(
            f"this needs {package}, of the {extra!r} extra: run pip install {package}"
        ) from error


def check_letters(dataset: Dataset, allowed: str, what: str) -> None:
    """Refuse axes other than `allowed`, and several of one kind."""
    letters = dataset.letters
    if set(letters) - set(allowed) or len(set(letters)) < len(letters):
        raise ValueError(f"{what} cannot hold the axes {letters}; write TIFF, or give other axes")


def check_type(dataset: Dataset, allowed: str, what: str) -> None:
    if dataset.data.dtype.name not in allowed.split():
        raise ValueError(f"{what} cannot hold {dataset.data.dtype.name}; it takes {allowed}")
