"""Denoising files: the engine of the command, the batch panel and `denoise_file`."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ..algorithms.core.jit import source_digest
from ..pipeline import model_file
from ..pipeline.api import DEFAULT_METHOD
from ..pipeline.backing import files_behind
from ..pipeline.image import Image
from ..pipeline.model import Model
from ..pipeline.plan import ModelPlan, Plan
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.settings import parse, validated
from .arrays import pieces
from .dataset import Dataset, plain
from .formats import Options, writer_for
from .identity import digest, stamp
from .naming import check_apart
from .records import is_finished, record_path
from .results import write_result
from .sources import Source, only_source
from .staging import check_free, check_idle

_WITH_A_MODEL = {"tile_size", "threads", "check_noise"}

#: The digest of each file that a batch has read, by its path and its stamp.
_Digests = dict[tuple[Path, str], str]


@dataclass(frozen=True)
class Recipe:
    """What to do to each image: a method by name, with its keywords, or a fitted model."""

    method: str | Model
    keywords: dict[str, Any]
    axes: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.method, Model):
            if extra := self.keywords.keys() - _WITH_A_MODEL:
                raise ValueError(f"{min(extra)}: is settled by the model; leave it out")
            return
        parse(self.method, {k: v for k, v in self.keywords.items() if k != "training"})

    def plan(self, dataset: Dataset) -> Plan:
        if isinstance(self.method, Model):
            return ModelPlan(dataset.data, self.method, axes=dataset.letters, **self.keywords)
        keywords = {"spacing": dataset.spacing} | self.keywords
        return Plan(dataset.data, self.method, axes=dataset.letters, **keywords)

    @cached_property
    def digest(self) -> str:
        """The same for two recipes only if they give the same values."""
        parts: list[Any] = [source_digest(Path(__file__).parents[1]), self.axes]
        if isinstance(model := self.method, Model):
            parts += [model_file.digest(model.method, model.settings, model.channels)]
            parts += [self.keywords.get("tile_size") or model.settings.tile_size]
        else:
            settings, method = parse(
                model, {k: v for k, v in self.keywords.items() if k != "training"}
            )
            noises = settings.noise if isinstance(settings.noise, list) else [settings.noise]
            parts += [model, method.model_dump(), settings.model_dump(exclude={"threads", "noise"})]
            parts += [n if isinstance(n, str) else (type(n), n.model_dump()) for n in noises]
            parts += ["spacing" in self.keywords]
        total = hashlib.sha256(repr(parts).encode())
        training = self.keywords.get("training")
        for example in (
            [] if training is None else training if isinstance(training, Sequence) else [training]
        ):
            example = example if hasattr(example, "shape") else np.asarray(example)
            total.update(f"{example.shape} {example.dtype}".encode())
            for piece in pieces(example, example.shape[-2:]):
                total.update(piece.data)
        return total.hexdigest()


class Report(NamedTuple):
    """How one image of a batch ended. `message` is the reason for a failure, or a note."""

    source: Source
    output: Path
    status: Literal["done", "skipped", "failed"]
    message: str = ""


def run_batch(
    pairs: Sequence[tuple[Source, Path]],
    recipe: Recipe,
    options: Options,
    progress: Callable[[int, Progress], object],
) -> Iterator[Report]:
    """Denoise each image in turn. A failure is reported, and the rest go on.

    `progress` gets the image's number too. Whatever it raises ends the batch.
    """
    stopped: list[BaseException] = []
    digests: _Digests = {}

    def report(number: int, done: Progress) -> None:
        try:
            progress(number, done)
        except BaseException as error:
            stopped.append(error)
            raise

    for number, (source, output) in enumerate(pairs):
        report(number, Progress(0, "Reading"))
        try:
            yield _denoise_one(source, output, recipe, options, partial(report, number), digests)
        except Exception as error:
            if stopped:
                raise
            reason = " ".join(str(error).split()) or type(error).__name__
            yield Report(source, output, "failed", reason)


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
    writing = {name: keywords.pop(name) for name in Options.model_fields if name in keywords}
    options, recipe = validated(Options, writing), Recipe(method, keywords, axes)
    output = Path(output)
    writer_for(output)
    check_apart(files_behind(keywords.get("training")), [output])
    if isinstance(source, str | os.PathLike):
        found = only_source(Path(source), dataset)
        check_apart(found.protected, [output])
        _denoise_one(found, output, recipe, options, progress, {})
        return
    check_apart(files_behind(source), [output])
    is_pyramid = isinstance(source, Sequence) and len(source) and hasattr(source[0], "shape")
    image = Image(source[0] if is_pyramid else source, axes)
    values = plain(image.data, image.axes)
    write_result(recipe.plan(values), values, output, options, None, progress)


def _denoise_one(
    source: Source,
    output: Path,
    recipe: Recipe,
    options: Options,
    progress: ProgressCallback | None,
    digests: _Digests,
) -> Report:
    def tick() -> None:
        if progress:
            progress(Progress(0, "Reading"))

    def check_unchanged() -> None:
        if stamp(source.files) != stamped:
            raise ValueError("it was changed while it was being denoised; run it again")

    source.check()
    check_idle(output)
    if not os.path.lexists(record_path(output)):  # It cannot be finished, so refuse it now.
        check_free(output, overwrite=options.overwrite)
    if not all(map(os.path.exists, source.files)):
        source.read()  # Its format knows best what to say.
    stamped = stamp(source.files)
    job = _job(source, recipe, options, digests, tick)
    if is_finished(output, job, tick):
        return Report(source, output, "skipped")
    dataset = source.read()
    plan = recipe.plan(dataset.relettered(recipe.axes))
    _, note = write_result(plan, dataset, output, options, job, progress, check_unchanged)

    notes = [dataset.note, note]
    if "Q" in dataset.letters and not recipe.axes:
        notes.append(f"axes {dataset.letters}: if Q is depth or time, say so for a better result")
    return Report(source, output, "done", "; ".join(filter(None, notes)))


def _job(
    source: Source, recipe: Recipe, options: Options, digests: _Digests, tick: Callable[[], None]
) -> str:
    """A digest that two jobs share only if they write the same result. It reveals no name."""
    parts = [recipe.digest, options.model_dump_json(exclude={"overwrite"}), repr(source.entry.key)]
    for file in source.files:
        if (key := (file, stamp([file]))) not in digests:
            digests[key] = digest(file, tick)
        parts += [file.suffix, digests[key]]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
