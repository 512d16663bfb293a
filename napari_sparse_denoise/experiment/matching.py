"""Finding each raw image's result, and its labels, in other folders."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..io.formats import split_name
from ..io.records import is_result
from ..io.sources import Source, sources_in

# What other programs add to the name of a result, or of a segmentation.
_ADDED = re.compile(r"[-_. ](denoised|clean|labels?|(cp_)?masks?|seg)$", re.IGNORECASE)


def raw_images(folder: Path, others: Sequence[Path], dataset: str | None) -> list[Source]:
    """Without the `others`, which may lie within the folder, and without our own results."""
    found = sources_in(folder, {path.resolve() for path in others}, dataset)
    sources = [source for source in found if not is_result(source.path)] or found
    if not sources:
        raise ValueError(f"{folder}: holds no images that can be read")
    return sources


def place(source: Source, folder: Path) -> Path:
    """Its path from the folder that was searched, which may be the image itself."""
    return Path(os.path.relpath(source.path, folder))


class Counterparts:
    """The images of a folder that repeats the raw one's subfolders and names, in any format."""

    def __init__(self, folder: Path, skipped: Sequence[Path]) -> None:
        self._folder = folder
        self._exact: dict[Path, list[Source]] = defaultdict(list)
        self._loose: dict[Path, list[Source]] = defaultdict(list)
        for source in sources_in(folder, {path.resolve() for path in skipped}):
            within, (stem, suffix) = place(source, folder).parent, split_name(source.path)
            self._exact[within / f"{stem}{source.tag}{suffix}"].append(source)
            for name in {stem, _ADDED.sub("", stem)}:
                self._loose[within / f"{name}{source.tag}"].append(source)

    def of(self, raw: Source, raw_folder: Path, what: str) -> Source:
        """Raises `ValueError` unless just one answers to the raw image's name."""
        within, (stem, suffix) = place(raw, raw_folder).parent, split_name(raw.path)
        for index, name in (
            (self._exact, f"{stem}{raw.tag}{suffix}"),
            (self._loose, f"{stem}{suffix}{raw.tag}"),  # A converted file keeps its old suffix.
            (self._loose, f"{stem}{raw.tag}"),
        ):
            if len(found := index.get(within / name, [])) == 1:
                return found[0]
            if found:
                names = " and ".join(source.name for source in found)
                raise ValueError(f"its {what} could be {names}; keep one")
        raise ValueError(f"there is no {what} of its name in {self._folder.name}")
