"""Names for the types that are passed around."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: In an image's own units.
Values = NDArray[np.float64]
#: As methods and results have them.
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
#: A slice for each axis, with its start and stop.
Window = tuple[slice, ...]
#: What a method has learned: plain arrays by name.
State = dict[str, NDArray[Any]]
#: Takes the share of the work that is done, and raises to cancel it.
Tick = Callable[[float], None]
