import numpy as np
import pytest
from sklearn import datasets, decomposition

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.core.kernel_pca import KERNELS, KernelPCA
from tests.helpers import flat, noisy, rms

PAIRS = [(solver, kernel) for solver, kernels in KERNELS.items() for kernel in kernels]


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        ("tanh", {"kernel": "sigmoid", "coef0": 0}),
        ("polynomial", {"kernel": "poly"}),
        ("rbf", {"kernel": "rbf"}),
    ],
)
def test_projection_matches_scikit_learn(rng, kernel, theirs):
    examples, signals = rng.standard_normal((2, 60, 8))
    expected = decomposition.KernelPCA(5, gamma=0.02, **theirs).fit(examples).transform(signals)
    ours = KernelPCA.fit(examples, kernel, 0.02).keeping(5, "distance").project(signals)
    np.testing.assert_allclose(np.abs(ours), np.abs(expected), atol=1e-8)


@pytest.mark.parametrize(("solver", "kernel"), [pair for pair in PAIRS if pair[0] != "ridge"])
def test_a_point_among_the_examples_is_its_own_preimage(rng, solver, kernel):
    plane = rng.standard_normal((3, 10))
    examples, points = rng.standard_normal((200, 3)) @ plane, rng.uniform(-1, 1, (20, 3)) @ plane
    model = KernelPCA.fit(examples, kernel, 0.002)
    np.testing.assert_allclose(
        model.preimage(model.project(points), solver, 10, 0), points, atol=0.02
    )


@pytest.mark.parametrize(("solver", "kernel"), PAIRS)
def test_a_stack_of_small_images_is_restored_whole(solver, kernel):
    digits = datasets.load_digits().images
    clean, examples = digits[:60], digits[60:500]
    options = {"axes": "TYX", "training": examples, "sigma": 6, "solver": solver, "kernel": kernel}
    model = nsd.fit(noisy(clean, 6), "kpca", **options)
    assert rms(model.apply(noisy(clean, 6), axes="TYX"), clean) < 3.6
    assert model.atoms().shape[1:] == (1, 8, 8)
    with pytest.raises(ValueError, match="whole images"):
        model.apply(flat((20, 20)))


@pytest.mark.parametrize("solver", KERNELS)
def test_every_solver_works_on_patches(photo, solver):
    assert rms(nsd.denoise(noisy(photo, 25), "kpca", sigma=25, solver=solver), photo) < 17


def test_an_unfit_pairing_is_refused():
    with pytest.raises(ValueError, match=r"fixed-point.*tanh.*rbf"):
        nsd.denoise(flat((20, 20)), "kpca", solver="fixed-point", kernel="tanh")
