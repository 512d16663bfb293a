"""An experiment's checks as CSV files, in which names stay text."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .rows import Row

_WORDS = ("file", "group", "channel", "grade")
_MEANS = ("raw_mean", "denoised_mean")
_SHARES = ("mean_change", "noise_removed", "contrast_kept", "light_kept")
_MORE_WORDS = ("noise", "choice", "verdict")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    rf"\s*[=+\-@'].*|[\t\r\n].*|\s*(?=.*\d)([\d\s.,:/%()$e+\-]|[ap]m|{_MONTH})+|true|false",
    re.IGNORECASE | re.DOTALL,
)


def as_text(name: str) -> str:
    """With an apostrophe before it, if a spreadsheet would take it for anything else."""
    return f"'{name}" if _NOT_TEXT.fullmatch(name) else name


def write_files(path: Path, rows: Sequence[Row]) -> None:
    def line(row: Row) -> list[Any]:
        words, means, shares, more = (
            [getattr(row, name) for name in names]
            for names in (_WORDS, _MEANS, _SHARES, _MORE_WORDS)
        )
        # Adding zero takes the sign off a negative zero.
        return [*words, *means, *(round(100 * share, 3) + 0 for share in shares), *more]

    header = [*_WORDS, *_MEANS, *(f"{name}_percent" for name in _SHARES), *_MORE_WORDS]
    _write(path, header, map(line, rows))


def write_objects(path: Path, rows: Sequence[Row]) -> None:
    def lines() -> Iterator[list[Any]]:
        for row in sorted(rows, key=lambda row: row.file):
            if (found := row.objects) is not None:
                columns = found.labels, found.pixels, found.raw, found.denoised, found.error
                for numbers in zip(*(column.tolist() for column in columns), strict=True):
                    yield [row.file, row.group, row.channel, *numbers]

    _write(path, [*_WORDS[:3], "label", "pixels", *_MEANS, "standard_error"], lines())


def _write(path: Path, header: list[str], lines: Iterable[list[Any]]) -> None:
    def cell(value: Any) -> Any:
        return as_text(value) if isinstance(value, str) else None if math.isnan(value) else value

    # Excel needs the mark to read UTF-8. Quotes keep a name whole where it splits at semicolons.
    with path.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(cell, line) for line in lines)
