import numpy as np
from skimage.restoration import denoise_tv_chambolle
from sklearn.decomposition import sparse_encode

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.core.dictionaries import unit_rows
from napari_sparse_denoise.algorithms.core.lasso import lasso
from napari_sparse_denoise.algorithms.core.total_variation import chambolle
from tests.helpers import flat, noisy, rms, scene


def test_alm_converges_to_the_lasso(rng):
    atoms = unit_rows(rng.standard_normal((50, 20))).astype(np.float32)
    signals = rng.standard_normal((30, 20)).astype(np.float32)
    expected = sparse_encode(
        signals.astype(float), atoms.astype(float), algorithm="lasso_lars", alpha=0.5
    )
    np.testing.assert_allclose(lasso(signals, atoms, 0.5, 1500), expected, atol=5e-3)


def test_chambolle_matches_scikit_image():
    image = flat((30, 37), 0, 1)
    expected = denoise_tv_chambolle(image, weight=0.3, eps=0, max_num_iter=41)
    np.testing.assert_allclose(chambolle(image, 0.3, 40), expected, atol=1e-4)


def test_the_weight_falls_as_detail_rises(photo):
    smooth, detailed = (
        nsd.fit(noisy(clean, sigma), "ksvd_tv", sigma=sigma).channels[0].denoiser.state["tv_weight"]
        for clean, sigma in ((200 * scene(), 100), (photo, 5))
    )
    assert smooth > 0.05
    assert detailed < 0.01


def test_tv_helps_in_heavy_noise():
    clean = 200 * scene()
    options = [("ksvd_tv", {}), ("ksvd_tv", {"tv_weight": 0}), ("ksvd", {})]
    own, *others = (
        rms(nsd.denoise(noisy(clean, 100), m, sigma=100, **k), clean) for m, k in options
    )
    assert own < 0.98 * min(others)


def test_each_coder_learns_another_dictionary_that_beats_the_dct(photo):
    image = noisy(photo, 20)
    fixed = rms(nsd.denoise(image, "ksvd_tv", sigma=20, dictionary="dct"), photo)
    models = [
        nsd.fit(image, "ksvd_tv", sigma=20, coder=c, n_iter=8) for c in ("two-stage", "omp", "alm")
    ]
    assert all(rms(model.apply(image), photo) < fixed for model in models)
    assert len({model.atoms().tobytes() for model in models}) == 3
