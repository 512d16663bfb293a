"""What a file format is, and how one asks for its library."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from ...utils.aliases import Tick
from ...utils.quiet import ignoring
from ..dataset import Dataset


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


class Entry(NamedTuple):
    """One of the images that a file holds or describes.

    Attributes
    ----------
    key
        What tells it from the others in the same files.
    files
        All that it is read from, if that is not just the file.
    label
        Its name, where that says more than its number.
    home
        The file to open and to name its result after, if that is another.
    suffix
        The format of its result, if the usual one cannot hold it.
    fills
        Those of its files that hold nothing else, and so need not be searched.
    """

    key: Hashable = 0
    files: tuple[Path, ...] = ()
    label: str = ""
    home: Path | None = None
    suffix: str = ""
    fills: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Format:
    """`read` takes a path and one of its `entries`. `write` may return a note for the user.

    `check` raises `ValueError` for a dataset that `write` could not hold; it reads no pixels.
    Results in a folder get the suffix `converted`, or else their source's own.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Path, Entry], Dataset]
    write: Callable[[Path, Dataset, Options, Tick], str | None] | None = None
    check: Callable[[Dataset], None] = lambda _: None
    entries: Callable[[Path], list[Entry]] = lambda _: [Entry()]
    converted: str = ""


CUT_SHORT = "the file is cut short, or holds less than its header says"


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Each library has errors and logs of its own for a damaged file. Make them one line."""
    thread = threading.get_ident()

    def elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logs = [logging.getLogger(library) for library in ("tifffile", "liffile", "nibabel.global")]
    for log in logs:
        log.addFilter(elsewhere)
    try:
        with ignoring():
            yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        # The text of a failed look-up is only its key.
        text = "" if isinstance(error, LookupError) else str(error).strip()
        reason = (text.splitlines() or ["it is damaged, or incomplete"])[-1].strip()
        raise ValueError(f"cannot be read as {name}: {reason}") from error
    finally:
        for log in logs:
            log.removeFilter(elsewhere)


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
