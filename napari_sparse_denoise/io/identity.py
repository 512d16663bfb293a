"""Telling whether files are the ones that they were."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

_PIECE = 2**22


def _files(path: Path) -> Iterator[Path]:
    """A file, or those of a store, without what a file browser leaves in it."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if entry.name not in (".DS_Store", "Thumbs.db") and not entry.name.startswith("._"):
            yield from _files(entry)


def stamp(paths: Sequence[Path]) -> str:
    """A quick digest that changes when a file is written to. It cannot tell two files apart."""
    total = hashlib.sha256()
    for file in (file for path in paths for file in _files(path)):
        stat = file.stat()
        total.update(f"{stat.st_size} {stat.st_mtime_ns},".encode())
    return total.hexdigest()


def digest(path: Path, tick: Callable[[], object] = lambda: None) -> str:
    """A digest of every byte of a file or a store, which any copy shares."""
    total = hashlib.sha256()
    for file in _files(path):
        total.update(os.fsencode(f"{file.relative_to(path).as_posix()} {file.stat().st_size} "))
        with file.open("rb") as stream:
            while piece := stream.read(_PIECE):
                tick()
                total.update(piece)
    return total.hexdigest()
