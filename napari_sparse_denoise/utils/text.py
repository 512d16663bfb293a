"""Numbers and labels as users read them."""

from collections.abc import Iterable, Sequence


def format_number(value: float) -> str:
    """Three significant digits, with no exponent for everyday sizes."""
    return f"{float(f'{value:.3g}'):g}"


def channel_labels(numbers: Sequence[int] | None, n_colours: int) -> list[str]:
    """Words that tell apart the colours of these channels, or of an image's only channel."""
    channels = [f"channel {number}" for number in numbers] if numbers else [""]
    colours = ["red", "green", "blue"] if n_colours > 1 else [""]
    return [
        f"{channel} {colour}".strip().capitalize() for channel in channels for colour in colours
    ]


def joined(parts: Iterable[str]) -> str:
    """As "a, b and c"."""
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def at_most(lines: list[str], count: int) -> list[str]:
    """The first so many, and a line that counts the rest."""
    rest = len(lines) - count
    return [*lines[:count], f"… and {rest:,} more."] if rest > 0 else lines


def labelled(label: str, text: object) -> str:
    return f"{label}: {text}" if label else str(text)
