"""``sparse-denoise run``."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ..experiment.alike import Shared
from ..experiment.api import run_folder
from ..io.batch import Job
from ..io.formats import WRITTEN, Options
from ..io.formats.base import library
from ..io.naming import check_apart, pair_up
from ..io.sources import only_source
from ..pipeline.api import DEFAULT_METHOD
from ..pipeline.model import load_model
from ..pipeline.recipe import Recipe
from ..pipeline.settings import Execution, take
from . import one_line, with_flags
from .help import Sectioned
from .options import EXISTING, fitting_options, keywords_from, option, options, progress_bar

_PARAMETERS = [
    click.Argument(["inputs"], nargs=-1, required=True, type=EXISTING),
    click.Option(
        ["-o", "--output"],
        required=True,
        type=click.Path(),
        help="A file, whose suffix gives the format, or a folder. DICOM output carries its "
        "source's patient tags.",
    ),
    click.Option(
        ["--alike"],
        is_flag=True,
        help="Fit one model on all the images, save it with the results, and apply that. Use it "
        "for images that you will compare.",
    ),
    click.Option(
        ["--format", "suffix"],
        type=click.Choice(WRITTEN),
        help="The format of the results in a folder. By default each input's own, if it will do.",
    ),
    *options(Options.model_fields),
    click.Option(["--model"], type=EXISTING, help="A saved model, in place of a method."),
    option("check_noise", Execution.model_fields["check_noise"]),
    click.Option(["--scheduler"], metavar="ADDRESS", help="Run the tiles on this dask cluster."),
    *fitting_options(),
]


@click.command(cls=Sectioned, params=_PARAMETERS)
def run(
    inputs: tuple[Path, ...],
    output: str,
    alike: bool,
    suffix: str | None,
    model: Path | None,
    scheduler: str | None,
    method: str | None,
    axes: str | None,
    dataset: str | None,
    **values: Any,
) -> None:
    """Denoise files, or all the images in folders.

    Axes and calibration come from each file and go into its result. A rerun skips what was
    finished with the same settings, and resumes an OME-Zarr. The exit status is 1 if any failed.
    """
    if model and method:
        raise ValueError("--method: is settled by the model; give one or the other")
    used = [model] if model else []
    used += only_source(values["training"]).protected if values["training"] else []
    keywords = keywords_from(values)
    chosen = take(Options, keywords)
    recipe = Recipe.of(load_model(model) if model else method or DEFAULT_METHOD, **keywords)
    pairs = pair_up(
        inputs,
        Path(output),
        suffix,
        keep_type=chosen.keep_type,
        folder=output.endswith(("/", os.sep)),
        dataset=dataset,
    )
    check_apart(used, [path for _, path in pairs])

    failures = 0
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(library("distributed", "distributed").Client(scheduler, timeout=20))
        show = stack.enter_context(progress_bar())

        def say(line: str, *, error: bool = False) -> None:
            if sys.stderr.isatty():
                click.echo("\r\x1b[K", nl=False, err=True)  # Clears the progress bar.
            click.echo(one_line(line), err=error)

        def fitted(shared: Shared, path: Path) -> None:
            for line in *shared.lines, f"Wrote {path}":
                say(line)

        job, alike_in = Job(recipe, chosen, axes), Path(output) if alike else None
        for source, path, status, message, found in run_folder(pairs, job, alike_in, show, fitted):
            line = {
                "done": f"Wrote {path} ({message})" if message else f"Wrote {path}",
                "skipped": f"Kept {path}, which is finished",
                "failed": f"Error: {source}: {with_flags(message)}",
            }[status]
            say(line, error=status == "failed")
            for finding in found:
                say(f"  {finding}")
            failures += status == "failed"
    if failures:
        if len(pairs) > 1:
            click.echo(f"{failures} of {len(pairs)} failed.", err=True)
        sys.exit(1)
