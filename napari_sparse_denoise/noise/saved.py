"""A noise model as plain values, as models and records both hold it."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from .curve import CurveNoise
from .models import GaussianNoise, NoiseModel
from .photon import PoissonGaussianNoise
from .rician import RicianNoise

BUILT_IN = (GaussianNoise, PoissonGaussianNoise, RicianNoise, CurveNoise)


def to_saved(noise: NoiseModel) -> dict[str, Any]:
    """Its class's name, its fields, and for readers a summary in words."""
    return {"kind": type(noise).__name__, "summary": str(noise), **noise.model_dump(mode="json")}


def from_saved(saved: dict[str, Any]) -> NoiseModel:
    fields = {name: value for name, value in saved.items() if name not in ("kind", "summary")}
    for kind in BUILT_IN:
        if kind.__name__ == saved.get("kind"):
            return kind.model_validate(fields)
    raise ValueError(f"noise: {saved.get('kind')!r} is not a built-in kind")


SavedNoise = Annotated[
    NoiseModel,
    BeforeValidator(lambda value: from_saved(value) if isinstance(value, dict) else value),
    PlainSerializer(to_saved),
]
