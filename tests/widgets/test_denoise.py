"""The Denoise panel: its list of methods, the live preview, and what it does with a result."""

import numpy as np
import pytest
import tifffile
from npe2 import PluginManager
from qtpy.QtCore import QPoint, Qt

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS, describe
from napari_sparse_denoise.io.sources import only_source
from napari_sparse_denoise.pipeline import plan
from tests import specimens
from tests.experiment.wells import write_experiment
from tests.helpers import flat, noisy, rms


@pytest.fixture
def main(dock):
    return dock("Denoise")


def rows_in_sight(editor):
    return [axis for axis, box in enumerate(editor.boxes) if box.native.isVisible()]


def test_denoise_comes_first_and_offers_every_method_with_a_reason(main, viewer, photo):
    widgets = PluginManager.instance()["napari-sparse-denoise"].contributions.widgets
    assert [w.display_name for w in widgets[:4]] == ["Denoise", "Check", "Compare", "Batch"]
    box = main.panel.method_list
    assert (list(box.choices), box.value) == (list(METHODS), "auto")
    for number, kind in enumerate(METHODS.values()):
        assert box.native.itemText(number).endswith(f" {describe(kind).hint}")

    viewer.add_image(image := noisy(photo, 20), name="cells")
    box.value = "ksvd"
    main.set(n_atoms="64")
    box.value = "ddtf"
    main.run()
    box.value = "ksvd"
    main.run()
    first, second = main.made("result")
    np.testing.assert_array_equal(first.data, nsd.denoise(image, "ddtf"))
    np.testing.assert_array_equal(second.data, nsd.denoise(image, "ksvd", n_atoms=64))


def test_the_first_screen_shows_what_matters_and_only_while_the_layer_is_there(main, viewer):
    panel = main.panel
    labels, units = tuple("tzyx"), ("s", "um", "um", "um")
    viewer.add_image(flat((3, 4, 20, 20)), axis_labels=labels, scale=(1, 2, 0.5, 0.5), units=units)
    assert rows_in_sight(panel.axes) == [0, 1]
    assert panel.voxels.value == "Voxel size: 2 × 0.5 × 0.5 µm (Z, Y, X)"
    assert panel.advanced.time.visible
    panel.axes.boxes[1].value = "Y"
    assert rows_in_sight(panel.axes) == [0, 1, 2, 3]
    viewer.layers.pop()
    assert not any(part.visible for part in (panel.axes, panel.voxels, panel.advanced.time))
    assert main.status.startswith("Open an image")


def test_reruns_are_named_by_what_differs(main, viewer):
    viewer.add_image(flat((4, 40, 40)), name="cells")
    main.panel.method_list.value = "network"
    main.run()
    main.panel.strength.value = 1.5
    main.run()
    main.run()
    main.panel.axes.boxes[0].value = "Z"
    main.run()
    names = [x.name.removeprefix("cells Pretrained network") for x in main.made("result")]
    assert names == ["", ", strength 1.5", ", strength 1.5, run 2", ", axes ZYX"]


@pytest.mark.parametrize("name", ["auto", "ksvd"])
def test_a_preview_follows_the_view_and_the_strength(main, viewer, qtbot, monkeypatch, photo, name):
    fits, fit = [], plan.fit
    monkeypatch.setattr(plan, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    viewer.add_image(image := noisy(photo, 20))
    main.panel.method_list.value, viewer.scene.camera.zoom = name, 12
    main.run("Preview")
    (preview,) = main.made("preview")

    def state():
        return preview.metadata["sparse_denoise"]

    region = state()["region"]
    viewer.scene.camera.center = (0, 40, 40)
    qtbot.waitUntil(lambda: state()["region"] != region, timeout=20_000)
    main.panel.strength.value = 2
    qtbot.waitUntil(lambda: state()["strength"] == 2, timeout=20_000)
    assert len(fits) == 1
    # A dictionary depends on the strength, and is learned again once all is still.
    qtbot.wait(1000)
    main.wait()
    assert len(fits) == 1 + (name == "ksvd")
    window = tuple(slice(*ends) for ends in state()["region"])
    assert rms(preview.data, nsd.denoise(image, name, strength=2)[window]) < 0.5

    viewer.layers[0].data = image + 500
    qtbot.waitUntil(lambda: preview.data.min() > 400, timeout=20_000)

    main.run("Preview")
    viewer.scene.camera.center = (0, 100, 100)
    qtbot.wait(200)
    assert not preview.visible


def test_a_large_preview_is_drafted_at_once_and_completed_at_a_pause(main, viewer, qtbot, rng):
    viewer.add_image(image := noisy(100 * specimens.nuclei(300, rng), 20))
    main.run("Preview")
    (preview,), shown = main.made("preview"), []
    preview.events.data.connect(lambda: shown.append(preview.data))
    main.panel.strength.value = 1.5
    qtbot.waitUntil(lambda: main.status.startswith("Drafted"), timeout=20_000)
    qtbot.waitUntil(lambda: main.status.startswith("Previewed"), timeout=20_000)
    qtbot.wait(1000)
    window = tuple(slice(*ends) for ends in preview.metadata["sparse_denoise"]["region"])
    draft, full = (rms(data, nsd.denoise(image, strength=1.5)[window]) for data in shown)
    assert full < 0.01 < draft < 2


def test_the_wipe_shows_raw_and_result_and_can_be_dragged(main, viewer, qtbot):
    raw = viewer.add_image(flat((3, 60, 80)), blending="additive")
    main.panel.method_list.value = "network"
    main.run()
    (result,) = main.made("result")
    main.button("Before | after").click()
    (wipe,) = main.made("wipe")

    def columns(layer):
        return np.flatnonzero((np.asarray(wipe.data) == np.float32(layer.data)).all(axis=(0, 1)))

    assert [x.visible for x in (raw, result, wipe)] == [False, False, True]
    assert columns(raw).tolist() == list(range(40))
    assert columns(result).tolist() == list(range(41, 80))
    canvas, centre = viewer.window._qt_viewer.canvas.native, viewer.scene.camera.center
    start = QPoint(canvas.width() // 2, canvas.height() // 2)
    end = start + QPoint(round(20 * viewer.scene.camera.zoom), 0)
    qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    for place in (start + end) / 2, end:
        qtbot.mouseMove(canvas, place)
        qtbot.wait(50)
    qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)
    assert len(columns(raw)) == pytest.approx(60, abs=1)
    assert viewer.scene.camera.center == centre

    main.button("Before | after").click()
    assert [(x, x.visible) for x in viewer.layers] == [(raw, False), (result, True)]
    for shown in [True, False], [False, True]:
        qtbot.keyClick(canvas, Qt.Key.Key_B)
        assert [raw.visible, result.visible] == shown


def test_save_keeps_calibration_and_record_and_never_the_place_of_the_raw_file(
    main, viewer, tmp_path, choose
):
    path, metadata = tmp_path / "raw.tif", {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite(path, np.float32(flat((5, 40, 40))), imagej=True, metadata=metadata)
    before = path.read_bytes()
    viewer.open(path, plugin="napari")
    main.panel.method_list.value = "network"
    main.run()
    choose(path)
    main.run("Save…")
    assert "would overwrite an input" in main.status
    assert path.read_bytes() == before

    choose(tmp_path / "clean")
    main.run("Save…")
    saved = only_source(tmp_path / "clean.ome.tif").read()
    assert (saved.axis("Z").step, saved.axis("Z").unit) == (2, "micrometer")
    np.testing.assert_array_equal(saved.data[:], main.made("result")[0].data)
    assert nsd.read_record(tmp_path / "clean.ome.tif").method == "network"


def test_batch_treats_an_experiment_alike_and_checks_it(viewer, qtbot, tmp_path, choose):
    _, panel = viewer.window.add_plugin_dock_widget("napari-sparse-denoise", "Batch")

    def press(button):
        button.native.click()
        qtbot.waitUntil(lambda: not panel.running, timeout=90_000)

    panel.inputs.value, panel.output.value = write_experiment(tmp_path), tmp_path / "out"
    qtbot.waitUntil(lambda: panel.found.value.startswith("6 images"), timeout=20_000)
    for suffix, own in ("", "compress"), ("ome.zarr", "zarr_version"):
        panel.format.value = suffix
        assert set(panel.writing.values()) == {"keep_type", own, "overwrite"}
    panel.format.value, panel.method.value, panel.alike.value = "", "network", True
    panel.advanced.controls["n_passes"].value = "2"
    press(panel.run_button)
    record = nsd.read_record(tmp_path / "out/treated/well2.tif")
    assert (record.learned_from, record.parameters["n_passes"]) == ("model", 2)
    log = panel.log.toPlainText()
    assert "treated/well2.tif: Axes YX, 128 × 128." in log
    assert log.count("Photon noise") == 1

    panel.objects.value = tmp_path / "labels"
    choose(tmp_path / "check")
    press(panel.check_button)
    assert panel.status.value == "Wrote check.html, check.csv, check-objects.csv."
    assert panel.log.toPlainText().startswith("6 files")
