"""Going on with the other files when one fails."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from ..pipeline.progress import Progress, ProgressCallback

Result = TypeVar("Result")


def attempts(
    work: Callable[[int, ProgressCallback], Result],
    count: int,
    progress: Callable[[int, Progress], object],
) -> Iterator[Result | str]:
    """For each number in turn, what `work` gives or the reason why it failed.

    `progress` gets the number too. Whatever it raises ends them all.
    """
    stopped: list[BaseException] = []

    def report(number: int, done: Progress) -> None:
        try:
            progress(number, done)
        except BaseException as error:
            stopped.append(error)
            raise

    for number in range(count):
        report(number, Progress(0, "Reading"))
        try:
            result: Result | str = work(number, partial(report, number))
        except Exception as error:
            if stopped:
                raise
            result = " ".join(str(error).split()) or type(error).__name__
        yield result
