"""Ordinary images that are easy to harm. Each trial yields (what, figure, at least, at most).

They take the denoiser as an argument, so that a benchmark can run them with other thresholds.
"""

import numpy as np
from scipy import fft, ndimage
from skimage import data

from tests import specimens
from tests.acquisition import OFFSET, camera, complex_noise
from tests.helpers import rms
from tests.specimens import filaments, gaussians, head, jittered, light_at, random_field

ANY = np.inf


def gain(truth, raw, result, where=...):
    """By how many dB the result is nearer the truth than the raw image is."""
    return 20 * np.log10(rms(raw[where], truth[where]) / rms(result[where], truth[where]))


def parallel_mri(denoise, rng):
    truth, radius = 400 * head(160, rng), np.hypot(*(np.indices((160, 160)) - 80))
    level = 10 + 20 * np.exp(-((radius / 30) ** 2))
    raw = np.abs(truth + level * complex_noise(truth.shape, rng))
    result = denoise(raw)
    yield "dB in the centre", gain(truth, raw, result, radius < 20), 7, ANY
    yield "dB at the rim", gain(truth, raw, result, (truth > 200) & (radius > 45)), 5, ANY


def mosaic(denoise, rng):
    truth, quiet = 100 + 200 * filaments(160, rng), np.indices((160, 160))[0] < 50
    raw = rng.normal(truth, np.where(quiet, 2, 20))
    result = denoise(raw)
    yield "dB in the quiet tile", gain(truth, raw, result, quiet), 2, ANY
    yield "dB in the others", gain(truth, raw, result, ~quiet), 7, ANY


def noise_by_frame(denoise, rng):
    truth = np.array([100 + 200 * filaments(96, rng) for _ in range(4)])
    raw = rng.normal(truth, 3.0 ** np.arange(4)[:, None, None])
    result = denoise(raw, axes="TYX")
    yield "dB in the worst frame", min(gain(truth, raw, result, t) for t in range(4)), 2, ANY
    moved = np.abs(result.mean(axis=(1, 2)) / raw.mean(axis=(1, 2)) - 1)
    yield "most that a frame's mean moved", moved.max(), 0, 0.001


def gain_by_depth(denoise, rng):
    truth = 30 + 150 * random_field((16, 64, 64), 2, rng).clip(0)
    gains = np.geomspace(1, 16, 16)[:, None, None]
    raw = gains * rng.poisson(truth / gains)
    result = denoise(raw, axes="ZYX")
    yield "dB at the top", gain(truth, raw, result, np.s_[:3]), 4, ANY
    yield "dB at the bottom", gain(truth, raw, result, np.s_[-3:]), 7, ANY
    yield "light at the bottom", result[-3:].sum() / raw[-3:].sum(), 0.995, 1.005


def registered(denoise, rng):
    truth = np.array([5 + 30 * head(96, rng) for _ in range(4)])
    shifts = (0, 0), (0.5, 0.5), (0.1, 0.5), (0.4, 0.3)
    frames = zip(rng.poisson(truth).astype(float), shifts, strict=True)
    raw = np.array([ndimage.shift(*frame, order=1, mode="nearest") for frame in frames])
    yield "dB in the unmoved frame", gain(truth, raw, denoise(raw, axes="TYX"), 0), 8, ANY


def registered_unrelated(denoise, rng):
    truth = np.array([5 + 30 * head(128, rng) for _ in range(6)])
    shifts = np.r_[[(0, 0)], rng.uniform(0.2, 0.5, (5, 2))]
    frames = zip(rng.poisson(truth).astype(float), shifts, strict=True)
    raw = np.array([ndimage.shift(*frame, order=1, mode="nearest") for frame in frames])
    result, alone = denoise(raw, axes="TYX"), denoise(raw, axes="TYX", span_time=False)
    yield "dB over frame by frame, unmoved", gain(truth, alone, result, 0), -0.5, ANY


def ratio_image(denoise, rng):
    """As MP2RAGE is: the air is noise over the whole range, and the tissue is quiet."""
    tissue = head(160, rng)
    second = 20 * np.minimum(tissue / 0.6, 1)
    first = (tissue - 0.55) * (tissue > 0.05) * second

    def ratio(a, b):
        return 4000 * ((a.conj() * b).real / (np.abs(a) ** 2 + np.abs(b) ** 2 + 1e-9) + 0.5)

    raw = ratio(*(part + complex_noise(tissue.shape, rng) for part in (first, second)))
    inside = ndimage.binary_erosion(tissue > 0.5, iterations=5)
    for modality in None, "mri":
        result = denoise(raw, modality=modality)
        yield "tissue's mean", result[inside].mean() / raw[inside].mean(), 0.99, 1.01
        yield "dB in the head", gain(ratio(first, second), raw, result, inside), 6, ANY


def several_coils(denoise, rng):
    truth = 100 * head(160, rng)
    for coils in 4, 8:
        parts = truth / coils**0.5 + 10 * complex_noise((coils, 160, 160), rng)
        result = denoise(np.linalg.norm(parts, axis=0))
        yield "tissue's mean", result[truth > 50].mean() / truth[truth > 50].mean(), 0.97, 1.03


def zero_filled(denoise, rng):
    def enlarged(image):
        return 4 * np.abs(fft.ifft2(fft.ifftshift(np.pad(fft.fftshift(fft.fft2(image)), 40))))

    signal = 200 * head(80, rng)
    truth, raw = enlarged(signal), enlarged(signal + 15 * complex_noise(signal.shape, rng))
    yield "dB in the head", gain(truth, raw, denoise(raw), truth > 100), 7, ANY


def masked_mri(denoise, rng):
    """With no air to show it, only the modality tells that there is a floor."""
    truth = 40 * head(128, rng)
    raw = np.abs(truth + 10 * complex_noise(truth.shape, rng)) * (truth > 20)
    result = denoise(raw, modality="mri")
    yield "tissue's mean", result[truth > 20].mean() / truth[truth > 20].mean(), 0.98, 1.02
    yield "largest value outside", np.abs(result[truth <= 20]).max(), 0, 0


def coarse_anatomy(denoise, rng):
    """It changes from voxel to voxel, and only the air shows how little noise there is."""
    tissue = np.array([head(64, rng) > 0.3 for _ in range(8)])
    truth = 800 * tissue * np.exp(0.06 * random_field(tissue.shape, (0, 0.4, 0.4), rng))
    raw = np.abs(truth + 10 * complex_noise(truth.shape, rng))
    yield "dB in the tissue", gain(truth, raw, denoise(raw, axes="ZYX"), tissue), -1, ANY


def lines(denoise, rng):
    for name, truth in (
        ("layers", 300 * specimens.layers(128, rng)),
        ("a kymograph", np.tile(100 * specimens.kymograph(128, rng)[0], (128, 1)).T),
    ):
        raw = rng.poisson(truth)
        yield f"dB on {name}", gain(truth, raw, denoise(raw)), 11, ANY


def camera_columns(denoise, rng):
    photons, offsets = 3 + 30 * filaments(192, rng), rng.normal(0, 4, 192)
    left = denoise(camera(photons, rng) + offsets) - 2.2 * photons - OFFSET
    yield "share of the offsets left", left.mean(axis=0) @ offsets / (offsets @ offsets), 0, 0.4


def sparse_counts(denoise, rng):
    cell = np.hypot(*(np.indices((160, 160)) - 80)) < 30
    for around, inside in (0, 0.05), (0.005, 0.2):
        truth = np.where(cell, inside, around)
        raw = rng.poisson(truth)
        result = denoise(raw)
        yield "light", result.sum() / raw.sum(), 0.995, 1.005
        yield "dB", gain(truth, raw, result), 10, ANY


def single_photons(denoise, rng):
    """An EMCCD shows each photon as a lone pixel, far above its read noise."""
    nuclei = specimens.nuclei(192, rng)
    for photons, height in (0.02, 20), (0.1, 60):
        truth = photons * nuclei / nuclei.mean()
        raw = height * rng.gamma(rng.poisson(truth), 1.0) + rng.normal(OFFSET, 1, truth.shape)
        result = denoise(raw)
        yield "light", (result - OFFSET).sum() / (raw - OFFSET).sum(), 0.99, 1.01
        yield "dB", gain(OFFSET + height * truth, raw, result), 12, ANY


def dim_nuclei(denoise, rng):
    nuclei = specimens.distances(240, jittered(240, 40, rng)) < 9
    raw = np.rint(rng.gamma(4 * rng.poisson(np.where(nuclei, 0.5, 0.05)), 2.5))
    yield "their brightness", denoise(raw)[nuclei].mean() / raw[nuclei].mean(), 0.77, 1.05


def small_crops(denoise, rng):
    gains = []
    for picture in 2 * [data.camera(), data.coins(), data.brick()]:
        top, left = rng.integers(40, 240, 2)
        truth = picture[top : top + 32, left : left + 32].astype(float)
        raw = rng.normal(truth, 8)
        gains.append(gain(truth, raw, denoise(raw)))
    yield "dB in the worst", min(gains), -1, ANY
    yield "dB on average", np.mean(gains), 2, ANY


def small_photon_image(denoise, rng):
    truth = 5 + 30 * head(80, rng)
    raw = rng.poisson(truth)
    yield "dB", gain(truth, raw, denoise(raw)), 8, ANY


def undersampled_stars(denoise, rng):
    places = jittered(144, 14, rng)
    for width in 0.25, 0.33:
        raw = camera(5 + gaussians(144, places, width, rng.uniform(200, 3000, len(places))), rng)
        before, after = (light_at(x - OFFSET - 11, places, 1.6) for x in (raw, denoise(raw)))
        yield f"least light that one of width {width} keeps", np.min(after / before), 0.7, ANY


def hot_pixels(denoise, rng):
    photons = 2 + 20 * ndimage.gaussian_filter(filaments(192, rng), 1)
    hot = rng.random(photons.shape) < 0.003
    result = denoise(camera(photons, rng) + hot * rng.uniform(120, 2000, hot.shape))
    yield "share left", np.mean((result - 2.2 * photons - OFFSET)[hot] > 30), 0, 0.04


def equal_faint_spots(denoise, rng):
    places = jittered(252, 14, rng)
    spots = 20 * gaussians(252, places, 1.3)
    raw = rng.normal(spots, 10)
    true, before, after = (light_at(image, places, 3) for image in (spots, raw, denoise(raw)))
    yield "light", after.mean() / true.mean(), 0.8, 1.1
    yield (
        "spread over the raw one",
        after.std() / after.mean() * before.mean() / before.std(),
        0,
        1.3,
    )


def spot_widths(denoise, rng):
    places = jittered(200, 25, rng)
    for width in 0.7, 2.5:
        spots = 45 * gaussians(200, places, width)
        kept, true = (
            light_at(x, places, 2.3 * width) for x in (denoise(rng.normal(spots, 10)), spots)
        )
        yield f"light at a width of {width}", kept.sum() / true.sum(), 0.75, 1.1


def spots_in_a_dim_stack(denoise, rng):
    points = np.zeros((16, 84, 84))
    points[4::8, 14::28, 14::28] = 1
    for depth in 0, 1.3:
        spots = ndimage.gaussian_filter(points, (depth, 1.3, 1.3))
        spots /= spots.max()
        raw = rng.gamma(3 * rng.poisson(0.1 + 4 * spots), 1 / 3)
        after, before = ((x - 0.1)[spots > 0.07].sum() for x in (denoise(raw, axes="ZYX"), raw))
        yield f"light at a depth of {depth}", after / before, 0.8, 1.1


def nothing_there(denoise, rng):
    specks = ndimage.label(np.abs(denoise(rng.normal(0, 1, (320, 320)))) > 1)[1]
    yield "specks as strong as the noise", specks, 0, 2


TRIALS = (parallel_mri, mosaic, noise_by_frame, gain_by_depth, registered, ratio_image)
TRIALS += (registered_unrelated, single_photons)
TRIALS += (several_coils, zero_filled, masked_mri, coarse_anatomy, lines, camera_columns)
TRIALS += (sparse_counts, dim_nuclei, small_crops, small_photon_image, undersampled_stars)
TRIALS += (hot_pixels, equal_faint_spots, spot_widths, spots_in_a_dim_stack, nothing_there)


def shortfalls(trial, denoise, seed=0):
    rows = trial(denoise, np.random.default_rng(seed))
    return [
        f"{trial.__name__}: {what}: {figure:.3g}"
        for what, figure, least, most in rows
        if not least <= figure <= most
    ]
