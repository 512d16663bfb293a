"""The buttons for a result: check it, save it, and set it against the raw image."""

from magicgui.widgets import Container, PushButton, Widget
from napari.layers import Image
from napari.viewer import ViewerModel
from qtpy.QtCore import QTimer

from ..layers.before_after import FLIP_KEY, Wipe, flip
from ..layers.origin import source_of
from .layout import group, toggle_button, tooltip
from .record import RecordButtons


class ResultButtons(Container[Widget]):
    """Shown only while they follow a result. Checking and saving are left to the panel."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer, self.wipe = viewer, Wipe(viewer)
        self.result: Image | None = None
        self.check_button = PushButton(
            text="Check the result", tooltip="Find out what the denoising did to your data."
        )
        self.save_button = PushButton(
            text="Save…", tooltip="Write the result with its calibration and its record."
        )
        self.wipe_button = toggle_button(
            "Before | after", "Show the raw image to the left of a line that you can drag."
        )
        self.flip_button = PushButton(
            text=f"Flip ({FLIP_KEY})",
            tooltip=tooltip(
                f"Switch between the result and the raw image. So does the key {FLIP_KEY}."
            ),
        )
        self.record = RecordButtons(viewer)
        pairs = [self.wipe_button, self.flip_button], [self.check_button, self.save_button]
        rows = [group(pair, "horizontal") for pair in pairs]
        super().__init__(widgets=[*rows, self.record], labels=False, visible=False)
        self.margins = (0, 0, 0, 0)
        self._comparing = rows[0]
        self._later: QTimer | None = QTimer(self.native)
        self._later.setSingleShot(True)
        self._later.timeout.connect(self.stop_wiping)
        self.native.destroyed.connect(lambda: self._close())
        self.wipe_button.native.toggled.connect(self._wipe)
        self.flip_button.clicked.connect(lambda: flip(viewer, self.result))
        viewer.bind_key(FLIP_KEY, flip, overwrite=True)

    def follow(self, result: Image | None) -> None:
        changed, self.result = result is not self.result, result
        self.visible = result is not None
        self._comparing.visible = self._source() is not None
        self.record.follow(result)
        gone = self._source() is None or self.wipe.layer not in self._viewer.layers
        if self.wipe.layer is not None and (changed or gone):
            self._stop_soon()

    def stop_wiping(self, *_: object) -> None:
        self.wipe_button.native.setChecked(False)

    def _source(self) -> Image | None:
        source = source_of(self.result)
        return source if source is not None and source in self._viewer.layers else None

    def _wipe(self, on: bool) -> None:
        if on and self.result is not None and (source := self._source()) is not None:
            self.wipe.show(source, self.result)
            assert self.wipe.layer
            self.wipe.layer.events.visible.connect(self._stop_soon)
        else:
            self.wipe.hide()

    def _stop_soon(self, *_: object) -> None:
        """Not now, as napari may be in the middle of removing a layer."""
        if self._later:
            self._later.start(0)

    def _close(self) -> None:
        self._later = None
