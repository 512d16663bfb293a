"""Blind estimates, against the noise that was planted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import napari_sparse_denoise as nsd
from napari_sparse_denoise.noise.squares import Squares
from tests import specimens
from tests.helpers import blurred_noise, flat, noisy, rician, rms, scene


def estimate(image, **keywords):
    (model,) = nsd.estimate_noise(image, **keywords)
    return model


@pytest.mark.parametrize("sigma", [10, 25, 50])
@pytest.mark.parametrize("name", ["camera", "coins", "brick"])
def test_white_noise_on_a_photograph(name, sigma):
    model = estimate(noisy(getattr(data, name)(), sigma))
    assert model.sigma == pytest.approx(sigma, rel=0.08)
    assert str(model.correlation) == "white"
    assert not model.impulses


@given(st.integers(0, 1000), st.integers(24, 120), st.integers(24, 120))
def test_small_patches_of_white_noise_are_not_taken_for_anything_else(seed, height, width):
    model = estimate(flat((height, width), seed=seed))
    assert model.sigma == pytest.approx(10, rel=0.15)
    assert str(model.correlation) == "white"


@pytest.mark.parametrize("peak", [5, 30, 200, 1000])
@pytest.mark.parametrize(("gain", "read"), [(0.5, 1), (2.1, 3), (30, 0)])
def test_camera_gain(rng, peak, gain, read):
    photons = peak * scene()
    model = estimate(gain * rng.poisson(photons) + rng.normal(100, read, photons.shape))
    assert model.gain == pytest.approx(gain, rel=0.1)
    assert str(model.correlation) == "white"


def test_offset_and_read_noise_of_a_dim_image(rng):
    model = estimate(2 * rng.poisson(10 * scene()) + rng.normal(100, 3, scene().shape))
    assert model.offset == pytest.approx(100, abs=1.5)
    assert model.read_noise == pytest.approx(3, abs=0.6)


@pytest.mark.parametrize("kind", ["clipped at zero", "speckle", "gamma"])
def test_a_curve_is_measured_where_no_line_fits(rng, kind):
    ramp = np.tile(np.linspace(0, 1, 512), (400, 1))
    draw = {
        "clipped at zero": lambda: rng.normal(120 * ramp - 30, 20).clip(0),
        "speckle": lambda: (20 + 500 * ramp) * rng.normal(1, 0.1, ramp.shape),
        "gamma": lambda: rng.poisson(20 + 500 * ramp) ** 0.25,
    }[kind]
    image = draw()
    model = estimate(image)
    assert isinstance(model, nsd.CurveNoise)
    others = np.concatenate([draw() for _ in range(10)])[:, 100:480:40]
    np.testing.assert_allclose(model.variance(others.mean(axis=0)), others.var(axis=0), rtol=0.25)
    means = model.invert(model.stabilise(others).mean(axis=0))
    assert rms((means - others.mean(axis=0)) / others.std(axis=0)) < 0.04


@pytest.mark.parametrize("width", [0.5, 0.7, 1, (0, 0.8)])
def test_correlated_noise(width):
    field = blurred_noise(scene().shape, width)
    model = estimate(200 * scene() + 15 * field)
    assert model.sigma == pytest.approx(15, rel=0.12)
    planted = [np.mean(field * np.roll(field, 1, axis)) for axis in (0, 1)]
    assert model.correlation.neighbours[1:] == pytest.approx(planted, abs=0.07)


@pytest.mark.parametrize("width", [0, 0.8])
def test_correlation_along_z(width):
    field = blurred_noise((24, 96, 96), (width, 0, 0))
    model = estimate(200 * scene()[:96, :96] + 10 * field, axes="ZYX")
    assert model.correlation.neighbours == pytest.approx(
        (np.mean(field[1:] * field[:-1]), 0, 0), abs=0.05
    )


@pytest.mark.parametrize(("shape", "words"), [((256, 1), "rows"), ((1, 256), "columns")])
def test_stripes_are_named(rng, shape, words):
    model = estimate(flat((256, 256), 500) + rng.normal(0, 5, shape))
    assert model.correlation.findings() == [f"striped along {words}"]
    assert model.sigma == pytest.approx(np.hypot(10, 5), rel=0.05)
    assert model.correlation.row_stripes + model.correlation.column_stripes == pytest.approx(
        0.2, abs=0.06
    )


@pytest.mark.parametrize("share", [1e-4, 1e-2])
def test_hot_pixels_are_named_and_left_out(rng, share):
    image = noisy(200 * scene(), 5)
    hot = rng.random(image.shape) < share
    model = estimate(image + hot * rng.uniform(100, 4000, image.shape))
    assert model.sigma == pytest.approx(5, rel=0.06)
    assert model.impulses == pytest.approx(hot.mean(), rel=0.2)


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_salt_and_pepper_is_named_and_left_out(rng, share):
    image = np.rint(noisy(50 + 150 * scene(), 5))
    hit = rng.random(image.shape) < share
    model = estimate(np.where(hit, rng.choice([0, 255], image.shape), image))
    assert model.sigma == pytest.approx(5, rel=0.1)
    assert model.impulses == pytest.approx(share, rel=0.1)


def test_saturation_does_not_bend_the_gain(rng):
    assert estimate((3 * rng.poisson(200 * scene())).clip(max=350)).gain == pytest.approx(
        3, rel=0.1
    )


def test_rician_noise_is_chosen_only_with_its_background():
    head = 100 * (scene() > 0.3) * (0.5 + scene())
    model = estimate(rician(head, 8))
    assert isinstance(model, nsd.RicianNoise)
    assert model.sigma == pytest.approx(8, rel=0.03)
    no_background = rician(head + 40, 8)
    assert isinstance(estimate(no_background), nsd.GaussianNoise)
    assert estimate(no_background, noise="rician").sigma == pytest.approx(8, rel=0.05)


def test_dim_backgrounds_are_not_taken_for_rician(rng):
    clipped = noisy(28 + 100 * scene() ** 3, 16).clip(0)
    photons = rng.poisson(3.66 + 50 * (scene() > 0.3))
    assert not any(isinstance(estimate(image), nsd.RicianNoise) for image in (clipped, photons))


@pytest.mark.parametrize("kind", ["gaussian", "poisson-gaussian", "rician"])
def test_the_kind_that_is_asked_for_is_given(rng, kind):
    name = type(estimate(rng.poisson(5 + 50 * scene()), noise=kind)).__name__
    assert name.lower() == kind.replace("-", "") + "noise"


def test_rough_tissue_beside_a_calm_background_is_not_photon_noise(rng):
    y, x = np.indices((256, 256))
    tissue = 300 * np.exp(0.5 * ndimage.gaussian_filter(rng.standard_normal(y.shape), 1) / 0.28)
    model = estimate(noisy(np.where(np.hypot(y - 128, x - 128) < 80, tissue, 50), 4))
    assert np.sqrt(model.variance(np.array([50.0, 300, 1000]))).max() < 10


def test_sparse_photons_smeared_along_lines_are_still_photons(rng):
    pulses = rng.gamma(rng.poisson(2 * ndimage.gaussian_filter(scene(), 1) ** 3))
    model = estimate(pulses + 0.3 * np.roll(pulses, 1, axis=1))
    assert isinstance(model, nsd.PoissonGaussianNoise)
    assert model.correlation.neighbours == pytest.approx((0, 0, 0.28), abs=0.08)


@pytest.mark.parametrize("photons", [0.02, 0.025, 0.03])
def test_lone_photons_are_white_noise(rng, photons):
    model = estimate(rng.poisson(photons, (384, 384)))
    assert str(model.correlation) == "white"
    assert model.gain == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("width", [0.25, 0.3])
def test_the_few_sharp_stars_that_hardly_glow_do_not_make_all_hot_pixels(width):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        places = specimens.jittered(144, 14, rng)
        stars = specimens.gaussians(144, places, width, rng.uniform(200, 3000, len(places)))
        assert not estimate(rng.normal(100 + 4 * rng.poisson(5 + stars), 3)).impulses, seed


def test_a_constant_square_has_no_trace_of_variance(rng):
    # A trace would be divided by, and overflow.
    squares = Squares.of([np.kron(rng.random((1, 8, 8)), np.ones((16, 16)))])
    constant = np.ptp(squares.pixels, axis=1) == 0
    assert constant.any()
    assert not squares.coefficients[constant].any()
