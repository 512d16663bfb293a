"""TIFFs as programs and instruments write them."""

import json
import shutil
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io.dataset import Axis
from napari_sparse_denoise.io.formats.tiff import reading, writing
from napari_sparse_denoise.io.naming import pair_up
from tests.helpers import flat
from tests.io.helpers import QUICK, STACK, expected, read, run


@pytest.mark.parametrize("name", ["x.tif", "µ é IMG.TIF"])
@pytest.mark.parametrize("keywords", [{}, {"compression": "lzw"}, {"byteorder": ">"}])
def test_an_imagej_hyperstack_keeps_its_axes_and_calibration(tmp_path, name, keywords):
    metadata = {"axes": "ZCYX", "spacing": 0.4, "unit": r"\u00B5m", "mode": "composite"}
    tifffile.imwrite(
        tmp_path / name, STACK, imagej=True, resolution=(10, 8), metadata=metadata, **keywords
    )
    nsd.denoise_file(tmp_path / name, tmp_path / "out" / name, **QUICK)
    with tifffile.TiffFile(tmp_path / "out" / name) as file:
        assert (file.series[0].axes, file.pages.first.resolution) == ("ZCYX", (10, 8))
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (0.4, "um")
        assert file.imagej_metadata["mode"] == "composite"
        np.testing.assert_array_equal(file.asarray(), expected(STACK, "ZCYX", (0.4, 1, 0.125, 0.1)))


def test_an_ome_tiff_keeps_its_sizes_and_names_as_text(tmp_path):
    names = ['<b>"µ" & GFP', "DAPI"]
    sizes = {"PhysicalSizeX": 110, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.11}
    metadata = {"axes": "TCYX", "TimeIncrement": 2.5, "Channel": {"Name": names}, **sizes}
    tifffile.imwrite(tmp_path / "in.ome.tif", STACK, metadata=metadata, bigtiff=True)
    nsd.denoise_file(tmp_path / "in.ome.tif", tmp_path / "out.tif", compress=True, **QUICK)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (file.series[0].axes, file.pages.first.compression) == ("TCYX", 8)
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XY"] == [0.11, 0.11]
    assert pixels["TimeIncrement"] == 2.5
    assert [channel["Name"] for channel in pixels["Channel"]] == names


@pytest.mark.parametrize("axes", ["ZYX", "QYX"])
def test_three_planes_are_not_written_as_rgb(tmp_path, axes):
    nsd.denoise_file(flat((3, 20, 20)), tmp_path / "out.tif", axes=axes, **QUICK)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (len(file.pages), file.series[0].axes) == (3, axes)


def test_large_tiffs_are_read_and_written_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_SMALL", 100)
    monkeypatch.setattr(writing, "_SMALL", 100)
    monkeypatch.setattr(writing, "_CLASSIC_LIMIT", 100)
    image = flat((2, 530, 600)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", image, compression="zlib", metadata={"axes": "TYX"})
    nsd.denoise_file(tmp_path / "in.tif", tmp_path / "out.tif", **QUICK)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.is_bigtiff, file.pages.first.is_tiled) == (True, True)
        np.testing.assert_array_equal(file.asarray(), expected(image, "TYX"))


@pytest.mark.parametrize("share", [0.3, 0.6, 0.85])
@pytest.mark.parametrize("keywords", [{"imagej": True}, {"ome": True}, {"metadata": None}, {}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_that_is_cut_short_is_refused(tmp_path, keywords, share, compression):
    path = tmp_path / "x.tif"
    tifffile.imwrite(path, STACK[:, 0], compression=compression, **keywords)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="cannot be read as TIFF"):
        read(path)


@pytest.mark.parametrize("how", ["marked as RGBA", "page by page"])
def test_a_stack_as_scripts_save_it_is_a_stack(tmp_path, how):
    stack, path = STACK[:4, 0], tmp_path / "in.tif"
    if how == "page by page":
        for plane in stack:
            tifffile.imwrite(path, plane, append=True)
    else:
        tifffile.imwrite(path, stack, photometric="rgb", planarconfig="separate")
    nsd.denoise_file(path, tmp_path / "out.tif", **QUICK)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected(stack, "QYX"))


def test_imagej_channels_that_are_stored_as_colours_are_not_mixed(tmp_path):
    image = np.moveaxis(STACK[:3, 0], 0, -1)
    marked = {"description": "ImageJ=1.5\nchannels=3\n", "metadata": None}
    tifffile.imwrite(tmp_path / "in.tif", image, photometric="rgb", **marked)
    nsd.denoise_file(tmp_path / "in.tif", tmp_path / "out.tif", **QUICK)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected(image, "YXC"))


@pytest.mark.parametrize("imagej", [False, True])
def test_a_page_that_keeps_its_stacks_description_is_read(tmp_path, imagej):
    tifffile.imwrite(tmp_path / "stack.tif", STACK[:, 0], imagej=imagej)
    with Image.open(tmp_path / "stack.tif") as picture:
        picture.save(tmp_path / "page.tif", compression="tiff_lzw")
    np.testing.assert_array_equal(read(tmp_path / "page.tif")[1], STACK[0, 0])


@pytest.mark.parametrize(
    "unit", ["um", "µm", "\N{GREEK SMALL LETTER MU}m", "micron", "Microns", "?m"]
)
def test_micrometres_are_known_however_they_are_spelt(tmp_path, unit):
    tifffile.imwrite(tmp_path / "x.tif", STACK[0, 0], resolution=(5, 5), metadata={"unit": unit})
    assert read(tmp_path / "x.tif")[0].axis("X") == Axis("X", 0.2, "micrometer")


def test_every_file_of_a_split_ome_tiff_is_an_input(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in (0, 1)
    )
    for c in (0, 1):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
            f'Type="uint16" SizeX="30" SizeY="24" SizeC="2" SizeZ="1" SizeT="1">{planes}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", STACK[0, c], description=xml, metadata=None)
    np.testing.assert_array_equal(read(tmp_path / "0.ome.tif")[1], STACK[0])
    assert len(pair_up([tmp_path], tmp_path / "out")) == 1
    with pytest.raises(ValueError, match="overwrite an input"):
        nsd.denoise_file(tmp_path / "0.ome.tif", tmp_path / "1.ome.tif", overwrite=True)


SCHEMA = 'xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
RAMP = np.tile(np.arange(256, dtype=np.uint16), (3, 1))
GREY = STACK[0, 0].astype(np.uint8)


def ome_image(number, data, size=0.1, z=5, more=""):
    return (
        f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYZCT" '
        f'Type="uint16" SizeX="30" SizeY="24" SizeZ="{z}" SizeC="1" SizeT="1" '
        f'PhysicalSizeX="{size}"><Channel ID="Channel:{number}:0"/>{data}{more}</Pixels></Image>'
    )


def link(name, count=5, first=0):
    return (
        f'<TiffData FirstZ="{first}" IFD="0" PlaneCount="{count}">'
        f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
    )


def ome_xml(name, content):
    return f'<?xml version="1.0"?><OME {SCHEMA} UUID="urn:uuid:{name}">{content}</OME>'


def write_ome(path, values, content, **keywords):
    xml = ome_xml(path.name, content)
    tifffile.imwrite(
        path, values, description=xml, metadata=None, photometric="minisblack", **keywords
    )


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_each_position_has_its_own_pixels_and_size_wherever_it_lies(tmp_path, compression):
    folder, names = tmp_path / "in", ["a.ome.tif", "b.ome.tif"]
    folder.mkdir()
    images = "".join(ome_image(n, link(name), (n + 1) / 10) for n, name in enumerate(names))
    for n, name in enumerate(names):
        write_ome(folder / name, STACK[:, n], images, compression=compression)
    assert [out.name for _, out in pair_up([folder], tmp_path / "out")] == names
    shutil.copy(folder / names[1], tmp_path / "renamed.tif")
    for n, path in (0, folder / names[0]), (1, folder / names[1]), (1, tmp_path / "renamed.tif"):
        dataset, values = read(path)
        np.testing.assert_array_equal(values, STACK[:, n])
        assert dataset.axis("X").step == (n + 1) / 10


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("kind", ["companion", "plain members", "first file"])
def test_a_set_counts_once_however_it_is_named(tmp_path, monkeypatch, kind, large):
    monkeypatch.setattr(reading, "_SMALL", 100 if large else 10**9)
    folder = tmp_path / "in"
    folder.mkdir()
    image = ome_image(0, link("a.ome.tif", 2) + link("b.ome.tif", 3, first=2))
    master = "a.ome.tif" if kind == "first file" else "set.companion.ome"
    for name, planes in ("a.ome.tif", STACK[:2, 0]), ("b.ome.tif", STACK[2:, 0]):
        pointer = f'<BinaryOnly MetadataFile="{master}" UUID="urn:uuid:{master}"/>'
        if kind == "plain members":
            tifffile.imwrite(
                folder / name, planes, ome=False, metadata=None, photometric="minisblack"
            )
        else:
            write_ome(folder / name, planes, image if name == master else pointer)
    if kind != "first file":
        (folder / master).write_text(ome_xml(master, image))

    for inputs in [folder], sorted(folder.iterdir()), [folder / master]:
        ((source, _),) = pair_up(inputs, tmp_path / "out")
        dataset = source.read()
        assert (dataset.letters, dataset.axis("X").step) == ("ZYX", 0.1)
        np.testing.assert_array_equal(dataset.data[:, :, :], STACK[:, 0])
    (folder / "b.ome.tif").rename(folder / "c")
    with pytest.raises(ValueError, match=r"b\.ome\.tif, which is missing"):
        read(folder / master)


def test_a_lookup_table_only_tints_an_ome_tiff(tmp_path):
    table = np.outer((0, 1, 0), np.arange(2**16)).astype(np.uint16)
    xml = ome_xml("x", ome_image(0, "<TiffData/>"))
    tifffile.imwrite(
        tmp_path / "x.tif", STACK[:, 0], description=xml, metadata=None, colormap=table
    )
    dataset, values = read(tmp_path / "x.tif")
    np.testing.assert_array_equal(values, STACK[:, 0])
    assert dataset.channel_colours == ((0, 255, 0),)


@pytest.mark.parametrize("top", [1, 257])
def test_a_grey_palette_of_8_or_16_bits_is_grey(tmp_path, top):
    tifffile.imwrite(tmp_path / "x.tif", GREY, colormap=top * RAMP)
    np.testing.assert_array_equal(read(tmp_path / "x.tif")[1], GREY)


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (34118, "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.5 nm\r\n"),
        (34682, "[Scan]\r\nPixelWidth=2.5e-009\r\nPixelHeight=2.5e-009\r\n"),
    ],
)
def test_an_annotated_sem_image_stays_grey_and_keeps_its_pixel_size(tmp_path, code, text):
    palette, image = 257 * RAMP, GREY.copy()
    palette[:, 1:4], image[:2] = 65535 * np.eye(3), 2
    tags = [(code, "s", 0, text, True)]
    tifffile.imwrite(tmp_path / "x.tif", image, colormap=palette, extratags=tags, metadata=None)
    np.testing.assert_array_equal(read(tmp_path / "x.tif")[1], image)
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "out.tif", **QUICK)
    assert read(tmp_path / "out.tif")[0].axis("Y").step_in("nm") == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        ({"cf": 0, "c0": -32768, "c1": 1}, lambda x: x - 32768),
        ({"cf": 1, "c0": 1, "c1": 0.5, "c2": 0.25}, lambda x: 1 + x / 2 + x**2 / 4),
    ],
)
def test_imagejs_calibration_function_is_applied(tmp_path, function, wanted):
    metadata = function | {"min": 90, "max": 110, "unit": "mm", "xorigin": 20}
    tifffile.imwrite(tmp_path / "x.tif", STACK[0, 0], imagej=True, metadata=metadata)
    np.testing.assert_array_equal(read(tmp_path / "x.tif")[1], wanted(STACK[0, 0].astype(float)))
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "out.tif", keep_type=True, **QUICK)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.asarray().mean() == pytest.approx(wanted(100), rel=0.03)
        assert (file.imagej_metadata["min"], file.imagej_metadata["xorigin"]) == (wanted(90), 20)
        assert "cf" not in file.imagej_metadata


def test_another_calibration_function_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", GREY, imagej=True, metadata={"cf": 7, "c0": 1})
    with pytest.raises(ValueError, match="calibration function"):
        read(tmp_path / "x.tif")


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_ycbcr_is_read_as_rgb(tmp_path, compression):
    red = Image.new("RGB", (32, 32), (204, 34, 34))
    values = np.asarray(red if compression == "jpeg" else red.convert("YCbCr"))
    kind = "rgb" if compression == "jpeg" else "ycbcr"
    tifffile.imwrite(tmp_path / "x.tif", values, photometric=kind, compression=compression)
    np.testing.assert_allclose(read(tmp_path / "x.tif")[1], np.asarray(red), atol=2)


def test_a_negative_looks_as_it_did_as_png_and_as_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", GREY, photometric="miniswhite")
    for name in ("out.png", "out.tif"):
        nsd.denoise_file(tmp_path / "x.tif", tmp_path / name, keep_type=True, **QUICK)
        with Image.open(tmp_path / name) as picture:
            assert np.mean(picture.convert("L")) == pytest.approx(255 - GREY.mean(), abs=1)


def test_an_ome_result_keeps_times_positions_colours_and_instruments(tmp_path):
    import ome_types

    planes = "".join(
        f'<Plane TheZ="{z}" TheT="0" TheC="0" DeltaT="{z / 2}" PositionX="100" PositionXUnit="µm" '
        f'PositionZ="{2 * z}" PositionZUnit="µm"/>'.replace("µ", "&#181;")
        for z in range(5)
    )
    image = ome_image(0, "<TiffData/>", more=planes)
    image = image.replace(':0"/>', ':0" Color="16711935" EmissionWavelength="510"/>')
    image = image.replace(
        "<Pixels", '<Description>Secret</Description><ObjectiveSettings ID="Objective:0"/><Pixels'
    )
    lens = '<Instrument ID="Instrument:0"><Objective ID="Objective:0" LensNA="1.4"/></Instrument>'
    write_ome(tmp_path / "x.ome.tif", STACK[:, 0], lens + image)
    nsd.denoise_file(tmp_path / "x.ome.tif", tmp_path / "out.ome.tif", **QUICK)

    ome = ome_types.from_tiff(tmp_path / "out.ome.tif", validate=True)
    pixels = ome.images[0].pixels
    assert [(p.delta_t, p.position_x) for p in pixels.planes] == [(z / 2, 100) for z in range(5)]
    channel = pixels.channels[0]
    assert (channel.color.as_rgb_tuple(), channel.emission_wavelength) == ((0, 255, 0), 510)
    assert (pixels.physical_size_z, ome.instruments[0].objectives[0].lens_na) == (2, 1.4)
    assert b"Secret" not in (tmp_path / "out.ome.tif").read_bytes()
    assert read(tmp_path / "out.ome.tif")[0].axis("X").origin == 100


@pytest.mark.parametrize("keep_type", [False, True])
def test_imagejs_lookup_table_is_kept_but_not_a_header_in_a_label(tmp_path, keep_type):
    green = (257 * RAMP * [[0], [1], [0]]).astype(np.uint16)
    metadata = {"Labels": ["first\n0010,0010  Patient's Name: Secret"]}
    tifffile.imwrite(tmp_path / "x.tif", GREY, imagej=True, colormap=green, metadata=metadata)
    nsd.denoise_file(tmp_path / "x.tif", tmp_path / "out.tif", keep_type=keep_type, **QUICK)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        np.testing.assert_array_equal(file.pages.first.colormap, green)
        assert np.ravel(file.imagej_metadata["Labels"]).tolist() == ["first"]


@pytest.mark.parametrize(
    ("settings", "letters", "leading"),
    [
        ("state.acq.numberOfFrames=16", "TYX", (16,)),
        ("state.acq.numberOfChannelsSave=2\rstate.acq.numberOfZSlices=4", "ZTCYX", (4, 2, 2)),
        ("SI.hChannels.channelSave = [1;2]\nSI.hStackManager.framesPerSlice = 1", "TCYX", (8, 2)),
        ("SI.hFastZ.enable = true\nSI.hStackManager.numSlices = 2", "TZYX", (8, 2)),
        ("SI.hFastZ.enable = true\nSI.hStackManager.numSlices = 3", "QYX", (16,)),
    ],
)
def test_scanimages_pages_are_all_read_and_put_in_order(tmp_path, settings, letters, leading):
    frames = flat((16, 20, 20)).astype(np.int16)
    tag = {"software" if settings.startswith("SI.") else "description": settings}
    with tifffile.TiffWriter(tmp_path / "x.tif") as file:
        for frame in frames:
            file.write(frame, metadata=None, **tag)
    dataset, values = read(tmp_path / "x.tif")
    assert dataset.letters == letters
    np.testing.assert_array_equal(values, frames.reshape(*leading, 20, 20))


@pytest.mark.parametrize("rows", [48, 4000, 2**31 - 1])
@pytest.mark.parametrize("keywords", [{}, {"compression": "zlib"}, {"tile": (16, 16)}])
@pytest.mark.parametrize("one_strip", [False, True])
def test_a_tiff_that_claims_more_rows_is_refused(tmp_path, rows, keywords, one_strip):
    tifffile.imwrite(tmp_path / "x.tif", STACK[0, 0], metadata=None, **keywords)
    with tifffile.TiffFile(tmp_path / "x.tif", mode="r+") as file:
        tags = file.pages.first.tags
        for name in ["ImageLength", *["RowsPerStrip"] * (one_strip and "tile" not in keywords)]:
            tags[name].overwrite(rows)
    with (tmp_path / "x.tif").open("ab") as file:
        file.write(bytes(5000))
    with pytest.raises(ValueError, match="cannot be read as TIFF"):
        read(tmp_path / "x.tif")


def test_an_ome_tiff_that_claims_a_billion_planes_is_refused(tmp_path):
    write_ome(tmp_path / "x.tif", STACK[:, 0], ome_image(0, "<TiffData/>", z=10**9))
    with pytest.raises(ValueError, match="holds less"):
        read(tmp_path / "x.tif")


def write_micro_manager(path, planes, planned):
    """`planes` by (time, position), as Micro-Manager's image stack file lays them out."""
    summary = {"MicroManagerVersion": "2.0", "Frames": planned, "Positions": 2, "Channels": 1}
    summary = json.dumps(summary | {"Slices": 1, "PixelSize_um": 0.25, "Interval_ms": 500}).encode()
    body, index = bytearray(40) + summary + bytes(len(summary) % 2), []
    for number, ((time, position), plane) in enumerate(planes.items()):
        start, (height, width) = len(body), plane.shape
        after = start + 162 + plane.nbytes
        tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: start + 162, 274: 1, 277: 1}
        tags |= {278: height, 279: plane.nbytes, 284: 1, 296: 1}
        body += struct.pack("<H", 13)
        body += b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in tags.items())
        body += struct.pack("<HHII", 51123, 2, len(summary), 40)
        body += struct.pack("<I", after * (number + 1 < len(planes))) + plane.tobytes()
        index.append(struct.pack("<5I", 0, 0, time, position, start))
    words = 54773648, len(body), 0, 0, 0, 0, 2355492, len(summary)
    body[:40] = struct.pack("<2sH9I", b"II", 42, struct.unpack("<5I", index[0])[4], *words)
    path.write_bytes(body + struct.pack("<II", 3453623, len(index)) + b"".join(index))


@pytest.mark.parametrize("planned", [5, 9])
@pytest.mark.parametrize("files", [1, 2])
def test_micro_managers_positions_stay_apart(tmp_path, planned, files):
    for number in range(files):
        planes = {(t, p): STACK[t, p] for t in range(5) for p in range(2) if p % files == number}
        write_micro_manager(tmp_path / f"x_MMStack_Pos{number}.ome.tif", planes, planned)
    outcome = run(tmp_path, "-o", tmp_path / "out")
    assert outcome.stdout.count("only 5 of the 9 planned") == 2 * (planned == 9)
    results = sorted((tmp_path / "out").glob("*.tif"))
    for position, path in zip((0, 1), results, strict=True):
        dataset, values = read(path)
        assert (dataset.axis("T").step, dataset.axis("X").step) == (0.5, 0.25)
        np.testing.assert_array_equal(values, expected(STACK[:, position], "TYX"))
