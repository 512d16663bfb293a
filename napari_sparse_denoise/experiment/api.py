"""Denoising a whole folder, each image by itself or all with one model."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..io.batch import Job, Report, run_batch
from ..io.formats import Options, format_of
from ..io.naming import check_apart, pair_up
from ..io.records import read_record
from ..io.sources import Source
from ..pipeline.api import DEFAULT_METHOD
from ..pipeline.model import Model
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.recipe import Recipe
from ..pipeline.settings import take
from ..pipeline.view.backing import files_behind
from .alike import Shared, fit_alike, model_path
from .matching import masks_among, raw_images

# Of the time for a folder that is denoised alike.
_FITTING_SHARE = 0.2


def fit_folder(
    folder: str | os.PathLike[str],
    method: str = DEFAULT_METHOD,
    *,
    axes: str | None = None,
    dataset: str | None = None,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> Model:
    """Fit one model on a bounded sample of all the images in a folder and those within it.

    It takes the keywords of `fit`. An image whose noise or axes are unlike those of the rest is
    left out, and a warning names it.
    """
    recipe, sources = Recipe.of(method, **keywords), raw_images(Path(folder), [], dataset)
    shared = fit_alike(sources, recipe, axes, progress or (lambda _: None))
    for source, reason in shared.left_out.items():
        warnings.warn(f"{source} was left out: {reason}", stacklevel=2)
    return shared.model


def denoise_folder(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    method: str | Model = DEFAULT_METHOD,
    *,
    alike: bool = False,
    format: str | None = None,
    axes: str | None = None,
    dataset: str | None = None,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> list[Report]:
    """Denoise all the images in a folder into another, as ``sparse-denoise run`` does.

    Parameters
    ----------
    alike : bool
        Fit one model on them all, save it in `output`, and apply that. An image whose noise is
        unlike that of the rest then fails.
    format : str, optional
        The results' suffix, such as ``"ome.tif"``. By default each input's own, if it will do.
    **keywords
        Those of `denoise_file`.

    Returns
    -------
    list of Report
        For each image its ``source``, ``output``, ``status`` (``"done"``, ``"skipped"`` or
        ``"failed"``), ``message`` and ``findings``. One failure does not stop the rest.
    """
    options = take(Options, keywords)
    job, output = Job(Recipe.of(method, **keywords), options, axes), Path(output)
    pairs = pair_up(
        [Path(folder)], output, format, keep_type=options.keep_type, folder=True, dataset=dataset
    )
    check_apart(files_behind(job.recipe.examples), [path for _, path in pairs])
    show = progress or (lambda _: None)
    return list(run_folder(pairs, job, output if alike else None, show, lambda *_: None))


def run_folder(
    pairs: Sequence[tuple[Source, Path]],
    job: Job,
    alike_in: Path | None,
    progress: ProgressCallback,
    on_fitted: Callable[[Shared, Path], object],
) -> Iterator[Report]:
    """With `alike_in`, one model is first fitted on them all and saved in that folder."""
    start, left_out = 0.0, {}
    if alike_in:
        if job.recipe.model:
            raise ValueError("alike: a saved model treats all images alike already; leave it out")
        masks = masks_among([source for source, _ in pairs])
        pairs = [pair for pair in pairs if pair[0] not in masks]
        start, execution = _FITTING_SHARE, job.recipe.execution
        shared = fit_alike(
            [source for source, _ in pairs],
            job.recipe,
            job.axes,
            lambda done: progress(Progress(start * done, done.stage)),
        )
        folder = alike_in.parent if format_of(alike_in) else alike_in
        if not job.options.overwrite:
            _check_unmixed([path for _, path in pairs], shared.model, folder)
        on_fitted(shared, shared.save_in(folder))
        job = job._replace(recipe=Recipe.of(shared.model, **dict(execution)))
        left_out = shared.left_out if execution.check_noise else {}
    wanted = [pair for pair in pairs if pair[0] not in left_out]

    def report(number: int, done: Progress) -> None:
        stage = f"{number + 1} of {len(wanted)}, {wanted[number][0].name}: {done.stage}"
        progress(Progress(start + (1 - start) * (number + done) / len(wanted), stage))

    yield from run_batch(wanted, job, report)
    for source, path in pairs:
        if source in left_out:
            yield Report(source, path, "failed", f"left out of the model: {left_out[source]}")


def _check_unmixed(outputs: Sequence[Path], model: Model, folder: Path) -> None:
    """More images give another model, whose results must not join those of the earlier one."""
    for path in outputs:
        record = None
        with suppress(OSError, ValueError):
            record = read_record(path)
        if record and record.model != model.digest:
            earlier = (
                f", or apply its model, {model_path(folder, record.model)}" if record.model else ""
            )
            raise FileExistsError(
                f"{path} was made in another way; to denoise all alike, allow overwrite{earlier}"
            )
