"""Command-line options made from pydantic fields."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from ..algorithms import METHODS
from ..io.sources import read_image
from ..noise import PoissonGaussianNoise
from ..pipeline.api import DEFAULT_METHOD
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.settings import NOISE_KEYWORDS, Execution, Settings, with_camera

EXISTING = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(path_type=Path)
AXES = click.Option(
    ["--axes"], help="A letter for each axis, such as TZCYX, in place of what the file says."
)
DATASET = click.Option(
    ["--dataset"],
    metavar="NAME",
    help="The array to read, in an HDF5 file that holds several. For run, * matches any text.",
)


def option(name: str, field: FieldInfo, prefix: str = "") -> click.Option:
    """An option that is None unless it is given. Its field parses and checks the value."""
    flag = name.replace("_", "-")
    text = f"{prefix}{field.description}"
    if not field.is_required() and field.default is not None:
        text += f"  [default: {field.default}]"
    if field.annotation in (bool, bool | None):
        flags = f"--{flag}" if field.default is False else f"--{flag}/--no-{flag}"
        return click.Option([flags], is_flag=True, default=None, help=text)
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [choice for k in kinds if get_origin(k) is Literal for choice in get_args(k)]
    return click.Option(
        [f"--{flag}"],
        metavar="|".join(choices) or ("TEXT" if str in kinds else "NUMBER"),
        help=text,
    )


def options(fields: Mapping[str, FieldInfo]) -> list[click.Parameter]:
    return [option(name, field) for name, field in fields.items()]


def noise_options() -> list[click.Parameter]:
    """The kind of noise, its level, and a camera's numbers."""
    fields = Settings.model_fields | PoissonGaussianNoise.model_fields
    return options({name: fields[name] for name in NOISE_KEYWORDS})


def fitting_options() -> list[click.Parameter]:
    """The method, the shared settings, and every method's own parameters."""
    users: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        for parameter in method.model_fields:
            users.setdefault(parameter, []).append(name)
    own = []
    for parameter, names in users.items():
        fields = [METHODS[name].model_fields[parameter] for name in names]
        # Where methods differ, the manual's page of each has its default.
        field = fields[0]
        if len({other.default for other in fields}) > 1:
            field = FieldInfo(annotation=field.annotation, description=field.description)
        own.append(option(parameter, field, f"({', '.join(names)}) "))
    shared = {
        n: f for n, f in Settings.model_fields.items() if n not in ("spacing", *NOISE_KEYWORDS)
    }
    return [
        click.Option(
            ["--method"], type=click.Choice(list(METHODS)), help=f"[default: {DEFAULT_METHOD}]"
        ),
        AXES,
        DATASET,
        *options(
            shared
            | {name: Execution.model_fields[name] for name in ("tile_size", "threads", "device")}
        ),
        *noise_options(),
        click.Option(["--training"], type=EXISTING, help="A clean image to learn from instead."),
        *own,
    ]


def keywords_from(values: Mapping[str, Any]) -> dict[str, Any]:
    """What was given of `fitting_options` but the method, axes and dataset, as `fit` takes it."""
    given = {name: value for name, value in values.items() if value is not None}
    if "training" in given:
        given["training"] = read_image(given["training"])
    return with_camera(given)


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """A bar on a terminal's standard error, and nothing in a log."""
    stream = sys.stderr
    bar: Any = click.progressbar(
        length=1000, file=stream, item_show_func=lambda text: text, hidden=not stream.isatty()
    )
    with bar:

        def show(done: Progress) -> None:
            if steps := round(1000 * done) - bar.pos:
                bar.update(steps, done.stage)

        yield show
