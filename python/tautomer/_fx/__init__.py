"""The bridge between live FX graphs and the library. Importing its modules imports PyTorch."""

import threading

FAKE_TENSORS = threading.RLock()
"""Is held by whatever works on a graph's `val`s. PyTorch's fake mode is not thread-safe."""
