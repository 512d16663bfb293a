"""Models, stores, folders, and opening and saving with calibration."""

import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
import zarr
from npe2 import plugin_manager

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io.sources import only_source
from napari_sparse_denoise.widgets import files
from napari_sparse_denoise.widgets.layers.source import FILE_KEY, described
from napari_sparse_denoise.widgets.panels import denoise
from tests.helpers import flat

PLUGIN = "napari-sparse-denoise"
# Windows allows no angle brackets in a name.
MARKUP = "&lt;" if sys.platform == "win32" else "<b>"


def test_a_model_is_saved_loaded_and_put_aside(viewer, dock, choose, tmp_path):
    control, treated = flat((64, 64)), flat((64, 64), seed=1)
    viewer.add_image(control)
    saving, ui = dock("ksvd"), dock("auto")
    choose(tmp_path / f"{MARKUP}m")
    saving.run("Save model…")
    assert f"{MARKUP}m.npz" in saving.status

    viewer.add_image(treated, name="treated")
    choose(tmp_path / f"{MARKUP}m.npz")
    ui.run("Load model…")
    assert not ui.panel.strength.native.isEnabled()
    ui.run("Preview")
    ui.run()
    np.testing.assert_array_equal(
        viewer.layers["treated K-SVD"].data, nsd.fit(control, "ksvd").apply(treated)
    )
    viewer.add_image(5 * treated)
    ui.run()
    assert "times the model's" in ui.status
    ui.run("Stop using it")
    assert ui.panel.strength.native.isEnabled()
    (tmp_path / f"{MARKUP}m.npz").write_text("other")
    ui.run("Load model…")
    assert "not a Sparse denoise model" in ui.status


def test_a_result_too_large_for_memory_opens_from_a_store(
    viewer, dock, choose, tmp_path, monkeypatch
):
    monkeypatch.setattr(denoise, "fits_in_memory", lambda *_: False)
    image = flat((3, 2, 40, 600))
    source = viewer.add_image(image, axis_labels="zcyx", scale=(2, 1, 0.5, 0.5))
    ui = dock("auto")
    choose("")
    ui.run()
    assert "no store was chosen" in ui.status
    choose(tmp_path / "big")
    ui.run()
    (result,) = ui.made("result")
    assert result.multiscale
    np.testing.assert_array_equal(result.scale, source.scale)
    expected = nsd.denoise(image, axes="ZCYX", spacing=source.scale)
    np.testing.assert_array_equal(result.data[0], expected)
    assert zarr.open(tmp_path / "big.ome.zarr", mode="r")["0"].shape == (2, 3, 40, 600)
    (again,) = viewer.open(tmp_path / "big.ome.zarr", plugin=PLUGIN)
    assert (again.multiscale, list(again.scale)) == (True, [1, 2, 0.5, 0.5])


def test_plain_files_have_one_reader_still(viewer, tmp_path):
    for name in ("x.tif", "x.png", "x.npy"):
        readers = plugin_manager.iter_compatible_readers([str(tmp_path / name)])
        assert [reader.plugin_name for reader in readers] == ["napari"]
    tifffile.imwrite(tmp_path / "x.tif", flat((9, 9)))
    assert files.get_reader(str(tmp_path)) is None


@pytest.mark.parametrize("lazily", [False, True])
def test_a_nifti_keeps_its_affine_through_the_viewer(viewer, ui, tmp_path, monkeypatch, lazily):
    monkeypatch.setattr(files, "_MOST_LOADED", 0 if lazily else 10**9)
    affine = np.array([[0, -2, 0, 5], [1, 0, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1.0]])
    image = nibabel.Nifti1Image(np.float32(flat((30, 20, 6))), affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(tmp_path / "in.nii")
    (layer,) = viewer.open(tmp_path / "in.nii", plugin=PLUGIN)
    assert (list(layer.scale), str(layer.units[0])) == ([3, 2, 1], "millimeter")
    assert ui.panel.axes.letters == "ZYX"
    ui.run()
    (result,) = ui.made("result")
    result.save(str(tmp_path / "out.nii.gz"))
    saved = nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(saved.affine, affine)
    np.testing.assert_array_equal(saved.get_fdata(), result.data.T)
    assert nsd.read_record(tmp_path / "out.nii.gz").spacing == [3, 2, 1]
    layer.save(str(tmp_path / "out.nii.gz"))
    assert not list(tmp_path.glob("*.json"))


def test_a_saved_result_has_the_calibration_that_napari_dropped_or_the_user_set(
    viewer, ui, tmp_path
):
    metadata = {"axes": "ZYX", "spacing": 0.4, "unit": "um"}
    stack = flat((3, 32, 32)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, resolution=(8, 8), metadata=metadata)
    viewer.open(tmp_path / "in.tif", plugin="napari")
    ui.run()
    (result,) = ui.made("result")
    for scale, spacing, resolution in ((1, 1, 1), 0.4, 8), ((3, 0.5, 0.5), 3, 2):
        result.scale = scale
        result.save(str(tmp_path / "out.tif"), plugin=PLUGIN)
        with tifffile.TiffFile(tmp_path / "out.tif") as file:
            assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("ZYX", spacing)
            assert file.pages.first.resolution == (resolution, resolution)


@pytest.fixture
def batch(viewer, tmp_path, qtbot):
    (tmp_path / "in").mkdir()
    for name in ("a", "b"):
        tifffile.imwrite(tmp_path / f"in/{name}.tif", flat((64, 64)))
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Batch")

    def run(cancel=False):
        widget.run_button.native.click()
        if cancel:
            widget.cancel_button.native.click()
        qtbot.waitUntil(lambda: widget.run_button.enabled, timeout=90_000)
        return widget.status.value

    assert run() == "Choose the input folder."
    widget.inputs.value, widget.output.value = tmp_path / "in", tmp_path / "out"
    return widget, run


def test_a_batch_lists_failures_and_skips_what_is_finished(batch, tmp_path):
    widget, run = batch
    (tmp_path / f"in/{MARKUP}bad.tif").write_text("no image")
    assert run(cancel=True).startswith("Cancelled. 0 denoised")
    assert run() == "2 denoised, 0 finished before, 1 failed."
    assert f"{MARKUP}bad.tif: cannot be read as TIFF" in widget.log.toPlainText()
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "out/a.tif"), nsd.denoise(flat((64, 64)))
    )
    assert run() == "0 denoised, 2 finished before, 1 failed."
    assert widget.native.minimumSizeHint().width() <= 340


def test_a_batch_runs_a_saved_model(batch, tmp_path):
    widget, run = batch
    model = nsd.fit(flat((64, 64), seed=1), "ksvd")
    model.save(tmp_path / "m.npz")
    widget.method.value, widget.model.value, widget.format.value = "", tmp_path / "m.npz", "npy"
    assert run().startswith("2 denoised")
    np.testing.assert_array_equal(np.load(tmp_path / "out/b.tif.npy"), model.apply(flat((64, 64))))


def test_a_split_channel_keeps_its_files_axes_and_its_place_in_the_composite(viewer, ui, tmp_path):
    stack, path = flat((2, 2, 32, 32)).astype(np.uint16), tmp_path / "x.tif"
    metadata = {"axes": "ZCYX", "spacing": 0.5, "unit": "um"}
    tifffile.imwrite(path, stack, imagej=True, resolution=(5, 5), metadata=metadata)
    first, second = viewer.open(path, plugin="napari", channel_axis=1)
    viewer.layers.selection.active = first
    assert ui.panel.axes.letters == "ZYX"
    ui.run()
    (result,) = ui.made("result")
    assert list(viewer.layers)[:3] == [first, result, second]

    data, attributes, _ = result.as_layer_data_tuple()
    (written,) = files.write_image(str(tmp_path / "typed"), data, attributes)
    assert files.get_reader(written)(written)[0][1]["scale"] == pytest.approx([0.5, 0.2, 0.2])
    with pytest.raises(FileExistsError):
        files.write_image(str(tmp_path / "typed"), data, attributes)


def test_an_edited_nifti_keeps_its_orientation_and_gets_the_edit(viewer, tmp_path):
    affine = np.array([[-1, 0, 0, 50], [0, 2, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1.0]])
    image = nibabel.Nifti1Image(np.float32(flat((30, 20, 6))), None)
    image.set_qform(affine, 1)
    image.set_sform(affine, 4)
    image.to_filename(tmp_path / "in.nii")
    (layer,) = viewer.open(tmp_path / "in.nii", plugin=PLUGIN)
    for scale, translate, wanted in [
        ((6, 2, 1), (0, 0, 0), [[-1, 0, 0, 50], [0, 2, 0, 6], [0, 0, 6, 7]]),
        ((3, 2, 1), (1, 0, 4), [[-1, 0, 0, 46], [0, 2, 0, 6], [0, 0, 3, 8]]),
        ((1, 1, 1), (0, 0, 0), [[-1, 0, 0, 50], [0, 1, 0, 6], [0, 0, 1, 7]]),
        ((3, -2, 1), (0, 0, 0), [[-1, 0, 0, 50], [0, -2, 0, 6], [0, 0, 3, 7]]),
    ]:
        layer.scale, layer.translate = scale, translate
        layer.save(str(tmp_path / "out.nii"), plugin=PLUGIN)
        saved = nibabel.load(tmp_path / "out.nii")
        for (matrix, code), old in (saved.get_qform(True), 1), (saved.get_sform(True), 4):
            np.testing.assert_allclose(matrix[:3], wanted, atol=1e-6)
            assert code == old


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "ome.zarr", "nii", "mrc"])
def test_the_step_of_an_unnamed_axis_is_saved(viewer, ui, tmp_path, suffix):
    source = viewer.add_image(np.float32(flat((3, 24, 24))), scale=(2, 0.5, 0.5))
    ui.run()
    for layer in source, *ui.made("result"):
        layer.save(str(tmp_path / f"out.{suffix}"), plugin=PLUGIN)
        assert only_source(tmp_path / f"out.{suffix}").read().spacing == [2, 0.5, 0.5]


def test_a_result_is_saved_as_dicom_but_a_raw_layer_is_not(viewer, ui, tmp_path):
    path = Path(pydicom.__file__).parent / "data/test_files/CT_small.dcm"
    (source,) = viewer.open(path, plugin=PLUGIN)
    ui.run()
    (result,) = ui.made("result")
    result.save(str(tmp_path / "out.dcm"), plugin=PLUGIN)
    np.testing.assert_allclose(nsd.read_image(tmp_path / "out.dcm"), result.data, atol=0.5001)
    with pytest.raises(ValueError, match="only a denoised image"):
        files.write_image(str(tmp_path / "raw.dcm"), *source.as_layer_data_tuple()[:2])


def test_each_array_of_an_hdf5_file_opens_as_a_layer(viewer, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["movie"], file["mean"] = flat((3, 9, 9)), flat((9, 9))
    layers = viewer.open(tmp_path / "x.h5", plugin=PLUGIN)
    assert [(x.name, x.ndim) for x in layers] == [("x mean", 2), ("x movie", 3)]


def test_a_signed_imagej_file_is_saved_with_the_values_that_imagej_shows(viewer, tmp_path):
    stored, metadata = flat((24, 24), 32268).astype(np.uint16), {"cf": 0, "c0": -32768, "c1": 1}
    tifffile.imwrite(tmp_path / "x.tif", stored, imagej=True, metadata=metadata)
    (layer,) = viewer.open(tmp_path / "x.tif", plugin="napari")
    layer.metadata[FILE_KEY] = described(layer)
    layer.save(str(tmp_path / "out.tif"), plugin=PLUGIN)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), stored - 32768.0)


def test_a_file_with_channels_last_shows_its_image_plane(viewer, tmp_path):
    movie = flat((5, 20, 24, 2))
    with h5py.File(tmp_path / "movie.h5", "w") as file:
        for dimension, label in zip(file.create_dataset("a", data=movie).dims, "tyxc", strict=True):
            dimension.label = label
    (layer,) = viewer.open(tmp_path / "movie.h5", plugin="napari-sparse-denoise")
    assert layer.axis_labels == ("t", "c", "y", "x")
    np.testing.assert_array_equal(layer.data, np.moveaxis(movie, -1, 1))
    layer.save(str(tmp_path / "again.tif"), plugin="napari-sparse-denoise")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "again.tif"), layer.data)
