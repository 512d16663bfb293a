"""Matching, and moving groups in and out of an image, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from napari_sparse_denoise.algorithms.core import simd
from napari_sparse_denoise.algorithms.core.groups import Grouping, gather, scatter
from napari_sparse_denoise.algorithms.core.linalg import gram, invert


def quiet(_):
    pass


@st.composite
def problems(draw):
    patch = draw(st.tuples(st.integers(1, 3), st.integers(2, 10), st.integers(2, 10)))
    room = draw(st.tuples(st.integers(0, 3), st.integers(0, 12), st.integers(0, 40)))
    window = draw(st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 40)))
    shape = tuple(np.add(patch, room).tolist())
    # Few grey levels make many distances tie.
    levels = draw(st.sampled_from([1, 2, 1000]))
    image = np.random.default_rng(draw(st.integers(0, 9))).integers(0, levels, shape)
    grouping = Grouping(shape, np.ones(patch, bool), window, draw(st.integers(1, 50)), (1, 2, 2))
    return image.astype(np.float32), patch, window, grouping


@given(problems())
def test_a_group_is_its_reference_and_the_nearest_patches_of_its_window(problem):
    image, patch, window, grouping = problem
    patches = sliding_window_view(image.astype(float), patch)
    places = np.array(patches.shape[:3])
    window = np.minimum(window, places)
    for members in np.concatenate(grouping.match(grouping.flat(image), 1, quiet))[::5]:
        found = np.transpose(np.unravel_index(members, image.shape))
        corner = np.clip(found[0] - window // 2, 0, places - window)
        assert len(set(members)) == grouping.count
        assert ((found >= corner) & (found < corner + window)).all()
        distances = np.sum((patches - patches[tuple(found[0])]) ** 2, axis=(3, 4, 5))
        nearest = np.sort(distances[tuple(map(slice, corner, corner + window))], axis=None)
        np.testing.assert_allclose(
            np.sort(distances[tuple(found.T)]), nearest[: grouping.count], rtol=1e-5
        )


@given(problems())
def test_removing_whole_patches_leaves_nothing(problem):
    image, patch, _, grouping = problem
    flat, patches = grouping.flat(image), sliding_window_view(image, patch)

    def remove(groups, sums):
        rows, count = grouping.rows(), grouping.count
        for members in groups:
            gather(flat, members, grouping.layout, rows)
            rows[:count] += rows[count]
            expected = patches[np.unravel_index(members, image.shape)].reshape(count, -1)
            np.testing.assert_allclose(rows[:count, : grouping.size], expected, atol=1e-3)
            scatter(rows, members, grouping.layout, 1.0, 1.0 + members[0] % 3, sums)

    left = grouping.subtract(flat, grouping.match(flat, 0, quiet), remove, flat + 1, quiet)
    np.testing.assert_allclose(grouping.image(left), 0, atol=0.01)


@pytest.mark.parametrize("size", [4, 28, 32, 36, 100])
def test_gram_and_inverse(rng, size):
    rows = rng.standard_normal((size + 9, size)) / np.sqrt(4 * size + 36)
    matrix = simd.zeros(size, size)
    gram(simd.padded(rows), len(rows), matrix)
    np.testing.assert_allclose(matrix[:, :size], rows.T @ rows, atol=1e-6)
    invert(matrix, simd.zeros(8, size))
    expected = np.linalg.inv(rows.T @ rows)
    np.testing.assert_allclose(matrix[:, :size], expected, atol=1e-3 * expected.max())
