import pytest
from qtpy.QtWidgets import QFileDialog, QPushButton

from napari_sparse_denoise.algorithms import METHODS, describe
from napari_sparse_denoise.widgets.panels.docks import open_panel


class Driver:
    """A docked panel in a real viewer, worked as a user would."""

    def __init__(self, viewer, qtbot, method="ksvd"):
        self.viewer, self.qtbot = viewer, qtbot
        title = describe(METHODS[method]).title if method in METHODS else method
        self.panel = open_panel(viewer, title)
        self.dock = self.panel.native.parent()

    def button(self, text):
        (button,) = (b for b in self.panel.native.findChildren(QPushButton) if b.text() == text)
        return button

    def set(self, **values):
        for name, value in values.items():
            self.panel.advanced.controls[name].value = value

    def wait(self):
        self.qtbot.waitUntil(lambda: not self.button("Cancel").isEnabled(), timeout=90_000)
        self.qtbot.wait(60)

    def run(self, text="Denoise"):
        self.button(text).click()
        self.wait()

    def made(self, role):
        layers = self.viewer.layers
        return [x for x in layers if x.metadata.get("sparse_denoise", {}).get("role") == role]

    @property
    def status(self):
        return self.panel.status.value


@pytest.fixture
def viewer(make_napari_viewer, npe2pm):
    npe2pm.register("napari")
    npe2pm.register("napari-sparse-denoise")
    return make_napari_viewer(show=True)


@pytest.fixture
def dock(viewer, qtbot):
    return lambda method="ksvd": Driver(viewer, qtbot, method)


@pytest.fixture
def ui(dock):
    return dock()


@pytest.fixture
def choose(monkeypatch):
    def answer(path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))

    return answer
