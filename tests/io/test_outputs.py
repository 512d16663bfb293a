"""An output has one writer, is finished only if it is this job's, and never costs an input."""

import gc
import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import h5py
import nibabel
import numpy as np
import pytest
import tifffile
import xarray
import zarr

import napari_sparse_denoise as nsd
from tests.helpers import flat
from tests.io.helpers import QUICK, STACK, expected, read, run

COMMAND = [sys.executable, "-m", "napari_sparse_denoise.cli"]
MOVIE = flat((30, 40, 40)).astype(np.uint16)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("x.tif", MOVIE, metadata={"axes": "TYX"})


@pytest.mark.parametrize("output", ["out.tif", "out.ome.zarr"])
def test_a_second_writer_is_refused_and_the_first_result_is_whole(tmp_path, output):
    refusals = []

    def intrude(done):
        if done.stage == "Denoising" and done > 0.7 and not refusals:
            other = [*COMMAND, "run", "x.tif", "-o", output, "--overwrite"]
            refusals.append(subprocess.run(other, capture_output=True, text=True).stderr)
            with pytest.raises(FileExistsError, match="another run"):
                nsd.denoise_file(MOVIE, output, overwrite=True)

    nsd.denoise_file("x.tif", output, progress=intrude, **QUICK)
    assert "being written by another run" in refusals[0]
    np.testing.assert_array_equal(read(tmp_path / output)[1], expected(MOVIE, "TYX"))
    assert not list(tmp_path.glob(".*"))


def test_another_file_of_the_same_size_and_time_is_not_finished_but_a_copy_is():
    for folder, image in ("a", STACK[0, 0]), ("b", STACK[0, 1]):
        Path(folder).mkdir()
        tifffile.imwrite(f"{folder}/x.tif", image)
        os.utime(f"{folder}/x.tif", (10**9, 10**9))
    run("a", "-o", "out")
    assert "is not this job's result" in run("b", "-o", "out").stderr
    shutil.copytree("a", "moved", copy_function=shutil.copy)
    assert "Kept" in run("moved", "-o", "out").stdout
    run("b", "-o", "out", "--overwrite")
    np.testing.assert_array_equal(tifffile.imread("out/x.tif"), expected(STACK[0, 1], "YX"))


def test_a_result_that_was_changed_in_place_is_not_finished():
    run("x.tif", "-o", "out.npy")
    before = Path("out.npy").stat()
    np.load("out.npy", "r+")[5, 5, 5] = 0
    os.utime("out.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run("x.tif", "-o", "out.npy").exit_code == 1


@pytest.mark.parametrize("given_as", ["model", "keyword", "training"])
def test_a_rerun_that_differs_only_in_the_kind_of_noise_or_the_examples_is_another_job(given_as):
    def job(other):
        noise = (nsd.RicianNoise if other else nsd.GaussianNoise)(sigma=10)
        if given_as == "training":
            examples = zarr.open_array("clean.zarr", mode="w", shape=(40, 40), dtype="f4")
            examples[:] = flat((40, 40), seed=other)
            nsd.denoise_file("x.tif", "out.tif", "ksvd", n_iter=1, training=examples)
        elif given_as == "model":
            model = nsd.fit(MOVIE[0], "low_rank", noise=noise)
            nsd.denoise_file("x.tif", "out.tif", model, check_noise=False)
        else:
            nsd.denoise_file("x.tif", "out.tif", noise=noise, **QUICK)

    job(0)
    job(0)
    with pytest.raises(FileExistsError):
        job(1)


def test_an_input_that_changes_during_the_run_gives_no_result():
    def append(done):
        if done > 0.7:
            tifffile.memmap("x.tif")[0] += 1
            os.utime("x.tif", (1, 1))

    with pytest.raises(ValueError, match="changed while"):
        nsd.denoise_file("x.tif", "out.tif", progress=append, **QUICK)
    assert not Path("out.tif").exists()


def mapped_by_hand():
    with Path("raw.npy").open("rb") as file:
        buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(buffer, MOVIE.dtype, offset=128).reshape(MOVIE.shape)


WRAPPED = {
    "dask over zarr": ("raw.zarr", lambda: da.from_zarr("raw.zarr")),
    "computed from it": ("raw.zarr", lambda: (da.from_zarr("raw.zarr") + 1)[2:].rechunk(9)),
    "xarray": ("raw.zarr", lambda: xarray.DataArray(da.from_zarr("raw.zarr"))),
    "pyramid": ("raw.zarr", lambda: [MOVIE, zarr.open("raw.zarr", mode="r")]),
    "view": ("raw.npy", lambda: np.asarray(np.load("raw.npy", "r"))[::2].T),
    "masked": ("raw.npy", lambda: np.ma.masked_array(np.load("raw.npy", "r"))),
    "mmap": ("raw.npy", mapped_by_hand),
    "delayed": (
        "x.tif",
        lambda: da.from_delayed(dask.delayed(tifffile.imread)("x.tif"), MOVIE.shape, "u2"),
    ),
    "TIFF as zarr": ("x.tif", lambda: zarr.open(tifffile.imread("x.tif", aszarr=True), mode="r")),
    "HDF5": ("raw.tif", lambda: da.from_array(h5py.File("raw.tif")["movie"])),
}


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestWarning")
@pytest.mark.parametrize("kind", WRAPPED)
def test_the_file_behind_any_wrapping_is_never_overwritten(kind):
    zarr.save("raw.zarr", MOVIE)
    np.save("raw.npy", MOVIE)
    with h5py.File("raw.tif", "w") as file:
        file["movie"] = MOVIE
    path, wrap = WRAPPED[kind]
    with pytest.raises(ValueError, match="overwrite an input"):
        nsd.denoise_file(wrap(), path, overwrite=True, **QUICK)
    nsd.denoise_file(wrap(), "other.npy", axes="TYX", **QUICK)
    gc.collect()  # The files that were left open must not warn in a later test.


def test_a_raw_file_with_a_stale_record_is_denoised_and_a_result_is_not():
    Path("in").mkdir()
    for name in ("result", "raw"):
        run("x.tif", "-o", f"in/{name}.tif")
    tifffile.imwrite("in/raw.tif", MOVIE[0])
    tifffile.imwrite("in/more.tif", MOVIE[1])
    run("in", "-o", "out")
    assert sorted(path.name for path in Path("out").glob("*.tif")) == ["more.tif", "raw.tif"]


def test_what_cannot_be_listed_named_or_reached_is_named_and_the_rest_is_done(monkeypatch):
    Path("in/locked").mkdir(parents=True)
    long = ["a" * 240 + ".tif", "b" * 251 + ".lsm"]
    for name in (*long, "z.tif"):
        tifffile.imwrite(f"in/{name}", MOVIE[0])
    Path("in/link.tif").symlink_to("gone.tif")
    listing = Path.iterdir

    def barred(path):  # Permissions do not stop root.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listing(path)

    monkeypatch.setattr(Path, "iterdir", barred)
    outcome = run("in", "-o", "out")
    assert all(name in outcome.stderr for name in (*long, "locked: ", "link.tif", "4 of 5 failed"))
    assert [path.name for path in Path("out").glob("*.tif")] == ["z.tif"]


@pytest.mark.parametrize("output", ["out.tif", "out.zarr", "out.nii"])
def test_counts_are_not_rounded_away(output, rng):
    counts = np.stack([rng.poisson(level, (96, 96)) for level in (0.3, 200)]).astype(np.uint8)
    source = counts
    if output == "out.nii":
        source, image = "x.nii", nibabel.Nifti1Image(counts[0], np.eye(4))
        image.header.set_slope_inter(0.5, 0)
        image.to_filename(source)
    with pytest.raises(ValueError, match=r"rounding them to .* total by -\d+%"):
        nsd.denoise_file(source, output, keep_type=True, **QUICK)
    assert not list(Path().glob("*out*"))
    nsd.denoise_file(flat((40, 40), 0).astype(np.int16), output, keep_type=True, **QUICK)


def test_rounding_is_judged_on_the_whole_of_a_resumed_store(rng):
    counts = rng.poisson(0.3, (20, 40, 40))
    counts[-1] = 0
    tifffile.imwrite("counts.tif", counts.astype(np.uint8), metadata={"axes": "TYX"})

    def stop(done):
        if done.stage == "Denoising" and len(list(Path().glob(".out*/out.zarr/0/*/0/0"))) == 19:
            raise KeyboardInterrupt

    keywords = QUICK | {"keep_type": True, "threads": 1}
    with pytest.raises(KeyboardInterrupt):
        nsd.denoise_file("counts.tif", "out.zarr", progress=stop, **keywords)
    with pytest.raises(ValueError, match="rounding"):
        nsd.denoise_file("counts.tif", "out.zarr", **keywords)


@pytest.mark.parametrize(
    "command", ["noise x.tif", "fit x.tif -o m.npz", "record y.tif", "run --help"]
)
def test_commands_print_to_a_console_that_has_no_sigma(command):
    run("x.tif", "-o", "y.tif")
    words = [*COMMAND, *command.split(), *["--method", "low_rank"] * ("fit" in command)]
    shown = subprocess.run(
        words, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (shown.returncode, shown.stderr) == (0, b"")
    assert b"noise" in shown.stdout


@pytest.mark.parametrize("output", ["a/x.tif", "a/sub"])
def test_a_raw_file_in_a_searched_folder_is_not_replaced(output):
    Path("a/sub").mkdir(parents=True)
    for name in ("a/x.tif", "a/sub/x.tif" if "sub" in output else "a/y.tif"):
        tifffile.imwrite(name, MOVIE[0])
    assert "overwrite an input" in run("a", "-o", output, "--overwrite").stderr


def test_sidecars_belong_to_their_result():
    for name in ("p", "r"):
        nibabel.Nifti1Image(MOVIE[:9], np.eye(4)).to_filename(f"{name}.nii")
    Path("p.bval").write_text("0")
    run("p.nii", "-o", "o.nii")
    Path("o.bval").unlink()
    assert "Wrote" in run("p.nii", "-o", "o.nii", "--overwrite").stdout
    run("p.nii", "-o", "o.nii", "--overwrite", "--seed", 1)
    assert Path("o.bval").exists()
    run("r.nii", "-o", "o.nii", "--overwrite")
    assert not Path("o.bval").exists()
