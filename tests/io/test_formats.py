"""OME-Zarr, pictures, and what holds for every format."""

import sys

import h5py
import imagecodecs
import mrcfile
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io.dataset import Axis, Dataset
from napari_sparse_denoise.io.results import write_dataset
from tests.helpers import flat
from tests.io.helpers import QUICK, STACK, expected, read, run


def test_a_lone_channel_keeps_its_name_and_a_lone_plane_fits_a_png(tmp_path):
    tifffile.imwrite(tmp_path / "x.ome.tif", STACK[0, 0], metadata={"Channel": {"Name": "DAPI"}})
    nsd.denoise_file(tmp_path / "x.ome.tif", tmp_path / "x.zarr", **QUICK)
    assert read(tmp_path / "x.zarr")[0].channel_names == ("DAPI",)
    nsd.denoise_file(STACK[:1, :1], tmp_path / "x.png", keep_type=True, **QUICK)
    assert read(tmp_path / "x.png")[1].shape == (24, 30)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_goes_both_ways_with_another_library(tmp_path, version):
    import ngff_zarr

    image = flat((2, 3, 40, 1100)).astype(np.uint16)
    scale, units = {"z": 2.0, "y": 0.5, "x": 0.5}, dict.fromkeys("zyx", "micrometer")
    moved = {"z": 0.0, "y": 7.0, "x": 0.0}
    source = ngff_zarr.to_ngff_image(image, list("czyx"), scale, moved, axes_units=units)
    ngff_zarr.to_ngff_zarr(
        tmp_path / "in.zarr", ngff_zarr.to_multiscales(source, []), version=version
    )
    output = tmp_path / "out.ome.zarr"
    nsd.denoise_file(tmp_path / "in.zarr", output, zarr_version=version, **QUICK)

    finest, half, _ = ngff_zarr.from_ngff_zarr(output, validate=True).images
    assert (list(finest.dims), finest.axes_units["x"]) == (list("czyx"), "micrometer")
    assert finest.scale.items() >= scale.items()
    assert (finest.translation["y"], half.translation["y"]) == (7, 7.25)
    assert (half.scale["z"], half.scale["x"]) == (2, 1)
    result = expected(image, "CZYX", (1, 2, 0.5, 0.5))
    np.testing.assert_array_equal(finest.data, result)
    np.testing.assert_allclose(half.data, result.reshape(2, 3, 20, 2, 550, 2).mean((3, 5)), 1e-6)


def test_palette_indices_are_not_taken_for_intensities(tmp_path, rng):
    indices, palette = rng.integers(0, 256, (9, 9), np.uint8), rng.permutation(256).astype("u1")
    for colours in (np.c_[palette, palette, palette], np.c_[palette, palette[::-1], palette]):
        picture = Image.fromarray(indices)
        picture.putpalette(colours.tobytes())
        picture.save(tmp_path / "x.png")
        dataset, values = read(tmp_path / "x.png")
        np.testing.assert_array_equal(
            values, colours[indices] if dataset.note else palette[indices]
        )
    picture.save(tmp_path / "x.tif")
    np.testing.assert_array_equal(read(tmp_path / "x.tif")[1], colours[indices])


@pytest.mark.parametrize("shape", [(30, 30), (30, 30, 3)])
def test_16_bit_png_is_rounded_and_clipped_and_never_wraps(tmp_path, shape):
    image = flat(shape, 65500, 40).clip(max=65535).astype(np.uint16)
    image[:, :15] = flat(shape, 10, 40).clip(0)[:, :15]
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(image))
    nsd.denoise_file(tmp_path / "in.png", tmp_path / "out.png", keep_type=True, **QUICK)
    result = imagecodecs.png_decode((tmp_path / "out.png").read_bytes())
    assert result.dtype == np.uint16
    wanted = expected(image, "YXS"[: len(shape)]).clip(0, 65535)
    np.testing.assert_allclose(result, wanted, atol=0.51)


@pytest.mark.parametrize(
    ("name", "axes", "message"),
    [
        ("x.png", "ZYX", "cannot hold the axes"),
        ("x.mrc", "CYX", "cannot hold the axes"),
        ("x.nii", "YXS", "cannot hold the axes"),
        ("x.jpg", "ZYX", "cannot write"),
    ],
)
def test_a_format_that_cannot_hold_the_result_is_refused_first(tmp_path, name, axes, message):
    with pytest.raises(ValueError, match=message):
        nsd.denoise_file(flat((9, 9, 3)), tmp_path / name, axes=axes, progress=lambda _: 1 / 0)
    assert not list(tmp_path.iterdir())


def test_a_missing_library_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(ImportError, match="pip install nibabel"):
        nsd.denoise_file(flat((9, 9)), tmp_path / "x.nii")


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["tif", "ome.tif", "ome.zarr", "nii.gz", "mrc"]),
    st.sampled_from(["YX", "ZYX", "TZYX", "TYX", "ZCYX", "TZCYX", "QYX", "YXS", "TYXS", "QZYX"]),
    st.sampled_from(["u2", ">i2", "f4"]),
    st.randoms(use_true_random=False),
)
def test_any_layout_is_written_and_read_back_or_refused(tmp_path, suffix, letters, dtype, random):
    letters = random.sample(letters, len(letters))
    sizes = {"T": 2, "Z": 3, "C": 4, "Q": 5, "S": 3, "Y": 6, "X": 7}
    shape = [sizes[letter] for letter in letters]
    data = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    steps = {"Z": 2, "Y": 0.25, "X": 0.5}
    written = Dataset(data, tuple(Axis.of(c, steps.get(c), "µm") for c in letters))
    try:
        write_dataset(tmp_path / f"x.{suffix}", written)
    except ValueError:
        assert "tif" not in suffix
        assert set(letters) & set("CQS")
        return
    dataset, values = read(tmp_path / f"x.{suffix}")
    if suffix == "mrc" and "Q" in letters:
        letters[letters.index("Q")] = "T"
    kept = [letter for letter in dataset.letters if dataset.size(letter) > 1]
    np.testing.assert_array_equal(
        values.squeeze(), data.transpose([letters.index(c) for c in kept])
    )
    for letter in set(steps) & set(letters):
        assert dataset.axis(letter).step_in("µm") == pytest.approx(steps[letter])
        assert dataset.axis(letter).unit


def zarr_image(group, attributes, shape=(2, 24, 30)):
    group.create_array("0", data=flat(shape).astype(np.uint16))
    group.attrs.update(attributes)


def test_a_plates_results_are_named_for_their_wells_and_keep_their_colours(tmp_path):
    plate = zarr.open_group(tmp_path / "plate.zarr", mode="w", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": well} for well in ("B/3", "B/10", "C/2")]}
    axes = [{"name": "c", "type": "channel"}, {"name": "y"}, {"name": "x"}]
    channels = [{"label": "DAPI", "color": "0000FF"}, {"label": "GFP", "color": "00FF00"}]
    for well in plate.attrs["plate"]["wells"]:
        scales = [{"version": "0.4", "axes": axes, "datasets": [{"path": "0"}]}]
        image = plate.require_group(f"{well['path']}/0")
        zarr_image(image, {"multiscales": scales, "omero": {"channels": channels}})
    assert run(tmp_path / "plate.zarr", "-o", tmp_path / "out").exit_code == 0
    for well in ("B-3", "B-10", "C-2"):
        result = zarr.open(tmp_path / f"out/plate-{well}.zarr", mode="r")
        assert [c["color"] for c in result.attrs["omero"]["channels"]] == ["0000FF", "00FF00"]
    assert (
        "overwrite an input"
        in run(tmp_path / "plate.zarr", "-o", tmp_path / "plate.zarr/x.tif").stderr
    )


@pytest.mark.parametrize(
    ("version", "last", "refusal"),
    [
        ("0.6", {"type": "translation", "translation": [0, 7, 0]}, None),
        ("0.6", {"type": "rotation", "rotation": np.eye(3).tolist()}, r"rotation.*0\.6"),
        ("0.7", {"type": "identity"}, r"version 0\.7"),
    ],
)
def test_a_newer_ome_zarr_keeps_its_scale_or_is_refused_by_name(tmp_path, version, last, refusal):
    moves = [{"type": "scale", "scale": [2, 0.5, 0.5]}, last]
    move = {"type": "sequence", "transformations": moves, "output": {"name": "own"}}
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scales = {"coordinateSystems": [{"name": "own", "axes": axes}]}
    scales["datasets"] = [{"path": "0", "coordinateTransformations": [move]}]
    group = zarr.open_group(tmp_path / "x.zarr", mode="w")
    zarr_image(group, {"ome": {"version": version, "multiscales": [scales]}})
    if refusal:
        with pytest.raises(ValueError, match=refusal):
            read(tmp_path / "x.zarr")
    else:
        dataset = read(tmp_path / "x.zarr")[0]
        assert (dataset.spacing, dataset.axis("Y").origin) == ([2, 0.5, 0.5], 7)


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "ome.zarr", "mrc"])
def test_an_origin_is_kept(tmp_path, suffix):
    axes = tuple(map(Axis.of, "ZYX", (2, 0.5, 0.5), ["µm"] * 3, (-4, 0, 7.5)))
    write_dataset(tmp_path / f"x.{suffix}", Dataset(STACK[:, 0], axes))
    origins = [axis.in_unit("µm").origin for axis in read(tmp_path / f"x.{suffix}")[0].axes]
    assert origins == pytest.approx([-4, 0, 7.5])


@pytest.mark.parametrize("kind", ["imagej", "ome", "mrc", "hdf5"])
def test_a_stated_step_is_kept_for_the_axis_that_the_user_names(tmp_path, kind):
    path, stack = tmp_path / {"mrc": "x.rec", "hdf5": "x.h5"}.get(kind, "x.tif"), STACK[:, 0]
    if kind == "mrc":
        with mrcfile.new(path, stack) as file:
            file.set_image_stack()
            file.voxel_size = 2000, 2000, 10_000
    elif kind == "hdf5":
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=stack).attrs["element_size_um"] = 1, 0.2, 0.2
    else:
        sizes = {f"PhysicalSize{a}": size for a, size in zip("ZYX", (1, 0.2, 0.2), strict=True)}
        metadata = sizes if kind == "ome" else {"spacing": 1, "unit": "um"}
        tifffile.imwrite(path, stack, resolution=(5, 5), metadata=metadata, **{kind: True})
    nsd.denoise_file(path, tmp_path / "out.nii", axes="ZYX", **QUICK)
    assert nibabel.load(tmp_path / "out.nii").header.get_zooms() == pytest.approx((0.2, 0.2, 1))
    assert nsd.read_record(tmp_path / "out.nii").spacing[0] in (1, 10_000)


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_dots_per_inch_are_kept(tmp_path, suffix):
    Image.fromarray(STACK[0, 0].astype(np.uint8)).save(tmp_path / f"x.{suffix}", dpi=(2540, 2540))
    nsd.denoise_file(tmp_path / f"x.{suffix}", tmp_path / f"y.{suffix}", keep_type=True, **QUICK)
    with Image.open(tmp_path / f"y.{suffix}") as picture:
        assert picture.info["dpi"] == pytest.approx((2540, 2540))
