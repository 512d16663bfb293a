"""Total-variation denoising by Chambolle's projection (J. Math. Imaging Vis. 20, 2004)."""

import numpy as np

from ...utils.aliases import Floats
from .jit import kernel


def chambolle(plane: Floats, weight: float, n_iter: int) -> Floats:
    """Minimise ½‖x − plane‖² + weight·TV(x)."""
    plane = np.ascontiguousarray(plane, np.float32)
    result = plane.copy()
    down, across = np.zeros((2, *plane.shape), np.float32)
    for _ in range(n_iter if weight else 0):
        _step(plane, result, down, across, np.float32(weight))
    return result


@kernel
def _step(plane: Floats, result: Floats, down: Floats, across: Floats, weight: np.float32) -> None:
    rows, columns = plane.shape
    rate = np.float32(0.25)
    for y in range(rows):
        here, below = result[y], result[min(y + 1, rows - 1)]
        for x in range(columns):
            dy, dx = below[x] - here[x], here[min(x + 1, columns - 1)] - here[x]
            shrink = weight / (weight + rate * np.sqrt(dy * dy + dx * dx))
            down[y, x] = (down[y, x] + rate * dy) * shrink
            across[y, x] = (across[y, x] + rate * dx) * shrink
    # Each dual is zero at the end of its axis, so index -1 wraps round to a zero.
    for y in range(rows):
        for x in range(columns):
            result[y, x] = plane[y, x] + (
                down[y, x] - down[y - 1, x] + across[y, x] - across[y, x - 1]
            )
