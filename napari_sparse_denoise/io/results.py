"""A file as the sink of a run, with a record beside it."""

import errno
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.running.sinks import Sink, cast
from ..pipeline.storing.record import Record
from ..pipeline.view.array import ArrayView, Block
from ..utils.aliases import Tick, Values
from .arrays import RawArray, nbytes
from .dataset import Dataset, without_values
from .formats import Options, nifti, writer_for
from .formats.dicom import DICOM
from .formats.mrc import MRC
from .formats.ome_zarr import OME_ZARR, Store
from .identity import digest
from .records import own_sidecars, record_path, write_record
from .rounding import Totals
from .staging import check_free, move_into_place, staged

_WRITING_SHARE = 0.05


class ResultFile(Sink):
    """A draft that takes tiles, and becomes the output when it is finished. See `open_result`."""

    def __init__(
        self,
        view: ArrayView,
        like: Dataset,
        draft: Path,
        output: Path,
        options: Options,
    ) -> None:
        self._like, self._draft, self._output, self._options = like, draft, output, options
        self._kind = writer_for(output)
        self._store: Store | None = None
        if self._kind is OME_ZARR:
            super().__init__(view, out=like.data)  # Until its chunks are known.
        else:
            # Tiles come in another order than files hold pixels, so they go to a scratch file.
            super().__init__(view, out=_scratch(draft.with_name("scratch"), view.shape, like))
        self._totals = Totals(draft.with_name("totals") if self._kind is OME_ZARR else None)
        #: The type to record. DICOM's steps are its own affair.
        self.dtype: str = "float32" if self._kind is DICOM else like.data.dtype.name

    def begin(self, chunk: Sequence[int]) -> None:
        if self._kind is OME_ZARR:
            view = self.view
            sizes = zip(view.per_axis(chunk), view.axes, view.shape, strict=True)
            chunks = [edge or (size if letter == "S" else 1) for edge, letter, size in sizes]
            self._store = Store(self._draft, self._like, chunks, self._options)
            self.out = self._store.data

    def has(self, block: Block) -> bool:
        return self._store is not None and self._store.has(self.key(block))

    def put(self, block: Block, values: Values) -> None:
        if self.out.dtype.kind != "f":
            raw, stored = self.view.read(block)[0], cast(values, self.out.dtype)
            for c in range(self.view.n_colours):
                channel = block.channel * self.view.n_colours + c
                self._totals.add(channel, raw[c], values[c], stored[c], f"{block} {c}")
        super().put(block, values)

    def finish(self, record: Record, job: str | None, progress: ProgressCallback) -> str:
        """Put it in place. Returns what to tell the user of the file."""

        def tick(done: float) -> None:
            progress(Progress(1 - _WRITING_SHARE * (1 - done), "Writing"))

        assert self._kind.write
        like, note = self._like, None
        self._totals.check(self.dtype, "leave keep_type off")
        if self._store:
            self._store.finish(tick)
        else:
            values = replace(like, data=replace(self.out, shape=like.data.shape))
            note = self._kind.write(self._draft, values, self._options, tick)
        _publish(self._draft, self._output, like, record, job, self._options, lambda: tick(1))
        progress(Progress(1, "Done"))
        return _noted(note, like, self._output)


@contextmanager
def open_result(
    view: ArrayView,
    tile_size: int | None,
    dataset: Dataset,
    output: Path,
    options: Options,
    job: str | None = None,
) -> Iterator[ResultFile]:
    """A sink for the result of `view`, which `dataset` describes. It is ours until the block ends.

    A store that the same `job` left unfinished is resumed. An array cannot be known again, and so
    has none.
    """
    like = _described(dataset.as_written(view.axes), output, options)
    _sidecars(like, output, overwrite=options.overwrite)
    resumable = f"{job} {tile_size}" if job and writer_for(output) is OME_ZARR else None
    with staged(output, resumable) as draft:
        yield ResultFile(view, like, draft, output, options)


def before_writing(progress: ProgressCallback) -> ProgressCallback:
    """For the run into a file, which is not all of the work."""
    return lambda done: progress(
        Progress((1 - _WRITING_SHARE) * done, done.stage.replace("Done", "Writing"))
    )


def write_dataset(
    output: Path, dataset: Dataset, record: Record | None = None, tick: Tick = lambda _: None
) -> str:
    """Write an image as it is, in place of any that the user has agreed to replace.

    Returns what to tell the user of the file.
    """
    kind, options = writer_for(output), Options(overwrite=True)
    assert kind.write
    if kind is DICOM and not record:
        raise ValueError("only a denoised image is written as DICOM; write NIfTI or TIFF")
    kind.check(dataset)
    _sidecars(dataset, output, overwrite=True)
    with staged(output) as draft:
        note = kind.write(draft, dataset, options, tick)
        _publish(draft, output, dataset, record, None, options, lambda: tick(1))
    return _noted(note, dataset, output)


def _noted(note: str | None, dataset: Dataset, output: Path) -> str:
    kind, notes = writer_for(output), [note]
    holds_affine = kind is nifti.NIFTI or (kind is MRC and "mrc" in dataset.native)
    if kind is DICOM:
        notes.append("it carries its source's patient tags")
    elif dataset.affine is not None and not holds_affine:
        notes.append("only NIfTI can hold its orientation and position")
    if dataset.black is not None and kind.name not in ("DICOM", "PNG", "TIFF"):
        notes.append("its source shows low values as white, which this format cannot say")
    return "; ".join(filter(None, notes))


def _described(dataset: Dataset, output: Path, options: Options) -> Dataset:
    """The result without its values, if its format can hold it."""
    kind, own = writer_for(output), np.dtype(dataset.data.dtype).newbyteorder("=")
    dtype = own if options.keep_type else np.dtype(np.float32)
    # DICOM has steps of its own, and values must not be rounded twice.
    like = without_values(dataset, np.result_type(own, np.float32) if kind is DICOM else dtype)
    try:
        kind.check(like)
    except ValueError:
        if kind is OME_ZARR:
            raise
        # A format that has no place for an axis can do without one of a single entry.
        axes = tuple(a for a, n in zip(like.axes, like.data.shape, strict=True) if n > 1)
        like = replace(like, data=like.data.squeeze(), axes=axes)
        kind.check(like)
    return like


def _scratch(path: Path, shape: tuple[int, ...], like: Dataset) -> Any:
    if shutil.disk_usage(path.parent).free < 2 * nbytes(like.data):
        needed = f"writing needs {2 * nbytes(like.data) / 1e9:,.2f} GB of free disk"
        raise OSError(errno.ENOSPC, needed)
    return RawArray.create(path, shape, like.data.dtype)


def _sidecars(dataset: Dataset, output: Path, *, overwrite: bool) -> dict[Path, bytes]:
    """The files that are still to be put beside the output. Raises unless it and they may be."""
    check_free(output, overwrite=overwrite)
    wanted = nifti.sidecars(output, dataset) if writer_for(output) is nifti.NIFTI else {}
    for path in [path for path in wanted if path.exists()]:
        if nifti.read_sidecar(path) == wanted[path]:
            del wanted[path]  # It may be the input's own.
        elif not (overwrite and output.exists()):
            raise FileExistsError(f"{path} exists, and is another image's; choose another output")
    return wanted


def _publish(
    draft: Path,
    output: Path,
    dataset: Dataset,
    record: Record | None,
    job: str | None,
    options: Options,
    tick: Callable[[], None],
) -> None:
    """The output comes last: without it, what lies beside it claims nothing."""
    needed, owned = _sidecars(dataset, output, overwrite=options.overwrite), own_sidecars(output)
    for suffix in owned.keys() - dataset.native.get("sidecars", {}).keys():
        nifti.sidecar_path(output, suffix).unlink()  # It spoke of the file that is replaced.
        del owned[suffix]
    for path, content in needed.items():
        draft.with_name(path.name).write_bytes(content)
        owned[path.suffix] = digest(draft.with_name(path.name).replace(path))
    if record:
        write_record(record, job, draft, owned, tick)
        record_path(draft).replace(record_path(output))
    else:
        record_path(output).unlink(missing_ok=True)
    move_into_place(draft, output)
