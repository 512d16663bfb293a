"""Where each result of a batch goes."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from .formats import format_of, split_name, writer_for
from .formats.ome_zarr import OME_ZARR
from .formats.pictures import PNG
from .records import is_result
from .sources import Source, distinct, sources_in


def pair_up(
    inputs: Sequence[Path],
    output: Path,
    suffix: str | None = None,
    *,
    keep_type: bool = False,
    folder: bool = False,
    dataset: str | None = None,
) -> list[tuple[Source, Path]]:
    """Each image of the inputs, and where its result goes. No result may replace an input.

    `output` is a file if it is named like one and is not said to be a `folder`. In a folder the
    inputs' own are repeated, and a result has the format `suffix`, or else its source's.
    """
    inputs = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100
    found = distinct(s for path in inputs for s in sources_in(path, {output.resolve()}, dataset))
    # Earlier results that lie among the images are left alone, unless they are named outright.
    sources = [s for s in found if s.path in inputs or not is_result(s.path)] or found
    if not sources:
        raise ValueError(f"{inputs[0]}: holds no images that can be read")

    has_suffix = output.suffix[1:].isalpha() and not output.is_dir()
    if format_of(output) or (has_suffix and not folder):
        writer_for(output)
        if suffix and not output.name.lower().endswith(suffix):
            raise ValueError(f"{output}: its name gives the format; give a folder, or no format")
        if len({source.path for source in sources}) > 1:
            raise ValueError(f"{output}: is one file, for {len(sources)} images; give a folder")
        stem, ending = split_name(output)
        outputs = [output.with_name(f"{stem}{source.tag}{ending}") for source in sources]
    else:
        places = [*(source.path.parent for source in sources), *inputs[:1] * (len(inputs) == 1)]
        root = os.path.commonpath(places)
        outputs = [
            output / source.path.parent.relative_to(root) / result_name(source, suffix, keep_type)
            for source in sources
        ]

    pairs = list(zip(sources, outputs, strict=True))
    written = [path for source, path in pairs if source.format and not source.error]
    # Case is folded, as it is on the usual disks of macOS and Windows.
    for name, count in Counter(str(path).casefold() for path in written).most_common(1):
        if count > 1:
            raise ValueError(f"two images would both be written to {name}; rename one")
    # The output was left out of the search, but a raw file there is in an input folder too.
    searched = {path.resolve() for path in inputs}
    inside = [path for path in outputs if searched & {*Path(os.path.realpath(path)).parents}]
    raw = [path for path in inside if os.path.lexists(path) and not is_result(path)]
    check_apart([*(path for source in sources for path in source.protected), *raw], outputs)
    return pairs


def check_apart(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Refuse an output that is an input, lies in one, or holds one, by whatever name."""

    def identities(paths: Iterable[Path]) -> set[object]:
        # os.path gives False for a name that is too long or barred, where pathlib raises.
        stats = (path.stat() for path in paths if os.path.exists(path))  # noqa: PTH110
        return {(stat.st_dev, stat.st_ino) for stat in stats}

    def above(path: Path) -> Sequence[Path]:
        return Path(os.path.realpath(path)).parents

    read, around = identities(inputs), identities({up for path in inputs for up in above(path)})
    for output in outputs:
        if identities([output, *above(output)]) & read or identities([output]) & around:
            raise ValueError(f"{output}: would overwrite an input; choose another output")


def result_name(source: Source, suffix: str | None, keep_type: bool) -> str:
    stem, own = split_name(source.path)
    kind = source.format
    if kind is None:
        return source.path.name
    if suffix is None:
        suffix = source.entry.suffix or kind.converted
        if kind is PNG and not keep_type:
            suffix = "tif"
        elif kind is OME_ZARR and not own:
            suffix = "ome.zarr"
        if not suffix:
            return f"{stem}{source.tag}{own}"
    # With its old suffix kept, x.png does not take the place of x.tif.
    same = kind.write and writer_for(Path(f"x.{suffix}")).name == kind.name
    return f"{stem if same else stem + own}{source.tag}.{suffix}"
