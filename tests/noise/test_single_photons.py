"""Photons that stand one by one above the read noise, against hot pixels and stars."""

import numpy as np
import pytest
from scipy import ndimage

import napari_sparse_denoise as nsd
from tests import specimens
from tests.specimens import gaussians, jittered

SIZE, OFFSET = 256, 100


def cells(size, rng):
    discs = specimens.distances(size, jittered(size, 64, rng)) < 14
    return 0.05 + ndimage.gaussian_filter(1.0 * discs, 1.5)


def emccd(photons, rng, height=40):
    return height * rng.gamma(rng.poisson(photons), 1.0) + rng.normal(OFFSET, 1, photons.shape)


def hot(shape, share, rng):
    return (rng.random(shape) < share) * rng.uniform(30, 80, shape)


@pytest.mark.parametrize("photons", [0.02, 0.1, 0.3])
@pytest.mark.parametrize(("shape", "excess"), [(1, 2), (4, 1.25), (1e6, 1)])
def test_the_gain_is_that_of_the_detector_with_its_excess_noise(rng, photons, shape, excess):
    heights = rng.gamma(shape * rng.poisson(photons * cells(SIZE, rng)), 40 / shape)
    (model,) = nsd.estimate_noise(heights + rng.normal(OFFSET, 1, heights.shape))
    assert not model.impulses
    assert model.gain == pytest.approx(40 * excess, rel=0.35)
    assert model.offset == pytest.approx(OFFSET, abs=0.02 * model.gain)


def test_even_light_is_told_by_how_many_photons_there_are(rng):
    raw = emccd(np.full((SIZE, SIZE), 0.02), rng) + np.linspace(-1, 1, SIZE)
    assert nsd.denoise(raw).mean() - OFFSET == pytest.approx(raw.mean() - OFFSET, rel=0.01)


def test_a_movie_with_a_handful_of_photons_a_frame_keeps_them(rng):
    truth = np.tile(0.003 * cells(128, rng), (60, 1, 1))
    raw = emccd(truth, rng)
    result, lit = nsd.denoise(raw, axes="TYX") - OFFSET, truth > 0.003
    assert result.mean() == pytest.approx(raw.mean() - OFFSET, rel=0.02)
    assert result[lit].mean() == pytest.approx(40 * truth[lit].mean(), rel=0.3)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_scanner_smears_them_along_one_axis(rng, axis):
    light = ndimage.convolve1d(40.0 * rng.poisson(0.03 * cells(SIZE, rng)), [0, 0.75, 0.25], axis)
    (model,) = nsd.estimate_noise(light + rng.normal(OFFSET, 1, light.shape))
    assert model.gain == pytest.approx(40 * (0.75**2 + 0.25**2), rel=0.15)
    assert model.correlation.neighbours[1 + axis] == pytest.approx(0.3, abs=0.05)
    assert model.correlation.neighbours[2 - axis] == 0


@pytest.mark.parametrize("seed", range(3))
def test_too_few_to_tell_are_left_as_they_are(seed):
    rng = np.random.default_rng(seed)
    raw = emccd(0.005 * cells(128, rng), rng)
    photons = raw > OFFSET + 10
    assert (nsd.denoise(raw) - OFFSET)[photons].sum() > 0.9 * (raw - OFFSET)[photons].sum()


@pytest.mark.parametrize("frames", [1, 20])
def test_hot_pixels_among_them_are_named_and_do_not_raise_the_gain(rng, frames):
    faults = 2000 * (rng.random((SIZE, SIZE)) < 0.001)
    raw = emccd(np.tile(0.2 / frames * cells(SIZE, rng), (frames, 1, 1)), rng) + faults
    (model,) = nsd.estimate_noise(raw, axes="TYX")
    assert model.gain == pytest.approx(80, rel=0.3)
    assert model.impulses == pytest.approx(np.mean(faults > 0), rel=0.3)


def test_they_are_no_hot_pixels_if_gaussian_noise_is_asked_for(rng):
    (model,) = nsd.estimate_noise(emccd(0.05 * cells(SIZE, rng), rng), noise="gaussian")
    assert isinstance(model, nsd.GaussianNoise)
    assert not model.impulses


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["dark frame", "dark stack", "spots", "faint", "crowded"])
def test_hot_pixels_are_no_photons(kind, seed):
    rng, plane = np.random.default_rng(seed), (SIZE, SIZE)
    specimen, share = {
        "dark frame": (np.zeros(plane), 0.002),
        "dark stack": (np.zeros((12, *plane)), 0.01),
        "spots": (8 * gaussians(SIZE, jittered(SIZE, 64, rng), 1.3), 0.01),
        "faint": (0.3 * specimens.random_field(plane, 3, rng), 0.01),
        "crowded": (10 * cells(SIZE, rng), np.linspace(0, 0.02, SIZE)),
    }[kind]
    raw = rng.normal(OFFSET + specimen, 1) + hot(plane, share, rng)
    (model,) = nsd.estimate_noise(raw, axes="ZYX"[-raw.ndim :])
    assert model.sigma == pytest.approx(1, rel=0.1)
    assert model.impulses == pytest.approx(np.mean(share), rel=0.3)


@pytest.mark.parametrize("width", [0.3, 0.5])
def test_a_cluster_of_sharp_stars_is_no_photons(rng, width):
    places = rng.normal(SIZE / 2, SIZE / 8, (300, 2))
    stars = gaussians(SIZE, places, width, rng.uniform(20, 80, len(places)))
    (model,) = nsd.estimate_noise(rng.normal(OFFSET + stars, 1))
    assert model.variance(np.array(OFFSET + 20.0)) < 3
