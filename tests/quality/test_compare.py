import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import structural_similarity

import napari_sparse_denoise as nsd
from napari_sparse_denoise.quality.compare import Comparer
from napari_sparse_denoise.quality.filters import FILTERS
from tests.helpers import NOISES, best_blur, flat, noisy, rms, salt_and_pepper, scene, with_noise

CLEAN = 20 + 200 * scene()[60:252, 100:292]


def by_name(comparison):
    return {entry.name: entry for entry in comparison.entries}


@pytest.mark.parametrize("kind", NOISES)
def test_the_blind_ranking_is_near_the_true_one(kind):
    raw = with_noise(kind, CLEAN)
    outcome = Comparer(raw, ["low_rank", "ddtf", *FILTERS], reference=CLEAN).run()
    assert outcome.entries[0].score.psnr > max(e.score.psnr for e in outcome.entries) - 0.3
    for entry in [*outcome.entries, outcome.raw]:
        assert entry.error == pytest.approx(rms(entry.result[0], CLEAN), rel=0.3)
    entries = by_name(outcome)
    np.testing.assert_array_equal(entries["ddtf"].result[0], nsd.denoise(raw, "ddtf"))
    blur = entries["gaussian"]
    expected = ndimage.gaussian_filter(raw, float(blur.setting.removeprefix("sigma = ")))
    np.testing.assert_allclose(blur.result[0], expected, rtol=1e-6)
    assert rms(expected, CLEAN) < 1.05 * rms(best_blur(raw, CLEAN), CLEAN)
    ssim = structural_similarity(expected, CLEAN, data_range=np.ptp(CLEAN))
    assert blur.score.ssim == pytest.approx(ssim)


def test_the_spikes_of_few_photons_do_not_flatter_total_variation(rng):
    clean = 3 * scene() ** 2
    raw = rng.poisson(clean) * rng.gamma(4, 1 / 4, clean.shape)
    outcome = Comparer(raw, ["low_rank", "tv"], reference=clean).run()
    first, second = outcome.entries
    assert first.score.psnr > second.score.psnr


def test_impulses_count_against_a_method_that_leaves_them():
    raw = salt_and_pepper(noisy(CLEAN, 5), 0.05)
    assert Comparer(raw, ["ddtf", "median"]).run().entries[0].name == "median"


def test_only_the_plane_in_view_is_shown_with_its_own_channel():
    raw = flat((9, 2, 64, 80)) + 100 * np.arange(9)[:, None, None, None]
    raw[:, 1] += 5000
    raw[4, 1, 20, 30] = np.nan
    region = (slice(4, 5), slice(1, 2), slice(10, 40), slice(20, 70))
    outcome = Comparer(raw, ["ddtf", "gaussian", "tv"], axes="ZCYX").run(region)
    np.testing.assert_allclose(outcome.raw.result, raw[region][0], rtol=1e-6)
    for entry in outcome.entries:
        assert np.nanmean(entry.result) == pytest.approx(5500, abs=2)
        assert np.isnan(entry.result).sum() == 1


def test_colour_is_compared_as_colour():
    clean = np.stack([CLEAN[:96, :96]] * 3, axis=-1)
    outcome = Comparer(noisy(clean, 15), ["gaussian", "ddtf"], axes="YXS", reference=clean).run()
    assert outcome.entries[0].name == "ddtf"
    assert outcome.entries[0].result.shape == (3, 96, 96)


def test_nothing_to_compare_is_refused():
    with pytest.raises(ValueError, match="at least one"):
        Comparer(flat((32, 32)), [])
    with pytest.raises(ValueError, match="no noise"):
        Comparer(np.ones((32, 32)), ["median"]).run()


def test_the_processs_warning_filters_are_left_as_they_were():
    raw = salt_and_pepper(flat((40, 40)), 0.05)
    comparer = Comparer(raw, ["wavelet", "svr_median"], threads=4)
    comparer.run()  # Libraries add filters of their own as they are imported.
    before = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: comparer.run(), range(6)))
    assert warnings.filters == before
