import numpy as np
import pytest
from scipy import ndimage

import napari_sparse_denoise as nsd
from tests.helpers import flat, flux_kept, scattered_puncta, with_noise


@pytest.mark.parametrize(
    ("kind", "method", "peak"),
    [("white", "auto", 2), ("photon", "low_rank", 4), ("correlated", "ddtf", 6)],
)
def test_the_light_kept_is_within_a_tenth_of_the_truth(kind, method, peak):
    clean, near = scattered_puncta(10 * peak, 480, 200)
    raw = with_noise(kind, clean)
    model = nsd.fit(raw, method)
    result = model.apply(raw)
    spots = nsd.check(raw, result, model=model).channels[0].spots
    assert spots.kept[spots.peaks == peak] == pytest.approx(flux_kept(result, clean, near), abs=0.1)
    assert spots.kept[0] < 0.5 < 0.8 < spots.kept[-1]
    assert spots.false_spots < spots.raw_false_spots / 10


def test_spots_in_a_volume_are_round():
    points = np.zeros((24, 96, 96))
    points[4::8, 8::16, 8::16] = 1
    shape = ndimage.gaussian_filter(points, 1.3)
    clean, near = 100 + 20 * shape / shape.max(), shape / shape.max() > 0.07
    raw = with_noise("white", clean)
    model = nsd.fit(raw, "ddtf", axes="ZYX", n_scales=1, wiener=False)
    result = model.apply(raw, axes="ZYX")
    spots = nsd.check(raw, result, axes="ZYX", model=model).channels[0].spots
    assert spots.kept[1] == pytest.approx(flux_kept(result, clean, near), abs=0.1)


def test_a_model_that_changes_nothing_keeps_all_spots_true_and_false():
    raw = flat((200, 200, 3))
    model = nsd.fit(raw, "ddtf", axes="YXS", strength=0.01, n_iter=0, n_scales=1, wiener=False)
    outcome = nsd.check(raw, raw, axes="YXS", model=model, spot_width=2)
    for channel in outcome.channels:
        np.testing.assert_allclose(channel.spots.kept, 1, atol=0.01)
        assert channel.spots.false_spots >= 0.9 * channel.spots.raw_false_spots > 0
    assert "Spots brighter than 1× the noise (about 10 grey levels) keep 100%" in outcome.verdict


def test_another_model_says_nothing_of_a_result():
    y, x = np.indices((128, 128))
    raw = with_noise("photon", 60 + 40 * np.sin(x / 9) * np.cos(y / 11))
    model = nsd.fit(raw, "low_rank")
    for result in (ndimage.gaussian_filter(raw, 2), nsd.denoise(raw, "ddtf")):
        outcome = nsd.check(raw, result, model=model)
        assert outcome.channels[0].spots is None
        assert "the model does not give this result" in outcome.verdict


def test_a_result_that_dims_even_bright_spots_is_not_just_called_good():
    raw = flat((160, 160))
    model = nsd.fit(raw, "ddtf", strength=8)
    verdict = nsd.check(raw, model.apply(raw), model=model).verdict
    assert verdict.startswith("Biased. Even spots 12× the noise (about 120 grey levels) keep only")
