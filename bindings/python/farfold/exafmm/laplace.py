"""Sums of 1 / 4 pi r."""

from farfold import _built_in_kernels
from farfold.exafmm._tree import (
    Settings,
    Tree,
    clear_values,
    evaluate,
    init_sources,
    init_targets,
    setup,
    update_charges,
)

__all__ = [
    "LaplaceFmm",
    "Tree",
    "clear_values",
    "evaluate",
    "init_sources",
    "init_targets",
    "setup",
    "update_charges",
]


class LaplaceFmm(Settings):
    def __init__(self, p: int, ncrit: int, filename: str = "") -> None:
        super().__init__(_built_in_kernels.laplace(), p, ncrit, filename)
