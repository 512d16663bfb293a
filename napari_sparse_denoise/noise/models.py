"""Descriptions of noise, and the transforms that give it unit variance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Values = NDArray[np.float64]


@dataclass(frozen=True)
class UnitNoise:
    """The noise as a method meets it: of unit variance everywhere.

    `autocovariance` has axes (Z, Y, X) with lag zero at its centre. None means white.
    """

    autocovariance: Values | None = None


class NoiseModel(BaseModel, ABC):
    """The noise of one channel, in the image's units."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @property
    @abstractmethod
    def is_noiseless(self) -> bool:
        """Whether there is nothing to remove."""

    @abstractmethod
    def stabilise(self, values: Values) -> Values:
        """Transform noisy values so that their noise has unit variance."""

    @abstractmethod
    def invert(self, means: Values) -> Values:
        """The true intensities whose stabilised noisy values have these means."""


class GaussianNoise(NoiseModel):
    """Noise of the same standard deviation, `sigma`, at every intensity."""

    sigma: float = Field(ge=0)

    def __str__(self) -> str:
        return f"Gaussian noise, σ = {self.sigma:.3g}" if self.sigma else "No noise found"

    @property
    def is_noiseless(self) -> bool:
        return not self.sigma

    def stabilise(self, values: Values) -> Values:
        return values / self.sigma

    def invert(self, means: Values) -> Values:
        return means * self.sigma
