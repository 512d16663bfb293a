import gc

import numba
import pytest
from numba.extending import overload

from napari_sparse_denoise.algorithms.core import jit


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("collecting", [True, False])
def test_the_collector_rests_during_a_compilation_and_is_left_as_it_was(collecting, fails):
    seen = []

    def probe():
        pass

    @overload(probe)
    def _():
        seen.append((gc.isenabled(), jit.is_compiling()))
        return None if fails else lambda: 1

    before = gc.isenabled()
    (gc.enable if collecting else gc.disable)()
    try:
        assert numba.njit(lambda: probe())() == 1
    except numba.TypingError:
        assert fails
    finally:
        after = gc.isenabled()
        (gc.enable if before else gc.disable)()
    assert set(seen) == {(False, True)}
    assert after == collecting
