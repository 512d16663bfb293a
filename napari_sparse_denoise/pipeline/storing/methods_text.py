"""A record as a paragraph for the methods section of a paper."""

from typing import TYPE_CHECKING

from ...algorithms import METHODS, ImpulseFilter, describe, papers
from ...noise import PoissonGaussianNoise, RicianNoise
from ...utils.text import channel_labels

if TYPE_CHECKING:
    from .record import Record

PLUGIN = "napari-sparse-denoise"
#: What to cite for the inverse of each kind of noise's stabilising transform.
INVERSES = {PoissonGaussianNoise: papers.MAKITALO, RicianNoise: papers.FOI}
_LISTED_CHANNELS = 4


def methods_text(record: "Record") -> str:
    kind = METHODS[record.method]
    about = describe(kind)
    numbered = [(n, paper in INVERSES.values()) for n, paper in enumerate(record.references, 1)]

    def cite(of_noise: bool) -> str:
        numbers = [number for number, inverse in numbered if inverse == of_noise]
        return f" {numbers}" if numbers else ""

    sentences = [
        f"The image (axes {record.axes}, {' × '.join(map(str, record.shape))}) was denoised with "
        f"{PLUGIN} {record.versions.get(PLUGIN)} and its {about.title} method, "
        f"which {about.summary}{cite(False)}."
    ]
    if record.learned_from != "image":
        sentences.append(
            "It learned from separate clean images."
            if record.learned_from == "training"
            else "One model, fitted beforehand, was applied with no further learning."
        )
    if not issubclass(kind, ImpulseFilter):
        origin = "estimated from the image itself"
        if record.learned_from == "model":
            origin = "that of the model"
        elif record.sigma is not None or not isinstance(record.noise_setting, str):
            origin = "given"
        found = _listed([str(noise.get("summary")) for noise in record.noise], "S" in record.axes)
        sentences.append(f"The noise was {origin} ({found}).")
        if cite(True):
            sentences.append(
                f"Its variance was stabilised first, and the transform was then inverted "
                f"without bias{cite(True)}."
            )
    if record.weights:
        where = "the processor" if record.device == "cpu" else f"a GPU ({record.device})"
        sentences.append(
            f"A network that had been trained on other images was used (weights "
            f"{' and '.join(record.weights)}), and ran on {where}."
        )
    if any(record.choices):
        sentences.append(f"It reported: “{_listed(record.choices).rstrip('.')}.”")
    hidden = ("noise", "sigma", "spacing")
    settings = (f"{name} = {v}" for name, v in record.keywords().items() if name not in hidden)
    sentences.append(f"The settings were {', '.join(settings)}.")
    if "int" in record.dtype:
        sentences.append(f"The result was rounded and clipped to {record.dtype}.")
    references = (f"[{number}] {paper}" for number, paper in enumerate(record.references, 1))
    return "\n".join([" ".join(sentences), "", *references, ""])


def _listed(entries: list[str], coloured: bool = False) -> str:
    if len(entries) == 1:
        return entries[0]
    colours = 3 if coloured else 1
    count = len(entries) // colours
    labels = channel_labels(range(count) if count > 1 else None, colours)
    named = [f"{a.lower()}: {b.rstrip('.')}" for a, b in zip(labels, entries, strict=False)]
    if len(named) > _LISTED_CHANNELS:
        named[_LISTED_CHANNELS:] = [f"and {len(named) - _LISTED_CHANNELS} more"]
    return "; ".join(named)
