"""The evidence for a noise model: variance against intensity, and the spectrum."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDialog, QVBoxLayout, QWidget

from ..noise import NoiseModel
from ..noise.spectrum import expected_spectrum


class NoiseDialog(QDialog):
    """A window that plots the noise of one channel at a time."""

    def __init__(self, models: Mapping[str, NoiseModel], theme: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Noise")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        colours = get_theme(theme)
        self._models, self._ink = list(models.values()), colours.text.as_hex(format="long")
        paper = colours.background.as_hex(format="long")
        self.figure = Figure((8, 3.8), layout="constrained", facecolor=paper)
        self.channel = QComboBox()
        self.channel.addItems(list(models))
        self.channel.currentIndexChanged.connect(self._draw)
        layout = QVBoxLayout(self)
        layout.addWidget(self.channel)
        layout.addWidget(FigureCanvasQTAgg(self.figure))
        self.channel.setVisible(len(models) > 1)
        self._draw(0)

    def _draw(self, index: int) -> None:
        model, figure = self._models[index], self.figure
        figure.clear()
        figure.suptitle(str(model), color=self._ink, fontsize=10, wrap=True)
        left, right = figure.subplots(1, 2, width_ratios=(5, 4))
        _plot_variance(left, model)
        _plot_spectrum(right, model)
        for axes in figure.axes:
            axes.set_facecolor("none")
            axes.tick_params(colors=self._ink, which="both")
            axes.spines[:].set_color(self._ink)
            for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
                text.set(color=self._ink, fontsize=9)
        if model.measurements:
            left.legend(frameon=False, labelcolor=self._ink)
        figure.canvas.draw_idle()


def _plot_variance(axes: Axes, model: NoiseModel) -> None:
    if model.measurements is None:
        axes.set(title="Nothing to plot: the noise was given,\nor there was too little to measure")
        axes.set_axis_off()
        return
    levels, variances, _ = model.measurements
    span = np.linspace(levels[0], levels[-1], 200)
    axes.plot(levels, variances, "o", color="tab:cyan", label="measured")
    axes.plot(
        span,
        model.variance(span),
        color="tab:orange",
        label="model",
        marker="_" * (len(levels) == 1),
    )
    axes.set(title="Points well above the line hold texture", xlabel="Intensity", ylabel="Variance")
    axes.set_ylim(0, 1.1 * max(variances))


def _plot_spectrum(axes: Axes, model: NoiseModel) -> None:
    given = model.measurements is None
    spectrum = (
        np.array(model.measurements.spectrum)
        if model.measurements
        else expected_spectrum(model.correlation)
    )
    spectrum[0, 0] = np.nan
    image = axes.imshow(
        spectrum, cmap="RdBu_r", norm=LogNorm(0.1, 10), origin="lower", extent=(0, 0.5, 0, 0.5)
    )
    axes.set(
        title=f"{'Assumed' if given else 'Measured'} spectrum (flat for white noise)",
        xlabel="Cycles per pixel, X",
        ylabel="Cycles per pixel, Y",
    )
    axes.figure.colorbar(image, label="Power, relative to white noise")
