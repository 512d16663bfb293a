"""A panel class for each method, under the method's name, for the manifest to point at."""

from ...algorithms import METHODS
from .denoise import DenoisePanel

globals().update(
    {
        name: type(f"{kind.__name__}Panel", (DenoisePanel,), {"only_method": kind})
        for name, kind in METHODS.items()
    }
)
