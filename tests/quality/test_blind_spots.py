"""Harm that leaves the residual looking like noise, taken as a whole."""

import numpy as np
import pytest
from scipy import ndimage

import napari_sparse_denoise as nsd
from tests import specimens
from tests.helpers import blurred_noise, flat


def judged(raw, truth, harmed, **keywords):
    """The check of the harmed result, once the truth has passed."""
    passed = nsd.check(raw, truth, **keywords)
    assert passed.grade == "good", passed.verdict
    return nsd.check(raw, harmed, **keywords)


@pytest.mark.parametrize("photons", [0.15, 0.3])
def test_dim_cells_that_are_drawn_towards_their_background(rng, photons):
    truth = photons * specimens.nuclei(384, rng)
    raw = rng.poisson(truth)
    harmed = ndimage.gaussian_filter(1.0 * raw, 6)
    outcome = judged(raw, truth, harmed)
    fine = [ndimage.gaussian_filter(image, 3).ravel() for image in (truth, harmed)]
    assert outcome.grade == "biased"
    slope = np.polyfit(*fine, 1)[0]
    assert slope**2 < outcome.channels[0].contrast < slope + 0.1


def test_too_little_light_is_not_called_good(rng):
    raw = rng.poisson(0.03, (128, 128))
    assert nsd.check(raw, np.full(raw.shape, raw.mean())).grade == "unknown"


def test_traces_of_photons_are_not_taken_for_noise_that_was_left(rng):
    raw = rng.poisson(0.02, (256, 256))
    result = 0.9 * raw.mean() + 0.1 * raw
    assert nsd.check(raw, result).channels[0].residual.variance == pytest.approx(0.81, abs=0.15)


def test_noise_that_is_left_in_one_part(rng):
    truth, loud = 100 + 200 * specimens.filaments(192, rng), np.arange(192) > 140
    raw = rng.normal(truth, np.where(loud, 20, 8))
    outcome = judged(raw, truth, np.where(loud, raw, truth))
    assert outcome.grade == "weak"
    assert outcome.channels[0].residual.left == pytest.approx(loud.mean(), abs=0.05)


def test_layers_that_are_wiped_out(rng):
    truth = 300 * specimens.layers(128, rng)
    outcome = judged(rng.normal(truth, 5), truth, ndimage.gaussian_filter(truth, 1))
    assert outcome.grade == "over-smoothed"


def test_labelled_objects_that_are_dimmed(rng):
    inside = specimens.distances(192, specimens.jittered(192, 38, rng)) < 4
    truth = 1 + 3.0 * inside
    labels = ndimage.label(inside)[0]
    outcome = judged(rng.poisson(truth), truth, truth - 0.6 * inside, labels=labels)
    assert outcome.grade == "biased"
    assert "The labelled objects are" in outcome.verdict


@pytest.mark.parametrize("change", ["lost", "invented"])
def test_one_object_that_is_lost_or_invented(rng, change):
    places = specimens.jittered(256, 32, rng)
    whole, lacking = (100 + 150 * specimens.gaussians(256, p, 1) for p in (places, places[1:]))
    truth, harmed = (whole, lacking) if change == "lost" else (lacking, whole)
    outcome = judged(rng.normal(truth, 10), truth, harmed)
    assert outcome.grade == "over-smoothed"
    assert getattr(outcome.channels[0].peaks, change)


def test_the_spread_of_the_light_kept_is_the_planted_one(rng):
    places = specimens.jittered(256, 32, rng)
    truth, harmed = (
        100 + specimens.gaussians(256, places, 1.5, 2000 * shares)
        for shares in (1, np.linspace(0.5, 1, len(places)))
    )
    peaks = nsd.check(rng.normal(truth, 10), harmed).channels[0].peaks
    # A change of all of them alike is the overall gain's, which is allowed for.
    assert peaks.low / peaks.high == pytest.approx(0.55 / 0.95, abs=0.05)


def test_light_that_is_added_to_a_very_dim_image(rng):
    truth = np.where(np.hypot(*(np.indices((256, 256)) - 128)) < 40, 0.1, 0.005)
    assert judged(rng.poisson(truth), truth, 1.25 * truth).grade == "biased"


def test_light_that_is_moved():
    truth = np.full((192, 192), 100.0)
    outcome = judged(flat(truth.shape), truth, truth + 2 * np.sin(np.arange(192) * np.pi / 96))
    assert outcome.grade == "biased"


def test_still_detail_that_is_blurred_in_every_frame(rng):
    truth = np.tile(100 + 3 * blurred_noise((96, 96), 1.2), (30, 1, 1))
    harmed = ndimage.gaussian_filter(truth, (0, 2, 2))
    raw = rng.normal(truth, 10)
    assert "from frame to frame" in judged(raw, truth, harmed, axes="TYX").verdict


def test_events_that_are_drawn_out(rng):
    truth = np.full((40, 96, 96), 100.0)
    for frame in range(3, 37, 3):
        truth[frame:] += 22 * specimens.gaussians(96, rng.uniform(10, 86, (1, 2)), 3)
    outcome = judged(
        rng.normal(truth, 10), truth, ndimage.uniform_filter1d(truth, 5, 0), axes="TYX"
    )
    assert outcome.grade == "over-smoothed"
    assert outcome.channels[0].events.typical == pytest.approx(0.2, abs=0.06)


def test_more_than_a_noise_that_is_only_a_lower_bound_is_neither_good_nor_blamed():
    raw = 100 + 10 * blurred_noise((32, 32), 0.8)
    assert nsd.check(raw, np.full_like(raw, raw.mean())).grade == "doubtful"
