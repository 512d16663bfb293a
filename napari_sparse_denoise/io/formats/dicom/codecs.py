"""A decoding plugin for pydicom, over imagecodecs.

pydicom's own plugin for lossless and 12-bit JPEG is under the GPL.
"""

from contextlib import suppress
from functools import cache
from typing import Any

from ..base import library

_JPEG = "1.2.840.10008.1.2.4."
_CODECS = {
    **{f"{_JPEG}{n}": "jpeg8_decode" for n in (51, 57, 70)},
    **{f"{_JPEG}{n}": "jpegls_decode" for n in (80, 81)},
    **{f"{_JPEG}{n}": "jpeg2k_decode" for n in (90, 91, 201, 202, 203)},
}


@cache
def register() -> None:
    for syntax in _CODECS:
        with suppress(ValueError):  # Another thread came first.
            decoder = library("pydicom.pixels", "medical", "pydicom").get_decoder(syntax)
            decoder.add_plugin(__name__, (__name__, "decode"))


def is_available(syntax: str) -> bool:
    return syntax in _CODECS


def decode(frame: bytes, runner: Any) -> bytes:
    codec, options = _CODECS[runner.transfer_syntax], {}
    if codec == "jpeg8_decode" and runner.samples_per_pixel == 3:
        # The header says what the samples are, and pydicom converts them.
        options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    values = getattr(library("imagecodecs", "medical"), codec)(frame, **options)
    if values.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("a frame has another size than the header says")
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
        runner.set_option("photometric_interpretation", "RGB")
    return bytes(values.astype(runner.pixel_dtype).tobytes())
