"""An experiment's checks as one HTML page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..quality.report import render
from ..quality.verdict import ChannelCheck
from .groups import MEASURES, Group, Measure
from .rows import Row

if TYPE_CHECKING:
    from .checking import FolderCheck


def page(outcome: "FolderCheck", pictured: Sequence[tuple[Row, ChannelCheck]], title: str) -> str:
    measures = [m for m in MEASURES if any(len(group.values(m)) for group in outcome.groups)]
    values = {"outcome": outcome, "pictured": pictured, "measures": measures, "spread": _spread}
    return render(__package__, "experiment.html", title=title, **values)


def _spread(group: Group, measure: Measure) -> str:
    values = 100 * group.values(measure)
    if len(values) < 2:
        return "".join(f"{value:z.1f}%" for value in values)
    return f"{values.mean():z.1f}% ± {values.std(ddof=1):.1f}"
