import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import orthogonal_mp

import napari_sparse_denoise as nsd
from tests.helpers import flat, noisy, rms


def test_matches_the_algorithm_written_plainly(photo):
    image = noisy(photo[40:70, 50:84], 20)
    model = nsd.fit(image, "ksvd", sigma=20, tolerance=1.15, significance=0, n_scales=1)
    atoms = model.atoms().reshape(256, 64).T.astype(float)
    bound = 64 * (1.15 * 20) ** 2
    total, weight = np.zeros_like(image), np.zeros_like(image)
    for y, x in np.ndindex(23, 27):
        window = np.s_[y : y + 8, x : x + 8]
        centred = (image[window] - image[window].mean()).ravel()
        code = np.zeros(256)
        if centred @ centred > bound:
            code = orthogonal_mp(atoms, centred, tol=bound)
        share = 1 / (1 + np.count_nonzero(code))
        total[window] += share * (image[window].mean() + (atoms @ code).reshape(8, 8))
        weight[window] += share
    np.testing.assert_allclose(model.apply(image), total / weight, atol=0.01)


def test_more_scales_remove_broad_blotches():
    errors = [
        rms(nsd.denoise(flat((160, 160)), "ksvd", sigma=10, n_scales=n), 100) for n in (1, 2, 3)
    ]
    assert errors[2] < 0.85 * errors[1] < 0.7 * errors[0]


@pytest.mark.parametrize("n_scales", [1, 3, 4])
def test_tiles_are_exact_at_any_number_of_scales(photo, n_scales):
    image = noisy(np.tile(photo, (2, 2))[:301, :283], 20)
    model = nsd.fit(image, "ksvd", n_scales=n_scales, n_iter=1)
    np.testing.assert_array_equal(model.apply(image, tile_size=67), model.apply(image))


def test_learned_dictionaries_beat_the_dct(photo):
    image = noisy(photo, 20)
    error = {
        kind: rms(nsd.denoise(image, "ksvd", sigma=20, dictionary=kind), photo)
        for kind in ("dct", "global", "adaptive")
    }
    assert max(error["adaptive"], error["global"]) < error["dct"] < 10


def test_atoms_come_most_used_first():
    stripes = np.tile(40 * np.sin(np.arange(128) * 1.3), (128, 1))
    atoms = nsd.fit(noisy(stripes, 10), "ksvd").atoms()
    assert atoms.shape == (256, 1, 8, 8)
    assert atoms[0, 0].std(axis=0).max() < 0.1 * atoms[0, 0].std()


@pytest.mark.parametrize("units", [1, 1 / 255])
def test_training_images_teach_their_texture_in_any_units(units):
    y, x = np.indices((96, 96))
    weave = 100 + 12 * np.sin(0.9 * x + 0.6 * y)
    model = nsd.fit(flat((64, 64), sigma=20), "ksvd", training=[units * weave, units * weave[5:]])
    first = model.atoms()[0, 0]
    phases = [np.sin(0.9 * x + 0.6 * y + phase)[:8, :8] for phase in np.linspace(0, np.pi, 50)]
    assert max(abs(np.corrcoef(first.ravel(), wave.ravel())[0, 1]) for wave in phases) > 0.99


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"training": [np.eye(20)], "dictionary": "dct"}, "dct"),
        ({"training": []}, "no images"),
        ({"training": np.ones(50)}, "two axes"),
        ({"training": np.eye(4)}, "a patch of"),
    ],
)
def test_useless_training_is_refused(keywords, message):
    with pytest.raises(ValueError, match=f"training.*{message}"):
        nsd.denoise(flat((32, 32)), "ksvd", **keywords)


@pytest.mark.parametrize("dictionary", ["adaptive", "global", "dct"])
def test_3d_patches_beat_slices(rng, dictionary):
    clean = 400 * ndimage.gaussian_filter(rng.standard_normal((24, 48, 48)), 2)
    image = noisy(clean, 15)
    volume, slices = (
        rms(nsd.denoise(image, "ksvd", axes=axes, sigma=15, dictionary=dictionary), clean)
        for axes in ("ZYX", "TYX")
    )
    assert volume < 0.9 * slices


@pytest.mark.parametrize(
    ("z_step", "shape"), [(0.05, (4, 4, 4)), (0.1, (4, 4, 4)), (0.4, (2, 6, 6)), (3, (1, 8, 8))]
)
def test_patches_follow_the_voxel_shape(z_step, shape):
    model = nsd.fit(flat((24, 8, 24)), "ksvd", axes="YZX", spacing=(0.1, z_step, 0.1), n_iter=0)
    assert model.atoms().shape[1:] == shape


def test_too_few_atoms_never_remove_more_than_noise(photo):
    image = noisy(photo, 1)
    assert rms(nsd.denoise(image, "ksvd", sigma=1, sparsity=1, n_atoms=8), image) < 1.5


def test_sparsity_above_the_number_of_atoms_is_refused():
    with pytest.raises(ValueError, match=r"sparsity \(20\).*n_atoms \(16\)"):
        nsd.denoise(flat((32, 32)), "ksvd", sparsity=20, n_atoms=16)
