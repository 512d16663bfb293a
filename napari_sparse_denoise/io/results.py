"""Denoising into a file, with a record beside it."""

import errno
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..noise import Values
from ..pipeline.image import Block
from ..pipeline.model import Model
from ..pipeline.plan import Plan
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.record import Record
from ..pipeline.sinks import Sink, cast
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


def write_result(
    plan: Plan,
    dataset: Dataset,
    output: Path,
    options: Options,
    job: str | None = None,
    progress: ProgressCallback | None = None,
    check_unchanged: Callable[[], None] = lambda: None,
) -> tuple[Model, str]:
    """Denoise tile by tile into a file. Returns the model, and what to tell the user of the file.

    A store that the same `job` left unfinished is resumed. An array cannot be known again, and so
    has none. `check_unchanged` raises if the input is no longer what it was at the start.
    """
    kind, report, note = writer_for(output), progress or (lambda _: None), None
    assert kind.write
    like = _described(dataset.as_written(plan.image.axes), output, options)
    dtype = like.data.dtype
    _sidecars(like, output, overwrite=options.overwrite)

    def denoising(done: Progress) -> None:
        report(Progress((1 - _WRITING_SHARE) * done, done.stage.replace("Done", "Writing")))

    def writing(done: float) -> None:
        report(Progress(1 - _WRITING_SHARE * (1 - done), "Writing"))

    with staged(output, job if kind is OME_ZARR else None) as draft:
        store = Store(draft, like, plan.tile_edges(), options) if kind is OME_ZARR else None
        # Tiles come in another order than files hold pixels, so they go to a scratch file.
        out: Any = (
            store.data if store else _scratch(draft.with_name("scratch"), plan.image.shape, like)
        )
        sink = _FileSink(plan, out, store, Totals(draft.with_name("totals") if store else None))
        model = plan.run_into(sink, denoising)
        sink.totals.check(dtype.name, "leave keep_type off")
        check_unchanged()
        if store:
            store.finish(writing)
        else:
            values = replace(out, shape=like.data.shape)
            note = kind.write(draft, replace(like, data=values), options, writing)
        record = Record.of(plan, model, dtype="float32" if kind is DICOM else dtype.name)
        _publish(draft, output, like, record, job, options, lambda: writing(1))
    report(Progress(1, "Done"))
    return model, _noted(note, dataset, output)


def write_dataset(output: Path, dataset: Dataset, record: Record | None = None) -> str:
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
        note = kind.write(draft, dataset, options, lambda _: None)
        _publish(draft, output, dataset, record, None, options, lambda: None)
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


class _FileSink(Sink):
    """Knows which tiles a store has, and adds up what rounding to integers does."""

    def __init__(self, plan: Plan, out: Any, store: Store | None, totals: Totals) -> None:
        super().__init__(plan.image, plan.image.everything(), out)
        self._store, self.totals = store, totals

    def has(self, block: Block) -> bool:
        return self._store is not None and self._store.has(self.key(block))

    def put(self, block: Block, values: Values) -> None:
        if self.out.dtype.kind != "f":
            raw, stored = self.image.read(block)[0], cast(values, self.out.dtype)
            for c in range(self.image.n_colours):
                channel = block.channel * self.image.n_colours + c
                self.totals.add(channel, raw[c], values[c], stored[c], f"{block} {c}")
        super().put(block, values)
