import os
import shutil
import subprocess
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

from napari_sparse_denoise.algorithms.core import jit
from napari_sparse_denoise.utils.quiet import ignoring
from napari_sparse_denoise.utils.smoothing import gaussian
from napari_sparse_denoise.utils.threads import _serial_blas, by_rows, thread_map, thread_pool
from tests.helpers import flat


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_jobs_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        _serial_blas.__enter__()
        with thread_pool(2):
            _serial_blas.__exit__()
            assert blas_threads() <= {1}
        assert blas_threads() == before


def test_nested_maps_do_not_deadlock():
    with thread_pool(1):
        assert thread_map(lambda a: thread_map(lambda b: a * b, [1, 2]), [1, 3]) == [[1, 2], [3, 6]]


def test_kernels_run_on_a_plain_processor_with_no_writable_cache():
    program = """
import numba.core.caching, numpy as np
numba.core.caching.CacheImpl._locator_classes = []
import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.core import simd
assert simd.LANES == 16
step = np.repeat([0.0, 100.0], 24) + np.zeros((48, 1))
error = nsd.denoise(step + np.random.default_rng(0).normal(0, 10, step.shape), "ksvd") - step
assert error.std() < 4, error.std()
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", program], env=os.environ | generic, check=True)


def test_a_finished_map_is_not_kept_alive_by_helpers_that_never_started():
    release = threading.Event()
    with thread_pool(2) as pool:
        for _ in range(2):
            pool.submit(release.wait)
        made = weakref.ref(thread_map(np.zeros, [1, 2])[0])
        alive = made() is not None
        release.set()
    assert not alive


def test_overlapping_silences_leave_the_filters_and_other_threads_alone():
    before, inside, leave = list(warnings.filters), threading.Event(), threading.Event()

    def other():
        with ignoring():
            inside.set()
            leave.wait()
            warnings.warn("unheard", stacklevel=1)

    with ThreadPoolExecutor(1) as pool:
        with ignoring():
            future = pool.submit(other)
            inside.wait()
        try:
            with pytest.raises(UserWarning):
                warnings.warn("heard", stacklevel=1)
        finally:
            leave.set()
        future.result()
    assert warnings.filters == before


def test_a_change_to_an_inlined_helper_is_compiled_anew(tmp_path):
    core = tmp_path / "package/core"
    core.mkdir(parents=True)
    shutil.copy(jit.__file__, core)
    kernel = "from .jit import kernel\n@kernel\ndef {}(): return {}\n"
    (core / "caller.py").write_text("from .helper import one\n" + kernel.format("two", "2 * one()"))
    program = [sys.executable, "-B", "-c", "from package.core.caller import two; print(two())"]
    for value in (1, 5):
        (core / "helper.py").write_text(kernel.format("one", value))
        assert int(subprocess.check_output(program, cwd=tmp_path)) == 2 * value
        assert list(core.glob("__pycache__/caller*.nbi"))


@given(
    st.tuples(st.integers(1, 6), st.integers(1, 90), st.integers(1, 90)),
    st.tuples(*[st.sampled_from([0, 0.7, 2, 5])] * 3),
)
def test_the_quick_gaussian_is_scipys(shape, widths):
    image = np.float32(flat(shape))
    expected = ndimage.gaussian_filter(image, widths, truncate=3)
    np.testing.assert_allclose(gaussian(image, widths), expected, rtol=1e-5)


@given(st.integers(1, 700), st.integers(0, 9))
def test_working_in_bands_of_rows_changes_nothing(height, reach):
    def widest(image):
        return ndimage.maximum_filter1d(image, 2 * reach + 1, axis=-2)

    image = flat((2, height, 300))
    np.testing.assert_array_equal(by_rows(widest, reach, image), widest(image))
