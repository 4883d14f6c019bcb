"""An equality-saturation optimizer for tensor graphs."""

from tautomer._core import VERSION, Error

__all__ = ["Error"]
__version__ = VERSION
