"""The layers that come out: where they lie and how they look."""

import dask.array as da
import numpy as np
import pytest

import napari_sparse_denoise as nsd
from napari_sparse_denoise.widgets.layers.mosaic import mosaic
from tests.helpers import flat, noisy

PLACED = {
    "scale": (2, 0.5, 0.25),
    "translate": (4, -30, 100),
    "rotate": 30,
    "affine": np.array([[1, 0, 0, 2], [0, 1.5, 0, 7], [0, 0, 1, -9], [0, 0, 0, 1]]),
    "units": ("um",) * 3,
    "axis_labels": ("z", "y", "x"),
}


def zoom_on(viewer, layer, index, zoom):
    point = layer.data_to_world(index)
    viewer.dims.point = point
    viewer.scene.camera.center = [point[axis] for axis in viewer.dims.displayed]
    viewer.scene.camera.zoom = zoom


def region_under(preview, source):
    start = np.array(source.world_to_data(preview.data_to_world([0] * preview.ndim)))
    np.testing.assert_allclose(start, np.rint(start), atol=1e-6)
    shape = preview.data.shape[: preview.ndim]
    np.testing.assert_allclose(
        preview.data_to_world(shape), source.data_to_world(start + shape), atol=1e-6
    )
    return tuple(slice(round(s), round(s) + n) for s, n in zip(start, shape, strict=True))


def test_preview_and_result_lie_over_the_source_and_agree(viewer, ui, photo):
    image = noisy(np.stack([photo] * 6), 20)
    looks = {"colormap": "magma", "contrast_limits": (10, 180), "gamma": 0.8}
    source = viewer.add_image(image, **PLACED, **looks)
    zoom_on(viewer, source, (1, 30, 30), 40)
    ui.run("Preview")
    zoom_on(viewer, source, (4, 100, 90), 30)
    ui.qtbot.wait(100)
    ui.wait()
    (preview,) = ui.made("preview")
    region, previewed = region_under(preview, source), preview.data
    assert region[0] == slice(4, 5)
    assert 0 < region[1].start < 100 < region[1].stop < 160

    ui.run()
    (result,) = ui.made("result")
    assert not ui.made("preview")
    assert region_under(result, source) == tuple(slice(0, n) for n in image.shape)
    np.testing.assert_array_equal(result.data[region], previewed)
    for key in ("units", "axis_labels", "contrast_limits", "gamma", "colormap", "blending"):
        assert getattr(result, key) == getattr(source, key)
    assert result.affine is not source.affine
    assert not source.metadata


@pytest.mark.parametrize(("ndisplay", "shape"), [(2, (1, 512, 512)), (3, (8, 96, 96))])
def test_a_preview_is_bounded(viewer, ui, ndisplay, shape):
    viewer.add_image(flat((8, 600, 700)), axis_labels="zyx")
    viewer.dims.ndisplay = ndisplay
    viewer.reset_view()
    ui.run("Preview")
    assert ui.made("preview")[0].data.shape == shape


def test_previewing_empty_space_says_so(viewer, ui):
    zoom_on(viewer, viewer.add_image(flat((32, 32))), (5000, 5000), 5)
    ui.run("Preview")
    assert "out of view" in ui.status


def test_multiscale_uses_the_finest_level_and_previews_only_its_own_chunks(viewer, ui, qtbot):
    image = flat((1024, 1024)).astype(np.float32)
    read = set()

    def record(block, block_id=None):
        read.add(block_id)
        return block

    fine = da.from_array(image, chunks=128).map_blocks(record, meta=image[:0, :0])
    source = viewer.add_image(
        [fine, image[::4, ::4]], multiscale=True, contrast_limits=(0, 200), cache=False
    )
    zoom_on(viewer, source, (448, 448), 12)
    qtbot.wait(200)
    read.clear()
    ui.run("Preview")
    assert read == {(3, 3)}
    (preview,) = ui.made("preview")
    assert image[region_under(preview, source)].std() > 4 * preview.data.std()
    ui.run()
    np.testing.assert_array_equal(ui.made("result")[0].data, nsd.denoise(image, "ksvd"))


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 0, 1)])
def test_the_dictionary_sits_beside_the_image_and_leaves_sliders_and_units(viewer, ui, order):
    placed = {key: PLACED[key] for key in ("scale", "translate", "units", "axis_labels")}
    source = viewer.add_image(flat((12, 40, 40)), **placed)
    viewer.dims.order = order
    slider, across = order[0], order[-1]

    def state():
        dims = viewer.dims
        return (
            dims.range[slider],
            dims.point[slider],
            dims.axis_labels,
            dims.order,
            viewer.layers.extent.units,
        )

    before = state()
    ui.run()
    ui.run()
    (dictionary,) = ui.made("dictionary")
    assert len(ui.made("result")) == 2
    assert dictionary.extent.world[0, across - 3] > source.extent.world[1, across]
    assert state() == before
    assert dictionary not in ui.panel.layer.choices


def test_rgba_keeps_alpha_and_shows_a_colour_dictionary(viewer, ui):
    image = flat((64, 64, 4)).astype(np.uint8)
    viewer.add_image(image, rgb=True)
    ui.run("Preview")
    ui.run()
    (result,), (dictionary,) = ui.made("result"), ui.made("dictionary")
    assert result.rgb
    assert dictionary.rgb
    np.testing.assert_array_equal(result.data[..., 3], image[..., 3])


def test_an_additive_source_is_hidden_behind_its_result(viewer, ui):
    first, second = viewer.add_image(flat((2, 32, 32)), channel_axis=0, blending="additive")
    viewer.layers.selection.active = first
    ui.run()
    assert (first.visible, second.visible) == (False, True)


def test_mosaic_puts_atoms_in_reading_order_at_full_contrast():
    atoms = np.zeros((4, 1, 2, 2), np.float32)
    atoms[1, 0, 0] = 0.1, -0.1
    picture = mosaic(atoms)
    assert picture.shape == (7, 7)
    assert picture[1].tolist() == [0, 128, 128, 0, 255, 0, 0]


def test_replaced_pixels_are_counted_and_marked_over_the_source(viewer, dock):
    image = flat((2, 64, 64))
    image[1, 10, 20] = image[1, 40, 5] = image[1, 50, 50] = 900
    source = viewer.add_image(image, **PLACED)
    ui = dock("svr_median")
    ui.run()
    assert "Replaced 3 pixels" in ui.status
    labels = viewer.layers[-1]
    np.testing.assert_array_equal(labels.data, image == 900)
    assert region_under(labels, source) == tuple(slice(0, n) for n in image.shape)
