from functools import cache

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import napari_sparse_denoise as nsd
from napari_sparse_denoise.quality import survey
from tests import specimens
from tests.helpers import NOISES, blurred_noise, flat, noisy, rician, scene, with_noise


@cache
def case(kind):
    clean = 20 + 200 * scene()
    raw = with_noise(kind, clean)
    return clean, raw, nsd.denoise(raw, "low_rank")


@pytest.mark.parametrize("kind", NOISES)
def test_it_tells_good_from_over_smoothed_untouched_and_biased(kind):
    clean, raw, good = case(kind)
    results = {
        "good": [good, clean],
        "over-smoothed": [ndimage.gaussian_filter(raw, 3), nsd.denoise(raw, "ddtf", strength=4)],
        "untouched": [raw],
        "biased": [1.05 * good, 0.95 * good, good + 6, good / 255],
        "weak": [(2 * raw + good) / 3],
    }
    for grade, images in results.items():
        assert [nsd.check(raw, image).grade for image in images] == [grade] * len(images)
    assert "higher by 6" in nsd.check(raw, good + 6).verdict
    assert "(5%)" in nsd.check(raw, 1.05 * good).verdict
    assert "swapped" in nsd.check(good, raw).verdict


@pytest.mark.parametrize("kind", NOISES)
def test_the_true_noise_has_the_variance_and_autocorrelation_of_the_noise(kind):
    clean, raw, _ = case(kind)
    found = nsd.check(raw, clean).channels[0].residual
    assert found.variance == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(found.power, 1, atol=0.15)
    noise = (raw - clean) / (np.sqrt(clean) if kind == "photon" else 10)
    plain = [np.mean(noise[:, lag:] * noise[:, : 384 - lag]) / noise.var() for lag in range(6)]
    np.testing.assert_allclose(found.autocorrelation[1], plain, atol=0.02)
    np.testing.assert_allclose(found.expected_autocorrelation[1], plain, atol=0.06)


def test_the_map_marks_where_detail_went_and_nothing_else():
    clean = np.full((2, 256, 320), 100.0)
    clean[1, 64:96, 160:224] += 25 * np.sin(np.arange(64) / 2)
    outcome = nsd.check(noisy(clean, 10), np.full_like(clean, 100), axes="TYX")
    expected = np.zeros((2, 16, 20), bool)
    expected[1, 4:6, 10:14] = True
    np.testing.assert_array_equal(outcome.map > 1, expected)
    assert outcome.grade == "over-smoothed"


def test_lone_photons_in_the_dark_are_no_lost_detail(rng):
    clean = np.where(np.arange(384) < 192, 0.02, 0.6) * np.ones((384, 1))
    raw = rng.gamma(rng.poisson(clean), 1) + noisy(0 * clean, 0.05)
    camera = nsd.PoissonGaussianNoise(gain=2, read_noise=0.05)
    assert nsd.check(raw, clean, noise=camera).grade == "good"


def test_noise_that_sorts_pixels_into_bands_is_no_bias():
    raw = noisy(100 + 5 * blurred_noise((384, 384), 2, seed=1), 12)
    assert "brightness keep their mean" in nsd.check(raw, nsd.denoise(raw, "ksvd")).verdict
    assert nsd.check(raw, nsd.denoise(raw)).grade == "good"


def test_a_bias_in_one_band_of_brightness_is_found_there():
    clean, raw, _ = case("white")
    change = -5.0 * (clean > 170)
    (found,) = nsd.check(raw, clean + change - change.mean()).channels
    assert found.grade == "biased"
    assert found.bands.change[-1] - found.bands.change[0] == pytest.approx(-5, abs=0.5)


def test_objects_and_scores_are_those_of_scipy_and_scikit_image(monkeypatch):
    monkeypatch.setattr(survey, "_TILE_PIXELS", 160**2)
    clean, raw, good = case("photon")
    labels = ndimage.label(clean > 150)[0].astype(np.int64) * 10**9
    (found,) = nsd.check(raw, good, labels=labels, reference=clean).channels
    numbers = np.unique(labels)[1:]
    np.testing.assert_array_equal(found.objects.labels, numbers)
    np.testing.assert_allclose(found.objects.raw, ndimage.mean(raw, labels, numbers))
    np.testing.assert_allclose(found.objects.denoised, ndimage.mean(good, labels, numbers))
    for image, score in (raw, found.raw_score), (good.astype(float), found.score):
        metrics = peak_signal_noise_ratio, structural_similarity
        expected = [metric(clean, image, data_range=np.ptp(clean)) for metric in metrics]
        np.testing.assert_allclose(score, expected)
    scored = nsd.check(raw, good, reference=clean, peak=255).channels[0].score
    assert scored.psnr == pytest.approx(peak_signal_noise_ratio(clean, good, data_range=255))


def test_tiles_and_laziness_change_nothing(monkeypatch):
    _, raw, good = case("correlated")
    whole = nsd.check(raw, good)
    monkeypatch.setattr(survey, "_TILE_PIXELS", 96**2)
    tiled = nsd.check(da.from_array(raw, 100), good)
    np.testing.assert_allclose(tiled.map, whole.map, rtol=1e-4)
    assert tiled.verdict == whole.verdict
    np.testing.assert_array_equal(tiled.residual.compute(), np.float32(raw - good))


def test_each_channel_is_judged_alone_and_labels_may_lack_axes():
    raw = np.stack([flat((3, 96, 96), sigma=3), flat((3, 96, 96), sigma=30)], axis=1)
    result = raw.copy()
    result[:, 1] = 100
    labels = np.pad(np.full((10, 10), 7), 43)
    outcome = nsd.check(raw, result, axes="TCYX", labels=labels)
    assert [c.headline for c in outcome.channels] == ["Channel 0: Untouched.", "Channel 1: Good."]
    assert outcome.channels[1].objects.raw == pytest.approx(raw[:, 1, 43:53, 43:53].mean())


def test_of_many_channels_the_worst_are_listed():
    raw = flat((12, 48, 48))
    result = np.full_like(raw, 100)
    result[10] = 120
    outcome = nsd.check(raw, result)
    assert outcome.verdict.startswith("Channel 10: Biased.")
    assert outcome.verdict.endswith("4 more, of which none is worse.")


@pytest.mark.parametrize("floor_removed", [True, False])
def test_an_mri_is_good_with_or_without_its_noise_floor(floor_removed):
    clean = np.pad(np.full((100, 100), 80.0), 50)
    noise = nsd.RicianNoise(sigma=10)
    (found,) = nsd.check(rician(clean, 10), clean if floor_removed else noise.mean(clean)).channels
    assert (found.grade, found.floor_removed) == ("good", floor_removed)


def test_padding_hot_pixels_and_gaps_are_no_lost_detail_but_new_gaps_are_named():
    raw = flat((160, 160))
    raw[:40], raw[100, 10:150:9], raw[120, 120] = -1024, 900, np.nan
    result = np.where(raw == -1024, raw, 100.0)
    assert nsd.check(raw, result).grade == "good"
    result[60, 60:63] = np.inf
    verdict = nsd.check(raw, result).verdict
    assert verdict.startswith("Incomplete. Pixels with no value in the result: 3. ")
    assert "Hot pixels that were replaced: 16." in verdict
    assert "No noise" not in nsd.check(raw, np.nan * raw).verdict


def test_a_saturated_area_that_wraps_around_is_a_fault():
    raw, result = flat((128, 128)).astype(np.uint8), np.full((128, 128), 99.5)
    raw[40:80, 40:80] = result[40:80, 40:80] = 255
    assert nsd.check(raw, result).grade == "good"
    result[40:80, 40:80] = 0
    assert nsd.check(raw, result).verdict.startswith(
        "Biased. Saturated or padded pixels that were changed: 1,600."
    )


def test_named_dimensions_and_masks_are_heeded():
    _, raw, good = case("white")
    named = [xr.DataArray(image, dims=("y", "x")) for image in (raw, good)]
    assert nsd.check(named[0], named[1].T).grade == "good"
    masked = np.ma.masked_greater(raw, 200)
    np.testing.assert_array_equal(np.isnan(nsd.check(masked, good).residual), masked.mask)


@pytest.mark.parametrize("lacking", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
def test_labels_may_lack_any_of_time_depth_and_channels(lacking):
    raw = flat((2, 3, 4, 16, 16))
    labels = np.ones(raw.shape, int).max(axis=lacking)
    found = nsd.check(raw, raw, axes="TZCYX", labels=labels).channels[3].objects
    assert found.raw == pytest.approx(raw[:, :, 3].mean())


def test_integers_do_not_wrap_and_inputs_are_untouched():
    raw = flat((64, 64)).astype(np.uint8)
    result = np.full_like(raw, 100)
    raw.flags.writeable = result.flags.writeable = False
    np.testing.assert_array_equal(nsd.check(raw, result).residual, raw - 100.0)


@given(st.sampled_from([1e-6, 1e-2, 1e6]), st.sampled_from([-1024, 0, 3e4]), st.integers(0, 2))
def test_units_do_not_change_the_grade(scale, offset, which):
    clean = 20 + 200 * scene()[100:196, 100:196]
    raw = noisy(clean, 10)
    grade, result = [("good", clean), ("biased", clean + 5), ("untouched", raw)][which]
    assert nsd.check(scale * (raw + offset), scale * (result + offset)).grade == grade


@pytest.mark.parametrize(
    "raw", [np.zeros((40, 40)), np.full((9, 9), np.nan), np.eye(64), flat((2, 2)), flat((5, 64))]
)
def test_blank_and_tiny_images_get_a_verdict_and_a_report(raw, tmp_path):
    labels = np.zeros(raw.shape, int)
    outcome = nsd.check(raw, raw, model=nsd.fit(raw, "ddtf"), labels=labels, reference=raw)
    assert outcome.grade in ("unknown", "untouched")
    assert "Spots were not tested" in outcome.verdict
    outcome.save_report(tmp_path / "r.html")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"denoised": np.zeros((32, 31))}, "denoised: has shape"),
        ({"denoised": np.zeros((32, 32), bool)}, "denoised: values"),
        ({"reference": np.zeros((2, 32, 32))}, "reference: has shape"),
        ({"labels": np.zeros((32, 32))}, "labels: must be integers"),
        ({"labels": np.zeros((16, 16), int)}, "labels: shape"),
        ({"model": "auto"}, "model: must be"),
        ({"spot_width": 0}, "spot_width"),
    ],
)
def test_bad_arguments_are_named(keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        nsd.check(flat((32, 32)), **{"denoised": flat((32, 32))} | keywords)


@pytest.mark.parametrize("mistake", ["another", "flipped", "inverted"])
def test_a_result_of_another_image_is_named_as_such(rng, mistake):
    clean, other = (100 * specimens.puncta(256, rng) for _ in range(2))
    raw = noisy(clean, 10)
    wrong = {"another": other, "flipped": clean[::-1], "inverted": 100 - clean}[mistake]
    outcome = nsd.check(raw, wrong)
    assert outcome.grade == "biased"
    assert "Is it of another image" in outcome.verdict
    for related in clean, 40 * clean, ndimage.gaussian_filter(raw, 8), 0 * clean:
        assert "another image" not in nsd.check(raw, related).verdict
