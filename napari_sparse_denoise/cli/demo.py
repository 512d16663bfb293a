"""``sparse-denoise demo``."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw
from skimage.metrics import peak_signal_noise_ratio

from ..io import phantoms
from ..pipeline.api import denoise


@click.command()
def demo() -> None:
    """Open napari with a noisy sample and the denoising panel.

    With no display, write a before/after picture into the current folder instead.
    """
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        click.echo("There is no display, so napari cannot open. Writing a picture instead.")
    elif _open_viewer():
        return
    else:
        click.echo(
            "napari could not open a window; the reason is above. It needs a working display "
            "and Qt, which the 'all' extra installs. Writing a picture instead."
        )
    _write_picture()


def _open_viewer() -> bool:
    # In a process of its own, because Qt aborts, with no exception, on a display it cannot use.
    command = [sys.executable, "-P", "-m", "napari_sparse_denoise.widgets.demo"]
    click.echo("Opening napari. Press Denoise in the panel on the right.")
    return subprocess.run(command, check=False).returncode == 0


def _write_picture() -> None:
    phantom = phantoms.cells()
    click.echo("Denoising a sample. The first run ever takes some seconds longer, to compile.")
    started = time.perf_counter()
    result = denoise(phantom.noisy)
    seconds = time.perf_counter() - started

    low, high = phantom.clean.min(), phantom.clean.max()
    grey = np.interp(np.hstack([phantom.noisy, result]), (low, high), (0, 255))
    picture = Image.fromarray(np.pad(grey, ((32, 0), (0, 0))).astype(np.uint8))
    for side, (title, image) in enumerate([("Before", phantom.noisy), ("After", result)]):
        psnr = peak_signal_noise_ratio(phantom.clean, image.astype(float), data_range=high - low)
        corner = (8 + side * image.shape[1], 6)
        ImageDraw.Draw(picture).text(corner, f"{title}: {psnr:.1f} dB", fill=255, font_size=18)

    names = (f"sparse-denoise-demo{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    path = next(Path(name) for name in names if not os.path.lexists(name))
    try:
        picture.save(path)
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"Denoised in {seconds:.1f} s. Wrote {path.resolve()}")
