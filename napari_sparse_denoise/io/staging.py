"""Building an output out of sight, with one writer at a time, so that it is whole or not there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..pipeline.view.backing import holds_zarr
from .records import is_result, record_path

_LONGEST_NAME = 255


def check_free(output: Path, *, overwrite: bool) -> None:
    """Raise unless a result may take this path."""
    if (excess := len(os.fsencode(record_path(output).name)) - _LONGEST_NAME) > 0:
        raise ValueError(
            f"the result's name leaves no room for its record's; shorten it by {excess}"
        )
    if not os.path.lexists(output):
        return
    if not overwrite:
        raise FileExistsError(f"{output} exists and is not this job's result; allow overwrite")
    if output.is_dir() and any(output.iterdir()) and not (holds_zarr(output) or is_result(output)):
        raise FileExistsError(f"{output} is a folder of other files, and is never replaced")


def _hidden(output: Path, suffix: str) -> Path:
    return output.with_name(f".{output.name}.{suffix}")


def check_idle(output: Path) -> None:
    """Raise if another writer is at work on this output."""
    if os.path.lexists(_hidden(output, "lock")):
        with _locked(output):
            pass


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    """The system lifts the lock when its holder dies, however that comes about."""
    path = _hidden(output, "lock")
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(f"{output} is being written by another run; wait for that") from None
    try:
        yield
    finally:
        # While we hold it, or we might remove the next writer's. On Windows the release does it.
        with suppress(OSError):
            path.unlink()
        lock.release()


@contextmanager
def staged(output: Path, job: str | None = None) -> Iterator[Path]:
    """A path for the draft, in a hidden folder beside the output that is ours alone.

    With a `job`, the folder outlasts a failure, and is taken up again by the same job alone.
    """
    folder = _hidden(output, "partial")
    mark = folder / "job"
    output.parent.mkdir(parents=True, exist_ok=True)
    with _locked(output):
        if folder.exists() and not (job and mark.exists() and mark.read_text() == job):
            shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)
        try:
            if job:
                mark.write_text(job)
            yield folder / output.name
        except BaseException as error:
            if not job or isinstance(error, ValueError):  # A rerun would be refused too.
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder)


def move_into_place(draft: Path, output: Path) -> None:
    if output.is_dir() or (draft.is_dir() and os.path.lexists(output)):
        output.rename(draft.with_name("replaced"))
    draft.replace(output)
