"""Check, Compare, the dictionary explorer, and the record's buttons."""

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication
from scipy import ndimage

import napari_sparse_denoise as nsd
from napari_sparse_denoise.widgets.controls.plots import PlotWindow
from tests.helpers import flat, noisy, scene
from tests.widgets.test_outputs import PLACED, region_under, zoom_on

CLEAN = 20 + 200 * scene()[100:228, 100:228]
NAME = "<b>it's</b> $\\x$"


def test_a_result_is_checked_and_reported_in_two_clicks(viewer, ui, dock, choose, tmp_path):
    source = viewer.add_image(noisy(np.stack([CLEAN] * 2), 10), name=NAME, **PLACED)
    ui.panel.axes.boxes[0].value = "T"
    ui.run()
    (result,) = ui.made("result")
    ui.button("Check the result").click()
    check = dock("Check")
    check.wait()
    text = check.panel.verdict.toPlainText()
    assert (text[:5], "Spots brighter than" in text, NAME in text) == ("Good.", True, True)
    (residual,), (marks,) = check.made("residual"), check.made("map")
    np.testing.assert_array_equal(residual.data, np.float32(source.data - result.data))
    assert region_under(residual, source) == tuple(slice(0, n) for n in source.data.shape)
    assert residual.contrast_limits == pytest.approx([-30, 30], rel=0.1)
    (blue, *_), (red, *_) = residual.colormap.map([0, 1])
    assert red > blue
    np.testing.assert_allclose(marks.data_to_world((1, 2, 0)), source.data_to_world((1, 39.5, 7.5)))

    check.run("Show the plots")
    check.panel.native.findChild(PlotWindow).plot.draw()
    choose(tmp_path / "report")
    check.run("Save report…")
    assert "&lt;b&gt;it" in (tmp_path / "report.html").read_text(encoding="utf-8")

    ui.run()
    assert (residual.visible, check.panel.verdict.isHidden()) == (False, True)
    viewer.layers.selection.active = result
    assert not check.panel.verdict.isHidden()


def test_a_check_whose_layers_are_removed_adds_none(viewer, dock):
    ui = dock("Check")
    viewer.add_image(ndimage.gaussian_filter(viewer.add_image(noisy(CLEAN, 10)).data, 1))
    ui.button("Check").click()
    viewer.layers.clear()
    ui.wait()
    assert not viewer.layers


def test_another_tools_colour_result_is_checked_against_labels_and_a_reference(viewer, dock):
    clean = np.stack([CLEAN] * 3, axis=-1)
    ui = dock("Check")
    raw = viewer.add_image(noisy(clean, 10), rgb=True)
    assert not ui.button("Check").isEnabled()
    viewer.add_image(ndimage.gaussian_filter(raw.data, (4, 4, 0)), rgb=True)
    ui.panel.reference.value = viewer.add_image(clean, rgb=True)
    ui.panel.objects.value = viewer.add_labels((CLEAN > 100).astype(int))
    for _ in range(2):
        ui.run("Check")
    text = ui.panel.verdict.toPlainText()
    assert [text.count(words) for words in ("Over-smoothed", "PSNR", "1 labelled object")] == [
        3
    ] * 3
    assert [layer.data.shape for layer in ui.made("residual")] == [CLEAN.shape]
    ui.panel.denoised.value = viewer.add_image(flat((9, 9)))
    ui.run("Check")
    assert "must be equal" in ui.status


def test_a_result_from_a_file_is_known_by_its_record(viewer, dock, tmp_path):
    raw = viewer.add_image(noisy(CLEAN, 10))
    nsd.denoise_file(raw.data, tmp_path / "out.tif", "ddtf")
    viewer.open(tmp_path / "out.tif", plugin="napari")
    ui = dock("Check")
    ui.run("Check")
    assert "Spots brighter than" in ui.panel.verdict.toPlainText()
    ui.button("Copy methods text").click()
    assert "Tight frame" in QApplication.clipboard().text()


@pytest.mark.parametrize("how", ["settings", "examples", "model"])
def test_the_copied_program_makes_the_very_same_result(viewer, ui, choose, tmp_path, how):
    examples = viewer.add_image(CLEAN)
    image = noisy(np.stack([CLEAN[:48, :48]] * 4), 10)
    viewer.add_image([image, image[:, ::2, ::2]], name=NAME, **PLACED)
    ui.panel.strength.value = 1.15
    ui.set(n_atoms="64", gain="0.7", tile_size="32")
    ui.panel.training.value = examples if how == "examples" else None
    ui.set(patch_depth="1" * (how == "examples"))
    if how == "model":
        choose(tmp_path / "it's.npz")
        ui.run("Save model…")
        ui.run("Load model…")
    ui.run()
    ui.button("Copy as Python").click()
    names = {"viewer": viewer}
    exec(QApplication.clipboard().text(), names)
    np.testing.assert_array_equal(names["result"], ui.made("result")[0].data)


def test_compare_ranks_the_part_in_view_and_hands_on_the_winner(viewer, dock):
    clean = np.stack([CLEAN] * 2)
    reference, source = viewer.add_image(clean), viewer.add_image(noisy(clean, 10))
    earlier = dock("ddtf")
    earlier.set(threshold="9")
    ui = dock("Compare")
    ui.panel.axes.boxes[0].value, ui.panel.reference.value = "T", reference
    for name, box in ui.panel.methods.items():
        box.value = name in ("ddtf", "median")
    ui.panel.strength.value = 1.1
    ui.set(sigma="10")
    zoom_on(viewer, source, (1, 64, 64), 12)
    ui.run("Compare")
    table, best = ui.panel.table, ui.panel.outcome.entries[0]
    assert [table.item(n, 0).text() for n in range(3)] == ["Tight frame", "Median", "Raw"]
    assert table.item(0, 2).text() == f"{best.score.psnr:.2f}"
    shown = [axes.images for axes in ui.panel.native.findChild(PlotWindow).plot.figure.axes]
    assert sum(map(len, shown)) == 3
    assert best.result.shape[1] < 64

    ui.button("Use Tight frame").click()
    earlier.run()
    expected = nsd.denoise(source.data, "ddtf", axes="TYX", sigma=10, strength=1.1)
    np.testing.assert_array_equal(ui.made("result")[0].data, expected)
    table.selectRow(1)
    assert not ui.panel.use_button.enabled


@pytest.mark.parametrize(("method", "axes"), [("ksvd", "TYX"), ("ksvd_tv", "CYX"), ("ddtf", "ZYX")])
def test_a_dictionary_is_watched_and_clicked_on(viewer, dock, qtbot, method, axes):
    image = noisy(np.stack([CLEAN[:64, :64]] * 2), 10)
    source = viewer.add_image(image, axis_labels=axes.lower(), scale=(2, 0.5, 0.5))
    dock(method).button("Explore the dictionary").click()
    ui = dock("Dictionary explorer")
    pictures = set()

    def finished():
        pictures.update(layer.data.tobytes() for layer in ui.made("dictionary"))
        return not ui.panel.running

    qtbot.waitUntil(finished, timeout=90_000)
    assert len(pictures) > 1
    explorer, (mosaic,) = ui.panel.explorer, ui.made("dictionary")
    curve = ui.panel.plot.figure.axes[0].lines[0].get_ydata()
    assert list(curve) == [stage.error for stage in explorer.stages]

    # A real click, on the middle of the canvas.
    zoom_on(viewer, source, (0, 40, 20), 10)
    canvas = viewer.window._qt_viewer.canvas.native
    middle = QPoint(canvas.width() // 2, canvas.height() // 2)
    qtbot.wait(100)
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=middle)
    (patch,) = ui.made("use")
    assert region_under(patch, source)[1:] == ui.panel.parts.block.window[-2:]
    assert ui.panel.parts.block.window[-2].start < 40 < ui.panel.parts.block.window[-2].stop

    depth, _, width = explorer.atoms.shape[1:]
    ui.panel.click((0, *mosaic.data_to_world((5, depth * (width + 1) + 6))))
    ui.wait()
    assert "Atom 2 " in ui.status
    assert region_under(ui.made("use")[0], source) == (slice(0, 1), slice(0, 64), slice(0, 64))
    viewer.dims.set_current_step(0, 1)
    ui.wait()
    if axes == "CYX":
        assert "another channel" in ui.status
    else:
        assert region_under(ui.made("use")[0], source)[0] == slice(1, 2)


@pytest.mark.parametrize(
    ("title", "button"),
    [("Check", "Check"), ("Compare", "Compare"), ("Dictionary explorer", "Learn")],
)
def test_each_is_narrow_and_can_be_cancelled(viewer, dock, title, button):
    ui = dock(title)
    assert not ui.button(button).isEnabled()
    for seed in range(2):
        viewer.add_image(flat((2, 3, 200, 200), seed=seed), name=NAME * 20)
    assert ui.panel.native.minimumSizeHint().width() <= 340
    ui.button(button).click()
    ui.run("Cancel")
    assert (ui.status, sum(layer.visible for layer in viewer.layers)) == ("Cancelled.", 2)


def test_noise_that_is_uneven_is_named_and_mapped(viewer, ui):
    levels = np.array([3.0, 15])[:, None, None] * np.ones((2, 96, 96))
    source = viewer.add_image(100 + levels * flat(levels.shape, 0, 1), **PLACED)
    assert not ui.panel.map_button.visible
    ui.panel.axes.boxes[0].value = "T"
    ui.run()
    assert "uneven" in ui.status
    ui.button("Map the noise").click()
    (shown,) = ui.made("noise")
    quiet, loud = np.median(np.asarray(shown.data), axis=(1, 2))
    assert loud / quiet == pytest.approx(5, rel=0.1)
    assert region_under(shown, source) == tuple(slice(0, n) for n in source.data.shape)
