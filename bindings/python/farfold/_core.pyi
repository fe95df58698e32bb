# The extension (../src). Only the package calls it, and it checks its arguments' types itself.

from typing import Any

def cuda_count() -> int:
    """The number of usable CUDA devices: 0 without a driver, or in a build without CUDA."""

def __getattr__(name: str) -> Any: ...
