"""Rebuild the global dictionary.

Run ``python -m napari_sparse_denoise.algorithms.data.make_global_dictionary`` in a checkout.
The images come with scikit-image, which lists each as CC0 or in the public domain.
"""

from pathlib import Path

import numpy as np
from skimage import color, data, util

from ...utils.threads import thread_pool
from ..core.dictionaries import GLOBAL_FILE, dct_dictionary
from ..core.learning import learn_dictionary
from ..core.linalg import energies
from ..core.patches import sample_patches

IMAGES = (
    "astronaut",
    "brick",
    "camera",
    "cell",
    "chelsea",
    "coffee",
    "grass",
    "gravel",
    "hubble_deep_field",
    "rocket",
    "text",
)


def main() -> None:
    rng = np.random.default_rng(0)
    shape = (1, 8, 8)
    images = [util.img_as_float32(getattr(data, name)()) for name in IMAGES]
    planes = [255 * (color.rgb2gray(image) if image.ndim == 3 else image) for image in images]
    patches = sample_patches([plane[None] for plane in planes], shape, 2_000_000, rng)
    # Learn only the structure that would stand out of moderate noise, 15 grey levels.
    bound = 64 * 15.0**2
    patches = patches[rng.permutation(np.flatnonzero(energies(patches) > bound))]
    with thread_pool(2):
        atoms, usage = learn_dictionary(
            patches,
            dct_dictionary(shape, 256),
            bound=bound,
            sparsity=6,
            n_iter=180,
            per_round=100_000,
            tick=lambda _: None,
        )
    ordered = atoms[np.argsort(-usage, kind="stable")].reshape(-1, 8, 8)
    np.save(Path(str(GLOBAL_FILE)), ordered, allow_pickle=False)


if __name__ == "__main__":
    main()
