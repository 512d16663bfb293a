"""Every method, on values of every kind."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from PIL import Image, ImageDraw
from skimage import data

import napari_sparse_denoise as nsd
from tests.helpers import flat, noisy, rms


def read_only(array):
    array.flags.writeable = False
    return array


FORMS = {
    **{
        t: lambda a, t=t: a.astype(t)
        for t in ("u1", "u2", "i2", "i4", "i8", "f2", "f4", ">u2", ">f8")
    },
    "read-only": read_only,
    "strided": lambda a: np.repeat(a[::-1], 2, axis=1)[::-1, ::2],
    "fortran": np.asfortranarray,
    "masked": np.ma.masked_array,
    "list": np.ndarray.tolist,
    "dask": lambda a: da.from_array(a, chunks=20),
    "zarr": zarr.array,
    "xarray": lambda a: xr.DataArray(a, dims=("y", "x")),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_result_however_the_values_are_stored(denoiser, form):
    image = np.rint(flat((64, 64)))
    stored = FORMS[form](image.copy())
    result = nsd.denoise(stored, denoiser)
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, nsd.denoise(image, denoiser))
    np.testing.assert_array_equal(stored, image)
    assert result.mean() == pytest.approx(100, abs=0.5)
    assert result.std() < 2.5


@pytest.mark.parametrize(("a", "b"), [(1e-6, 0), (1e-6, 1e-3), (0.37, -1024), (1e6, 3e8)])
def test_result_follows_a_change_of_units(method, photo, a, b):
    image = noisy(photo, 10)
    scaled = nsd.denoise(a * image + b, method).astype(float)
    np.testing.assert_allclose((scaled - b) / a, nsd.denoise(image, method), atol=0.01)


@pytest.mark.parametrize("size", [3, 12])
def test_a_saturated_block_stays_and_does_not_ring(denoiser, size):
    image = flat((96, 96), 20, 8).clip(0).astype(np.uint16)
    image[40 : 40 + size, 40 : 40 + size] = 65535
    result = nsd.denoise(image, denoiser)
    block = image == 65535
    np.testing.assert_allclose(result[block], 65535, atol=0 if size > 4 else 20)
    assert rms(result[~block], 20) < 2.5
    assert np.abs(result[~block] - 20).max() < 30


def test_a_shallow_ramp_on_a_large_offset_has_no_staircase(denoiser):
    ramp = np.tile(np.linspace(20000, 20200, 256), (128, 1))
    result = nsd.denoise(np.rint(noisy(ramp, 20)).astype(np.uint16), denoiser)
    assert rms(result, ramp) < 4
    assert rms(np.diff(result.mean(axis=0)), 200 / 255) < 0.4


@pytest.mark.parametrize("kind", ["single", "border", "scattered", "no-data marker"])
def test_non_finite_pixels_stay_and_the_rest_is_denoised(denoiser, rng, kind):
    image = flat((80, 80)).astype(np.float32)
    if kind == "single":
        image[10, 10], image[40, 50], image[0, 0] = np.nan, np.inf, -np.inf
    elif kind == "border":
        image = np.pad(image, 30, constant_values=np.nan)
    elif kind == "scattered":
        image[rng.random(image.shape) < 0.1] = np.nan
    else:
        image[30, 30] = np.finfo(np.float32).min
    good = np.abs(image) < 1000
    result = nsd.denoise(image, denoiser)
    np.testing.assert_array_equal(result[~good], image[~good])
    assert rms(result[good], 100) < 2.5


def test_masked_pixels_are_kept_and_never_seen(denoiser):
    image = flat((64, 64))
    mask = np.zeros(image.shape, bool)
    mask[20:30, 20:30] = True
    wild = np.where(mask, flat(image.shape, 0, 1e4), image)
    result = nsd.denoise(np.ma.masked_array(wild, mask), denoiser)
    np.testing.assert_array_equal(result.mask, mask)
    np.testing.assert_array_equal(result.data[mask], wild[mask].astype(np.float32))
    assert rms(result.data[~mask], 100) < 2.5


def drawing():
    picture = Image.new("L", (160, 160), 30)
    pen = ImageDraw.Draw(picture)
    pen.ellipse((20, 20, 90, 70), fill=200, outline=90)
    pen.line((0, 150, 159, 90), fill=255)
    pen.text((10, 100), "noise-free", fill=255, font_size=20)
    return np.asarray(picture)


def lettered(background):
    """With lines of thin black text."""
    ink = Image.new("1", background.shape[::-1])
    for row in range(10, 100, 14):
        ImageDraw.Draw(ink).text((5, row), "Channel = 1/3 Frame = 1/7", fill=1)
    return np.where(np.asarray(ink), 0, background)


def test_lettering_is_not_salt_and_pepper():
    image = lettered(flat((160, 400)))
    assert np.median(nsd.denoise(image)[image == 0]) < 20


@pytest.mark.parametrize(
    "image",
    [
        lettered(np.add.outer(np.arange(20, 180), np.zeros(400))),
        np.zeros((40, 40)),
        np.full((3, 40, 40), 7, np.uint8),
        np.full((20, 20), np.nan),
        drawing(),
        data.checkerboard(),
        data.shepp_logan_phantom(),
        np.add.outer(np.arange(64.0), 3 * np.arange(64.0)),
    ],
    ids=["text", "zeros", "constant", "all NaN", "drawing", "checkerboard", "phantom", "gradient"],
)
def test_an_image_without_noise_comes_back_as_it_is(method, image):
    np.testing.assert_allclose(nsd.denoise(image, method), image, atol=1e-4)


def test_padded_ct_keeps_its_padding_and_units(denoiser):
    image = np.full((160, 160), -1024, np.int16)
    tissue = np.hypot(*(np.indices(image.shape) - 80)) < 57
    image[tissue] = np.rint(flat(tissue.sum(), 40, 20))
    assert nsd.estimate_noise(image)[0].sigma == pytest.approx(20, rel=0.15)
    result = nsd.denoise(image, denoiser)
    assert (result[~tissue] == -1024).all()
    assert result[tissue].mean() == pytest.approx(40, abs=1)
    assert rms(result[tissue], 40) < 4


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [
        (np.ones((9, 9), bool), TypeError, "not bool"),
        (np.ones((9, 9), complex), TypeError, "magnitude"),
        (np.ones(99), ValueError, "two axes"),
        (np.ones((1, 99)), ValueError, "a line"),
        (np.ones((0, 9)), ValueError, "empty"),
        ("cells.tif", TypeError, "array of numbers"),
        (flat((16, 16)) * 1e40, ValueError, "float32"),
    ],
)
def test_what_is_no_image_is_refused(method, image, error, message):
    with pytest.raises(error, match=f"image: .*{message}"):
        nsd.denoise(image, method)


@pytest.mark.parametrize(("scale", "offset"), [(0.1, 1e9), (1e-50, 0), (1, 2**40)])
def test_values_that_float32_cannot_hold_are_refused_or_kept_in_their_type(tmp_path, scale, offset):
    image = scale * flat((48, 48)) + offset
    image = image.astype(np.int64) if scale == 1 else image
    for method in ("ddtf", "svr_median"):
        with pytest.raises(ValueError, match="float32 cannot hold"):
            nsd.denoise(image, method)
    nsd.denoise_file(image, tmp_path / "x.npy", "ddtf", keep_type=True)
    assert rms((np.load(tmp_path / "x.npy") - offset) / scale, 100) < 2
