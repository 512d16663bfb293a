import numpy as np


def rms(a, b=0):
    return float(np.sqrt(np.mean(np.square(np.subtract(a, b, dtype=float)))))


def noisy(clean, sigma, seed=0):
    return clean + sigma * np.random.default_rng(seed).standard_normal(np.shape(clean))


def flat(shape, level=100.0, sigma=10, seed=0):
    return noisy(np.full(shape, float(level)), sigma, seed)
