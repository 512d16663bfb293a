"""Checking a result's file against its raw file."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from ..io.arrays import calibrated
from ..io.dataset import Dataset
from ..io.formats.pictures import PNG
from ..io.records import read_record
from ..io.sources import Source
from ..pipeline.model import Model, load_model
from ..pipeline.storing.record import Record
from ..pipeline.view.lazy import as_dask
from ..quality.check import Check, check
from .alike import model_path


@dataclass(frozen=True)
class Pair:
    """A raw image, and in the order of its axes its result and any labels and reference.

    `note` says why a record that lies beside the result cannot be used.
    """

    raw: Dataset
    axes: str
    arrays: dict[str, Any]
    result: Source
    record: Record | None
    note: str

    @classmethod
    def read(cls, raw: Source, axes: str | None, **others: Source) -> Self:
        """`others` are named as `check` takes them."""
        datasets, result = (
            {name: _read(source) for name, source in others.items()},
            others["denoised"],
        )
        image, record, note = _read(raw), None, ""
        try:
            record = read_record(result.path)
        except FileNotFoundError:
            pass
        except ValueError as error:
            note = f"Checking without the record: {error}"
        if record and not axes and record.shape == list(image.data.shape):
            axes = record.axes
        arranged = image.relettered(axes)
        arrays = {name: _in_order_of(image, arranged, other) for name, other in datasets.items()}
        if record and image.black is not None and result.format is PNG:
            arrays["denoised"] = calibrated(arrays["denoised"], image.black, -1)  # It was inverted.
        return cls(image, arranged.letters, arrays, result, record, note)

    def check(self, model: Model | None = None, **keywords: Any) -> Check:
        """With no `model`, the record gives it."""
        stated = {"modality": None if self.record else self.raw.modality}
        made_by = model or self._shared_model() or self.record
        keywords = self.arrays | stated | keywords
        outcome = check(self.raw.data, axes=self.axes, model=made_by, **keywords)
        return outcome.with_record(self.record)

    def _shared_model(self) -> Model | None:
        """One that was fitted on a whole experiment lies in the folder of its results."""
        if self.record and self.record.model:
            for folder in self.result.path.parents:
                with suppress(OSError, ValueError):
                    return load_model(model_path(folder, self.record.model))
        return None


def _read(source: Source) -> Dataset:
    try:
        return source.read()
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def _in_order_of(raw: Dataset, arranged: Dataset, other: Dataset) -> Any:
    """The values of an image whose format holds the raw image's axes in another order."""
    # A format may have dropped, or added, axes of one entry.
    long = {letter for letter in other.letters if other.size(letter) > 1}
    for letters in (raw.letters, arranged.letters):
        if "Q" not in other.letters and long <= set(letters):
            other = other.ordered("".join(set(other.letters) - set(letters)) + letters)
            break
    shape, wanted = tuple(other.data.shape), tuple(raw.data.shape)
    sizes = [n for n in shape if n > 1]
    if sizes == [n for n in wanted if n > 1] and shape != wanted:
        return as_dask(other.data, other.letters).reshape(wanted)
    return other.data
