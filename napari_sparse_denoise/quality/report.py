"""A check as one HTML page that loads nothing from elsewhere."""

import base64
import io
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ..pipeline.storing.record import Record
from ..utils.text import format_number
from .bias import Bias
from .plots import draw_check, draw_noise
from .verdict import ChannelCheck

_MOST_ROWS = 100


def page(channels: Sequence[ChannelCheck], count: int, record: Record | None, title: str) -> str:
    """The report on these of `count` channels."""
    return render(
        __package__, "report.html", channels=channels, count=count, record=record, title=title
    )


def render(package: str, template: str, **values: Any) -> str:
    """A template of some package, which may extend this one's ``page.html``."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(p, ".") for p in (package, __package__)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "number": format_number,
        "rows": _rows,
        "check_plot": lambda c: _png((13, 6.4), draw_check, c, c.spots),
        "noise_plot": lambda c: _png((8, 3.4), draw_noise, c.noise),
    }
    return environment.get_template(template).render(
        release=version("napari-sparse-denoise"), **values
    )


def _png(size: tuple[float, float], draw: Callable[..., None], *arguments: Any) -> str:
    plot, file = Figure(size, layout="constrained"), io.BytesIO()
    draw(plot, *arguments)
    plot.savefig(file, format="png", dpi=110, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _rows(bias: Bias) -> list[tuple[Any, ...]]:
    """A table's rows: of very many, those that moved most."""
    kept = np.sort(np.argsort(-np.abs(bias.change), kind="stable")[:_MOST_ROWS])
    columns = bias.labels, bias.pixels, bias.raw, bias.denoised, bias.change, bias.error
    return list(zip(*(column[kept].tolist() for column in columns), strict=True))
