"""Streaming, resuming and clusters."""

import os
import subprocess
import sys
import tracemalloc
from unittest import mock

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io import results
from napari_sparse_denoise.pipeline.running import apply
from napari_sparse_denoise.pipeline.view import lazy
from tests.helpers import flat
from tests.io.helpers import LOCAL

QUICK = {"method": "ddtf", "n_iter": 0, "wiener": False}
COMMAND = [sys.executable, "-m", "napari_sparse_denoise.cli"]


@pytest.fixture
def movie(tmp_path):
    image = flat((40, 128, 128)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", image, metadata={"axes": "TYX"})
    return tmp_path / "in.tif", nsd.denoise(image, axes="TYX", **QUICK)


@pytest.mark.parametrize("kind", ["dask", "zarr", "memmap", "pyramid"])
def test_lazy_arrays_stream_to_a_store(tmp_path, kind):
    image = flat((2, 90, 100)).astype(np.float32)
    np.save(tmp_path / "x.npy", image)
    source = {
        "dask": da.from_array(image, chunks=30),
        "zarr": zarr.array(image),
        "memmap": np.load(tmp_path / "x.npy", mmap_mode="r"),
        "pyramid": [image, image[:, ::2, ::2]],
    }[kind]
    nsd.denoise_file(source, tmp_path / "out.zarr", axes="CYX", tile_size=40, **QUICK)
    result = zarr.open(tmp_path / "out.zarr", mode="r")["0"]
    np.testing.assert_array_equal(result, nsd.denoise(image, axes="CYX", **QUICK))


def test_the_file_behind_an_array_is_never_overwritten(tmp_path):
    np.save(tmp_path / "x.npy", flat((9, 9)))
    with pytest.raises(ValueError, match="overwrite an input"):
        nsd.denoise_file(np.load(tmp_path / "x.npy", "r"), tmp_path / "x.npy", overwrite=True)


@pytest.mark.parametrize("name", ["out.tif", "out.zarr"])
def test_the_result_is_never_held_whole(tmp_path, name):
    image = np.broadcast_to(flat((256, 256)).astype(np.uint8), (300, 256, 256))
    model = nsd.fit(image[0], "svr_median", n_iter=0)
    tracemalloc.start()
    try:
        nsd.denoise_file(image, tmp_path / name, model, axes="TYX", threads=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * image.size / 3


def test_a_killed_job_leaves_no_output_and_is_resumed(tmp_path, movie, monkeypatch):
    source, expected = movie
    output = tmp_path / "out.ome.zarr"
    # The same job, but one that hangs at its eleventh tile.
    program = f"""
import itertools, time, napari_sparse_denoise as nsd
from napari_sparse_denoise.pipeline.running import apply
real, count = apply.denoise_block, itertools.count()
def denoise(*arguments):
    if next(count) == 10:
        print(flush=True)
        time.sleep(100)
    return real(*arguments)
apply.denoise_block = denoise
nsd.denoise_file({str(source)!r}, {str(output)!r}, threads=1, **{QUICK})
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    assert not output.exists()

    real, computed = apply.denoise_block, []
    monkeypatch.setattr(apply, "denoise_block", lambda *args: computed.append(1) or real(*args))
    nsd.denoise_file(source, output, **QUICK)
    assert len(computed) == 30
    np.testing.assert_array_equal(zarr.open(output, mode="r")["0"], expected)
    assert not list(tmp_path.glob(".*"))


def test_chunks_made_with_other_settings_are_not_resumed(tmp_path, movie):
    def stop(done):
        if done > 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nsd.denoise_file(movie[0], tmp_path / "out.zarr", strength=0.5, progress=stop, **QUICK)
    nsd.denoise_file(movie[0], tmp_path / "out.zarr", **QUICK)
    np.testing.assert_array_equal(zarr.open(tmp_path / "out.zarr", mode="r")["0"], movie[1])


def test_a_full_disk_leaves_the_old_result_and_no_other_file(tmp_path, movie, monkeypatch):
    def fail(path, *_, **__):
        path.write_bytes(b"II*\0")
        raise OSError(28, "No space left on device")

    output = tmp_path / "out.tif"
    output.write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(tifffile, "imwrite", fail)
        with pytest.raises(OSError, match="No space"):
            nsd.denoise_file(movie[0], output, overwrite=True, **QUICK)
    assert (sorted(tmp_path.iterdir()), output.read_text()) == ([movie[0], output], "old")
    nsd.denoise_file(movie[0], output, overwrite=True, **QUICK)
    np.testing.assert_array_equal(tifffile.imread(output), movie[1])
    assert results.record_path(output).exists()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestWarning")
def test_a_cluster_gives_the_same_result_though_a_worker_dies(tmp_path, movie):
    source, expected = movie
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster:
        with Client(cluster) as client:
            victims = list(client.run(os.getpid).values())[:1]

            def kill(done):
                if done > 0.7 and victims:
                    os.kill(victims.pop(), 9)

            nsd.denoise_file(source, tmp_path / "out.zarr", progress=kill, **QUICK)
            assert not victims
            np.testing.assert_array_equal(zarr.open(tmp_path / "out.zarr", mode="r")["0"], expected)
            image = tifffile.imread(source)[:2]
            results = [
                nsd.denoise(data, axes="TYX", tile_size=70, **QUICK)
                for data in (image, da.from_array(image, chunks=50))
            ]
            assert cluster.scheduler.n_tasks >= 40 + 2 * 8
        for result in results:
            np.testing.assert_array_equal(result, nsd.denoise(image, axes="TYX", **QUICK))

        before = cluster.scheduler.n_tasks
        flags = ["--method", "ddtf", "--n-iter", "0", "--no-wiener"]
        flags += ["--scheduler", cluster.scheduler_address]
        subprocess.run([*COMMAND, "run", source, "-o", tmp_path / "x.tif", *flags], check=True)
        assert cluster.scheduler.n_tasks >= before + 40
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "x.tif"), expected)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestWarning")
def test_workers_in_another_folder_denoise_the_callers_file(tmp_path, monkeypatch):
    for folder, level in ("theirs", 500), ("ours", 100):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        image = flat((2, 40, 40), level)
        tifffile.imwrite("x.tif", image)
        zarr.save("x.zarr", image)
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster,
        Client(cluster) as client,
    ):
        client.run(os.chdir, tmp_path / "theirs")
        for source in "x.tif", zarr.open("x.zarr", mode="r"), da.from_zarr("x.zarr"):
            nsd.denoise_file(source, "out.npy", overwrite=True, **QUICK)
            assert np.load("out.npy").mean() == pytest.approx(100, abs=1)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 11)), min_size=3, max_size=3))
def test_reading_large_chunks_one_by_one_gives_the_same_part(ranges):
    values = np.arange(20**3).reshape(20, 20, 20)
    stored = zarr.create_array({}, data=values, chunks=(7, 20, 9))
    key = tuple(slice(start, start + length) for start, length in ranges)
    with mock.patch.object(lazy, "_LARGE_CHUNK", 1):
        np.testing.assert_array_equal(lazy.read_part(stored, key), values[key])
