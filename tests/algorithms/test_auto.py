from typing import ClassVar

import numpy as np
import pytest
from scipy import ndimage

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import Denoiser, TrainingSet, candidates
from napari_sparse_denoise.algorithms.blend import Term
from napari_sparse_denoise.algorithms.core import risk
from napari_sparse_denoise.noise import Correlation
from tests.helpers import (
    best_blur,
    blurred_noise,
    flat,
    flux_kept,
    noisy,
    puncta,
    rms,
    salt_and_pepper,
    scene,
)

CORRELATED = Correlation(plane=((1, 0.5), (0.5, 0.25)), depth=(1, 0.3)).unit_noise()


def test_simulated_noise_has_the_autocovariance_asked_for(rng):
    field = CORRELATED.simulate((20, 100, 100), rng)
    for lag, expected in ((0, 0, 0), 1), ((0, 1, 0), 0.5), ((1, 1, 1), 0.075), ((0, 0, 2), 0):
        shifted = np.roll(field, lag, axis=(0, 1, 2))
        assert np.mean(field * shifted) == pytest.approx(expected, abs=0.03)
    box = np.ones((1, 3, 3))
    assert CORRELATED.variance_of(box) == pytest.approx(25)


@pytest.mark.parametrize("noise", [Correlation().unit_noise(), CORRELATED])
def test_the_blend_is_nearly_the_best_one(rng, noise):
    clean = 10 * scene()[None, None]
    image, extra = clean + noise.simulate((1, 384, 384), rng), noise.simulate((1, 384, 384), rng)

    def blurs(values):
        return [ndimage.gaussian_filter(values, (0, 0, width, width)) for width in (0.6, 2, 12)]

    results = blurs(image + risk.ALPHA * extra)
    trial = risk.Trial(image, extra[None], results, blurs(image), np.ones_like(image), 1)
    estimated = risk.estimate_errors([trial])
    assert estimated.squared == pytest.approx([rms(r, clean) ** 2 for r in results], abs=0.03)
    weights = risk.best_blend([trial], estimated, [noise], np.ones(2))
    blend = np.tensordot(weights, results, 1)
    assert weights[1] > 0.7
    errors = np.reshape(results - clean, (3, -1))
    least = 1 / np.linalg.inv(errors @ errors.T / errors.shape[1]).sum()
    first = rms(results[0], clean) ** 2
    assert first - rms(blend, clean) ** 2 > 0.94 * (first - least)


def test_the_trial_does_not_miss_a_small_specimen(rng):
    block = np.float32(flat((1, 1, 1024, 1024), 0, 1))
    block[..., 300:340, 700:740] += 20
    for _ in range(5):
        pieces, shares = TrainingSet([block]).strata(2**17, rng)
        assert sum(piece.size for piece in pieces) <= 2**17
        assert np.average([piece.mean() for piece in pieces], weights=shares) == pytest.approx(
            block.mean(), rel=0.7
        )


@pytest.mark.parametrize("gap", [16, 48])
@pytest.mark.parametrize(("peak", "least"), [(2, 0.4), (4, 0.8), (8, 0.9)])
def test_faint_spots_keep_their_flux(peak, least, gap):
    clean, near = puncta(10 * peak, gap)
    assert least < flux_kept(nsd.denoise(noisy(clean, 10)), clean, near) < 1.1


def test_spots_on_a_photograph_keep_more_than_under_low_rank():
    spots, near = puncta(40, 48, 384)
    background = 200 * scene()
    image = noisy(background + spots, 10)
    kept = [
        flux_kept(nsd.denoise(image, method) - background, spots, near)
        for method in ("low_rank", "auto")
    ]
    assert kept[0] + 0.1 < kept[1]
    assert kept[1] > 0.8


@pytest.mark.parametrize("noise", ["white", "correlated", "photons"])
def test_pure_noise_grows_next_to_no_spots(rng, noise):
    shape = (400, 400)
    image = {
        "white": lambda: flat(shape),
        "correlated": lambda: blurred_noise(shape, 1),
        "photons": lambda: rng.poisson(0.3, shape),
    }[noise]()
    added = nsd.denoise(image) - nsd.denoise(image, keep_spots=False)
    assert ndimage.label(added > 0.3 * image.std())[1] <= 2


@pytest.mark.parametrize("width", [0, 0.8])
@pytest.mark.parametrize("sigma", [10, 150])
def test_it_beats_a_blur_that_was_tuned_against_the_truth(sigma, width):
    clean = 200 * scene()
    image = clean + sigma * blurred_noise(clean.shape, width)
    assert rms(nsd.denoise(image), clean) < rms(best_blur(image, clean), clean)


def test_it_chooses_for_the_image_and_says_so(photo):
    images = (noisy(clean, 10) for clean in (photo, puncta(40)[0]))
    picture, spots = (nsd.fit(image, use_network=False) for image in images)
    assert picture.explain().startswith("Chose Low rank")
    assert spots.explain().startswith("Chose K-SVD + TV")
    assert not nsd.fit(photo, "ksvd").explain()


def test_a_blur_stays_within_its_limit_however_bright_the_image(photo):
    tile = np.float32(1000 * photo)[None, None]
    for row in candidates.candidates("fast", 1, 0, None)[3:]:
        assert np.abs(row.term.run(tile, tile, {}, [], lambda _: None) - tile).max() <= 1.1


def test_a_model_fitted_on_background_does_not_blur_a_specimen(photo):
    model = nsd.fit(noisy(100 + 3 * blurred_noise((256, 256), 16, seed=3), 10), use_network=False)
    assert "blur" in model.explain()
    assert rms(model.apply(noisy(photo, 10)), photo) < 7


@pytest.mark.parametrize("density", [0.001, 0.2])
def test_impulses_are_mended_first(density):
    clean = 40 + 170 * scene()[:200, :200]
    image = salt_and_pepper(noisy(clean, 8), density)
    image[5, 5] = np.nan
    model = nsd.fit(image)
    assert model.explain().startswith("Replaced hot pixels")
    result = model.apply(image, tile_size=70)
    assert np.argwhere(np.isnan(result)).tolist() == [[5, 5]]
    assert np.nanmax(np.abs(result - clean)) < 20
    assert np.nanmax(np.abs(nsd.denoise(image, mend_impulses=False) - clean)) > 100


@pytest.mark.parametrize("width", [0.55, 0.7, 1])
def test_sharp_spots_are_not_mended_along_with_hot_pixels(width):
    points = np.zeros((160, 160))
    points[10::20, 10::20] = 1
    clean = 100 + 1500 * ndimage.gaussian_filter(points, width)
    image = noisy(clean, 5)
    image[20::20, 20::20] += 400
    result = nsd.denoise(image)
    assert np.abs(result - clean).max() < 30


class Level(Denoiser):
    """The best that can be done for a flat image."""

    name: ClassVar = "level"
    value: float = 0

    def halo(self):
        return 0, 0, 0

    def apply(self, tile, state, noise, tick):
        return np.full_like(tile, self.value)


def test_a_new_candidate_is_one_row_and_no_change_to_the_rows_alters_a_saved_model(
    tmp_path, monkeypatch, photo
):
    image, rows = noisy(photo, 20), candidates.candidates
    nsd.fit(image).save(tmp_path / "before.npz")
    before = nsd.load_model(tmp_path / "before.npz").apply(image)

    def changed(*arguments, **keywords):
        baseline, *others = rows(*arguments, **keywords)
        weaker = baseline.term.method.model_copy(update={"n_passes": 1})
        new = candidates.Candidate(Term(name="a level", method=Level()), caution=0.05)
        return [baseline._replace(term=Term(name="a network", method=weaker)), new, *others]

    with monkeypatch.context() as patch:
        patch.setattr(candidates, "candidates", changed)
        np.testing.assert_array_equal(nsd.load_model(tmp_path / "before.npz").apply(image), before)
        model = nsd.fit(flat((200, 200)))
    assert "a level" in model.explain()
    model.save(tmp_path / "after.npz")
    np.testing.assert_array_equal(
        *(
            m.apply(image, check_noise=False)
            for m in (model, nsd.load_model(tmp_path / "after.npz"))
        )
    )


def test_only_what_the_blend_uses_is_cited_and_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(risk, "best_blend", lambda *_: np.eye(8)[2])
    nsd.denoise_file(flat((64, 64)), tmp_path / "x.npy", use_network=False)
    record = nsd.read_record(tmp_path / "x.npy")
    (blend,) = record.blends
    assert (blend["weights"], len(blend["errors"])) == ({"K-SVD + TV": 1}, 8)
    assert ["Elad" in record.as_methods(), "nuclear norm" in record.as_methods()] == [True, False]


@pytest.mark.parametrize(
    ("other", "use_network"),
    [(("K-SVD + TV", "ksvd_tv"), False), (("the pretrained network", "network"), True)],
)
def test_the_estimated_errors_of_the_candidates_are_near_their_true_ones(other, use_network):
    clean = 200 * scene()[:256, :256]
    image = noisy(clean, 20)
    errors = nsd.fit(image, sigma=20, use_network=use_network).channels[0].denoiser.method.errors
    for name, method in ("Low rank", "low_rank"), other:
        true = rms(nsd.denoise(image, method, sigma=20), clean) ** 2 / 20**2
        assert errors[name] == pytest.approx(true, abs=0.02)
