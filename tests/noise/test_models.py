"""The transforms, against simulated noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.core import scales, simd
from napari_sparse_denoise.algorithms.core.patches import sample_patches
from napari_sparse_denoise.algorithms.core.whitening import Whitening

COUNT = 400_000


@pytest.mark.parametrize("photons", [0.1, 0.5, 1, 5, 50, 1000])
@pytest.mark.parametrize("read", [0, 1, 20])
def test_photon_inverse_is_unbiased_and_its_noise_has_unit_variance(rng, photons, read):
    model = nsd.PoissonGaussianNoise(gain=2, offset=100, read_noise=read)
    values = 2 * rng.poisson(photons, COUNT) + rng.normal(100, read, COUNT)
    stabilised = model.stabilise(values)
    assert model.invert(stabilised.mean()) == pytest.approx(values.mean(), abs=0.005 * values.std())
    assert model.variance(values.mean()) == pytest.approx(values.var(), rel=0.02)
    if photons >= 5:
        assert stabilised.std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("signal", [5, 10, 20, 40, 100, 5000])
def test_rician_inverse_removes_the_floor(rng, signal):
    model = nsd.RicianNoise(sigma=10)
    values = np.hypot(rng.normal(signal, 10, COUNT), rng.normal(0, 10, COUNT))
    stabilised = model.stabilise(values)
    assert model.invert(stabilised.mean()) == pytest.approx(signal, abs=0.2)
    assert model.variance(values.mean()) == pytest.approx(values.var(), rel=0.02)
    assert stabilised.std() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("level", [100, 300, 900])
def test_a_curve_stabilises_speckle(rng, level):
    levels = np.linspace(50, 1200, 24)
    model = nsd.CurveNoise(levels=levels, variances=(0.05 * levels) ** 2)
    assert model.stabilise(rng.normal(level, 0.05 * level, COUNT)).std() == pytest.approx(
        1, abs=0.05
    )


@given(st.floats(0.01, 100), st.floats(-2000, 2000), st.floats(0, 50))
def test_no_value_is_clipped_even_by_the_wrong_camera(gain, offset, read):
    model = nsd.PoissonGaussianNoise(gain=gain, offset=offset, read_noise=read)
    values = np.linspace(-5000, 5000, 1001)
    assert np.abs(model.invert(model.stabilise(values)) - values).max() <= 0.3 * gain


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (nsd.GaussianNoise(sigma=2500.4), "Gaussian noise, σ = 2500"),
        (nsd.GaussianNoise(sigma=0), "No measurable noise"),
        (
            nsd.PoissonGaussianNoise(gain=2.1, correlation=nsd.Correlation(plane=[[1, 0.4]])),
            "Photon noise, gain 2.1; correlated between neighbours (0.40)",
        ),
        (
            nsd.RicianNoise(sigma=3e-5, impulses=0.01),
            "Rician (MRI) noise, σ = 3e-05; hot pixels: 1% of all",
        ),
    ],
)
def test_models_print_plainly(model, words):
    assert str(model) == words
    assert words in repr([model])


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (nsd.PoissonGaussianNoise, {"gain": 0}),
        (nsd.CurveNoise, {"levels": [2, 1], "variances": [1, 1]}),
        (nsd.CurveNoise, {"levels": [1, 2], "variances": [1]}),
        (nsd.Correlation, {"plane": [[2, 1]]}),
        (nsd.Correlation, {"row_stripes": 0.6, "column_stripes": 0.6}),
    ],
)
def test_impossible_models_are_refused(kind, values):
    with pytest.raises(ValueError, match=next(iter(values))):
        kind(**values)


def test_halving_and_whitening_follow_real_correlated_noise(rng):
    field = (
        ndimage.correlate1d(rng.standard_normal((1, 700, 700)), [0.4, 1, 0.4], axis=2) / 1.32**0.5
    )
    field = (0.8**0.5 * field + 0.2**0.5 * rng.standard_normal((700, 1))).astype(np.float32)
    noise = nsd.Correlation(plane=[[1, 0.8 / 1.32, 0.16 / 1.32]], row_stripes=0.2).unit_noise()
    halved, level = noise.halved(scales.WEIGHTS)
    small = scales.halve(field) / np.float32(level)
    assert small.std() == pytest.approx(1, abs=0.04)
    patches = sample_patches([small], (1, 4, 4), 100_000, rng)
    whitening = Whitening(halved, (1, 4, 4))
    white = whitening.forward(patches)
    np.testing.assert_allclose(np.cov(white[:, :16].T), np.eye(16) - 1 / 16, atol=0.06)
    np.testing.assert_allclose(whitening.backward(white), simd.padded(patches), atol=1e-4)
