"""The series method, and Auto along time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import auto_time
from napari_sparse_denoise.algorithms.core import factorisation, transforms
from napari_sparse_denoise.algorithms.core.local_wiener import local_wiener
from napari_sparse_denoise.noise import Correlation, UnitNoise
from napari_sparse_denoise.pipeline.plan import Plan
from tests import movies
from tests.acquisition import complex_noise
from tests.helpers import assert_no_seams, blurred_noise, flat, noisy, rms
from tests.series_trials import TRIALS, recorded
from tests.specimens import gaussians
from tests.trials import gain, shortfalls


@pytest.mark.parametrize("trial", TRIALS)
def test_the_defaults_hold(trial):
    assert not shortfalls(trial, nsd.denoise)


@given(st.integers(2, 300))
@settings(max_examples=10)
def test_the_transforms_are_undone(length):
    for analysis, synthesis in (
        transforms.haar(length),
        transforms.sliding_cosines(length % 40 + 1, 8),
    ):
        np.testing.assert_allclose(synthesis @ analysis, np.eye(len(synthesis)), atol=1e-4)
        np.testing.assert_allclose(np.linalg.norm(analysis, axis=1), 1, atol=1e-5)


def test_the_variance_of_each_coefficient_is_that_of_simulated_noise(rng):
    noise = Correlation(plane=((1, 0.4), (0.2, 0.08))).unit_noise()
    matrices = [transforms.cosines(1), transforms.cosines(6), transforms.sliding_cosines(10, 4)[0]]
    draws = transforms.separable(noise.simulate((4000, 6, 10), rng)[:, None], matrices)
    np.testing.assert_allclose(transforms.variances(matrices, noise), draws.var(axis=0), rtol=0.1)


@pytest.mark.parametrize("count", [0, 2, 7, 20])
def test_lanczos_finds_what_an_svd_does(rng, count):
    left, right = (np.linalg.qr(rng.normal(size=(n, 20)))[0] for n in (256, 1024))
    matrix = (left[:, :count] * np.geomspace(1000, 60, count)) @ right[:, :count].T
    matrix = (matrix + rng.normal(size=matrix.shape)).astype(np.float32)
    found = factorisation._singular_vectors(matrix, np.zeros((0, 256), np.float32), 1.02 * 48**2)
    assert len(found) == count
    exact = np.linalg.svd(matrix, full_matrices=False)[0][:, :count]
    np.testing.assert_allclose(np.linalg.norm(found @ exact, axis=1), 1, atol=0.01)


def test_planted_cells_come_back_unmixed(rng):
    cells = np.array(
        [gaussians(32, np.array([place]), 2.5) for place in ((9, 9), (12, 22), (24, 15))]
    )
    courses = signal.lfilter([8], [1, -0.7], rng.random((3, 150)) < 0.05)
    window = noisy(np.tensordot(courses.T, cells, 1), 1)[:, None].astype(np.float32)
    found = factorisation.Factoriser((1, 32, 32), UnitNoise())(window - window.mean(axis=0))
    likeness = np.abs(np.corrcoef(cells.reshape(3, -1), found.patterns)[:3, 3:])
    assert likeness.shape == (3, 3)
    assert likeness.max(axis=1).min() > 0.97
    assert np.abs(np.corrcoef(courses, found.courses)[:3, 3:]).max(axis=1).min() > 0.98


def test_one_box_of_the_local_filter_is_a_wiener_filter(rng):
    data, pilot = rng.normal(size=(2, 9, 3, 3, 3)).astype(np.float32)
    covariance, mean = np.cov(pilot.reshape(9, -1), ddof=0), pilot.mean(axis=(1, 2, 3))[:, None]
    wanted = mean + covariance @ np.linalg.solve(covariance + np.eye(9), data.reshape(9, -1) - mean)
    result = local_wiener(data, pilot, (3, 3, 3), lambda: None)
    np.testing.assert_allclose(result.reshape(9, -1), wanted, atol=1e-5)


@pytest.fixture(scope="module")
def movie():
    rng = np.random.default_rng(1)
    return recorded(movies.calcium(rng, 160, 80)[0], rng)


def test_there_is_no_seam_in_space_or_time_and_threads_change_nothing(movie):
    raw, truth = movie
    model = nsd.fit(raw, "series", axes="TYX", segment_length=64)
    whole, tiled = (model.apply(raw, axes="TYX", tile_size=size) for size in (None, 48))
    np.testing.assert_array_equal(model.apply(raw, axes="TYX", threads=1), whole)
    sigma = rms(raw, truth)
    assert rms(whole, tiled) < 0.03 * sigma
    # Each segment has its own estimate of a still scene, and goes over to the next in small steps.
    still = model.apply(
        recorded(np.tile(truth[0] / 3, (160, 1, 1)), np.random.default_rng(2))[0], axes="TYX"
    )
    still /= still.mean(axis=(1, 2), keepdims=True)  # Each frame keeps its own, noisy, total.
    steps = np.median(np.abs(np.diff(still, axis=0)), axis=(1, 2))
    assert steps[[47, 63, 95, 111]].max() < 0.4 * np.median(np.abs(still[40] - still[80]))


@pytest.mark.parametrize("method", ["series", "auto"])
def test_a_saved_model_gives_its_result_and_its_record_the_same(method, rng, tmp_path):
    raw = recorded(movies.vesicles(rng, 16, 48), rng)[0]
    result, model = Plan(raw, method, axes="TYX").run()
    assert model.channels[0].is_series
    model.save(tmp_path / "m.npz")
    np.testing.assert_array_equal(nsd.load_model(tmp_path / "m.npz").apply(raw, axes="TYX"), result)


def test_it_shows_the_cells_with_their_time_courses(movie):
    raw, truth = movie
    model = nsd.fit(raw, "series", axes="TYX")
    assert model.atoms().shape[1:] == (1, 32, 32)
    (course, *_), pixels = model.courses(), truth.reshape(len(truth), -1)[:, ::7]
    pixels = pixels[:, np.ptp(pixels, axis=0) > 1]
    runs = (pixels[start : start + len(course)] for start in (0, len(truth) - len(course)))
    assert (
        max(np.nanmax(np.corrcoef(course, run[:, run.std(0) > 0.1].T)[0, 1:]) for run in runs)
        > 0.97
    )


def test_auto_says_what_it_chose_and_obeys_span_time(movie):
    raw = movie[0][:32, :48, :48]
    assert "Chose Series" in nsd.fit(raw, axes="TYX").explain()
    assert "for the frames of a movie" in nsd.fit(movie[0], axes="ZYX").explain()
    assert not nsd.fit(movie[0][:40], axes="ZYX", span_time=False).channels[0].is_series
    model = nsd.fit(raw[:4], axes="TYX", span_time=False)
    alone = model.apply(raw[2], check_noise=False)
    np.testing.assert_array_equal(model.apply(raw[:4], axes="TYX")[2], alone)


def test_a_volume_is_no_movie_and_time_can_be_forced():
    volume = noisy(30 * blurred_noise((32, 48, 48), 2), 10)
    assert not nsd.fit(volume, axes="ZYX").channels[0].is_series
    unrelated = noisy(30 * blurred_noise((4, 48, 48), (0, 2, 2)), 10)
    assert nsd.fit(unrelated, axes="TYX", span_time=True).channels[0].is_series


@pytest.mark.parametrize("method", ["series", "auto"])
@pytest.mark.parametrize(
    "shape", [(2, 9, 9), (3, 5, 64), (17, 37, 53), (5, 2, 20, 20), (9, 7, 19, 21)]
)
def test_any_shape_is_denoised_up_to_its_borders(method, shape):
    result = nsd.denoise(flat(shape), method, axes="TZYX" if len(shape) > 3 else "TYX", sigma=10)
    assert max(rms(part, 100) for part in (result, result[0], result[-1], result[..., -1])) < 3


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e5)])
def test_units_do_not_matter(movie, scale, offset):
    raw = movie[0][:24, :40, :40]
    wanted = nsd.denoise(raw, "series", axes="TYX")
    result = nsd.denoise(scale * raw + offset, "series", axes="TYX")
    assert rms((result - offset) / scale, wanted) < 0.02 * raw.std()


def test_padding_gaps_and_saturation_stay_and_harm_nothing(movie):
    raw, truth = (values[:48].copy() for values in movie)
    for t in range(48):  # The border that registering leaves.
        raw[t, :, : 5 + t % 7] = -500
    raw[20], raw[:, 60:68, 60:68], raw[7, 30, 30] = np.nan, 4095, np.inf
    invalid = ~np.isfinite(raw) | np.isin(raw, [-500, 4095])
    result = nsd.denoise(raw, axes="TYX")
    np.testing.assert_array_equal(result[invalid], raw[invalid])
    assert gain(truth, raw, result, ~invalid) > 14


def test_correlated_noise_and_colour(movie):
    truth = movie[1][:48, :48, :48]
    raw = truth + 5 * blurred_noise(truth.shape, (0, 0.7, 0.7))
    assert gain(truth, raw, nsd.denoise(raw, "series", axes="TYX")) > 11
    truth = truth[..., None] * [1, 0.6, 0.2]
    raw = noisy(truth, 5)
    assert gain(truth, raw, nsd.denoise(raw, "series", axes="TYXS")) > 18


def test_what_has_no_noise_is_returned_as_it_is():
    for image in np.zeros((8, 32, 32)), np.tile(np.arange(32.0) // 8, (8, 32, 1)):
        np.testing.assert_array_equal(nsd.denoise(image, "series", axes="TYX"), image)


@pytest.mark.parametrize(
    ("axes", "keywords", "message"),
    [("QYX", {}, "mark an axis as T or L"), ("TYX", {"span_time": False}, "always uses time")],
)
def test_it_needs_a_series(axes, keywords, message):
    with pytest.raises(ValueError, match=message):
        nsd.denoise(flat((4, 16, 16)), "series", axes=axes, **keywords)


@pytest.mark.parametrize("make", [movies.spectrum, movies.vesicles])
def test_autos_blends_leave_no_seams(make, rng):
    raw, truth = recorded(make(rng, 16, 96), rng)
    model = nsd.fit(raw, axes="TYX")
    assert model.channels[0].denoiser.method.crowded > 0.5
    whole, tiled = (model.apply(raw, axes="TYX", tile_size=size) for size in (None, 48))
    assert_no_seams("auto", tiled, whole, rms(raw, truth))


def test_an_unexplained_error_sends_a_movie_frame_by_frame_but_not_an_mri(rng, monkeypatch):
    truth = movies.diffusion(rng, 20, 32, 6)
    mri = np.abs(truth + 45 * complex_noise(truth.shape, rng))
    movie = recorded(movies.vesicles(rng), rng)[0]
    monkeypatch.setattr(auto_time, "_UNEXPLAINED", -1)
    assert nsd.fit(mri, axes="TZYX").channels[0].is_series
    assert not nsd.fit(movie, axes="TYX").channels[0].is_series
