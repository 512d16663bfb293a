"""Segments of a series: how they are cut, joined, previewed, resumed and sent to a cluster."""

from typing import ClassVar

import dask.array as da
import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS, SeriesDenoiser
from napari_sparse_denoise.algorithms.svr_median import SVRMedian
from napari_sparse_denoise.pipeline.fitting.series_axis import _looks_like_a_movie
from napari_sparse_denoise.pipeline.plan import Plan
from napari_sparse_denoise.pipeline.running import preview
from napari_sparse_denoise.pipeline.view.array import ArrayView
from tests.helpers import flat, rms
from tests.io.helpers import LOCAL

IMAGE = flat((88, 3, 2, 20, 24)) + np.array([0, 500])[:, None, None]
GIVEN = {"method": "segment_mean", "axes": "TZCYX", "sigma": 10}


class SegmentMean(SeriesDenoiser):
    """Half of each frame, and half of its segment's mean."""

    name: ClassVar = "segment_mean"

    filtered: bool = False

    def segment(self):
        return 40

    def halo(self):
        return 0, 0, 0

    def impulse_filter(self, share):
        return SVRMedian(n_iter=0, patch_depth=1) if self.filtered else None

    def learn(self, training, noise, rng, tick):
        return {"shapes": np.array([block.shape for block in training.noisy])}

    def apply(self, tile, state, noise, tick):
        return (tile + tile.mean(axis=1, keepdims=True)) / 2


def joined(image):
    """88 frames are three segments of 40, of which each shares 16 with the next."""
    means = [image[start : start + 40].mean(axis=0) for start in (0, 24, 48)]
    rises = np.sin(np.pi / 2 * ((np.arange(88) - [[24], [48]] + 0.5) / 16).clip(0, 1)) ** 2
    weights = -np.diff(rises, axis=0, prepend=1, append=0)
    return (image + np.tensordot(weights.T, means, 1)) / 2


EXPECTED = joined(IMAGE)


@pytest.fixture(autouse=True)
def offered(monkeypatch):
    monkeypatch.setitem(METHODS, SegmentMean.name, SegmentMean)


def assert_close(result, wanted=EXPECTED):
    np.testing.assert_allclose(result, wanted, atol=2e-4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)
@given(st.permutations(range(5)), st.sampled_from([None, 13]), st.sampled_from(["TZ", "LZ", "ZQ"]))
def test_segments_are_faded_into_each_other_in_any_axis_order(order, tile_size, leading):
    axes = "".join(f"{leading}CYX"[i] for i in order)
    result = nsd.denoise(IMAGE.transpose(order), **GIVEN | {"axes": axes, "tile_size": tile_size})
    assert_close(result, EXPECTED.transpose(order))


def test_with_bands_each_time_point_is_an_image_of_its_own():
    model = nsd.fit(IMAGE, **GIVEN | {"axes": "LTCYX"})
    assert len(model.channels) == 6
    assert_close(model.apply(IMAGE, axes="LTCYX", check_noise=False))


def test_it_learns_from_a_bounded_sample_of_runs():
    large = np.broadcast_to(flat((256, 256)), (1000, 256, 256))
    shapes = nsd.fit(large, "segment_mean", axes="TYX").channels[0].denoiser.state["shapes"]
    assert (shapes[:, 1].min() > 100, shapes.prod(axis=1).sum() < 2**21) == (True, True)


def test_colour_invalid_pixels_and_impulses_are_handled_frame_by_frame():
    image = flat((12, 40, 40, 4))
    image[5, 7, 7], image[8, 20, 20, :3] = np.nan, 5000
    result = nsd.denoise(image, "segment_mean", axes="TYXS", filtered=True, tile_size=16, sigma=10)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(image))
    assert np.nanmax(np.abs(result[..., :3] - 100)) < 35
    assert_close(result[..., 3], image[..., 3])
    assert_close(result[:, 30:, :, :3], (image + image.mean(axis=0))[:, 30:, :, :3] / 2)


@pytest.mark.parametrize("frame", [3, 30, 45, 87])
def test_a_small_preview_is_the_full_result(frame):
    region = slice(frame, frame + 1), slice(1, 2), slice(1, 2), slice(4, 12), slice(0, 24)
    assert_close(
        Plan(IMAGE, "segment_mean", axes="TZCYX", sigma=10).preview(region)[0], EXPECTED[region]
    )


def test_a_large_preview_reads_only_the_nearest_frames(monkeypatch):
    monkeypatch.setattr(preview, "_PIXELS", 1)
    frames = set()

    def note(block, block_id):
        frames.add(block_id[0])
        return block

    lazy = da.from_array(IMAGE, (1, -1, -1, -1, -1)).map_blocks(note, meta=IMAGE[:0])
    region = slice(20, 21), slice(1, 2), slice(1, 2), slice(4, 12), slice(0, 24)
    for image in (IMAGE, lazy):
        result = Plan(image, "segment_mean", axes="TZCYX", sigma=10).preview(region)[0]
        assert_close(result, ((IMAGE + IMAGE[16:24].mean(axis=0)) / 2)[region])
    assert frames == set(range(16, 25))


def test_a_saved_model_gives_the_same_and_needs_time(tmp_path):
    nsd.fit(IMAGE, **GIVEN).save(tmp_path / "m.npz")
    model = nsd.load_model(tmp_path / "m.npz")
    assert_close(model.apply(IMAGE, axes="TZCYX"))
    with pytest.raises(ValueError, match="no time"):
        model.apply(IMAGE[0], axes="ZCYX")


@pytest.mark.parametrize("tile_size", [12, 24])
def test_files_are_written_and_a_store_is_resumed(tmp_path, monkeypatch, tile_size):
    image, given = IMAGE[:, 0, 0], GIVEN | {"axes": "TYX"}
    tifffile.imwrite(tmp_path / "x.tif", image, photometric="minisblack")
    runs, resumed, real = [], False, SegmentMean.apply

    def apply(self, tile, *rest):
        runs.append(tile.shape[1])
        if len(runs) > 5 and not resumed:
            raise KeyboardInterrupt
        return real(self, tile, *rest)

    monkeypatch.setattr(SegmentMean, "apply", apply)
    with pytest.raises(KeyboardInterrupt):
        nsd.denoise_file(tmp_path / "x.tif", tmp_path / "y.zarr", tile_size=12, threads=1, **given)
    runs, resumed = [], True
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "y.zarr", tile_size=tile_size, **given)
    assert_close(nsd.read_image(tmp_path / "y.zarr"), EXPECTED[:, 0, 0])
    # One segment is done again, to fade the next one in. Chunks of another size are of no use.
    assert runs == [40] * (4 * 3 - 5 + 1 if tile_size == 12 else 3)
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "y.tif", **given)
    assert_close(tifffile.imread(tmp_path / "y.tif"), EXPECTED[:, 0, 0])


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestWarning")
def test_a_cluster_gives_the_same():
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster, Client(cluster):
        for image, axes in (IMAGE, "ZQCYX"), (da.from_array(IMAGE, (30, 3, 1, 20, 13)), "TZCYX"):
            assert_close(nsd.denoise(image, **GIVEN | {"axes": axes}))
        assert cluster.scheduler.n_tasks >= 2 * 6


def test_check_plants_spots_that_last_one_frame():
    movie = flat((30, 96, 96))
    model = nsd.fit(movie, "segment_mean", axes="TYX")
    (channel,) = nsd.check(movie, model.apply(movie, axes="TYX"), axes="TYX", model=model).channels
    assert channel.spots.kept == pytest.approx(0.53, abs=0.04)


def test_a_stack_over_time_is_spanned_slice_by_slice():
    stack = IMAGE[:12, :, 0] + 100 * np.arange(3)[:, None, None]
    model = nsd.fit(stack, "ddtf", axes="TZYX", span_time=True)
    result = model.apply(stack, axes="TZYX")
    for z in range(3):
        np.testing.assert_array_equal(result[:, z], model.apply(stack[:, z], axes="TYX"))
        assert rms(result[:, z], 100 + 100 * z) < 2


@pytest.mark.parametrize("period", [16, 24, 48])
def test_a_volume_that_repeats_itself_in_depth_is_no_movie(period, rng):
    cell = ndimage.gaussian_filter(rng.normal(0, 60, (period, 96, 96)), 1, mode="wrap")
    for clean, is_movie in (np.tile(cell, (96 // period, 1, 1)), False), (cell[[0] * 96], True):
        view = ArrayView(rng.normal(clean, 3), "ZYX")
        assert _looks_like_a_movie(view, 0, rng, lambda _: None) == is_movie


def test_a_dim_volume_with_no_detail_is_seldom_a_movie_by_chance(rng):
    views = (ArrayView(rng.poisson(1, (48, 32, 32)), "ZYX") for _ in range(100))
    assert sum(_looks_like_a_movie(view, 0, rng, lambda _: None) for view in views) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_a_volume_with_an_empty_half_and_a_fixed_pattern_is_no_movie(seed):
    rng = np.random.default_rng(seed)
    volume = ndimage.gaussian_filter(rng.normal(0, 60, (32, 96, 96)), 1.5)
    volume[:17] = 0
    image = volume + rng.normal(0, 1.5, (96, 96)) + rng.normal(100, 3, volume.shape)
    assert not _looks_like_a_movie(ArrayView(image, "ZYX"), 0, rng, lambda _: None)
