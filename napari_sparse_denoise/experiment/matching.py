"""Finding each raw image's result, and its labels, in other folders."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from ..io.formats import split_name
from ..io.records import is_result
from ..io.sources import Source, sources_in

# What other programs add to the name of a segmentation, and of a result.
_MASK = re.compile(r"[-_. ](labels?|(cp_)?masks?|seg)$", re.IGNORECASE)
_RESULT = re.compile(r"[-_. ](denoised|clean)$", re.IGNORECASE)


def masks_among(sources: Sequence[Source]) -> set[Source]:
    """Those that are named as the segmentation of an image beside them."""
    stems = {source: source.path.with_name(split_name(source.path)[0]) for source in sources}
    names = set(stems.values())
    return {
        source
        for source, stem in stems.items()
        if (image := _MASK.sub("", stem.name)) not in ("", stem.name)
        and stem.with_name(image) in names
    }


def raw_images(folder: Path, others: Sequence[Path], dataset: str | None) -> list[Source]:
    """Without the `others`, which may lie within the folder, our own results and masks."""
    found = sources_in(folder, {path.resolve() for path in others}, dataset)
    masks = masks_among(found)
    sources = [s for s in found if s not in masks and not is_result(s.path)] or found
    if not sources:
        raise ValueError(f"{folder}: holds no images that can be read")
    return sources


def place(source: Source, folder: Path) -> Path:
    """Its path from the folder that was searched, which may be the image itself."""
    return Path(os.path.relpath(source.path, folder))


def name_in(source: Source, folder: Path) -> str:
    """Its name with its subfolders, as groups often repeat their files' names."""
    return (place(source, folder).parent / source.name).as_posix()


class Counterparts:
    """The images of a folder that repeats the raw one's subfolders and names, in any format."""

    def __init__(self, folder: Path, skipped: Sequence[Path], *, labels: bool) -> None:
        self._folder = folder
        self._named: dict[tuple[str, Path], list[Source]] = defaultdict(list)
        for source in sources_in(folder, {path.resolve() for path in skipped}):
            within, (stem, suffix) = place(source, folder).parent, split_name(source.path)
            names = {"whole": f"{stem}{source.tag}{suffix}", "stem": f"{stem}{source.tag}"}
            if (added := _MASK if labels else _RESULT).search(stem):
                names["marked"] = f"{added.sub('', stem)}{source.tag}"
            for way, name in names.items():
                self._named[way, within / name].append(source)
        if labels and any(way == "marked" for way, _ in self._named):  # The rest are images.
            self._named = {key: found for key, found in self._named.items() if key[0] == "marked"}

    def of(self, raw: Source, raw_folder: Path, what: str, taken: Collection[Source]) -> Source:
        """Raises `ValueError` unless just one that is not `taken` answers to the image's name."""
        within, (stem, suffix) = place(raw, raw_folder).parent, split_name(raw.path)
        name, converted = f"{stem}{raw.tag}", f"{stem}{suffix}{raw.tag}"
        # A name that says what it is counts first, as a copy of the raw image may lie beside it.
        for way, wanted in (
            ("marked", name),
            ("marked", converted),
            ("whole", f"{name}{suffix}"),
            ("stem", converted),
            ("stem", name),
        ):
            found = [s for s in self._named.get((way, within / wanted), []) if s not in taken]
            if len(found) == 1:
                return found[0]
            if found:
                names = " and ".join(source.name for source in found)
                raise ValueError(f"its {what} could be {names}; keep one")
        raise ValueError(f"there is no {what} of its name in {self._folder.name}")
