"""Help in sections: the common options first, and the rest by what they are for."""

import click

from ..algorithms import METHODS, describe
from ..pipeline.settings import NOISE_KEYWORDS

_COMMON = "output alike method strength axes span_time model suffix overwrite"
_SECTIONS = {
    "Common options": _COMMON.split(),
    "Files": ["keep_type", "compress", "zarr_version", "dataset"],
    "Noise, if you know it": [*NOISE_KEYWORDS, "remove_stripes", "check_noise"],
    "Running": ["threads", "device", "tile_size", "scheduler", "seed", "training"],
}
_PUBLISHED = "As published (only to reproduce a paper's recipe)"


class Sectioned(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        def write(title: str, rows: list[tuple[str, str]]) -> None:
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=24)

        records = {p.name: found for p in self.get_params(ctx) if (found := p.get_help_record(ctx))}
        for title, names in (_SECTIONS | _by_method()).items():
            write(title, [records.pop(name) for name in names if name in records])
        write("Other options", list(records.values()))


def _by_method() -> dict[str, list[str]]:
    """An option stands under the first method that has it, and says which others do."""
    published = [name for kind in METHODS.values() for name in kind.as_published]
    sections = {
        f"{describe(kind).title} (--method {kind.name})": [
            name for name in kind.model_fields if name not in published
        ]
        for kind in METHODS.values()
    }
    return sections | {_PUBLISHED: published}
