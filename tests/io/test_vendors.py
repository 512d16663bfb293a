"""The microscope makers' formats."""

import struct

import numpy as np
import pytest

from napari_sparse_denoise.io.sources import sources_in
from tests.helpers import flat
from tests.io.helpers import STACK, read


def test_a_czi_is_read_with_its_scenes_and_sizes(tmp_path):
    from pylibCZIrw import czi

    with czi.create_czi(str(tmp_path / "x.czi")) as file:
        for scene, z, c in np.ndindex(2, 5, 2):
            plane = (STACK[z, c] + scene)[..., None]
            file.write(plane, (100 * scene, 0), {"Z": z, "C": c}, scene=scene)
        file.write_metadata(
            channel_names={0: "a", 1: "b"}, scale_x=1e-7, scale_y=1e-7, scale_z=5e-7
        )
    dataset = sources_in(tmp_path / "x.czi")[1].read()
    assert (dataset.letters, dataset.channel_names) == ("ZCYX", ("a", "b"))
    assert dataset.spacing == pytest.approx([0.5, 1, 0.1, 0.1])
    np.testing.assert_array_equal(dataset.data, STACK + 1)


def write_czi(path, planes):
    from pylibCZIrw import czi

    with czi.create_czi(str(path)) as file:
        for scene, time, z in planes:
            file.write(
                STACK[z, time, ..., None], (100 * scene, 0), {"Z": z, "T": time}, scene=scene
            )
    return [source.read() for source in sources_in(path)]


def test_each_scene_has_its_own_planes_and_none_is_made_up(tmp_path):
    first = [(0, 0, z) for z in range(5)]
    datasets = write_czi(tmp_path / "uneven.czi", [*first, (1, 0, 0), (1, 0, 1)])
    for dataset, depth in zip(datasets, (5, 2), strict=True):
        np.testing.assert_array_equal(dataset.data, STACK[:depth, 0])
    (stopped,) = write_czi(tmp_path / "stopped.czi", [*first, (0, 1, 0)])
    assert (stopped.letters, stopped.note) == ("ZYX", "only 1 of its 2 time points are complete")
    with pytest.raises(ValueError, match="1 of its 5 planes are missing"):
        write_czi(tmp_path / "gap.czi", first[:2] + first[3:])


def nikon_fields(fields):
    """A dictionary as ND2 files hold one."""
    parts = []
    for name, value in fields.items():
        kind, layout = {bool: (1, "?"), int: (3, "I"), float: (6, "d"), dict: (11, "")}[type(value)]
        part = struct.pack("BB", kind, len(name) + 1) + f"{name}\0".encode("utf-16-le")
        if layout:
            parts.append(part + struct.pack(f"<{layout}", value))
        else:
            inner = nikon_fields(value)
            sizes = struct.pack("<IQ", len(value), len(part) + 12 + len(inner))
            parts.append(part + sizes + inner + bytes(8 * len(value)))
    return b"".join(parts)


def write_nd2(path, frames, planned):
    """A time-lapse of (T, Y, X, component) bytes."""
    _, height, width, parts = frames.shape
    sizes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": width * parts, "uiComp": parts}
    sizes |= {"uiBpcInMemory": 8, "uiBpcSignificant": 8, "uiSequenceCount": len(frames)}
    loop = {"uiCount": planned, "dStart": 0.0, "dPeriod": 250.0, "dDuration": 0.0}
    picture = {"dCalibration": 0.5, "dAspect": 1.0, "bCalibrated": True}
    probe = {"m_ExcitationSpectrum": {"uiCount": 0}, "m_EmissionSpectrum": {"uiCount": 0}}
    plane = {"uiCompCount": parts, "pFluorescentProbe": probe, "pFilterPath": {"m_pFilter": {}}}
    picture["sPicturePlanes"] = {"uiCount": 1, "sPlaneNew": {"a0": plane}}
    chunks = {
        "ImageAttributesLV!": nikon_fields({"SLxImageAttributes": sizes}),
        "ImageMetadataLV!": nikon_fields({"SLxExperiment": {"eType": 1, "uLoopPars": loop}}),
        "ImageMetadataSeqLV|0!": nikon_fields({"SLxPictureMetadata": picture}),
        **{f"ImageDataSeq|{n}!": bytes(8) + frame.tobytes() for n, frame in enumerate(frames)},
    }

    def chunk(name, content, room):
        header = struct.pack("<IIQ", 0x0ABECEDA, room, len(content))
        return header + name.encode().ljust(room, b"\0") + content

    body, listing = chunk("ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, content in chunks.items():
        listing += name.encode() + struct.pack("<QQ", len(body), len(content))
        body += chunk(name, content, 4072)
    listing += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(body))
    path.write_bytes(body + chunk("ND2 FILEMAP SIGNATURE NAME 0001!", listing, 32))
    return path


def test_an_nd2s_colours_are_red_first_and_frames_never_taken_are_left_out(tmp_path):
    rgb = flat((3, 24, 32, 3)).astype(np.uint8)
    dataset, values = read(write_nd2(tmp_path / "x.nd2", rgb[..., ::-1], planned=5))
    np.testing.assert_array_equal(values, rgb)
    assert (dataset.letters, dataset.axis("T").step) == ("TYXS", 0.25)
    assert dataset.note == "only 3 of its 5 time points are complete"
