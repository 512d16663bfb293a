import os

# Linux's default layer survives parallel kernels on several threads; the one macOS gets aborts.
os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")

import numpy as np
import pydicom
import pytest
from hypothesis import settings
from pydicom.uid import CTImageStorage
from skimage import data

from napari_sparse_denoise.algorithms import METHODS, ImpulseFilter

FOR_IMAGES = [name for name, kind in METHODS.items() if not kind.series]

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=METHODS)
def any_method(request):
    """The name of each method in turn."""
    return request.param


@pytest.fixture(params=FOR_IMAGES)
def method(request):
    """As `any_method`, without those that need a series."""
    return request.param


@pytest.fixture(
    params=[name for name in FOR_IMAGES if not issubclass(METHODS[name], ImpulseFilter)]
)
def denoiser(request):
    """As `method`, without the impulse filter, which leaves ordinary noise as it is."""
    return request.param


@pytest.fixture(params=["auto", "low_rank", "ksvd", "ddtf"])
def main_denoiser(request):
    """As `denoiser`, for what hangs on the noise's estimate and not on the method."""
    return request.param


@pytest.fixture(scope="session")
def photo():
    """A clean 160×160 photograph, 0 to 255."""
    image = data.camera()[80:240, 170:330].astype(float)
    image.flags.writeable = False
    return image


@pytest.fixture
def write_dicom():
    """Writes (Z, Y, X) HU as sagittal CT slices 2.5 mm apart, under names in another order."""

    def write(folder, units, series="1.2.3", skip=None):
        folder.mkdir(exist_ok=True, parents=True)
        for z, plane in enumerate(units):
            if z == skip:
                continue
            item = pydicom.Dataset()
            item.SOPClassUID, item.Modality = CTImageStorage, "CT"
            item.SeriesInstanceUID, item.PatientName = series, "Secret^Name"
            item.ImageOrientationPatient = [0, 1, 0, 0, 0, -1]
            item.ImagePositionPatient, item.PixelSpacing = [10 - 2.5 * z, 20, 30], [0.5, 0.75]
            item.RescaleSlope, item.RescaleIntercept = 1, -1024 - z
            item.WindowCenter, item.WindowWidth = [40, 400], [80, 2000]
            item.set_pixel_data((plane + 1024 + z).astype(np.uint16), "MONOCHROME2", 16)
            item.save_as(folder / f"IM{series[-1]}{5 * z % len(units)}", enforce_file_format=True)

    return write
