"""The rows in which users say what each axis of an image is."""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from magicgui.widgets import ComboBox, Container, Widget
from napari.layers import Image

from ...pipeline.view.axes import AXIS_NAMES
from ..layers.source import finest, layer_axes, unstated_axes
from .layout import dropdown, row, tooltip

_HELP = (
    "What this axis is. Slices along Z are denoised together, which removes the most noise. "
    "Time points and bands can help each other, but are not blurred together. Channels and "
    "separate images each get their own noise level and are never mixed. To move Y or X, choose "
    "it here, and their rows appear."
)


class AxisRows(Container[Widget]):
    """One dropdown for each axis. Those of Y and X are out of sight until one of them is moved."""

    def __init__(self, offered: str = "".join(AXIS_NAMES)) -> None:
        super().__init__(labels=False)
        self.boxes: list[ComboBox] = []
        self._boxes: list[ComboBox] = []
        self._choices = [(AXIS_NAMES[letter], letter) for letter in offered]
        self._guessed = self._colour = ""
        self.margins = (0, 0, 0, 0)
        self.changed.connect(self._show_rows)

    @property
    def letters(self) -> str:
        return "".join(box.value for box in self.boxes) + self._colour

    @letters.setter
    def letters(self, letters: str) -> None:
        for box, letter in zip(self.boxes, letters, strict=False):
            box.value = letter

    @property
    def is_edited(self) -> bool:
        return not self.letters.startswith(self._guessed)

    def fill(self, shape: Sequence[int], guessed: str) -> None:
        """A row for each of the `guessed` letters."""
        # Rows are hidden and never dropped: a Qt widget that is left to the garbage collector may
        # be deleted from a worker's thread, which crashes the process.
        while len(self) < len(guessed):
            self._boxes.append(
                dropdown(choices=self._choices, label="Axis", tooltip=tooltip(_HELP))
            )
            self.append(row(self._boxes[-1]))
        self.boxes, self._guessed = self._boxes[: len(guessed)], guessed
        for axis, size in enumerate(shape[: len(guessed)]):
            cast(Any, self[axis])[0].value = f"Axis {axis} ({size})"
        self.letters = guessed
        self._show_rows()

    def _show_rows(self) -> None:
        pairs = list(zip(self._guessed, self.letters, strict=False))
        moved = any(old != new and {old, new} & set("YX") for old, new in pairs)
        shown = [moved or old not in "YX" for old, _ in pairs]
        for axis, line in enumerate(self):
            line.visible = axis < len(shown) and shown[axis]
        self.visible = any(shown)


class AxesEditor(AxisRows):
    """For a layer. Colour has no row: the layer's rgb flag decides that."""

    # What was last said of each layer in any panel, so that the next panel need not ask again.
    _chosen: ClassVar[dict[object, str]] = {}

    # The axes of each layer that the user has named.
    _named: ClassVar[set[tuple[object, int]]] = set()

    def __init__(self) -> None:
        super().__init__("".join(AXIS_NAMES).replace("S", ""))
        self._prefill: object = None
        self.changed.connect(self._remember)

    def open_question(self, layer: Image) -> int | None:
        """An axis that neither the layer's file nor the user has named."""
        guesses = layer_axes(layer)
        for axis in unstated_axes(layer):
            if self.letters[axis] == guesses[axis] and (self._prefill, axis) not in self._named:
                return axis
        return None

    def name_axis(self, axis: int, letter: str) -> None:
        self._named.add((self._prefill, axis))
        self.boxes[axis].value = letter

    def follow(self, layer: Image | None) -> None:
        """Prefill for a layer, but keep the user's choices while nothing about it has changed."""
        shape = () if layer is None else finest(layer).shape
        prefill = None if layer is None else (layer.unique_id, shape, layer.axis_labels)
        if prefill == self._prefill:
            return
        self._prefill, chosen = prefill, self._chosen.get(prefill, "")
        self._colour = "S" if layer is not None and layer.rgb else ""
        self.fill(shape, "" if layer is None else layer_axes(layer))
        self.letters = chosen

    def _remember(self) -> None:
        self._chosen[self._prefill] = "".join(box.value for box in self.boxes)
