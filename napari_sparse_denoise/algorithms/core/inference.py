"""Running the shipped weights in ONNX Runtime, and the inputs that they take."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...noise import UnitNoise
from ...utils.aliases import Floats

Device = Literal["cpu", "cuda", "directml", "coreml"]

#: How many slices the network for stacks sees on each side.
NEIGHBOURS = 3
# (Z, Y, X) lags of the noise's correlation. The last two are beyond all but stripes.
_LAGS = ((0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 0, 2), (0, 2, 0), (1, 0, 0), (0, 0, 12), (0, 12, 0))
# Each device's execution provider, its options, and the package that has it.
_PROVIDERS: dict[str, tuple[str, dict[str, str], str]] = {
    "cpu": ("CPUExecutionProvider", {}, "onnxruntime"),
    # TF32 has too few digits for faint detail on a bright background.
    "cuda": ("CUDAExecutionProvider", {"use_tf32": "0"}, "onnxruntime-gpu"),
    "directml": ("DmlExecutionProvider", {}, "onnxruntime-directml"),
    "coreml": ("CoreMLExecutionProvider", {"ModelFormat": "MLProgram"}, "onnxruntime on macOS"),
}
_FOLDER = Path(__file__).parents[1] / "data"
_opening = threading.Lock()


@cache
def runtime() -> Any:
    """The `onnxruntime` module, or None on a machine that has none."""
    # Its official builds report their use to Microsoft unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError:
        return None
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def check_device(device: str) -> None:
    """Raise `ValueError` unless the installed runtime was built for this device."""
    provider, _, package = _PROVIDERS[device]
    if not runtime() or provider not in runtime().get_available_providers():
        raise ValueError(f"device: {device} needs {package}; install that, or choose cpu")


def weights_file(digest: str) -> Path:
    """Weights are named by the first 12 digits of their SHA-256."""
    return _FOLDER / f"network_{digest}.onnx"


def load(digest: str, device: str) -> Callable[[Floats, Floats], Floats]:
    """A function of `with_neighbours`' slices and of the `condition`, for any thread to call."""
    with _opening:
        return _load(digest, device)


@cache
def _load(digest: str, device: str) -> Callable[[Floats, Floats], Floats]:
    content = weights_file(digest).read_bytes()
    if not hashlib.sha256(content).hexdigest().startswith(digest):
        raise ValueError(f"the weights {digest} are damaged; reinstall napari-sparse-denoise")
    options = runtime().SessionOptions()
    # It works on the caller's thread alone, so the result does not depend on their number.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # That keeps a plan for each shape of tile.
    provider, settings, _ = _PROVIDERS[device]
    session = runtime().InferenceSession(content, options, [(provider, settings)])
    # The runtime would go on with the CPU, and the record would then name the wrong device.
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        raise ValueError(f"device: {device} did not start; check its driver, or choose cpu")
    turns = nullcontext() if device == "cpu" else threading.Lock()

    def run(slices: Floats, lags: Floats) -> Floats:
        with turns:
            return session.run(None, {"slices": slices[None], "lags": lags[None]})[0][0, 0]

    return run


def with_neighbours(stack: Floats, z: int, reach: int) -> tuple[Floats, Floats]:
    """A slice, then its neighbours' differences from it, and which of those exist."""
    others = [z + step for step in range(-reach, reach + 1) if step]
    present = np.array([0 <= other < len(stack) for other in others], np.float32)
    slices = stack[[z, *(other if 0 <= other < len(stack) else z for other in others)]]
    slices[1:] -= slices[0]
    return slices, present


def condition(noise: UnitNoise, present: Floats) -> Floats:
    """What the network is told: the noise's correlation, and which neighbours are missing."""
    lags = noise.autocovariance
    ahead = lags[tuple(slice(n // 2, None) for n in lags.shape)]
    known = np.array([ahead[lag] if np.less(lag, ahead.shape).all() else 0 for lag in _LAGS], float)
    known[-2:] = np.sqrt(known[-2:].clip(0))
    return np.concatenate([3 * known, 1 - present]).astype(np.float32)
