from functools import cache

import numpy as np
from scipy import ndimage
from skimage import data


def rms(a, b=0):
    return float(np.sqrt(np.mean(np.square(np.subtract(a, b, dtype=float)))))


def noisy(clean, sigma, seed=0):
    return clean + sigma * np.random.default_rng(seed).standard_normal(np.shape(clean))


def flat(shape, level=100.0, sigma=10, seed=0):
    return noisy(np.full(shape, float(level)), sigma, seed)


def blurred_noise(shape, width, seed=0):
    """Gaussian noise of unit variance, correlated by a blur of `width` pixels."""
    field = ndimage.gaussian_filter(flat(shape, 0, 1, seed), width, mode="wrap")
    return field / field.std()


def rician(clean, sigma):
    return np.hypot(noisy(clean, sigma), flat(clean.shape, 0, sigma, seed=1))


@cache
def scene():
    """A 384×384 photograph as a microscope would blur it, from 0 to 1. Its own grain is gone."""
    image = ndimage.gaussian_filter(data.camera()[40:424, 60:444] / 255, 1.5)
    image.flags.writeable = False
    return image


def salt_and_pepper(clean, density):
    rng = np.random.default_rng(0)
    return np.where(rng.random(clean.shape) < density, 255 * rng.integers(0, 2, clean.shape), clean)
