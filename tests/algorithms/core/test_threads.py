import os
import subprocess
import sys
import threading
import weakref

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from napari_sparse_denoise.algorithms.core.threads import _serial_blas, thread_map, thread_pool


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
