"""Keeping a preview up with the view and the settings."""

from collections.abc import Callable
from typing import Any

from napari.viewer import ViewerModel
from qtpy.QtCore import QObject, QTimer

from ...pipeline.fitting.channel import ChannelModel
from .run import Outcome, Run

# How long a change waits for the next, and how long all must be still before the model is refitted.
_SOON_MS, _STILL_MS = 15, 700


class LivePreview:
    """Remembers what was fitted and shown, and calls `update` when that may be out of date.

    A model that was fitted at another strength is rescaled, which shows the change at once. If
    its fit hangs on the strength, it is fitted anew when all is still. The preview is then again
    what Denoise will give.
    """

    def __init__(self, viewer: ViewerModel, owner: QObject, update: Callable[[bool], None]) -> None:
        self.is_on = False
        self._fit_key: Any = None
        self._fitted: dict[int, tuple[ChannelModel, float]] = {}
        self._shown: Any = None
        self._soon, self._still = QTimer(owner), QTimer(owner)
        for timer, delay, exact in (self._soon, _SOON_MS, False), (self._still, _STILL_MS, True):
            timer.setSingleShot(True)
            timer.setInterval(delay)
            timer.timeout.connect(lambda exact=exact: update(exact) if self.is_on else None)
        camera, dims = viewer.scene.camera.events, viewer.dims.events
        self._events = camera.center, camera.zoom, dims.point, dims.order, dims.ndisplay

    def switch(self, on: bool) -> None:
        for event in self._events:
            (event.connect if on else event.disconnect)(self.changed)
        self.is_on, self._fit_key, self._fitted, self._shown = on, None, {}, None

    def forget(self, *_: object) -> None:
        """The layer has been given other values."""
        self._fit_key = self._shown = None
        self.changed()

    def changed(self, *_: object) -> None:
        if self.is_on:
            self._still.start()
            if not self._soon.isActive():
                self._soon.start()

    def prepare(self, run: Run, *, exact: bool) -> bool:
        """Give a run the models that it can reuse. False if it would show nothing new."""
        known = self._fitted if run.fit_key == self._fit_key else {}
        if all(channel in known for channel in run.channels):
            found = [known[channel] for channel in run.channels]
            if (
                exact
                and run.fits_at_strength
                and any(strength != run.strength for _, strength in found)
            ):
                return True
            run.fitted = [model.at_strength(run.strength / old) for model, old in found]
        return (run.fit_key, run.strength, run.region) != self._shown

    def remember(self, run: Run, outcome: Outcome) -> None:
        if run.fitted is None:
            known = self._fitted if run.fit_key == self._fit_key else {}
            models = ((model, run.strength) for model in outcome.model.channels)
            self._fitted = known | dict(zip(run.channels, models, strict=True))
        self._fit_key, self._shown = run.fit_key, (run.fit_key, run.strength, run.region)
        self.changed()  # The view may have moved on meanwhile.
