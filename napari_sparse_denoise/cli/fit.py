"""``sparse-denoise fit``."""

from pathlib import Path
from typing import Any

import click

from ..experiment.alike import fit_alike
from ..experiment.matching import raw_images
from ..io.batch import plan_for
from ..io.naming import check_apart
from ..io.sources import only_source
from ..pipeline.api import DEFAULT_METHOD
from ..pipeline.recipe import Recipe
from . import one_line
from .help import Sectioned
from .options import EXISTING, fitting_options, keywords_from, progress_bar

_PARAMETERS = [
    click.Argument(["path"], metavar="INPUT", type=EXISTING),
    click.Option(
        ["-o", "--output"],
        required=True,
        type=click.Path(dir_okay=False, path_type=Path),
        help="The model's file, such as control.npz.",
    ),
    click.Option(["--overwrite"], is_flag=True, help="Replace a file that exists."),
    *fitting_options(),
]


@click.command(cls=Sectioned, params=_PARAMETERS)
def fit(
    path: Path,
    output: Path,
    overwrite: bool,
    method: str | None,
    axes: str | None,
    dataset: str | None,
    **values: Any,
) -> None:
    """Measure and learn from an image, and save that as a model for `run --model`.

    For a folder, one model is fitted on a sample of all its images. Any whose noise does not fit
    the rest is named, and left out.
    """
    sources = raw_images(path, [], dataset)
    read = [*sources, *map(only_source, filter(None, [values["training"]]))]
    check_apart([file for each in read for file in each.protected], [output])
    if output.exists() and not overwrite:
        raise FileExistsError(f"{output} exists; add --overwrite to replace it")
    recipe = Recipe.of(method or DEFAULT_METHOD, **keywords_from(values))
    with progress_bar() as show:
        if len(sources) == 1:
            model = plan_for(sources[0].read(), recipe, axes).fit(show)
            lines = model.findings()
        else:
            shared = fit_alike(sources, recipe, axes, show)
            model, lines = shared.model, shared.lines
    output.parent.mkdir(parents=True, exist_ok=True)
    model.save(output, overwrite=True)
    for line in lines:
        click.echo(one_line(line))
    click.echo(one_line(f"Wrote {output}"))
