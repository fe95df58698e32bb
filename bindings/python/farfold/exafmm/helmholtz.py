"""Sums of exp(i wavek r) / 4 pi r."""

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
    "HelmholtzFmm",
    "Tree",
    "clear_values",
    "evaluate",
    "init_sources",
    "init_targets",
    "setup",
    "update_charges",
]


class HelmholtzFmm(Settings):
    def __init__(self, p: int, ncrit: int, wavek: complex, filename: str = "") -> None:
        super().__init__(_built_in_kernels.helmholtz(wavek), p, ncrit, filename)
