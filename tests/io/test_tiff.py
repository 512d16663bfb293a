import numpy as np
import pytest
import tifffile

from napari_sparse_denoise.io.tiff import read_tiff_axes

STEPS = {"Z": 0.5, "Y": 0.1, "X": 0.1}
OME = {"PhysicalSizeZ": 0.5, "PhysicalSizeY": 0.1, "PhysicalSizeX": 100, "PhysicalSizeXUnit": "nm"}


@pytest.mark.parametrize(
    ("options", "metadata", "steps"),
    [
        ({"imagej": True, "resolution": (10, 10)}, {"spacing": 0.5}, STEPS),
        ({"imagej": True, "resolution": (10, 10)}, {}, {}),
        ({"ome": True}, OME, STEPS),
        ({"ome": True}, {}, {}),
    ],
)
def test_axes_and_steps(tmp_path, options, metadata, steps):
    path = tmp_path / "µ stack.tif"
    stack = np.zeros((5, 2, 8, 9), np.uint8)
    tifffile.imwrite(path, stack, metadata={"axes": "ZCYX"} | metadata, **options)
    assert read_tiff_axes(path) == (stack.shape, "ZCYX", pytest.approx(steps))
