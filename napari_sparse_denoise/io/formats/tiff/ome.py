"""OME-XML: the files of each image, its calibration, and what of it goes on to a result."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from ...dataset import Axis, Colour, Dataset, even_step
from ..base import CUT_SHORT, Entry

_SCHEMA = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
# How the image was taken. Descriptions, people and annotations may name a patient, and stay behind.
_ACQUISITION = (
    "AcquisitionDate",
    "InstrumentRef",
    "ObjectiveSettings",
    "ImagingEnvironment",
    "StageLabel",
)


@dataclass(frozen=True)
class Key:
    """An image's number in the description, and one of the files that have that."""

    number: int
    description: Path = field(compare=False, repr=False)


def parse(xml: str | bytes) -> Element:
    """The document with plain tags, and its schema as the root's ``xmlns``."""
    root = ElementTree.fromstring(xml)
    schema = root.tag[1:].partition("}")[0]
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    root.set("xmlns", schema)
    return root


def text(root: Element) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root, "unicode")


def _load(path: Path) -> Element:
    if path.suffix.lower() == ".ome":
        return parse(path.read_bytes())
    with tifffile.TiffFile(path, is_mmstack=False) as file:
        return parse(file.ome_metadata or "")


def entries(path: Path, xml: str) -> list[Entry]:
    """The images that have pixels in this TIFF, whose own description is `xml`."""
    root, description = parse(xml), path
    own = root.get("UUID")
    if (pointer := root.find("BinaryOnly")) is not None:
        description = path.parent / pointer.get("MetadataFile", "")
        if not description.is_file():
            raise ValueError(f"its axes are described in {description.name}, which is missing")
        root = _load(description)
    found = [entry for entry in _entries(root, path, own, description) if path in entry.files]
    if not found:
        raise ValueError("its OME description gives it no image; was it renamed?")
    return [e._replace(files=tuple(dict.fromkeys([*e.files, description]))) for e in found]


def companion_entries(path: Path) -> list[Entry]:
    return [
        entry._replace(files=(*entry.files, path), home=entry.files[0])
        for entry in _entries(_load(path), path, None, path)
        if entry.files
    ]


def _entries(root: Element, path: Path, own: str | None, description: Path) -> Iterator[Entry]:
    images = [sorted(set(files)) for files in _plane_files(root, path, own)]
    users = Counter(file for files in images for file in files)
    for number, files in enumerate(images):
        filled = tuple(file for file in files if users[file] == 1)
        yield Entry(Key(number, description), tuple(files), fills=filled)


def _plane_files(root: Element, path: Path, own: str | None) -> list[list[Path]]:
    """For each image, the file of each of its `TiffData`. `path` is that of the UUID `own`."""
    images = root.findall("Image/Pixels")
    if len(images) == 1 and images[0].find("TiffData") is None:
        images[0].append(Element("TiffData"))
    names = {link.get("FileName", "") for link in root.iter("UUID")}
    # A lone file is itself, whatever it was once called.
    alone = len(names) == 1 and path.suffix.lower() != ".ome" and own == root.get("UUID")

    def file_of(link: Element | None) -> Path:
        if link is None or alone or (own and (link.text or "").strip() == own):
            return path
        return path.parent / link.get("FileName", "")

    return [[file_of(data.find("UUID")) for data in image.iter("TiffData")] for image in images]


def isolated(path: Path, key: Key) -> Element:
    """The description of one image alone, as seen from the TIFF at `path`."""
    root = _load(key.description)
    with tifffile.TiffFile(path, is_mmstack=False) as file:
        own = parse(file.ome_metadata).get("UUID") if file.ome_metadata else ""
    files = _plane_files(root, path, own)[key.number]
    for missing in (file for file in set(files) if not file.is_file()):
        raise ValueError(f"some of its planes are in {missing.name}, which is missing")
    pixels = _keep_only(root, key.number)
    for data, source in zip(pixels.iter("TiffData"), files, strict=True):
        stated = data.findtext("UUID")
        data[:] = [] if source == path else [Element("UUID", FileName=str(source))]
        for link in data:
            # tifffile tells files apart by this, and checks it for those in other folders.
            link.text = source.name if source.parent == path.parent else stated
    root.set("UUID", "own")
    # tifffile makes room for every plane that is claimed. None takes less than a link's 4 bytes.
    claimed = [math.prod(int(pixels.get(f"Size{letter}", 1)) for letter in "ZCT")]
    claimed += [int(data.get("PlaneCount", 0)) for data in pixels.iter("TiffData")]
    if 4 * max(claimed) > sum(file.stat().st_size for file in set(files)):
        raise ValueError(CUT_SHORT)
    return root


def position(xml: str, number: int) -> Element:
    """The description of one of Micro-Manager's stage positions."""
    root = parse(xml)
    _keep_only(root, min(number, len(root.findall("Image")) - 1))
    return root


def _keep_only(root: Element, number: int) -> Element:
    pixels = root.findall("Image/Pixels")[number]
    root[:] = [child for child in root if child.tag != "Image" or pixels in child]
    return pixels


def _pixels(root: Element) -> Element:
    return root.findall("Image/Pixels")[0]


def steps(root: Element) -> dict[str, Any]:
    """The step, unit and origin of each axis. Where no step is stated, the planes may show it."""
    pixels, found = _pixels(root), {}
    for letter in "TZYX":
        stated, usual = ("TimeIncrement", "s") if letter == "T" else (f"PhysicalSize{letter}", "µm")
        axis = Axis.of(letter, pixels.get(stated), pixels.get(f"{stated}Unit", usual))
        places, unit = _places(pixels, letter)
        if not axis.is_calibrated and letter in "TZ":
            axis = Axis.of(letter, even_step(places), unit or usual)
        # With no unit, a position is in a frame of the stage's own.
        start = Axis.of(letter, 1, unit, places[0] if places and letter != "T" else 0)
        if axis.is_calibrated:
            origin = start.in_unit(axis.unit).origin if start.unit and axis.unit else 0
            found[letter] = axis.step, axis.unit, origin
    return found


def _places(pixels: Element, letter: str) -> tuple[list[float], str | None]:
    """The times or positions of the planes along one axis, at the start of the others."""
    name = "DeltaT" if letter == "T" else f"Position{letter}"
    planes = {
        int(plane.get(f"The{letter}", 0)): plane
        for plane in pixels.iter("Plane")
        if name in plane.attrib
        and not any(int(plane.get(f"The{c}", 0)) for c in {*"ZCT"} - {letter})
    }
    if not planes or sorted(planes) != list(range(len(planes))):
        return [], None
    return [float(planes[i].attrib[name]) for i in sorted(planes)], planes[0].get(f"{name}Unit")


def channels(root: Element) -> tuple[list[Any], list[Any]]:
    """Their names and colours."""
    listed = _pixels(root).findall("Channel")
    codes = (channel.get("Color") for channel in listed)
    colours = [code and tuple((int(code) % 2**32).to_bytes(4)[:3]) for code in codes]
    return [channel.get("Name") for channel in listed], colours


def metadata(dataset: Dataset) -> dict[str, Any]:
    """What tifffile needs to describe a result."""
    fields: dict[str, Any] = {"axes": dataset.letters}
    for axis in map(dataset.axis, "TZYX"):
        if axis.is_calibrated:
            key = "TimeIncrement" if axis.letter == "T" else f"PhysicalSize{axis.letter}"
            unit = "s" if axis.letter == "T" else "µm"
            known = axis.unit or axis.letter == "T"
            fields |= {key: axis.step_in(unit), f"{key}Unit": unit if known else "pixel"}
    listed = {"Name": dataset.channel_names, "Color": [*map(_code, dataset.channel_colours)]}
    return fields | {"Channel": {key: list(values) for key, values in listed.items() if values}}


def _code(colour: Colour) -> int:
    return int.from_bytes(bytes([*colour, 255]), signed=True)


def complete(path: Path, dataset: Dataset) -> None:
    """Add to a written file's description what tifffile has no keywords for."""
    root = _load(path)
    source = parse(dataset.native["ome"]) if "ome" in dataset.native else None
    if source is not None:
        _carry_over(source, root)
    _place(_pixels(root), dataset, steps(root))
    for name in [name for name in root.attrib if name.startswith("{")]:
        del root.attrib[name]
    tifffile.tiffcomment(path, text(root).encode())


def _carry_over(source: Element, root: Element) -> None:
    for parent in source.iter():
        parent[:] = [child for child in parent if child.tag not in ("AnnotationRef", "HashSHA1")]
    old, new = _pixels(source), _pixels(root)
    # Instruments were described otherwise in earlier schemas.
    current = source.get("xmlns") == _SCHEMA
    image, before = root.findall("Image")[0], source.findall("Image")[0]
    image.set("Name", before.get("Name", ""))
    image[:0] = [c for c in before if c.tag in (_ACQUISITION if current else _ACQUISITION[:1])]
    root[:0] = source.findall("Instrument") if current else []
    if old.get("SizeC") != new.get("SizeC"):
        return
    for was, channel in zip(old.iter("Channel"), new.iter("Channel"), strict=False):
        channel.attrib = was.attrib | channel.attrib
        channel[:] = was if current else []
    if all(old.get(f"Size{letter}") == new.get(f"Size{letter}") for letter in "ZT"):
        new.extend(old.findall("Plane"))


def _place(pixels: Element, dataset: Dataset, stated: dict[str, Any]) -> None:
    """Give the planes their positions, where those of the source are not the dataset's."""
    for letter in "ZYX":
        axis = dataset.axis(letter).in_unit("µm")
        was = Axis.of(letter, *stated.get(letter, ())).in_unit("µm")
        if axis.unit is None or math.isclose(axis.origin, was.origin, abs_tol=1e-6 * axis.step):
            continue
        if pixels.find("Plane") is None:
            for z in range(int(pixels.get("SizeZ", 1))):
                pixels.append(Element("Plane", TheZ=str(z), TheT="0", TheC="0"))
        for plane in pixels.iter("Plane"):
            place = axis.origin + axis.step * int(plane.get(f"The{letter}", 0))
            plane.set(f"Position{letter}", str(place))
            plane.set(f"Position{letter}Unit", "µm")
