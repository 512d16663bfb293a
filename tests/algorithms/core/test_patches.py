import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from napari_sparse_denoise.algorithms.core.patches import PatchGrid, sample_patches

extents = st.tuples(*[st.integers(1, 5)] * 3)


@given(extents, extents)
def test_gather_and_scatter_match_numpy(patch_shape, corners):
    shape = tuple(p + c - 1 for p, c in zip(patch_shape, corners, strict=True))
    image = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    grid = PatchGrid(shape, patch_shape)
    positions = np.concatenate(list(grid.batches()))
    windows = sliding_window_view(image, patch_shape).reshape(len(grid), -1)
    centred = windows - windows.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(grid.gather(image, positions)[:, : grid.size], centred, atol=1e-5)

    weights = np.linspace(1, 3, len(grid), dtype=np.float32)
    total = np.zeros_like(image)
    grid.scatter(windows.copy(), weights, positions, total)
    np.testing.assert_allclose(total / grid.coverage(weights), image, atol=1e-4)


def test_sampling_is_bounded_and_skips_gaps_and_small_images(rng):
    image = rng.standard_normal((1, 20, 20)).astype(np.float32)
    image[0, 10, 10] = np.nan
    images = [image, np.ones((1, 2, 2), np.float32)]
    every = sample_patches(images, (1, 4, 4), 10_000, rng)
    assert len(np.unique(every, axis=0)) == len(every) == 17 * 17 - 16
    assert np.isfinite(every).all()
    assert len(sample_patches(images, (1, 4, 4), 50, rng)) == 50
