"""Low rank, LSSC and NCSR: each group's filter against plain NumPy, and what they share."""

import numpy as np
import pytest
from skimage import data

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import Geometry
from napari_sparse_denoise.algorithms.core.groups import Accumulator, Grouping
from napari_sparse_denoise.algorithms.low_rank import LowRank
from napari_sparse_denoise.algorithms.lssc import LSSC
from napari_sparse_denoise.algorithms.ncsr import NCSR
from tests.helpers import flat, noisy, rms

PATCH, COUNT = (1, 5, 5), 12


@pytest.fixture(params=["low_rank", "lssc", "ncsr"])
def grouped(request):
    return request.param


@pytest.fixture(params=[0, 0.5], ids=["white", "correlated"])
def covariance(request):
    return request.param ** np.abs(np.subtract.outer(np.arange(25), np.arange(25)))


def removed_by(method, state, covariance, guide, patches, shrinkage):
    """What a method's filter removes from one group, whose patches lie one below the other."""
    grouping = Grouping((1, 5 * COUNT, 5), np.ones(PATCH, bool), (1, 99, 1), COUNT, PATCH)
    method = method(patch_size=5).resolve(Geometry(grouping.shape))
    images = [grouping.flat(np.float32(rows)) for rows in (guide, patches)]
    sums = Accumulator(*np.zeros((2, len(images[0])), np.float32), 0, grouping.layout.runs.copy())
    members = 25 * np.arange(COUNT, dtype=np.int32)[None]
    method.group_filter(grouping, covariance, state, 0, 0)(*images, shrinkage, members, sums)
    return sums.patches[: 25 * COUNT].reshape(COUNT, 25) / sums.weights[0]


def centred(rows):
    return rows - rows.mean(axis=0)


def test_low_rank_shrinks_singular_values(rng):
    guide = rng.normal(0, 1, (COUNT, 3)) @ rng.normal(0, 0.3, (3, 25)) + 40
    _, values, directions = np.linalg.svd(centred(guide), full_matrices=False)
    patches = noisy(guide, 1)
    gains = values**2 / (values**2 + 0.7 * COUNT)
    kept = centred(patches) @ directions.T * gains @ directions
    removed = removed_by(LowRank, {}, np.eye(25), guide, patches, 0.7)
    np.testing.assert_allclose(removed, centred(patches) - kept, atol=1e-3)


def test_low_rank_is_the_wiener_filter_of_the_guide(rng, covariance):
    guide, patches = rng.normal(0, 2, (2, COUNT, 25))
    prior = np.cov(guide.T, bias=True)
    kept = centred(patches) @ np.linalg.solve(prior + 0.3 * covariance, prior)
    removed = removed_by(LowRank, {}, covariance, guide, patches, 0.3)
    np.testing.assert_allclose(removed, centred(patches) - kept, atol=5e-3)


def test_lssc_finds_a_planted_common_support(rng, covariance):
    atoms = rng.standard_normal((128, 25))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    planted = atoms[[3, 40, 99]]
    guide = rng.normal(0, 30, (COUNT, 3)) @ planted
    patches = noisy(guide, 1)
    state = {"dictionary": atoms.reshape(1, 1, 128, *PATCH)}
    kept = centred(patches) @ np.linalg.pinv(planted) @ planted
    removed = removed_by(LSSC, state, covariance, guide, patches, 0.001)
    np.testing.assert_allclose(removed, centred(patches) - kept, atol=5e-3)


def test_ncsr_thresholds_codes_in_the_basis_of_the_nearest_cluster(rng, covariance):
    bases = np.linalg.qr(rng.standard_normal((3, 25, 25)))[0]
    guide = rng.normal(0, 1, (COUNT, 25)) - 20 * bases[2, 0]
    patches = noisy(guide, 1)
    state = {"centres": bases[None, :, 0], "bases": np.float32(bases[None])}
    basis = bases[2]
    cuts = 0.8 * np.diag(basis @ covariance @ basis.T) / (guide @ basis.T).std(axis=0)
    expected = np.clip(centred(patches) @ basis.T, -cuts, cuts) @ basis
    np.testing.assert_allclose(
        removed_by(NCSR, state, covariance, guide, patches, 0.8), expected, atol=1e-3
    )


def test_groups_beat_single_patches(grouped, photo):
    image = noisy(photo, 25)
    single = rms(nsd.denoise(image, "ksvd", sigma=25), photo)
    assert rms(nsd.denoise(image, grouped, sigma=25), photo) < 0.98 * single


def test_best_beats_fast():
    photo = data.brick()[:200, :200]
    image = noisy(photo, 25)
    fast, best = (nsd.denoise(image, "low_rank", quality=q) for q in ("fast", "best"))
    assert rms(best, photo) < rms(fast, photo)


def test_flat_patches_are_sought_in_neighbouring_frames(grouped, photo):
    # The scene moves too fast for patches that span time.
    clean = np.stack([photo[40 + 3 * t : 104 + 3 * t, 40:104] for t in range(8)])
    image = noisy(clean, 25)
    alone = nsd.denoise(image, grouped, axes="TYX")
    sought = nsd.denoise(
        image, grouped, axes="TYX", span_time=True, patch_depth=1, search_depth=3, search_radius=12
    )
    assert rms(sought, clean) < 0.92 * rms(alone, clean)


@pytest.mark.parametrize(
    "parameters",
    [
        {"patch_size": 2, "group_size": 16, "search_radius": 4},
        {"patch_size": 11, "group_size": 256, "search_radius": 64, "n_scales": 4},
    ],
)
def test_extreme_parameters_still_denoise(grouped, parameters):
    assert rms(nsd.denoise(flat((40, 45)), grouped, **parameters), 100) < 4


@pytest.mark.parametrize("name", ["lssc", "ncsr"])
def test_clean_examples_teach_the_atoms_whatever_their_units(name, photo):
    stripes = np.tile(np.random.default_rng(0).random(64) / 100, (64, 1))
    atoms = nsd.fit(noisy(photo, 20), name, training=stripes).atoms()
    assert atoms[8 if name == "ncsr" else 0].std(axis=1).max() < 0.02
    with pytest.raises(ValueError, match="training: no image"):
        nsd.fit(noisy(photo, 20), name, training=stripes[:3])


def test_too_many_shared_atoms_are_refused():
    with pytest.raises(ValueError, match=r"sparsity.*n_atoms"):
        nsd.denoise(flat((16, 16)), "lssc", sparsity=20, n_atoms=16)
