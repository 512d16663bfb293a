"""The non-local methods beside BM3D, and where low rank spends its time."""

import cProfile
import pstats
from functools import partial

import bm3d
import numpy as np

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import Geometry
from napari_sparse_denoise.algorithms.low_rank import LowRank
from napari_sparse_denoise.noise import UnitNoise
from napari_sparse_denoise.utils.threads import thread_pool
from tests.benchmarks.common import report, report_speed, set12, set12_mean
from tests.helpers import noisy


def profile(image):
    method = LowRank().resolve(Geometry((1, *image.shape)))
    profiler = cProfile.Profile()
    with thread_pool(1):
        tile = np.float32(image / 25)[None, None]
        profiler.runcall(method.apply, tile, {}, [UnitNoise()], lambda _: None)
    times = pstats.Stats(profiler).get_stats_profile().func_profiles
    for what, name in (
        ("shrinking groups", "_filter"),
        ("matching", "_match"),
        ("the first estimate", "first_estimate"),
    ):
        share = 100 * times[name].cumtime / times["apply"].cumtime
        report(f"Low rank's time in {what}", share, "%", digits=0)


def run(data):
    for sigma, fast, best in (15, None, 32.65), (25, 30.02, 30.25), (50, None, 27.0):
        peer = set12_mean(data, partial(bm3d.bm3d, sigma_psd=sigma), sigma)
        for quality, least in ("fast", fast), ("best", best):
            ours = partial(nsd.denoise, method="low_rank", sigma=sigma, quality=quality)
            what = f"Low rank, {quality}, Set12, σ = {sigma}"
            note = f"bm3d {peer:.2f}"
            report(what, set12_mean(data, ours, sigma), " dB", at_least=least, note=note)
    for name in ("lssc", "ncsr"):
        ours = partial(nsd.denoise, method=name, sigma=25)
        report(f"{name.upper()}, Set12, σ = 25", set12_mean(data, ours), " dB", at_least=29.8)

    image = noisy(set12(data)["boat"], 25)
    for what, keywords, least in (
        ("low rank, fast", {"method": "low_rank"}, 10),
        ("low rank, best", {"method": "low_rank", "quality": "best"}, 1),
        ("LSSC", {"method": "lssc"}, 1),
        ("NCSR", {"method": "ncsr"}, 1),
    ):
        ours = partial(nsd.denoise, image, sigma=25, **keywords)
        report_speed(f"Speed over bm3d, 512², {what}", ours, partial(bm3d.bm3d, image, 25), least)
    profile(image)
