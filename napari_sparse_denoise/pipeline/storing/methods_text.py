"""Records as a paragraph for the methods section of a paper."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...algorithms import METHODS, Geometry, ImpulseFilter, describe, papers
from ...noise import PoissonGaussianNoise, RicianNoise
from ...utils.text import joined
from .noise_text import noise_in_words

if TYPE_CHECKING:
    from .record import Record

PLUGIN = "napari-sparse-denoise"
#: What to cite for the inverse of each kind of noise's stabilising transform.
INVERSES = {PoissonGaussianNoise: papers.MAKITALO, RicianNoise: papers.FOI}
_WAYS = {
    "series": "local low-rank factorisation along the series",
    "local": "local low-rank factorisation along the series followed by a Wiener filter",
    "components": "local low-rank factorisation along the series with denoised components",
    "frames": "denoising frame by frame",
    "across": "block matching across frames",
    "moving": "block matching across frames on a static background",
}
_TERMS = {
    "network": "a pretrained U-Net",
    "depth_filter": "a pretrained U-Net followed by a low-pass filter along Z",
    "low_rank": "low-rank shrinkage of groups of similar patches",
    "ksvd_tv": "K-SVD with total variation",
    "blur": "a Gaussian blur",
}
# Other sentences tell of these.
_TOLD = {"use_network", "use_slices", "keep_spots", "mend_impulses", "weights"}
_ORDINALS = ("first", "second", "third", "fourth")


class _References:
    """Numbers the papers in the order in which they are first cited."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known, self.cited = list(dict.fromkeys(known)), list[str]()

    def cite(self, wanted: Iterable[str]) -> str:
        used = [paper for paper in wanted if paper in self.known]
        self.cited += [paper for paper in dict.fromkeys(used) if paper not in self.cited]
        return f" {sorted({self.cited.index(paper) + 1 for paper in used})}" if used else ""

    def rest(self) -> list[str]:
        return [p for p in self.known if p not in self.cited and p not in INVERSES.values()]


def methods_text(records: Sequence["Record"]) -> str:
    """For one result, or for several that were made with the same method and settings."""
    first, references = records[0], _References(p for r in records for p in r.references)
    kind, many = METHODS[first.method], len(records) > 1
    about = describe(kind)
    subject = f"The {len(records)} images were" if many else "The image was"
    way = "in its automatic mode" if kind.weighs_time else f"by its “{about.title}” method"
    cited = references.cite([papers.PANG] if kind.weighs_time else references.rest())
    sentences = [
        f"{subject} denoised with {PLUGIN} {first.versions.get(PLUGIN)} {way}, "
        f"which {about.summary}{cited}."
    ]
    if first.learned_from == "training":
        sentences.append("The method learned from separate clean images.")
    elif first.learned_from == "model":
        target = "every image" if many else "the image"
        sentences.append(f"One model was fitted beforehand and applied, unchanged, to {target}.")
    if not issubclass(kind, ImpulseFilter):
        sentences += _on_noise(records, references)
    if any(record.replaced_hot_pixels for record in records):
        cited = references.cite([papers.CAI_YANMEI])
        sentences.append(f"Any hot pixels were replaced before denoising{cited}.")
    sentences += _on_choices(records, references)
    if weights := sorted({digest for record in records for digest in record.weights}):
        gpu = ", and ran on a GPU" if any(r.device not in (None, "cpu") for r in records) else ""
        sentences.append(
            f"The network (weights {joined(weights)}) had been trained beforehand on other "
            f"images{gpu}."
        )
    sentences += [
        *dict.fromkeys(s for r in records for s in _on_axes(r, many)),
        _on_settings(first),
    ]
    if "int" in first.dtype:
        bits = "".join(filter(str.isdigit, first.dtype))
        sentences.append(f"Values were rounded and clipped to {bits}-bit integers.")
    listed = (f"[{number}] {paper}" for number, paper in enumerate(references.cited, 1))
    return "\n".join([" ".join(sentences), "", *listed, ""])


def _on_noise(records: Sequence["Record"], references: _References) -> Iterator[str]:
    first = records[0]
    origin = f"estimated from {'each image separately' if len(records) > 1 else 'the image itself'}"
    if first.sigma is not None or not isinstance(first.noise_setting, str):
        origin = "specified"
    elif first.learned_from == "model":
        origin = "estimated when the model was fitted"
    places = ["red", "green", "blue"] if "S" in first.axes else []
    count = len(first.noise)
    if len(places) != count:
        places = [f"the {nth} channel" for nth in _ORDINALS[:count]]
    if 1 < count <= len(_ORDINALS) and all(len(record.noise) == count for record in records):
        each = [noise_in_words([record.noise[c] for record in records]) for c in range(count)]
        modelled = "; ".join(f"in {place} as {w}" for place, w in zip(places, each, strict=True))
    else:
        modelled = f"as {noise_in_words([noise for r in records for noise in r.noise])}"
    yield f"The noise was {origin}, and modelled {modelled}."
    if cited := references.cite(INVERSES.values()):
        yield (
            "Its variance was stabilised before denoising, and the transform was afterwards "
            f"inverted without bias{cited}."
        )


def _on_choices(records: Sequence["Record"], references: _References) -> Iterator[str]:
    blends = [blend for record in records for blend in record.blends if blend]
    # Along time, the terms of a blend serve only where the series method does not suffice.
    is_calm = any(blend.get("crowded", 1) < 1 for blend in blends)
    calm = [_WAYS["series"] + references.cite(_papers("series"))] if is_calm else []
    choices = [_terms(blend, references) for blend in blends]
    if not blends:  # A record of format 1 has its choice only in words.
        found = (re.search("Chose (.*?)(:|, for )", text) for r in records for text in r.choices)
        cited = references.cite(references.rest())
        choices = [{(match[1], cited): 1.0} for match in found if match]
    if not choices:
        return
    if any(choice != choices[0] for choice in choices):
        used = dict.fromkeys([*calm, *(name + cited for c in choices for name, cited in c)])
        unit = "channel" if len(records) == 1 or records[0].learned_from == "model" else "image"
        yield f"The denoisers and their weights were chosen for each {unit}, from {joined(used)}."
    else:
        shares = (f"{name} ({share:.0%}){cited}" for (name, cited), share in choices[0].items())
        chosen = (
            f"a weighted mean of {joined(shares)}" if len(choices[0]) > 1 else "".join(*choices[0])
        )
        if calm and calm != [chosen]:
            chosen = re.sub(rf"{_WAYS['series']} (\(\d+%\)) \[.*?\]", r"that \1", chosen)
            chosen = f"{calm[0]} wherever a few patterns explained the data, and elsewhere {chosen}"
        yield f"The denoiser chosen was {chosen}."
    if any(blend.get("spot_shapes") or blend.get("keep_spots") for blend in blends):
        yield (
            "Faint spots that a matched filter showed to be significant were given back the "
            "intensity that denoising had removed."
        )


def _terms(blend: dict[str, Any], references: _References) -> dict[tuple[str, str], float]:
    """The share of each kind of denoiser, by its name and its citation."""
    shares: dict[tuple[str, str], float] = {}
    for term in blend["terms"]:
        name = term["method"]["name"] if term["method"] else ""
        if "way" in term:
            words, share = _WAYS[term["way"]], term["weight"]
            wanted = references.rest() if name == "blend" else _papers(name)
            wanted += _papers("series") if term["way"] != "across" else []
        else:
            words, share = _TERMS.get(name, term["name"]), blend["weights"][term["name"]]
            source = blend["terms"][0] if term["of_baseline"] else term
            wanted = _papers(source["method"]["name"])
        if share:
            key = next((k for k in shares if k[0] == words), (words, references.cite(wanted)))
            shares[key] = shares.get(key, 0) + share
    return shares


def _papers(name: str) -> list[str]:
    cited = describe(METHODS[name]).papers if name in METHODS else ()
    return [] if callable(cited) else list(cited)


def _on_axes(record: "Record", many: bool) -> Iterator[str]:
    sizes, kind = dict(zip(record.axes, record.shape, strict=True)), METHODS[record.method]
    uses_time = kind.series or any(blend and "crowded" in blend for blend in record.blends)
    if (frames := max(sizes.get("T", 1), sizes.get("L", 1)) > 1) or uses_time:
        parts = "bands" if sizes.get("L", 1) > 1 else "frames"
        # Auto may decide otherwise for another image.
        varies = many and kind.weighs_time and record.span_time is None and not record.model
        if uses_time or record.span_time:
            where = " where that lowered the error" if varies else ""
            yield (
                f"Information was shared between {parts}{where}, so that their remaining noise "
                "is not independent."
            )
        elif not varies:
            yield f"The {parts} were denoised one by one."
    if sizes.get("Z", 1) > 1 and (frames or not uses_time):
        own = record.parameters
        deep = own.get("use_slices", max(own.get("patch_depth", 1), own.get("window_depth", 1)) > 1)
        deep = deep and not (frames and record.span_time and not uses_time)
        yield f"The slices of a stack were denoised {'together' if deep else 'one by one'}."
    if sizes.get("C", 1) > 1:
        yield "Channels were treated independently."


def _on_settings(record: "Record") -> str:
    kind, sizes = METHODS[record.method], dict(zip(record.axes, record.shape, strict=True))
    steps = dict(zip(record.axes, record.spacing or (), strict=False))
    anisotropy = steps.get("Z", 1) / (steps.get("Y", 1) * steps.get("X", 1)) ** 0.5
    # A setting is at its default if it would have come to that for a plane, a stack or a run.
    shapes = (
        (depth, sizes["Y"], sizes["X"]) for depth in {1, sizes.get("Z", 1), sizes.get("T", 1)}
    )
    usual = [kind().resolve(Geometry(s, a)).model_dump() for s in shapes for a in {anisotropy, 1}]
    changed = [
        f"{_title(kind, name)} was {_setting(value)}"
        for name, value in record.parameters.items()
        if name not in _TOLD and value is not None and all(value != each[name] for each in usual)
    ]
    if record.strength != 1:
        changed.insert(0, f"the noise level was multiplied by {record.strength:g}")
    if record.parameters.get("use_network") is False:
        changed.append("no pretrained network was used")
    if record.parameters.get("keep_spots") is False:
        changed.append("faint spots were not restored")
    if record.parameters.get("mend_impulses") is False:
        changed.append("hot pixels were left in place")
    if record.remove_stripes is not None:
        changed.append(f"stripes were taken for {'noise' if record.remove_stripes else 'signal'}")
    if record.seed:
        changed.append(f"the random seed was {record.seed}")
    if not changed:
        return "The parameters were left at their defaults."
    text = joined(changed)
    return f"{text[0].upper()}{text[1:]}; the other parameters were left at their defaults."


def _title(kind: Any, name: str) -> str:
    title = kind.model_fields[name].title
    title = title if title[:2].isupper() else title[0].lower() + title[1:]
    return f"the number of {title}" if name.startswith("n_") else f"the {title} setting"


def _setting(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"“{value}”" if isinstance(value, str) else f"{value:g}"
