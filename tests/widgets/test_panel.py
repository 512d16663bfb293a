"""The form: what it shows, and what it passes on."""

import numpy as np
import pytest
import tifffile
from npe2 import PluginManifest
from qtpy.QtCore import Qt
from sklearn.datasets import load_digits

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS, describe
from napari_sparse_denoise.widgets.controls.plots import PlotWindow
from napari_sparse_denoise.widgets.demo import open_demo
from tests.helpers import flat, noisy


def test_every_method_is_under_plugins_and_layers_filter():
    manifest = PluginManifest.from_distribution("napari-sparse-denoise")
    manifest.validate_imports()
    offered = manifest.contributions
    assert [w.display_name for w in offered.widgets] == [
        *("Denoise", "Check", "Compare", "Batch", "Traces", "Dictionary explorer"),
        *(describe(m).title for m in METHODS.values()),
    ]
    (submenu,) = offered.menus["napari/layers/filter"]
    *tools, methods = offered.menus[submenu.submenu]
    listed = [item.command for item in (*tools, *offered.menus[methods.submenu])]
    assert listed == [w.command for w in offered.widgets]


def test_demo_opens_a_sample_and_the_panel(viewer):
    open_demo(viewer)
    (panel,) = viewer.window.dock_widgets.values()
    assert panel.layer.value is viewer.layers["Noisy cells"]
    assert panel.denoise_button.enabled


@pytest.mark.parametrize(("key", "axes"), [("cells", "YX"), ("nuclei", "ZYX"), ("head_ct", "YX")])
def test_samples_open_with_their_axes(viewer, ui, key, axes):
    viewer.open_sample("napari-sparse-denoise", key)
    assert ui.panel.axes.letters == axes


def test_denoise_gives_what_python_gives(viewer, dock, method, photo):
    image = noisy(photo, 20)
    image[50, 60] = 900
    viewer.add_image(image)
    ui = dock(method)
    ui.panel.strength.value = 1.2
    ui.run()
    (result,) = ui.made("result")
    np.testing.assert_array_equal(result.data, nsd.denoise(image, method, strength=1.2))
    assert viewer.layers.selection.active is result
    assert ui.panel.layer.value is viewer.layers[0]
    assert str(nsd.estimate_noise(image)[0]) in ui.status


def test_first_sight_is_short_and_narrow_and_explained(viewer, dock, method, qtbot):
    ui = dock(method)
    assert not ui.button("Denoise").isEnabled()
    assert "Open Sample" in ui.status
    viewer.add_image(flat((2, 3, 2, 16, 16)), name="<b>long</b> name " * 20)
    assert not ui.panel.advanced.native.isVisible()
    assert ui.panel.status.native.textFormat() == Qt.TextFormat.PlainText
    ui.panel.advanced_toggle.click()
    qtbot.wait(50)
    form = ui.panel.advanced
    assert form.native.isVisible()
    assert form.native.width() <= form.native.parent().width()
    size = ui.panel.native.minimumSizeHint()
    assert size.width() <= 340
    assert size.height() <= 600
    assert all(len(control.tooltip) > 20 for control in form.controls.values())


@pytest.mark.parametrize(
    ("shape", "keywords", "axes"),
    [
        ((64, 64, 3), {"rgb": True}, "YXS"),
        ((64, 64, 3), {"rgb": False}, "QYX"),
        ((64, 64, 3), {"rgb": False, "axis_labels": ("y", "x", "rgb")}, "YXC"),
        ((2, 5, 16, 16), {"axis_labels": ("time", "z", "y", "x")}, "TZYX"),
    ],
)
def test_axes_are_prefilled_from_the_layer(viewer, ui, shape, keywords, axes):
    viewer.add_image(flat(shape), **keywords)
    assert ui.panel.axes.letters == axes


def test_axes_and_voxel_shape_come_from_the_file(viewer, ui, tmp_path):
    path = tmp_path / "µ Stack.TIF"
    metadata = {"axes": "ZCYX", "spacing": 0.4}
    stack = flat((6, 2, 32, 32)).astype(np.uint16)
    tifffile.imwrite(path, stack, imagej=True, resolution=(10, 10), metadata=metadata)
    viewer.open(path, plugin="napari")
    assert ui.panel.axes.letters == "ZCYX"
    ui.run()
    (result,) = ui.made("result")
    assert result.metadata["sparse_denoise"]["parameters"]["patch_depth"] == 2
    ui.panel.layer.value = result
    assert ui.panel.axes.letters == "ZCYX"


def test_voxel_shape_allows_for_mixed_units(viewer, ui):
    viewer.add_image(
        flat((6, 32, 32)), axis_labels="zyx", scale=(0.4, 100, 100), units=("um", "nm", "nm")
    )
    ui.run()
    assert ui.made("result")[0].metadata["sparse_denoise"]["parameters"]["patch_depth"] == 2


def test_the_panel_follows_the_selection_and_remembers_chosen_axes(viewer, ui):
    source = viewer.add_image(flat((5, 32, 32)))
    assert "depth or time" in ui.status
    ui.panel.axes.boxes[0].value = "Z"
    other = viewer.add_image(flat((16, 16)))
    assert (ui.panel.layer.value, ui.panel.axes.letters) == (other, "YX")
    viewer.layers.selection.active = source
    source.name = "renamed"
    ui.run()
    assert ui.panel.layer.current_choice == "renamed"
    assert ui.made("result")[0].metadata["sparse_denoise"]["axes"] == "ZYX"


def test_the_next_panel_is_a_tab_and_knows_the_axes(viewer, ui, dock):
    viewer.add_image(flat((5, 32, 32)))
    ui.panel.axes.boxes[0].value = "T"
    compare = dock("Compare")
    assert compare.panel.axes.letters == "TYX"
    assert compare.dock in ui.dock.parent().tabifiedDockWidgets(ui.dock)


def test_a_panel_that_is_open_is_not_opened_twice(viewer, ui, qtbot):
    viewer.add_image(flat((32, 32)))
    panel = viewer.window.add_plugin_dock_widget("napari-sparse-denoise", "Check")[1]
    ui.run()
    ui.button("Check the result").click()
    qtbot.waitUntil(lambda: panel.outcome is not None, timeout=90_000)
    assert list(viewer.window.dock_widgets) == [
        "K-SVD (Sparse denoise)",
        "Check (napari-sparse-denoise)",
    ]


def test_a_results_buttons_outlast_a_rename_and_come_back_with_a_click(viewer, ui):
    source = viewer.add_image(flat((32, 32)))
    ui.run()
    source.name = "renamed"
    assert (ui.panel.outcome.check_button.visible, "Denoised in" in ui.status) == (True, True)
    viewer.add_image(flat((16, 16)))
    assert not ui.panel.outcome.check_button.visible
    viewer.layers.selection.active = ui.made("result")[0]
    assert ui.panel.outcome.check_button.visible


@pytest.mark.parametrize("typed", ["3e-5", " 2500 "])
def test_typed_numbers_reach_the_worker_and_the_record(viewer, ui, typed):
    image = flat((48, 48), -1024, float(typed))
    viewer.add_image(image)
    ui.set(sigma=typed)
    ui.run()
    (result,) = ui.made("result")
    assert result.metadata["sparse_denoise"]["sigma"] == float(typed)
    np.testing.assert_array_equal(result.data, nsd.denoise(image, "ksvd", sigma=float(typed)))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"sparsity": "20", "n_atoms": "16"}, ["sparsity", "n_atoms"]),
        ({"sigma": "2,5"}, ["sigma", "2,5"]),
    ],
)
def test_bad_settings_are_refused_before_any_work(viewer, ui, values, words):
    viewer.add_image(flat((32, 32)))
    ui.set(**values)
    ui.button("Denoise").click()
    assert ui.button("Denoise").isEnabled()
    assert all(word in ui.status for word in words)


def test_camera_numbers_reach_the_worker_and_the_record(viewer, ui, rng):
    image = 2.5 * rng.poisson(3, (48, 48)) - 1024
    viewer.add_image(image)
    ui.set(offset="-1024")
    ui.run()
    assert "gain" in ui.status
    assert not ui.made("result")
    ui.set(gain="2.5", read_noise="3e-5")
    ui.run()
    (result,) = ui.made("result")
    camera = {"gain": 2.5, "offset": -1024, "read_noise": 3e-5}
    assert result.metadata["sparse_denoise"]["noise"][0].items() >= camera.items()
    expected = nsd.denoise(image, "ksvd", noise=nsd.PoissonGaussianNoise(**camera))
    np.testing.assert_array_equal(result.data, expected)
    ui.button("Show the noise").click()
    assert "given" in ui.panel.native.findChild(PlotWindow).plot.figure.axes[0].get_title()


def test_the_noise_of_each_channel_is_named_and_plotted(viewer, ui, rng):
    photons = 2 * rng.poisson(np.tile(np.linspace(2, 60, 200), (200, 1)))
    image = np.stack([flat((200, 200)), photons])
    viewer.add_image(image, axis_labels="cyx")
    assert not ui.button("Show the noise").isVisible()
    ui.run()
    assert "Channel 0: Gaussian noise" in ui.status
    assert "Channel 1: Photon noise, gain" in ui.status
    ui.button("Show the noise").click()
    dialog = ui.panel.native.findChild(PlotWindow)
    dialog.page.setCurrentIndex(1)
    dialog.plot.draw()
    for line in dialog.plot.figure.axes[0].lines:
        np.testing.assert_allclose(line.get_ydata(), 2 * line.get_xdata(), rtol=0.2)


def test_a_mask_is_refused(viewer, ui):
    viewer.add_image(np.eye(32, dtype=bool))
    ui.run()
    assert "bool" in ui.status
    assert len(viewer.layers) == 1


def test_clean_examples_come_from_another_layer(viewer, dock):
    digits = load_digits().images
    examples = viewer.add_image(digits[20:200])
    stack = viewer.add_image(noisy(digits[:20], 5), axis_labels="tyx").data
    ui = dock("kpca")
    ui.panel.training.value = examples
    ui.set(sigma="5")
    ui.run()
    expected = nsd.denoise(stack, "kpca", axes="TYX", sigma=5, training=digits[20:200])
    np.testing.assert_array_equal(ui.made("result")[0].data, expected)
    assert ui.made("dictionary")
