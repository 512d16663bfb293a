"""The buttons that save a model, and that load one to use instead of fitting."""

from pathlib import Path

from magicgui.widgets import CheckBox, Container, PushButton, Widget
from psygnal import Signal
from qtpy.QtWidgets import QFileDialog

from ...algorithms import describe
from ...pipeline.model import Model, load_model
from .layout import ask_where, group, message_line, tooltip

_FILTER = "Sparse denoise models (*.npz)"


class ModelControls(Container[Widget]):
    """Holds the loaded model, if there is one. Saving takes work, which is left to the panel."""

    save_requested = Signal(Path)
    #: Sent when a model is loaded or put aside, or cannot be; with what to tell the user.
    reported = Signal(str)

    def __init__(self) -> None:
        self.model: Model | None = None
        self.path: Path | None = None
        self.save_button = PushButton(
            text="Save model…",
            tooltip=tooltip(
                "Measure and learn from this layer with these settings, and save that, to treat "
                "other images in exactly the same way."
            ),
        )
        self.load_button = PushButton(
            text="Load model…", tooltip="Use a saved model instead of learning from the layer."
        )
        self.unload_button = PushButton(
            text="Stop using it", tooltip="Go back to learning from the layer."
        )
        self.description = message_line()
        self.check_noise = CheckBox(
            text="Check that the noise fits",
            value=True,
            tooltip=tooltip(
                "Refuse an image whose noise is clearly not the model's (check_noise)."
            ),
        )
        self._loaded = group([self.description, self.check_noise, self.unload_button])
        buttons = group([self.save_button, self.load_button], "horizontal")
        super().__init__(widgets=[buttons, self._loaded], labels=False)
        self.margins = (0, 0, 0, 0)
        self._loaded.visible = False
        self.save_button.clicked.connect(self._save)
        self.load_button.clicked.connect(self._open)
        self.unload_button.clicked.connect(lambda: self.use(None))

    def _save(self) -> None:
        try:
            if path := ask_where(self.native, "Save model", "model", ".npz"):
                self.save_requested.emit(path)
        except ValueError as error:
            self.reported.emit(str(error))

    def _open(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self.native, "Load model", "", _FILTER)
        if not name:
            return
        try:
            model = load_model(name)
        except (OSError, ValueError) as error:
            self.reported.emit(str(error))
            return
        title, strength = describe(model.method).title, model.settings.strength
        self.description.value = f"Using {Path(name).name}: {title} at strength {strength:g}."
        self.use(model, Path(name))

    def use(self, model: Model | None, path: Path | None = None) -> None:
        self.model, self.path = model, path
        self._loaded.visible = model is not None
        self.check_noise.value = True
        self.reported.emit("")
