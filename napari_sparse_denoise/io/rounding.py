"""Noticing when rounding a result to integers changes its light.

Noise spreads values over many steps, so that rounding errors cancel. Once it is gone they do not:
an even 0.3 photons a pixel rounds to none.
"""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_SHIFT = 0.03


class Totals:
    """Each channel's light, and what rounding adds to it. A `log` keeps them for a resumed run."""

    def __init__(self, log: Path | None = None) -> None:
        self._log, self._lock = log, threading.Lock()
        self._parts: dict[str, tuple[int, float, float]] = {}
        for line in log.read_text().splitlines() if log and log.exists() else []:
            with suppress(ValueError):  # A kill may have cut the last line short.
                self._parts |= json.loads(line)

    def add(
        self,
        channel: int,
        raw: NDArray[Any],
        exact: NDArray[Any],
        stored: NDArray[Any],
        name: str = "",
    ) -> None:
        """Count a part. One that has a `name` is counted once, however often it is done."""
        part = channel, float(np.abs(raw).sum()), float(np.sum(stored - exact))
        with self._lock:
            self._parts[name or str(len(self._parts))] = part
            if self._log:
                with self._log.open("a") as file:
                    file.write(f"\n{json.dumps({name: part})}")

    def check(self, target: str, advice: str) -> None:
        """Raise `ValueError` if rounding to `target` shifts any channel's total."""
        channels, lights, shifts = np.reshape([*self._parts.values()], (-1, 3)).T
        light, shift = (np.bincount(channels.astype(int), sums) for sums in (lights, shifts))
        shares = np.divide(shift, light, out=np.zeros(len(light)), where=light > 0)
        for share in shares[np.abs(shares) > _MOST_SHIFT]:
            raise ValueError(
                f"its values are so low that rounding them to {target} would change their total "
                f"by {share:+.0%}; {advice}"
            )
