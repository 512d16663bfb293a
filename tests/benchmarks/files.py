"""Every real file through the command, with no flag but -o, read back by its own library."""

import subprocess
import sys
import tempfile
from pathlib import Path

import mrcfile
import nibabel
import numpy as np
import tifffile

from napari_sparse_denoise.io.naming import pair_up
from napari_sparse_denoise.io.sources import only_source
from tests.benchmarks.common import report, seconds

COMMAND = [sys.executable, "-m", "napari_sparse_denoise.cli"]
FOLDERS = ("formats", "medical", "microscopy/no_truth")


def as_its_library_sees(path):
    if path.name.endswith(".nii.gz"):
        image = nibabel.load(path)
        return image.shape, image.affine.tolist(), image.header.get_zooms()
    if path.suffix == ".map":
        with mrcfile.open(path) as file:
            return file.data.shape, file.voxel_size.item(), int(file.header.mapc)
    with tifffile.TiffFile(path) as file:
        return file.series[0].shape, file.series[0].axes.replace("I", "Q")


def is_kept(source, output):
    before, after = source.read(), only_source(output).read()
    same = all(
        before.size(axis.letter) == after.size(axis.letter)
        and np.isclose(after.axis(axis.letter).step_in(axis.unit), axis.step, rtol=1e-5)
        and bool(after.axis(axis.letter).unit) == bool(axis.unit)
        for axis in before.axes
    )
    same &= before.channel_names == after.channel_names
    same &= before.affine is None or np.allclose(before.affine, after.affine, atol=1e-4)
    if source.path.name == output.name:
        same &= as_its_library_sees(source.path) == as_its_library_sees(output)
    return same


def run(data):
    inputs = [data / folder for folder in FOLDERS]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*COMMAND, "run", *inputs, "-o", folder], stdout=sys.stderr, check=False)
        pairs = pair_up(inputs, Path(folder))
        lost = [source.name for source, out in pairs if not (out.exists() and is_kept(source, out))]
    note = ", ".join([f"of {len(pairs)}", *lost])
    report(
        "Images that fail, or lose axes or calibration", len(lost), at_most=0, digits=0, note=note
    )
    help_ = seconds(lambda: subprocess.run([*COMMAND, "--help"], capture_output=True, check=True))
    report("`sparse-denoise --help`", help_, " s", at_most=1)
