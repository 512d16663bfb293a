"""The entries of File > Open Sample."""

from typing import Any

from ..io import samples

LayerData = list[tuple[Any, dict[str, Any], str]]


def cells() -> LayerData:
    return _layer(samples.cells(), colormap="magma")


def nuclei() -> LayerData:
    return _layer(samples.nuclei())


def head_ct() -> LayerData:
    return _layer(samples.head_ct(), contrast_limits=(-40, 120))


def _layer(sample: samples.Sample, **display: Any) -> LayerData:
    keywords = {
        "name": sample.name,
        "axis_labels": tuple(sample.axes),
        "scale": sample.scale,
        "units": (sample.unit,) * len(sample.axes),
        "contrast_limits": (sample.clean.min() - 5, sample.clean.max()),
    }
    return [(sample.noisy, keywords | display, "image")]
