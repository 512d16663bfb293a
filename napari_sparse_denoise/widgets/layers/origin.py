"""Where a result came from: its record and, while the viewer is open, its layers and model."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from napari.layers import Image
from napari.viewer import ViewerModel

from ...io.records import read_record
from ...pipeline.model import Model
from ...pipeline.storing.record import Record
from .source import METADATA_KEY, finest


@dataclass
class Origin:
    """What a record must not hold, as it names layers and files. It keeps no layer alive."""

    source: Callable[[], Image | None]
    training: Callable[[], Image | None]
    model_path: Path | None
    model: Model | None = None

    @classmethod
    def of(cls, source: Image, training: Image | None, model_path: Path | None) -> Self:
        examples = weakref.ref(training) if training is not None else lambda: None
        return cls(weakref.ref(source), examples, model_path)

    def attach(self, result: Image, model: Model) -> None:
        self.model = model
        _origins[result] = self

    def expressions(self, viewer: ViewerModel) -> dict[str, str]:
        """What `Record.as_python` needs, for napari's console."""
        known = {
            name: f"viewer.layers[{layer.name!r}].data{'[0]' if layer.multiscale else ''}"
            for name, layer in (("image", self.source()), ("training", self.training()))
            if layer is not None and layer in viewer.layers
        }
        if self.model_path:
            known["model"] = f"nsd.load_model({str(self.model_path)!r})"
        return known


_origins: "weakref.WeakKeyDictionary[Image, Origin]" = weakref.WeakKeyDictionary()


def origin_of(result: Image) -> Origin | None:
    return _origins.get(result)


def record_of(layer: Image) -> Record | None:
    """The record in a layer's metadata, or else beside its file, if it is of the layer's shape."""
    with suppress(OSError, ValueError):
        if METADATA_KEY in layer.metadata or not layer.source.path:
            record = Record.from_dict(layer.metadata.get(METADATA_KEY, {}))
        else:
            record = read_record(layer.source.path)
        return record if record.describes(finest(layer).shape) else None
    return None


def source_of(layer: Image | None) -> Image | None:
    """The layer that a result or preview was made from, if that still exists."""
    origin = None if layer is None else origin_of(layer)
    return origin.source() if origin else None
