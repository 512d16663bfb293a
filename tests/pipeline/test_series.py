"""A method that takes runs of frames, and `span_time`."""

from typing import ClassVar

import dask.array as da
import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS, Denoiser
from napari_sparse_denoise.algorithms.svr_median import SVRMedian
from napari_sparse_denoise.pipeline.plan import Plan
from tests.helpers import flat, rms
from tests.io.helpers import LOCAL

IMAGE = flat((40, 3, 2, 20, 24)) + np.array([0, 500])[:, None, None]
GIVEN = {"method": "neighbours", "axes": "TZCYX", "sigma": 10}


class Neighbours(Denoiser):
    """The mean of each frame and those beside it."""

    name: ClassVar = "neighbours"
    series: ClassVar = True

    reach: int = 2
    filtered: bool = False

    def halo(self):
        return self.reach, 0, 0, 0

    def impulse_filter(self, share):
        return SVRMedian(n_iter=0, patch_depth=1) if self.filtered else None

    def learn(self, training, noise, rng, tick):
        return {"shapes": np.array([block.shape for block in training.noisy])}

    def apply(self, tile, state, noise, tick):
        return running_mean(tile, self.reach, axis=1).astype(np.float32)


def running_mean(values, reach=2, axis=0):
    frames = np.moveaxis(values, axis, 0)
    means = [frames[max(0, t - reach) : t + reach + 1].mean(axis=0) for t in range(len(frames))]
    return np.stack(means, axis)


EXPECTED = running_mean(IMAGE)


@pytest.fixture(autouse=True)
def offered(monkeypatch):
    monkeypatch.setitem(METHODS, Neighbours.name, Neighbours)


def assert_close(result, wanted=EXPECTED):
    np.testing.assert_allclose(result, wanted, atol=2e-4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations(range(5)), st.sampled_from([None, 8, 13]), st.integers(1, 9), st.booleans())
def test_frames_are_averaged_in_any_axis_order_with_no_seam(order, tile_size, reach, flat_frames):
    image = IMAGE[:, :1] if flat_frames else IMAGE
    axes = "".join("TZCYX"[i] for i in order)
    keywords = GIVEN | {"axes": axes, "tile_size": tile_size, "reach": reach}
    result = nsd.denoise(image.transpose(order), **keywords)
    assert_close(result, running_mean(image, reach).transpose(order))


def test_it_learns_from_runs_while_noise_is_measured_in_frames():
    model = nsd.fit(IMAGE, "neighbours", axes="TZCYX")
    assert model.channels[0].denoiser.state["shapes"].tolist() == [[1, 40, 3, 20, 24]]
    assert model.noise == nsd.estimate_noise(IMAGE, axes="TZCYX")
    large = np.broadcast_to(flat((256, 256)), (1000, 256, 256))
    shapes = nsd.fit(large, "neighbours", axes="TYX").channels[0].denoiser.state["shapes"]
    assert (shapes[:, 1].min() > 30, shapes.prod(axis=1).sum() < 2**21) == (True, True)


def test_colour_invalid_pixels_and_impulses_are_handled_frame_by_frame():
    image = flat((12, 40, 40, 3))
    image[5, 7, 7], image[8, 20, 20] = np.nan, 5000
    result = nsd.denoise(image, "neighbours", axes="TYXS", filtered=True, tile_size=8)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(image))
    assert np.nanmax(np.abs(result - 100)) < 35
    assert_close(result[:3], running_mean(image)[:3])


def test_a_preview_of_one_frame_reads_only_its_neighbours():
    frames = set()

    def note(block, block_id):
        frames.add(block_id[0])
        return block

    lazy = da.from_array(IMAGE, (1, -1, -1, -1, -1)).map_blocks(note, meta=IMAGE[:0])
    region = slice(20, 21), slice(1, 2), slice(1, 2), slice(4, 12), slice(0, 24)
    for image in (IMAGE, lazy):
        plan = Plan(image, "neighbours", axes="TZCYX", sigma=10)
        assert_close(plan.preview(region)[0], EXPECTED[region])
    assert frames == {18, 19, 20, 21, 22}


def test_a_saved_model_gives_the_same_and_needs_time(tmp_path):
    nsd.fit(IMAGE, **GIVEN).save(tmp_path / "m.npz")
    model = nsd.load_model(tmp_path / "m.npz")
    assert_close(model.apply(IMAGE, axes="TZCYX"))
    with pytest.raises(ValueError, match="no time"):
        model.apply(IMAGE[0], axes="ZCYX")


@pytest.mark.parametrize("tile_size", [8, 16])
def test_files_are_written_and_a_store_is_resumed(tmp_path, monkeypatch, tile_size):
    tifffile.imwrite(tmp_path / "x.tif", IMAGE, photometric="minisblack")
    runs, resumed, real = [], False, Neighbours.apply

    def apply(self, tile, *rest):
        runs.append(tile.shape[1])
        if len(runs) >= 30 and not resumed:
            raise KeyboardInterrupt
        return real(self, tile, *rest)

    monkeypatch.setattr(Neighbours, "apply", apply)
    with pytest.raises(KeyboardInterrupt):
        nsd.denoise_file(tmp_path / "x.tif", tmp_path / "y.zarr", tile_size=8, threads=1, **GIVEN)
    runs, resumed = [], True
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "y.zarr", tile_size=tile_size, **GIVEN)
    assert_close(nsd.read_image(tmp_path / "y.zarr").swapaxes(1, 2))
    # Chunks of another size are of no use.
    assert len(runs) == (2 * 3 * 5 * 3 * 3 - 29 if tile_size == 8 else 2 * 3 * 3 * 2 * 2)
    assert max(runs) <= tile_size + 4
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "y.tif", **GIVEN)
    assert_close(tifffile.imread(tmp_path / "y.tif"))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestWarning")
def test_a_cluster_gives_the_same():
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster, Client(cluster):
        for image in (IMAGE, da.from_array(IMAGE, 7)):
            assert_close(nsd.denoise(image, **GIVEN))
        assert cluster.scheduler.n_tasks >= 2 * 12


def test_check_plants_spots_for_it():
    movie = flat((30, 96, 96))
    model = nsd.fit(movie, "neighbours", axes="TYX")
    (channel,) = nsd.check(movie, model.apply(movie, axes="TYX"), axes="TYX", model=model).channels
    assert channel.spots.kept == pytest.approx(0.2, abs=0.03)


def test_a_stack_over_time_is_spanned_slice_by_slice():
    stack = IMAGE[:12, :, 0] + 100 * np.arange(3)[:, None, None]
    model = nsd.fit(stack, "ddtf", axes="TZYX", span_time=True)
    result = model.apply(stack, axes="TZYX")
    for z in range(3):
        np.testing.assert_array_equal(result[:, z], model.apply(stack[:, z], axes="TYX"))
        assert rms(result[:, z], 100 + 100 * z) < 2
