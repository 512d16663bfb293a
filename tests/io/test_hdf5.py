"""HDF5: movies, NWB and Imaris."""

import copy
import tracemalloc

import h5py
import hdf5plugin
import numpy as np
import pytest

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io.naming import check_apart
from napari_sparse_denoise.io.sources import only_source
from tests.helpers import flat
from tests.io.helpers import QUICK, STACK, expected, read, run

MOVIE = STACK[:, 0]


def test_a_labelled_movie_keeps_its_axes_and_sizes(tmp_path):
    image = np.moveaxis(STACK, 1, -1)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        array = file.create_dataset("imaging", data=image, compression="gzip")
        for axis, label in zip(array.dims, "tyxc", strict=True):
            axis.label = label
        array.attrs.update(element_size_um=[1, 0.3, 0.2], channel_names=[b"red", b"green"])
        file["shifts"] = np.zeros((500, 2))
    assert run(tmp_path / "x.h5", "-o", f"{tmp_path}/out/").exit_code == 0
    dataset, values = read(tmp_path / "out/x.h5.tif")
    assert (dataset.letters, dataset.channel_names) == ("TCYX", ("red", "green"))
    assert (dataset.axis("Y").step, dataset.axis("X").step) == (0.3, 0.2)
    np.testing.assert_array_equal(values, expected(STACK, "TCYX"))


def test_several_arrays_are_listed_and_chosen_by_name(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["raw/movie"], file["mean"] = MOVIE, MOVIE.mean(axis=0)
    for flags in [], ["--dataset", "other"]:
        outcome = run(tmp_path / "x.h5", "-o", tmp_path / "y.tif", *flags)
        assert outcome.stderr.strip().endswith("give --dataset one of: mean, raw/movie")
    np.testing.assert_array_equal(nsd.read_image(tmp_path / "x.h5", dataset="/raw/movie"), MOVIE)
    nsd.denoise_file(tmp_path / "x.h5", tmp_path / "y.npy", dataset="mean", **QUICK)
    with pytest.raises(FileExistsError):
        nsd.denoise_file(tmp_path / "x.h5", tmp_path / "y.npy", dataset="raw/movie", **QUICK)
    run(tmp_path / "x.h5", "-o", tmp_path / "z.tif", "--dataset", "*")
    assert sorted(path.name for path in tmp_path.glob("z*.tif")) == [
        "z-mean.tif",
        "z-raw-movie.tif",
    ]


def test_nwb_gives_its_rate_spacing_and_units(tmp_path):
    with h5py.File(tmp_path / "x.nwb", "w") as file:
        series = file.create_group("acquisition/movie")
        series.attrs["neurodata_type"] = "TwoPhotonSeries"
        series["data"], series["starting_time"] = MOVIE, 0.0
        series["data"].attrs.update(conversion=0.5, offset=-10.0)
        series["starting_time"].attrs["rate"] = 20.0
        series["imaging_plane/grid_spacing"] = [2e-6, 1e-6]
    dataset, values = read(tmp_path / "x.nwb")
    assert (dataset.letters, dataset.axis("T").step) == ("TXY", 0.05)
    assert dataset.axis("X").step_in("µm") == 2
    np.testing.assert_array_equal(values, MOVIE / 2 - 10)


@pytest.mark.parametrize(("times", "depth"), [(1, 5), (3, 5), (3, 1)])
def test_imaris_is_cropped_to_its_size_and_keeps_its_voxels(tmp_path, times, depth):
    def describe(group, **fields):
        for name, value in fields.items():
            file.require_group(group).attrs[name] = np.frombuffer(str(value).encode(), "S1")

    image = flat((times, 2, depth, 24, 30)).astype(np.uint16)
    with h5py.File(tmp_path / "x.ims", "w") as file:
        for t, c in np.ndindex(times, 2):
            name = f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}"
            padded = np.pad(image[t, c], [(0, 3), (0, 8), (0, 2)])
            file.create_dataset(f"{name}/Data", data=padded, **hdf5plugin.LZ4())
            describe(name, ImageSizeX=30, ImageSizeY=24, ImageSizeZ=depth)
            describe(f"DataSetInfo/Channel {c}", Name="aα"[c], Color=f"{c} 1.000 0")
            describe(
                "DataSetInfo/TimeInfo", **{f"TimePoint{t + 1}": f"2020-01-01 10:00:0{2 * t}.000"}
            )
        file["Thumbnail/Data"] = np.zeros((64, 256), np.uint8)
        ends = {"ExtMin0": 10, "ExtMax0": 16, "ExtMin1": 0, "ExtMax1": 6, "ExtMin2": 0}
        describe("DataSetInfo/Image", Unit="µm", ExtMax2=2 * depth, **ends)
    dataset, values = read(tmp_path / "x.ims")
    np.testing.assert_array_equal(values, image.squeeze())
    np.testing.assert_array_equal(
        copy.deepcopy(dataset.data)[(slice(1, 9),) * values.ndim],
        values[(slice(1, 9),) * values.ndim],
    )
    steps = {"T": 2, "C": 1, "Z": 2, "Y": 0.25, "X": 0.2}
    assert [axis.step for axis in dataset.axes] == [steps[letter] for letter in dataset.letters]
    assert dataset.axis("X").unit == "micrometer"
    assert (dataset.channel_names, dataset.channel_colours[1]) == (("a", "α"), (255, 255, 0))


def test_values_that_are_not_there_are_not_read_as_zeros(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("empty", (10**5, 10**4, 10**4), "u2", chunks=True)
        layout = h5py.VirtualLayout(MOVIE.shape, MOVIE.dtype)
        layout[:] = h5py.VirtualSource("part.h5", "movie", MOVIE.shape)
        file.create_virtual_dataset("virtual", layout)
    with pytest.raises(ValueError, match="holds less"):
        read(tmp_path / "x.h5", "empty")
    with pytest.raises(ValueError, match=r"part\.h5, which is missing"):
        read(tmp_path / "x.h5", "virtual")
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["movie"] = MOVIE
    np.testing.assert_array_equal(read(tmp_path / "x.h5", "virtual")[1], MOVIE)


def test_a_movie_is_streamed(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("movie", data=np.ones((200, 256, 256), np.uint16), chunks=(1, 256, 256))
    tracemalloc.start()
    try:
        assert only_source(tmp_path / "x.h5").read().data[7:8, :, :].sum() == 256**2
        assert tracemalloc.get_traced_memory()[1] < 200 * 256**2 / 2
    finally:
        tracemalloc.stop()


def test_a_linked_array_is_found_and_bigdataviewers_values_are_unsigned(tmp_path):
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["values"] = (MOVIE + 40_000).view(np.int16)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["t00000/s00/0/cells"] = h5py.ExternalLink("part.h5", "values")
        file["s00/resolutions"] = np.ones((1, 3))
    np.testing.assert_array_equal(read(tmp_path / "x.h5")[1], MOVIE + 40_000)
    with pytest.raises(ValueError, match="overwrite an input"):
        check_apart(only_source(tmp_path / "x.h5").protected, [tmp_path / "part.h5"])
