import numpy as np
import pytest

import napari_sparse_denoise as nsd
from napari_sparse_denoise.pipeline.plan import Plan
from napari_sparse_denoise.pipeline.view.array import Block
from napari_sparse_denoise.quality.dictionary import Explorer
from tests.helpers import rms, with_noise

# Stripes that no cosine along an axis matches, above a flat half.
ROWS, COLUMNS = np.indices((128, 96))
CLEAN = 100 + 40 * np.sin(0.5 * ROWS + 0.8 * COLUMNS) * (ROWS < 64)


def pixel(row, column):
    return Block(0, (slice(0, 1), slice(0, 1), slice(row, row + 1), slice(column, column + 1)))


@pytest.mark.parametrize("kind", ["white", "correlated"])
@pytest.mark.parametrize("method", ["ksvd", "ksvd_tv", "ddtf"])
def test_it_shows_the_models_own_atoms_where_they_are_used(method, kind):
    raw, seen = with_noise(kind, CLEAN), []
    plan = Plan(raw, method, axes="YX")
    explorer = Explorer(plan, 0, seen.append)
    model = nsd.fit(raw, method)
    np.testing.assert_array_equal(explorer.atoms, model.atoms())
    assert len(seen) == plan.method.n_iter + 1
    assert seen[-1].error < 0.9 * seen[0].error

    parts = explorer.parts(pixel(30, 50))
    truth = CLEAN[26:34, 46:54] / model.noise[0].sigma
    rebuilt = np.tensordot(parts.weights, explorer.atoms[parts.numbers], 1)
    np.testing.assert_allclose(rebuilt, parts.rebuilt, atol=1e-4)
    assert rms(rebuilt[0], truth - truth.mean()) < 0.75 * rms(parts.patch[0], truth - truth.mean())
    assert len(explorer.parts(pixel(127, 95)).numbers) <= 1

    whole = Block(0, (slice(0, 1), slice(0, 1), slice(0, 128), slice(0, 96)))
    (usage,) = explorer.usage(parts.numbers[0], whole, lambda _: None)
    assert usage[30, 50] >= abs(parts.weights[0]) / 64
    assert usage[:56].mean() > 20 * usage[72:].mean()
    assert explorer.usage(parts.numbers[0], pixel(30, 50), lambda _: None) == pytest.approx(
        usage[30, 50], rel=1e-4
    )
