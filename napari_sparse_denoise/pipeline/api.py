"""The public functions."""

from collections.abc import Sequence
from typing import Any

from ..noise import NoiseModel
from ..utils.aliases import Floats
from ..utils.threads import thread_map
from .fitting.measure import measure
from .model import Model
from .plan import Plan
from .progress import ProgressCallback
from .settings import Execution, Settings, validated
from .view.array import ArrayView
from .view.span import Span

DEFAULT_METHOD = "auto"


def denoise(
    image: Any,
    method: str = DEFAULT_METHOD,
    *,
    axes: str | None = None,
    noise: str | NoiseModel | Sequence[NoiseModel] = "auto",
    sigma: float | None = None,
    modality: str | None = None,
    remove_stripes: bool | None = None,
    strength: float = 1.0,
    training: Any = None,
    spacing: Sequence[float] | None = None,
    span_time: bool | None = None,
    tile_size: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: ProgressCallback | None = None,
    **parameters: Any,
) -> Floats:
    """Denoise an image, with no clean reference.

    Parameters
    ----------
    image : array_like
        Integers or floats with two or more axes: NumPy, dask, zarr or xarray. Never changed.
    method : str
        The method's name, such as ``"low_rank"`` or ``"ksvd"``. ``"auto"`` chooses for you.
    axes : str, optional
        One letter for each axis: ``Y``, ``X``, ``Z`` (patches span it), ``T`` (time), ``L``
        (bands of one scene), ``C`` (own noise model, never mixed), ``S`` (RGB or RGBA) or ``Q``
        (separate images; may repeat). By default xarray's dimension names, else ``Q`` for all
        but the last two.
    noise : str, NoiseModel or list of NoiseModel
        The kind of noise to measure, or a known model, or one for each channel.
    sigma : float, optional
        The standard deviation of white Gaussian noise, in the image's units, if it is known.
    modality : {"mri", "scan", "other"}, optional
        A magnitude MRI; a scan that may be one; or no MRI. By default the image must show it.
    remove_stripes : bool, optional
        Whether lines across the image are noise. By default only if they look like a detector's.
    strength : float
        Multiplies the noise level: above 1 smooths more.
    training : array_like or list of array_like, optional
        Clean images to learn from, instead of the noisy image itself.
    spacing : sequence of float, optional
        The step along each axis. Only the ratio of Z to Y and X matters: it shapes 3D patches.
    span_time : bool, optional
        Whether the frames along ``T`` or ``L`` help each other. By default Auto lets them wherever
        that lowers the error. False is strictly frame by frame. True always uses them: the patches
        of a method for single images then span them, in place of ``Z``.
    tile_size : int, optional
        The edge of the tiles, in pixels.
    threads : int, optional
        How many cores to use; all by default. The result does not depend on it.
    device : {"cpu", "cuda", "directml", "coreml"}
        Where the pretrained network runs. A GPU needs its own build of ``onnxruntime``.
    seed : int
        Picks the pixels to learn from.
    progress : callable, optional
        Called with the fraction done, a `Progress`, from one thread at a time. It may raise to
        cancel the work.
    **parameters
        The method's own parameters.

    Returns
    -------
    numpy.ndarray
        float32, with the image's shape and units. Pixels that are masked, not finite, or part of
        a constant area keep their values.

    Raises
    ------
    ValueError, TypeError
        For a bad argument, before any work.

    Examples
    --------
    >>> import numpy as np
    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64))
    >>> bool(denoise(noisy).std() < 2)
    True
    """
    plan = Plan(
        image,
        method,
        axes=axes,
        noise=noise,
        sigma=sigma,
        modality=modality,
        remove_stripes=remove_stripes,
        strength=strength,
        training=training,
        spacing=spacing,
        span_time=span_time,
        tile_size=tile_size,
        threads=threads,
        device=device,
        seed=seed,
        **parameters,
    )
    return plan.view.masked(plan.run(progress)[0])


def fit(
    image: Any,
    method: str = DEFAULT_METHOD,
    *,
    axes: str | None = None,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> Model:
    """Measure the noise of an image and learn from it, to treat other images alike.

    Takes the arguments of `denoise`, which equals ``fit(image).apply(image)``.

    Examples
    --------
    >>> import numpy as np
    >>> control, treated = np.random.default_rng(0).normal(100, 10, (2, 64, 64))
    >>> fit(control, "ksvd").apply(treated).shape
    (64, 64)
    """
    return Plan(image, method, axes=axes, **keywords).fit(progress)


def estimate_noise(
    image: Any,
    *,
    axes: str | None = None,
    noise: str = "auto",
    modality: str | None = None,
    remove_stripes: bool | None = None,
    span_time: bool | None = None,
    seed: int = 0,
) -> list[NoiseModel]:
    """Measure the noise of an image, as `denoise` does with the same arguments.

    Returns
    -------
    list of NoiseModel
        One model for each channel; red, green and blue count as three.

    Examples
    --------
    >>> import numpy as np
    >>> (model,) = estimate_noise(np.random.default_rng(0).normal(100, 10, (256, 256)))
    >>> round(model.sigma)
    10
    """
    known = {"noise": noise, "modality": modality, "remove_stripes": remove_stripes}
    settings = validated(Settings, known | {"span_time": span_time, "seed": seed})
    view = ArrayView(image, axes)
    with Execution().start(None) as workers:
        tick = workers.stage("Measuring the noise", 0)
        found = thread_map(
            lambda c: measure(view, c, settings, Span.FRAME, tick).noise, range(view.n_channels)
        )
    return [model for models in found for model in models]
