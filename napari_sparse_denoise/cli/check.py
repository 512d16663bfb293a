"""``sparse-denoise check``."""

import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..experiment.checking import check_folder, table_paths
from ..experiment.pair import Pair
from ..experiment.rows import FAILED
from ..io.dataset import without_values
from ..io.formats import writer_for
from ..io.naming import check_apart
from ..io.results import write_dataset
from ..io.sources import only_source, sources_in
from ..pipeline.model import load_model
from ..quality.check import CheckOptions
from . import one_line
from .options import (
    AXES,
    DATASET,
    EXISTING,
    NEW_FILE,
    keywords_from,
    noise_options,
    options,
    progress_bar,
)

_PARAMETERS = [
    click.Argument(["raw"], type=EXISTING),
    click.Argument(["denoised"], type=EXISTING),
    click.Option(["-o", "--report"], type=NEW_FILE, help="Write an HTML report with the plots."),
    click.Option(
        ["--table"],
        type=NEW_FILE,
        help="For folders, write a CSV file with a row for each file and channel. With --labels, "
        "each object's intensity goes beside it, into NAME-objects.csv.",
    ),
    click.Option(["--residual"], type=NEW_FILE, help="Write raw minus denoised as an image."),
    click.Option(["--overwrite"], is_flag=True, help="Replace those files if they exist."),
    click.Option(
        ["--labels"],
        type=EXISTING,
        help="A segmentation, or a folder of them, to compare the mean of each object.",
    ),
    click.Option(["--reference"], type=EXISTING, help="A clean image, for PSNR and SSIM."),
    click.Option(
        ["--model"], type=EXISTING, help="The saved model that made the result, if one did."
    ),
    AXES,
    DATASET,
    *options(CheckOptions.model_fields),
    *noise_options(),
]


@click.command(params=_PARAMETERS)
def check(
    report: Path | None,
    table: Path | None,
    residual: Path | None,
    overwrite: bool,
    model: Path | None,
    axes: str | None,
    dataset: str | None,
    **values: Any,
) -> None:
    """Say what denoising did to an image, or to a folder of them. The results may be any tool's.

    If they are ours, faint spots are planted to test the model too. The subfolders of an
    experiment are set side by side.
    """
    paths = {name: values.pop(name) for name in ("raw", "denoised", "labels", "reference")}
    paths = {name: path for name, path in paths.items() if path}
    tables = table_paths(table, "labels" in paths) if table else []
    outputs = [path for path in (report, residual, *tables) if path]
    is_single = not paths["raw"].is_dir() or (
        not table and all(len(sources_in(paths[name])) == 1 for name in ("raw", "denoised"))
    )
    sources = {
        name: only_source(path, dataset if name == "raw" else None)
        for name, path in paths.items()
        if is_single
    }
    check_apart(
        [*(p for s in sources.values() for p in s.protected), *filter(None, [model])], outputs
    )
    for path in outputs:
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists; add --overwrite to replace it")
    for flag, file, suffixes in ("report", report, (".html", ".htm")), ("table", table, (".csv",)):
        if file and file.suffix.lower() not in suffixes:
            raise ValueError(f"--{flag}: {file.name} should end in {suffixes[0]}")
    keywords = {"model": load_model(model) if model else None} | keywords_from(values)

    if not is_single:
        if residual or not all(path.is_dir() for path in paths.values()):
            raise ValueError("with a folder of images, give only folders, and no --residual")
        _check_folders(paths, report, table, axes=axes, dataset=dataset, **keywords)
        return
    if table:
        raise ValueError("--table: is for folders; give those that hold these files")
    title = f"{sources['denoised'].name}, from {sources['raw'].name}"
    _check_pair(Pair.read(axes=axes, **sources), report, residual, title, **keywords)


def _check_pair(
    pair: Pair, report: Path | None, residual: Path | None, title: str, **keywords: Any
) -> None:
    if pair.note:
        click.echo(one_line(pair.note), err=True)
    if residual:
        writer_for(residual).check(without_values(pair.raw, np.float32))
    with progress_bar() as show:
        outcome = pair.check(progress=show, **keywords)
    for channel in outcome.listed:
        click.secho(channel.headline, bold=True)
        for line in channel.lines:
            click.echo(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="  "))
    click.echo(outcome.remainder, nl=bool(outcome.remainder))
    for path in filter(None, [report, residual]):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path is report:
            outcome.save_report(path, title=title, overwrite=True)
        else:
            write_dataset(path, replace(pair.raw, data=outcome.residual))
        click.echo(one_line(f"Wrote {path}"))


def _check_folders(
    paths: dict[str, Path], report: Path | None, table: Path | None, **keywords: Any
) -> None:
    raw, results = paths.pop("raw"), paths.pop("denoised")
    keywords |= paths
    with progress_bar() as show:
        outcome = check_folder(raw, results, progress=show, **keywords)
    for line in outcome.lines:
        click.echo(one_line(line))
    if report:
        title = f"{results.resolve().name}, from {raw.resolve().name}"
        outcome.save_report(report, title=title, overwrite=True)
    for path in filter(
        None, [report, *(outcome.save_table(table, overwrite=True) if table else ())]
    ):
        click.echo(one_line(f"Wrote {path}"))
    if any(row.grade == FAILED for row in outcome.rows):
        sys.exit(1)
