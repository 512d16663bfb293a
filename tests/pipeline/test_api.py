import doctest
import subprocess
import sys
import threading
from typing import ClassVar

import dask.array as da
import numpy as np
import pytest

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS, ImpulseFilter
from napari_sparse_denoise.pipeline import api
from napari_sparse_denoise.pipeline.view.axes import guess_axes
from tests.helpers import flat, noisy, rms


def test_import_needs_neither_qt_nor_napari():
    program = (
        "import sys; from napari_sparse_denoise import *; "
        "sys.exit(any(m in sys.modules for m in ('napari', 'qtpy', 'magicgui')))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_docstring_examples_run():
    results = doctest.testmod(api)
    assert results.attempted
    assert not results.failed


def test_result_depends_on_the_seed_but_not_on_threads(denoiser, photo):
    image = noisy(np.tile(photo, (3, 3)), 20)
    one, three = (nsd.denoise(image, denoiser, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    change = rms(one, nsd.denoise(image, denoiser, seed=1))
    # Low rank and the network learn nothing, and Auto may choose either alone.
    assert (denoiser in ("low_rank", "network", "auto") or change > 0) and change < 4  # noqa: PT018


def test_denoise_is_fit_then_apply(method, photo):
    image = noisy(photo, 20)
    np.testing.assert_array_equal(nsd.fit(image, method).apply(image), nsd.denoise(image, method))


def test_autos_choice_does_not_hang_on_the_strength(photo):
    image = noisy(photo, 20)
    usual, strong = (nsd.fit(image, strength=strength) for strength in (1, 2))
    assert usual.channels[0].denoiser.method == strong.channels[0].denoiser.method
    assert rms(strong.apply(image), image) > 1.1 * rms(usual.apply(image), image)


def test_strength_multiplies_the_noise_level(denoiser, photo):
    image = noisy(photo, 20)
    strong = nsd.denoise(image, denoiser, sigma=10, strength=2)
    np.testing.assert_allclose(strong, nsd.denoise(image, denoiser, sigma=20), atol=0.01)


def test_a_model_serves_other_images_of_any_size(denoiser, photo):
    model = nsd.fit(noisy(photo, 20), denoiser)
    stack = np.stack([photo.T, photo[::-1]])
    assert rms(model.apply(noisy(stack, 20, seed=1)), stack) < 10
    assert rms(model.apply(flat((3, 50), sigma=20)), 100) < 12


@pytest.mark.parametrize(
    ("fitted", "applied", "message"),
    [
        (((2, 16, 16), "CYX"), ((3, 16, 16), "CYX"), "2 channel"),
        (((16, 16), "YX"), ((3, 16, 16), "CYX"), "1 channel"),
        (((16, 16), "YX"), ((16, 16, 3), "YXS"), "grey"),
        (((8, 16, 16), "ZYX"), ((8, 16, 16), None), "no depth"),
    ],
)
def test_a_model_refuses_axes_that_do_not_fit(fitted, applied, message):
    model = nsd.fit(flat(fitted[0]), axes=fitted[1])
    with pytest.raises(ValueError, match=message):
        model.apply(flat(applied[0]), axes=applied[1])


def test_estimated_models_can_be_given_back():
    image = np.stack([flat((96, 96), sigma=3), flat((96, 96), sigma=30)])
    models = nsd.estimate_noise(image, axes="CYX")
    assert [model.sigma for model in models] == pytest.approx([3, 30], rel=0.05)
    assert nsd.fit(image, axes="CYX").noise == models
    np.testing.assert_array_equal(nsd.denoise(image, noise=models), nsd.denoise(image))


def test_a_small_specimen_in_a_large_empty_image_is_found():
    image = np.zeros((4096, 4096), np.float32)
    image[3000:3100, 700:800] = flat((100, 100))
    assert nsd.estimate_noise(image)[0].sigma == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"method": "bm3d"}, ValueError, "method.*ksvd"),
        ({"method": "ksvd", "atoms": 9}, TypeError, "atoms.*n_atoms"),
        ({"method": "ksvd", "n_atoms": 2}, ValueError, "n_atoms.*8"),
        ({"sigma": -1}, ValueError, "sigma"),
        ({"sigma": np.nan}, ValueError, "sigma.*finite"),
        ({"sigma": 1, "noise": nsd.GaussianNoise(sigma=2)}, ValueError, "not both"),
        ({"noise": "pink"}, ValueError, "noise.*gaussian"),
        ({"noise": [nsd.GaussianNoise(sigma=2)] * 5}, ValueError, "noise: 5 models"),
        ({"strength": 0}, ValueError, "strength"),
        ({"tile_size": 1}, ValueError, "tile_size"),
        ({"spacing": (1, 1)}, ValueError, "spacing"),
        ({"progress": True}, TypeError, "progress"),
        ({"axes": "YX"}, ValueError, "axes.*has 4"),
        ({"axes": "ZZYX"}, ValueError, "axes.*two axes"),
        ({"axes": "TZCX"}, ValueError, "axes.*Y"),
        ({"axes": "AZYX"}, ValueError, "axes.*'A'"),
        ({"axes": "SZYX"}, ValueError, "axes.*RGB"),
        ({"axes": 3}, TypeError, "axes"),
    ],
)
def test_bad_arguments_are_refused_before_any_pixel_is_read(keywords, error, message):
    unreadable = da.zeros((2, 2, 16, 16)).map_blocks(lambda _: 1 / 0, meta=np.zeros((0,) * 4))
    with pytest.raises(error, match=message):
        nsd.denoise(unreadable, **keywords)


def test_a_result_too_large_for_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="4,000,000"):
        nsd.denoise(np.broadcast_to(np.uint8(0), (10**5,) * 3))


def test_progress_rises_to_one_through_named_stages(denoiser, photo):
    seen = []
    # One pass of the network over so small an image is a single step of a hundredth of a second.
    passes = {"n_passes": 4} if denoiser == "network" else {}
    nsd.denoise(noisy(photo, 20), denoiser, progress=seen.append, **passes)
    assert seen == sorted(seen)
    assert seen[-1] == 1
    assert seen[-2] == pytest.approx(1)
    assert np.diff(seen).max() < 0.3
    stages = list(dict.fromkeys(progress.stage for progress in seen))
    assert stages == ["Measuring the noise", "Learning", "Denoising", "Done"]


@pytest.mark.parametrize("stage", ["Learning", "Denoising"])
def test_raising_in_progress_stops_every_thread(method, photo, stage):
    raised = []

    def progress(now):
        if now.stage == stage:
            raised.append(now)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nsd.denoise(noisy(photo, 20), method, tile_size=32, threads=2, progress=progress)
    assert len(raised) == 1
    assert not [t for t in threading.enumerate() if t.name.startswith("sparse-denoise")]


def test_an_impulse_filter_sees_the_images_own_values(monkeypatch):
    class Cap(ImpulseFilter):
        name: ClassVar = "cap"

        def learn(self, training, noise, rng, tick):
            return {"cap": np.nanmedian(training.noisy[0])}

        def halo(self):
            return 0, 0, 0

        def apply(self, tile, state, noise, tick):
            return np.minimum(tile, state["cap"])

    monkeypatch.setitem(METHODS, "cap", Cap)
    image = np.rint(flat((32, 32)))
    np.testing.assert_array_equal(nsd.denoise(image, "cap"), np.minimum(image, np.median(image)))


@pytest.mark.parametrize(
    ("labels", "axes"),
    [
        (["-3", "-2", "-1"], "QYX"),
        (["Time", "ch", "-2", "-1"], "TCYX"),
        (["x", "y", "z"], "XYZ"),
        (["y", "x", "rgb"], "YXS"),
        (["z", "z", "a", "b"], "ZQYX"),
        (["z", "x"], "YX"),
    ],
)
def test_axes_from_dimension_names(labels, axes):
    assert guess_axes(labels, [3] * len(labels)) == axes
