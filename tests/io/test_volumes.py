"""NIfTI and MRC, written and read back by their own libraries."""

import gzip
import json
import struct
import tracemalloc

import mrcfile
import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import napari_sparse_denoise as nsd
from tests.helpers import flat
from tests.io.helpers import QUICK, expected, read, run


@pytest.mark.parametrize(("shape", "axes"), [((20, 24, 6), "XYZ"), ((1, 24, 20), None)])
def test_another_order_of_the_axes_leaves_the_geometry(tmp_path, shape, axes):
    affine = np.array([[0, -2, 0, 5], [1, 0, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1.0]])
    nibabel.Nifti1Image(flat(shape), affine).to_filename(tmp_path / "in.nii")
    nsd.denoise_file(tmp_path / "in.nii", tmp_path / "out.nii", axes=axes, **QUICK)
    result = nibabel.load(tmp_path / "out.nii")
    assert (result.shape, result.affine.tolist()) == (shape, affine.tolist())
    assert result.get_fdata().std() < 4


@pytest.mark.parametrize("suffix", ["nii", "nii.gz"])
@pytest.mark.parametrize("keep_type", [False, True])
def test_an_oblique_nifti_keeps_its_geometry_and_values(tmp_path, suffix, keep_type):
    qform = np.eye(4)
    qform[:3] = np.c_[Rotation.from_rotvec((0.2, 0.3, 0.1)).as_matrix() * (1, 1, 3), (5, 6, 7)]
    sform = qform + 0.01 * np.eye(4, k=1)
    image = nibabel.Nifti1Image(flat((30, 24, 5, 2)).astype(np.int16), None)
    image.set_qform(qform, 1)
    image.set_sform(sform, 4)
    image.header.set_slope_inter(0.5, -30)
    image.header.set_xyzt_units("mm", "msec")
    image.header["pixdim"][4], image.header["descrip"] = 800, b"Secret"
    source, output = (tmp_path / f"{name}.{suffix}" for name in ("in", "out"))
    image.to_filename(source)
    nsd.denoise_file(source, output, keep_type=keep_type, **QUICK)

    result = nibabel.load(output)
    for (matrix, code), wanted in (result.get_qform(True), qform), (result.get_sform(True), sform):
        np.testing.assert_allclose(matrix, wanted, atol=1e-5)
        assert code == (1 if wanted is qform else 4)
    assert (result.header.get_zooms()[3], result.header.get_xyzt_units()) == (800, ("mm", "msec"))
    assert result.get_data_dtype() == (np.int16 if keep_type else np.float32)
    assert b"Secret" not in result.header.binaryblock
    values = expected(nibabel.load(source).get_fdata().T, "TZYX", (1, 3, 1, 1)).T
    np.testing.assert_allclose(result.get_fdata(), values, atol=0.251 * keep_type)
    assert values.mean() == pytest.approx(20, abs=1)


def test_an_mrc_map_keeps_its_cell(tmp_path):
    volume = flat((6, 24, 30)).astype(np.float32)
    with mrcfile.new(tmp_path / "in.map", volume) as file:
        file.voxel_size, file.header.origin, file.header.nxstart = (1.5, 1.5, 3), (1, 2, 3), -4
    nsd.denoise_file(tmp_path / "in.map", tmp_path / "out.mrc", **QUICK)
    assert mrcfile.validate(tmp_path / "out.mrc")
    with mrcfile.open(tmp_path / "out.mrc") as file:
        assert (file.voxel_size.item(), file.header.origin.item()) == ((1.5, 1.5, 3), (1, 2, 3))
        assert file.header.nxstart == -4
        np.testing.assert_array_equal(file.data, expected(volume, "ZYX", (3, 1.5, 1.5)))


VOLUME = flat((30, 24, 5)).astype(np.int16)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz"])
def test_a_false_size_is_refused_before_memory_is_taken(tmp_path, suffix):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1200, 1200, 1200))
    header.set_data_offset(352)
    content = header.binaryblock + bytes(100)
    (tmp_path / f"x.{suffix}").write_bytes(gzip.compress(content) if "gz" in suffix else content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="holds less than its header says"):
            read(tmp_path / f"x.{suffix}")
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_a_damaged_byte_in_a_compressed_nifti_is_noticed(tmp_path):
    packed = bytearray(gzip.compress(nibabel.Nifti1Image(VOLUME, np.eye(4)).to_bytes(), 0))
    packed[2000] ^= 255
    (tmp_path / "x.nii.gz").write_bytes(packed)
    with pytest.raises(ValueError, match="CRC"):
        read(tmp_path / "x.nii.gz")


def test_the_sform_outranks_voxel_sizes_that_were_left_at_one(tmp_path):
    image = nibabel.Nifti1Image(VOLUME, None)
    image.header.set_sform(np.diag([0.5, 0.5, 3, 1]), 1)
    image.to_filename(tmp_path / "x.nii")
    assert read(tmp_path / "x.nii")[0].spacing == [3, 0.5, 0.5]


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.AnalyzeImage])
def test_a_header_and_its_voxels_are_one_image(tmp_path, kind):
    (tmp_path / "in").mkdir()
    kind(VOLUME, np.diag([1, 2, 3, 1])).to_filename(tmp_path / "in/x.hdr")
    assert run(tmp_path / "in", "-o", tmp_path / "out").exit_code == 0
    result = nibabel.load(tmp_path / "out/x.hdr.nii.gz")
    assert result.header.get_zooms() == (1, 2, 3)
    np.testing.assert_array_equal(result.get_fdata().T, expected(VOLUME.T, "ZYX", (3, 2, 1)))


def test_gradients_and_json_go_with_the_result_but_no_patient(tmp_path):
    nibabel.Nifti1Image(VOLUME, np.eye(4)).to_filename(tmp_path / "dwi.1.nii.gz")
    beside = {"bval": "0 1000\r\n", "bvec": "0 1\n0 0\n0 0\n"}
    beside["json"] = json.dumps({"EchoTime": 0.08, "PatientAge": 9, "more": {"PatientName": "X"}})
    for suffix, text in beside.items():
        (tmp_path / f"dwi.1.{suffix}").write_bytes(text.encode())
    nsd.denoise_file(tmp_path / "dwi.1.nii.gz", tmp_path / "out.nii", **QUICK)
    assert all((tmp_path / f"out.{s}").read_bytes() == beside[s].encode() for s in ("bval", "bvec"))
    assert json.loads((tmp_path / "out.json").read_text()) == {"EchoTime": 0.08, "more": {}}

    nsd.denoise_file(tmp_path / "dwi.1.nii.gz", tmp_path / "dwi.1.nii", overwrite=True, **QUICK)
    assert (tmp_path / "dwi.1.json").read_text() == beside["json"]
    (tmp_path / "other.bval").write_text("mine")
    with pytest.raises(FileExistsError, match=r"other\.bval"):
        nsd.denoise_file(tmp_path / "dwi.1.nii.gz", tmp_path / "other.nii", **QUICK)


def patch(path, offset, layout, *values):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(struct.pack(layout, *values))


@pytest.mark.parametrize(
    ("offset", "layout", "values", "dtype"),
    [
        (152, "<ii", (1146047817, 0), np.uint8),
        (152, "<ii", (1146047817, 1), np.int8),
        (76, "<ff", (0, 255), np.uint8),
        (76, "<ff", (-128, 127), np.int8),
    ],
)
def test_bytes_are_signed_as_imod_or_the_range_says(tmp_path, offset, layout, values, dtype):
    stored = flat((4, 24, 30), 128 * (dtype is np.uint8)).astype(dtype)
    mrcfile.write(tmp_path / "x.mrc", stored.view(np.int8))
    patch(tmp_path / "x.mrc", offset, layout, *values)
    np.testing.assert_array_equal(read(tmp_path / "x.mrc")[1], stored)
    if dtype is np.uint8:
        nsd.denoise_file(tmp_path / "x.mrc", tmp_path / "out.mrc", keep_type=True, **QUICK)
        assert mrcfile.read(tmp_path / "out.mrc").mean() == pytest.approx(stored.mean(), abs=0.5)


@pytest.mark.parametrize("order", "<>")
def test_a_tilt_series_keeps_what_its_angles_are_read_by(tmp_path, order):
    angles = np.array([-6000, -2000, 2000, 6000], f"{order}i2")
    with mrcfile.new(tmp_path / "x.st", flat((4, 24, 30)).astype(f"{order}i2")) as file:
        file.set_extended_header(angles)
        file.add_label("Tilt axis angle = 85.3")
        file.header.exttyp, file.voxel_size = b"SERI", 10
    patch(tmp_path / "x.st", 128, f"{order}hh", 2, 1)
    patch(tmp_path / "x.st", 152, f"{order}ii", 1146047817, 4)
    assert read(tmp_path / "x.st")[0].letters == "TYX"
    nsd.denoise_file(tmp_path / "x.st", tmp_path / "out.ali", **QUICK)
    before, after = ((tmp_path / name).read_bytes() for name in ("x.st", "out.ali"))
    assert (after[96:212], after[220:1032]) == (before[96:212], before[220:1032])
    with mrcfile.open(tmp_path / "out.ali") as file:
        assert (file.voxel_size.x, file.data.mean()) == (10, pytest.approx(100, abs=1))


def test_a_packed_map_with_a_skewed_cell_is_placed_rightly(tmp_path):
    with mrcfile.new(tmp_path / "x.map.gz", np.float32(VOLUME), compression="gzip") as file:
        file.voxel_size, file.header.cellb.beta = 2, 120
    assert run(tmp_path / "x.map.gz", "-o", f"{tmp_path}/out/").exit_code == 0
    with mrcfile.open(tmp_path / "out/x.map.gz.mrc") as file:
        assert (file.header.cellb.beta, file.voxel_size.z) == (120, 2)
    nsd.denoise_file(tmp_path / "x.map.gz", tmp_path / "x.nii", **QUICK)
    angstroms = 1e4 * nibabel.load(tmp_path / "x.nii").affine[:3, 2]
    np.testing.assert_allclose(angstroms, (-1, 0, np.sqrt(3)), atol=1e-5)


@pytest.mark.parametrize(
    ("offset", "layout", "value", "words"),
    [
        (8, "<i", 10**9, "holds less"),
        (92, "<i", 2**31 - 1, "holds less"),
        (12, "<i", 101, "4-bit"),
        (96, "<h", -16224, "DeltaVision"),
    ],
)
def test_an_mrc_file_that_would_be_misread_is_refused(tmp_path, offset, layout, value, words):
    mrcfile.write(tmp_path / "x.mrc", VOLUME)
    patch(tmp_path / "x.mrc", offset, layout, value)
    with pytest.raises(ValueError, match=words):
        read(tmp_path / "x.mrc")


def test_spms_affine_is_kept_and_none_is_made_up(tmp_path):
    affine = nibabel.affines.from_matvec(np.diag([-2, 2, 3]), (10, 20, 30))
    nibabel.Spm2AnalyzeImage(VOLUME, affine).to_filename(tmp_path / "spm.hdr")
    nibabel.AnalyzeImage(VOLUME, affine).to_filename(tmp_path / "plain.hdr")
    for name in ("spm", "plain"):
        nsd.denoise_file(tmp_path / f"{name}.hdr", tmp_path / f"{name}.nii", axes="QYX", **QUICK)
    np.testing.assert_allclose(nibabel.load(tmp_path / "spm.nii").affine, affine)
    assert nibabel.load(tmp_path / "plain.nii").header["sform_code"] == 0
