"""Denoising files: the engine of the command, the batch panel and `denoise_file`."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..algorithms.core.jit import source_digest
from ..pipeline.api import DEFAULT_METHOD
from ..pipeline.model import Model
from ..pipeline.plan import Plan
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.recipe import Recipe
from ..pipeline.recording import record_of_run
from ..pipeline.settings import take
from ..pipeline.view.array import ArrayView
from ..pipeline.view.backing import files_behind
from .dataset import Dataset, plain
from .failures import attempts
from .formats import Options, writer_for
from .identity import digest, stamp
from .naming import check_apart
from .records import is_finished, record_path
from .results import before_writing, open_result
from .sources import Source, only_source
from .staging import check_free, check_idle

#: The digest of each file that a batch has read, by its path and its stamp.
_Digests = dict[tuple[Path, str], str]
_LISTED_CHANNELS = 6
_ASSUMED = {"Q": "separate images", "Z": "depth"}


class Job(NamedTuple):
    """What to do to each file, how to write its result, and any axes to use in place of its own."""

    recipe: Recipe
    options: Options
    axes: str | None = None


def plan_for(dataset: Dataset, recipe: Recipe, axes: str | None) -> Plan:
    """With the dataset's axes, spacing and modality, where the user gave none."""
    dataset = dataset.relettered(axes)
    if not recipe.model:
        given = recipe.settings
        stated = {n: getattr(given, n) or getattr(dataset, n) for n in ("spacing", "modality")}
        recipe = replace(recipe, settings=given.model_copy(update=stated))
    return Plan(dataset.data, recipe, axes=dataset.letters)


def _assumed(dataset: Dataset, model: Model) -> str:
    """What was made of the axes that the file does not name."""
    is_movie = any(channel.is_series for channel in model.channels)
    meanings = {
        "the frames of a movie" if letter != "Q" and is_movie else _ASSUMED[letter]: None
        for letter in (dataset.letters[axis] for axis in dataset.unstated)
    }
    if not meanings:
        return ""
    taken = " and ".join(meanings)
    return (
        f"axes {dataset.letters}: the file does not say what its stack is, so it was taken as "
        f"{taken}; give the axes if it is not"
    )


class Report(NamedTuple):
    """How one image of a batch ended.

    `message` is the reason for a failure, or a note. `findings` has a line on its axes, and one on
    each channel's noise and on what Auto chose.
    """

    source: Source
    output: Path
    status: Literal["done", "skipped", "failed"]
    message: str = ""
    findings: tuple[str, ...] = ()


def run_batch(
    pairs: Sequence[tuple[Source, Path]],
    job: Job,
    progress: Callable[[int, Progress], object],
) -> Iterator[Report]:
    """Denoise each image in turn. A failure is reported, and the rest go on.

    `progress` gets the image's number too. Whatever it raises ends the batch.
    """
    digests: _Digests = {}

    def denoise(number: int, show: ProgressCallback) -> Report:
        return _denoise_one(*pairs[number], job, show, digests)

    for pair, report in zip(pairs, attempts(denoise, len(pairs), progress), strict=True):
        yield Report(*pair, "failed", report) if isinstance(report, str) else report


def denoise_file(
    source: Any,
    output: str | os.PathLike[str],
    method: str | Model = DEFAULT_METHOD,
    *,
    axes: str | None = None,
    dataset: str | None = None,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> None:
    """Denoise into a file, tile by tile, so that neither need fit in memory.

    Parameters
    ----------
    source : path, array_like or list of array_like
        A file or DICOM folder, whose axes and calibration are kept; or an array; or the levels
        of a pyramid, of which the first is taken.
    output : path
        Its suffix gives the format. If it is this very job's result already, nothing is done.
    method : str or Model
        A method's name, or a fitted model.
    dataset : str, optional
        The name of the array, in an HDF5 file that holds several.
    **keywords
        Those of `denoise`, or of `Model.apply`; and ``keep_type``, ``compress``,
        ``zarr_version`` and ``overwrite``.
    """
    options, report = take(Options, keywords), progress or (lambda _: None)
    job = Job(Recipe.of(method, **keywords), options, axes)
    output = Path(output)
    writer_for(output)
    check_apart(files_behind(job.recipe.examples), [output])
    if isinstance(source, str | os.PathLike):
        found = only_source(Path(source), dataset)
        check_apart(found.protected, [output])
        _denoise_one(found, output, job, report, {})
        return
    check_apart(files_behind(source), [output])
    is_pyramid = isinstance(source, Sequence) and len(source) and hasattr(source[0], "shape")
    view = ArrayView(source[0] if is_pyramid else source, axes)
    _denoise(plain(view.data, view.axes), output, job, report)


def _denoise(
    dataset: Dataset,
    output: Path,
    job: Job,
    progress: ProgressCallback,
    identity: str | None = None,
    check_unchanged: Callable[[], None] = lambda: None,
) -> tuple[str, tuple[str, ...]]:
    """Returns what to tell the user of the file, and the findings."""
    plan = plan_for(dataset, job.recipe, job.axes)
    tile_size = plan.execution.tile_size
    with open_result(plan.view, tile_size, dataset, output, job.options, identity) as file:
        model = plan.run_into(file, before_writing(progress))
        check_unchanged()
        note = file.finish(record_of_run(plan, model, dtype=file.dtype), identity, progress)
    axes = f"Axes {plan.view.axes}, {' × '.join(map(str, plan.view.shape))}."
    notes = note, "" if job.axes else _assumed(dataset, model)
    return "; ".join(filter(None, notes)), (axes, *model.findings(most=_LISTED_CHANNELS))


def _denoise_one(
    source: Source, output: Path, job: Job, progress: ProgressCallback, digests: _Digests
) -> Report:
    def tick() -> None:
        progress(Progress(0, "Reading"))

    def check_unchanged() -> None:
        if stamp(source.files) != stamped:
            raise ValueError("it was changed while it was being denoised; run it again")

    source.check()
    check_idle(output)
    if not os.path.lexists(record_path(output)):  # It cannot be finished, so refuse it now.
        check_free(output, overwrite=job.options.overwrite)
    if not all(map(os.path.exists, source.files)):
        source.read()  # Its format knows best what to say.
    stamped = stamp(source.files)
    identity = _identity(source, job, digests, tick)
    if is_finished(output, identity, tick):
        return Report(source, output, "skipped")
    dataset = source.read()
    note, findings = _denoise(dataset, output, job, progress, identity, check_unchanged)
    return Report(source, output, "done", "; ".join(filter(None, [dataset.note, note])), findings)


def _identity(source: Source, job: Job, digests: _Digests, tick: Callable[[], None]) -> str:
    """A digest that two jobs share only if they write the same result. It reveals no name."""
    parts = [source_digest(Path(__file__).parents[1]), job.recipe.digest, job.axes]
    parts += [job.options.model_dump_json(exclude={"overwrite"}), repr(source.entry.key)]
    for file in source.files:
        if (key := (file, stamp([file]))) not in digests:
            digests[key] = digest(file, tick)
        parts += [file.suffix, digests[key]]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
