"""The plots of the report and of the viewer's windows. No text in them is the user's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..noise import NoiseModel
from ..noise.spectrum import expected_spectrum
from ..utils.text import format_number as rounded
from .bias import Bias
from .compare import Entry
from .dictionary import CURVE_ATOMS, Parts, Stage
from .residual import CELL, Residual
from .spots import Spots
from .survey import Findings
from .traces import Trace

#: The diverging colormap of residuals.
RESIDUAL = "RdBu_r"
_MEASURED, _MODEL, _LINE = "tab:blue", "tab:orange", "gray"
_SHOWN_ATOMS = 8


def draw_trace(figure: Figure, trace: Trace, title: str, along: str) -> None:
    axes = figure.subplots()
    axes.plot(trace.raw, color=_LINE, linewidth=0.7, label="Raw")
    axes.plot(trace.denoised, color=_MODEL, linewidth=1.4, label="Denoised")
    axes.set(title=title, xlabel=along, ylabel="Intensity")
    axes.margins(x=0, y=0.15)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.legend(frameon=False, ncols=2, loc="upper right")


def draw_check(figure: Figure, found: Findings, spots: Spots | None) -> None:
    """The pictures of one channel above its plots."""
    top, bottom = _halves(figure, 1, 1)
    _show_pictures(top.subplots(1, 4, sharex=True, sharey=True), found)
    plots: list[Any] = [
        (_plot_power, found.residual),
        (_plot_autocorrelation, found.residual),
        (_plot_bands, found.bands),
        (_plot_objects, found.objects),
        (_plot_spots, spots),
    ]
    plots = [(plot, data) for plot, data in plots if data is not None]
    for axes, (plot, data) in zip(
        bottom.subplots(1, len(plots), squeeze=False)[0], plots, strict=True
    ):
        plot(axes, data)


def _halves(figure: Any, *heights: int) -> Any:
    return figure.subfigures(2, 1, height_ratios=heights)


def _show_pictures(places: Sequence[Axes], found: Findings) -> None:
    raw, denoised, evidence = found.picture
    measured = denoised[np.isfinite(denoised + raw)]
    both = np.r_[measured, raw[np.isfinite(raw)]]
    low, high = np.quantile(both, [0.005, 0.995]) if len(both) else (0, 1)
    grey: dict[str, Any] = {"cmap": "gray", "vmin": low, "vmax": high}
    limit = found.residual_limit
    places[0].imshow(raw, **grey)
    places[1].imshow(denoised, **grey)
    places[2].imshow(raw - denoised, cmap=RESIDUAL, vmin=-limit, vmax=limit)
    rows, columns = CELL * np.array(evidence.shape) - 0.5
    places[3].imshow(denoised, **grey)
    marks = np.ma.masked_less_equal(evidence, 1)
    extent = (-0.5, columns, rows, -0.5)
    places[3].imshow(marks, cmap="summer_r", vmin=1, vmax=3, alpha=0.6, extent=extent)
    places[3].set(xlim=(-0.5, raw.shape[1] - 0.5), ylim=(raw.shape[0] - 0.5, -0.5))
    where = "Where detail was removed" if marks.count() else "No place shows removed detail"
    titles = "Raw", "Denoised", f"Raw − denoised, ±{rounded(limit)}", where
    for axes, title in zip(places, titles, strict=True):
        axes.set(title=title)
        axes.set_axis_off()


def _plot_power(axes: Axes, residual: Residual) -> None:
    heights = [residual.variance, *residual.power]
    axes.bar(["all", "fine", "middle", "broad"], heights, color=_MEASURED)
    axes.axhline(1, color=_MODEL)
    axes.set(
        title="Above the line is lost detail", xlabel="Scale", ylabel="Power removed ÷ the noise's"
    )
    axes.set_ylim(0, 1.2 * max(1, *heights))


def _plot_autocorrelation(axes: Axes, residual: Residual) -> None:
    lines = zip(
        "YX", "o^", residual.autocorrelation, residual.expected_autocorrelation, strict=True
    )
    for name, marker, own, expected in lines:
        axes.plot(expected, color=_MODEL, label="noise" if name == "Y" else None)
        axes.plot(own, marker, color=_MEASURED, label=f"removed, {name}")
    axes.set(title="Autocorrelation", xlabel="Distance in pixels")
    axes.legend(frameon=False, fontsize=8)


def _plot_bands(axes: Axes, bands: Bias) -> None:
    axes.axhline(0, color=_LINE, linewidth=1)
    axes.errorbar(bands.raw, bands.change, 2 * bands.error, fmt="o-", color=_MEASURED)
    axes.set(title="Bias by brightness", xlabel="Raw mean", ylabel="Denoised − raw")
    axes.locator_params("x", nbins=4)
    if len(bands.labels):  # On the scale of the noise, so that a trifle looks like one.
        limit = max(bands.noise.mean() / 2, 1.2 * np.max(abs(bands.change) + 2 * bands.error))
        axes.set_ylim(-limit or -1, limit or 1)


def _plot_objects(axes: Axes, objects: Bias) -> None:
    axes.axhline(0, color=_LINE, linewidth=1)
    axes.plot(objects.raw, objects.change, ".", color=_MEASURED)
    axes.set(title="Bias by object", xlabel="Raw mean", ylabel="Denoised − raw")
    axes.locator_params("x", nbins=4)


def _plot_spots(axes: Axes, spots: Spots) -> None:
    axes.axhline(1, color=_LINE, linewidth=1)
    axes.fill_between(spots.peaks, spots.low, spots.high, color=_MEASURED, alpha=0.2, linewidth=0)
    axes.errorbar(spots.peaks, spots.kept, 2 * spots.error, fmt="o-", color=_MEASURED)
    axes.set(title=f"Spots {spots.width:g} px wide", xlabel="Peak ÷ noise", ylabel="Intensity kept")
    axes.set(xticks=spots.peaks, ylim=(min(0, spots.kept.min()), max(1.15, 1.1 * spots.kept.max())))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def draw_comparison(
    figure: Figure, entries: Sequence[Entry], limits: Sequence[float], colormap: Any
) -> None:
    """Each entry's plane, the raw one first. Zooming in on one zooms in on all."""
    # A layer's limits are often those of a far brighter slice, which would hide every difference.
    own = np.nanquantile(entries[0].result, [0.0001, 0.9999]).clip(limits[0], limits[1])
    limits = own.tolist() if own[0] < own[1] else limits
    height, width = entries[0].result.shape[1:]
    # As many columns as make the pictures largest.
    room = figure.get_size_inches()
    columns = max(
        range(1, len(entries) + 1),
        key=lambda n: min(
            room[0] / n / width, (room[1] / math.ceil(len(entries) / n) - 0.5) / height
        ),
    )
    rows = math.ceil(len(entries) / columns)
    places = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes in places:
        axes.set_axis_off()
    for axes, entry in zip(places, entries, strict=False):
        shades = np.moveaxis(np.interp(entry.result, limits, (0, 1)), 0, -1)
        axes.imshow(shades if shades.shape[-1] > 1 else shades[..., 0], colormap, vmin=0, vmax=1)
        score = f", {entry.score.psnr:.2f} dB" if entry.score else ""
        axes.set(title=f"{entry.label}\nerror {rounded(entry.error)}{score}")


def draw_learning(
    figure: Figure, stages: Sequence[Stage], rounds: int, parts: Parts | None
) -> None:
    """The error curve, above a patch and its atoms. A 3D one shows its slices side by side."""
    top, bottom = _halves(figure, 2, 3)
    axes = top.subplots()
    axes.plot([stage.error for stage in stages], "o-", color=_MEASURED, markersize=3)
    axes.set(title=f"Error with {CURVE_ATOMS} atoms a patch", xlabel="Round", ylabel="× noise")
    axes.set_xlim(-0.3, max(1, rounds) + 0.3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if parts is None:
        return
    limit = float(np.abs(parts.patch).max()) or 1
    whole, pieces = _halves(bottom, 3, 5)
    sums = {
        "Patch": parts.patch,
        "= its atoms": parts.rebuilt,
        "+ left over": parts.patch - parts.rebuilt,
    }
    for axes, (title, patch) in zip(whole.subplots(1, 3), sums.items(), strict=True):
        _show_patch(axes, patch, limit, title)
    places = pieces.subplots(2, _SHOWN_ATOMS // 2).ravel()
    for axes in places:
        axes.set_axis_off()
    for axes, number, weight in zip(places, parts.numbers, parts.weights, strict=False):
        atom = stages[-1].atoms[number]
        _show_patch(axes, atom, float(np.abs(atom).max()), f"{weight:+.1f}\n#{number + 1}")


def _show_patch(axes: Axes, patch: Any, limit: float, title: str) -> None:
    axes.imshow(np.hstack(list(patch)), cmap="gray", vmin=-limit, vmax=limit)
    axes.set(title=title)
    axes.set_axis_off()


def draw_noise(figure: Figure, model: NoiseModel) -> None:
    """The evidence for a noise model: variance against intensity, and the spectrum."""
    figure.suptitle(str(model), fontsize=10, wrap=True)
    left, right = figure.subplots(1, 2, width_ratios=(5, 4))
    _plot_variance(left, model)
    _plot_spectrum(right, model)


def _plot_variance(axes: Axes, model: NoiseModel) -> None:
    if not (model.measurements and model.measurements.levels):
        axes.set(title="Nothing to plot: the noise was given,\nor there was too little to measure")
        axes.set_axis_off()
        return
    levels, variances = model.measurements.levels, model.measurements.variances
    span = np.linspace(levels[0], levels[-1], 200)
    axes.plot(levels, variances, "o", color=_MEASURED, label="measured")
    axes.plot(
        span,
        model.variance(span),
        color=_MODEL,
        label="model",
        marker="_" if len(levels) == 1 else "",
    )
    axes.set(title="Points well above the line hold texture", xlabel="Intensity", ylabel="Variance")
    axes.set_ylim(0, 1.1 * max(variances))
    axes.legend(frameon=False)


def _plot_spectrum(axes: Axes, model: NoiseModel) -> None:
    measured = model.measurements and model.measurements.spectrum
    spectrum = np.array(measured or expected_spectrum(model.correlation))
    spectrum[0, 0] = np.nan
    image = axes.imshow(
        spectrum, cmap="RdBu_r", norm=LogNorm(0.1, 10), origin="lower", extent=(0, 0.5, 0, 0.5)
    )
    axes.set(
        title=f"{'Measured' if measured else 'Assumed'} spectrum (flat for white noise)",
        xlabel="Cycles per pixel, X",
        ylabel="Cycles per pixel, Y",
    )
    axes.figure.colorbar(image, label="Power, relative to white noise")
