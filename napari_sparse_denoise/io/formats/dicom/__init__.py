"""DICOM, through pydicom. Siemens mosaics are placed by nibabel."""

from ..base import Format
from .reading import read
from .series import entries, group, is_dicom
from .writing import check, write

DICOM = Format("DICOM", (".dcm", ".dicom", ".ima"), read, write, check, entries, "nii.gz")

__all__ = ["DICOM", "group", "is_dicom"]
