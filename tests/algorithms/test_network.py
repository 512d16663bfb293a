import hashlib
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import Geometry, auto, frame_trial, network
from napari_sparse_denoise.algorithms.blur import DepthFilter
from napari_sparse_denoise.algorithms.core import inference
from napari_sparse_denoise.algorithms.low_rank import LowRank
from napari_sparse_denoise.noise import UnitNoise
from tests import specimens
from tests.helpers import best_blur, blurred_noise, flat, noisy, rms
from tests.unfamiliar import UNFAMILIAR, grating, single_pixels


def apply(tile, **parameters):
    method = network.Network(**parameters).resolve(Geometry(tile.shape))
    return method.apply(np.float32(tile)[None], {}, [UnitNoise()], lambda _: None)[0]


def test_the_shipped_weights_are_those_that_are_named_and_are_small():
    files = sorted(inference.weights_file("").parent.glob("*.onnx"))
    assert files == sorted(map(inference.weights_file, network.WEIGHTS))
    assert sum(file.stat().st_size for file in files) <= 5e6
    for digest in network.WEIGHTS:
        content = inference.weights_file(digest).read_bytes()
        assert hashlib.sha256(content).hexdigest()[:12] == digest


@given(
    st.tuples(st.integers(1, 5), st.integers(1, 40), st.integers(1, 40)),
    st.integers(1, 4),
    st.floats(-1000, 1000),
)
def test_any_shape_goes_through_and_an_offset_changes_nothing(shape, n_passes, offset):
    tile = flat(shape, 0, 1)
    result = apply(tile, n_passes=n_passes)
    assert result.shape == shape
    np.testing.assert_allclose(apply(tile + offset, n_passes=n_passes) - offset, result, atol=0.01)


@pytest.mark.parametrize("depth", [1, 5])
def test_each_pass_puts_its_result_back_in_place(monkeypatch, depth):
    def mean_of_neighbours(slices, _):
        return ndimage.uniform_filter(slices[0], 3) - slices[0] + slices[1:].sum(axis=0)

    monkeypatch.setattr(inference, "load", lambda *_: mean_of_neighbours)
    tile = flat((depth, 700, 45), 0, 1)
    expected = ndimage.uniform_filter(tile, (1, 3, 3))
    for z in range(depth):
        expected[z] += (tile[max(0, z - 3) : z + 4] - tile[z]).sum(axis=0)
    inner = np.s_[:, 1:-1, 1:-1]
    np.testing.assert_allclose(apply(tile, n_passes=4)[inner], expected[inner], atol=1e-4)


@pytest.mark.parametrize("depth", [1, 9])
def test_tiles_leave_no_trace(rng, depth):
    image = noisy(np.stack([40 * specimens.filaments(200, rng)] * depth), 10)
    whole, tiled = (
        nsd.denoise(image, "network", axes="ZYX", sigma=10, tile_size=size) for size in (256, 50)
    )
    # At most a tenth of the noise anywhere, and a hundredth on average.
    assert np.abs(whole - tiled).max() < 1
    assert rms(whole, tiled) < 0.1


@pytest.mark.parametrize("depth", [1, 8])
@pytest.mark.parametrize("kind", ["white", "correlated", "photons"])
def test_nothing_is_found_in_pure_noise(rng, kind, depth):
    shape = (depth, *[384 if depth == 1 else 160] * 2)
    image = {
        "white": lambda: flat(shape),
        "correlated": lambda: blurred_noise(shape, (0, 0.8, 0.8)),
        "photons": lambda: rng.poisson(2, shape),
    }[kind]()
    found = (nsd.denoise(image, "network", axes="ZYX") - image.mean()) / image.std()
    assert found.std() < (0.2 if kind == "correlated" else 0.08)
    specks = abs(found) > 1
    assert ndimage.label(specks)[1] <= image.size * (6e-5 if kind == "correlated" else 2.5e-5)
    # What is left is a chance peak of the noise, made weaker.
    assert ((image - image.mean()) / image.std() / found)[specks].min(initial=1) >= 0.9


@pytest.mark.parametrize("sigma", [0.002, 0.05, 0.3])
@pytest.mark.parametrize("specimen", UNFAMILIAR)
def test_it_does_no_harm_to_what_it_never_saw_and_auto_takes_the_better_way(rng, specimen, sigma):
    clean = specimen(160, rng)
    image = noisy(clean, sigma)
    own, groups, chosen = (
        rms(nsd.denoise(image, sigma=sigma, **keywords), clean) / sigma
        for keywords in ({"method": "network"}, {"method": "low_rank"}, {"keep_spots": False})
    )
    assert own < 1.05
    assert chosen < 1.1 * min(own, groups)


def test_objects_of_one_pixel_keep_their_light_and_get_no_company(rng):
    clean = 100 * single_pixels(200, rng)
    image, points = noisy(clean, 8), clean > 50
    result = nsd.denoise(image, "network", sigma=8)
    assert (result[points] - 10).mean() == pytest.approx(90, rel=0.1)
    false = ~ndimage.binary_dilation(points) & (result > 10 + 8)
    assert false.mean() < 0.002
    assert (result <= ndimage.maximum_filter(image, 3))[false].all()


def test_no_pixel_moves_by_more_than_five_times_the_noise(rng):
    tile = rng.standard_cauchy((1, 96, 96)).clip(-1e3, 1e3) * 100
    assert np.abs(apply(tile) - tile).max() < 5.05


def test_it_is_told_how_the_noise_is_correlated(rng):
    clean = 60 * specimens.nuclei(256, rng)
    image = clean + 10 * blurred_noise(clean.shape, 0.8)
    told, untold = (rms(nsd.denoise(image, "network", **k), clean) for k in ({}, {"sigma": 10}))
    assert told < 0.8 * untold
    assert told < rms(best_blur(image, clean), clean)


def test_slices_help_as_far_as_they_are_alike(rng):
    planes = [50 * specimens.filaments(96, rng) for _ in range(7)]
    for clean, most in (np.stack(planes[:1] * 7), 0.75), (np.stack(planes), 1.08):
        together, apart = (
            rms(
                nsd.denoise(noisy(clean, 10), "network", axes="ZYX", sigma=10, use_slices=use),
                clean,
            )
            for use in (None, False)
        )
        assert together < most * apart


def test_close_slices_are_smoothed_further_and_thin_objects_are_not(rng):
    long = np.stack([3 * ndimage.gaussian_filter(specimens.filaments(96, rng), 1)] * 20)
    thin = np.stack([6 * specimens.filaments(96, rng) for _ in range(20)])
    for clean, is_smoothed in (long, True), (thin, False):
        image = noisy(clean, 1)
        model = nsd.fit(image, axes="ZYX", sigma=1, span_time=False, keep_spots=False)
        blend = model.channels[0].denoiser.method
        assert any(term.of_baseline for term in blend.terms) == is_smoothed
        own = nsd.denoise(image, "network", axes="ZYX", sigma=1, n_passes=2)
        whole = model.apply(image, axes="ZYX")
        cut = model.apply(image[6:], axes="ZYX")
        assert rms(whole, clean) < (0.99 if is_smoothed else 1.02) * rms(own, clean)
        reach = blend.halo()[0]
        assert rms(whole[6 + reach :], cut[reach:]) < 1e-4


@given(st.integers(0, 99), st.floats(0.01, 100))
def test_smoothing_along_z_keeps_each_sum_and_moves_no_voxel_far(seed, height):
    tile = np.float32(height * np.random.default_rng(seed).standard_normal((1, 9, 4, 4)))
    change = DepthFilter(limit=0.25).apply(tile, {}, [], lambda _: None) - tile
    np.testing.assert_allclose(change.sum(axis=1), 0, atol=1e-3)
    assert 0 < np.abs(change).max() < 0.334


def test_a_large_stack_gets_one_pass_and_a_small_one_two():
    for edge, passes in (64, 2), (400, 1):
        model = nsd.fit(flat((8, edge, edge)), axes="ZYX", sigma=10)
        assert model.channels[0].denoiser.method.terms[0].method.n_passes == passes


def test_auto_stops_trying_low_rank_once_the_answer_is_plain(rng, monkeypatch):
    pixels, original = [], LowRank.apply

    def counted(self, tile, *rest):
        pixels.append(tile.size)
        return original(self, tile, *rest)

    monkeypatch.setattr(LowRank, "apply", counted)
    for specimen, winner in (specimens.puncta, "the pretrained"), (grating, "Low rank"):
        pixels.clear()
        model = nsd.fit(noisy(specimen(512, rng), 0.1), sigma=0.1)
        assert model.explain().startswith(f"Chose {winner}")
        # Each piece is run with and without added noise.
        assert sum(pixels) / 2 <= frame_trial._PIXELS / 2


def test_slices_too_far_apart_for_patches_still_take_clean_planes(photo):
    stack = noisy(np.stack([photo[:64, :64]] * 3), 20)
    model = nsd.fit(stack, axes="ZYX", spacing=(20, 1, 1), training=photo)
    assert (model.method.patch_depth, model.method.use_slices) == (1, True)
    assert "K-SVD + TV" in model.channels[0].denoiser.method.errors


def test_the_record_says_when_the_network_was_used(tmp_path, rng):
    image = noisy(specimens.puncta(96, rng), 0.1)
    nsd.denoise_file(image, tmp_path / "with.npy")
    nsd.denoise_file(image, tmp_path / "without.npy", use_network=False)
    used, unused = (nsd.read_record(tmp_path / name) for name in ("with.npy", "without.npy"))
    assert (used.weights, used.device) == ([network.PLANES], "cpu")
    assert (unused.weights, unused.device) == ([], None)
    for words in network.PLANES, "Ronneberger":
        assert [words in record.as_methods() for record in (used, unused)] == [True, False]


def test_without_onnxruntime_auto_goes_without_and_the_rest_say_why(monkeypatch, photo):
    image = noisy(photo, 20)
    model, expected = nsd.fit(image, "network"), nsd.denoise(image, use_network=False)
    for module in auto, inference:
        monkeypatch.setattr(module, "runtime", lambda: None)
    np.testing.assert_array_equal(nsd.denoise(image), expected)
    for refused in lambda: nsd.denoise(image, "network"), lambda: model.apply(image):
        with pytest.raises(ValueError, match="needs onnxruntime"):
            refused()


def test_a_saved_model_keeps_its_weights_when_newer_ones_come(tmp_path, monkeypatch, photo):
    image = noisy(photo, 20)
    nsd.fit(image, "network").save(tmp_path / "model.npz")
    before = nsd.denoise(image, "network")
    monkeypatch.setattr(network, "PLANES", network.STACKS)
    assert not np.array_equal(nsd.denoise(image, "network"), before)
    np.testing.assert_array_equal(nsd.load_model(tmp_path / "model.npz").apply(image), before)
    monkeypatch.setattr(network, "WEIGHTS", {network.STACKS: 3})
    with pytest.raises(ValueError, match="update napari-sparse-denoise"):
        nsd.load_model(tmp_path / "model.npz").apply(image)


def test_damaged_weights_are_refused(tmp_path, monkeypatch):
    (tmp_path / "weights").write_bytes(inference.weights_file(network.PLANES).read_bytes()[:-1])
    monkeypatch.setattr(inference, "weights_file", lambda _: tmp_path / "weights")
    with pytest.raises(ValueError, match="damaged"):
        inference._load.__wrapped__(network.PLANES, "cpu")


@pytest.mark.parametrize("starts", [True, False])
def test_a_gpu_is_used_if_asked_for_and_never_claimed_falsely(tmp_path, monkeypatch, starts):
    real, asked = inference.runtime(), []

    def open_session(content, options, providers):
        asked.append(providers[0][0])
        session = real.InferenceSession(content, options, ["CPUExecutionProvider"])
        if starts:
            session.get_providers = lambda: asked
        return session

    stand_in = SimpleNamespace(
        __version__=real.__version__,
        SessionOptions=real.SessionOptions,
        InferenceSession=open_session,
        get_available_providers=lambda: ["CUDAExecutionProvider"],
    )
    monkeypatch.setattr(inference, "runtime", lambda: stand_in)
    monkeypatch.setattr(inference, "_load", inference._load.__wrapped__)
    image, path = flat((64, 64)), tmp_path / "result.npy"
    with pytest.raises(ValueError, match="device: directml needs onnxruntime-directml"):
        nsd.denoise(image, device="directml")
    if starts:
        nsd.denoise_file(image, path, "network", device="cuda")
        assert nsd.read_record(path).device == "cuda"
        assert "device='cuda'" in nsd.read_record(path).as_python()
    else:
        with pytest.raises(ValueError, match="cuda did not start"):
            nsd.denoise_file(image, path, "network", device="cuda")
    assert set(asked) == {"CUDAExecutionProvider"}


def test_the_runtime_is_told_not_to_report_before_it_loads():
    program = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
            raise ImportError
sys.meta_path.insert(0, Watch())
import napari_sparse_denoise as nsd, numpy as np
nsd.denoise(np.zeros((8, 8)))
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert run.stdout.split() == ["1"]
