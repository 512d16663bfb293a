"""DICOM made by pydicom, and that which it and nibabel ship."""

import gzip
import shutil
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io.dataset import Axis
from napari_sparse_denoise.io.naming import pair_up
from napari_sparse_denoise.io.sources import only_source, sources_in
from napari_sparse_denoise.utils.quiet import ignoring
from tests.helpers import flat
from tests.io.helpers import QUICK, expected, read, run


def test_a_dicom_series_is_sorted_rescaled_and_placed(tmp_path, write_dicom):
    units = np.rint(flat((6, 24, 30), 40) + 50 * np.arange(6)[:, None, None])
    write_dicom(tmp_path / "scan", units)
    np.testing.assert_array_equal(read(tmp_path / "scan")[1], units)
    nsd.denoise_file(tmp_path / "scan", tmp_path / "out.nii", **QUICK)
    result = nibabel.load(tmp_path / "out.nii")
    # Column 2 of row 4 of slice 1 is at (7.5, 21.5, 28) in DICOM's left-posterior-superior.
    np.testing.assert_allclose(result.affine @ (2, 4, 1, 1), (-7.5, -21.5, 28, 1))
    np.testing.assert_allclose(result.get_fdata().mean((0, 1)), units.mean((1, 2)), atol=1)
    assert not any(b"Secret" in path.read_bytes() for path in tmp_path.glob("out*"))


def test_dicom_series_are_told_apart_and_a_missing_slice_is_noticed(tmp_path, write_dicom):
    write_dicom(tmp_path, flat((6, 8, 8)))
    write_dicom(tmp_path, flat((6, 8, 8)), series="1.2.4", skip=2)
    whole, gapped = sources_in(tmp_path)
    assert (whole.read().data.shape, whole.read().window) == ((6, 8, 8), (0, 80))
    with pytest.raises(ValueError, match="missing"):
        gapped.read()


PYDICOM = Path(pydicom.__file__).parent / "data/test_files"
NIBABEL = Path(nibabel.__file__).parent / "nicom/tests/data"
PLANES = flat((6, 24, 30)).astype(np.uint16)


def item(**attributes):
    made = pydicom.Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


def save(path, pixels, kind="MRImageStorage", photometric="MONOCHROME2", **attributes):
    usual = {"StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.2.3", "PatientName": "Secret"}
    file = item(SOPClassUID=getattr(pydicom.uid, kind), **usual | attributes)
    file.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    path.parent.mkdir(exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


def enhanced(path, frames):
    """`frames` has each one's pixels, depth, time index and slope."""
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.7])],
    )
    own = [
        item(
            FrameContentSequence=[item(TemporalPositionIndex=time)],
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, depth])],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=0)],
        )
        for _, depth, time, slope in frames
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": own}
    pixels = np.array([frame[0] for frame in frames])
    return save(path, pixels, "EnhancedMRImageStorage", Modality="MR", **groups)


def unpacked(name, folder):
    (folder / name).write_bytes(gzip.decompress((NIBABEL / f"{name}.gz").read_bytes()))
    return folder / name


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations(range(6)), st.sampled_from([1, 2, 3]))
def test_frames_in_any_order_are_sorted_and_rescaled_one_by_one(tmp_path, order, times):
    depth = 6 // times
    frames = [(PLANES[n], 2 * (n % depth), 1 + n // depth, 1 + n / 2) for n in order]
    dataset, values = read(enhanced(tmp_path / "x.dcm", frames))
    assert dataset.letters == ("ZYX" if times == 1 else "TZYX")
    assert [dataset.axis(letter).step_in("mm") for letter in "ZYX"] == [2, 0.5, 0.7]
    wanted = PLANES * (1 + np.arange(6) / 2)[:, None, None]
    np.testing.assert_array_equal(values, wanted.reshape(times, depth, 24, 30).squeeze())


def test_slices_of_times_and_echoes_make_one_image_until_a_file_is_lost(tmp_path):
    image = flat((2, 3, 2, 16, 16)).astype(np.uint16)
    for echo, time, z in np.ndindex(2, 3, 2):
        tags = {"EchoNumbers": echo + 1, "AcquisitionTime": f"1200{10 + 5 * time}"}
        tags |= {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        save(tmp_path / f"{z}{-time}{echo}.dcm", image[echo, time, z], **tags)
    shutil.copy(tmp_path / "000.dcm", tmp_path / "000 copy.dcm")
    dataset, values = read(tmp_path)
    assert (dataset.letters, dataset.axis("T").step_in("s")) == ("CTZYX", 5)
    np.testing.assert_array_equal(values, image)
    (tmp_path / "101.dcm").unlink()
    with pytest.raises(ValueError, match="is a file missing"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("tags", "axis"),
    [
        ({"FrameTimeVector": [0, *[33] * 5]}, Axis("T", 33, "millisecond")),
        ({"FrameTime": 40}, Axis("T", 40, "millisecond")),
        ({"FrameTimeVector": [0, 10, 10, 10, 90, 90]}, Axis("T")),
        ({"SliceVector": [*range(1, 7)], "SpacingBetweenSlices": 4}, Axis("Z", 4, "millimeter")),
        ({}, Axis("Q")),
    ],
)
def test_frames_are_depth_or_time_only_where_the_file_says(tmp_path, tags, axis):
    assert read(save(tmp_path / "x.dcm", PLANES, **tags))[0].axes[0] == axis


def with_table(path):
    table = item(LUTDescriptor=[256, 0, 16])
    table.add_new("LUTData", "OW", (10 * np.arange(256)).astype("<u2").tobytes())
    return save(path, PLANES[0], "ComputedRadiographyImageStorage", ModalityLUTSequence=[table])


def test_a_lookup_table_and_a_real_world_mapping_are_applied(tmp_path):
    np.testing.assert_array_equal(read(with_table(tmp_path / "x.dcm"))[1], 10 * PLANES[0])
    mapping = [item(RealWorldValueSlope=0.25, RealWorldValueIntercept=3.0)]
    path = save(tmp_path / "map.dcm", PLANES[0], RealWorldValueMappingSequence=mapping)
    np.testing.assert_array_equal(read(path)[1], PLANES[0] / 4 + 3)


def test_a_negative_keeps_its_values_and_its_look(tmp_path):
    path = save(tmp_path / "x.dcm", PLANES[0], photometric="MONOCHROME1")
    np.testing.assert_array_equal(read(path)[1], PLANES[0])
    for name in ("out.tif", "out.dcm"):
        nsd.denoise_file(path, tmp_path / name, **QUICK)
        assert read(tmp_path / name)[0].black


def test_a_tilted_gantry_gives_an_sform_and_no_qform(tmp_path):
    cosine, sine = np.cos(0.35), np.sin(0.35)
    for z in range(4):
        tags = {"ImageOrientationPatient": [1, 0, 0, 0, f"{cosine:.6f}", f"{-sine:.6f}"]}
        tags |= {"ImagePositionPatient": [0, 0, 5 * z], "PixelSpacing": [1, 1]}
        save(tmp_path / f"scan/{z}.dcm", PLANES[z], **tags)
    nsd.denoise_file(tmp_path / "scan", tmp_path / "out.nii", **QUICK)
    result = nibabel.load(tmp_path / "out.nii")
    assert result.get_qform(coded=True)[1] == 0
    wanted = -2, -10 * cosine, 15 - 10 * sine, 1
    np.testing.assert_allclose(result.get_sform() @ (2, 10, 3, 1), wanted, atol=1e-4)


def test_radiographs_of_one_series_are_separate_images(tmp_path):
    for n in range(2):
        kind = "DigitalXRayImageStorageForPresentation"
        save(tmp_path / f"{n}.dcm", PLANES[n], kind, Modality="DX", ImagerPixelSpacing=[0.1, 0.1])
    datasets = [source.read() for source in sources_in(tmp_path)]
    np.testing.assert_array_equal([dataset.data for dataset in datasets], PLANES[:2])
    assert datasets[0].axis("X").step_in("mm") == 0.1


def test_a_report_among_the_slices_is_passed_over_but_a_broken_slice_is_not(tmp_path, write_dicom):
    write_dicom(tmp_path, PLANES)
    shutil.copy(PYDICOM / "test-SR.dcm", tmp_path)
    np.testing.assert_array_equal(read(tmp_path)[1], PLANES)
    with pytest.raises(ValueError, match="not an image"):
        read(tmp_path / "test-SR.dcm")
    for length in (400, 1500):
        (tmp_path / "IM30").write_bytes((tmp_path / "IM31").read_bytes()[:length])
        outcome = run(tmp_path, "-o", tmp_path / "out", "--overwrite")
        assert outcome.exit_code == 1


def mosaic_of_noise(path):
    file = pydicom.dcmread(NIBABEL / "0.dcm")
    file.set_pixel_data(flat((7 * 16, 7 * 12)).astype(np.uint16), "MONOCHROME2", 12)
    file.save_as(path)
    return path


def test_a_mosaic_is_unpacked_where_nibabel_puts_it(tmp_path):
    path = mosaic_of_noise(tmp_path / ".x.dcm")
    with ignoring():
        from nibabel.nicom import dicomwrappers

        mosaic = dicomwrappers.wrapper_from_file(path)
    dataset, values = read(path)
    np.testing.assert_array_equal(values, np.moveaxis(mosaic.get_data(), 2, 0))
    wanted = mosaic.affine @ (3, 2, 47, 1) * (-1, -1, 1, 1)
    np.testing.assert_allclose(dataset.affine @ (2, 3, 47, 1), wanted, atol=1e-3)
    for name in ("siemens_dwi_0.dcm", "siemens_dwi_1000.dcm"):
        unpacked(name, tmp_path)
    assert read(tmp_path)[1].shape == (2, 48, 128, 128)


def test_a_dose_is_in_gray_and_a_millimetre_is_a_size(tmp_path):
    dataset, dose = read(PYDICOM / "rtdose.dcm")
    assert (dose.mean(), dataset.spacing) == (pytest.approx(1.01, abs=0.01), [5, 10, 10])
    axes = only_source(unpacked("philips_mprage.dcm", tmp_path)).read().axes
    assert axes == tuple(Axis(letter, 1, "millimeter") for letter in "ZYX")


@pytest.mark.parametrize(
    "kind", ["jp2klossless", "jpeg_ls_lossless", "RLE", "bigendian", "implicit"]
)
def test_every_encoding_gives_the_same_values(kind):
    wanted = pydicom.dcmread(PYDICOM / "MR_small.dcm").pixel_array
    np.testing.assert_array_equal(read(PYDICOM / f"MR_small_{kind}.dcm")[1], wanted)


@pytest.mark.parametrize(("syntax", "error"), [("JPEGLosslessSV1", 0), ("JPEGExtended12Bit", 8)])
def test_jpeg_of_12_bits_is_read(tmp_path, syntax, error):
    plane = 8 * PLANES[0]
    frame = imagecodecs.jpeg8_encode(
        plane, 1 if not error else 100, lossless=not error, bitspersample=12
    )
    file = pydicom.dcmread(save(tmp_path / "x.dcm", plane))
    file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    file.PixelData, file.BitsStored = pydicom.encaps.encapsulate([frame]), 12
    file["PixelData"].VR = "OB"
    file.save_as(tmp_path / "x.dcm")
    np.testing.assert_allclose(read(tmp_path / "x.dcm")[1], plane, atol=error)


@pytest.mark.parametrize("name", ["SC_rgb_jpeg_gdcm", "SC_rgb_jpeg_dcmtk", "SC_rgb_gdcm_KY"])
def test_colour_goes_into_a_folder_as_tiff(tmp_path, name):
    assert run(PYDICOM / f"{name}.dcm", "-o", f"{tmp_path}/").exit_code == 0
    wanted = pydicom.dcmread(PYDICOM / "SC_rgb_rle.dcm").pixel_array
    assert np.abs(tifffile.imread(tmp_path / f"{name}.dcm.tif") - wanted).mean() < 2


@pytest.mark.parametrize("claim", [{"NumberOfFrames": 2**30}, {"Rows": 60000, "Columns": 60000}])
def test_a_size_that_the_file_cannot_hold_is_refused(tmp_path, claim):
    file = pydicom.dcmread(save(tmp_path / "x.dcm", PLANES))
    file.update(claim)
    file.save_as(tmp_path / "x.dcm")
    with pytest.raises(ValueError, match="holds less"):
        read(tmp_path / "x.dcm")


def test_a_series_is_written_as_a_derived_one(tmp_path, write_dicom):
    units = np.rint(flat((6, 24, 30), 40))
    write_dicom(tmp_path / "scan", units)
    assert (
        "patient tags" in run(tmp_path / "scan", "-o", tmp_path / "out", "--format", "dcm").stdout
    )
    folder = tmp_path / "out/scan.dcm"
    result, wanted = read(folder), expected(units, "ZYX", (2.5, 0.5, 0.75))
    np.testing.assert_allclose(result[1], wanted, atol=0.5001)
    np.testing.assert_array_equal(result[0].affine, read(tmp_path / "scan")[0].affine)

    old, new = ([*map(pydicom.dcmread, sorted(f.iterdir()))] for f in (tmp_path / "scan", folder))
    assert len({file.SOPInstanceUID for file in old + new}) == 12
    assert len({file.SeriesInstanceUID for file in old + new}) == 2
    for source, file in zip(old, new, strict=True):
        assert (file.PatientName, file.ImageType[0]) == ("Secret^Name", "DERIVED")
        assert "denoised" in file.SeriesDescription.lower()
        assert file.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
        assert file.file_meta.MediaStorageSOPInstanceUID == file.SOPInstanceUID

    assert "Kept" in run(tmp_path / "scan", "-o", folder).stdout
    assert "Wrote" in run(tmp_path / "scan", "-o", folder, "--overwrite", "--seed", 1).stdout
    assert [source.path.name for source, _ in pair_up([tmp_path], tmp_path / "more")] == ["scan"]
    (folder / "notes.txt").write_text("mine")
    assert "never replaced" in run(tmp_path / "scan", "-o", folder, "--overwrite").stderr


def dark(path, top):
    """Unsigned, with less noise than it is said to have, so that it rings below zero."""
    plane = flat((48, 48), 1, 1).clip(0)
    plane[20:24, 20:24], plane[40:] = 60, flat((8, 48), top - 200, 30)
    return save(path, plane.astype(np.uint16), Modality="MR")


SOURCES = {
    "slopes": (lambda p: enhanced(p, [(PLANES[n], -2 * n, 1, 1 + n / 2) for n in range(6)]), 3.5),
    "table": (with_table, 1),
    "mosaic": (mosaic_of_noise, 1),
    "JPEG 2000": (lambda _: PYDICOM / "MR_small_jp2klossless.dcm", 1),
    "big-endian": (lambda _: PYDICOM / "MR_small_bigendian.dcm", 1),
    "dose": (lambda _: PYDICOM / "rtdose.dcm", 1.2e-6),
    "dips below zero": (lambda path: dark(path, 4000), 1),
    "fills its range": (lambda path: dark(path, 65535), 2),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_written_file_is_within_half_a_stored_step(tmp_path, kind):
    make, step = SOURCES[kind]
    source, keywords = make(tmp_path / "x.dcm"), {"method": "ddtf", "n_iter": 0, "sigma": 30}
    for name in ("out.dcm", "out.npy"):
        nsd.denoise_file(source, tmp_path / name, **keywords)
    (dataset, values), exact = read(tmp_path / "out.dcm"), np.load(tmp_path / "out.npy")
    if kind in ("dips below zero", "fills its range"):
        assert exact.min() < -1
    np.testing.assert_allclose(values, exact, atol=0.51 * step)
    np.testing.assert_array_equal(dataset.affine, read(source)[0].affine)


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "ome.zarr", "nii", "mrc", "npy"])
def test_no_other_format_carries_the_patient(tmp_path, write_dicom, suffix):
    write_dicom(tmp_path / "scan", PLANES)
    nsd.denoise_file(tmp_path / "scan", tmp_path / f"out/x.{suffix}", **QUICK)
    written = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert written
    assert not any(b"Secret" in content for content in written)


def test_only_dicom_becomes_dicom(tmp_path):
    with pytest.raises(ValueError, match="only from DICOM"):
        nsd.denoise_file(PLANES, tmp_path / "x.dcm")


@pytest.mark.parametrize(
    ("step", "tags"), [(0.009, {"PixelSpacing": [0.009] * 2}), (2, {"Modality": "XA"})]
)
def test_thin_slices_and_those_with_only_a_position_are_a_stack(tmp_path, step, tags):
    for z, plane in enumerate(PLANES):
        save(tmp_path / f"{z}.dcm", plane, ImagePositionPatient=[0, 0, round(step * z, 6)], **tags)
    assert read(tmp_path)[0].axes[0] == Axis("Z", step, "millimeter")


@pytest.mark.parametrize(
    ("tags", "seconds"),
    [
        ({"TriggerTime": [512, 498, 505], "AcquisitionTime": ["100000", "100002", "100004"]}, 2),
        ({"TriggerTime": [0, 0, 0], "AcquisitionTime": ["235958", "000000", "000002"]}, 2),
        ({"TriggerTime": [0, 40, 80], "AcquisitionTime": ["100003", "100001", "100002"]}, 0.04),
        ({"TemporalPositionIdentifier": [1, 2, 3], "InstanceNumber": [1, 1, 1]}, 1),
    ],
)
def test_repeats_are_ordered_by_the_clock_that_runs(tmp_path, tags, seconds):
    for t in range(3):
        own = {"InstanceNumber": t} | {name: values[t] for name, values in tags.items()}
        path = save(tmp_path / f"{9 - t}.dcm", PLANES[t], ImagePositionPatient=[0, 0, 0], **own)
        file = pydicom.dcmread(path)
        file.SOPInstanceUID = "1.2.3.4"  # As a careless anonymiser leaves them.
        file.save_as(path)
    dataset, values = read(tmp_path)
    np.testing.assert_array_equal(values, PLANES[:3])
    assert dataset.axis("T").step_in("s") == seconds
