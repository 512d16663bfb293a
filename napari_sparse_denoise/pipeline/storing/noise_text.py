"""Saved noise models in the words of a paper."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...utils.text import format_number, joined

# Each kind's name, and the field that gives its size with the words around that.
_KINDS = {
    "GaussianNoise": ("Gaussian", "sigma", "a standard deviation of {} grey levels"),
    "PoissonGaussianNoise": ("Poisson-Gaussian", "gain", "a gain of {} grey levels per photon"),
    "RicianNoise": ("Rician", "sigma", "a standard deviation of {} grey levels"),
}
_OTHER = "a measured function of intensity"


def noise_in_words(models: Sequence[dict[str, Any]]) -> str:
    """To follow "modelled as". Several models are summed up by their range."""
    kinds = []
    for kind in dict.fromkeys(model["kind"] for model in models):
        if kind not in _KINDS:
            kinds.append(_OTHER)
            continue
        name, field, words = _KINDS[kind]
        own = [model for model in models if model["kind"] == kind]
        if any(model.get("coils", 1) > 1 for model in own):
            name = "non-central chi"
        kinds.append(f"{name} with {words.format(_span(model[field] for model in own))}")
    traits = {
        "correlated between pixels": lambda m: len(m["correlation"]["plane"]) > 1,
        "correlated between slices": lambda m: len(m["correlation"]["depth"]) > 1,
        "striped": lambda m: m["correlation"]["row_stripes"] + m["correlation"]["column_stripes"],
        "of a strength that was measured locally": lambda m: m.get("level"),
    }
    found = [
        words if all(map(has, models)) else f"sometimes {words}"
        for words, has in traits.items()
        if any(map(has, models))
    ]
    return ", ".join(filter(None, [" or as ".join(kinds), joined(found)]))


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(format_number, (ordered[0], ordered[-1]))))
