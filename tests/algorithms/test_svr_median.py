import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from sklearn.svm import SVR

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.svr_median import _fit_svr, _predict
from tests.helpers import flat, noisy, rms, salt_and_pepper, scene


def mend(image, **keywords):
    return nsd.denoise(image, "svr_median", **keywords)


@pytest.fixture(scope="module")
def clean():
    return np.rint(20 + 200 * scene()[:160, 100:260])


def test_prediction_matches_scikit_learn(rng):
    features = rng.standard_normal((600, 5)).astype(np.float32)
    targets = np.sin(features.sum(axis=1))
    expected = SVR(C=2, gamma=0.3).fit(features, targets).predict(features)
    ours = _predict(features, _fit_svr(features, targets, C=2, gamma=0.3), float)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize("density", [0.01, 0.2, 0.6])
def test_only_impulses_change_and_better_than_by_a_median(clean, density):
    image = salt_and_pepper(clean, density)
    hit = image != clean
    result = mend(image)
    np.testing.assert_array_equal(result[~hit], image[~hit])
    median = ndimage.median_filter(image, 3 if density < 0.3 else 7)
    assert rms(result[hit], clean[hit]) < 0.7 * rms(median[hit], clean[hit])
    assert rms(result, clean) < rms(mend(image, n_iter=0), clean)


@pytest.mark.parametrize(("scale", "dtype"), [(1, "u1"), (16, ">u2"), (257, "i8"), (1 / 255, "f4")])
def test_any_bit_depth_gives_one_result(clean, scale, dtype):
    image = salt_and_pepper(clean, 0.1)
    assert rms(mend((image * scale).astype(dtype)) / scale, mend(image)) < 0.1


def test_hot_and_dead_pixels_are_mended_and_spots_are_kept(rng):
    y, x = np.indices((200, 200))
    truth = np.full(y.shape, 1000.0)
    for i in range(20):
        truth += rng.uniform(40, 3000) * np.exp(
            -((y - 10 * i - 5) ** 2 + (x - 50 - 30 * (i % 2)) ** 2) / 3.38
        )
    image = np.rint(noisy(truth, 10))
    hot = (np.arange(5, 200, 10), np.full(20, 150))
    image[hot] = rng.choice([0, 1200, 4000, 65535], 20) + rng.integers(0, 9, 20)
    result = mend(image)
    assert np.abs(result[hot] - 1000).max() < 25
    assert np.count_nonzero(result != image) == 20


@pytest.mark.parametrize("density", [0, 0.05, 0.3])
def test_black_and_saturated_areas_are_real(clean, density):
    truth = clean.copy()
    truth[20:60, 20:60], truth[100:130, 90:150] = 0, 255
    result = mend(salt_and_pepper(truth, density))
    assert rms(result[23:57, 23:57]) < 0.5
    assert rms(result[103:127, 93:147], 255) < 0.5
    assert rms(result, truth) <= 40 * density**0.5


@pytest.mark.parametrize("kind", ["gaussian", "photons", "sparse photons", "clipped"])
def test_ordinary_noise_is_left_alone(rng, kind):
    image = {
        "gaussian": lambda: noisy(200 * scene(), 15),
        "photons": lambda: rng.poisson(20 * scene()),
        "sparse photons": lambda: rng.poisson(0.3 * scene()),
        "clipped": lambda: np.rint(noisy(255 * scene(), 30)).clip(0, 255),
    }[kind]().astype(np.float32)
    assert np.mean(mend(image) != image) < 1e-3


def test_tiles_threads_and_axis_order_do_not_matter(clean):
    image = salt_and_pepper(np.stack([clean[z : z + 64, :80] for z in range(8)]), 0.1)
    expected = mend(image, axes="ZYX", threads=1)
    turned = da.from_array(image.transpose(2, 0, 1), chunks=30)
    result = mend(turned, axes="XZY", tile_size=32, threads=3)
    np.testing.assert_allclose(result.transpose(1, 2, 0), expected, atol=0.01)


def test_neighbouring_slices_help(photo):
    truth = np.stack([photo[:80, :80].clip(1, 254)] * 8)
    image = salt_and_pepper(truth, 0.1)
    assert rms(mend(image, axes="ZYX"), truth) < 0.6 * rms(mend(image, axes="TYX"), truth)


def test_colour_alpha_and_gaps(clean):
    truth = np.dstack([clean, clean.T, clean[::-1], clean])
    image = salt_and_pepper(truth, 0.05)
    image[5, 5, 0], image[:20, 150:] = np.inf, np.nan
    result = mend(image, axes="YXS")
    kept = ~np.isfinite(image)
    kept[..., 3] = True
    np.testing.assert_array_equal(result[kept], image[kept])
    assert rms(result[~kept], truth[~kept]) < 1


@pytest.mark.parametrize("shape", [(2, 2), (5, 64), (9, 9), (2, 20, 20)])
def test_small_images(shape):
    image = flat(shape).astype(np.float32)
    np.testing.assert_array_equal(mend(image, axes="ZYX"[-len(shape) :]), image)


def test_the_papers_recipe_removes_impulses_but_changes_good_pixels(clean):
    image = salt_and_pepper(clean, 0.05)
    result = mend(image, detector="extremum", examples="ramps")
    assert rms(result, clean) < 0.6 * rms(image, clean)
    assert np.mean((result != image) & (image == clean)) > 0.01
