import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_sparse_denoise.noise.flat import unmeasured


@given(st.integers(0, 10_000), st.integers(2, 40), st.integers(2, 40))
def test_matches_a_search_of_every_window(seed, height, width):
    rng = np.random.default_rng(seed)
    image = rng.choice([0.0, 1.0, np.nan], (height, width), p=[0.93, 0.06, 0.01])
    expected = np.isnan(image)
    for rows, columns in (5, 5), (1, 25), (25, 1):
        for y, x in np.ndindex(max(0, height - rows + 1), max(0, width - columns + 1)):
            window = np.s_[y : y + rows, x : x + columns]
            expected[window] |= (image[window] == image[y, x]).all()
    np.testing.assert_array_equal(unmeasured(image), expected)
