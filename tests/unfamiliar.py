"""Specimens of kinds that the pretrained network never saw, from 0 to about 1."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft

from tests.specimens import jittered, lattice


def grating(size, rng):
    y, x = np.indices((size, size))
    angle, period = rng.uniform(0, np.pi), rng.uniform(2.5, 5)
    return 0.5 + 0.25 * np.sin(2 * np.pi / period * (y * np.sin(angle) + x * np.cos(angle)))


def lettering(size, rng):
    page = Image.new("L", (size, size), 30)
    for top in range(0, size, 13):
        line = "".join(rng.choice(list("ABEGHKMRSaeghkmrs0348 "), size // 4))
        ImageDraw.Draw(page).text((0, top), line, fill=230)
    return np.asarray(page) / 255


def speckle(size, rng):
    pupil = np.hypot(*np.meshgrid(*[fft.fftfreq(size)] * 2)) < 0.1
    light = abs(fft.ifft2(pupil * np.exp(2j * np.pi * rng.random((size, size))))) ** 2
    return 0.05 + 0.25 * light / light.mean()


def single_pixels(size, rng):
    image = np.full((size, size), 0.1)
    image[tuple(jittered(size, 16, rng).round().astype(int).clip(0, size - 1).T)] = 1
    return image


UNFAMILIAR = (lattice, grating, lettering, speckle, single_pixels)
