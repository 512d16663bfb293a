"""Making the record of a plan that has run."""

import platform
from functools import cache
from importlib import metadata

from ..algorithms import citations
from ..algorithms.blend import Blend
from ..algorithms.core import inference
from ..algorithms.time_blend import TimeBlend
from ..noise.saved import to_saved
from ..utils.aliases import Window
from .model import Model
from .plan import Plan
from .storing.methods_text import INVERSES, PLUGIN
from .storing.record import Record

# Those on which a result's values depend.
_LIBRARIES = (PLUGIN, "numpy", "scipy", "numba", "scikit-learn")
_version = cache(metadata.version)


def record_of_run(
    plan: Plan, model: Model, region: Window | None = None, dtype: str = "float32"
) -> Record:
    """`model` is what the run gave. Only what was used is cited."""
    denoised = [channel for channel in model.channels if channel.denoiser]
    cited = [paper for method in model.methods for paper in citations(method)]
    kinds = (type(noise) for channel in denoised for noise in channel.stabiliser.noise)
    cited += [INVERSES[kind] for kind in kinds if kind in INVERSES]
    chosen = [channel.denoiser and channel.denoiser.method for channel in model.channels]
    given = plan.settings.noise
    return Record(
        method=model.method.name,
        parameters=model.method.model_dump(),
        **plan.settings.model_dump(exclude={"noise"}),
        tile_size=plan.execution.tile_size,
        noise_setting=given
        if isinstance(given, str)
        else [*map(to_saved, given if isinstance(given, list) else [given])],
        noise=[*map(to_saved, model.noise)],
        choices=[model.explain(channel) for channel in range(len(model.channels))],
        blends=[
            m.model_dump(mode="json") if isinstance(m, Blend | TimeBlend) else None for m in chosen
        ],
        replaced_hot_pixels=any(c.impulse_filter and c.denoiser for c in model.channels),
        model=plan.recipe.digest if plan.recipe.model else None,
        weights=model.weights,
        device=plan.execution.device if model.weights else None,
        learned_from=plan.recipe.learned_from,
        axes=plan.view.axes,
        shape=list(plan.view.shape),
        region=[[part.start, part.stop] for part in region] if region else None,
        dtype=dtype,
        references=list(dict.fromkeys(cited)),
        versions={name: _version(name) for name in _LIBRARIES}
        # Each build of it is a package of another name.
        | ({"onnxruntime": inference.runtime().__version__} if model.weights else {})
        | {"python": platform.python_version()},
    )
