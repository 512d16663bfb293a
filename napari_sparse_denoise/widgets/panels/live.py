"""Keeping a preview up with the view and the settings."""

import math
import operator
from collections.abc import Callable
from typing import Any

from napari.viewer import ViewerModel
from qtpy.QtCore import QObject, QTimer

from ...pipeline.fitting.channel import ChannelModel
from .run import Outcome, Run

# How long a change waits for the next, and how long all must be still before the full preview.
_SOON_MS, _STILL_MS = 15, 400
# Up to so many pixels, the full preview is quick enough.
_FEW_PIXELS = 256**2


class LivePreview:
    """Remembers what was fitted and shown, and calls `update` when that may be out of date.

    A change is shown at once: the model is rescaled to the strength, and for a large view a draft
    of its denoiser stands in. When all is still the denoiser itself runs, fitted anew if that hangs
    on the strength. The preview is then again what Denoise will give.
    """

    def __init__(self, viewer: ViewerModel, owner: QObject, update: Callable[[bool], None]) -> None:
        self.is_on = self._shows_draft = False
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
            if not exact and _pixels(run) > _FEW_PIXELS:
                full, run.fitted = run.fitted, [model.draft() for model in run.fitted]
                run.is_draft = any(map(operator.is_not, full, run.fitted))
        is_new = (run.fit_key, run.strength, run.region) != self._shown
        return is_new or (exact and self._shows_draft)

    def remember(self, run: Run, outcome: Outcome) -> None:
        if run.fitted is None:
            known = self._fitted if run.fit_key == self._fit_key else {}
            models = ((model, run.strength) for model in outcome.model.channels)
            self._fitted = known | dict(zip(run.channels, models, strict=True))
        self._fit_key, self._shown = run.fit_key, (run.fit_key, run.strength, run.region)
        self._shows_draft = run.is_draft
        self.changed()  # The view may have moved on meanwhile.


def _pixels(run: Run) -> int:
    return math.prod(part.stop - part.start for part in run.region or ())
