from itertools import islice

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, stats
from skimage import data

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.ddtf import refine, starting_filters
from tests.helpers import noisy, rms


@pytest.mark.parametrize("start", ["dct", "haar"])
@pytest.mark.parametrize("size", [3, 4])
def test_the_learned_frame_is_tight(photo, start, size):
    filters = nsd.fit(noisy(photo, 10), "ddtf", start=start, patch_size=size).atoms()[:, 0] / size
    impulses = np.eye(81).reshape(81, 9, 9)
    w = np.array([[signal.convolve2d(i, f, "same", "wrap") for f in filters] for i in impulses])
    w = w.reshape(81, -1).T
    np.testing.assert_allclose(w.T @ w, np.eye(81), atol=1e-5)


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_reconstruction_is_perfect_when_nothing_is_removed(photo, axes):
    image = noisy(photo.reshape(10, 32, 80), 10)
    options = {"axes": axes, "sigma": 10, "wiener": False, "n_scales": 1}
    np.testing.assert_allclose(
        nsd.denoise(image, "ddtf", threshold=1e-6, **options), image, atol=1e-3
    )


@pytest.mark.parametrize("start", ["dct", "haar"])
def test_the_objective_falls(photo, start):
    patches = sliding_window_view(noisy(photo, 10) / 10, (6, 6)).reshape(-1, 36)[::3]
    patches = (patches - patches.mean(axis=1, keepdims=True)).astype(np.float32)
    first = starting_filters(start, (1, 6, 6))
    frames = [first, *islice(refine(patches, first, np.eye(36), 3.5), 15)]
    objective = [np.minimum((patches @ frame.T) ** 2, 3.5**2).sum() for frame in frames]
    assert np.diff(objective).max() < 0
    assert objective[-1] < 0.99 * objective[0]


def test_a_planted_basis_is_recovered(rng):
    start = starting_filters("dct", (1, 3, 3))
    planted = stats.ortho_group.rvs(8, random_state=0) @ start[1:]
    codes = rng.normal(0, 8, (5000, 8)) * (rng.random((5000, 8)) < 0.15)
    *_, learned = islice(refine((codes @ planted).astype(np.float32), start, np.eye(9), 3), 80)
    assert np.abs(planted @ learned.T).max(axis=1).min() > 0.999


def test_matches_thresholding_written_plainly(photo):
    image = noisy(photo[40:70, 50:84], 20)
    model = nsd.fit(image, "ddtf", sigma=20, wiener=False, n_scales=1, threshold=2.7)
    filters = model.atoms().reshape(64, 64).astype(float)
    total, weight = np.zeros_like(image), np.zeros_like(image)
    for y, x in np.ndindex(23, 27):
        window = np.s_[y : y + 8, x : x + 8]
        responses = filters @ image[window].ravel()
        kept = (np.abs(responses) > 2.7 * 20) | (np.arange(64) == 0)
        total[window] += (responses * kept @ filters).reshape(8, 8) / kept.sum()
        weight[window] += 1 / kept.sum()
    np.testing.assert_allclose(model.apply(image), total / weight, atol=0.01)


def test_learning_and_the_wiener_pass_each_help():
    clean = data.brick()[:256, :256].astype(float)
    choices = [{}, {"wiener": False}, {"wiener": False, "n_iter": 0, "start": "haar"}]
    errors = [rms(nsd.denoise(noisy(clean, 25), "ddtf", sigma=25, **c), clean) for c in choices]
    assert errors == sorted(errors)
