"""`check_folder`: what denoising did to every image of an experiment."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..io.failures import attempts
from ..io.naming import check_apart
from ..io.sources import Source
from ..pipeline.model import Model
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.storing.methods_text import methods_text
from ..quality.check import check_options
from ..quality.verdict import ChannelCheck
from ..utils.text import counted, labelled
from . import tables
from .groups import Group, grouped, settings_of, warnings
from .matching import Counterparts, name_in, raw_images
from .pair import Pair
from .rows import FAILED, Row

# The worst so many get their pictures into the report.
_PICTURED = 3
# Planting spots takes as long as checking ten files, so only so many groups get them.
_MOST_PLANTED = 6
_LISTED = 8


@dataclass(frozen=True, repr=False, eq=False)
class FolderCheck:
    """The outcome of `check_folder`. Printing it gives a summary.

    Attributes
    ----------
    rows
        One for each file and channel, the worst first.
    groups
        The same by channel and subfolder.
    warnings
        A sentence on each way in which files or groups were not treated alike.
    """

    rows: list[Row]
    groups: list[Group]
    warnings: list[str]
    _pictured: list[tuple[Row, ChannelCheck]]
    _inputs: list[Path]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    @property
    def lines(self) -> list[str]:
        """The summary, the warnings, and the worst of the files that are not good."""
        poor = [row for row in self.rows if row.grade != "good"]
        lines = [self.summary, *self.warnings]
        for row in poor[:_LISTED]:
            name = ", ".join(filter(None, [row.file, row.channel.lower()]))
            lines.append(f"{name}: {row.grade}. {row.verdict.partition('. ')[0].rstrip('.')}.")
        if len(poor) > _LISTED:
            lines.append(f"… and {len(poor) - _LISTED:,} more, of which none is worse.")
        return lines

    @property
    def summary(self) -> str:
        """How many files there are, and how many of their channels got each grade."""
        files = len({row.file for row in self.rows})
        grades = ", ".join(f"{n:,} {g}" for g, n in Counter(r.grade for r in self.rows).items())
        channels = f", with {len(self.rows):,} channels" if len(self.rows) > files else ""
        return f"{counted(files, 'file')}{channels}: {grades}."

    def as_methods(self) -> str:
        """One paragraph for a paper, with its references. It is empty if there is no record."""
        records = list({row.file: row.record for row in self.rows if row.record}.values())
        for commonest, _ in Counter(map(settings_of, records)).most_common(1):
            return methods_text([r for r in records if settings_of(r) == commonest])
        return ""

    def save_report(
        self, path: str | os.PathLike[str], *, title: str = "", overwrite: bool = False
    ) -> None:
        """Write one HTML file, which loads nothing from elsewhere."""
        from .report import page  # Importing matplotlib takes a second.

        (path,) = self._free([Path(path)], overwrite)
        path.write_text(page(self, self._pictured, title), encoding="utf-8", errors="replace")

    def save_table(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the rows as CSV, and any objects as NAME-objects.csv. Returns the paths."""
        has_objects = any(row.objects is not None for row in self.rows)
        paths = self._free(table_paths(Path(path), has_objects), overwrite)
        for write, target in zip((tables.write_files, tables.write_objects), paths, strict=False):
            write(target, self.rows)
        return paths

    def _free(self, paths: list[Path], overwrite: bool) -> list[Path]:
        check_apart(self._inputs, paths)
        for path in paths:
            if path.exists() and not overwrite:
                raise FileExistsError(f"{path}: exists; choose another name, or allow overwrite")
            path.parent.mkdir(parents=True, exist_ok=True)
        return paths


def table_paths(path: Path, has_objects: bool) -> list[Path]:
    return [path, path.with_stem(f"{path.stem}-objects")] if has_objects else [path]


def check_folder(
    raw: str | os.PathLike[str],
    results: str | os.PathLike[str],
    *,
    labels: str | os.PathLike[str] | None = None,
    reference: str | os.PathLike[str] | None = None,
    model: Model | None = None,
    axes: str | None = None,
    dataset: str | None = None,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> FolderCheck:
    """Check every image of a folder against its result, and compare the subfolders.

    Parameters
    ----------
    raw, results : path
        Folders with the same subfolders and names, in any format. The results may be any tool's.
    labels, reference : path, optional
        More such folders, of segmentations and of clean images.
    model : Model, optional
        What made the results. One that `denoise_folder` saved among them is found by itself.
    dataset : str, optional
        The name of the array, in HDF5 files that hold several.
    **keywords
        Those of `check`. Spots are planted in one file of each subfolder.
    """
    check_options(**keywords)
    named = {"denoised": results, "labels": labels, "reference": reference}
    folder, others = Path(raw), {name: Path(path) for name, path in named.items() if path}
    if Path(results).resolve() == folder.resolve():
        raise ValueError(f"{folder}: is given twice; keep the raw images in a folder of their own")
    sources = raw_images(folder, list(others.values()), dataset)
    finders = {
        name: Counterparts(path, [folder, *others.values()], labels=name == "labels")
        for name, path in others.items()
    }
    files = [name_in(source, folder) for source in sources]
    groups = [file.rpartition("/")[0] for file in files]
    unplanted = set(sorted(set(groups))[:_MOST_PLANTED])
    rows: list[Row] = []
    lacking = Counter[str]()
    pictured: list[tuple[Row, ChannelCheck]] = []
    inputs = [path for source in sources for path in source.protected]

    def one(number: int, show: ProgressCallback) -> list[tuple[Row, ChannelCheck]]:
        found, notes = _counterparts(sources[number], folder, finders)
        lacking.update(finders.keys() - found.keys())
        inputs.extend(path for source in found.values() for path in source.protected)
        pair, group = Pair.read(sources[number], axes, **found), groups[number]
        outcome = pair.check(model, progress=show, plant_spots=group in unplanted, **keywords)
        unplanted.discard(group)
        choices = pair.record.choices if pair.record else []
        colours = max(1, len(outcome.channels) // max(1, len(choices)))
        made = []
        for c, channel in enumerate(outcome.channels):
            choice = "".join(choices[c // colours : c // colours + 1])
            row = Row.of(files[number], group, channel, pair.record, choice)
            verdict = " ".join(filter(None, [row.verdict, *notes, pair.note]))
            made.append((replace(row, verdict=verdict), channel))
        return made

    def report(number: int, done: Progress) -> None:
        if progress:
            stage = f"Checking {number + 1} of {len(files)}"
            progress(Progress((number + done) / len(files), stage))

    for number, made in enumerate(attempts(one, len(sources), report)):
        if isinstance(made, str):
            rows.append(Row(files[number], groups[number], "", FAILED, made[0].upper() + made[1:]))
        else:
            rows += [row for row, _ in made]
            pictured = sorted([*pictured, *made], key=lambda pair: pair[0].rank)[:_PICTURED]
    if all(row.grade == FAILED for row in rows):
        raise ValueError(labelled(f"nothing could be checked; {files[0]}", rows[0].verdict))
    rows.sort(key=lambda row: row.rank)
    by_group = grouped(rows)
    notes = [
        f"{n:,} of {len(files):,} files had no {name} of their name." for name, n in lacking.items()
    ]
    return FolderCheck(rows, by_group, [*warnings(rows, by_group), *notes], pictured, inputs)


def _counterparts(
    raw: Source, folder: Path, finders: dict[str, Counterparts]
) -> tuple[dict[str, Source], Sequence[str]]:
    """A file with no labels or reference is checked without them, and a note says so."""
    found, notes = {"denoised": finders["denoised"].of(raw, folder, "result", [raw])}, []
    for name in finders.keys() - {"denoised"}:
        try:
            found[name] = finders[name].of(raw, folder, f"{name} file", [raw, *found.values()])
        except ValueError as error:
            notes.append(f"Checked without its {name}: {error}.")
    return found, notes
